//! A query's answer, whose columns are known only when it is asked. CSV and JSON are written as the rows come.

use std::borrow::Cow;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::escape::for_spreadsheet;
use super::flat::into_io;
use super::grid::{GAP, shortened};
use super::{
    Block, Cell, Format, Grid, Heading, Options, SCHEMA, SCREENFUL, Tone, for_terminal, left_out,
    write_blocks,
};
use crate::Result;
use crate::json::write_string;
use crate::sql::Answer;
use crate::sql::schema::Value;
use crate::state::Note;
use crate::units::counted;

/// Text is shortened to this before columns are left out.
const LEAST_TEXT_WIDTH: usize = 16;

pub fn write_answer(
    answer: &mut Answer,
    notes: &[Note],
    options: &Options,
    out: &mut dyn Write,
) -> Result<()> {
    match options.format {
        Format::Csv => write_csv(answer, options.top.unwrap_or(usize::MAX), out),
        Format::Json => write_json(answer, options.top.unwrap_or(usize::MAX), notes, out),
        Format::Text | Format::Markdown => {
            let (rows, remarks) = first_rows(answer, options)?;
            write_blocks(&Vec::from_iter(rows.into_iter().chain(remarks)), options, out)
        }
    }
}

fn exact(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::Integer(number) => itoa::Buffer::new().format(number).to_owned().into(),
        Value::Real(number) => format!("{number:?}").into(),
        Value::Text(text) => text.into(),
    }
}

fn write_csv(answer: &mut Answer, top: usize, out: &mut dyn Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let field = |&value: &Value| match value {
        Value::Text(text) => for_spreadsheet(text.into()).into_owned(),
        _ => exact(value).into_owned(),
    };
    writer.write_record(answer.columns.iter().map(|name| field(&Value::Text(name)))).map_err(into_io)?;
    for _ in 0..top {
        let Some(row) = answer.next_row()? else { break };
        writer.write_record(row.values().iter().map(field)).map_err(into_io)?;
    }
    Ok(writer.flush()?)
}

/// One row on each line.
fn write_json(answer: &mut Answer, top: usize, notes: &[Note], out: &mut dyn Write) -> Result<()> {
    let columns = serde_json::json!(answer.columns);
    let mut text =
        format!("{{\n  \"schema\": {SCHEMA},\n  \"columns\": {columns},\n  \"rows\": [").into_bytes();
    for position in 0..top {
        let Some(row) = answer.next_row()? else { break };
        text.extend(if position == 0 { "\n    {" } else { ",\n    {" }.as_bytes());
        for (name, &value) in row.columns().iter().zip(row.values()) {
            write_string(name, &mut text);
            text.extend(b": ");
            match value {
                Value::Null => text.extend(b"null"),
                Value::Text(value) => write_string(value, &mut text),
                Value::Real(number) if !number.is_finite() => write_string(&exact(value), &mut text),
                _ => text.extend(exact(value).as_bytes()),
            }
            text.extend(b", ");
        }
        text.truncate(text.len() - ", ".len());
        text.push(b'}');
        out.write_all(&text)?;
        text.clear();
    }
    out.write_all(&text)?;
    let notes = serde_json::to_string(notes).map_err(io::Error::from)?;
    Ok(writeln!(out, "\n  ],\n  \"notes\": {notes}\n}}")?)
}

/// What people are shown of one column. `None` is null.
struct Shown {
    title: String,
    cells: Vec<Option<String>>,
    has_text: bool,
}

/// Integers stay whole, since only the asker knows whether one is a time, an id or a count.
fn readable(value: Value) -> Option<String> {
    Some(match value {
        Value::Null => return None,
        Value::Real(number) if number == 0.0 || (0.1..1e15).contains(&number.abs()) => format!("{number:.3}"),
        Value::Real(number) if (1e-4..0.1).contains(&number.abs()) => format!("{number:.6}"),
        Value::Real(number) => format!("{number:.3e}"),
        _ => for_terminal(&exact(value)).into_owned(),
    })
}

/// The table, and the lines that say what it leaves out.
pub(super) fn first_rows(answer: &mut Answer, options: &Options) -> Result<(Vec<Block>, Vec<Block>)> {
    let empty =
        |title: &String| Shown { title: for_terminal(title).into(), cells: Vec::new(), has_text: false };
    let mut columns: Vec<Shown> = answer.columns.iter().map(empty).collect();
    let top = options.top.unwrap_or(SCREENFUL);
    let mut total = 0;
    while let Some(row) = answer.next_row()? {
        total += 1;
        for (column, &value) in columns.iter_mut().zip(row.values()).filter(|_| total <= top) {
            column.has_text |= matches!(value, Value::Text(_));
            column.cells.push(readable(value));
        }
    }
    let terminal = options.width.filter(|_| options.format == Format::Text);
    let widths = fitted(&columns, terminal.unwrap_or(usize::MAX));
    let shown = || columns.iter().zip(widths.iter().copied());
    let heading = |(column, width): (&Shown, usize)| {
        let title = shortened(&column.title, width);
        if column.has_text { Heading::text(title) } else { Heading::number(title) }.verbatim()
    };
    let cell = |row: usize, (column, width): (&Shown, usize)| match &column.cells[row] {
        Some(text) => shortened(text, width).into(),
        None => Cell::toned("NULL", Tone::Faint),
    };
    let rows = (0..total.min(top)).map(|row| shown().map(|column| cell(row, column)).collect()).collect();
    let mut blocks = vec![Block::Grid(Grid { headings: shown().map(heading).collect(), rows })];
    if total == 0 {
        blocks.push(Block::Line("No rows.".into()));
    }
    let mut remarks = Vec::from_iter(left_out(total, top));
    if widths.len() < columns.len() {
        let more = counted((columns.len() - widths.len()) as u64, "more column");
        remarks.push(Block::Line(format!("{more} not shown; --format csv shows all.")));
    }
    Ok((blocks, remarks))
}

/// The widths of as many of the first columns as fit. The longest texts give way first, and numbers never.
fn fitted(columns: &[Shown], terminal: usize) -> Vec<usize> {
    let bounds = |column: &Shown| {
        let cells =
            column.cells.iter().map(|cell| cell.as_deref().unwrap_or("NULL").width()).max().unwrap_or(0);
        (if column.has_text { 0 } else { cells }, cells.max(column.title.width()))
    };
    let mut bounds: Vec<(usize, usize)> = columns.iter().map(bounds).collect();
    let widths = |bounds: &[(usize, usize)], limit: usize| {
        Vec::from_iter(bounds.iter().map(|&(least, most)| limit.clamp(least, most)))
    };
    let fits = |widths: &Vec<usize>| widths.iter().sum::<usize>() + GAP * (widths.len() - 1) <= terminal;
    while bounds.len() > 1 && !fits(&widths(&bounds, LEAST_TEXT_WIDTH)) {
        bounds.pop();
    }
    let longest = bounds.iter().map(|&(_, most)| most).max().unwrap_or(0).min(terminal);
    (0..=longest).rev().map(|limit| widths(&bounds, limit)).find(fits).unwrap_or_else(|| widths(&bounds, 0))
}
