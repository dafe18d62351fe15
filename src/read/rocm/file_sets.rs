//! Which of the files that rocprof leaves belong together. It goes by their names, and serves folders and archives.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{json, v1};
use crate::read::format::Listing;

/// rocprofv3 writes one CSV file for each of these, after a prefix that is the same for one process.
const TABLES: [&str; 11] = [
    "kernel_trace",
    "hip_api_trace",
    "hsa_api_trace",
    "marker_api_trace",
    "rccl_api_trace",
    "rocdecode_api_trace",
    "rocjpeg_api_trace",
    "memory_copy_trace",
    "memory_allocation_trace",
    "agent_info",
    COUNTERS,
];
const COUNTERS: &str = "counter_collection";

/// A path as text, without the extension of a compressor.
pub fn bare(path: &Path) -> String {
    let text = path.to_string_lossy();
    text.strip_suffix(".gz").or(text.strip_suffix(".zst")).unwrap_or(&text).into()
}

/// Statistics, raw thread traces and code objects, which add nothing to the files beside them.
pub fn is_by_product(path: &Path) -> bool {
    let name = bare(path.file_name().unwrap_or_default().as_ref());
    ["_stats.csv", ".stats.csv", ".att", ".sysinfo.txt"].iter().any(|end| name.ends_with(end))
        || (name.starts_with("stats_ui_output") && name.ends_with(".csv"))
        || (name.contains("_code_object_id_") && name.ends_with(".out"))
}

/// The tables of one process are read together. They are copies if the run was also written in a fuller format.
pub fn group(listing: &mut Listing) {
    let paths = std::mem::take(&mut listing.files);
    let named: BTreeMap<String, PathBuf> = paths.iter().map(|path| (bare(path), path.clone())).collect();
    let has_json = |stem: &str| {
        let head = named.get(&format!("{stem}.json")).map(|path| (listing.head_of)(path));
        head.is_some_and(|head| (json::FORMAT.recognises)(&head) || (v1::FORMAT.recognises)(&head))
    };
    let kernel_prefixes: Vec<&str> =
        named.keys().filter_map(|name| name.strip_suffix("kernel_trace.csv")).collect();

    // A timeline for other viewers has less than rocprofv3's own formats.
    let is_timeline_of_known_run = |name: &str| {
        let Some(prefix) = name.strip_suffix("results.pftrace").or(name.strip_suffix("results.otf2")) else {
            return false;
        };
        let fuller = ["results.db", "results.json", "kernel_trace.csv", "hip_api_trace.csv"];
        fuller.iter().any(|end| named.contains_key(&format!("{prefix}{end}")))
    };
    let mut tables = BTreeMap::<String, Vec<PathBuf>>::new();

    for path in paths {
        let name = bare(&path);
        let table =
            TABLES.iter().find_map(|&table| Some((name.strip_suffix(".csv")?.strip_suffix(table)?, table)));
        match table {
            Some((prefix, _))
                if has_json(&format!("{prefix}results"))
                    || named.contains_key(&format!("{prefix}results.db")) =>
            {
                listing.copies.push(path)
            }
            Some((prefix, table)) => {
                // Counters are often collected in a pass of their own, under a longer prefix.
                let owner = kernel_prefixes
                    .iter()
                    .rev()
                    .find(|owner| table == COUNTERS && prefix.starts_with(**owner));
                tables.entry(owner.unwrap_or(&prefix).to_string()).or_default().push(path);
            }
            None if name.strip_suffix(".db").or(name.strip_suffix(".csv")).is_some_and(has_json) => {
                listing.copies.push(path)
            }
            None if is_timeline_of_known_run(&name) => listing.copies.push(path),
            None => listing.files.push(path),
        }
    }
    for mut set in tables.into_values() {
        set.sort_by_key(|path| TABLES.iter().position(|table| bare(path).ends_with(&format!("{table}.csv"))));
        listing.sets.push(set);
    }
}
