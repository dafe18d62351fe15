//! What every subcommand shares: threads, the cache, progress, and what becomes of notes.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use clap::Args;
use spanwise::flags::ReadingFlags;
use spanwise::ops::{Focus, LatencyLimit, Loader, Note, Run, Sampler, Severity, Shard, Share};
use spanwise::{Error, Result};

use crate::commands::terminal::{self, Reporter};

#[derive(Args)]
#[command(next_help_heading = "General")]
pub struct GlobalFlags {
    #[command(flatten)]
    reading: ReadingFlags,

    /// Use at most N threads [default: the cores available]
    #[arg(short, long, global = true, value_name = "N", value_parser = parse_jobs)]
    jobs: Option<NonZeroUsize>,

    /// Say what the cache did and why, and show every note
    #[arg(short, long, global = true)]
    verbose: bool,

    /// Show no notes and no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
}

fn parse_jobs(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a number of threads, 1 or more")
}

pub struct Session {
    flags: GlobalFlags,
    reporter: Arc<Reporter>,
    loader: OnceLock<Loader>,
}

impl Session {
    pub fn run(flags: GlobalFlags, command: impl FnOnce(&Session) -> Result<ExitCode>) -> Result<ExitCode> {
        spanwise::ops::limit_memory()?;
        #[cfg(unix)]
        super::guard::install();
        let threads = flags.jobs.map_or(0, NonZeroUsize::get);
        // The main thread works too, so that `--jobs 1` means one thread.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global();
        pool.map_err(|error| {
            Error::new(format!("cannot start threads: {error}")).help("try a smaller --jobs")
        })?;
        let reporter = Arc::new(Reporter::new(flags.verbose, flags.quiet));
        let session = Session { flags, reporter, loader: OnceLock::new() };
        let outcome = command(&session);
        session.reporter.clear();
        #[cfg(unix)]
        super::guard::end_if_overwritten();
        session.tidy_cache();
        outcome
    }

    /// Brings the cache back under its size cap.
    pub fn tidy_cache(&self) {
        if let Some(loader) = self.loader.get() {
            loader.finish();
        }
    }

    fn loader(&self) -> Result<&Loader> {
        let loader = self.new_loader(self.flags.reading.dispatch)?;
        Ok(self.loader.get_or_init(|| loader))
    }

    fn new_loader(&self, dispatch: Option<u64>) -> Result<Loader> {
        Ok(Loader::new(self.flags.reading.cache()?, self.reporter.clone(), dispatch))
    }

    /// Opens inputs as one run.
    pub fn open(&self, inputs: &[PathBuf]) -> Result<Run> {
        let run = Run::open(inputs, self.loader()?)?;
        self.finish_reading(run.notes_from_reading()).map(|()| run)
    }

    /// The same, whatever `--dispatch` says.
    pub fn open_dispatch(&self, inputs: &[PathBuf], dispatch: Option<u64>) -> Result<Run> {
        let loader = self.new_loader(dispatch)?;
        let run = Run::open(inputs, &loader);
        loader.finish();
        let run = run?;
        self.finish_reading(run.notes_from_reading()).map(|()| run)
    }

    /// For the commands that measure many runs.
    pub fn with_sampler<T>(&self, ask: impl FnOnce(&Sampler) -> Result<T>) -> Result<T> {
        ask(&Sampler {
            loader: self.loader()?,
            open: &|inputs| self.open(inputs),
            limit: self.latency_limit(),
        })
    }

    /// For files that are about to be removed, whose cache entries would never be used.
    pub fn open_once(&self, inputs: &[PathBuf]) -> Result<Run> {
        let run = Run::open(inputs, &Loader::new(None, self.reporter.clone(), None))?;
        self.finish_reading(run.notes_from_reading()).map(|()| run)
    }

    pub fn convert_share(&self, inputs: &[PathBuf], shard: Shard) -> Result<Share> {
        let share = self.loader()?.convert_share(inputs, shard)?;
        self.finish_reading(&share.notes).map(|()| share)
    }

    fn finish_reading(&self, notes: &[Note]) -> Result<()> {
        self.reporter.clear();
        self.flags.reading.check(notes)
    }

    pub fn latency_limit(&self) -> LatencyLimit {
        self.flags.reading.latency_limit()
    }

    pub fn notes(&self, run: &Run, focus: &Focus) -> Result<Vec<Note>> {
        run.notes(focus, self.latency_limit())
    }

    pub fn say(&self, message: &str) {
        if !self.flags.quiet {
            terminal::status(message);
        }
    }

    pub fn is_strict(&self) -> bool {
        self.flags.reading.strict
    }

    pub fn dispatch(&self) -> Option<u64> {
        self.flags.reading.dispatch
    }

    /// Shows the notes that matter at this verbosity.
    pub fn show(&self, notes: &[Note]) {
        self.show_from(if self.flags.verbose { Severity::Detail } else { Severity::Notice }, notes);
    }

    pub fn show_from(&self, least: Severity, notes: &[Note]) {
        if !self.flags.quiet {
            terminal::notes(notes.iter().filter(|note| note.severity >= least), self.flags.verbose);
        }
    }
}
