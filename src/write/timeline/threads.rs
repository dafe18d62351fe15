//! Gives groups their pids and lanes their tids.

use rustc_hash::FxHashMap;

use super::Tasking;
use crate::analysis::pieces::stack_into_levels;
use crate::state::{Part, TrackKind};

/// Perfetto drops slices that nest deeper than 512, so deeper ones continue on another thread.
const MOST_DEPTH: usize = 500;

/// Perfetto takes a thread whose tid equals a pid for that process's main thread.
pub const FIRST_TID: u32 = 1_000_000;

/// Counts through all parts. Producers' own ids clash between ranks, and may not fit Perfetto's 32 bits.
#[derive(Clone, Copy, Default)]
pub struct Numbers {
    pub processes: u32,
    groups: u32,
    pub tracks: u32,
    threads: u32,
    pub spans: u64,
    flows: u64,
}

impl Numbers {
    /// The flows of tasks have the first ids, from 1.
    pub fn after(tasking: &Tasking) -> Numbers {
        Numbers { flows: tasking.flows.len() as u64, ..Numbers::default() }
    }

    /// A pid for something that is no group.
    pub fn next_pid(&mut self) -> u32 {
        self.groups += 1;
        self.groups
    }
}

pub struct Threads {
    /// What earlier parts have taken.
    pub before: Numbers,
    /// By span.
    lanes: Vec<u32>,
    /// By track, and one more at the end.
    first_tids: Vec<u32>,
}

impl Threads {
    pub fn assign(part: &Part, numbers: &mut Numbers) -> Threads {
        let before = *numbers;
        let mut lanes = vec![0; part.spans.len()];
        let mut has_instants = vec![false; part.tracks.len()];
        part.instants.track.iter().for_each(|&track| has_instants[track as usize] = true);
        let mut first_tids = vec![FIRST_TID + numbers.threads];
        for (track, has_instants) in has_instants.into_iter().enumerate() {
            numbers.threads += assign_lanes(part, track, &mut lanes).max(has_instants.into());
            first_tids.push(FIRST_TID + numbers.threads);
        }
        numbers.processes += part.header.processes.len() as u32;
        numbers.groups += part.groups.len() as u32;
        numbers.tracks += part.tracks.len() as u32;
        numbers.spans += part.spans.len() as u64;
        numbers.flows += part.edges.len() as u64;
        Threads { before, lanes, first_tids }
    }

    pub fn pid(&self, group: u32) -> u32 {
        self.before.groups + 1 + group
    }

    /// The id of the flow of the part's first edge.
    pub fn first_edge(&self) -> u64 {
        self.before.flows + 1
    }

    /// The pid and tid of a track's first lane.
    pub fn of_track(&self, part: &Part, track: usize) -> (u32, u32) {
        (self.pid(part.tracks.group[track]), self.first_tids[track])
    }

    /// The pid and tid of a span.
    pub fn place(&self, part: &Part, span: usize) -> (u32, u32) {
        let (pid, first_tid) = self.of_track(part, part.tracks.containing(span));
        (pid, first_tid + self.lanes[span])
    }

    /// The pid, tid and title of each lane of a track.
    pub fn titles(&self, part: &Part, track: usize) -> impl Iterator<Item = (u32, u32, String)> {
        let (pid, first_tid) = self.of_track(part, track);
        let name = part.track_name(track);
        (first_tid..self.first_tids[track + 1]).zip(1..).map(move |(tid, lane)| {
            (pid, tid, if lane > 1 { format!("{name} (lane {lane})") } else { name.clone() })
        })
    }
}

pub fn group_title(part: &Part, group: u32) -> String {
    let group = part.groups.row(group as usize);
    let rank = part.header.processes[group.process as usize].rank.unwrap_or_default();
    format!("rank {rank}: {}", part.string(group.name))
}

/// Fills in the lanes of a track's spans, and returns how many there are.
fn assign_lanes(part: &Part, track: usize, lanes: &mut [u32]) -> u32 {
    let spans = &part.spans;
    // Spans that are cut into pieces cannot hold their calls, so each gets a lane to itself.
    if part.tracks.kind[track] == TrackKind::Processor as u8 {
        let (levels, count) =
            stack_into_levels(part.tracks.spans(track).map(|span| (spans.start[span], spans.end[span])));
        lanes[part.tracks.spans(track)].copy_from_slice(&levels);
        return count;
    }
    let mut threads = FxHashMap::default();
    let mut open_ends = Vec::<Vec<i64>>::new();
    for span in part.tracks.spans(track) {
        let lane = spans.lane[span] as usize;
        open_ends.resize(open_ends.len().max(lane + 1), Vec::new());
        let open = &mut open_ends[lane];
        while open.pop_if(|end| *end <= spans.start[span]).is_some() {}
        let next = threads.len() as u32;
        let thread = *threads.entry((lane, open.len() / MOST_DEPTH)).or_insert(next);
        // Zeros that are never written take no memory.
        if thread > 0 {
            lanes[span] = thread;
        }
        open.push(spans.end[span]);
    }
    threads.len() as u32
}
