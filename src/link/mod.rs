//! Who is who, who waited for whom, and one clock. Readers record facts, and everything that is inferred from them
//! is inferred here, once, for all analyses and outputs.
//!
//! - `within` links the spans of one part. It needs no other part, so it runs as each is parsed.
//! - `ranks`, `numbering` and `clocks` place the parts in a run, from their headers.
//! - `across` links the ranks by their messages and collectives, and corrects their clocks.
//! - `tasks` follows the references of a task runtime, which hold across parts as they are.
//! - `run` has the [`State`] that analyses read, and `select` and `follow` narrow it.
//! - `sharing` gives it a `cut`, which takes all text but that of the selection out of its parts.

mod across;
mod clocks;
mod cut;
mod follow;
mod numbering;
mod ranks;
pub mod repeats;
mod run;
mod select;
mod sharing;
pub mod tasks;
mod within;

pub use across::{
    ANY_SOURCE, Basis, CUT_RUN, Cause, ClockOffset, CommunicatorUse, Crossing, Exchange, INFERRED_PEERS,
    Links, Meeting, Need, Party, UNMATCHED_COLLECTIVES, UNMATCHED_MESSAGES, crossings, exchanges,
};
pub use cut::Ending;
pub use follow::{LAUNCHED_OUTSIDE, core_of};
pub(crate) use ranks::natural_key;
pub use run::{State, notes_of};
pub use within::{
    Stall, Threads, add_missing_wakers, link_within, may_stall, silent_waits, sleepers, waits_for_workers,
};

/// Raise it when a change makes linking give a different result. Saved parts are then linked again as they are loaded.
pub const REVISION: u32 = 9;
