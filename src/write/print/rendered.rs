//! A result in all the forms that a program may ask for later.

use serde::Serialize;

use super::{Block, Destination, Format, Options, Report, blocks_of, html, write, write_blocks, write_json};
use crate::sql::{Answer, Kept};
use crate::state::Note;
use crate::{Error, Result};

/// Keeps the first so many rows, as `--top` does.
pub struct Render(pub Option<usize>);

pub struct Rendered {
    pub json: String,
    /// The JSON of a row with every part present, which gives columns their types where the rows cannot.
    pub model_row: String,
    pub shown: Shown,
}

/// What people are shown.
pub struct Shown(Vec<Block>);

impl Destination for Render {
    type Outcome = Rendered;

    fn take(self, report: impl Report, notes: &[Note]) -> Result<Rendered> {
        let shown = Shown(blocks_of(&report, self.0));
        let model_row = json_of(&report.model_row(), &report)?;
        let json = text_of(|out| write(report, notes, &Options::plain(Format::Json, self.0), out))?;
        Ok(Rendered { json, model_row, shown })
    }
}

fn json_of(value: &impl Serialize, report: &impl Report) -> Result<String> {
    text_of(|out| write_json(value, report.unit(), out))
}

fn text_of(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<String> {
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    String::from_utf8(bytes).map_err(Error::new)
}

/// What `query` prints as JSON.
pub fn json_of_rows(rows: &Kept, notes: &[Note]) -> Result<String> {
    let options = Options::plain(Format::Json, None);
    text_of(|out| super::write_answer(&mut Answer::from_kept(rows), notes, &options, out))
}

impl Shown {
    /// The first rows of a query.
    pub fn of_rows(rows: &Kept, top: usize) -> Result<Shown> {
        let options = Options::plain(Format::Text, Some(top));
        super::answer::first_rows(&mut Answer::from_kept(rows), &options).map(|(blocks, _)| Shown(blocks))
    }

    /// Without colours.
    pub fn text(&self) -> Result<String> {
        let text = text_of(|out| write_blocks(&self.0, &Options::plain(Format::Text, None), out))?;
        Ok(anstream::adapter::strip_str(&text).to_string())
    }

    pub fn html(&self) -> String {
        html::page_of(&self.0)
    }
}
