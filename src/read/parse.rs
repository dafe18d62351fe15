//! Hands files to the reader of their format.

use std::path::Path;

use super::folder::Folder;
use super::format::{Folders, Format, Neighbours, Piece};
use super::input::Input;
use super::unrecognised::{may_be_long_log, unrecognised};
use super::{chrome, formats};
use crate::Result;
use crate::error::InFile;
use crate::state::Part;
use crate::state::builder::Builder;

/// Parses one file, or the set that `format` has put together.
pub fn parse_files(mut inputs: Vec<Input>, format: Option<&Format>) -> Result<Part> {
    let path = inputs[0].path().to_owned();
    let mut builder = Builder::default();
    builder.header.source = inputs[0].name();
    let mut read_as = |format: &Format, inputs: &mut [Input]| {
        builder.header.format = format.title.into();
        (format.read)(inputs, &mut builder)
    };
    let outcome = match format.or_else(|| formats::format_of(inputs[0].head())) {
        _ if let Some(refusal) = formats::refusal(&path) => Err(refusal),
        Some(format) => read_as(format, &mut inputs),
        None if may_be_long_log(&inputs[0]) => {
            read_as(&chrome::FORMAT, &mut inputs).map_err(|_| unrecognised(&inputs[0]))
        }
        None => Err(unrecognised(&inputs[0])),
    };
    inputs.iter().try_for_each(Input::check_expansion)?;
    outcome.in_file(&path)?;
    for input in &inputs {
        input.report_damage(&mut builder.notes);
    }
    let mut part = builder.finish().in_file(&path)?;
    chrome::add_memory_counters(&mut part)?;
    Ok(part)
}

/// `path` is what the folder is called.
pub fn parse_folder(folder: &Folder, path: &Path, format: &Folders) -> Result<Part> {
    let mut builder = Builder::default();
    builder.header.source = path.file_name().unwrap_or_default().to_string_lossy().into();
    (format.read)(folder, builder).in_file(path)
}

pub fn parse_piece(
    piece: &dyn Piece,
    index: &Path,
    format: &Format,
    neighbours: &dyn Neighbours,
) -> Result<Part> {
    let mut builder = Builder::default();
    builder.header.source = index.file_name().unwrap_or_default().to_string_lossy().into();
    builder.header.format = format.title.into();
    piece.read(neighbours, &mut builder).and_then(|()| builder.finish()).in_file(index)
}
