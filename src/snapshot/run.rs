//! An opened run, and what the cache keeps for it besides its snapshot.

use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Cache, Loader};
use crate::state::State;
use crate::{Error, Result};

pub struct Run {
    pub state: State,
    /// The files that were read.
    pub inputs: Vec<PathBuf>,
    /// The cache entries that hold the run, if all of it is cached.
    pub(super) entries: Option<Vec<PathBuf>>,
    pub(super) loader: Loader,
}

impl Run {
    /// Computes a result once for this run's content and `question`, which must name everything else
    /// that the result depends on.
    pub fn remembered<T: Serialize + DeserializeOwned>(
        &self,
        question: &str,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some((cache, path)) = self.answer_place(question) else { return compute() };
        let decode = |mut file: File| {
            let mut json = Vec::new();
            file.read_to_end(&mut json).ok().and_then(|_| serde_json::from_slice(&json).ok())
        };
        if let Some(answer) = cache.recall(&path).and_then(decode) {
            return Ok(answer);
        }
        let answer = compute()?;
        // Reading back a larger one would take longer than working it out.
        const MOST_BYTES: usize = 32 << 20;
        let mut json = Cursor::new(vec![0; MOST_BYTES].into_boxed_slice());
        if serde_json::to_writer(&mut json, &answer).is_ok() {
            let json = &json.get_ref()[..json.position() as usize];
            // A cache that serves snapshots but takes no answers is still doing its job, so there is no warning.
            let _ = self.remember(cache, &path, |mut file| Ok(file.write_all(json)?));
        }
        Ok(answer)
    }

    /// The same for a result that is too large for memory. It is the rest of the file, from its position on.
    /// `None` if the cache cannot keep it, or if `fill` failed.
    pub fn remembered_file(&self, question: &str, fill: impl FnOnce(&File) -> Result<()>) -> Option<File> {
        let (cache, path) = self.answer_place(question)?;
        cache.recall(&path).or_else(|| self.remember(cache, &path, fill).ok())
    }

    fn answer_place(&self, question: &str) -> Option<(&Cache, PathBuf)> {
        let cache = self.loader.0.cache.as_ref()?;
        Some((cache, self.loader.use_entry(&cache.answer_path(self.entries.as_ref()?, question))))
    }

    fn remember(&self, cache: &Cache, path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<File> {
        cache.remember(path, fill).inspect(|_| self.loader.0.has_written.store(true, Ordering::Relaxed))
    }

    /// The path of a snapshot of `selected`, a view of this run, in the cache.
    pub fn cached_snapshot(&self, selected: &State) -> Result<PathBuf> {
        let Some(cache) = &self.loader.0.cache else {
            return Err(Error::usage("there is no cache to put the snapshot in").help("name a file with -o"));
        };
        if let (Some([entry]), true) = (self.entries.as_deref(), selected.selection().is_everything()) {
            // Loading repairs damage, so the path leads to a sound file.
            selected.parts().try_for_each(|part| part.map(drop))?;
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
