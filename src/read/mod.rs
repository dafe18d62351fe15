//! Readers: one folder per format, each turning bytes into calls on the builder.

mod chrome;
mod correlation;
mod input;
mod legion;
mod nsight;
mod sqlite;
mod utf16;
mod waiting;

pub use input::Input;
pub use sqlite::journals;

use crate::error::InFile;
use crate::state::Part;
use crate::state::builder::Builder;
use crate::{Error, Result};

/// Part of every cache key. Raise it when a change makes any reader give a different result.
pub const REVISION: u32 = 1;

pub struct Format {
    /// What users call it.
    pub title: &'static str,
    /// Whether the first bytes, decompressed, could be this format. If they turn out not to be,
    /// `read` fails with [`Error::unrecognised`].
    pub recognises: fn(&[u8]) -> bool,
    pub read: fn(&mut Input, &mut Builder) -> Result<()>,
}

/// Tried in order, so formats without a signature come last.
const FORMATS: &[Format] = &[nsight::EXPORT, nsight::REPORT, legion::BINARY, legion::TEXT, chrome::FORMAT];

pub fn format_of(head: &[u8]) -> Option<&'static Format> {
    FORMATS.iter().find(|format| (format.recognises)(head))
}

/// Parses one unit.
pub fn read(mut input: Input) -> Result<Part> {
    let path = input.path().to_owned();
    let format = format_of(input.head()).ok_or_else(|| unrecognised(&input)).in_file(&path)?;
    let mut builder = Builder::default();
    builder.header.source = input.name();
    builder.header.format = format.title.into();
    (format.read)(&mut input, &mut builder).in_file(&path)?;
    input.report_damage(&mut builder.notes);
    let records = builder.sync_records.take();
    let (mut part, row_of) = builder.finish().in_file(&path)?;
    if let Some(mut records) = records {
        let spans = records.iter_mut().flat_map(|record| {
            [&mut record.call, &mut record.overlay].into_iter().chain(&mut record.event_call)
        });
        spans.for_each(|span| *span = row_of[*span as usize]);
        waiting::add_edges(&mut part, &records);
    }
    Ok(part)
}

fn unrecognised(input: &Input) -> Error {
    let head = input.head();
    if let Some(damage) = input.damage() {
        return Error::new(format!("the compressed data is damaged: {damage}"))
            .help("copy or record the file again");
    }
    if head.trim_ascii().is_empty() {
        return Error::unrecognised("the file is empty").help("check that the profiler finished writing it");
    }
    if head.starts_with(b"version https://git-lfs") {
        return Error::new("this is a Git LFS pointer, not the file itself").help("run `git lfs pull`");
    }
    let titles: Vec<&str> = FORMATS.iter().map(|format| format.title).collect();
    Error::unrecognised("not in a format that spanwise reads")
        .help(format!("it reads its own snapshots and: {}; plain, gzip or zstd", titles.join(", ")))
}
