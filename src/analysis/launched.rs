//! Device time by the host span that launched it.

use rustc_hash::FxHashMap;

use super::Total;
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
    call_times: (i64, i64),
    work_times: (i64, i64),
}

/// By thread, in order of the calls' starts.
pub struct Launched(FxHashMap<(u32, i64), Vec<Launch>>);

impl Launched {
    pub fn of(part: &Part) -> Launched {
        let (mut threads, times) =
            (FxHashMap::<_, Vec<Launch>>::default(), |span| (part.spans.start[span], part.spans.end[span]));
        for (call, work) in launches(part) {
            let launch = Launch { call, call_times: times(call), work_times: times(work) };
            threads.entry(part.thread_of(part.tracks.containing(call))).or_default().push(launch);
        }
        threads.values_mut().for_each(|launches| launches.sort_by_key(|launch| launch.call_times));
        Launched(threads)
    }

    /// Visits the spans of a track that launched anything, with the sum of that work and the time from its first start
    /// to its last end. On a thread, a span owns the calls that lie wholly inside it.
    pub fn for_each(&self, part: &Part, track: usize, mut visit: impl FnMut(usize, Total, i64)) {
        let Some(mut rest) = self.0.get(&part.thread_of(track)).map(Vec::as_slice) else { return };
        let is_thread = part.track_kind(track) == TrackKind::Thread;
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
            let (sum, first, last) =
                own.fold((0, i64::MAX, i64::MIN), |(sum, first, last), Launch { work_times, .. }| {
                    (
                        sum + Total::from(work_times.1 - work_times.0),
                        first.min(work_times.0),
                        last.max(work_times.1),
                    )
                });
            if first <= last {
                visit(span, sum, last - first);
            }
        }
    }
}
