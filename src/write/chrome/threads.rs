//! Gives groups their pids and lanes their tids, and writes the metadata that names them.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::analysis::pieces::stack_into_levels;
use crate::state::export::{GroupOrigin, ResourceOrigin, TrackOrigin};
use crate::state::{Part, Process, TrackKind};

/// Perfetto drops slices that nest deeper than 512, so deeper ones continue on another thread.
const MOST_DEPTH: usize = 500;

/// Counts through all parts. Producers' own ids clash between ranks, and may not fit Perfetto's 32 bits.
#[derive(Default)]
pub struct Numbers {
    processes: u32,
    groups: u32,
    tracks: u32,
    threads: u32,
    spans: u64,
    edges: u64,
}

impl Numbers {
    /// A pid for something that is no group.
    pub fn next_pid(&mut self) -> u32 {
        self.groups += 1;
        self.groups
    }

    /// The first of `count` ids for flows that are no edges.
    pub fn take_flows(&mut self, count: usize) -> u64 {
        self.edges += count as u64;
        self.edges - count as u64 + 1
    }
}

pub struct Threads {
    first_pid: u32,
    pub first_span: u64,
    pub first_edge: u64,
    /// By span.
    pub tids: Vec<u32>,
    /// By track.
    pub first_tids: Vec<u32>,
}

impl Threads {
    pub fn pid(&self, group: u32) -> u32 {
        self.first_pid + group
    }

    /// The pid and tid of a span.
    pub fn place(&self, part: &Part, span: usize) -> (u32, u32) {
        (self.pid(part.tracks.group[part.tracks.containing(span)]), self.tids[span])
    }

    /// Also returns the metadata events. Ranks that were not recorded are left for the next reader to give
    /// out, unless `pins_ranks` is set.
    pub fn assign(part: &Part, numbers: &mut Numbers, pins_ranks: bool) -> (Threads, Vec<u8>) {
        let (first_pid, first_span, first_edge) = (numbers.groups + 1, numbers.spans, numbers.edges + 1);
        let mut threads =
            Threads { first_pid, first_span, first_edge, tids: Vec::new(), first_tids: Vec::new() };
        let mut metadata = Vec::new();
        let mut describe = |name: &str, pid: u32, tid: u32, args: Value| {
            let event = json!({"ph": "M", "name": name, "pid": pid, "tid": tid, "args": args});
            metadata.extend_from_slice(format!(",\n{event}").as_bytes());
        };
        for (number, group) in (0..).zip(part.groups.rows()) {
            let (pid, process) = (threads.pid(number), part.header.processes[group.process as usize].clone());
            let name = part.string(group.name).to_owned();
            let title = format!("rank {}: {name}", process.rank.unwrap_or_default());
            let process =
                Process { rank: process.rank.filter(|_| pins_ranks || !process.is_numbered), ..process };
            let (process_number, device) = (numbers.processes + group.process, group.device.checked_sub(1));
            describe(
                "process_name",
                pid,
                0,
                json!({"name": title, "spanwise": GroupOrigin { process_number, process, name, device }}),
            );
            describe("process_sort_index", pid, 0, json!({"sort_index": pid}));
        }
        let mut has_instants = vec![false; part.tracks.len()];
        part.instants.track.iter().for_each(|&track| has_instants[track as usize] = true);
        for (number, track) in part.tracks.rows().enumerate() {
            // Perfetto takes a thread whose tid equals a pid for that process's main thread.
            let first_tid = 1_000_000 + numbers.threads;
            threads.first_tids.push(first_tid);
            let lanes =
                assign_lanes(part, number, first_tid, &mut threads.tids).max(has_instants[number].into());
            let origin = TrackOrigin {
                track_number: numbers.tracks + number as u32,
                name: part.string(track.name).into(),
                role: part.string(track.role).into(),
                id: track.id,
                kind: TrackKind::from_code(track.kind),
                nesting: part.tracks.nesting_of(number),
                resource: Some(part.string(track.class)).filter(|class| !class.is_empty()).map(|class| {
                    ResourceOrigin {
                        class: class.into(),
                        capacity: track.capacity,
                        peer: track.peer,
                        homes: [track.home, track.peer_home],
                    }
                }),
            };
            for (lane, tid) in (1..).zip(first_tid..first_tid + lanes) {
                let title = part.track_name(number)
                    + &if lane > 1 { format!(" (lane {lane})") } else { String::new() };
                describe(
                    "thread_name",
                    threads.pid(track.group),
                    tid,
                    json!({"name": title, "spanwise": origin}),
                );
            }
            numbers.threads += lanes;
        }
        numbers.processes += part.header.processes.len() as u32;
        numbers.groups += part.groups.len() as u32;
        numbers.tracks += part.tracks.len() as u32;
        numbers.spans += part.spans.len() as u64;
        numbers.edges += part.edges.len() as u64;
        (threads, metadata)
    }
}

/// Appends the tids of a track's spans, and returns how many threads they need.
fn assign_lanes(part: &Part, track: usize, first_tid: u32, tids: &mut Vec<u32>) -> u32 {
    let spans = &part.spans;
    // Spans that are cut into pieces cannot hold their calls, so each gets a lane to itself.
    if part.tracks.kind[track] == TrackKind::Processor as u8 {
        let (levels, count) =
            stack_into_levels(part.tracks.spans(track).map(|span| (spans.start[span], spans.end[span])));
        tids.extend(levels.into_iter().map(|level| first_tid + level));
        return count;
    }
    let (mut threads, mut open_ends) = (FxHashMap::default(), Vec::<Vec<i64>>::new());
    for span in part.tracks.spans(track) {
        let lane = spans.lane[span] as usize;
        open_ends.resize(open_ends.len().max(lane + 1), Vec::new());
        let open = &mut open_ends[lane];
        while open.pop_if(|end| *end <= spans.start[span]).is_some() {}
        let next = threads.len() as u32;
        tids.push(first_tid + *threads.entry((lane, open.len() / MOST_DEPTH)).or_insert(next));
        open.push(spans.end[span]);
    }
    threads.len() as u32
}
