//! The call tree of a flame graph: of one run, of a kernel's instructions, or of the rows of a comparison.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use crate::analysis::Total;
use crate::analysis::diff::{self, Diff};
use crate::analysis::stack::{Digest, Stack};
use crate::analysis::summary;
use crate::analysis::thread_trace::{Profile, line_domain};
use crate::state::{Kind, StoredSpan};

const MOST_FRAMES: usize = 50_000;
/// Stands for those that are left out.
const SMALLER: &str = "(smaller stacks)";

/// Its times are its own, without those below it.
#[derive(Default)]
pub struct Frame {
    /// It comes before this one.
    caller: Option<usize>,
    name: String,
    domain: String,
    kind: Option<Kind>,
    count: u64,
    /// Of work, and of waiting.
    times: [Total; 2],
    /// The same in the base of a comparison.
    before: [Total; 2],
    /// The number of its longest span.
    longest: Option<u32>,
}

impl Serialize for Frame {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Frame { caller, name, domain, kind, count, times, before, longest } = self;
        (caller, name, domain, kind, count, times, before, longest).serialize(serializer)
    }
}

/// Finds the nearest caller that has a frame. A selection may hide those between.
#[derive(Default)]
struct Callers(FxHashMap<Digest, usize>);

impl Callers {
    fn add(&mut self, position: usize, stack: Option<&Stack>, name: &str) -> Option<usize> {
        let (caller, _) = stack?.split_at_caller(name, |caller| self.0.contains_key(&caller));
        self.0.insert(stack?.digest(), position);
        caller.map(|caller| self.0[&caller])
    }
}

/// `rows` are a summary's tree.
pub fn of_stacks(rows: &[summary::Row], number_of: impl Fn(StoredSpan) -> Option<u32>) -> Vec<Frame> {
    let mut callers = Callers::default();
    let mut frames = Vec::<Frame>::new();
    for row in rows.iter().filter(|row| row.kind != Kind::Instance) {
        let caller = callers.add(frames.len(), row.stack.as_ref(), &row.name);
        let idle = row.subtree_idle_ns.unwrap_or(0);
        if let Some([work, above]) = caller.map(|caller| &mut frames[caller].times) {
            *work += idle;
            *above -= idle;
        }
        frames.push(Frame {
            caller,
            name: row.name.clone(),
            domain: row.domain.clone(),
            kind: Some(row.kind),
            count: row.count,
            times: [row.exclusive_ns - idle, idle],
            longest: row.longest.and_then(&number_of),
            ..Frame::default()
        });
    }
    heaviest(frames)
}

/// The kernel, its classes of instruction, and those. An access counts only as the latency of its wait.
pub fn of_kernel(profile: &Profile) -> Vec<Frame> {
    let (name, count) = (profile.overview.trace.kernel.clone(), profile.overview.waves);
    let mut frames = vec![Frame { name, kind: Some(Kind::Wave), count, ..Frame::default() }];
    let mut classes = FxHashMap::default();
    for row in profile.instructions.iter().filter(|row| row.cost.heat() > 0) {
        let class = *classes.entry(row.class.as_str()).or_insert_with_key(|&name| {
            frames.push(Frame { caller: Some(0), name: name.into(), ..Frame::default() });
            frames.len() - 1
        });
        frames.push(Frame {
            caller: Some(class),
            name: row.instruction.clone(),
            domain: line_domain(row.line),
            kind: Some(Kind::Op),
            count: row.cost.hits,
            times: [row.cost.heat().into(), 0],
            ..Frame::default()
        });
    }
    heaviest(frames)
}

/// The kernel, the operations of its instructions, and those, all per wave.
pub fn of_compared_kernels(diff: &Diff) -> Vec<Frame> {
    let name = diff.runs[1].kernel.clone().unwrap_or_default();
    // Each row is rounded, so the kernel has what is left of the whole.
    let [before, times] = [0, 1].map(|side| {
        let rows: Total = diff.rows.iter().map(|row| row.ends()[side].exclusive_ns).sum();
        [diff.runs[side].latency_per_wave_ns.map_or(0, |whole| whole - rows), 0]
    });
    let mut frames = vec![Frame { name, kind: Some(Kind::Wave), times, before, ..Frame::default() }];
    let mut operations = FxHashMap::default();
    for row in &diff.rows {
        let operation = row.key.name.split(' ').next().unwrap_or_default();
        let caller = *operations.entry(operation).or_insert_with(|| {
            frames.push(Frame { caller: Some(0), name: operation.into(), ..Frame::default() });
            frames.len() - 1
        });
        let [before, after] = row.ends();
        frames.push(Frame {
            caller: Some(caller),
            name: row.key.name.clone(),
            domain: after.line.map_or_else(|| row.key.domain.clone(), line_domain),
            kind: Some(Kind::Op),
            times: [after.exclusive_ns, 0],
            before: [before.exclusive_ns, 0],
            ..Frame::default()
        });
    }
    heaviest(frames)
}

/// The rows are stacks. Sides with different numbers of steps are scaled to the same.
pub fn of_compared_stacks(diff: &Diff) -> Vec<Frame> {
    let scale = |side: usize, time: Total| match diff.judged_steps.zip(diff.runs[side].step_count) {
        Some((judged, recorded @ 1..)) => time * judged as Total / recorded as Total,
        _ => time,
    };
    let mut rows = Vec::from_iter(diff.rows.iter().filter(|row| row.key.kind != Some(Kind::Instance)));
    rows.sort_by_key(|row| row.key.stack.as_ref().map(Stack::text_len));
    let mut callers = Callers::default();
    let frame_of = |(position, row): (usize, &diff::Row)| {
        let [before, times] = [0, 1].map(|side| {
            let time = scale(side, row.ends()[side].exclusive_ns);
            if row.is_waiting { [0, time] } else { [time, 0] }
        });
        Frame {
            caller: callers.add(position, row.key.stack.as_ref(), &row.key.name),
            name: row.key.name.clone(),
            domain: row.key.domain.clone(),
            kind: row.key.kind,
            times,
            before,
            ..Frame::default()
        }
    };
    heaviest(rows.into_iter().enumerate().map(frame_of).collect())
}

/// What is left out is added up below the nearest caller that stays, so every total holds.
fn heaviest(frames: Vec<Frame>) -> Vec<Frame> {
    if frames.len() <= MOST_FRAMES {
        return frames;
    }
    let mut weights =
        Vec::from_iter(frames.iter().map(|frame| frame.times.iter().chain(&frame.before).sum::<Total>()));
    for (position, frame) in frames.iter().enumerate().rev() {
        if let Some(caller) = frame.caller {
            weights[caller] += weights[position];
        }
    }
    let least = *weights.clone().select_nth_unstable_by_key(MOST_FRAMES, |&weight| Reverse(weight)).1;
    let mut kept = Vec::<Frame>::new();
    // By old position: its own new one, or that of its nearest caller that stays.
    let mut places = Vec::<Option<usize>>::new();
    let mut rests = FxHashMap::default();
    for (frame, weight) in frames.into_iter().zip(weights) {
        let caller = frame.caller.and_then(|caller| places[caller]);
        if weight > least {
            places.push(Some(kept.len()));
            kept.push(Frame { caller, ..frame });
            continue;
        }
        places.push(caller);
        let rest = *rests.entry(caller).or_insert_with(|| {
            kept.push(Frame { caller, name: SMALLER.into(), ..Frame::default() });
            kept.len() - 1
        });
        for which in 0..2 {
            kept[rest].times[which] += frame.times[which];
            kept[rest].before[which] += frame.before[which];
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_that_are_left_out_keep_their_time_below_their_caller() {
        let frame = |caller, time| Frame { caller, times: [time, 1], ..Frame::default() };
        let light = (0..2 * MOST_FRAMES).map(|_| frame(Some(1), 2));
        let kept = heaviest([frame(None, 7), frame(Some(0), 9)].into_iter().chain(light).collect());
        let rest = MOST_FRAMES as Total * 2;
        let found = Vec::from_iter(kept.iter().map(|frame| (frame.caller, frame.times)));
        assert_eq!(found, [(None, [7, 1]), (Some(0), [9, 1]), (Some(1), [2 * rest, rest])]);
    }
}
