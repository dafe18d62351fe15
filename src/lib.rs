//! Opens profiles of parallel and GPU programs, in any format that the `spanwise` command reads, and answers the same
//! questions about them.
//!
//! A question takes its command's flags, and its [`Answer`] has the command's JSON. The tables are those of `spanwise query`: `spans`, `tracks`, `edges` and the others that [`Run::tables`]
//! describes. Nothing here prints or exits.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # // SAFETY: this example is a process of its own, and has started no thread yet.
//! # unsafe { std::env::set_var("SPANWISE_CACHE_DIR", folder.path().join("cache")) };
//! # let path = folder.path().join("trace.json");
//! std::fs::write(&path, r#"[
//!     {"ph": "X", "name": "step", "pid": 1, "tid": 1, "ts": 0, "dur": 10},
//!     {"ph": "X", "name": "load", "pid": 1, "tid": 1, "ts": 2, "dur": 3}
//! ]"#)?;
//!
//! let run = spanwise::Run::open([&path])?;
//! assert!(run.warnings().is_empty());
//! assert_eq!(run.tables()[0].name, "spans");
//!
//! let mut own_times = Vec::new();
//! run.query("SELECT name, exclusive_ns FROM spans ORDER BY start_ns", |row| {
//!     own_times.push((row.text("name")?.to_owned(), row.integer("exclusive_ns")?));
//!     spanwise::Result::<()>::Ok(())
//! })?;
//! assert_eq!(own_times, [("step".into(), 7000), ("load".into(), 3000)]);
//!
//! let summary: serde_json::Value = serde_json::from_str(run.summarize(&["--top", "1"])?.json())?;
//! assert_eq!(summary["rows"][0]["name"], "step");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What these pages show is stable. The hidden modules are shared with the binary, and may change in any release.

// The hidden modules export only what the binary uses. All the rest is private, so the compiler reports what is unused.
mod analysis;
mod api;
mod atomic;
mod error;
#[doc(hidden)]
pub mod flags;
mod json;
mod link;
mod meaning;
mod median;
mod memory;
#[doc(hidden)]
pub mod ops;
mod progress;
mod read;
mod snapshot;
mod sql;
mod state;
mod thresholds;
mod units;
#[doc(hidden)]
pub mod viewer;
mod workers;
#[doc(hidden)]
pub mod write;

#[doc(hidden)]
pub use api::internal;
pub use api::{Answer, Run, diff, history};
pub use error::{Error, Result};
pub use sql::Row;
pub use sql::schema::{Column, Table, Value};
