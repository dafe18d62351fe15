//! What all rows of a run share: the speed of the machine on which it ran.

use super::estimate::Moments;
use super::footing::{Family, Footed, Speeds};
use crate::state::notes::NoteKind;
use crate::state::{Kind, Note};
use crate::units::signed_percent;

const COMMON_SHIFT: NoteKind = NoteKind::notice("common-shift", "");
const NO_COMMON_SHIFT: NoteKind = NoteKind::notice(
    "no-common-shift",
    "--normalize did nothing, since fewer than three rows of work are in all runs",
);

/// With fewer rows, a change in one cannot be told from a change in all.
const FEWEST_ROWS: usize = 3;
/// A row with less of the time than this is too noisy to tell a speed.
const LEAST_SHARE: f64 = 0.001;
/// A smaller shift is not worth a note, and a row that is this far from it does not share it. Both are in logarithms.
const LEAST_SHIFT: f64 = 0.03;
const FAR: f64 = 0.15;

/// By family, row, side and run: the logarithm of the time, for the rows of work that all runs have.
pub struct Shifts([Vec<Vec<Vec<f64>>>; 2]);

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).map_or(0.0, |&upper| upper.midpoint(values[(values.len() - 1) / 2]))
}

fn mean<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    Moments::of(values.into_iter().copied()).mean
}

impl Shifts {
    pub fn of(sides: &[Footed]) -> Shifts {
        let first = sides[0].runs;
        let least = LEAST_SHARE * first.whole() * first.samples[0].divisors[0] as f64;
        let rows = first.samples[0].rows.iter().filter(|row| {
            row.exclusive as f64 >= least
                && !row.is_waiting
                && !row.may_wait
                && row.key.kind != Some(Kind::Instance)
        });
        let mut families = [Vec::new(), Vec::new()];
        for row in rows {
            let logs_of =
                |side: &Footed| Vec::from_iter(side.measured(&row.key).values.into_iter().map(f64::ln));
            let logs = Vec::from_iter(sides.iter().map(logs_of));
            if logs.iter().flatten().all(|log| log.is_finite()) {
                families[Family::of(&row.key) as usize].push(logs);
            }
        }
        Shifts(families.map(|rows| if rows.len() < FEWEST_ROWS { Vec::new() } else { rows }))
    }

    /// Those whose speed is known.
    pub fn families(&self) -> impl Iterator<Item = Family> {
        Family::ALL.into_iter().filter(|&family| !self.0[family as usize].is_empty())
    }

    /// The sides with each run's times divided by its speed, and a note if there is none to tell.
    pub fn normalize<'a>(&self, sides: Vec<Footed<'a>>) -> (Vec<Footed<'a>>, Option<Note>) {
        if self.families().next().is_none() {
            return (sides, Some(NO_COMMON_SHIFT.note(1, None)));
        }
        // The median row tells the speed, so that a few rows that did change leave it alone.
        let usual = self.0.each_ref().map(|rows| Vec::from_iter(rows.iter().map(|logs| mean(&logs[0]))));
        let speeds = |side: usize, run: usize| {
            Speeds([0, 1].map(|family| {
                median(self.0[family].iter().zip(&usual[family]).map(|(logs, usual)| logs[side][run] - usual))
                    .exp()
            }))
        };
        let at_speeds = |(side, footed): (usize, Footed<'a>)| {
            let speeds = (0..footed.runs.samples.len()).map(|run| speeds(side, run)).collect();
            footed.at_speeds(speeds)
        };
        (sides.into_iter().enumerate().map(at_speeds).collect(), None)
    }

    /// By row of a family: its change from the first side to the last.
    fn changes(&self, family: Family) -> Vec<f64> {
        self.0[family as usize].iter().map(|logs| mean(&logs[logs.len() - 1]) - mean(&logs[0])).collect()
    }

    /// A note if so many rows lie far above the median one that the machine's speed may as well be theirs.
    pub fn split(&self) -> Option<Note> {
        let is_split = |family| {
            let changes = self.changes(family);
            let shift = median(changes.iter().copied());
            let above = changes.iter().filter(|&change| change - shift > FAR).count();
            above >= 2 && 3 * above > changes.len()
        };
        let message = "the rows do not move together, so one is called only if it has changed both with and without --normalize";
        self.families().any(is_split).then(|| NO_COMMON_SHIFT.worded(1, message.into()))
    }

    /// As a share, from the first side to the last, with a note. `None` unless three quarters of a family's rows are near it.
    pub fn common(&self, is_normalized: bool) -> Option<(f64, Note)> {
        self.families().find_map(|family| {
            let changes = self.changes(family);
            let shift = median(changes.iter().copied());
            let near = changes.iter().filter(|&change| (change - shift).abs() <= shift.abs() / 2.0).count();
            let whose = match family {
                Family::Device => "the GPU's rows",
                Family::Host if self.families().count() > 1 => "the host's rows",
                Family::Host => "the rows",
            };
            let remedy = if is_normalized {
                "each is judged against that"
            } else {
                "--normalize judges each against that"
            };
            let message = format!(
                "{whose} move together, by {}, as they would on another or a busier machine; {remedy}",
                signed_percent(shift.exp_m1())
            );
            (shift.abs() >= LEAST_SHIFT && 4 * near >= 3 * changes.len())
                .then(|| (shift.exp_m1(), COMMON_SHIFT.worded(1, message)))
        })
    }
}
