//! Shortens a path's steps for reading: short neighbours are joined, and repeats are folded.

use rustc_hash::FxHashMap;

use crate::analysis::path::{CriticalPath, NameId, Step};

const LONGEST_CYCLE: usize = 12;

#[derive(Clone, Copy)]
pub struct Line {
    pub start_ns: i64,
    /// Over all repeats.
    pub time_ns: i64,
    /// A step of the name that has most of the time.
    pub longest: Step,
    pub steps_each: usize,
    pub is_inferred: bool,
    /// Whether a quarter of the time or more has another reason than `longest`.
    pub is_mixed: bool,
    /// The same for another rank.
    pub has_several_ranks: bool,
    pub repeats: usize,
    /// Its position among the lines that repeat together, and how many those are.
    pub place_in_cycle: (usize, usize),
}

/// What counts as short grows until there are at most `most_lines`.
pub fn fold(path: &CriticalPath, most_lines: usize) -> Vec<Line> {
    let steps = &path.steps;
    let length = steps.last().map_or(0, |last| last.end_ns - steps[0].start_ns);
    let mut short = if steps.len() <= most_lines { 0 } else { length / 2000 + 1 };
    loop {
        let is_short = |step: &Step| step.end_ns - step.start_ns < short;
        let lines = fold_repeats(
            path,
            &steps
                .chunk_by(|a, b| is_short(a) && is_short(b))
                .map(|steps| join(path, steps))
                .collect::<Vec<_>>(),
        );
        if lines.len() <= most_lines.max(1) {
            return lines;
        }
        short = short.saturating_add(short / 2 + 1);
    }
}

fn rank_of(path: &CriticalPath, step: &Step) -> Option<u32> {
    path.track_of(step).map(|track| track.rank)
}

fn join(path: &CriticalPath, steps: &[Step]) -> Line {
    let mut times: FxHashMap<NameId, i64> = FxHashMap::default();
    for step in steps {
        *times.entry(step.name()).or_default() += step.end_ns - step.start_ns;
    }
    let longest = *steps
        .iter()
        .max_by_key(|step| (times[&step.name()], step.end_ns - step.start_ns))
        .unwrap_or(&steps[0]);
    let start_ns = steps[0].start_ns;
    let is_inferred = steps.iter().any(|step| step.is_inferred);
    let time_ns = steps[steps.len() - 1].end_ns - start_ns;
    let is_much = |differs: &dyn Fn(&&Step) -> bool| {
        steps.iter().filter(differs).map(|step| step.end_ns - step.start_ns).sum::<i64>() > time_ns / 4
    };
    Line {
        is_mixed: is_much(&|step| step.reason != longest.reason),
        has_several_ranks: is_much(&|step| rank_of(path, step) != rank_of(path, &longest)),
        start_ns,
        time_ns,
        longest,
        steps_each: steps.len(),
        is_inferred,
        repeats: 1,
        place_in_cycle: (0, 1),
    }
}

fn fold_repeats(path: &CriticalPath, mut lines: &[Line]) -> Vec<Line> {
    // Runs of short steps count as alike whatever is in them.
    let likeness = |line: &Line| {
        (line.steps_each == 1)
            .then(|| (line.longest.name(), path.track_of(&line.longest).map(|track| track.part)))
    };
    let mut folded = Vec::new();
    while !lines.is_empty() {
        let repeats_of = |period: usize| {
            lines
                .chunks_exact(period)
                .take_while(|cycle| cycle.iter().map(likeness).eq(lines[..period].iter().map(likeness)))
                .count()
        };
        let cycles = (1..=LONGEST_CYCLE.min(lines.len())).map(|period| (period, repeats_of(period)));
        let (period, repeats) = cycles
            .max_by_key(|&(period, repeats)| (period * (repeats - 1), usize::MAX - period))
            .unwrap_or((1, 1));
        for place in 0..period {
            let alike = || lines[place..period * repeats].iter().step_by(period);
            let time_ns = alike().map(|line| line.time_ns).sum();
            let is_inferred = alike().any(|line| line.is_inferred);
            let longest =
                alike().max_by_key(|line| line.time_ns).map_or(lines[place].longest, |line| line.longest);
            let steps_each = alike().map(|line| line.steps_each).sum::<usize>().div_ceil(repeats);
            folded.push(Line {
                has_several_ranks: alike().any(|line| {
                    line.has_several_ranks || rank_of(path, &line.longest) != rank_of(path, &longest)
                }),
                is_mixed: alike().any(|line| line.is_mixed || line.longest.reason != longest.reason),
                time_ns,
                is_inferred,
                longest,
                steps_each,
                repeats,
                place_in_cycle: (place, period),
                ..lines[place]
            });
        }
        lines = &lines[period * repeats..];
    }
    folded
}
