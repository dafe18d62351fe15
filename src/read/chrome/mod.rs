//! Chrome Trace Event JSON, with the dialects of MXNet, Kineto and our own exports.
//!
//! `chunks` cuts the text and parses the pieces in parallel, each by `document` and `event` into a `batch`.
//! `collect` merges the batches in file order. What events mean is decided only then, because the keys and
//! metadata that tell may come last: `dialect` and `lines` give kinds, `roster` and `owners` tell processes from
//! devices, `placement` makes tracks, `pairs` joins begins to ends, and `flows` makes edges.

mod allocator;
mod batch;
mod chunks;
mod collect;
mod communication;
mod damaged;
mod dialect;
mod document;
mod event;
mod flows;
mod joined;
mod lines;
mod metadata;
mod owners;
mod pairs;
mod pids;
mod placement;
mod processes;
mod profile;
mod roster;

pub use allocator::add_memory_counters;
pub use communication::{asks_to_communicate, endpoint_in_args};

use super::untimed::set_aside_untimed_work;
use super::{Format, Input};
use crate::state::builder::Builder;
use crate::{Error, Result};

pub const FORMAT: Format = Format {
    // Other JSON may be a piece of a recording that is a folder.
    stands_alone: |_, head| {
        ["\"traceEvents\"", "\"ph\"", "\"schemaVersion\""].iter().any(|key| mentions(head, key))
    },
    is_own_export: |head| head.starts_with(b"{\"spanwise\":"),
    ..Format::new("Chrome trace JSON", recognises, |inputs, builder| read(&mut inputs[0], builder))
};

fn mentions(text: &[u8], key: &str) -> bool {
    memchr::memmem::find(text, key.as_bytes()).is_some()
}

fn recognises(head: &[u8]) -> bool {
    let text = head.trim_ascii_start();
    // Lines of a log may come first.
    text.starts_with(b"{")
        || text.starts_with(b"[")
        || (!text.contains(&0) && (mentions(text, "\"traceEvents\"") || mentions(text, "\"ph\"")))
}

fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let mut trace = chunks::parse(input, chunks::CHUNK_BYTES)?;
    if !trace.is_a_trace() {
        return Err(Error::unrecognised("this text holds no trace events")
            .help("a Chrome trace is a JSON array of events, or an object with the key `traceEvents`"));
    }
    profile::add_samples(&mut trace);
    let dialect = dialect::Dialect::of(&trace);
    builder.notes.merge(std::mem::take(&mut trace.notes));
    builder.args = std::mem::take(&mut trace.args);
    let slices = std::mem::take(&mut trace.spans);
    builder.waits = std::mem::take(&mut trace.waits);
    builder.bytes = std::mem::take(&mut trace.bytes);
    pairs::sort_by_time(&mut trace.marks);

    let mut placer = placement::Placer::new(&trace, &slices, dialect);
    placer.place_slices(slices, builder);
    pairs::pair_marks(&trace, dialect, &mut placer, builder);
    placer.place_counters(builder);
    placer.place_processes(builder);
    flows::link(&trace, dialect, &mut placer, builder);
    for (span, communication) in &trace.communications {
        builder.endpoints.push(communication.endpoint(*span, &mut builder.strings));
    }
    let first_time = set_aside_untimed_work(builder).unwrap_or(trace.extent.first);
    dialect.describe(&trace, first_time, builder);
    Ok(())
}
