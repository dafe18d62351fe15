//! Limits on hostile input.
