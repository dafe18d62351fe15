//! The steps of a training loop or solver, and which of them stand out.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Total;
use crate::meaning::Vocabulary;
use crate::median::median;
use crate::state::tables::Label;
use crate::state::{IdVec, Kind, LabelId, Meaning, Part, StepSign};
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

/// The spans of one name, by rank and time.
pub(super) struct Instances<'a> {
    name: &'a str,
    sign: Option<StepSign>,
    pub steps: Vec<Step>,
}

/// Those of each name that is `wanted`.
pub(super) fn instances(part: &Part, wanted: impl Fn(&str, Meaning) -> bool) -> Vec<Instances<'_>> {
    let mut slots: BTreeMap<&str, usize> = BTreeMap::new();
    let mut found = Vec::new();
    let slot_of = |(label, &meaning): (Label, &Meaning)| {
        let name = part.string(label.name);
        if label.kind == Kind::Overlay || !wanted(name, meaning) {
            return None;
        }
        let slot = *slots.entry(name).or_insert(found.len());
        if slot == found.len() {
            found.push(Instances { name, sign: meaning.step, steps: Vec::new() });
        }
        Some(slot)
    };
    let slot_of: IdVec<LabelId, Option<usize>> =
        part.labels.rows().zip(&*part.meanings).map(slot_of).collect();
    for track in part.tracks.ids().filter(|_| !slots.is_empty()) {
        for span in part.tracks.spans(track) {
            if let Some(slot) = slot_of[part.spans.label[span]] {
                let start_ns = part.run_time(part.spans.start[span]);
                let duration_ns = part.spans.duration(span);
                found[slot].steps.push(Step {
                    rank: part.rank_of(track),
                    start_ns,
                    duration_ns,
                    ..Step::default()
                });
            }
        }
    }
    found.retain(|named| !named.steps.is_empty());
    found.sort_by_key(|named| named.name);
    for named in &mut found {
        named.steps.sort_by_key(|step| (step.rank, step.start_ns));
    }
    found
}

/// Finds steps part by part. The first part that has a likely name decides it.
pub(super) struct StepFinder {
    name: Option<String>,
    /// The user's name for them.
    asked: Option<String>,
    found: Vec<Step>,
}

impl StepFinder {
    pub fn new(vocabulary: &Vocabulary) -> StepFinder {
        StepFinder { name: None, asked: vocabulary.step.clone(), found: Vec::new() }
    }

    /// Returns the part's steps.
    pub fn add(&mut self, part: &Part) -> &[Step] {
        let candidates = instances(part, |name, meaning| {
            self.name.as_ref().map_or(meaning.step.is_some(), |chosen| chosen == name)
        });
        let total = |steps: &[Step]| steps.iter().map(|step| Total::from(step.duration_ns)).sum::<Total>();
        // An optimizer's step comes once in each, but leaves most of the time uncovered.
        let fill_their_time = |steps: &[Step]| {
            let steps = steps.chunk_by(|a, b| a.rank == b.rank).next().unwrap_or_default();
            matches!(steps, [first, .., last] if 2 * total(steps) > Total::from(last.start_ns - first.start_ns) + Total::from(last.duration_ns))
        };
        let sound = candidates.into_iter().filter(|named| {
            self.name.is_some() || named.sign == Some(StepSign::Certain) || fill_their_time(&named.steps)
        });
        let known = self.found.len();
        if let Some(Instances { name, steps, .. }) =
            sound.max_by_key(|named| (named.sign, total(&named.steps)))
        {
            self.name = Some(name.into());
            if known == 0 { self.found = steps } else { self.found.extend(steps) }
        }
        &self.found[known..]
    }

    pub fn finish(self) -> Result<Option<Steps>> {
        let StepFinder { name: Some(name), found: mut rows, .. } = self else {
            return self.asked.map_or(Ok(None), |asked| Err(Error::no_such_span("--step", &asked)));
        };
        rows.sort_by_key(|step| (step.rank, step.start_ns));
        for of_rank in rows.chunk_by_mut(|a, b| a.rank == b.rank) {
            for (step, index) in of_rank.iter_mut().zip(0..) {
                step.index = index;
            }
        }
        let mut numbers: Vec<i64> = rows.iter().map(|step| step.duration_ns).collect();
        let median_ns = median(&mut numbers);
        for duration in &mut numbers {
            *duration = (*duration - median_ns).abs();
        }
        // Five median deviations are about 3.4 standard ones. Very steady steps need a floor as well.
        let tolerance = median(&mut numbers).saturating_mul(5).max(median_ns / 10);
        for step in &mut rows {
            step.is_outlier = (step.duration_ns - median_ns).abs() > tolerance;
        }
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
