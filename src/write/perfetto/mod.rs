//! Perfetto's own format: track events in protobuf.

mod events;
mod packets;
mod schema;
mod wire;

use std::io::Write;

use self::events::Events;
use self::packets::{Caption, Packets, Track};
use super::timeline::{
    Flows, Numbers, PATH_CATEGORY, PATH_TITLE, Slices, Tasking, Threads, Timeline, in_batches,
};
use crate::Result;
use crate::analysis::path::CriticalPath;
use crate::state::State;

/// `path` is drawn as a track of its own.
pub fn write(state: &State, path: Option<&CriticalPath>, out: &mut dyn Write) -> Result<()> {
    let timeline = Timeline::of(state)?;
    let tasking = Tasking::of(&timeline.task_parts)?;
    let mut numbers = Numbers::after(&tasking);
    let mut counters = 0;
    let mut deliver = |packets: &[u8]| Ok(out.write_all(packets)?);
    for part in timeline.parts() {
        let (number, part) = &part?;
        let events = Events {
            part,
            number: *number,
            threads: Threads::assign(part, &mut numbers),
            slices: Slices::of(part, &tasking),
            flows: Flows::of(part, *number, &tasking),
            first_counter: counters,
        };
        counters += part.counters.len() as u32;
        deliver(&events.descriptors())?;
        in_batches(part.spans.len(), |rows| events.spans(rows), &mut deliver)?;
        in_batches(part.instants.len(), |rows| events.instants(rows), &mut deliver)?;
        in_batches(part.samples.len(), |rows| Ok(events.samples(rows)), &mut deliver)?;
    }

    let mut packets = Packets::new();
    for (title, curves) in tasking.utilization() {
        let pid = numbers.next_pid();
        packets.process(pid, &title);
        for curve in curves {
            let track = Track::Counter(counters);
            counters += 1;
            packets.counter(track, pid, &format!("{} utilization", curve.class));
            curve.steps.into_iter().for_each(|(time, fraction)| packets.sample(track, time, fraction));
        }
    }
    for slices in timeline.paths(path) {
        let pid = numbers.next_pid();
        packets.process(pid, PATH_TITLE);
        packets.thread(Track::Path(pid), pid, pid, PATH_TITLE);
        for slice in slices {
            let caption = Caption { name: slice.name, category: PATH_CATEGORY, args: &slice.args };
            packets.slice(Track::Path(pid), [slice.start, slice.end], caption, &[]);
        }
    }
    deliver(&packets.finish())
}
