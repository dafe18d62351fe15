//! The work of each stream, in the order of launch.

use rustc_hash::FxHashMap;

use crate::state::{EdgeKind, Part, TrackKind};

pub struct Stream {
    pub group: u32,
    pub id: i64,
    pub first_row: usize,
    /// For each piece of work: the call that launched it, and a time by which it had been launched.
    pub calls: Vec<Option<u32>>,
    pub launched: Vec<i64>,
}

impl Stream {
    pub fn last_launched_before(&self, time: i64) -> Option<usize> {
        self.launched
            .partition_point(|&launched| launched < time)
            .checked_sub(1)
            .map(|index| self.first_row + index)
    }

    /// Of the work that was launched before `time`, the last that had ended by `deadline`.
    pub fn last_done(&self, part: &Part, time: i64, deadline: i64) -> Option<usize> {
        let ends = &part.spans.end[self.first_row..=self.last_launched_before(time)?];
        ends.partition_point(|&end| end <= deadline)
            .checked_sub(1)
            .map(|index| self.first_row + index)
            .filter(|&row| part.spans.end[row] <= deadline)
    }
}

pub fn process_of(part: &Part, track: usize) -> u32 {
    part.groups.process[part.tracks.group[track] as usize]
}

/// By process.
pub fn streams(part: &Part) -> FxHashMap<u32, Vec<Stream>> {
    let mut launchers = FxHashMap::with_capacity_and_hasher(part.edges.len(), Default::default());
    launchers.extend(
        part.edges
            .rows()
            .filter(|edge| edge.kind == EdgeKind::Launch as u8)
            .map(|edge| (edge.to as usize, edge.from)),
    );
    let mut streams: FxHashMap<u32, Vec<Stream>> = FxHashMap::default();
    for track in (0..part.tracks.len()).filter(|&track| part.tracks.kind[track] == TrackKind::Stream as u8) {
        let rows = part.tracks.spans(track);
        let calls: Vec<Option<u32>> = rows.clone().map(|row| launchers.get(&row).copied()).collect();
        let mut launched: Vec<i64> = rows
            .clone()
            .zip(&calls)
            .map(|(row, call)| part.spans.start[call.map_or(row, |call| call as usize)])
            .collect();
        // A stream runs its work in the order of launch, so nothing was launched after what follows it.
        launched.iter_mut().rfold(i64::MAX, |next, time| {
            *time = next.min(*time);
            *time
        });
        let stream = Stream {
            group: part.tracks.group[track],
            id: part.tracks.id[track],
            first_row: rows.start,
            calls,
            launched,
        };
        streams.entry(process_of(part, track)).or_default().push(stream);
    }
    streams
}
