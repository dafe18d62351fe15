//! All that the packets of a file say, in file order and before it is placed.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::clocks::Clocks;
use super::descriptors::Descriptors;
use super::sequence::Stamp;
use crate::state::args::ArgsWriter;
use crate::state::export::{RunOrigin, SliceOrigin};
use crate::state::ids::ids;
use crate::state::notes::{BROKEN_EVENT, NoteKind};
use crate::state::strings::Interner;
use crate::state::{ArgsId, EdgeKind, IdVec, Maybe, Notes, Scope, StringId, TIME_LIMIT};

const UNRELATED_CLOCK: NoteKind = NoteKind::damage(
    "wrong-clock",
    "events are on a clock that no snapshot relates to the trace's own, so their times were taken as they are",
);

ids! {
    LaneId,
    SiteId,
}

/// Where begins are paired with ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Track(u64),
    /// The last three are for legacy events.
    Thread {
        pid: i64,
        tid: i64,
    },
    Async {
        pid: i64,
        category: StringId,
        id: u64,
    },
    Counter {
        pid: i64,
        name: StringId,
    },
}

/// What many marks have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub name: StringId,
    pub category: StringId,
    /// What our own export recorded, as JSON.
    pub origin: StringId,
    /// For device work whose category does not tell.
    pub is_copy: bool,
    pub phase: Phase,
    /// Its position among the trace's `clock_ids`.
    pub clock: u8,
}

impl Site {
    /// All but its name, as one number that is compared without a trip through memory.
    #[inline(always)]
    fn rest(self) -> u128 {
        let texts = (self.category.index() as u64) << 32 | self.origin.index() as u64;
        let traits = u32::from_le_bytes([self.is_copy.into(), self.phase as u8, self.clock, 0]);
        u128::from(texts) << 64 | u128::from(traits)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    #[default]
    Begin,
    End,
    Instant,
    /// It has a duration among its details.
    Whole,
    /// It is only the end of a flow, in whatever slice is there.
    Flow,
    /// The same, in the next slice.
    FlowToNext,
}

/// There are two for each slice, so it is kept small.
#[derive(Clone, Copy)]
pub struct Mark {
    pub time: i64,
    pub site: SiteId,
    /// Its position among the trace's `extras`, if it has any.
    pub extra: Maybe<u32>,
}

#[derive(Clone, Copy)]
pub struct Extra {
    pub args: Maybe<ArgsId>,
    /// Its details end there, and begin where those of the one before end.
    pub details_end: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FlowRole {
    /// It is linked to the id's last holder, and becomes the holder.
    Step,
    /// It is linked, and frees the id.
    Ends,
    Starts,
    /// Of an edge that our own export recorded, where one end has the kind. They hold in any order of time.
    Leaves,
    Arrives {
        kind: EdgeKind,
        is_inferred: bool,
    },
}

pub enum Detail {
    /// `offset` is from the mark's time.
    Flow {
        id: u64,
        role: FlowRole,
        offset: i64,
    },
    Duration(i64),
    /// The agent or device that did the work.
    Agent(u32),
    Bytes(u64),
    Origin(Box<SliceOrigin>),
    Derived,
    /// Of an instant, if its lane does not tell.
    Scope(Scope),
}

#[derive(Clone, Copy)]
pub struct RawSample {
    pub time: i64,
    pub value: f64,
    pub lane: LaneId,
    /// That of its sequence, within which an incremental counter adds up.
    pub generation: u32,
    pub clock: u8,
}

#[derive(Default)]
pub struct Trace {
    pub lanes: IdVec<LaneId, Lane>,
    pub marks: IdVec<LaneId, Vec<Mark>>,
    pub extras: Vec<Extra>,
    pub details: Vec<Detail>,
    pub samples: Vec<RawSample>,
    pub sites: IdVec<SiteId, Site>,
    pub texts: Interner,
    pub descriptors: Descriptors,
    pub clocks: Clocks,
    pub args: ArgsWriter,
    pub notes: Notes,
    pub origin: Option<RunOrigin>,
    /// The first and the last time, once all are on one clock.
    pub extent: Option<[i64; 2]>,
    lane_ids: FxHashMap<Lane, LaneId>,
    site_ids: FxHashMap<Site, SiteId>,
    /// Events mostly follow others of their lane, and a name mostly has one site.
    latest_lane: Option<LaneId>,
    latest_sites: Vec<Option<(u128, SiteId)>>,
    clock_ids: Vec<Option<u32>>,
}

impl Trace {
    #[inline(always)]
    pub fn lane(&mut self, lane: Lane) -> LaneId {
        match self.latest_lane {
            Some(latest) if self.lanes[latest] == lane => latest,
            _ => self.look_up_lane(lane),
        }
    }

    fn look_up_lane(&mut self, lane: Lane) -> LaneId {
        let id = *self.lane_ids.entry(lane).or_insert_with(|| {
            self.marks.push(Vec::new());
            self.lanes.add(lane)
        });
        *self.latest_lane.insert(id)
    }

    #[inline(always)]
    pub fn site(&mut self, site: Site) -> SiteId {
        match self.latest_sites.get(site.name.index()) {
            Some(&Some((rest, latest))) if rest == site.rest() => latest,
            _ => self.look_up_site(site),
        }
    }

    fn look_up_site(&mut self, site: Site) -> SiteId {
        let id = *self.site_ids.entry(site).or_insert_with(|| self.sites.add(site));
        self.latest_sites.resize(self.latest_sites.len().max(site.name.index() + 1), None);
        self.latest_sites[site.name.index()] = Some((site.rest(), id));
        id
    }

    /// `None` if the file uses more clocks than can be numbered.
    #[inline]
    pub fn clock_number(&mut self, stamp: Stamp) -> Option<u8> {
        let known = self.clock_ids.iter().position(|&id| id == stamp.clock);
        let number = u8::try_from(known.unwrap_or(self.clock_ids.len())).ok()?;
        self.clock_ids.extend(known.is_none().then_some(stamp.clock));
        Some(number)
    }

    #[inline]
    pub fn details_of(&self, mark: Mark) -> &[Detail] {
        let Some(position) = mark.extra.get().map(|position| position as usize) else { return &[] };
        let start = self.extras[..position].last().map_or(0, |earlier| earlier.details_end);
        &self.details[start as usize..self.extras[position].details_end as usize]
    }

    #[inline]
    pub fn args_of(&self, mark: Mark) -> Maybe<ArgsId> {
        mark.extra.get().map_or(Maybe::NONE, |position| self.extras[position as usize].args)
    }

    pub fn has_events(&self) -> bool {
        !self.samples.is_empty() || self.marks.iter().any(|marks| !marks.is_empty())
    }

    /// Also sorts each lane by time, keeping the order of equal ones. A snapshot may come after the events that need it,
    /// so this waits for the end of the file.
    pub fn move_to_one_clock(&mut self) {
        let primary = self.clocks.primary();
        let foreign = Vec::from_iter(self.clock_ids.iter().map(|id| id.filter(|&id| id != primary)));
        let conversions = Vec::from_iter(foreign.iter().map(|&id| self.clocks.conversion(id?, primary)));
        let convert = |time: &mut i64, clock: u8, tally: &mut Tally| {
            match &conversions[usize::from(clock)] {
                Some(conversion) => *time = conversion.apply(*time),
                None => tally.unrelated += u64::from(foreign[usize::from(clock)].is_some()),
            }
            tally.add(*time)
        };
        let of_lane = |marks: &mut Vec<Mark>| {
            let mut tally = Tally::NONE;
            marks.retain_mut(|mark| convert(&mut mark.time, self.sites[mark.site].clock, &mut tally));
            marks.sort_by_key(|mark| mark.time);
            tally
        };
        let mut tally = self.marks.par_iter_mut().map(of_lane).reduce(|| Tally::NONE, Tally::joined);
        self.samples.retain_mut(|sample| convert(&mut sample.time, sample.clock, &mut tally));
        let Tally { first, last, unrelated, broken } = tally;
        self.extent = (first <= last).then_some([first, last]);
        self.notes.add_many(&BROKEN_EVENT, broken, || "an impossible time".into());
        // One clock alone needs no other.
        self.notes.add_many(
            &UNRELATED_CLOCK,
            if self.clock_ids.len() > 1 { unrelated } else { 0 },
            String::new,
        );
    }
}

/// Of the times that have been converted.
#[derive(Clone, Copy)]
struct Tally {
    first: i64,
    last: i64,
    unrelated: u64,
    broken: u64,
}

impl Tally {
    const NONE: Tally = Tally { first: i64::MAX, last: i64::MIN, unrelated: 0, broken: 0 };

    /// Returns whether the time is possible.
    #[inline]
    fn add(&mut self, time: i64) -> bool {
        let is_possible = (0..TIME_LIMIT).contains(&time);
        if is_possible {
            (self.first, self.last) = (self.first.min(time), self.last.max(time));
        }
        self.broken += u64::from(!is_possible);
        is_possible
    }

    fn joined(self, other: Tally) -> Tally {
        Tally {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            unrelated: self.unrelated + other.unrelated,
            broken: self.broken + other.broken,
        }
    }
}
