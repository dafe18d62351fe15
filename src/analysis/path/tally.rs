//! Adds up the steps of a path as they come, and keeps as much of them as was asked for.

use super::fold::Folder;
use super::result::{Detail, NameId, Reason, Row, Step, StepTotals};
use crate::state::{IdVec, Kind, Window};

pub struct Tally {
    pub totals: StepTotals,
    pub by_name: IdVec<NameId, i64>,
    pub by_reason: [i64; Reason::ALL.len()],
    pub earliest: Option<Step>,
    pub folder: Option<Folder>,
    /// From the last to the first.
    pub steps: Option<Vec<Step>>,
    is_on_device: IdVec<NameId, bool>,
}

impl Tally {
    pub fn new(names: &IdVec<NameId, Row>, window: Window, detail: Detail) -> Tally {
        Tally {
            totals: StepTotals::default(),
            by_name: IdVec::zeroed(names.len()),
            by_reason: Default::default(),
            earliest: None,
            folder: if let Detail::Lines(most) | Detail::StepsAndLines(most) = detail {
                Some(Folder::new(window.length(), most))
            } else {
                None
            },
            steps: matches!(detail, Detail::Steps | Detail::StepsAndLines(_)).then(Vec::new),
            is_on_device: names.iter().map(|row| row.kind.is_some_and(Kind::is_device_work)).collect(),
        }
    }

    #[inline]
    pub fn add_earlier(&mut self, step: Step, rank: Option<u32>) {
        let totals = &mut self.totals;
        totals.count += 1;
        totals.has_inferred |= step.is_inferred;
        if let Some(rank) = rank.filter(|_| step.reason != Reason::Unrecorded) {
            *totals.by_rank.entry(rank).or_default() += step.length();
        }
        if step.reason == Reason::Work {
            *if self.is_on_device[step.name()] {
                &mut totals.on_device_ns
            } else {
                &mut totals.on_host_ns
            } += step.length();
        }
        self.by_name[step.name()] += step.length();
        self.by_reason[step.reason as usize] += step.length();
        self.earliest = Some(step);
        if let Some(folder) = &mut self.folder {
            folder.add_earlier(step, rank);
        }
        if let Some(steps) = &mut self.steps {
            steps.push(step);
        }
    }
}
