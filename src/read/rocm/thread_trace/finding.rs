//! Which folders are thread traces, and which of them the user means.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::atomic::folder_of;
use crate::error::{Choice, InFile};
use crate::progress::Silent;
use crate::read::Input;
use crate::read::folder::list;
use crate::read::format::{Candidates, Dispatch};
use crate::read::rocm::{file_sets, holds_kernels};
use crate::state::notes::THREAD_TRACES;
use crate::state::{Header, Notes};
use crate::{Error, Result};

pub const MANIFEST: &str = "filenames.json";
pub const LISTING: &str = "code.json";

pub fn is_thread_trace(folder: &Path) -> bool {
    let mentions_waves = |input: Input| memchr::memmem::find(input.head(), b"wave_filenames").is_some();
    let manifest = folder.join(MANIFEST);
    manifest.is_file()
        && (folder.join(LISTING).exists() || Input::open(&manifest, &Silent).is_ok_and(mentions_waves))
}

/// Wave files show a trace even where its manifest is lost.
pub fn is_sign(path: &Path) -> bool {
    path.ends_with(MANIFEST) || is_wave_file(path)
}

fn is_wave_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let pattern = name.replace(|letter: char| letter.is_ascii_digit(), "");
    pattern != name && ["se_sm_sl_wv.json", "se_sm_wv.json", "wstates.json"].contains(&&*pattern)
}

/// A raw trace, or a wave of one whose manifest is lost.
pub fn refusal(path: &Path) -> Option<Error> {
    if is_wave_file(path) {
        let error =
            Error::new(format!("this thread trace has no {MANIFEST}")).help("copy the whole folder again");
        return Some(error.in_file(folder_of(path)));
    }
    file_sets::bare(path).ends_with(".att").then(|| {
        Error::new("this is a raw thread trace, which has to be decoded first").help(
            "give the ui_output_* folder that rocprofv3 wrote beside it; if there is none, install AMD's rocprof-trace-decoder \
             and record again with `rocprofv3 --att --att-library-path FOLDER_OF_THE_DECODER -- COMMAND`",
        )
    })
}

pub fn resolve(paths: Vec<PathBuf>, dispatch: Dispatch) -> Result<Vec<PathBuf>> {
    let whole = |path: PathBuf| {
        let is_piece = is_sign(&path) || path.ends_with(LISTING);
        if is_piece && is_thread_trace(folder_of(&path)) { folder_of(&path).into() } else { path }
    };
    Ok(unglobbed(paths, dispatch)?.into_iter().map(whole).collect())
}

/// What a shell pattern such as `out/*` stands for in rocprofv3's output, whose entries are no runs of their own.
fn unglobbed(paths: Vec<PathBuf>, dispatch: Dispatch) -> Result<Vec<PathBuf>> {
    let [first, _, ..] = &paths[..] else { return Ok(paths) };
    let folder = folder_of(first);
    if paths.iter().any(|path| folder_of(path) != folder || !path.exists()) {
        return Ok(paths);
    }
    let is_dispatch = |path: &PathBuf| dispatch_of(path).is_some() && is_thread_trace(path);
    let (traces, others): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(is_dispatch);
    let names: HashSet<_> = paths.iter().map(|path| path.file_name()).collect();
    let is_all =
        || list(&[folder.into()]).is_ok_and(|all| all.iter().all(|path| names.contains(&path.file_name())));
    if (is_thread_trace(folder) && paths.iter().any(|path| is_sign(path))) || (!traces.is_empty() && is_all())
    {
        Ok(vec![folder.into()])
    } else if !traces.is_empty()
        && dispatch.is_some()
        && others.iter().all(|path| file_sets::is_by_product(path))
    {
        let open = |path: &Path| Input::open(path, &Silent);
        let chosen = choose_dispatch(&Candidates { folders: traces, beside: &[], open: &open, dispatch });
        Ok(vec![chosen.in_file(folder)?])
    } else {
        Ok(paths)
    }
}

/// A kernel trace beside the thread traces comes first, unless the user has named a dispatch.
pub fn choose(candidates: Candidates, notes: &mut Notes) -> Result<Option<PathBuf>> {
    let has_kernels = |path: &PathBuf| (candidates.open)(path).is_ok_and(holds_kernels);
    if candidates.dispatch.is_none() && candidates.beside.iter().any(has_kernels) {
        let message = "this is the kernel trace; --dispatch N opens a thread trace instead";
        notes.push(THREAD_TRACES.worded(1, format!("{message}: {}", describe(&candidates))));
        return Ok(None);
    }
    choose_dispatch(&candidates).map(Some)
}

fn choose_dispatch(candidates: &Candidates) -> Result<PathBuf> {
    let folders = &candidates.folders;
    // A lone folder that was renamed no longer says which dispatch it is.
    let wanted =
        candidates.dispatch.filter(|_| !matches!(&folders[..], [only] if dispatch_of(only).is_none()));
    let mut fitting = folders.iter().filter(|folder| wanted.is_none() || dispatch_of(folder) == wanted);
    let (message, help) = match (fitting.next(), fitting.next(), wanted) {
        (Some(only), None, _) => return Ok(only.clone()),
        (None, _, _) => ("there is no thread trace of that dispatch", "there are"),
        (_, _, Some(_)) => ("several GPUs traced that dispatch", "name the folder of one"),
        _ => ("there are thread traces of several dispatches", "choose one with --dispatch N"),
    };
    let choices = folders.iter().map(|folder| Choice { number: dispatch_of(folder), folder: folder.clone() });
    Err(Error::usage(message).help(format!("{help}: {}", describe(candidates))).with_choices(choices))
}

/// Each with its number, its folder and its kernel.
fn describe(candidates: &Candidates) -> String {
    let describe_one = |folder: &PathBuf| {
        let listing =
            (candidates.open)(&folder.join(LISTING)).map(|input| input.head().to_vec()).unwrap_or_default();
        let listing = String::from_utf8_lossy(&listing);
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let kernel = listing.split_once("\"; ").and_then(|(_, rest)| rest.split('"').next());
        let kernel = kernel.map(|kernel| format!(", {kernel:.60}")).unwrap_or_default();
        let number = dispatch_of(folder).map(|number| format!("{number} ")).unwrap_or_default();
        (dispatch_of(folder), format!("{number}({name}{kernel})"))
    };
    let mut described: Vec<_> = candidates.folders.iter().map(describe_one).collect();
    described.sort();
    described.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("; ")
}

/// The number in the name that rocprofv3 gave the folder.
fn dispatch_of(folder: &Path) -> Option<u64> {
    let name = folder.file_name()?.to_string_lossy();
    name.rsplit_once("dispatch_")?.1.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()
}

/// Whether the parts that have these headers can be one run, and are what `dispatch` asked for.
pub fn check_run(headers: &[&Header], dispatch: Dispatch) -> Result<()> {
    let trace = headers.iter().find(|header| header.thread_trace.is_some());
    if headers.len() > 1 && (trace.is_some() || headers.iter().any(|header| header.unit != headers[0].unit)) {
        return Err(Error::usage(
            "a thread trace is a run of its own, and cannot be joined with other inputs",
        )
        .help("to compare two, use `spanwise diff`"));
    }
    let Some(wanted) = dispatch else { return Ok(()) };
    let trace =
        trace.ok_or_else(|| Error::usage("--dispatch chooses a thread trace, and there is none here"))?;
    // A snapshot holds one dispatch, so nothing chose among them.
    match dispatch_of(Path::new(&trace.source)) {
        Some(held) if held != wanted => Err(Error::usage("there is no thread trace of that dispatch")
            .help(format!("this one is of dispatch {held}"))),
        _ => Ok(()),
    }
}
