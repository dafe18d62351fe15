//! All that the packets of a file say, in file order and before it is placed.

use rustc_hash::FxHashMap;

use super::clocks::Clocks;
use super::descriptors::Descriptors;
use super::sequence::Stamp;
use crate::state::args::ArgsWriter;
use crate::state::export::{RunOrigin, SliceOrigin};
use crate::state::ids::ids;
use crate::state::notes::{BROKEN_EVENT, NoteKind};
use crate::state::strings::Interner;
use crate::state::{ArgsId, EdgeKind, IdVec, Maybe, Notes, StringId, TIME_LIMIT};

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

/// What decides a label.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub name: StringId,
    pub category: StringId,
    /// What our own export recorded, as JSON.
    pub origin: StringId,
    /// For device work whose category does not tell.
    pub is_copy: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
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

#[derive(Clone, Copy)]
pub struct Mark {
    pub time: i64,
    pub site: SiteId,
    pub args: Maybe<ArgsId>,
    /// Where its details begin, if it has any.
    pub details: Maybe<u32>,
    pub phase: Phase,
    /// Its position among the trace's `clock_ids`.
    pub clock: u8,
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
    /// Ends the details of one mark.
    Last,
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
    clock_ids: Vec<Option<u32>>,
}

impl Trace {
    #[inline]
    pub fn lane(&mut self, lane: Lane) -> LaneId {
        *self.lane_ids.entry(lane).or_insert_with(|| {
            self.marks.push(Vec::new());
            self.lanes.add(lane)
        })
    }

    #[inline]
    pub fn site(&mut self, site: Site) -> SiteId {
        *self.site_ids.entry(site).or_insert_with(|| self.sites.add(site))
    }

    /// `None` if the file uses more clocks than can be numbered.
    #[inline]
    pub fn clock_number(&mut self, stamp: Stamp) -> Option<u8> {
        let known = self.clock_ids.iter().position(|&id| id == stamp.clock);
        let number = u8::try_from(known.unwrap_or(self.clock_ids.len())).ok()?;
        self.clock_ids.extend(known.is_none().then_some(stamp.clock));
        Some(number)
    }

    pub fn details_of(&self, mark: Mark) -> impl Iterator<Item = &Detail> {
        let later = mark.details.get().map_or(&[][..], |first| &self.details[first as usize..]);
        later.iter().take_while(|detail| !matches!(detail, Detail::Last))
    }

    pub fn has_events(&self) -> bool {
        !self.samples.is_empty() || self.marks.iter().any(|marks| !marks.is_empty())
    }

    /// A snapshot may come after the events that need it, so this waits for the end of the file.
    pub fn move_to_one_clock(&mut self) {
        let primary = self.clocks.primary();
        let foreign = Vec::from_iter(self.clock_ids.iter().map(|id| id.filter(|&id| id != primary)));
        let conversions = Vec::from_iter(foreign.iter().map(|&id| self.clocks.conversion(id?, primary)));
        let (mut unrelated, mut broken) = (0, 0);
        let [mut first, mut last] = [i64::MAX, i64::MIN];
        let mut convert = |time: &mut i64, clock: u8| {
            match &conversions[usize::from(clock)] {
                Some(conversion) => *time = conversion.apply(*time),
                None => unrelated += u64::from(foreign[usize::from(clock)].is_some()),
            }
            let is_possible = (0..TIME_LIMIT).contains(time);
            if is_possible {
                [first, last] = [first.min(*time), last.max(*time)];
            }
            broken += u64::from(!is_possible);
            is_possible
        };
        for marks in self.marks.iter_mut() {
            marks.retain_mut(|mark| convert(&mut mark.time, mark.clock));
        }
        self.samples.retain_mut(|sample| convert(&mut sample.time, sample.clock));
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
