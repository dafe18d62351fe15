//! Opens runs: finds their units, takes each from the cache or parses it, and links the parts.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cache::{Cache, Stamp};
use super::contents::Contents;
use super::units::{self, Unit};
use crate::error::InFile;
use crate::progress::{Progress, Silent};
use crate::read::{self, Input};
use crate::state::notes::NoteKind;
use crate::state::{Note, Notes, Part, PartSource, State, StoredPart};
use crate::{Error, Result};

const CHANGED: NoteKind = NoteKind::damage("input-changed", "the file changed while it was being read");

/// Clones share one cache and one set of warnings.
#[derive(Clone)]
pub struct Loader(Arc<Shared>);

struct Shared {
    cache: Option<Cache>,
    progress: Arc<dyn Progress>,
    has_warned: AtomicBool,
    has_written: AtomicBool,
    /// The cache entries that this command uses, which trimming spares.
    in_use: Mutex<Vec<PathBuf>>,
}

pub struct Run {
    pub state: State,
    /// The files that were read.
    pub inputs: Vec<PathBuf>,
    /// The cache entries that hold the run, if all of it is cached.
    entries: Option<Vec<PathBuf>>,
    loader: Loader,
}

#[derive(Default)]
struct Loaded {
    parts: Vec<StoredPart>,
    entry: Option<PathBuf>,
    notes: Notes,
}

impl Loader {
    pub fn new(cache: Option<Cache>, progress: Arc<dyn Progress>) -> Loader {
        let (has_warned, has_written) = Default::default();
        Loader(Arc::new(Shared { cache, progress, has_warned, has_written, in_use: Mutex::default() }))
    }

    /// Opens files, folders and snapshots as one run.
    pub fn open(&self, paths: &[PathBuf]) -> Result<Run> {
        let mut notes = Notes::default();
        let units = units::find(paths, &mut notes)?;
        // With many units, memory is given back after each and the part is mapped when it is needed.
        let loaded: Vec<_> = units.par_iter().map(|unit| self.load(&unit.path, units.len() == 1)).collect();
        let (mut parts, mut inputs, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for (Unit { path, was_found }, loaded) in units.into_iter().zip(loaded) {
            match loaded {
                Err(error) if was_found && error.is_unrecognised() => {
                    notes.add(&units::PASSED_OVER, || path.display().to_string())
                }
                loaded => {
                    let loaded = loaded?;
                    parts.extend(loaded.parts);
                    notes.merge(loaded.notes);
                    entries.push(loaded.entry);
                    inputs.push(path);
                }
            }
        }
        if let (Some(folder), []) = (paths.first(), inputs.as_slice()) {
            return Err(units::nothing_found(folder));
        }
        Ok(Run {
            state: State::link(parts, notes),
            inputs,
            entries: entries.into_iter().collect(),
            loader: self.clone(),
        })
    }

    /// Brings the cache back under its size cap. Call it once, when all runs have been used.
    pub fn finish(&self) {
        if let Some(cache) = self.0.cache.as_ref().filter(|_| self.0.has_written.load(Ordering::Relaxed)) {
            cache.trim(&self.0.in_use.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    fn explain(&self, path: &Path, verdict: &str) {
        self.0.progress.explain(&format!("{}: {verdict}", path.display()));
    }

    fn use_entry(&self, entry: &Path) -> PathBuf {
        self.0.in_use.lock().unwrap_or_else(PoisonError::into_inner).push(entry.into());
        entry.into()
    }

    /// An unwritable cache costs one warning, not the answer.
    fn after_writing<T>(&self, outcome: Result<T>) -> Option<T> {
        self.0.has_written.store(true, Ordering::Relaxed);
        let warn = |error: &Error| {
            if !self.0.has_warned.swap(true, Ordering::Relaxed) {
                self.0.progress.warn(&format!(
                    "cannot write to the cache: {error}; set SPANWISE_CACHE_DIR to a writable folder"
                ));
            }
        };
        outcome.inspect_err(warn).ok()
    }

    fn load(&self, path: &Path, keep_in_memory: bool) -> Result<Loaded> {
        let file_size = fs::metadata(path)
            .ok()
            .filter(|found| found.is_file() && path != Path::new("-"))
            .map(|file| file.len());
        let Some(file_size) = file_size else {
            self.explain(path, "not cached, because it is a stream");
            return self.load_uncached(Input::open(path, &*self.0.progress)?);
        };
        let stamp = Stamp::of(path).in_file(path)?;
        let lookup =
            self.0.cache.as_ref().map_or(Err("the cache is off".into()), |cache| cache.fetch(&stamp));
        let reason = match lookup {
            Ok((entry, parts)) => {
                self.explain(path, "cache hit");
                let repairable = |part: StoredPart| {
                    let source = CachedPart {
                        stored: part.source,
                        path: path.into(),
                        loader: self.clone(),
                        rebuilt: OnceLock::new(),
                    };
                    StoredPart { header: part.header, source: Arc::new(source) }
                };
                let parts = parts.into_iter().map(repairable).collect();
                return Ok(Loaded { parts, entry: Some(self.use_entry(&entry)), ..Loaded::default() });
            }
            Err(reason) => reason,
        };
        let input = Input::open(path, &Silent)?;
        if super::is_snapshot(input.head()) {
            return self.load_uncached(input);
        }
        self.explain(path, &format!("cache miss: {reason}"));
        self.0.progress.expect(file_size);
        self.parse(path, keep_in_memory)
    }

    fn load_uncached(&self, mut input: Input) -> Result<Loaded> {
        let path = input.path().to_owned();
        let parts = if !super::is_snapshot(input.head()) {
            vec![read::read(input)?.into()]
        } else if input.is_plain_file() {
            super::open::open(File::open(&path).and_then(Contents::of).in_file(&path)?, &path)?
        } else {
            let mut bytes = Vec::new();
            input.read_to_end(&mut bytes).in_file(&path)?;
            super::open::open(Contents::Read(bytes), &path)?
        };
        Ok(Loaded { parts, ..Loaded::default() })
    }

    fn parse(&self, path: &Path, keep_in_memory: bool) -> Result<Loaded> {
        let stamp = Stamp::of(path).in_file(path)?;
        let cache = self.0.cache.as_ref().filter(|_| stamp.settle());
        let part = read::read(Input::open(path, &*self.0.progress)?)?;
        let mut loaded = Loaded::default();
        if Stamp::of(path).ok().as_ref() != Some(&stamp) {
            loaded.notes.push(Note { file: Some(part.header.source.clone()), ..CHANGED.note(1, None) });
        } else if let Some((entry, file)) =
            cache.and_then(|cache| self.after_writing(cache.store(&stamp, &part)))
        {
            if !keep_in_memory {
                loaded.parts = super::open::open(Contents::of(file).in_file(&entry)?, &entry)?;
            }
            loaded.entry = Some(self.use_entry(&entry));
        }
        if loaded.parts.is_empty() {
            loaded.parts.push(part.into());
        }
        Ok(loaded)
    }
}

/// A part in the cache. Damage to its columns shows only on loading, and is then repaired from the input.
struct CachedPart {
    stored: Arc<dyn PartSource>,
    path: PathBuf,
    loader: Loader,
    rebuilt: OnceLock<Arc<dyn PartSource>>,
}

impl PartSource for CachedPart {
    fn load(&self) -> Result<Part> {
        if let Some(rebuilt) = self.rebuilt.get() {
            return rebuilt.load();
        }
        self.stored.load().or_else(|_| {
            self.loader.explain(&self.path, "cache miss: the entry is damaged");
            let part = self.loader.parse(&self.path, false)?.parts.swap_remove(0);
            self.rebuilt.get_or_init(|| part.source).load()
        })
    }
}

impl Run {
    /// Computes a result once for this run's content and `question`, which must name everything else
    /// that the result depends on.
    pub fn remembered<T: Serialize + DeserializeOwned>(
        &self,
        question: &str,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some((cache, entries)) = self.loader.0.cache.as_ref().zip(self.entries.as_ref()) else {
            return compute();
        };
        let path = cache.answer_path(entries, question);
        self.loader.use_entry(&path);
        if let Some(answer) = cache.recall(&path) {
            return Ok(answer);
        }
        let answer = compute()?;
        // A cache that serves snapshots but takes no answers is still doing its job, so there is no warning.
        self.loader.0.has_written.fetch_or(cache.remember(&path, &answer).is_ok(), Ordering::Relaxed);
        Ok(answer)
    }

    /// The path of a snapshot of `selected`, a view of this run, in the cache.
    pub fn cached_snapshot(&self, selected: &State) -> Result<PathBuf> {
        let Some(cache) = &self.loader.0.cache else {
            return Err(Error::usage("there is no cache to put the snapshot in").help("name a file with -o"));
        };
        if let (Some([entry]), true) = (self.entries.as_deref(), selected.selection().is_everything()) {
            // Loading repairs damage, so the path leads to a sound file.
            selected.part(0)?;
            return Ok(entry.clone());
        }
        self.loader.0.has_written.store(true, Ordering::Relaxed);
        let entry = cache.store_run(selected).map_err(|error| match error.advice() {
            Some(_) => error,
            None => error.help("name a file with -o, or set SPANWISE_CACHE_DIR to a writable folder"),
        })?;
        Ok(self.loader.use_entry(&entry))
    }
}
