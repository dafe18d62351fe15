//! Measures GPU time by operator, class or module, and finds who launched the device work of other rows.

use rustc_hash::FxHashMap;

use super::alike::Timed;
use super::sample::{GpuGrouping, SampleRow};
use super::tallies::{Bounds, Call, Tallies};
use super::waits::may_wait;
use crate::Result;
use crate::analysis::Total;
use crate::analysis::operators::{Basis, Classes, Launch, launches};
use crate::analysis::origins::{Origins, gpu_work};
use crate::analysis::places::modules::Tree;
use crate::analysis::rows::{Key, RowId, RowMap};
use crate::link::State;
use crate::state::{Class, Kind, LabelId, Part, SpanId};

/// For rows that are kernels and copies.
pub fn add_launchers(part: &Part, map: &RowMap, tallies: &mut Tallies) {
    if gpu_work(part).next().is_none() {
        return;
    }
    let origins = Origins::of(part);
    let mut sums = FxHashMap::<(RowId, Option<LabelId>), (Launch, u64, Total)>::default();
    for launch in launches(&origins) {
        let Some(row) = map.row(launch.work) else { continue };
        let launcher =
            matches!(launch.basis, Basis::Operator | Basis::Range).then(|| part.spans.label[launch.owner]);
        let (_, count, time) = sums.entry((row, launcher)).or_insert((launch, 0, 0));
        *count += 1;
        *time += Total::from(part.spans.duration(launch.work));
    }
    for ((row, launcher), (launch, count, time)) in sums {
        tallies.add_launched(row, launcher.map_or("", |_| launch.name(&origins)), count, time);
    }
}

/// `bounds` are those of each part.
pub fn rows(
    state: &State,
    grouping: GpuGrouping,
    bounds: &[FxHashMap<u32, Bounds>],
) -> Result<Vec<SampleRow>> {
    let mut tallies = Tallies::default();
    let mut tree = Tree::default();
    // Work in a window may have been launched before it.
    for (part, bounds) in state.without_window().parts().zip(bounds) {
        let part = part?;
        let kind = if gpu_work(&part).next().is_some() { Kind::Kernel } else { Kind::Op };
        let mut meter =
            Meter { part: &part, time_of: &state.time_selected(&part), bounds, tallies: &mut tallies, kind };
        match grouping {
            GpuGrouping::Module => meter.add_modules(&mut tree, state),
            _ => meter.add_operators(grouping == GpuGrouping::Class),
        }
        tallies.finish_part(&part, bounds)?;
    }
    Ok(tallies.finish())
}

struct Meter<'a> {
    part: &'a Part,
    time_of: &'a dyn Fn(SpanId) -> Option<i64>,
    bounds: &'a FxHashMap<u32, Bounds>,
    tallies: &'a mut Tallies,
    /// That of the rows. Without a device, they are the operations of a program that was compiled for the host.
    kind: Kind,
}

impl Meter<'_> {
    fn row(&mut self, name: &str) -> RowId {
        self.tallies.rows.of_key(Key { name: name.into(), kind: Some(self.kind), ..Key::default() })
    }

    fn add_modules(&mut self, tree: &mut Tree, state: &State) {
        let mut lineages = FxHashMap::<usize, Vec<RowId>>::default();
        for (work, place) in tree.place_work(self.part, state) {
            let rows = lineages
                .entry(place)
                .or_insert_with(|| tree.names(place).map(|name| self.row(name)).collect());
            self.add_call(rows[0], "", work, &[work]);
            for &around in &rows[1..] {
                self.tallies.add_inclusive(around, (self.time_of)(work).unwrap_or(0));
            }
        }
    }

    fn add_operators(&mut self, by_class: bool) {
        let part = self.part;
        let origins = Origins::of(part);
        let mut classes = Classes::new(&origins);
        for call in launches(&origins).chunk_by(|a, b| a.owner == b.owner) {
            let computes = call.iter().any(|launch| part.meaning_of(launch.work).class != Class::Copy);
            let is_shown = |launch: &&Launch| part.is_shown(launch.owner) || part.is_shown(launch.work);
            let shown = Vec::from_iter(call.iter().filter(is_shown));
            if by_class {
                for &launch in shown {
                    let row = self.row(&classes.of(launch, computes).to_string());
                    self.add_call(row, "", launch.work, &[launch.work]);
                }
            } else if let Some(&&longest) = shown.iter().max_by_key(|launch| part.spans.duration(launch.work))
            {
                // Vendors have other operators for the same thing, and those stand in for each other within their class.
                let class = format!("operators led by {} kernels", classes.of(longest, computes));
                let row = self.row(longest.name(&origins));
                self.add_call(
                    row,
                    &class,
                    longest.owner,
                    &Vec::from_iter(shown.iter().map(|launch| launch.work)),
                );
            }
        }
    }

    /// `span` is what tells the call's shape.
    fn add_call(&mut self, row: RowId, launcher: &str, span: SpanId, work: &[SpanId]) {
        let part = self.part;
        let timed = Vec::from_iter(work.iter().filter_map(|&work| Some((work, (self.time_of)(work)?))));
        let Some(&(first, _)) = timed.first() else { return };
        let [mut own, mut maybe_idle] = [0i64; 2];
        for &(work, time) in &timed {
            own = own.saturating_add(time);
            maybe_idle = maybe_idle.saturating_add(if may_wait(part, work) { time } else { 0 });
            self.tallies.add_kernel(row, part, work, time);
        }
        let rank = part.rank_of_span(first);
        let [start, _] = part.times(first);
        let call = Call { row, timed: Timed { span, rank, own }, start, inclusive: own, idle: 0, maybe_idle };
        self.tallies.add(call, self.bounds.get(&rank), true);
        self.tallies.add_launched(row, launcher, 1, own.into());
    }
}
