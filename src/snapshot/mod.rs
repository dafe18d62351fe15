//! The snapshot file and the cache of snapshots. `docs/snapshot.md` describes the format.

mod cache;
mod contents;
mod open;
mod save;
mod sink;

use std::collections::BTreeMap;

pub use cache::{Cache, CacheEntry, Shelf, Stamp};
pub use contents::Contents;
pub use open::open;
pub use save::save;
use serde::{Deserialize, Serialize};

use crate::state::Header;

/// Raised only when an older build could not read the file correctly. New columns and tables need no new version.
const FORMAT_VERSION: u32 = 1;

/// The first entry, which identifies the file by its first bytes. It holds the format version.
const SIGNATURE_ENTRY: &str = "spanwise-snapshot";
const MANIFEST_ENTRY: &str = "manifest.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    parts: Vec<PartManifest>,
}

#[derive(Default, Serialize, Deserialize)]
struct PartManifest {
    header: Header,
    tables: BTreeMap<String, TableManifest>,
}

#[derive(Default, Serialize, Deserialize)]
struct TableManifest {
    rows: usize,
    /// The columns that are stored. Without this list, a damaged entry name would read as zeros.
    columns: Vec<String>,
}

pub fn is_snapshot(head: &[u8]) -> bool {
    const FIRST_NAME_AT: usize = 30;
    head.starts_with(b"PK\x03\x04")
        && head.get(FIRST_NAME_AT..).is_some_and(|name| name.starts_with(SIGNATURE_ENTRY.as_bytes()))
}

fn column_entry(part: usize, table: &str, column: &str) -> String {
    format!("{part}/{table}/{column}.npy")
}

/// The header of a one-dimensional NumPy array, padded so that the data stays aligned.
fn npy_header(numpy_type: &str, rows: usize) -> Vec<u8> {
    const TEXT_BYTES: usize = 118;
    let text = format!("{{'descr': '{numpy_type}', 'fortran_order': False, 'shape': ({rows},), }}");
    [
        b"\x93NUMPY\x01\x00",
        &(TEXT_BYTES as u16).to_le_bytes()[..],
        format!("{text:<0$}\n", TEXT_BYTES - 1).as_bytes(),
    ]
    .concat()
}
