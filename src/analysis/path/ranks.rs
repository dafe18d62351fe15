//! Joins the lanes of different ranks by their links, and those of files that follow each other in time.

use super::lanes::MayEndPath;
use super::moments::{Activity, Handle};
use super::result::Reason;
use super::wiring::{Dependency, Wiring};
use crate::link::{Cause, Links, Meeting, Party};
use crate::state::{Locator, SpanRef, Window, numbered};

#[derive(Default)]
pub struct Joined {
    /// Whether any link joins ranks that are selected.
    pub links_ranks: bool,
    /// Whether any leads to a rank that is not.
    pub leaves_selection: bool,
    /// The spans that may have waited for something that is not in the graph.
    pub open_ends: Vec<SpanRef>,
}

pub fn add_links(wiring: &mut Wiring, links: &Links, locator: &Locator) -> Joined {
    let mut joiner = Joiner { wiring, locator, joined: Joined::default() };
    for meeting in &links.meetings {
        joiner.add_meeting(meeting);
    }
    for need in &links.needs {
        let Some(waits) = locator.find(need.waiter.completes()) else { continue };
        match joiner.leaving(need.cause, need.waiter.completed) {
            Some(cause) => joiner.hold_up(waits, &need.waiter, cause, need.cause.time, need.is_inferred),
            None => joiner.joined.open_ends.push(waits),
        }
    }
    let mut joined = joiner.joined;
    joined.leaves_selection = !joined.open_ends.is_empty();
    joined.open_ends.extend(links.open_ends.iter().filter_map(|party| locator.find(party.completes())));
    joined
}

struct Joiner<'a, 'b> {
    wiring: &'b mut Wiring<'a>,
    locator: &'b Locator,
    joined: Joined,
}

impl Joiner<'_, '_> {
    /// Clocks drift, so a cause may seem to come just after its `deadline`. It is then taken to come at that time.
    fn leaving(&mut self, cause: Cause, deadline: i64) -> Option<Handle> {
        self.wiring.on_lane_of(self.locator.find(cause.span)?, cause.time.min(deadline))
    }

    fn hold_up(&mut self, waits: SpanRef, waiter: &Party, cause: Handle, time: i64, is_inferred: bool) {
        // One nanosecond in, even a rank that did not have to wait depends on the cause, should a replay make it early.
        let goes_on = self.wiring.at(waits, time.max(waiter.waits_from.saturating_add(1)));
        self.wiring.link(cause, goes_on, Dependency::new(Reason::Communication).inferred_if(is_inferred));
        self.joined.links_ranks = true;
    }

    /// It gets going when its last member arrives.
    fn add_meeting(&mut self, meeting: &Meeting) {
        let locator = self.locator;
        let present = Vec::from_iter(
            meeting.members.iter().filter_map(|party| Some((party, locator.find(party.completes())?))),
        );
        if present.len() < meeting.members.len() {
            self.joined.open_ends.extend(present.iter().map(|&(_, waits)| waits));
        }
        if present.len() < 2 {
            return;
        }
        let first_end = present.iter().map(|(party, _)| party.completed).min().unwrap_or(0);
        let last_arrival = present.iter().map(|(party, _)| party.posted).max().unwrap_or(0).min(first_end);
        let everyone = self.wiring.junction();
        let dependency = Dependency::new(Reason::Communication).inferred_if(meeting.is_inferred);
        for (party, waits) in present {
            let arrives = self.leaving(Cause::posting(party), first_end);
            self.wiring.link(arrives, everyone, dependency);
            self.hold_up(waits, party, everyone, last_arrival, meeting.is_inferred);
        }
    }
}

/// What a file has after a stretch that nothing recorded follows on all that came before.
pub fn bridge(wiring: &mut Wiring, holes: &[Window]) {
    if holes.is_empty() {
        return;
    }
    let lanes = wiring.lanes;
    let resumptions =
        Vec::from_iter(holes.iter().map(|hole| wiring.moment(hole.to, Activity::Unrecorded, None)));
    for (id, part) in numbered(lanes.parts) {
        for track in part.tracks.ids() {
            let spans = part.tracks.spans(track).map(|span| SpanRef::new(id, span));
            let mut work =
                spans.filter(|&span| lanes.may_end_path[lanes.number(span)] != MayEndPath::Never).peekable();
            let Some(&first) = work.peek() else { continue };
            let [start, _] = lanes.times(first);
            let holes_before = holes.partition_point(|hole| hole.to <= start);
            if let Some(&resumes) = resumptions[..holes_before].last() {
                let starts = wiring.at(first, start);
                wiring.link(resumes, starts, Dependency::new(Reason::Unexplained));
            }
            let last = work.max_by_key(|&span| {
                (lanes.may_end_path[lanes.number(span)] == MayEndPath::Yes, lanes.times(span)[1])
            });
            if let Some((last, &resumes)) = last.zip(resumptions.get(holes_before)) {
                let ends = wiring.end_of(last);
                wiring.link(ends, resumes, Dependency::new(Reason::Unexplained));
            }
        }
    }
}
