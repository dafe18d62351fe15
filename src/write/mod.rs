//! Outputs: tables for people and programs, trace formats, and the files that they go to.

pub mod chrome;
mod folder;
pub mod legacy;
mod output;
pub mod parquet;
pub mod report;
pub mod table;

pub use folder::OutputFolder;
pub use output::Output;
