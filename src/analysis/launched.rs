//! Device time by the host span that launched it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Total;
use super::intervals::Union;
use super::rows::RowMap;
use crate::state::{EdgeKind, Kind, Part, TrackKind, flag};

/// Each call with a piece of device work that it launched.
pub fn launches(part: &Part) -> impl Iterator<Item = (usize, usize)> {
    let edges = part.edges.kind.iter().zip(part.edges.from.iter().zip(part.edges.to.iter()));
    let launches = edges
        .filter(|edge| *edge.0 == EdgeKind::Launch as u8)
        .map(|(_, (&from, &to))| (from as usize, to as usize));
    launches.filter(|&(_, work)| part.kind_of(work).is_device_work())
}

struct Launch {
    call: usize,
    work: usize,
    call_times: (i64, i64),
    work_times: (i64, i64),
}

/// By thread, in order of the calls' starts.
#[derive(Default)]
pub struct Launched(FxHashMap<(u32, i64), Vec<Launch>>);

impl Launched {
    pub fn of(part: &Part) -> Launched {
        let (mut threads, times) =
            (FxHashMap::<_, Vec<Launch>>::default(), |span| (part.spans.start[span], part.spans.end[span]));
        for (call, work) in launches(part) {
            let launch = Launch { call, work, call_times: times(call), work_times: times(work) };
            threads.entry(part.thread_of(part.tracks.containing(call))).or_default().push(launch);
        }
        threads.values_mut().for_each(|launches| launches.sort_by_key(|launch| launch.call_times));
        Launched(threads)
    }

    /// Visits the spans of a track that launched anything, with the sum of that work and the time from its first start
    /// to its last end.
    pub fn for_each(&self, part: &Part, track: usize, mut visit: impl FnMut(usize, Total, i64)) {
        self.for_each_owner(part, track, |span, own| {
            let (first, last) = extent(own);
            visit(span, own.iter().map(|launch| launch.duration()).sum(), last - first)
        });
    }

    /// The same two numbers for each row, where work counts once however many of the row's spans own it.
    pub(super) fn once_by_row(&self, part: &Part, map: &RowMap, row_count: usize) -> Vec<(Total, Total)> {
        let (mut totals, mut counted) = (vec![(0, 0); row_count], FxHashSet::default());
        let mut extents = FxHashMap::<_, Vec<(i64, i64)>>::default();
        for track in 0..part.tracks.len() {
            self.for_each_owner(part, track, |span, own| {
                let Some(row) = map.row(span).map(|row| row as usize) else { return };
                let fresh = own.iter().filter(|launch| counted.insert((row, launch.work)));
                totals[row].0 += fresh.map(|launch| launch.duration()).sum::<Total>();
                extents.entry((row, part.thread_of(track))).or_default().push(extent(own));
            });
        }
        for ((row, _), extents) in extents {
            totals[row].1 += Total::from(Union::from_iter(extents).length());
        }
        totals
    }

    /// On a thread, a span owns the calls that lie wholly inside it.
    fn for_each_owner(&self, part: &Part, track: usize, mut visit: impl FnMut(usize, &[&Launch])) {
        let Some(mut rest) = self.0.get(&part.thread_of(track)).map(Vec::as_slice) else { return };
        let (is_thread, mut owned) = (part.track_kind(track) == TrackKind::Thread, Vec::new());
        for span in
            part.tracks.spans(track).filter(|&span| part.spans.flags[span] & flag::ENDED_ELSEWHERE == 0)
        {
            let (start, end) = (part.spans.start[span], part.spans.end[span]);
            while rest.first().is_some_and(|launch| launch.call_times.0 < start) {
                rest = &rest[1..];
            }
            let started =
                rest.iter().take_while(|launch| launch.call_times.0 <= if is_thread { end } else { start });
            let own = started.filter(|launch| match part.kind_of(span) {
                // With a coarse clock, a launch of no length seems to lie inside the calls beside it too.
                Kind::Api if is_thread => part.spans.lineage(launch.call).any(|call| call == span),
                _ if is_thread => launch.call_times.1 <= end,
                _ => launch.call == span,
            });
            owned.clear();
            owned.extend(own);
            if !owned.is_empty() {
                visit(span, &owned);
            }
        }
    }
}

impl Launch {
    fn duration(&self) -> Total {
        Total::from(self.work_times.1 - self.work_times.0)
    }
}

/// The first start and the last end of the work.
fn extent(launches: &[&Launch]) -> (i64, i64) {
    let times = launches.iter().map(|launch| launch.work_times);
    times.fold((i64::MAX, i64::MIN), |(first, last), (start, end)| (first.min(start), last.max(end)))
}
