//! Readers: one folder per format, each turning bytes into calls on the builder.

pub mod archive;
mod chrome;
mod correlation;
mod input;
mod legion;
mod limits;
mod nsight;
pub mod rocm;
mod sqlite;
mod text;
mod waiting;

use std::path::Path;

pub use input::Input;
use rocm::thread_trace::Files;
pub use sqlite::journals;

use crate::error::InFile;
use crate::state::Part;
use crate::state::builder::Builder;
use crate::{Error, Result};

/// Part of every cache key. Raise it when a change makes any reader give a different result.
pub const REVISION: u32 = 4;

pub struct Format {
    /// What users call it.
    pub title: &'static str,
    /// Whether the first bytes, decompressed, could be this format. If they turn out not to be,
    /// `read` fails with [`Error::unrecognised`].
    pub recognises: fn(&[u8]) -> bool,
    pub read: fn(&mut Input, &mut Builder) -> Result<()>,
}

/// Tried in order, so formats without a signature come last.
const FORMATS: &[Format] = &[
    DATABASE,
    nsight::REPORT,
    legion::BINARY,
    legion::TEXT,
    rocm::json::FORMAT,
    rocm::v1::FORMAT,
    rocm::csv::FORMAT,
    chrome::FORMAT,
];

/// Databases show whose they are only by their tables.
const DATABASE: Format = Format {
    title: "Nsight Systems and ROCm SQLite",
    recognises: sqlite::recognises,
    read: |input, builder| {
        let database = sqlite::Database::open(input)?;
        rocm::read_database(&database, builder).unwrap_or_else(|| nsight::read(&database, builder))
    },
};

pub fn format_of(head: &[u8]) -> Option<&'static Format> {
    FORMATS.iter().find(|format| (format.recognises)(head))
}

/// Parses one unit: a file, an archive, or the CSV files of one process. `dispatch` chooses among thread traces.
pub fn read(mut inputs: Vec<Input>, dispatch: Option<u64>) -> Result<Vec<Part>> {
    match &mut inputs[..] {
        [input] if archive::recognises(input.head()) => {
            let outcome = archive::read(input, dispatch).in_file(input.path());
            input.check_expansion().and(outcome)
        }
        _ => Ok(vec![read_set(inputs)?]),
    }
}

pub fn read_thread_trace(files: &Files, folder: &Path) -> Result<Part> {
    let mut builder = Builder::default();
    builder.header.source = folder.file_name().unwrap_or_default().to_string_lossy().into();
    rocm::thread_trace::read(files, builder).in_file(folder)
}

fn read_set(mut inputs: Vec<Input>) -> Result<Part> {
    let path = inputs[0].path().to_owned();
    let mut builder = Builder::default();
    builder.header.source = inputs[0].name();
    let outcome = match &mut inputs[..] {
        [_] if rocm::layout::is_raw_thread_trace(&path) => Err(rocm::undecoded()),
        [input] => {
            let mut read_as = |format: &Format, input: &mut Input| {
                builder.header.format = format.title.into();
                (format.read)(input, &mut builder)
            };
            match format_of(input.head()) {
                Some(format) => read_as(format, input),
                None if may_be_long_log(input) => {
                    read_as(&chrome::FORMAT, input).map_err(|_| unrecognised(input))
                }
                None => Err(unrecognised(input)),
            }
        }
        tables => {
            builder.header.format = rocm::csv::FORMAT.title.into();
            rocm::csv::read(tables, &mut builder)
        }
    };
    inputs.iter().try_for_each(Input::check_expansion)?;
    outcome.in_file(&path)?;
    inputs.iter().for_each(|input| input.report_damage(&mut builder.notes));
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

pub fn is_lfs_pointer(head: &[u8]) -> bool {
    head.starts_with(b"version https://git-lfs")
}

/// Text that goes on past the head, so a trace may still follow.
pub fn may_be_long_log(input: &Input) -> bool {
    input.head().len() as u64 == input::HEAD_BYTES && !input.head().contains(&0) && !is_web_page(input.head())
}

fn is_web_page(head: &[u8]) -> bool {
    let start = Vec::from_iter(head.trim_ascii_start().iter().take(16).map(u8::to_ascii_lowercase));
    start.starts_with(b"<!doctype html") || start.starts_with(b"<html")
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
    if is_lfs_pointer(head) {
        return Error::new("this is a Git LFS pointer, not the file itself").help("run `git lfs pull`");
    }
    if is_web_page(head) {
        return Error::unrecognised("this is a web page")
            .help("download the raw file, not the page that shows it");
    }
    if [".pftrace", ".perfetto"].iter().any(|extension| input.name().contains(extension)) {
        return Error::unrecognised("spanwise writes Perfetto's protobuf, but does not read it")
            .help("give the profile that it was made from, or Chrome JSON");
    }
    let packers: [(&[u8], &str); 4] =
        [(b"\xfd7zXZ", "xz"), (b"BZh", "bzip2"), (b"7z\xbc\xaf", "7-Zip"), (b"\x04\x22\x4d\x18", "lz4")];
    if let Some((_, packer)) = packers.iter().find(|packer| head.starts_with(packer.0)) {
        return Error::unrecognised(format!("this file is compressed with {packer}"))
            .help("unpack it first; spanwise itself reads gzip, zstd, tar and ZIP");
    }
    let titles: Vec<&str> = FORMATS.iter().map(|format| format.title).collect();
    Error::unrecognised("not in a format that spanwise reads")
        .help(format!("it reads its own snapshots, folders of ROCm thread traces, and: {}; plain, gzip or zstd, also in tar and ZIP", titles.join(", ")))
}
