//! How inputs are read, whatever is asked of them.

use clap::Args;

use super::selection::parse_micros;
use crate::ops::{Cache, LatencyLimit, Note, Severity};
use crate::write::describe_note;
use crate::{Error, Result};

#[derive(Args, Clone)]
pub struct ReadingFlags {
    /// Fail on damaged input instead of working around it
    #[arg(long, global = true)]
    pub strict: bool,

    /// Neither read nor write the cache
    #[arg(long, global = true)]
    no_cache: bool,

    /// In a folder with several ROCm thread traces, open that of this dispatch
    #[arg(long, global = true, value_name = "N")]
    pub dispatch: Option<u64>,

    /// A message between Legion nodes is slow if it takes this many microseconds
    #[arg(long, global = true, value_name = "US", value_parser = parse_micros, default_value = "1000")]
    message_threshold: i64,

    /// Warn when this percentage of messages is slow
    #[arg(long, global = true, value_name = "PERCENT", default_value_t = 5.0)]
    message_percentage: f64,
}

impl ReadingFlags {
    pub fn cache(&self) -> Result<Option<Cache>> {
        (!self.no_cache).then(Cache::from_environment).transpose()
    }

    pub fn latency_limit(&self) -> LatencyLimit {
        LatencyLimit { threshold_ns: self.message_threshold, percentage: self.message_percentage }
    }

    /// With `--strict`, the first damage among the notes from reading is a failure.
    pub fn check(&self, notes: &[Note]) -> Result<()> {
        match notes.iter().find(|note| self.strict && note.severity == Severity::Damage) {
            Some(note) => {
                Err(Error::new(describe_note(note)).help("without --strict, spanwise works around this"))
            }
            None => Ok(()),
        }
    }
}
