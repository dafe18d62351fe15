//! The steps of a training loop or solver, and which of them stand out.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Total;
use super::spread::median;
use crate::state::{Kind, Part};
use crate::{Error, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Steps {
    pub name: String,
    pub count: u64,
    pub median_ns: i64,
    pub outlier_count: u64,
    /// By rank and time.
    pub rows: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub rank: u32,
    /// As `--within` counts.
    pub index: u64,
    pub start_ns: i64,
    pub duration_ns: i64,
    pub is_outlier: bool,
}

/// How surely a name stands for a step; 0 for not at all.
fn likelihood(name: &str) -> u8 {
    let name = name.trim_end_matches(|last: char| !last.is_alphabetic()).as_bytes();
    let ends_in = |word: &&str| {
        name.len() >= word.len() && name[name.len() - word.len()..].eq_ignore_ascii_case(word.as_bytes())
    };
    let words: [&[&str]; 3] = [&["epoch"], &["step", "iteration", "iter"], &["ProfilerStep"]];
    words.iter().rposition(|words| words.iter().any(ends_in)).map_or(0, |position| position as u8 + 1)
}

/// The spans of each name that is `wanted`, by rank and time.
pub(super) fn instances(part: &Part, wanted: impl Fn(&str, Kind) -> bool) -> BTreeMap<&str, Vec<Step>> {
    let mut slots: BTreeMap<&str, usize> = BTreeMap::new();
    let slot_of = |label: crate::state::part::Label| {
        let name = part.string(label.name);
        let kind = Kind::from_code(label.kind);
        let next = slots.len();
        (kind != Kind::Overlay && wanted(name, kind)).then(|| *slots.entry(name).or_insert(next))
    };
    let slot_of: Vec<Option<usize>> = part.labels.rows().map(slot_of).collect();
    let mut found = vec![Vec::new(); slots.len()];
    for track in (0..part.tracks.len()).filter(|_| !slots.is_empty()) {
        for span in part.tracks.spans(track) {
            if let Some(slot) = slot_of[part.spans.label[span] as usize] {
                let start_ns = part.run_time(part.spans.start[span]);
                let duration_ns = part.spans.duration(span);
                found[slot].push(Step {
                    rank: part.rank_of(track),
                    start_ns,
                    duration_ns,
                    ..Step::default()
                });
            }
        }
    }
    found.iter_mut().for_each(|steps| steps.sort_by_key(|step| (step.rank, step.start_ns)));
    slots
        .into_iter()
        .map(|(name, slot)| (name, std::mem::take(&mut found[slot])))
        .filter(|named| !named.1.is_empty())
        .collect()
}

/// Finds steps part by part. Unless a name is given, the first part that has a likely one decides it.
pub(super) struct StepFinder {
    name: Option<String>,
    found: Vec<Step>,
}

impl StepFinder {
    pub fn new(name: Option<&str>) -> StepFinder {
        StepFinder { name: name.map(String::from), found: Vec::new() }
    }

    /// Returns the part's steps.
    pub fn add(&mut self, part: &Part) -> &[Step] {
        let is_likely =
            |name: &str, kind| matches!(kind, Kind::Range | Kind::Op | Kind::Task) && likelihood(name) > 0;
        let candidates = instances(part, |name, kind| {
            self.name.as_ref().map_or(is_likely(name, kind), |chosen| chosen == name)
        });
        let total = |steps: &[Step]| steps.iter().map(|step| Total::from(step.duration_ns)).sum::<Total>();
        // An optimizer's step comes once in each, but leaves most of the time uncovered.
        let fill_their_time = |steps: &[Step]| {
            let steps = steps.chunk_by(|a, b| a.rank == b.rank).next().unwrap_or_default();
            matches!(steps, [first, .., last] if 2 * total(steps) > Total::from(last.start_ns - first.start_ns) + Total::from(last.duration_ns))
        };
        let sound = candidates
            .into_iter()
            .filter(|(name, steps)| self.name.is_some() || likelihood(name) == 3 || fill_their_time(steps));
        let known = self.found.len();
        if let Some((name, steps)) = sound.max_by_key(|(name, steps)| (likelihood(name), total(steps))) {
            self.name = Some(name.into());
            if known == 0 { self.found = steps } else { self.found.extend(steps) }
        }
        &self.found[known..]
    }

    pub fn finish(self) -> Result<Option<Steps>> {
        let StepFinder { name: Some(name), found: mut rows } = self else { return Ok(None) };
        if rows.is_empty() {
            return Err(Error::no_such_span("--step", &name));
        }
        rows.sort_by_key(|step| (step.rank, step.start_ns));
        for of_rank in rows.chunk_by_mut(|a, b| a.rank == b.rank) {
            of_rank.iter_mut().zip(0..).for_each(|(step, index)| step.index = index);
        }
        let mut numbers: Vec<i64> = rows.iter().map(|step| step.duration_ns).collect();
        let median_ns = median(&mut numbers);
        numbers.iter_mut().for_each(|duration| *duration = (*duration - median_ns).abs());
        // Five median deviations are about 3.4 standard ones. Very steady steps need a floor as well.
        let tolerance = median(&mut numbers).saturating_mul(5).max(median_ns / 10);
        rows.iter_mut().for_each(|step| step.is_outlier = (step.duration_ns - median_ns).abs() > tolerance);
        let outlier_count = rows.iter().filter(|step| step.is_outlier).count() as u64;
        Ok(Some(Steps { name, count: rows.len() as u64, median_ns, outlier_count, rows }))
    }
}

impl Steps {
    /// If there are more rows than `most`, keeps only outliers, the furthest first.
    pub fn shorten(&mut self, most: usize) {
        if self.rows.len() > most {
            self.rows.retain(|step| step.is_outlier);
            self.rows.sort_by_key(|step| Reverse((step.duration_ns - self.median_ns).abs()));
            self.rows.truncate(most);
        }
    }
}
