//! Adds up the calls of each row, in the whole run and in blocks of steps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::alike::{self, Alike, Timed};
use super::estimate::{Moments, Noise};
use super::sample::{Details, Launched, SampleRow, StepBlocks};
use crate::Result;
use crate::analysis::Total;
use crate::analysis::rows::{RowId, Rows};
use crate::analysis::steps::Timing;
use crate::state::{IdVec, Part, SpanId};

/// Steps are joined into at most this many whole blocks, since neighbours are alike.
const MOST_BLOCKS: usize = 30;
const FEWEST_BLOCKS: usize = 5;

/// In each part, calls are sorted into like ones for so many of the largest rows. A row with more calls than the second
/// figure has a steady mean without that. The third bounds the memory.
const MOST_SORTED_ROWS: usize = 32;
const MOST_CALLS_OF_A_ROW: usize = 5000;
const MOST_CALLS_KEPT: usize = 500_000;
const MOST_GROUPS: usize = 2048;

#[derive(Clone, Copy)]
pub struct Call {
    pub row: RowId,
    pub timed: Timed,
    /// In run time.
    pub start: i64,
    pub inclusive: i64,
    /// As much of its own time as is no work, and as much as may be none.
    pub idle: i64,
    pub maybe_idle: i64,
}

/// Where the blocks of one rank begin and end.
pub struct Bounds {
    step_count: usize,
    size: usize,
    on_host: Vec<i64>,
    /// A GPU may run several steps behind its host.
    on_device: Vec<i64>,
}

impl Bounds {
    fn of(steps: &[Timing]) -> Bounds {
        let size = steps.len().div_ceil(MOST_BLOCKS);
        let last = steps[steps.len() - 1];
        let starts = steps.chunks(size).map(|block| block[0].start_ns);
        let mut on_device = vec![steps[0].start_ns];
        for block in steps.chunks(size) {
            let ends = block.iter().map(|step| step.end_ns);
            on_device.push(ends.fold(on_device[on_device.len() - 1], i64::max));
        }
        let on_host = starts.chain([last.start_ns.saturating_add(last.duration_ns)]).collect();
        Bounds { step_count: steps.len(), size, on_host, on_device }
    }

    pub fn by_rank(steps: &[Timing]) -> FxHashMap<u32, Bounds> {
        steps.chunk_by(|a, b| a.rank == b.rank).map(|steps| (steps[0].rank, Bounds::of(steps))).collect()
    }

    pub fn blocks(name: &str, steps: &[Timing]) -> StepBlocks {
        let Bounds { step_count, size, on_device, .. } = Bounds::of(steps);
        let lengths = on_device.windows(2).map(|ends| ends[1].saturating_sub(ends[0])).collect();
        StepBlocks { name: name.into(), step_count, size, lengths }
    }

    fn block_at(&self, time: i64, is_on_device: bool) -> Option<usize> {
        let bounds = if is_on_device { &self.on_device } else { &self.on_host };
        let after = bounds.partition_point(|&bound| bound <= time);
        (1..bounds.len()).contains(&after).then(|| after - 1)
    }
}

#[derive(Clone, Default)]
struct Tally {
    inclusive: Total,
    exclusive: Total,
    idle: Total,
    maybe_idle: Total,
    calls: Moments,
    /// The calls of a rank come together, so this is the latest rank with its time so far.
    latest_rank: (u32, i64),
    rank_count: u32,
    on_busiest_rank: i64,
    blocks: Vec<i64>,
    calls_in_part: usize,
    details: Option<Box<DetailTally>>,
}

#[derive(Clone, Default)]
struct DetailTally {
    alike: Vec<Alike>,
    launched: BTreeMap<String, (u64, Total)>,
    kernels: BTreeMap<String, Total>,
}

#[derive(Default)]
pub struct Tallies {
    pub rows: Rows,
    tallies: IdVec<RowId, Tally>,
    whole_block_count: usize,
    /// Of the part at hand, each with its start.
    kept: Vec<(RowId, i64, Timed)>,
}

impl Tallies {
    #[inline]
    fn of(&mut self, row: RowId) -> &mut Tally {
        if self.tallies.len() < self.rows.keys.len() {
            self.tallies.resize_with(self.rows.keys.len(), Tally::default);
        }
        &mut self.tallies[row]
    }

    #[inline]
    pub fn add(&mut self, call: Call, bounds: Option<&Bounds>, is_on_device: bool) {
        let has_room = self.kept.len() < MOST_CALLS_KEPT;
        let own = call.timed.own;
        let tally = self.of(call.row);
        tally.inclusive += Total::from(call.inclusive);
        tally.exclusive += Total::from(own);
        tally.idle += Total::from(call.idle);
        tally.maybe_idle += Total::from(call.maybe_idle);
        tally.calls.add(own as f64);
        tally.calls_in_part += 1;
        tally.add_on_rank(call.timed.rank, own);
        if let Some(block) = bounds.and_then(|bounds| bounds.block_at(call.start, is_on_device)) {
            if tally.blocks.len() <= block {
                tally.blocks.resize(block + 1, 0);
            }
            tally.blocks[block] = tally.blocks[block].saturating_add(own);
        }
        if has_room && tally.calls_in_part <= MOST_CALLS_OF_A_ROW {
            self.kept.push((call.row, call.start, call.timed));
        }
    }

    pub fn add_inclusive(&mut self, row: RowId, time: i64) {
        self.of(row).inclusive += Total::from(time);
    }

    pub fn add_launched(&mut self, row: RowId, launcher: &str, count: u64, time: Total) {
        let sums = self.of(row).details.get_or_insert_default().launched.entry(launcher.into()).or_default();
        *sums = (sums.0 + count, sums.1 + time);
    }

    pub fn add_kernel(&mut self, row: RowId, part: &Part, work: SpanId, time: i64) {
        let kernels = &mut self.of(row).details.get_or_insert_default().kernels;
        match kernels.get_mut(part.name_of(work)) {
            Some(sum) => *sum += Total::from(time),
            None => _ = kernels.insert(part.name_of(work).into(), time.into()),
        }
    }

    pub fn finish_part(&mut self, part: &Part, bounds: &FxHashMap<u32, Bounds>) -> Result<()> {
        let whole_blocks = bounds.values().map(|bounds| bounds.step_count / bounds.size);
        self.whole_block_count = whole_blocks.fold(self.whole_block_count, usize::max);
        let mut kept = std::mem::take(&mut self.kept);
        kept.sort_unstable_by_key(|&(row, start, timed)| (row, timed.rank, start, timed.span));
        let of_rows = kept.chunk_by(|a, b| a.0 == b.0);
        let is_complete =
            |calls: &&[(RowId, i64, Timed)]| calls.len() == self.tallies[calls[0].0].calls_in_part;
        let mut complete = Vec::from_iter(of_rows.filter(|calls| calls.len() > 1).filter(is_complete));
        complete.sort_by_cached_key(|calls| {
            Reverse(calls.iter().map(|call| Total::from(call.2.own)).sum::<Total>())
        });
        complete.truncate(MOST_SORTED_ROWS);
        let calls =
            Vec::from_iter(complete.iter().map(|calls| Vec::from_iter(calls.iter().map(|call| call.2))));
        let step_count = |rank| bounds.get(&rank).map_or(0, |bounds| bounds.step_count);
        for (of_row, groups) in complete.iter().zip(alike::sort(part, &calls, step_count)?) {
            let known = &mut self.tallies[of_row[0].0].details.get_or_insert_default().alike;
            known.extend(groups.into_iter().take(MOST_GROUPS.saturating_sub(known.len())));
        }
        for tally in self.tallies.iter_mut() {
            tally.calls_in_part = 0;
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<SampleRow> {
        let filled = self.rows.keys.into_iter().zip(self.tallies);
        let filled = filled.filter(|(_, tally)| tally.calls.count > 0 || tally.inclusive > 0);
        let row = |(key, tally): (_, Tally)| {
            let noise = tally.noise(self.whole_block_count);
            SampleRow {
                key,
                count: tally.calls.count,
                inclusive: tally.inclusive,
                exclusive: tally.exclusive,
                noise,
                is_waiting: 2 * tally.idle > tally.exclusive,
                may_wait: 2 * tally.maybe_idle > tally.exclusive,
                rank_count: tally.rank_count,
                on_busiest_rank: tally.on_busiest_rank,
                blocks: tally.blocks.into(),
                details: tally.details.map(|details| Box::new(details.finish())),
                on_path: 0,
                line: None,
            }
        };
        filled.map(row).collect()
    }
}

impl DetailTally {
    fn finish(self) -> Details {
        let mut kernels = Vec::from_iter(self.kernels);
        kernels.sort_by_key(|&(_, time)| Reverse(time));
        let launched = self.launched.into_iter();
        Details {
            alike: self.alike,
            launched: launched.map(|(launcher, (count, time))| Launched { launcher, count, time }).collect(),
            kernels: kernels.into_iter().map(|(name, _)| name).collect(),
        }
    }
}

impl Tally {
    #[inline]
    fn add_on_rank(&mut self, rank: u32, own: i64) {
        let is_new = self.rank_count == 0 || self.latest_rank.0 != rank;
        let time = if is_new { own } else { self.latest_rank.1.saturating_add(own) };
        self.rank_count += u32::from(is_new);
        self.latest_rank = (rank, time);
        self.on_busiest_rank = self.on_busiest_rank.max(time);
    }

    /// Steps show more of the noise than calls do, if the row is part of each.
    fn noise(&self, block_count: usize) -> Option<Noise> {
        let is_in_steps = |blocks: &&[i64]| {
            blocks.iter().all(|&time| time > 0)
                && 2 * blocks.iter().map(|&time| Total::from(time)).sum::<Total>() > self.exclusive
        };
        match self.blocks.get(..block_count).filter(is_in_steps) {
            Some(blocks) if block_count >= FEWEST_BLOCKS => {
                Moments::of(blocks.iter().map(|&time| time as f64)).noise()
            }
            _ => self.calls.noise(),
        }
    }
}
