//! Perfetto's own format: track events in protobuf.

mod events;
mod extension;
mod packets;
mod schema;
mod wire;

use std::io::Write;

use self::events::Events;
use self::extension::Extension;
use self::packets::{Caption, Packets, Track};
use super::timeline::origins::{self, SliceOrigins};
use super::timeline::{
    Flows, Numbers, PATH_CATEGORY, PATH_TITLE, Scene, Slices, Tasking, Threads, in_batches,
};
use crate::Result;
use crate::ops::Timeline;

/// The path is drawn as a track of its own.
pub fn write(timeline: &Timeline, out: &mut dyn Write) -> Result<()> {
    let state = &timeline.spans.state_to_reopen()?;
    let scene = Scene::of(state)?;
    let tasking = Tasking::of(&scene.task_parts)?;
    let joining = scene.joining_flows(&tasking)?;
    let mut numbers = Numbers::after(&joining);
    let mut counters = 0;
    let mut deliver = |packets: &[u8]| Ok(out.write_all(packets)?);
    let mut first = Packets::new();
    first.extend_next(&Extension::of(&origins::of_run(state, &scene))).empty();
    deliver(&first.finish())?;
    for part in scene.parts() {
        let (id, part) = &part?;
        let threads = Threads::assign(part, &mut numbers);
        let events = Events {
            part,
            id: *id,
            origins: SliceOrigins::of(part, &threads),
            threads,
            slices: Slices::of(part, &tasking),
            flows: Flows::of(part, *id, &joining),
            first_counter: counters,
        };
        counters += part.counters.len() as u32;
        deliver(&events.descriptors(state))?;
        in_batches(part.spans.len(), |rows| events.spans(rows), &mut deliver)?;
        in_batches(part.instants.len(), |rows| events.instants(rows), &mut deliver)?;
        in_batches(part.samples.len(), |rows| Ok(events.samples(rows)), &mut deliver)?;
    }

    let mut packets = Packets::new();
    let derived = Extension::derived();
    for (title, curves) in tasking.utilization() {
        let pid = numbers.next_pid();
        packets.extend_next(&derived).process(pid, &title);
        for curve in curves {
            let track = Track::Counter(counters);
            counters += 1;
            packets.extend_next(&derived).counter(track, pid, &format!("{} utilization", curve.class));
            for (time, fraction) in curve.steps {
                packets.sample(track, time, fraction);
            }
        }
    }
    for slices in scene.paths(timeline.path.as_ref()) {
        let pid = numbers.next_pid();
        packets.extend_next(&derived).process(pid, PATH_TITLE);
        packets.extend_next(&derived).thread(Track::Path(pid), pid, pid, PATH_TITLE);
        for slice in slices {
            let caption = Caption { name: slice.name, category: PATH_CATEGORY, args: &slice.args };
            packets.slice(Track::Path(pid), [slice.start, slice.end], caption, &[]);
        }
    }
    deliver(&packets.finish())
}
