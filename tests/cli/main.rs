//! Tests that drive the binary as a user would. They are one program, which keeps linking short.

mod cache;
mod chrome;
mod diff;
mod dispatch;
mod export;
mod gate;
mod inputs;
mod legion;
mod nsight;
mod path;
mod rocprof;
mod selection;
mod serve;
mod snapshot;
mod summary;
mod support;
mod tables;
mod thread_trace;
mod waits;
