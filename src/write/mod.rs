//! Outputs: tables for people and programs, trace formats, and the files that they go to.

mod chrome;
mod flame;
mod folder;
mod legacy;
mod notes;
mod otlp;
mod outlet;
mod output;
mod parquet;
mod perfetto;
mod print;
pub(crate) mod report;
mod timeline;

pub use chrome::write as chrome;
pub use flame::Flames;
pub use folder::OutputFolder;
pub use legacy::write as legion_legacy;
pub use notes::{describe_note, word_notes};
pub use otlp::{Options as PublishOptions, Settings as PublishSettings, StartTime, TraceParent, publish};
pub use outlet::write_to;
pub use output::Output;
pub use perfetto::write as perfetto;
pub(crate) use print::{Block, Destination, Render};
pub use print::{Format, Options, Report, SchemaReport, Spelt, for_terminal, write as report, write_answer};
pub use print::{Rendered, Shown, json_of_rows};
pub use report::{CacheReport, DiffReport, path_detail, write_summary};
pub(crate) use report::{full_path_detail, report_summary};

pub use self::parquet::write as parquet;
pub use crate::units::{bytes, count, counted};

/// Stands for an empty name, in formats that need one.
const NO_NAME: &str = "(no name)";
