//! Outputs: tables for people and programs, trace formats, and the files that they go to.

pub mod chrome;
pub mod flame;
mod folder;
pub mod legacy;
pub mod otlp;
mod output;
pub mod parquet;
pub mod perfetto;
pub mod report;
pub mod table;
mod timeline;

pub use folder::OutputFolder;
pub use output::Output;

/// Stands for an empty name, in formats that need one.
const NO_NAME: &str = "(no name)";

/// What a run is called where it needs a name: its first file, and how many more it has.
fn run_title(state: &crate::state::State) -> String {
    let first = state.headers().next().map_or("", |header| &header.source);
    match state.part_count() as u64 {
        ..2 => first.into(),
        parts => format!("{first} and {}", crate::units::counted(parts - 1, "more file")),
    }
}
