//! Which spans are the steps.

use std::collections::BTreeMap;

use super::found::{Details, Found, Timing};
use super::periods;
use crate::analysis::Total;
use crate::analysis::idle::active_extent;
use crate::meaning::{ServingStep, Vocabulary};
use crate::state::tables::Label;
use crate::state::{IdVec, Kind, LabelId, Meaning, Part, SpanId, StepSign};
use crate::{Error, Result};

/// The spans of one name, or of one server's names, by rank and time.
pub struct Instances<'a> {
    name: &'a str,
    sign: Option<StepSign>,
    pub spans: Vec<(u32, SpanId)>,
}

impl Instances<'_> {
    /// With their own times alone.
    pub fn steps(&self, part: &Part) -> Vec<Timing> {
        let step = |&(rank, span): &(u32, SpanId)| {
            let [start_ns, end_ns] = part.times(span);
            Timing { rank, start_ns, end_ns, duration_ns: part.spans.duration(span), ..Timing::default() }
        };
        self.spans.iter().map(step).collect()
    }

    fn total(&self, part: &Part) -> Total {
        self.spans.iter().map(|&(_, span)| Total::from(part.spans.duration(span))).sum()
    }

    /// Whether a name that merely sounds like a step's is one.
    fn behave_as_steps(&self, part: &Part, run_length: i64) -> bool {
        let of_rank = self.spans.chunk_by(|a, b| a.0 == b.0).next().unwrap_or_default();
        let &[(_, first), .., (_, last)] = of_rank else { return false };
        let total: Total = of_rank.iter().map(|&(_, span)| Total::from(part.spans.duration(span))).sum();
        // An optimizer's step comes once in each, but leaves most of the time uncovered.
        let fill_their_time =
            2 * total > Total::from(part.spans.end[last]) - Total::from(part.spans.start[first]);
        // A helper covers little of the run. A range that the user named may follow a long start-up.
        let one_in = if part.kind_of(first) == Kind::Range { 100 } else { 10 };
        fill_their_time && total * one_in > Total::from(run_length)
    }
}

/// Those of each name that is `wanted`. That is told the label too, and its meaning.
pub fn instances(part: &Part, wanted: impl Fn(&str, Label, Meaning) -> bool) -> Vec<Instances<'_>> {
    let mut slots: BTreeMap<&str, usize> = BTreeMap::new();
    let mut found = Vec::new();
    let slot_of = |(label, &meaning): (Label, &Meaning)| {
        let name = part.string(label.name);
        let name = meaning.step.and_then(|_| ServingStep::of(name)).map_or(name, |step| step.family);
        if label.kind == Kind::Overlay || !wanted(name, label, meaning) {
            return None;
        }
        let slot = *slots.entry(name).or_insert(found.len());
        if slot == found.len() {
            found.push(Instances { name, sign: meaning.step, spans: Vec::new() });
        }
        Some(slot)
    };
    let slot_of: IdVec<LabelId, Option<usize>> =
        part.labels.rows().zip(&*part.meanings).map(slot_of).collect();
    for track in part.tracks.ids().filter(|_| !slots.is_empty()) {
        for span in part.tracks.spans(track) {
            if let Some(slot) = slot_of[part.spans.label[span]] {
                found[slot].spans.push((part.rank_of(track), span));
            }
        }
    }
    found.retain(|named| !named.spans.is_empty());
    found.sort_by_key(|named| named.name);
    for named in &mut found {
        named.spans.sort_by_key(|&(rank, span)| (rank, part.spans.start[span]));
    }
    found
}

/// Finds steps part by part. The first part that has a likely name decides it.
pub struct StepFinder {
    name: Option<String>,
    /// The user's name for them.
    asked: Option<String>,
    found: Vec<Timing>,
    details: Vec<Details>,
    lacks_device_work: bool,
}

impl StepFinder {
    pub fn new(vocabulary: &Vocabulary) -> StepFinder {
        StepFinder {
            name: None,
            asked: vocabulary.step.clone(),
            found: Vec::new(),
            details: Vec::new(),
            lacks_device_work: false,
        }
    }

    /// Returns the part's steps.
    pub fn add(&mut self, part: &Part) -> &[Timing] {
        let mut candidates = instances(part, |name, _, meaning| {
            meaning.step.is_some() && self.name.as_ref().is_none_or(|chosen| chosen == name)
        });
        if self.name.is_none()
            && candidates.iter().all(|named| named.sign < Some(StepSign::Certain))
            && !candidates.is_empty()
        {
            let run_length = active_extent(part).map_or(0, |extent| extent.length());
            candidates.retain(|named| named.behave_as_steps(part, run_length));
        }
        let known = self.found.len();
        self.lacks_device_work |= part.header.lacks_device_work();
        if let Some(named) = candidates.into_iter().max_by_key(|named| (named.sign, named.total(part))) {
            self.name = Some(named.name.into());
            let mut steps = named.steps(part);
            periods::measure(part, &named.spans, &mut steps, &mut self.details);
            if known == 0 { self.found = steps } else { self.found.extend(steps) }
        }
        &self.found[known..]
    }

    pub fn finish(self) -> Result<Option<Found>> {
        let StepFinder { name: Some(name), found: mut timings, details, lacks_device_work, .. } = self else {
            return self.asked.map_or(Ok(None), |asked| Err(Error::no_such_span("--step", &asked)));
        };
        timings.sort_by_key(|step| (step.rank, step.start_ns));
        Ok(Some(Found { name, timings, details, are_periods_sure: !lacks_device_work }))
    }
}
