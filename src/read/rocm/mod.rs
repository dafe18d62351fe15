//! AMD ROCm. Thread traces count the cycles of one kernel's instructions. Everything else is an ordinary GPU run,
//! which each reader passes to one `recorder`. `file_sets` knows which files of an output folder belong together.

pub mod csv;
pub mod file_sets;
pub mod json;
mod json_records;
mod recorder;
mod rocpd;
mod rpd;
pub mod thread_trace;
pub mod v1;

pub use recorder::copying_agent;

use super::Input;
use super::sqlite::{self, Database};
use crate::state::builder::Builder;
use crate::state::notes::unread_tables;
use crate::{Error, Result};

/// `None` if the database is not one of ROCm's.
pub fn read_database(database: &Database, builder: &mut Builder) -> Option<Result<()>> {
    if database.has("rocpd_api") {
        Some(rpd::read(database, builder).and_then(|()| note_unread(database, builder)))
    } else if database.has("rocpd_metadata") {
        Some(rocpd::read(database, builder).and_then(|()| note_unread(database, builder)))
    } else {
        let help = "give the results.json or results.csv beside it";
        let is_v1 = ["HIP", "HSA", "OPS", "KERN"].iter().any(|table| database.has(table));
        is_v1.then(|| Err(Error::unrecognised("this is the working database of rocprof v1").help(help)))
    }
}

fn note_unread(database: &Database, builder: &mut Builder) -> Result<()> {
    if let Some(note) = unread_tables(&database.unread_tables()?) {
        builder.notes.push(note);
    }
    Ok(())
}

/// Whether a file has kernel dispatches. Beside a thread trace there often is one without any.
pub fn holds_kernels(mut input: Input) -> bool {
    if sqlite::recognises(input.head()) {
        return Database::open(&mut input).is_ok_and(|database| database.has_rows("rocpd_kernel_dispatch"));
    }
    csv::has_kernels(input.head())
        || ((json::FORMAT.recognises)(input.head()) && json::has_kernels(&mut input))
}
