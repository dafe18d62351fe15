//! NVIDIA Nsight Systems SQLite exports. Any table or column may be missing.

mod capture;
mod cuda;
mod host;
mod libraries;
mod memory;
mod metrics;
mod mpi;
mod nccl;
mod nvtx;
mod report;

pub use report::REPORT;

use super::sqlite::Database;
use super::untimed::set_aside_untimed_work;
use crate::state::Severity;
use crate::state::builder::Builder;
use crate::state::notes::unread_tables;
use crate::{Error, Result};

/// Nearly every export has some of these, and they hold no work: context switches, and the making of graphs.
const BOOKKEEPING: [&str; 3] = ["SCHED_EVENTS", "CUDA_GRAPH_EVENTS", "CUDA_GRAPH_NODE_EVENTS"];

pub fn read(database: &Database, builder: &mut Builder) -> Result<()> {
    builder.header.format = "Nsight Systems SQLite".into();
    if database.has("StringTable") && !database.has("StringIds") {
        return Err(Error::new("this is an nvprof profile, which spanwise does not read")
            .help("record with its successor, Nsight Systems: `nsys profile --export=sqlite COMMAND`"));
    }
    let is_known = |table: &str| {
        ["NVTX_", "CUPTI_", "OSRT_", "MPI_", "StringIds", "TARGET_INFO_", "META_DATA_", "ANALYSIS_DETAILS"]
            .iter()
            .any(|prefix| table.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
    };
    // A database with no tables at all is a profile in which nothing was recorded.
    if database.tables().next().is_some() && !database.tables().any(is_known) {
        return Err(Error::unrecognised("this SQLite database has no profiler tables")
            .help("export a report with `nsys export --type sqlite NAME.nsys-rep`"));
    }
    let mut capture = capture::Capture::open(database, builder)?;
    nvtx::read(&mut capture)?;
    cuda::read(&mut capture)?;
    mpi::read(&mut capture)?;
    libraries::read(&mut capture)?;
    host::read(&mut capture)?;
    memory::read(&mut capture)?;
    metrics::read(&mut capture)?;
    capture.finish()?;
    set_aside_untimed_work(builder);
    let unread = database.unread_tables()?;
    if let Some(mut note) = unread_tables(&unread) {
        if unread.iter().all(|(table, _)| BOOKKEEPING.contains(&table.as_str())) {
            note.severity = Severity::Detail;
        }
        builder.notes.push(note);
    }
    Ok(())
}
