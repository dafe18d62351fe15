//! Threads whose work another thread can stop, as Ctrl-C must in Python.
//!
//! Long work calls [`check_interrupt`] between its stages. So does whatever is about to put a result into the cache,
//! since a reader may have taken the failure for damage, and gone on with what it had.

use std::cell::OnceCell;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// As much as a program's main thread has.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    static IS_INTERRUPTED: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// The threads of one call. Unlike a pool that all calls share, they also work in a process that has forked.
pub struct Workers {
    pub pool: rayon::ThreadPool,
    is_interrupted: Arc<AtomicBool>,
}

impl Workers {
    /// Without a number, there is one for each core.
    pub fn start(threads: Option<NonZeroUsize>) -> Result<Workers> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        let shared = is_interrupted.clone();
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.map_or(0, NonZeroUsize::get))
            .stack_size(STACK_BYTES)
            .start_handler(move |_| IS_INTERRUPTED.with(|own| _ = own.set(shared.clone())))
            .build()
            .map_err(|error| Error::new(format!("cannot start threads: {error}")))?;
        Ok(Workers { pool, is_interrupted })
    }

    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::Relaxed);
    }
}

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.with(|own| own.get().is_some_and(|flag| flag.load(Ordering::Relaxed)))
}

pub fn check_interrupt() -> std::io::Result<()> {
    // Readers would try again after the kind `Interrupted`.
    if is_interrupted() { Err(std::io::Error::other("interrupted")) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::atomic::AtomicU64;

    use super::*;
    use crate::ops::{Cache, Focus, Loader, Progress, Run, Silent};

    /// Interrupts once a megabyte has been read.
    struct Impatient(Arc<Workers>, AtomicU64);

    impl Progress for Impatient {
        fn advance(&self, bytes: u64) {
            if self.1.fetch_add(bytes, Ordering::Relaxed) > 1 << 20 {
                self.0.interrupt();
            }
        }
    }

    #[test]
    fn an_interrupted_reading_leaves_no_part_of_the_run_in_the_cache() {
        const SPANS: usize = 50_000;
        let folder = tempfile::tempdir().unwrap();
        let paths = [folder.path().join("trace.json.gz")];
        // The reader of gzip takes any failure for damage, and keeps what came before.
        let file = std::fs::File::create(&paths[0]).unwrap();
        let mut out = flate2::write::GzEncoder::new(file, flate2::Compression::none());
        let span = |ts| format!(r#"{{"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": {ts}, "dur": 1}}"#);
        write!(out, "[{}]", Vec::from_iter((0..SPANS).map(span)).join(",")).unwrap();
        out.finish().unwrap();
        let count_spans = |progress: Arc<dyn Progress>| -> Result<usize> {
            let loader = Loader::new(Some(Cache::at(folder.path().join("cache"))), progress, None);
            let run = Run::open(&paths, &loader);
            loader.finish();
            Ok(run?.select(&Focus::default())?.state().all_parts()?[0].spans.len())
        };

        let workers = Arc::new(Workers::start(None).unwrap());
        let impatient = Arc::new(Impatient(workers.clone(), AtomicU64::new(0)));
        let failure = workers.pool.install(|| count_spans(impatient)).unwrap_err();
        assert!(failure.to_string().ends_with("interrupted"), "{failure}");
        assert_eq!(count_spans(Arc::new(Silent)).unwrap(), SPANS);
    }
}
