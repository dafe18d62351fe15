//! From intervals to verdicts, and from those to a gate.

use serde::Serialize;

use super::estimate::Evidence;
use crate::analysis::Total;

/// The chance that a comparison of equal programs calls anything that counts.
pub const RISK: f64 = 0.05;
/// Single runs cannot show how a whole run drifts against the next, so this share is allowed for it.
pub const DRIFT: f64 = 0.05;
/// A change of less than this share of the run is not called from single runs, and is no cause for doubt.
pub const NEGLIGIBLE: f64 = 0.01;
/// Without a gate, an interval within this share of the base means no change.
pub const SAME: f64 = 0.05;

/// In order of precedence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Unchanged,
    #[default]
    Inconclusive,
    Faster,
    Slower,
    NotComparable,
}

impl Verdict {
    pub fn is_called(self) -> bool {
        matches!(self, Verdict::Slower | Verdict::Faster)
    }

    pub fn as_str(self) -> &'static str {
        ["unchanged", "inconclusive", "faster", "slower", "not-comparable"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gate {
    /// A share of a row's own time, or for a new row of the run's.
    pub fail_above: Option<f64>,
    /// Smaller rows do not count for the whole comparison.
    pub min_share: f64,
}

impl Default for Gate {
    fn default() -> Self {
        Gate { fail_above: None, min_share: 0.01 }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// As a share of the base; `None` if that is zero.
    pub change: Option<f64>,
    pub interval: Option<Interval>,
    pub fails_gate: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Interval {
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub low_ns: Total,
    pub high_ns: Total,
}

/// How one quantity is judged.
#[derive(Clone, Copy)]
pub struct Standard {
    pub risk: f64,
    pub allowance: f64,
    /// The time of all that is compared.
    pub whole: f64,
    /// The share of that which is no change to speak of.
    pub negligible: f64,
    pub fail_above: Option<f64>,
    /// What had no more time than this is new, and the gate weighs it against the whole.
    pub new_below: f64,
}

impl Standard {
    pub fn judge(self, evidence: &Evidence) -> Judgement {
        let before = evidence.base.mean();
        let delta = evidence.delta();
        let negligible = self.negligible * self.whole;
        let is_single = evidence.is_single();
        let bounds = evidence.interval(self.risk, self.allowance);
        let verdict = match bounds {
            _ if is_single && (delta == 0.0 || delta.abs() < negligible) => Verdict::Unchanged,
            Some([low, _]) if low > 0.0 => Verdict::Slower,
            Some([_, high]) if high < 0.0 => Verdict::Faster,
            Some([low, high])
                if high.max(-low) <= negligible.max(self.fail_above.unwrap_or(SAME) * before) =>
            {
                Verdict::Unchanged
            }
            _ => Verdict::Inconclusive,
        };
        let limit =
            self.fail_above.map(|share| share * if before > self.new_below { before } else { self.whole });
        let relative = |change: f64| (before > 0.0).then(|| change / before);
        Judgement {
            verdict,
            change: relative(delta),
            interval: bounds.map(|[low, high]| Interval {
                low: relative(low),
                high: relative(high),
                low_ns: low.round() as Total,
                high_ns: high.round() as Total,
            }),
            fails_gate: verdict == Verdict::Slower
                && bounds.zip(limit).is_some_and(|([low, _], limit)| low > limit),
        }
    }
}
