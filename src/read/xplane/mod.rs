//! XPlane, the profile of JAX, TensorFlow and XProf: one file for each host.
//!
//! `plane` skims a plane for its names, after which `events` decodes its lines in parallel, with their `stats`. `collector`
//! gives the result to the builder. `handoffs`, `launches`, `collectives` and `sessions` then add what needs the whole file.

mod collectives;
mod collector;
mod events;
mod files;
mod functions;
mod handoffs;
mod labels;
mod launches;
mod lines;
mod plane;
mod programs;
mod purpose;
mod sessions;
mod stats;

use rayon::prelude::*;

use self::collector::Collector;
use self::plane::Plane;
use super::protobuf::{Ending, Field, Fields, Framing};
use super::{Format, Input, limits};
use crate::Result;
use crate::state::ProcessId;
use crate::state::builder::Builder;
use crate::state::notes::{NoteKind, TRUNCATED};

pub const FORMAT: Format = Format {
    group: files::group,
    is_by_product: files::is_by_product,
    refusal: files::refusal,
    ..Format::new("XPlane", recognises, |inputs, builder| read(&mut inputs[0], builder))
};

const PLANES: u32 = 1;
const ERRORS: u32 = 2;
const WARNINGS: u32 = 3;
const HOST_NAMES: u32 = 4;

const FRAMING: Framing =
    Framing { noun: "plane", highest_field: 15, most_bytes: limits::PLANE_BYTES, batch_bytes: 8 << 20 };

const PROFILER_WARNING: NoteKind = NoteKind::notice("profiler-warning", "the profiler itself left a warning");
const EVENTS_LOST: NoteKind = NoteKind::notice("events-lost", "the profiler warned that it dropped events");

/// The first plane has a name, after its id if it has one.
fn recognises(head: &[u8]) -> bool {
    let space = Fields::of(head);
    let first = space.clone().next().or(space.cut_field()).filter(|field| field.number == PLANES);
    let name = first.and_then(|plane| plane.fields().find(|field| field.is_delimited || field.number != 1));
    name.is_some_and(|name| {
        let is_printable = |byte: &u8| byte.is_ascii_graphic() || *byte == b' ';
        name.number == 2 && !name.bytes.is_empty() && name.bytes.iter().all(is_printable)
    })
}

fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let mut collector = Collector::new(builder);
    let ending = FRAMING.for_each_batch(input, |batch, _| {
        let mut space = Fields::of(batch);
        let fields = Vec::from_iter(std::iter::from_fn(|| space.next_after_zeros()));
        fields.iter().for_each(|&field| read_remark(field, collector.builder));
        let planes = fields.par_iter().filter(|field| field.number == PLANES);
        collector.add(&planes.map(|field| Plane::skim(field.bytes, false)).collect::<Vec<_>>())
    })?;
    match ending {
        Ending::Whole => {}
        Ending::Cut(rest) => {
            let cut = Fields::of(&rest).cut_field().filter(|field| field.number == PLANES);
            let plane = cut.map(|field| Plane::skim(field.bytes, true));
            collector.add(plane.as_slice())?;
            collector.builder.notes.add(&TRUNCATED, || match plane {
                Some(plane) => format!("the plane {:.60}, whose names come last", plane.name),
                None => String::new(),
            });
        }
        Ending::Damaged(position) => {
            collector.builder.notes.add(&TRUNCATED, || format!("byte {position}, where no plane follows"));
        }
    }
    collector.finish();
    Ok(())
}

fn read_remark(field: Field, builder: &mut Builder) {
    match field.number {
        HOST_NAMES => _ = builder.header.processes[ProcessId::FIRST].host.get_or_insert(field.text().into()),
        ERRORS | WARNINGS => {
            let is_loss = field.text().to_ascii_lowercase().contains("dropped");
            let kind = if is_loss { &EVENTS_LOST } else { &PROFILER_WARNING };
            builder.notes.add(kind, || format!("{:.200}", field.text()));
        }
        _ => {}
    }
}
