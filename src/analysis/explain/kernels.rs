//! What is wrong with the device's own work: operators far below their roofline, and kernels that could be fused.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::case::{Case, share};
use super::result::Finding;
use super::topics::{Cause, Tally, Topic, longest_first};
use crate::Result;
use crate::analysis::bound::Bound;
use crate::analysis::operators::{Basis, GivenPeaks, Limit, Operator, Table};
use crate::analysis::path::Piece;
use crate::meaning::{WorkClass, title};
use crate::state::{Note, SpanRef, numbered};

/// An operator is far below its roofline under this share of it. Tuned kernels reach the second share and more.
const FAR_BELOW: f64 = 0.25;
const ATTAINABLE: f64 = 0.6;

/// A shorter kernel spends about as long starting and draining as working, so no roofline applies to it.
const SHORT_KERNEL_NS: i64 = 10_000;
/// The same for a call, which may have several kernels.
const SHORT_CALL_NS: i128 = 20_000;

/// What fusing is taken to leave of the time.
const FUSED_PERCENT: u8 = 50;
/// Every model has some light or short kernels, so they are a finding only from this percentage of the path.
const MANY_KERNELS_PERCENT: i64 = 25;

#[derive(Default)]
pub struct Kernels {
    rows: Vec<Operator>,
    /// By piece of work in the window: its row and its class.
    places: FxHashMap<SpanRef, (u32, WorkClass)>,
    /// The path's time on the device.
    by_row: BTreeMap<u32, i64>,
    by_class: BTreeMap<WorkClass, i64>,
    /// What the operators lack for a roofline.
    pub notes: Vec<Note>,
}

/// How many percent of its time an operator would take if it were tuned. `None` unless it is far below its roofline.
fn tuned_percent(row: &Operator) -> Option<u8> {
    let share = row.peak_share.filter(|&share| share < FAR_BELOW)?;
    (row.gpu_ns >= SHORT_CALL_NS * i128::from(row.count)).then(|| (100.0 * share / ATTAINABLE).ceil() as u8)
}

impl Kernels {
    pub fn of(case: &Case, peaks: GivenPeaks) -> Result<Kernels> {
        let mut table = Table::new(peaks);
        let mut kernels = Kernels::default();
        let state = case.state.with_window(case.window());
        for (id, part) in numbered(case.parts()) {
            table.add(case.origins(id), state.time_selected(part), |work, row, class| {
                kernels.places.insert(SpanRef::new(id, work), (row as u32, class));
            })?;
        }
        kernels.notes = table.notes();
        kernels.rows = table.finish().0;
        for piece in case.study.pieces().filter(|piece| piece.bound == Bound::Device && !piece.is_gap) {
            if let Some(&(row, class)) = piece.span.and_then(|work| kernels.places.get(&work)) {
                *kernels.by_row.entry(row).or_default() += piece.time.length();
                *kernels.by_class.entry(class).or_default() += piece.time.length();
            }
        }
        Ok(kernels)
    }

    #[inline]
    pub fn cause_of(&self, case: &Case, piece: &Piece) -> Option<Cause> {
        let work = piece.span?;
        let &(row, class) = self.places.get(&work)?;
        match tuned_percent(&self.rows[row as usize]) {
            _ if case.parts()[work.part].spans.duration(work.span) < SHORT_KERNEL_NS => {
                Some((Topic::ShortKernels, FUSED_PERCENT))
            }
            _ if piece.is_gap => None,
            Some(percent) => Some((Topic::BelowRoofline, percent)),
            None => class.is_light().then_some((Topic::LightKernels, FUSED_PERCENT)),
        }
    }

    /// Such as `led by GEMM (60%)`.
    pub fn leader(&self, case: &Case) -> Option<String> {
        let (class, time) = *longest_first(self.by_class.clone()).first()?;
        let (name, time) = match class {
            WorkClass::Other => self.operators(|_| true).into_iter().next()?,
            WorkClass::Gemm => ("GEMM".into(), time),
            _ => (format!("{class} kernels"), time),
        };
        Some(format!("led by {} ({})", title(&name, "", None), share(time, case.length())))
    }

    /// If much of the path is in work that was launched before the capture began.
    pub fn caveat(&self, case: &Case) -> Option<String> {
        let time = self.operators(|row| row.basis == Basis::Unlaunched).iter().map(|&(_, time)| time).sum();
        case.matters(time).then(|| {
            format!("{} is GPU work without a recorded launch, perhaps an earlier step's; --from leaves that out.", case.amount(time))
        })
    }

    /// By name, with their time on the path.
    fn operators(&self, is_wanted: impl Fn(&Operator) -> bool) -> Vec<(String, i64)> {
        let mut times = BTreeMap::<String, i64>::new();
        for (&row, &time) in self.by_row.iter().filter(|&(&row, _)| is_wanted(&self.rows[row as usize])) {
            *times.entry(self.rows[row as usize].name.clone()).or_default() += time;
        }
        longest_first(times)
    }

    pub fn below_roofline(&self, case: &Case, tally: &Tally) -> Finding {
        const MOST_SHOWN: usize = 2;
        let slow = longest_first(self.by_row.clone())
            .into_iter()
            .map(|(row, time)| (&self.rows[row as usize], time));
        let describe = |(row, time): (&Operator, i64)| {
            let peak = if row.limit == Some(Limit::Compute) { "arithmetic" } else { "bandwidth" };
            format!(
                "{} {} takes {}, at {:.0}% of the peak {peak}.",
                row.name,
                row.shapes_text(),
                case.time(time),
                100.0 * row.peak_share.unwrap_or(0.0)
            )
        };
        let names = self.operators(|row| tuned_percent(row).is_some());
        Finding {
            message: format!("Operators far below their roofline take {}.", case.amount(tally.time)),
            names: names.into_iter().map(|(name, _)| name).collect(),
            assumption: format!("at {:.0}% of the peak", 100.0 * ATTAINABLE),
            evidence: slow.filter(|(row, _)| tuned_percent(row).is_some()).take(MOST_SHOWN).map(describe).collect(),
            advice: "Try sizes that are multiples of 64, contiguous inputs, or another kernel for these operators.".into(),
            next: case.commands.summarize_by("op"),
            ..tally.finding(case, "below-roofline")
        }
    }

    pub fn light(&self, case: &Case, tally: &Tally) -> Option<Finding> {
        const MOST_NAMED: usize = 3;
        let mut operators = self.operators(|row| {
            row.class.is_light() && row.basis != Basis::Unlaunched && tuned_percent(row).is_none()
        });
        operators.truncate(MOST_NAMED);
        let named =
            operators.iter().map(|(name, time)| format!("{} {}", title(name, "", None), case.time(*time)));
        are_many(case, tally).then(|| Finding {
            message: format!(
                "Elementwise, normalisation and reduction kernels, which mostly move memory, take {}.",
                case.amount(tally.time)
            ),
            assumption: "if fusing halved it".into(),
            evidence: Vec::from_iter(
                (!operators.is_empty()).then(|| format!("Led by {}.", Vec::from_iter(named).join(", "))),
            ),
            names: operators.iter().map(|(name, _)| name.clone()).collect(),
            advice: "Fuse them with a compiler or with fused kernels, or use a narrower type.".into(),
            next: case.commands.summarize_by("class"),
            ..tally.finding(case, "unfused-kernels")
        })
    }

    pub fn short(case: &Case, tally: &Tally) -> Option<Finding> {
        are_many(case, tally).then(|| Finding {
            message: format!(
                "Kernels of under {} us take {}, with the gaps before them.",
                SHORT_KERNEL_NS / 1000,
                case.amount(tally.time)
            ),
            assumption: "if fusing halved it".into(),
            evidence: vec![case.leading("Most of it", &tally.names())],
            advice: "Fuse them, or give each more work with a larger batch.".into(),
            next: case.commands.of("summarize", " --kind kernel"),
            ..tally.finding(case, "short-kernels")
        })
    }
}

fn are_many(case: &Case, tally: &Tally) -> bool {
    tally.time / MANY_KERNELS_PERCENT >= case.length() / 100
}
