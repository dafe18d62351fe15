//! The events that name processes and threads, and record what they stand for.

use serde_json::{Value, json};

use crate::state::export::{GroupOrigin, ResourceOrigin, TrackOrigin};
use crate::state::{Part, Process};
use crate::write::timeline::{Place, Threads, group_title};

/// Ranks that were not recorded are left for the next reader to give out, unless `pins_ranks` is set.
pub fn of_part(part: &Part, threads: &Threads, pins_ranks: bool) -> Vec<u8> {
    let mut metadata = Vec::new();
    let mut describe = |name: &str, pid: u32, tid: u32, args: Value| {
        let event = json!({"ph": "M", "name": name, "pid": pid, "tid": tid, "args": args});
        metadata.extend_from_slice(format!(",\n{event}").as_bytes());
    };
    for (number, group) in part.groups.with_ids() {
        let pid = threads.pid(number);
        let process = part.header.processes[group.process].clone();
        let origin = GroupOrigin {
            process_number: threads.before.processes + group.process.number(),
            process: Process { rank: process.rank.filter(|_| pins_ranks || !process.is_numbered), ..process },
            name: part.string(group.name).into(),
            device: group.device.get(),
        };
        describe("process_name", pid, 0, json!({"name": group_title(part, number), "spanwise": origin}));
        describe("process_sort_index", pid, 0, json!({"sort_index": pid}));
    }
    for (number, track) in part.tracks.with_ids() {
        let origin = TrackOrigin {
            track_number: threads.before.tracks + number.number(),
            name: part.string(track.name).into(),
            role: part.string(track.role).into(),
            id: track.id,
            kind: track.kind,
            nesting: part.tracks.nesting[number],
            resource: Some(part.string(track.class)).filter(|class| !class.is_empty()).map(|class| {
                ResourceOrigin {
                    class: class.into(),
                    capacity: track.capacity,
                    peer: track.peer,
                    homes: bytemuck::cast([track.home, track.peer_home]),
                    traffic: track.traffic,
                }
            }),
        };
        for (Place { pid, tid }, title) in threads.titles(part, number) {
            describe("thread_name", pid, tid, json!({"name": title, "spanwise": origin}));
        }
    }
    metadata
}
