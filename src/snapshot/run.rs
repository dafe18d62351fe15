//! An opened run, and what the cache keeps for it besides its snapshot.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Loader;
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
        let encode = |answer: &T| serde_json::to_vec(answer).map_err(Error::new);
        self.remembered_as(question, encode, |bytes| serde_json::from_slice(bytes).ok(), compute)
    }

    /// The same for a result that has a form of its own.
    pub fn remembered_as<T>(
        &self,
        question: &str,
        encode: impl FnOnce(&T) -> Result<Vec<u8>>,
        decode: impl FnOnce(&[u8]) -> Option<T>,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some((cache, entries)) = self.loader.0.cache.as_ref().zip(self.entries.as_ref()) else {
            return compute();
        };
        let path = cache.answer_path(entries, question);
        self.loader.use_entry(&path);
        if let Some(answer) = cache.recall(&path).and_then(|bytes| decode(&bytes)) {
            return Ok(answer);
        }
        let answer = compute()?;
        // A cache that serves snapshots but takes no answers is still doing its job, so there is no warning.
        self.loader
            .0
            .has_written
            .fetch_or(cache.remember(&path, &encode(&answer)?).is_ok(), Ordering::Relaxed);
        Ok(answer)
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
