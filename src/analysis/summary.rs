//! Where the time went.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Total;
use super::counters::{self, Counter};
use super::devices::{self, Device, Stream};
use super::durations::Durations;
use super::exclusive::ExclusiveTime;
use super::idle::idle_in_ranges;
use super::launched::Launched;
use super::rows::{Grouping, Key, Position, RowId, RowMap, Rows};
use super::stack::Stack;
use super::steps::{StepFinder, Steps};
use crate::Result;
use crate::link::{LAUNCHED_OUTSIDE, State};
use crate::state::notes::NoteKind;
use crate::state::{
    EdgeKind, Grouped, IdRange, IdVec, Kind, Nesting, Note, Part, Role, SpanId, StoredSpan, TrackId,
};
use crate::units::Unit;

/// The durations of this many parts take less memory than reading one, so packing them would only cost time.
const FEW_PARTS: usize = 4;
/// Those of more spans in one part are packed as they come.
const FEW_SPANS: usize = 2_000_000;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Options {
    pub grouping: Grouping,

    /// Beyond this many steps, only outliers are listed.
    pub most_steps: usize,
}

impl Options {
    /// With as many steps as a person would read.
    pub fn by(grouping: Grouping) -> Options {
        Options { grouping, most_steps: 100 }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub unit: Unit,
    /// The last end, counted from the run's zero.
    pub duration_ns: i64,
    /// The first start of any work.
    pub start_ns: i64,
    pub process_count: u64,
    pub devices: Vec<Device>,
    pub streams: Vec<Stream>,
    pub steps: Option<Steps>,
    pub counters: Vec<Counter>,
    /// Device work in a window that no call in the window launched.
    pub launched_outside_count: u64,
    /// Largest exclusive time first, and work before waiting; stacks come as a tree.
    pub rows: Vec<Row>,
}

impl Summary {
    pub fn notes(&self) -> Vec<Note> {
        let outside = (self.launched_outside_count > 0)
            .then(|| LAUNCHED_OUTSIDE.note(self.launched_outside_count, None));
        self.rows.is_empty().then(nothing_to_report).into_iter().chain(outside).collect()
    }
}

pub fn nothing_to_report() -> Note {
    NoteKind::notice("no-spans", "no ranges or other spans were recorded, or none is selected").note(1, None)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub domain: String,
    pub kind: Kind,
    pub count: u64,
    pub inclusive_ns: Total,
    pub outermost_ns: Total,
    pub exclusive_ns: Total,
    pub min_ns: i64,
    pub median_ns: i64,
    pub max_ns: i64,
    pub stddev_ns: i64,
    /// Time blocked on events, in the spans themselves or in their calls.
    pub waiting_ns: Total,
    /// The size of copies and instances.
    pub bytes: u128,
    pub p90_ns: i64,
    pub p95_ns: i64,
    pub p99_ns: i64,
    /// The device work that the spans launched: its sum, and for each span its first start to its last end.
    pub gpu_ns: Total,
    pub gpu_projected_ns: Total,
    /// The callers' names and its own, joined by semicolons.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub depth: Option<u32>,
    /// The exclusive time of this stack and of all below it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subtree_ns: Option<Total>,
    /// As much of that as threads were idle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subtree_idle_ns: Option<Total>,
    /// Most of its exclusive time is no work: a thread is idle, or blocked until a device is done.
    pub is_waiting: bool,
    /// The cache does not keep it.
    #[serde(skip)]
    pub longest: Option<StoredSpan>,
}

impl Row {
    /// What decides its place in a tree.
    pub fn weight_in_tree(&self) -> (bool, Total, Total) {
        let subtree = self.subtree_ns.unwrap_or(0);
        (!self.kind.is_passive(), subtree - self.subtree_idle_ns.unwrap_or(0), subtree)
    }
}

pub fn summarize(state: &State, options: &Options) -> Result<Summary> {
    let mut summary = Summary { unit: state.unit(), ..Summary::default() };
    let mut last_end = None;
    let mut rows = Rows::default();
    let mut tallies = Tallies::default();
    let mut steps = StepFinder::new(state.vocabulary());
    let mut first_start = None;
    for part in state.parts() {
        let part = part?;
        if state.part_count() > FEW_PARTS {
            tallies.par_iter_mut().for_each(|tally: &mut Tally| tally.durations.shrink());
        }
        let map = rows.map(&part, options.grouping);
        let by_row = || {
            // A kind's spans nest in each other as a rule, so their sum would count a launch at every level.
            let launched = Launched::of(&part);
            let none = Launched::default();
            let [each, once] =
                if options.grouping == Grouping::Kind { [&none, &launched] } else { [&launched, &none] };
            let idle = idle_in_ranges(&part);
            let shares = shares_of_tracks(&part).into_par_iter();
            let shares: Vec<_> =
                shares.map(|tracks| tally(&part, tracks, &map, each, &idle, rows.keys.len())).collect();
            (shares, once.once_by_row(&part, &map, rows.keys.len()))
        };
        let overall = || {
            last_end = last_end.max(part.end_of_work());
            first_start = first_start.into_iter().chain(part.start_of_work()).min();
            if state.launching_window().is_none() {
                steps.add(&part);
            }
            // Work that was followed is no measure of the time in which it waited for other work.
            let followed = state.launching_window().and_then(|_| devices::extent_of_work(&part));
            devices::of_part(&part, followed.or(state.window()))
        };
        let ((shares, launched), (devices, streams)) = rayon::join(by_row, overall);
        for mut share in shares {
            // A share has the rows of all parts so far.
            for (own, earlier) in share.iter_mut().zip(tallies) {
                own.absorb(earlier);
            }
            tallies = share;
        }
        for (tally, time) in tallies.iter_mut().zip(launched) {
            tally.gpu += time.sum;
            tally.projected += time.projected;
        }
        summary.launched_outside_count += state.window().map_or(0, |_| count_unlaunched(&part));
        summary.process_count += part.header.processes.len() as u64;
        summary.devices.extend(devices);
        summary.streams.extend(streams);
        summary.counters.extend(counters::of_part(&part));
    }
    if state.launching_window().is_some() {
        // A period begins with the end of the step before, which following launches leaves out.
        for part in state.without_window().parts() {
            steps.add(&part?);
        }
    }
    summary.devices.sort_by_key(|device| device.rank);
    summary.streams.sort_by_key(|stream| stream.rank);
    summary.counters.sort_by_key(|counter| counter.rank);
    let (all, steps) = rayon::join(
        || {
            tallies
                .into_vec()
                .into_par_iter()
                .zip(rows.keys.into_vec())
                .map(|(tally, key)| tally.into_row(key))
                .collect::<Vec<Row>>()
        },
        || steps.finish().map(|found| found?.sum_up(state.launching_window(), options.most_steps)),
    );
    summary.rows = if options.grouping == Grouping::Stack {
        as_tree(all.into(), &rows.positions)
    } else {
        largest_first(all)
    };
    summary.rows.retain(|row| row.count > 0);
    summary.steps = steps?;
    Ok(Summary { duration_ns: last_end.unwrap_or(0), start_ns: first_start.unwrap_or(0), ..summary })
}

fn count_unlaunched(part: &Part) -> u64 {
    let mut is_launched = IdVec::<SpanId, bool>::zeroed(part.spans.len());
    for edge in part.edges.rows().filter(|edge| edge.kind == EdgeKind::Launch) {
        is_launched[edge.to] = true;
    }
    let has_calls = part.labels.kind.contains(&Kind::Api);
    part.spans
        .ids()
        .filter(|&span| has_calls && !is_launched[span] && part.kind_of(span).is_device_work())
        .count() as u64
}

fn largest_first(mut rows: Vec<Row>) -> Vec<Row> {
    // Rows are wide and their names lie all over memory, so narrow keys decide as much as they can.
    let key_of = |(position, row): (usize, &Row)| {
        let mut head = [0; 16];
        for (place, byte) in head.iter_mut().zip(row.name.bytes()) {
            *place = byte;
        }
        ((row.is_waiting, Reverse(row.exclusive_ns), u128::from_be_bytes(head)), position)
    };
    let mut order: Vec<_> = rows.par_iter().enumerate().map(key_of).collect();
    let rest = |position: usize| (&rows[position].name, &rows[position].domain, rows[position].kind.as_str());
    order.par_sort_unstable_by(|&(a_key, a), &(b_key, b)| {
        a_key.cmp(&b_key).then_with(|| rest(a).cmp(&rest(b)))
    });
    order.into_iter().map(|(_, position)| std::mem::take(&mut rows[position])).collect()
}

/// Each row before its callees, and those with the most time below them first, unless they merely wait.
fn as_tree(mut rows: IdVec<RowId, Row>, positions: &IdVec<RowId, Position>) -> Vec<Row> {
    for (row, &Position { caller, depth }) in positions.with_ids().rev() {
        let own = &mut rows[row];
        own.depth = Some(depth);
        let below = [own.subtree_ns.unwrap_or(0), own.subtree_idle_ns.unwrap_or(0)];
        if let Some(caller) = caller.map(|caller| &mut rows[caller]) {
            *caller.subtree_ns.get_or_insert(0) += below[0];
            *caller.subtree_idle_ns.get_or_insert(0) += below[1];
        }
    }
    // The roots are the callees of one more row. Lightest first, since they come off a stack.
    let top = rows.next_id();
    let mut pairs =
        Vec::from_iter(positions.with_ids().map(|(row, position)| (position.caller.unwrap_or(top), row)));
    pairs.sort_by_key(|&(_, row)| (rows[row].weight_in_tree(), Reverse(&rows[row].name)));
    let callees = Grouped::new(rows.len() + 1, &pairs);
    let mut pending = callees[top].to_vec();
    let mut tree = Vec::new();
    while let Some(row) = pending.pop() {
        tree.push(std::mem::take(&mut rows[row]));
        pending.extend(&callees[row]);
    }
    tree
}

/// Runs of tracks with about equally many spans, one for each thread.
fn shares_of_tracks(part: &Part) -> Vec<IdRange<TrackId>> {
    // Each share has a tally for every name.
    let shares = rayon::current_num_threads().min(part.spans.len() / (10_000 + 10 * part.labels.len()) + 1);
    let first_track = |share: usize| part.tracks.containing(SpanId::new(part.spans.len() * share / shares));
    (0..shares).map(|share| IdRange::new(first_track(share), first_track(share + 1))).collect()
}

type Tallies = IdVec<RowId, Tally>;

#[derive(Clone, Default)]
struct Tally {
    durations: Durations,
    outermost: Total,
    exclusive: Total,
    /// Parts of the exclusive time.
    idle: Total,
    blocked: Total,
    waiting: Total,
    bytes: u128,
    gpu: Total,
    projected: Total,
    longest: Option<(i64, StoredSpan)>,
    /// The last track with this row, and until when the row is open there.
    open_on: Option<TrackId>,
    open_until: i64,
}

impl Tally {
    fn absorb(&mut self, other: Tally) {
        self.durations.absorb(other.durations);
        self.outermost += other.outermost;
        self.exclusive += other.exclusive;
        self.idle += other.idle;
        self.blocked += other.blocked;
        self.waiting += other.waiting;
        self.bytes += other.bytes;
        self.gpu += other.gpu;
        self.projected += other.projected;
        if other.longest.map(|(length, _)| length) >= self.longest.map(|(length, _)| length) {
            self.longest = other.longest;
        }
    }

    fn into_row(self, Key { name, domain, kind, stack }: Key) -> Row {
        let count = self.durations.count();
        let spread = self.durations.spread();
        Row {
            name,
            domain,
            kind: kind.unwrap_or_default(),
            count,
            inclusive_ns: spread.total,
            outermost_ns: self.outermost,
            exclusive_ns: self.exclusive,
            min_ns: spread.min,
            median_ns: spread.median,
            max_ns: spread.max,
            stddev_ns: spread.stddev,
            waiting_ns: self.waiting,
            bytes: self.bytes,
            p90_ns: spread.percentiles[0],
            p95_ns: spread.percentiles[1],
            p99_ns: spread.percentiles[2],
            gpu_ns: self.gpu,
            gpu_projected_ns: self.projected,
            depth: None,
            // Those of its callees are added later.
            subtree_ns: stack.as_ref().map(|_| self.exclusive),
            subtree_idle_ns: stack.as_ref().map(|_| self.idle),
            stack,
            is_waiting: 2 * (self.idle + self.blocked) > self.exclusive,
            longest: self.longest.map(|(_, span)| span),
        }
    }
}

fn tally(
    part: &Part,
    tracks: IdRange<TrackId>,
    map: &RowMap,
    launched: &Launched,
    idle_in_ranges: &FxHashMap<SpanId, i64>,
    row_count: usize,
) -> Tallies {
    let mut tallies = Tallies::filled(Tally::default(), row_count);
    let mut exclusive = ExclusiveTime::default();
    let starts = &part.spans.start;
    let ends = &part.spans.end;
    let bytes = Some(&part.spans.bytes).filter(|_| !part.spans.bytes.is_all_zero());
    let row_of = |span: SpanId| map.row(span);
    for track in tracks {
        let nesting = part.tracks.nesting[track];
        for (span, &own) in part.tracks.spans(track).zip(exclusive.of_track(part, track)) {
            let Some(row) = row_of(span) else { continue };
            let tally = &mut tallies[row];
            let start = starts[span];
            let end = ends[span];
            let counted_until = match nesting {
                Nesting::Stack if tally.open_on == Some(track) => tally.open_until,
                Nesting::Stack => start,
                // Here spans of one name may overlap without being recursion.
                Nesting::Concurrent => part
                    .spans
                    .lineage(span)
                    .skip(1)
                    .find(|&ancestor| row_of(ancestor) == Some(row))
                    .map_or(start, |ancestor| ends[ancestor]),
            };
            tally.open_on = Some(track);
            tally.open_until = counted_until.max(end);
            tally.durations.push(end - start);
            if tally.longest.is_none_or(|(length, _)| length < end - start) {
                tally.longest = Some((end - start, part.stored(span)));
            }
            if part.spans.len() > FEW_SPANS {
                tally.durations.shrink();
            }
            tally.outermost += Total::from((end - counted_until.max(start)).max(0));
            tally.exclusive += Total::from(own);
            match part.role_of(span) {
                Role::Idle(_) => tally.idle += Total::from(own),
                role if role.is_waiting() => tally.blocked += Total::from(own),
                _ => tally.idle += idle_in_ranges.get(&span).map_or(0, |&idle| idle.min(own).into()),
            }
            tally.bytes += u128::from(bytes.map_or(0, |bytes| bytes[span]));
        }
        launched.for_each(part, track, |span, sum, projected| {
            if let Some(tally) = row_of(span).map(|row| &mut tallies[row]) {
                tally.gpu += sum;
                tally.projected += Total::from(projected);
            }
        });
        for wait in part.waits.within(part.tracks.spans(track)) {
            for row in part.spans.lineage(wait.span).filter_map(row_of) {
                tallies[row].waiting += Total::from(wait.end - wait.start);
            }
        }
    }
    tallies
}
