//! What is fuzzed. A case is one file, or several with a line like `==> name <==` before each.

mod commands;
pub mod constructed;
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
    /// Without commands, and without files on disk, a case takes a small part of the time.
    only_parses: bool,
}

const fn target(name: &'static str, seeds: fn() -> Vec<Vec<u8>>) -> Target {
    Target { name, seeds, pack: None, only_parses: false }
}

pub const TARGETS: &[Target] = &[
    target("chrome", seeds::chrome),
    target("sqlite", seeds::databases),
    target("legion-binary", seeds::legion_binary),
    target("legion-text", seeds::legion_text),
    target("rocm-csv", || seeds::written("rocm-csv")),
    target("rocm-json", || seeds::written("rocm-json")),
    target("thread-trace", seeds::thread_traces_and_archives),
    // Packing gives it right checksums, so that mutations reach the manifest and the columns.
    Target { pack: Some(zipped), ..target("snapshot", seeds::snapshots) },
    target("xplane-commands", seeds::xplane),
    target("perfetto-commands", seeds::perfetto),
    Target { pack: Some(tarred), ..target("otf2-commands", seeds::otf2) },
    Target { only_parses: true, ..target("xplane-parser", seeds::xplane) },
    Target { only_parses: true, ..target("perfetto-parser", seeds::perfetto) },
    Target { only_parses: true, ..target("otf2-parser", seeds::otf2) },
];

impl Target {
    /// Whether the case was read. It may be refused, but nothing may panic.
    /// A `choice` picks one of the commands that follow the reading, instead of all.
    pub fn run(&self, case: &[u8], choice: Option<usize>) -> bool {
        if self.only_parses {
            let soundness = spanwise::ops::parse_and_check(&split(case));
            return soundness.map(|soundness| soundness.expect("what was read is sound")).is_ok();
        }
        let packed = self.pack.map(|pack| pack(&split(case)));
        let folder = tempfile::tempdir().unwrap();
        let files =
            packed.as_ref().map_or_else(|| split(case), |packed| vec![("packed".into(), &packed[..])]);
        commands::open(&files, folder.path()).map(|run| commands::run(&run, folder.path(), choice)).is_ok()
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

fn tarred(files: &Files) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for &(ref name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        // A name that an archive cannot have costs its file.
        let _ = tar.append_data(&mut header, name, bytes);
    }
    tar.into_inner().unwrap()
}
