//! CSV: the JSON of each row, flattened, so that the two can never disagree.

use std::io::Write;

use serde::Serialize;

use super::escape::for_spreadsheet;
use crate::json::{self, Scanner, unescape};
use crate::units::Unit;
use crate::{Error, Result};

pub fn write_csv<R: Serialize>(model: &R, rows: &[R], unit: Unit, out: &mut dyn Write) -> Result<()> {
    let model = serde_json::to_vec(model).map_err(Error::new)?;
    let mut names = Vec::new();
    name_columns("", &model, &mut names);
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(names.iter().map(|name| unit.key(name))).map_err(into_io)?;
    for row in rows {
        let row = serde_json::to_vec(row).map_err(Error::new)?;
        write_fields(&model, &row, &mut writer)
            .and_then(|()| writer.write_record(None::<&[u8]>))
            .map_err(into_io)?;
    }
    Ok(writer.flush()?)
}

/// Keeps the kind of the failure, by which a closed pipe is known.
pub fn into_io(error: csv::Error) -> std::io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => std::io::Error::other(format!("{other:?}")),
    }
}

/// The members of an object or the numbered elements of an array; `None` for a plain value. A list whose length varies is
/// empty in the model, and takes one cell, as JSON.
fn children(value: &[u8]) -> Option<Vec<(String, &[u8])>> {
    let mut found = Vec::new();
    match value.first()? {
        b'{' => {
            found.extend(json::members(value).into_iter().map(|(key, value)| (unescape(key).into(), value)))
        }
        b'[' if value != b"[]" => Scanner::new(value)
            .array(|scanner| scanner.value().map(|value| found.push((found.len().to_string(), value))))
            .ok()?,
        _ => return None,
    }
    Some(found)
}

/// The count of the first of `runs` is called `runs_0_count`.
fn name_columns(path: &str, model: &[u8], names: &mut Vec<String>) {
    let Some(children) = children(model) else { return names.push(path.into()) };
    for (key, child) in children {
        name_columns(&if path.is_empty() { key } else { format!("{path}_{key}") }, child, names);
    }
}

/// Writes one field for each leaf of `model`; those that `value` lacks are empty.
fn write_fields(model: &[u8], value: &[u8], writer: &mut csv::Writer<&mut dyn Write>) -> csv::Result<()> {
    match (children(model), value) {
        (Some(expected), _) => {
            let mut given = children(value).unwrap_or_default().into_iter();
            expected.iter().try_for_each(|(_, model)| {
                write_fields(model, given.next().map_or(b"null", |(_, value)| value), writer)
            })
        }
        (None, b"null") => writer.write_field(""),
        (None, [b'"', text @ .., b'"']) => writer.write_field(for_spreadsheet(unescape(text)).as_bytes()),
        (None, _) => writer.write_field(value),
    }
}
