//! One result in several forms: exact for programs (CSV, JSON) and rounded for people (text, Markdown, HTML).

mod answer;
mod escape;
mod flat;
mod grid;
mod html;
mod rendered;
mod schema;
mod spelt;

use std::io::Write;

pub use answer::write_answer;
pub use escape::{for_markup, for_terminal};
pub use grid::{Cell, Grid, Heading, Tone};
pub use rendered::{Render, Rendered, Shown, json_of_rows};
pub use schema::SchemaReport;
use serde::Serialize;
pub use spelt::Spelt;

use crate::Result;
use crate::state::Note;
use crate::units::{self, Unit};

/// Scripts check this before trusting the keys.
const SCHEMA: u32 = 1;

const INDENT: &str = "   ";

/// How many rows people are shown unless they ask.
const SCREENFUL: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Text,
    Csv,
    Json,
    Markdown,
}

pub struct Options {
    pub format: Format,
    pub top: Option<usize>,
    /// The terminal's columns, if there is one.
    pub width: Option<usize>,
}

impl Options {
    /// For where there is no terminal.
    pub fn plain(format: Format, top: Option<usize>) -> Options {
        Options { format, top, width: None }
    }
}

/// A piece of what people are shown.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Block {
    /// Stands out, and belongs to what follows.
    Title(String),
    Line(String),
    /// These two belong to what comes before them. A command stays on one line, so that it can be copied.
    Indented(String),
    Command(String),
    Grid(Grid),
}

/// A result whose JSON has `rows`, which are also its CSV.
pub trait Report {
    type Row: Serialize;

    fn document(&self) -> impl Serialize;

    fn rows(&self) -> &[Self::Row];

    /// Keeps the first rows only.
    fn truncate(&mut self, rows: usize);

    /// A row with every part present, whose keys name the CSV columns.
    fn model_row(&self) -> Self::Row;

    /// Keys that end in `_ns` are renamed after any other unit.
    fn unit(&self) -> Unit {
        Unit::Nanoseconds
    }

    /// What people are shown unless they ask for a number of rows.
    fn default_blocks(&self) -> Vec<Block> {
        self.blocks(SCREENFUL)
    }

    /// What people are shown of the first `top` rows.
    fn blocks(&self, top: usize) -> Vec<Block>;
}

/// Where a report goes. The views of `summarize` have reports of many types, so this cannot be a closure.
pub trait Destination {
    type Outcome;

    fn take(self, report: impl Report, notes: &[Note]) -> Result<Self::Outcome>;
}

pub struct Print<'a>(pub &'a Options, pub &'a mut dyn Write);

impl Destination for Print<'_> {
    type Outcome = ();

    fn take(self, report: impl Report, notes: &[Note]) -> Result<()> {
        write(report, notes, self.0, self.1)
    }
}

fn blocks_of(report: &impl Report, top: Option<usize>) -> Vec<Block> {
    top.map_or_else(|| report.default_blocks(), |top| report.blocks(top))
}

pub fn write(mut report: impl Report, notes: &[Note], options: &Options, out: &mut dyn Write) -> Result<()> {
    if let Format::Text | Format::Markdown = options.format {
        return write_blocks(&blocks_of(&report, options.top), options, out);
    }
    if let Some(top) = options.top {
        report.truncate(top);
    }
    if options.format == Format::Csv {
        return flat::write_csv(&report.model_row(), report.rows(), report.unit(), out);
    }

    #[derive(Serialize)]
    struct Document<'a, T> {
        schema: u32,
        #[serde(flatten)]
        body: T,
        notes: &'a [Note],
    }
    write_json(&Document { schema: SCHEMA, body: report.document(), notes }, report.unit(), out)
}

fn write_json(document: &impl Serialize, unit: Unit, out: &mut dyn Write) -> Result<()> {
    if unit == Unit::Nanoseconds {
        serde_json::to_writer_pretty(&mut *out, &document).map_err(std::io::Error::from)?;
        return Ok(writeln!(out)?);
    }
    // Here each key starts a line, and no text spans lines.
    for line in serde_json::to_string_pretty(&document).map_err(std::io::Error::from)?.lines() {
        match line.split_once("\": ").filter(|(key, _)| key.matches('"').count() == 1) {
            Some((key, value)) => writeln!(out, "{}\": {value}", unit.key(key))?,
            None => writeln!(out, "{line}")?,
        }
    }
    Ok(())
}

fn write_blocks(blocks: &[Block], options: &Options, out: &mut dyn Write) -> Result<()> {
    for (position, block) in blocks.iter().enumerate() {
        let is_markdown = options.format == Format::Markdown;
        let is_apart = match (blocks[..position].last(), block) {
            (None, _) => false,
            (Some(Block::Title(_)), _)
            | (Some(Block::Line(_)), Block::Line(_))
            | (_, Block::Indented(_) | Block::Command(_)) => is_markdown,
            _ => true,
        };
        if is_apart {
            writeln!(out)?;
        }
        let bold = anstyle::Style::new().bold();
        match block {
            Block::Title(text) if is_markdown => writeln!(out, "**{}**", escape::for_markdown(text))?,
            Block::Title(text) => grid::wrap(&for_terminal(text), options.width)
                .iter()
                .try_for_each(|line| writeln!(out, "{bold}{line}{bold:#}"))?,
            Block::Line(text) | Block::Indented(text) if is_markdown => {
                writeln!(out, "{}", escape::for_markdown(text))?
            }
            Block::Line(text) => grid::wrap(&for_terminal(text), options.width)
                .iter()
                .try_for_each(|line| writeln!(out, "{line}"))?,
            Block::Indented(text) => {
                grid::wrap(&for_terminal(text), options.width.map(|width| width.saturating_sub(INDENT.len())))
                    .iter()
                    .try_for_each(|line| writeln!(out, "{INDENT}{line}"))?
            }
            // In Markdown, four spaces make it code.
            Block::Command(text) if is_markdown => writeln!(out, "    {}", for_terminal(text))?,
            Block::Command(text) => writeln!(out, "{INDENT}$ {}", for_terminal(text))?,
            Block::Grid(grid) if is_markdown => grid.write_markdown(out)?,
            Block::Grid(grid) => grid.write_text(options.width, out)?,
        }
    }
    Ok(())
}

/// Says how many rows were left out, if any.
pub fn left_out(total: usize, top: usize) -> Option<Block> {
    let hidden = total.checked_sub(top).filter(|&hidden| hidden > 0)?;
    Some(Block::Line(format!(
        "{} not shown; --top all shows all {}.",
        units::counted(hidden as u64, "more row"),
        units::count(total as u64)
    )))
}

/// A bar for a share between 0 and 1.
pub fn bar(share: f64) -> Cell {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * 80.0).round() as usize;
    Cell::toned("█".repeat(eighths / 8) + EIGHTHS[eighths % 8], Tone::Faint)
}
