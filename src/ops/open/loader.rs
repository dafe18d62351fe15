//! Finds the units of a run, and takes each from the cache or parses it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;

use super::side_by_side::side_by_side;
use crate::error::InFile;
use crate::link::{State, link_within};
use crate::progress::{Progress, Silent};
use crate::read::{self, Dispatch, Input, Unit};
use crate::snapshot::{self, Cache, Contents, Shelf, Stamp};
use crate::state::notes::{NoteKind, PASSED_OVER};
use crate::state::{Note, Notes, Part, PartSource, StoredPart};
use crate::workers::check_interrupt;
use crate::{Error, Result};

const CHANGED: NoteKind = NoteKind::damage("input-changed", "the file changed while it was being read");

/// Clones share one cache and one set of warnings.
#[derive(Clone)]
pub struct Loader(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub cache: Option<Cache>,
    progress: Arc<dyn Progress>,
    pub dispatch: Dispatch,
    has_warned: AtomicBool,
    /// The cache entries that this command uses, which trimming spares.
    in_use: Mutex<Vec<PathBuf>>,
    /// The entries that are written while their runs are in use already.
    saving: Mutex<Vec<JoinHandle<Result<()>>>>,
}

#[derive(Default)]
pub(super) struct Loaded {
    pub parts: Vec<StoredPart>,
    pub entry: Option<PathBuf>,
    pub notes: Notes,
    pub was_parsed: bool,
}

pub(in crate::ops) struct Opened {
    pub state: State,
    pub inputs: Vec<PathBuf>,
    /// The names of its cache entries, if all of it is cached or in snapshots.
    pub entries: Option<Vec<PathBuf>>,
}

impl Loader {
    pub fn new(cache: Option<Cache>, progress: Arc<dyn Progress>, dispatch: Option<u64>) -> Loader {
        Loader(Arc::new(Shared {
            cache,
            progress,
            dispatch,
            has_warned: AtomicBool::new(false),
            in_use: Mutex::default(),
            saving: Mutex::default(),
        }))
    }

    pub(in crate::ops) fn open(&self, paths: &[PathBuf]) -> Result<Opened> {
        let mut notes = Notes::default();
        let units = read::find(paths, self.0.dispatch, &mut notes)?;
        let loaded = side_by_side(&units, |unit| &unit.path, |unit| self.load(unit, units.len() == 1));
        let mut parts = Vec::new();
        let mut inputs = Vec::new();
        let mut entries = Vec::new();
        for (Unit { path, companions, was_found, .. }, loaded) in units.into_iter().zip(loaded) {
            match loaded {
                Err(error) if was_found && error.is_unrecognised() => {
                    notes.add(&PASSED_OVER, || path.display().to_string())
                }
                loaded => {
                    let loaded = loaded?;
                    parts.extend(loaded.parts.into_iter().map(UpToDate::of));
                    notes.merge(loaded.notes);
                    entries.push(loaded.entry);
                    // Compressed files of the same name were passed over as copies, and must not be overwritten either.
                    let copies = ["gz", "zst"].map(|extension| path.with_added_extension(extension));
                    inputs.extend([path].into_iter().chain(companions));
                    inputs.extend(copies.into_iter().filter(|copy| was_found && copy.is_file()));
                }
            }
        }
        if let (Some(folder), []) = (paths.first(), inputs.as_slice()) {
            return Err(read::nothing_found(folder));
        }
        let state = State::new(parts, notes);
        read::check_run(&Vec::from_iter(state.headers()), self.0.dispatch).in_file(&paths[0])?;
        Ok(Opened { state, inputs, entries: entries.into_iter().collect() })
    }

    pub(in crate::ops) fn answer_path(&self, entries: &[PathBuf], key: &str) -> Option<PathBuf> {
        Some(self.use_entry(&self.0.cache.as_ref()?.answer_path(entries, key)))
    }

    pub(in crate::ops) fn shelf(&self, answer: PathBuf) -> Option<Shelf> {
        Some(self.0.cache.as_ref()?.shelf(answer))
    }

    pub(in crate::ops) fn progress(&self) -> &dyn Progress {
        &*self.0.progress
    }

    pub(in crate::ops) fn recall(&self, answer: &Path) -> Option<File> {
        self.0.cache.as_ref()?.recall(answer)
    }

    /// A cache that serves snapshots but takes no answers is still doing its job, so a failure costs no warning.
    pub(in crate::ops) fn remember(
        &self,
        answer: &Path,
        fill: impl FnOnce(&File) -> Result<()>,
    ) -> Option<File> {
        self.0.cache.as_ref()?.remember(answer, |file| fill(file).and_then(|()| Ok(check_interrupt()?))).ok()
    }

    pub(in crate::ops) fn store_run(&self, parts: impl Iterator<Item = Result<Part>>) -> Result<PathBuf> {
        let Some(cache) = &self.0.cache else {
            return Err(Error::usage("there is no cache to put the snapshot in").help("name a file with -o"));
        };
        Ok(self.use_entry(&cache.store_run(parts)?))
    }

    /// Brings the cache back under its size cap. Call it when all runs have been used.
    pub fn finish(&self) {
        self.finish_saving();
        if let Some(cache) = self.0.cache.as_ref().filter(|cache| cache.has_grown()) {
            cache.trim(&self.0.in_use.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    pub(in crate::ops) fn finish_saving(&self) {
        let saving = std::mem::take(&mut *self.0.saving.lock().unwrap_or_else(PoisonError::into_inner));
        for thread in saving {
            self.after_writing(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    }

    /// False if there is no thread to spare.
    fn save_meanwhile(&self, cache: &Cache, stamp: &Stamp, parts: &[Part]) -> bool {
        // Of many runs, each would otherwise stay in memory until the disk has caught up.
        self.finish_saving();
        let (cache, stamp, parts) = (cache.clone(), stamp.clone(), parts.to_vec());
        let start = || std::thread::Builder::new().spawn(move || cache.store(&stamp, parts).map(drop)).ok();
        let thread = (rayon::current_num_threads() > 1).then(start).flatten();
        thread
            .map(|thread| self.0.saving.lock().unwrap_or_else(PoisonError::into_inner).push(thread))
            .is_some()
    }

    fn explain(&self, path: &Path, verdict: &str) {
        self.0.progress.explain(&format!("{}: {verdict}", path.display()));
    }

    pub(super) fn use_entry(&self, entry: &Path) -> PathBuf {
        self.0.in_use.lock().unwrap_or_else(PoisonError::into_inner).push(entry.into());
        entry.into()
    }

    /// An unwritable cache costs one warning, not the answer.
    fn after_writing<T>(&self, outcome: Result<T>) -> Option<T> {
        if let Err(error) = &outcome
            && !self.0.has_warned.swap(true, Ordering::Relaxed)
        {
            self.0.progress.warn(&format!(
                "cannot write to the cache: {error}; set SPANWISE_CACHE_DIR to a writable folder"
            ));
        }
        outcome.ok()
    }

    pub(super) fn load(&self, unit: &Unit, is_only_one: bool) -> Result<Loaded> {
        let path = unit.path.as_path();
        if unit.is_stream() {
            self.explain(path, "not cached, because it is a stream");
            return self.load_uncached(Input::open(path, &*self.0.progress)?);
        }
        let stamp = self.stamp(unit)?;
        let lookup =
            self.0.cache.as_ref().map_or(Err("the cache is off".into()), |cache| cache.fetch(&stamp));
        let reason = match lookup {
            Ok((entry, parts)) => {
                self.explain(path, "cache hit");
                let loaded = Loaded { parts, entry: Some(self.use_entry(&entry)), ..Loaded::default() };
                return Ok(self.repairable(loaded, unit, &stamp));
            }
            Err(reason) => reason,
        };
        let input = path.is_file().then(|| Input::open(path, &Silent)).transpose()?;
        if let Some(snapshot) = input.filter(|input| snapshot::is_snapshot(input.head())) {
            // It may be one that `convert` left in the cache.
            self.use_entry(path);
            // Without a cache too, a later write must show in the file's time.
            let is_settled = stamp.settle();
            // It needs no entry, but its answers go by the name that one would have.
            let entry = self.0.cache.as_ref().filter(|_| is_settled).map(|cache| cache.entry_path(&stamp));
            let mut loaded = self.load_uncached(snapshot).map_err(|error| self.blame(error, unit, &stamp))?;
            for part in &mut loaded.parts {
                let (stored, unit, stamp) = (part.source.clone(), unit.clone(), stamp.clone());
                part.source = Arc::new(UsersPart { stored, unit, stamp, loader: self.clone() });
            }
            return Ok(Loaded {
                entry: entry.filter(|_| self.stamp(unit).is_ok_and(|now| now == stamp)),
                ..loaded
            });
        }
        self.explain(path, &format!("cache miss: {reason}"));
        self.0.progress.expect(stamp.size());
        Ok(self.repairable(self.parse(unit, is_only_one)?, unit, &stamp))
    }

    fn repairable(&self, mut loaded: Loaded, unit: &Unit, stamp: &Stamp) -> Loaded {
        for (number, part) in loaded.parts.iter_mut().enumerate() {
            let stored = part.source.clone();
            let (unit, stamp) = (unit.clone(), stamp.clone());
            let loader = self.clone();
            part.source =
                Arc::new(CachedPart { stored, unit, stamp, number, loader, rebuilt: OnceLock::new() });
        }
        loaded
    }

    pub(super) fn stamp(&self, unit: &Unit) -> Result<Stamp> {
        let choice = unit.choice(self.0.dispatch);
        Stamp::of(&unit.path, &unit.journals(), &unit.companions, choice, read::REVISION).in_file(&unit.path)
    }

    fn has_changed(&self, unit: &Unit, stamp: &Stamp) -> bool {
        self.stamp(unit).ok().as_ref() != Some(stamp)
    }

    /// A file that is overwritten while it is read only seems to be damaged.
    fn blame(&self, error: Error, unit: &Unit, stamp: &Stamp) -> Error {
        let has_changed = !error.is_unrecognised() && self.stamp(unit).is_ok_and(|now| now != *stamp);
        if has_changed { Error::overwritten().in_file(&unit.path) } else { error }
    }

    /// Another command may mark an entry of the cache as used, which is no change. That holds under `--no-cache` too.
    fn contents_of(&self, snapshot: &Path) -> std::io::Result<Contents> {
        let file = File::open(snapshot)?;
        match self.0.cache.clone().or_else(|| Cache::from_environment().ok()) {
            Some(cache) if cache.holds(snapshot) => Contents::of(&file, snapshot),
            _ => Contents::of_users_file(&file, snapshot),
        }
    }

    fn read(&self, unit: &Unit) -> Result<Vec<Part>> {
        let parts = unit.parse(self.0.dispatch, &*self.0.progress, &park)?;
        check_interrupt()?;
        Ok(linked(parts))
    }

    fn load_uncached(&self, mut input: Input) -> Result<Loaded> {
        let path = input.path().to_owned();
        let parts = if !snapshot::is_snapshot(input.head()) {
            linked(read::parse_input(input, self.0.dispatch, &park)?)
                .into_iter()
                .map(StoredPart::from)
                .collect()
        } else if input.is_plain_file() {
            snapshot::open(self.contents_of(&path).in_file(&path)?, &path)?
        } else {
            let mut bytes = Vec::new();
            input.read_to_end(&mut bytes).in_file(&path)?;
            snapshot::open(Contents::Held(bytes), &path)?
        };
        Ok(Loaded { parts, ..Loaded::default() })
    }

    /// Unless it is a run's only one and small, the unit leaves memory at once, and is mapped when it is needed.
    fn parse(&self, unit: &Unit, is_only_one: bool) -> Result<Loaded> {
        const MOST_SPANS_KEPT: usize = 2_000_000;
        let stamp = self.stamp(unit)?;
        let cache = self.0.cache.as_ref().filter(|_| stamp.settle());
        let mut parts = self.read(unit).map_err(|error| self.blame(error, unit, &stamp))?;
        let is_large = parts.iter().map(|part| part.spans.len()).sum::<usize>() > MOST_SPANS_KEPT;
        let is_kept = is_only_one && !is_large && parts.len() == 1;
        let mut loaded = Loaded { was_parsed: true, ..Loaded::default() };
        let mut contents = None;
        if self.has_changed(unit, &stamp) {
            loaded.notes.push(Note { file: Some(parts[0].header.source.clone()), ..CHANGED.note(1, None) });
        } else if let Some(cache) =
            cache.filter(|cache| is_kept && self.save_meanwhile(cache, &stamp, &parts))
        {
            loaded.entry = Some(self.use_entry(&cache.entry_path(&stamp)));
        } else if let Some(cache) = cache {
            // A large one is let go as it is written, so that the file's pages can take the memory of its columns.
            let given = if is_large { std::mem::take(&mut parts) } else { parts.clone() };
            match self.after_writing(cache.store(&stamp, given)) {
                Some((entry, file)) => {
                    contents = (!is_kept).then(|| Contents::of(&file, &entry)).transpose().in_file(&entry)?;
                    loaded.entry = Some(self.use_entry(&entry));
                }
                None if is_large => parts = self.read(unit)?,
                None => {}
            }
        }
        if contents.is_none() && !is_only_one {
            contents = spill(&parts).ok();
        }
        loaded.parts = match contents {
            Some(contents) => snapshot::open(contents, &unit.path)?,
            None => parts.into_iter().map(StoredPart::from).collect(),
        };
        Ok(loaded)
    }
}

/// What linking finds within a part is stored with it, so that it is worked out only once.
fn linked(mut parts: Vec<Part>) -> Vec<Part> {
    for part in &mut parts {
        link_within(part);
    }
    parts
}

/// A part as this build would have made it, if an earlier one saved it.
struct UpToDate(Arc<dyn PartSource>);

impl UpToDate {
    fn of(part: StoredPart) -> StoredPart {
        StoredPart { source: Arc::new(UpToDate(part.source)), ..part }
    }
}

impl PartSource for UpToDate {
    fn load(&self) -> Result<Part> {
        let mut part = self.0.load()?;
        read::recover_facts(&mut part)?;
        link_within(&mut part);
        Ok(part)
    }
}

/// Leaves the part as a view of a file. Without room for that, it stays in memory.
fn park(part: &mut Part) {
    if part.backing.is_some() {
        return;
    }
    link_within(part);
    let mapped =
        |part: &Part| snapshot::open(spill(std::slice::from_ref(part))?, Path::new(""))?[0].source.load();
    if let Ok(mapped) = mapped(part) {
        mapped.release();
        *part = mapped;
    }
}

/// Without a cache, parts wait in a file that has no name.
fn spill(parts: &[Part]) -> Result<Contents> {
    let file = tempfile::tempfile()?;
    snapshot::save(parts.iter().cloned().map(Ok), &file)?;
    Ok(Contents::mapped(&file)?)
}

/// A part of a snapshot that the user named. On a network file system it is read anew for each use.
struct UsersPart {
    stored: Arc<dyn PartSource>,
    unit: Unit,
    stamp: Stamp,
    loader: Loader,
}

impl PartSource for UsersPart {
    fn load(&self) -> Result<Part> {
        self.stored.load().map_err(|error| self.loader.blame(error, &self.unit, &self.stamp))
    }
}

/// A part in the cache. Damage to its columns shows only on loading, and is then repaired from the input.
struct CachedPart {
    stored: Arc<dyn PartSource>,
    unit: Unit,
    /// The input's, when it was opened.
    stamp: Stamp,
    /// Its position among the unit's parts.
    number: usize,
    loader: Loader,
    rebuilt: OnceLock<Arc<dyn PartSource>>,
}

impl PartSource for CachedPart {
    fn load(&self) -> Result<Part> {
        if let Some(rebuilt) = self.rebuilt.get() {
            return rebuilt.load();
        }
        self.stored.load().or_else(|_| {
            self.loader.explain(&self.unit.path, "cache miss: the entry is damaged");
            let part = self.loader.parse(&self.unit, false)?.parts.into_iter().nth(self.number);
            // A part of other contents would not fit its header, or the run's other parts.
            let part = part.filter(|_| !self.loader.has_changed(&self.unit, &self.stamp));
            let part = part.ok_or_else(|| Error::overwritten().in_file(&self.unit.path))?;
            self.rebuilt.get_or_init(|| part.source).load()
        })
    }
}
