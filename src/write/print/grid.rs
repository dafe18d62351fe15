//! A table for people, drawn as text that fits the terminal, as Markdown or as HTML.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::escape::{for_markdown, for_markup, for_terminal};

use crate::meaning::split_digest;

pub const GAP: usize = 2;

/// The last column holds names. It keeps this much before other columns are given up...
const LEAST_NAME_WIDTH: usize = 22;
/// ...or this much if they are paths, whose ends say the most...
const LEAST_PATH_WIDTH: usize = 12;
/// ...and gets this much when there is no terminal to fit.
const FREE_NAME_WIDTH: usize = 140;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Plain,
    Faint,
    Worse,
    Better,
}

#[derive(Clone, Default, Serialize)]
pub struct Cell {
    text: String,
    tone: Tone,
}

impl Cell {
    pub fn toned(text: impl Into<String>, tone: Tone) -> Cell {
        Cell { text: text.into(), tone }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Cell {
        Cell::toned(text, Tone::Plain)
    }
}

#[derive(Serialize)]
pub struct Heading {
    title: String,
    is_number: bool,
    /// Its cells are shortened at the front.
    is_path: bool,
    /// It is drawn even if it is empty, and is never shortened.
    is_verbatim: bool,
    /// In a narrow terminal, columns are given up highest first. Zero stays.
    dispensability: u8,
}

impl Heading {
    pub fn number(title: impl Into<String>) -> Heading {
        Heading {
            title: title.into(),
            is_number: true,
            is_path: false,
            is_verbatim: false,
            dispensability: 0,
        }
    }

    pub fn text(title: impl Into<String>) -> Heading {
        Heading { is_number: false, ..Heading::number(title) }
    }

    pub fn path(title: impl Into<String>) -> Heading {
        Heading { is_path: true, ..Heading::text(title) }
    }

    pub fn verbatim(self) -> Heading {
        Heading { is_verbatim: true, ..self }
    }

    fn shortened(&self, text: &str, width: usize) -> String {
        if self.is_verbatim {
            return text.into();
        }
        let reversed = |text: &str| text.chars().rev().collect::<String>();
        if self.is_path { reversed(&shortened(&reversed(text), width)) } else { shortened(text, width) }
    }

    pub fn optional(self, dispensability: u8) -> Heading {
        Heading { dispensability, ..self }
    }
}

/// As a rule, columns that are empty throughout are not drawn.
#[derive(Serialize)]
pub struct Grid {
    pub headings: Vec<Heading>,
    pub rows: Vec<Vec<Cell>>,
}

impl Grid {
    fn filled_columns(&self) -> Vec<usize> {
        (0..self.headings.len())
            .filter(|&column| {
                self.headings[column].is_verbatim || self.rows.iter().any(|row| !row[column].text.is_empty())
            })
            .collect()
    }

    /// The columns that fit, with their widths.
    fn layout(&self, terminal: Option<usize>) -> Vec<(usize, usize)> {
        let width_of = |column: usize| {
            let cells = self.rows.iter().map(|row| for_terminal(&row[column].text).width());
            (column, cells.fold(self.headings[column].title.width(), usize::max))
        };
        let mut columns: Vec<_> = self.filled_columns().into_iter().map(width_of).collect();
        let Some((last, last_width)) = columns.pop() else { return columns };
        let room = |columns: &[(usize, usize)]| match terminal {
            Some(width) => width.saturating_sub(columns.iter().map(|(_, width)| width + GAP).sum()),
            None => FREE_NAME_WIDTH,
        };
        let least = if self.headings[last].is_path { LEAST_PATH_WIDTH } else { LEAST_NAME_WIDTH };
        while room(&columns) < last_width.min(least) {
            let dispensability = |&(column, _): &(usize, usize)| self.headings[column].dispensability;
            let Some(highest) = columns.iter().map(dispensability).max().filter(|&highest| highest > 0)
            else {
                break;
            };
            columns.retain(|column| dispensability(column) != highest);
        }
        columns.push((last, last_width.min(room(&columns).max(LEAST_NAME_WIDTH / 2))));
        columns
    }

    pub fn write_text(&self, terminal: Option<usize>, out: &mut dyn Write) -> io::Result<()> {
        let columns = self.layout(terminal);
        let mut write_line = |cell: &dyn Fn(usize) -> (String, Style)| {
            let mut line = String::new();
            let mut pending_spaces = 0;
            for &(column, width) in &columns {
                let (text, style) = cell(column);
                let text = self.headings[column].shortened(&for_terminal(&text), width);
                let padding = width.saturating_sub(text.width());
                let (before, after) =
                    if self.headings[column].is_number { (padding, 0) } else { (0, padding) };
                pending_spaces += before;
                if !text.is_empty() {
                    line += &format!("{:1$}{style}{text}{style:#}", "", std::mem::take(&mut pending_spaces));
                }
                pending_spaces += after + GAP;
            }
            writeln!(out, "{line}")
        };
        write_line(&|column| (self.headings[column].title.clone(), Style::new().bold()))?;
        self.rows
            .iter()
            .try_for_each(|row| write_line(&|column| (row[column].text.clone(), row[column].tone.style())))
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let columns = self.filled_columns();
        let mut write_line = |cell: &dyn Fn(usize) -> String| {
            writeln!(
                out,
                "| {} |",
                columns.iter().map(|&column| cell(column)).collect::<Vec<_>>().join(" | ")
            )
        };
        write_line(&|column| for_markdown(&self.headings[column].title))?;
        write_line(&|column| if self.headings[column].is_number { "---:" } else { "---" }.into())?;
        self.rows.iter().try_for_each(|row| {
            write_line(&|column| {
                for_markdown(&self.headings[column].shortened(&row[column].text, FREE_NAME_WIDTH))
            })
        })
    }

    pub fn to_html(&self) -> String {
        let columns = self.filled_columns();
        let cell = |tag: &str, column: usize, text: &str, tone: Tone| {
            let heading = &self.headings[column];
            let side = if heading.is_number { "right" } else { "left" };
            let text = for_markup(&heading.shortened(&for_terminal(text), FREE_NAME_WIDTH));
            // The rows of a tree are indented with spaces.
            format!("<{tag} style=\"text-align: {side}; white-space: pre{}\">{text}</{tag}>", tone.css())
        };
        let title = |&column: &usize| cell("th", column, &self.headings[column].title, Tone::Plain);
        let mut html = format!(
            "<table>\n<thead><tr>{}</tr></thead>\n<tbody>\n",
            String::from_iter(columns.iter().map(title))
        );
        for row in &self.rows {
            let cells = columns.iter().map(|&column| cell("td", column, &row[column].text, row[column].tone));
            html += &format!("<tr>{}</tr>\n", String::from_iter(cells));
        }
        html + "</tbody>\n</table>\n"
    }
}

impl Tone {
    fn css(self) -> &'static str {
        match self {
            Tone::Plain => "",
            Tone::Faint => "; opacity: 0.6",
            Tone::Worse => "; color: #d1383d",
            Tone::Better => "; color: #2e8b57",
        }
    }

    fn style(self) -> Style {
        match self {
            Tone::Plain => Style::new(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Worse => AnsiColor::Red.on_default(),
            Tone::Better => AnsiColor::Green.on_default(),
        }
    }
}

pub fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    // The digest is what tells namesakes apart, and the ellipsis takes the column before it.
    let (_, digest) =
        Some(split_digest(text)).filter(|(_, digest)| digest.len() < width / 2).unwrap_or_default();
    let mut used = digest.len();
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width.max(1)
    };
    text.chars().take_while(fits).chain(['…']).chain(digest.chars()).collect()
}

/// Breaks a line between words.
pub fn wrap(text: &str, width: Option<usize>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines
            .last_mut()
            .filter(|line| width.is_none_or(|width| line.width() + 1 + word.width() <= width))
        {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.into()),
        }
    }
    lines
}
