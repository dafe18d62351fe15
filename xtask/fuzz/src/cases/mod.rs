//! What is fuzzed. A case is one file, or several with a line like `==> name <==` before each.

mod commands;
mod mutation;
mod seeds;

use std::io::{Cursor, Write};

pub use mutation::mutated;

type Files<'a> = Vec<(String, &'a [u8])>;

pub struct Target {
    pub name: &'static str,
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Makes one file of a case's, where they are not to be read as a folder.
    pack: Option<fn(&Files) -> Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "chrome", seeds: seeds::chrome, pack: None },
    Target { name: "sqlite", seeds: seeds::databases, pack: None },
    Target { name: "legion-binary", seeds: seeds::legion_binary, pack: None },
    Target { name: "legion-text", seeds: seeds::legion_text, pack: None },
    Target { name: "rocm-csv", seeds: || seeds::written("rocm-csv"), pack: None },
    Target { name: "rocm-json", seeds: || seeds::written("rocm-json"), pack: None },
    Target { name: "thread-trace", seeds: seeds::thread_traces_and_archives, pack: None },
    // Packing gives it right checksums, so that mutations reach the manifest and the columns.
    Target { name: "snapshot", seeds: seeds::snapshots, pack: Some(zipped) },
];

impl Target {
    /// Whether the case was read. It may be refused, but nothing may panic.
    /// A `choice` picks one of the commands that follow the reading, instead of all.
    pub fn run(&self, case: &[u8], choice: Option<usize>) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let opened = match self.pack {
            Some(pack) => commands::open(&vec![("packed".into(), &pack(&split(case))[..])], folder.path()),
            None => commands::open(&split(case), folder.path()),
        };
        opened.map(|run| commands::run(&run, folder.path(), choice)).is_ok()
    }
}

fn split(case: &[u8]) -> Files<'_> {
    let (mut files, mut rest) = (Vec::new(), case);
    while let Some((title, after)) = rest.strip_prefix(b"==> ").and_then(|rest| cut(rest, b" <==\n")) {
        let end = memchr::memmem::find(after, b"\n==> ");
        let name = title.iter().filter(|byte| byte.is_ascii_graphic()).take(60).map(|&byte| char::from(byte));
        files.push((name.collect(), &after[..end.unwrap_or(after.len())]));
        rest = &after[end.map_or(after.len(), |end| end + 1)..];
    }
    if files.is_empty() { vec![("input".into(), case)] } else { files }
}

fn cut<'a>(bytes: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    memchr::memmem::find(bytes, separator).map(|at| (&bytes[..at], &bytes[at + separator.len()..]))
}

fn joined(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let titled =
        |(name, bytes): (String, Vec<u8>)| [format!("==> {name} <==\n").into_bytes(), bytes].concat();
    files.into_iter().map(titled).collect::<Vec<_>>().join(&b'\n')
}

fn zipped(files: &Files) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in files {
        if zip.start_file(name, stored.with_alignment(64)).is_ok() {
            zip.write_all(bytes).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}
