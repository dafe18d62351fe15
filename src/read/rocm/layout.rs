//! Which of the files that rocprof leaves belong together. It goes by their names, and serves folders and archives.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{json, v1};
use crate::state::Note;
use crate::state::notes::NoteKind;
use crate::{Error, Result};

const THREAD_TRACES: NoteKind = NoteKind::notice("thread-traces", "");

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
fn bare(path: &Path) -> String {
    let text = path.to_string_lossy();
    text.strip_suffix(".gz").or(text.strip_suffix(".zst")).unwrap_or(&text).into()
}

pub fn is_raw_thread_trace(path: &Path) -> bool {
    bare(path).ends_with(".att")
}

/// Statistics, raw thread traces and code objects, which add nothing to the files beside them.
pub fn is_by_product(path: &Path) -> bool {
    let name = bare(path.file_name().unwrap_or_default().as_ref());
    ["_stats.csv", ".stats.csv", ".att", ".sysinfo.txt"].iter().any(|end| name.ends_with(end))
        || (name.starts_with("stats_ui_output") && name.ends_with(".csv"))
        || (name.contains("_code_object_id_") && name.ends_with(".out"))
}

/// Returns the sets of files that are parsed together, and the files that only repeat another in a second format.
pub fn group(paths: Vec<PathBuf>, head_of: impl Fn(&Path) -> Vec<u8>) -> (Vec<Vec<PathBuf>>, Vec<PathBuf>) {
    let named: BTreeMap<String, PathBuf> = paths.iter().map(|path| (bare(path), path.clone())).collect();
    let has_json = |stem: &str| {
        let head = named.get(&format!("{stem}.json")).map(|path| head_of(path));
        head.is_some_and(|head| (json::FORMAT.recognises)(&head) || (v1::FORMAT.recognises)(&head))
    };
    let kernel_prefixes: Vec<&str> =
        named.keys().filter_map(|name| name.strip_suffix("kernel_trace.csv")).collect();
    let mut sets = Vec::new();
    let mut tables = BTreeMap::<String, Vec<PathBuf>>::new();
    let mut copies = Vec::new();
    for path in paths {
        let name = bare(&path);
        let table =
            TABLES.iter().find_map(|&table| Some((name.strip_suffix(".csv")?.strip_suffix(table)?, table)));
        match table {
            Some((prefix, _))
                if has_json(&format!("{prefix}results"))
                    || named.contains_key(&format!("{prefix}results.db")) =>
            {
                copies.push(path)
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
                copies.push(path)
            }
            None => sets.push(vec![path]),
        }
    }
    for mut set in tables.into_values() {
        set.sort_by_key(|path| TABLES.iter().position(|table| bare(path).ends_with(&format!("{table}.csv"))));
        sets.push(set);
    }
    sets.sort();
    (sets, copies)
}

/// The files that there are many of in a decoded thread trace. They show one even where its manifest is lost.
pub fn is_wave_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let pattern = name.replace(|letter: char| letter.is_ascii_digit(), "");
    pattern != name && ["se_sm_sl_wv.json", "se_sm_wv.json", "wstates.json"].contains(&&*pattern)
}

/// The number in the name that rocprofv3 gave the folder.
pub fn dispatch_of(folder: &Path) -> Option<u64> {
    let name = folder.file_name()?.to_string_lossy();
    name.rsplit_once("dispatch_")?.1.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()
}

/// The folders of decoded thread traces, each with the first bytes of its `code.json`.
pub struct Dispatches(pub Vec<(PathBuf, Vec<u8>)>);

impl Dispatches {
    pub fn choose(&self, wanted: Option<u64>) -> Result<&Path> {
        // A lone folder that was renamed no longer says which dispatch it is.
        let wanted = wanted.filter(|_| !matches!(&self.0[..], [only] if dispatch_of(&only.0).is_none()));
        let mut fitting = self
            .0
            .iter()
            .map(|found| &found.0)
            .filter(|folder| wanted.is_none() || dispatch_of(folder) == wanted);
        let (message, help) = match (fitting.next(), fitting.next(), wanted) {
            (Some(only), None, _) => return Ok(only),
            (None, _, _) => ("there is no thread trace of that dispatch", "there are"),
            (_, _, Some(_)) => ("several GPUs traced that dispatch", "name the folder of one"),
            _ => ("there are thread traces of several dispatches", "choose one with --dispatch N"),
        };
        Err(Error::usage(message).help(format!("{help}: {}", self.list())))
    }

    pub fn note_beside_kernels(&self) -> Note {
        THREAD_TRACES.worded(
            1,
            format!("this is the kernel trace; --dispatch N opens a thread trace instead: {}", self.list()),
        )
    }

    fn list(&self) -> String {
        let describe = |(folder, code): &(PathBuf, Vec<u8>)| {
            let code = String::from_utf8_lossy(code);
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let kernel = code
                .split_once("\"; ")
                .and_then(|(_, rest)| rest.split('"').next())
                .map(|kernel| format!(", {kernel:.60}"));
            let number = dispatch_of(folder).map(|number| format!("{number} ")).unwrap_or_default();
            (dispatch_of(folder), format!("{number}({name}{})", kernel.unwrap_or_default()))
        };
        let mut described: Vec<_> = self.0.iter().map(describe).collect();
        described.sort();
        described.into_iter().map(|found| found.1).collect::<Vec<_>>().join("; ")
    }
}
