//! Analyses: a linked [run](crate::link::State) in, plain results out. They go by roles, and know no vendor's names.

pub mod bound;
mod callers;
pub mod collectives;
pub mod counters;
pub mod devices;
pub mod diff;
mod durations;
pub mod exclusive;
pub mod explain;
pub mod history;
pub mod idle;
pub mod info;
mod intervals;
mod launched;
pub mod memory;
pub mod messages;
pub mod operators;
mod origins;
mod passes;
pub mod path;
pub mod pieces;
pub mod places;
pub mod ranks;
pub mod rows;
mod spread;
pub mod stack;
pub mod steps;
pub mod summary;
pub mod thread_trace;
pub mod utilization;

/// Part of the key of every cached answer. Raise it when a change makes an analysis give a different result.
pub const REVISION: u32 = 17;

/// A sum of durations. A few spans that reach from zero to an epoch time would overflow 64 bits.
pub type Total = i128;
