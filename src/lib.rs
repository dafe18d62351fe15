//! The library behind the `spanwise` command.
//!
//! Data flows one way: `read` turns profiler output into the `state` model, `snapshot` stores and caches
//! it, `analysis` computes plain results from it, and `write` renders those. Nothing here prints or exits.
//!
//! The modules are shared with the binary and are not a stable API.

#[doc(hidden)]
pub mod analysis;
mod atomic;
mod error;
mod json;
#[doc(hidden)]
pub mod progress;
mod read;
#[doc(hidden)]
pub mod snapshot;
#[doc(hidden)]
pub mod state;
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub mod viewer;
#[doc(hidden)]
pub mod write;

pub use error::{Error, Result};
