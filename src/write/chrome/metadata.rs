//! The events that name processes and threads, and record what they stand for.

use serde_json::{Value, json};

use crate::link::State;
use crate::state::Part;
use crate::write::timeline::{Place, Threads, group_title, origins};

pub fn of_part(state: &State, part: &Part, threads: &Threads) -> Vec<u8> {
    let mut metadata = Vec::new();
    let mut describe = |name: &str, pid: u32, tid: u32, args: Value| {
        let event = json!({"ph": "M", "name": name, "pid": pid, "tid": tid, "args": args});
        metadata.extend_from_slice(format!(",\n{event}").as_bytes());
    };
    for number in part.groups.ids() {
        let pid = threads.pid(number);
        let origin = origins::of_group(state, part, threads, number);
        describe("process_name", pid, 0, json!({"name": group_title(part, number), "spanwise": origin}));
        describe("process_sort_index", pid, 0, json!({"sort_index": pid}));
    }
    for number in part.tracks.ids() {
        let origin = origins::of_track(part, threads, number);
        for (Place { pid, tid }, title) in threads.titles(part, number) {
            describe("thread_name", pid, tid, json!({"name": title, "spanwise": origin}));
        }
    }
    metadata
}
