//! From the paths that the user gave to the files that are parsed, one by one.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::InFile;
use crate::progress::Silent;
use crate::read::rocm::layout::{self, Dispatches};
use crate::read::rocm::thread_trace::MANIFEST;
use crate::read::{self, Input, rocm};
use crate::state::Notes;
use crate::state::notes::{NoteKind, PASSED_OVER, SECOND_COPY};
use crate::{Error, Result};

const BROKEN_FILE: NoteKind = NoteKind::damage(
    "broken-file",
    "files that are empty, damaged from the start or Git LFS pointers were passed over",
);

/// How far below a folder to look when it holds no profile itself.
const MOST_LEVELS: usize = 4;

/// What is parsed and cached as one.
#[derive(Clone)]
pub struct Unit {
    /// A file, or the folder of a thread trace.
    pub path: PathBuf,
    /// The other files that are read with it.
    pub companions: Vec<PathBuf>,
    /// Found in a folder rather than named, so it may turn out to be no profile.
    pub was_found: bool,
}

/// `dispatch` chooses among thread traces.
pub fn find(paths: &[PathBuf], dispatch: Option<u64>, notes: &mut Notes) -> Result<Vec<Unit>> {
    let mut units = Vec::new();
    let unit = |path, was_found| Unit { path, companions: Vec::new(), was_found };
    let paths = &unglobbed(paths, dispatch, notes)?;
    for path in paths {
        let folder = crate::atomic::folder_of(path);
        let is_piece =
            layout::is_wave_file(path) || [MANIFEST, "code.json"].iter().any(|name| path.ends_with(name));
        let stands_for_folder = is_piece && is_thread_trace(folder);
        let path = if stands_for_folder { folder } else { path };
        if path != Path::new("-") && fs::metadata(path).in_file(path)?.is_dir() {
            units.extend(
                search(path, dispatch, notes).in_file(path)?.into_iter().map(|path| unit(path, true)),
            );
        } else if !layout::is_by_product(path) || paths.iter().all(|path| layout::is_by_product(path)) {
            units.push(unit(path.into(), false));
        }
    }
    if let Some(unit) = units.iter().find(|unit| layout::is_wave_file(&unit.path)) {
        let error =
            Error::new(format!("this thread trace has no {MANIFEST}")).help("copy the whole folder again");
        return Err(error.in_file(crate::atomic::folder_of(&unit.path)));
    }
    units.sort_by(|a, b| a.path.cmp(&b.path));
    with_companions(without_copies(units, notes), notes)
}

/// What a shell pattern such as `out/*` stands for in rocprofv3's output, whose entries are no runs of their own.
fn unglobbed(paths: &[PathBuf], dispatch: Option<u64>, notes: &mut Notes) -> Result<Vec<PathBuf>> {
    let [first, _, ..] = paths else { return Ok(paths.into()) };
    let folder = crate::atomic::folder_of(first);
    if paths.iter().any(|path| crate::atomic::folder_of(path) != folder || !path.exists()) {
        return Ok(paths.into());
    }
    let is_dispatch = |path: &PathBuf| layout::dispatch_of(path).is_some() && is_thread_trace(path);
    let (traces, others): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(is_dispatch);
    let names: HashSet<_> = paths.iter().map(|path| path.file_name()).collect();
    let is_all =
        || list(&[folder.into()]).is_ok_and(|all| all.iter().all(|path| names.contains(&path.file_name())));
    if (is_thread_trace(folder)
        && paths.iter().any(|path| layout::is_wave_file(path) || path.ends_with(MANIFEST)))
        || (!traces.is_empty() && is_all())
    {
        Ok(vec![folder.into()])
    } else if !traces.is_empty()
        && dispatch.is_some()
        && others.iter().all(|path| layout::is_by_product(path))
    {
        choose(traces, Vec::new(), dispatch, notes).in_file(folder)
    } else {
        Ok(paths.into())
    }
}

fn is_thread_trace(folder: &Path) -> bool {
    let mentions_waves = |input: Input| memchr::memmem::find(input.head(), b"wave_filenames").is_some();
    let manifest = folder.join(MANIFEST);
    manifest.is_file()
        && (folder.join("code.json").exists() || Input::open(&manifest, &Silent).is_ok_and(mentions_waves))
}

fn head_of(path: &Path) -> Vec<u8> {
    // Opening a pipe would take its first bytes.
    path.is_file()
        .then(|| Input::open(path, &Silent).ok())
        .flatten()
        .map(|input| input.head().into())
        .unwrap_or_default()
}

fn with_companions(units: Vec<Unit>, notes: &mut Notes) -> Result<Vec<Unit>> {
    let named: HashSet<PathBuf> =
        units.iter().filter(|unit| !unit.was_found).map(|unit| unit.path.clone()).collect();
    let (sets, copies) = layout::group(units.into_iter().map(|unit| unit.path).collect(), head_of);
    copies.iter().for_each(|path| notes.add(&SECOND_COPY, || path.display().to_string()));
    let unit = |mut set: Vec<PathBuf>| {
        let path = set.remove(0);
        if path.is_dir() {
            let files = list(std::slice::from_ref(&path))?.into_iter().filter(|file| file.is_file());
            return Ok(Unit { companions: files.collect(), path, was_found: false });
        }
        Ok(Unit { was_found: !named.contains(&path), path, companions: set })
    };
    sets.into_iter().map(unit).collect()
}

/// Of a folder with thread traces: the kernel trace in or just below `nearby` if there is one, or else one of those.
fn choose(
    traces: Vec<PathBuf>,
    nearby: Vec<PathBuf>,
    dispatch: Option<u64>,
    notes: &mut Notes,
) -> Result<Vec<PathBuf>> {
    let dispatches = Dispatches(
        traces.into_iter().map(|folder| (folder.clone(), head_of(&folder.join("code.json")))).collect(),
    );
    let (folders, mut files): (Vec<_>, Vec<_>) =
        nearby.into_iter().filter(|_| dispatch.is_none()).partition(|path| path.is_dir());
    files.extend(list(&folders)?.into_iter().filter(|path| matches!(classify(path), Ok(Found::Raw))));
    if files.iter().any(|path| Input::open(path, &Silent).is_ok_and(rocm::holds_kernels)) {
        notes.push(dispatches.note_beside_kernels());
        return Ok(files);
    }
    Ok(vec![dispatches.choose(dispatch)?.into()])
}

pub fn nothing_found(folder: &Path) -> Error {
    Error::new("there is no profile in this folder")
        .in_file(folder)
        .help("name a file to learn why it is not read")
}

/// The profiles on the first level that has any. Deeper ones are more often other runs than more ranks.
fn search(folder: &Path, dispatch: Option<u64>, notes: &mut Notes) -> Result<Vec<PathBuf>> {
    if is_thread_trace(folder) {
        // Its name says which dispatch it is, and `.` has none.
        let folder = if folder.file_name().is_some() { folder.into() } else { folder.canonicalize()? };
        return choose(vec![folder], Vec::new(), dispatch, notes);
    }
    let mut folders = vec![folder.to_owned()];
    let mut has_undecoded = false;
    let mut visited = HashSet::new();
    for _ in 0..MOST_LEVELS {
        // Links may lead back, or to one folder twice.
        folders.retain(|folder| visited.insert(folder.canonicalize().unwrap_or_else(|_| folder.clone())));
        let [mut raw, mut derived, mut deeper, mut broken, mut traces] = [const { Vec::new() }; 5];
        for path in list(&folders)? {
            match classify(&path)? {
                Found::Folder if is_thread_trace(&path) => traces.push(path),
                Found::ByProduct => has_undecoded |= layout::is_raw_thread_trace(&path),
                Found::Folder => deeper.push(path),
                Found::Raw => raw.push(path),
                Found::Derived => derived.push(path),
                Found::Broken => broken.push(path),
                Found::Other => notes.add(&PASSED_OVER, || path.display().to_string()),
            }
        }
        if !traces.is_empty() {
            return choose(traces, [raw, deeper].concat(), dispatch, notes);
        }
        if raw.is_empty() {
            std::mem::swap(&mut raw, &mut derived);
        }
        for path in broken {
            let is_like_the_profiles = path
                .extension()
                .is_some_and(|end| end == "gz" || raw.iter().any(|raw| raw.extension() == Some(end)));
            notes.add(if is_like_the_profiles { &BROKEN_FILE } else { &PASSED_OVER }, || {
                path.display().to_string()
            });
        }
        if !raw.is_empty() {
            derived.iter().for_each(|path| notes.add(&SECOND_COPY, || path.display().to_string()));
            deeper.iter().for_each(|path| notes.add(&PASSED_OVER, || path.display().to_string()));
            return Ok(raw);
        }
        folders = deeper;
    }
    Err(if has_undecoded { rocm::undecoded() } else { nothing_found(folder) })
}

fn list(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(folder).in_file(folder)? {
            let entry = entry.in_file(folder)?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                paths.push(entry.path());
            }
        }
    }
    paths.sort();
    Ok(paths)
}

enum Found {
    Folder,
    Raw,
    /// An archive or something that spanwise wrote, quite likely made from the files beside it.
    Derived,
    ByProduct,
    /// Empty, or damaged before its format shows.
    Broken,
    Other,
}

fn classify(path: &Path) -> Result<Found> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => return Ok(Found::Folder),
        Ok(_) if layout::is_by_product(path) => return Ok(Found::ByProduct),
        Ok(metadata) if metadata.is_file() => {}
        // Opening a pipe would block, and a link may lead nowhere.
        _ => return Ok(Found::Other),
    }
    let input = Input::open(path, &Silent)?;
    Ok(match read::format_of(input.head()) {
        _ if read::archive::recognises(input.head()) || input.head().starts_with(b"{\"spanwise\":") => {
            Found::Derived
        }
        Some(_) => Found::Raw,
        None if input.head().is_empty() || input.damage().is_some() || read::is_lfs_pointer(input.head()) => {
            Found::Broken
        }
        None if read::may_be_long_log(&input) && input.name().contains(".json") => Found::Raw,
        None => Found::Other,
    })
}

/// Keeps one representation of each capture.
fn without_copies(mut units: Vec<Unit>, notes: &mut Notes) -> Vec<Unit> {
    let paths: HashSet<PathBuf> = units.iter().map(|unit| unit.path.clone()).collect();
    let mut seen = HashSet::new();
    units.retain(|Unit { path, was_found, .. }| {
        let has_sibling = |extension: &str| paths.contains(&path.with_extension(extension));
        let is_copy = match path.extension().and_then(|extension| extension.to_str()) {
            Some("nsys-rep" | "qdrep") => ["sqlite", "sqlite.gz", "sqlite.zst"].into_iter().any(has_sibling),
            Some("gz") => *was_found && has_sibling(""),
            Some("zst") => *was_found && (has_sibling("") || has_sibling("gz")),
            _ => false,
        } || !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
        if is_copy {
            notes.add(&SECOND_COPY, || path.display().to_string());
        }
        !is_copy
    });
    units
}
