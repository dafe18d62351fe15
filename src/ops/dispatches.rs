//! The thread traces that a folder or an archive offers to choose from.

use std::path::PathBuf;
use std::sync::Arc;

use super::open::Loader;
use super::run::Run;
use crate::error::Choice;
use crate::progress::Silent;
use crate::state::notes::THREAD_TRACES;

/// What opens one of them.
pub struct ThreadTrace {
    /// The name of its folder.
    pub name: String,
    pub paths: Vec<PathBuf>,
    pub dispatch: Option<u64>,
}

/// Whether the run is a kernel trace that has thread traces beside it.
pub fn offers_thread_traces(run: &Run) -> bool {
    run.notes_from_reading().iter().any(|note| note.code == THREAD_TRACES.code)
}

/// In the order of their dispatches. It is empty if there is nothing to choose.
pub fn thread_traces_among(paths: &[PathBuf]) -> Vec<ThreadTrace> {
    // No dispatch has this number, so the refusal lists all that there are.
    let loader = Loader::new(None, Arc::new(Silent), Some(u64::MAX));
    let mut choices = Run::open(paths, &loader).err().map_or(Vec::new(), |error| error.choices().to_vec());
    choices.sort();
    let way_to = |Choice { number, folder }: &Choice| {
        let name = folder.file_name().unwrap_or_default().display().to_string();
        // Several GPUs may have traced one dispatch.
        if number.is_some() && choices.iter().filter(|other| other.number == *number).count() == 1 {
            Some(ThreadTrace { name, paths: paths.into(), dispatch: *number })
        } else {
            folder.is_dir().then(|| ThreadTrace { name, paths: vec![folder.clone()], dispatch: None })
        }
    };
    choices.iter().map(way_to).collect::<Option<_>>().unwrap_or_default()
}
