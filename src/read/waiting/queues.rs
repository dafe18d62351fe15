//! The work of each stream, in the order of launch.

use std::cell::OnceCell;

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

/// The streams of one process. There may be very many, so no question about one call visits them all.
#[derive(Default)]
pub struct Queues {
    pub streams: Vec<Stream>,
    by_id: FxHashMap<i64, Vec<usize>>,
    /// The end of each piece of work, with its stream.
    ends: OnceCell<Vec<(i64, usize)>>,
    /// The launch of each piece of work, with its row.
    launches: OnceCell<Vec<(i64, usize)>>,
}

impl Queues {
    pub fn with_id(&self, id: i64) -> impl Iterator<Item = &Stream> {
        self.by_id.get(&id).into_iter().flatten().map(|&stream| &self.streams[stream])
    }

    /// In order, the streams on which work ended after `from` and by `to`, and perhaps others.
    pub fn active(&self, part: &Part, from: i64, to: i64) -> impl Iterator<Item = &Stream> + use<'_> {
        const FEW: usize = 16;
        let narrowed = (self.streams.len() > FEW).then(|| {
            let ends = self.ends.get_or_init(|| self.sorted(|stream, _, row| (part.spans.end[row], stream)));
            let later = &ends[ends.partition_point(|end| end.0 <= from)..];
            &later[..later.partition_point(|end| end.0 <= to)]
        });
        let (all, mut some) = match narrowed.filter(|ends| ends.len() < self.streams.len()) {
            Some(ends) => (&[][..], ends.iter().map(|end| end.1).collect()),
            None => (&self.streams[..], Vec::new()),
        };
        some.sort_unstable();
        some.dedup();
        all.iter().chain(some.into_iter().map(|stream| &self.streams[stream]))
    }

    pub fn last_launched_before(&self, time: i64) -> Option<usize> {
        let launches = self.launches.get_or_init(|| self.sorted(|_, launched, row| (launched, row)));
        Some(launches[..launches.partition_point(|launch| launch.0 < time)].last()?.1)
    }

    /// `key` gets the stream, the launch and the row of each piece of work.
    fn sorted(&self, key: impl Fn(usize, i64, usize) -> (i64, usize)) -> Vec<(i64, usize)> {
        let mut keys = Vec::new();
        for (number, stream) in self.streams.iter().enumerate() {
            keys.extend(
                stream.launched.iter().zip(stream.first_row..).map(|(&time, row)| key(number, time, row)),
            );
        }
        keys.sort();
        keys
    }
}

pub fn process_of(part: &Part, track: usize) -> u32 {
    part.groups.process[part.tracks.group[track] as usize]
}

/// By process.
pub fn queues(part: &Part) -> FxHashMap<u32, Queues> {
    let mut launchers = FxHashMap::with_capacity_and_hasher(part.edges.len(), Default::default());
    launchers.extend(
        part.edges
            .rows()
            .filter(|edge| edge.kind == EdgeKind::Launch as u8)
            .map(|edge| (edge.to as usize, edge.from)),
    );
    let mut processes: FxHashMap<u32, Queues> = FxHashMap::default();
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
        let queues = processes.entry(process_of(part, track)).or_default();
        queues.by_id.entry(stream.id).or_default().push(queues.streams.len());
        queues.streams.push(stream);
    }
    processes
}
