//! Outputs: tables for people and programs, trace formats, and the files that they go to.

pub mod chrome;
mod output;
pub mod report;
pub mod table;

pub use output::Output;
