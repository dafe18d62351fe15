//! OpenMP's teams: a fork starts each worker's region, and the join waits for all of them.

use crate::state::builder::{Anchor, Builder, NewEdge};
use crate::state::{EdgeKind, SpanId};

#[derive(Clone, Copy)]
pub enum Stage {
    /// These two have the region that the thread is in.
    Fork(Option<SpanId>),
    Join(Option<SpanId>),
    /// With the team's communicator, and the next region that the thread enters.
    Begin(u32, SpanId),
}

/// A time in a region of the thread that forks.
type Moment = Option<(SpanId, i64)>;

struct Team {
    communicator: Option<u32>,
    forked_at: i64,
    fork: Moment,
    join: Moment,
}

/// Those of one process.
#[derive(Default)]
pub struct Teams {
    teams: Vec<Team>,
    /// Each with its communicator.
    workers: Vec<(u32, SpanId)>,
}

impl Teams {
    /// `stages` are those of one location. Its regions are the builder's from `first` up to `end`.
    pub fn add(&mut self, stages: &[(i64, Stage)], first: usize, end: usize) {
        let mut open = Vec::<usize>::new();
        for &(time, stage) in stages {
            let moment = |region: Option<SpanId>| region.map(|region| (region + first, time));
            match (stage, open.last().map(|&team| &mut self.teams[team])) {
                (Stage::Fork(region), _) => {
                    open.push(self.teams.len());
                    self.teams.push(Team {
                        communicator: None,
                        forked_at: time,
                        fork: moment(region),
                        join: None,
                    });
                }
                (Stage::Begin(communicator, _), Some(own @ Team { communicator: None, .. })) => {
                    own.communicator = Some(communicator)
                }
                (Stage::Begin(communicator, region), _) => self
                    .workers
                    .extend((region.index() + first < end).then(|| (communicator, region + first))),
                (Stage::Join(region), Some(own)) => {
                    own.join = moment(region);
                    open.pop();
                }
                (Stage::Join(_), None) => {}
            }
        }
    }

    pub fn add_edges(mut self, builder: &mut Builder) {
        self.teams.sort_by_key(|team| (team.communicator, team.forked_at));
        for (communicator, region) in self.workers {
            let own = builder.spans[region];
            let key = (Some(communicator), own.start);
            let earlier =
                &self.teams[..self.teams.partition_point(|team| (team.communicator, team.forked_at) <= key)];
            let Some(team) = earlier.last().filter(|team| team.communicator == key.0) else { continue };
            let mut link = |from, to| builder.edges.push(NewEdge::new(EdgeKind::Handover, from, to));
            if let Some((around, time)) = team.fork {
                link(Anchor::At(around, time), Anchor::StartOf(region));
            }
            // A runtime may tell of a worker's end only when it wakes it for the next team.
            if let Some((around, time)) = team.join.filter(|&(_, time)| own.end <= time) {
                link(Anchor::At(region, own.end), Anchor::At(around, time));
            }
        }
    }
}
