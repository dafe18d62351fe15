//! Which traces in a folder only repeat the files beside them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::read::format::Listing;
use crate::read::protobuf::Fields;
use crate::state::export::extension;

/// rocprofiler-systems writes a trace for each process. It may also join them, and write the run as databases.
pub fn group(listing: &mut Listing) {
    let is_called = |path: &Path, start: &str, end: &str| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(start) && name.ends_with(end)
    };
    let folders_with = |start, end| {
        let files = listing.files.iter().filter(|path| is_called(path, start, end));
        BTreeSet::from_iter(files.map(|path| path.parent().map(PathBuf::from)))
    };
    let [with_traces, with_databases] =
        [folders_with("perfetto-trace", ".proto"), folders_with("rocpd", ".db")];
    let is_copy = |path: &mut PathBuf| {
        let folder = path.parent().map(PathBuf::from);
        is_called(path, "merged", ".proto") && with_traces.contains(&folder)
            || is_called(path, "perfetto-trace", ".proto") && with_databases.contains(&folder)
    };
    listing.copies.extend(listing.files.extract_if(.., is_copy));
}

/// Its second packet has the origin of the run. In those of the first release it describes a process that is named after a rank.
pub fn is_own_export(head: &[u8]) -> bool {
    const FIRST_PACKET: &[u8] = b"\x0a\x04\x50\x01\x68\x01";
    let second = head.strip_prefix(FIRST_PACKET).and_then(|rest| Fields::of(rest).next());
    second.is_some_and(|packet| {
        let names_rank =
            regex::bytes::Regex::new(r"rank \d+: ").is_ok_and(|title| title.is_match(packet.bytes));
        names_rank || packet.fields().numbered(extension::ORIGIN).next().is_some()
    })
}
