//! Readers: one folder for each format, which turns bytes into calls on the builder. They record facts, and leave it to
//! `link` to infer anything from those.
//!
//! `find` goes from the user's paths to the units that are parsed, and asks the `formats` which files belong together.

mod allocations;
mod archive;
mod chrome;
mod copies;
mod find;
mod first_release;
mod folder;
mod format;
mod formats;
mod in_memory;
mod input;
mod labels;
mod legion;
mod limits;
mod nsight;
mod otf2;
mod parse;
mod perfetto;
mod pipeline;
mod protobuf;
mod restore;
mod rocm;
mod sqlite;
mod text;
mod unit;
mod unrecognised;
mod untimed;
mod xplane;

pub use find::{find, nothing_found};
pub use first_release::recover_facts;
use folder::Folder;
pub use format::Dispatch;
use format::Format;
pub use in_memory::parse_in_memory;
pub use input::Input;
pub use rocm::thread_trace::check_run;
pub use unit::{Unit, parse_input};

/// Part of every cache key. Raise it when a change makes any reader give a different result.
pub const REVISION: u32 = 11;
pub use sqlite::journals;

/// Takes a finished part out of memory, while more are read.
pub type Park<'a> = &'a (dyn Fn(&mut crate::state::Part) + Sync);
