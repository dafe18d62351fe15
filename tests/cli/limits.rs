//! Limits on hostile input.
mod mutations;
