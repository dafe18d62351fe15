//! Analyses: a [`State`](crate::state::State) in, plain results out. None knows what format a run came from.

pub mod diff;
mod exclusive;
pub mod info;
mod spread;
pub mod summary;

/// Part of the key of every cached answer. Raise it when a change makes an analysis give a different result.
pub const REVISION: u32 = 1;

/// A sum of durations. A few spans that reach from zero to an epoch time would overflow 64 bits.
pub type Total = i128;
