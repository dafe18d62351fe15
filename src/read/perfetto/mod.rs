//! Perfetto's protobuf: track events as its SDK, Chrome, AMD's tools and our own export write them.
//!
//! `packets` follows each writer's `sequence`, and has `events` put what happened on the lanes of a `trace`. File order is
//! not time order, and descriptors may come late. So only then does `placement` make tracks, `slices` pair begins with
//! ends, and `flows` make edges.

mod amd;
mod annotations;
mod clocks;
mod counters;
mod descriptors;
mod events;
mod files;
mod flows;
mod legacy;
mod packets;
mod placement;
mod scan;
mod sequence;
mod slices;
mod trace;
mod unread;

use self::packets::Decoder;
use self::placement::Placer;
use super::protobuf::Fields;
use super::untimed::set_aside_untimed_work;
use super::{Format, Input, restore};
use crate::Result;
use crate::state::Clock;
use crate::state::builder::Builder;

pub const FORMAT: Format = Format {
    group: files::group,
    is_own_export: files::is_own_export,
    ..Format::new("Perfetto protobuf", recognises, |inputs, builder| read(&mut inputs[0], builder))
};

/// There is no signature. The first few packets must parse, each exactly to its length, and have a field that we know.
fn recognises(head: &[u8]) -> bool {
    const TRIED: usize = 4;
    let is_text = head.iter().all(|&byte| byte >= b' ' || b"\t\n\r\x1b".contains(&byte));
    if is_text || !head.starts_with(b"\n") {
        return false;
    }
    let mut file = Fields::of(head);
    let mut is_known = false;
    for _ in 0..TRIED {
        let whole = file.next_after_zeros();
        let Some(packet) = whole.or(file.cut_field()) else { break };
        let mut fields = packet.fields();
        is_known |=
            fields.by_ref().fold(false, |is_known, field| is_known | unread::is_telling(field.number));
        if whole.is_none() {
            is_known |= fields.cut_field().is_some_and(|field| unread::is_telling(field.number));
            break;
        }
        if packet.number != 1 || !packet.is_delimited || !fields.is_done() {
            return false;
        }
    }
    is_known
}

fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let mut trace = Decoder::read(input)?;
    trace.move_to_one_clock();
    builder.args = std::mem::take(&mut trace.args);
    builder.notes = std::mem::take(&mut trace.notes);
    let marks = std::mem::take(&mut trace.marks);

    let mut placer = Placer::new(&trace, builder);
    let found = slices::pair(&trace, marks, &mut placer, builder);
    counters::add(&trace, &mut placer, builder);
    flows::link(found.flow_ends, &found.asked_bytes, builder);

    if let Some(origin) = trace.origin.take() {
        builder.header.format.push_str(" (spanwise)");
        restore::run(origin, builder);
        return Ok(());
    }
    if found.is_of_gpu {
        builder.header.format = "rocprof Perfetto protobuf".into();
        builder.leave_waits_to_linking();
    }
    builder.header.clock = match set_aside_untimed_work(builder).or(trace.extent.map(|[first, _]| first)) {
        Some(zero) => Clock { zero, wall: trace.clocks.wall_at(zero), aligned: false },
        // Without events there is nothing to align, and a zero must not move that of other files.
        None => Clock { zero: 0, wall: None, aligned: true },
    };
    Ok(())
}
