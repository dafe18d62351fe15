//! Waits in calls that a profiler does not record, such as those that make a communicator. Such a wait is a silence of
//! the thread that ends just after another rank has finished some work. Once, that may be chance, so it has to be the
//! rule at that place in the program.

use std::collections::{BTreeMap, BTreeSet};

use super::calls::{Calls, Name};
use super::party::{Cause, Need, Party};
use crate::state::{EdgeKind, Kind, Nesting, Part, Role, SpanId, ThreadKey, TrackId};
use crate::thresholds::LONGEST_WAKE_NS;

/// Shorter silences and shorter work tell nothing, since something ends on some rank all the time.
const SHORTEST_NS: i64 = 2 * LONGEST_WAKE_NS;

/// Whether a thread went on so soon after a cause that it probably waited for that.
pub fn is_prompt(waited: i64, lag: i64) -> bool {
    lag <= (waited / 20).min(LONGEST_WAKE_NS)
}

/// Whether so many of `count` like cases are no chance. It is a judgement.
pub fn is_the_rule(prompt_count: usize, count: usize) -> bool {
    prompt_count >= 3 && 3 * prompt_count >= 2 * count
}

/// A place in the program goes by the name of a span next to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    After(Name),
    Before(Name),
}

struct Silence {
    /// Its spans are the one that breaks the silence.
    party: Party,
    places: [Place; 2],
}

/// Of the threads that start a communication library.
#[derive(Default)]
pub struct Silences {
    all: Vec<Silence>,
    ends_of_work: Vec<Cause>,
}

impl Silences {
    pub fn gather(&mut self, part: &Part, calls: &mut Calls) {
        if !part.has_role(|role| role == Role::Startup) {
            return;
        }
        let startups = part.spans.ids().filter(|&span| part.role_of(span) == Role::Startup);
        let threads = Vec::from_iter(startups.map(|span| part.thread_of(part.tracks.containing(span))));
        for thread in threads {
            self.add_thread(part, thread, calls);
        }
    }

    fn add_thread(&mut self, part: &Part, thread: ThreadKey, calls: &mut Calls) {
        let is_own = |&track: &TrackId| {
            part.tracks.nesting[track] == Nesting::Stack && part.thread_of(track) == thread
        };
        let spans = part.tracks.ids().filter(is_own).flat_map(|track| part.tracks.spans(track));
        let mut spans =
            Vec::from_iter(spans.filter(|&span| !matches!(part.kind_of(span), Kind::Os | Kind::Overlay)));
        spans.sort_by_key(|&span| part.spans.start[span]);
        let mut open = Vec::<SpanId>::new();
        for span in spans {
            let [start, end] = part.times(span);
            let rank = part.rank_of_span(span);
            let stored = part.stored(span);
            if end - start >= SHORTEST_NS && !part.role_of(span).is_communication() {
                self.ends_of_work.push(Cause { span: stored, time: end, rank });
            }
            // Time before a span's first child is that span's own work.
            let ended =
                std::iter::from_fn(|| open.pop_if(|other| part.spans.end[*other] <= part.spans.start[span]));
            let previous = ended.max_by_key(|&other| part.spans.end[other]);
            open.push(span);
            let Some(previous) = previous else { continue };
            let [_, since] = part.times(previous);
            if start - since >= SHORTEST_NS {
                let party = Party {
                    posted: since,
                    waits_from: since,
                    completed: start,
                    rank,
                    part: stored.part,
                    posts: stored.span,
                    completes: stored.span,
                };
                let [earlier, later] = [previous, span].map(|span| calls.names.of(part.name_of(span)));
                self.all.push(Silence { party, places: [Place::After(earlier), Place::Before(later)] });
            }
        }
    }

    /// `known` are the needs that the calls gave. `shift_of` corrects each rank's clock.
    pub fn into_needs(mut self, known: &[Need], shift_of: impl Fn(u32) -> i64) -> Vec<Need> {
        for cause in &mut self.ends_of_work {
            cause.time = cause.time.saturating_add(shift_of(cause.rank));
        }
        self.ends_of_work.sort_by_key(|cause| (cause.time, cause.rank));
        let mut explained =
            Vec::from_iter(known.iter().map(|need| (need.waiter.rank, need.waiter.waits_from)));
        explained.sort_unstable();
        for silence in &mut self.all {
            silence.party.shift(shift_of(silence.party.rank));
        }
        self.all.retain(|it| explained.binary_search(&(it.party.rank, it.party.waits_from)).is_err());

        // Ranks run one program, so what is a wait on one is a wait on all, even where a thread was slow to wake.
        let places = self.places_of_waits();
        let waits =
            self.all.iter().filter(|silence| silence.places.iter().any(|place| places.contains(place)));
        waits.filter_map(|silence| self.need_of(silence.party)).collect()
    }

    fn places_of_waits(&self) -> BTreeSet<Place> {
        #[derive(Default)]
        struct Tally {
            prompt: usize,
            all: usize,
        }
        let mut tallies = BTreeMap::<(u32, Place), Tally>::new();
        for &Silence { party, places } in &self.all {
            let was_prompt = self.need_of(party).is_some_and(|Need { cause, .. }| {
                is_prompt(cause.time - party.waits_from, party.completed - cause.time)
            });
            for place in places {
                let tally = tallies.entry((party.rank, place)).or_default();
                tally.prompt += usize::from(was_prompt);
                tally.all += 1;
            }
        }
        tallies.retain(|_, tally| is_the_rule(tally.prompt, tally.all));
        tallies.into_keys().map(|(_, place)| place).collect()
    }

    fn need_of(&self, waiter: Party) -> Option<Need> {
        let in_time = self.ends_of_work.partition_point(|cause| cause.time <= waiter.completed);
        let &cause = self.ends_of_work[..in_time].last().filter(|cause| cause.rank != waiter.rank)?;
        (cause.time > waiter.waits_from).then_some(Need {
            cause,
            waiter,
            kind: EdgeKind::Sync,
            is_inferred: true,
        })
    }
}
