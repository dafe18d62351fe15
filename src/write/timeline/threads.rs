//! Gives groups their pids and lanes their tids.

use rustc_hash::FxHashMap;

use super::JoiningFlows;
use crate::analysis::pieces::stack_into_levels;
use crate::state::{GroupId, IdVec, Part, SpanId, TrackId, TrackKind};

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
    /// The joining flows have the first ids, from 1.
    pub fn after(joining: &JoiningFlows) -> Numbers {
        Numbers { flows: joining.flows.len() as u64, ..Numbers::default() }
    }

    /// A pid for something that is no group.
    pub fn next_pid(&mut self) -> u32 {
        self.groups += 1;
        self.groups
    }
}

/// Where an event is drawn.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub pid: u32,
    pub tid: u32,
}

pub struct Threads {
    /// What earlier parts have taken.
    pub before: Numbers,
    lanes: IdVec<SpanId, u32>,
    /// With one more at the end.
    first_tids: IdVec<TrackId, u32>,
}

impl Threads {
    pub fn assign(part: &Part, numbers: &mut Numbers) -> Threads {
        let before = *numbers;
        let mut lanes = IdVec::zeroed(part.spans.len());
        let mut has_instants = IdVec::filled(false, part.tracks.len());
        for &track in part.instants.track.iter() {
            has_instants[track] = true;
        }
        let mut first_tids = IdVec::from(vec![FIRST_TID + numbers.threads]);
        for (track, &has_instants) in has_instants.with_ids() {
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

    pub fn pid(&self, group: GroupId) -> u32 {
        self.before.groups + 1 + group.number()
    }

    /// The id of the flow of the part's first edge.
    pub fn first_edge(&self) -> u64 {
        self.before.flows + 1
    }

    /// That of a track's first lane.
    pub fn of_track(&self, part: &Part, track: TrackId) -> Place {
        Place { pid: self.pid(part.tracks.group[track]), tid: self.first_tids[track] }
    }

    pub fn place(&self, part: &Part, span: SpanId) -> Place {
        let first = self.of_track(part, part.tracks.containing(span));
        Place { tid: first.tid + self.lanes[span], ..first }
    }

    /// The place and title of each lane of a track.
    pub fn titles(&self, part: &Part, track: TrackId) -> impl Iterator<Item = (Place, String)> {
        let first = self.of_track(part, track);
        let name = part.track_name(track);
        (first.tid..self.first_tids[track + 1]).zip(1..).map(move |(tid, lane)| {
            (Place { tid, ..first }, if lane > 1 { format!("{name} (lane {lane})") } else { name.clone() })
        })
    }
}

pub fn group_title(part: &Part, group: GroupId) -> String {
    format!("rank {}: {}", part.rank_of_group(group), part.string(part.groups.name[group]))
}

/// Fills in the lanes of a track's spans, and returns how many there are.
fn assign_lanes(part: &Part, track: TrackId, lanes: &mut IdVec<SpanId, u32>) -> u32 {
    let spans = &part.spans;
    // Spans that are cut into pieces cannot hold their calls, so each gets a lane to itself.
    if part.tracks.kind[track] == TrackKind::Processor {
        let levels =
            stack_into_levels(part.tracks.spans(track).map(|span| (spans.start[span], spans.end[span])));
        lanes[part.tracks.spans(track)].copy_from_slice(&levels.of_interval);
        return levels.count;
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
