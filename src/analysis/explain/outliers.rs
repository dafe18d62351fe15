//! Steady steps that take much longer than the others, and what the path does in them that it does not do as a rule.

use rustc_hash::FxHashMap;

use super::case::Case;
use super::commands::window_flags;
use super::result::Finding;
use super::topics::longest_first;
use crate::analysis::intervals::Union;
use crate::analysis::path::NameId;
use crate::analysis::steps::Step;
use crate::median::median;
use crate::units::counted;

/// Fewer steps do not say what is usual.
const FEWEST_ALIKE: usize = 3;

pub fn finding(case: &Case) -> Option<Finding> {
    const MOST_SHOWN: usize = 3;
    let steps = &case.steady.as_ref()?.steps;
    let excess = |step: &Step| step.period_ns - step.usual_period_ns;
    // A server's step is rightly slower if it has more tokens.
    let usual_tokens = |step: &Step| {
        let alike = steps.iter().filter(|other| other.phase == step.phase);
        median(&mut Vec::from_iter(alike.filter_map(|other| other.tokens?.try_into().ok())))
    };
    let worst = steps.iter().filter(|step| step.is_outlier).max_by_key(|step| excess(step))?;
    let most_tokens = usual_tokens(worst) as u64 / 10 * 11 + 1;
    let alike =
        Vec::from_iter(steps.iter().filter(|step| {
            step.phase == worst.phase && step.tokens.is_none_or(|tokens| tokens <= most_tokens)
        }));
    let is_slow = |step: &Step| step.is_outlier && excess(step) > 0;
    let mut slow = Vec::from_iter(alike.iter().copied().filter(|step| is_slow(step)));
    slow.sort_by_key(|step| -excess(step));
    let usual_count = alike.len() - slow.len();
    let time_ns =
        Union::from_iter(slow.iter().map(|step| (step.end_ns - excess(step), step.end_ns))).length();
    // Where steps run side by side, the others go on during a slow one, so the run may be no longer for it.
    let periods: i64 = steps.iter().fold(0, |sum, step| sum.saturating_add(step.period_ns));
    let covered = Union::from_iter(steps.iter().map(|step| (step.period().from, step.end_ns))).length();
    let gain_ns = (periods - covered <= covered / 100).then_some(time_ns);
    if usual_count < FEWEST_ALIKE || !case.matters(time_ns) {
        return None;
    }

    // By name and rank: the path's time in slow steps, less what as many usual steps have.
    let weight = slow.len() as f64 / usual_count as f64;
    let mut by_name = FxHashMap::<NameId, f64>::default();
    let mut by_rank = FxHashMap::<u32, f64>::default();
    for piece in case.study.pieces() {
        let later = &alike[alike.partition_point(|step| step.end_ns <= piece.time.from)..];
        for step in later.iter().take_while(|step| step.period().from < piece.time.to) {
            let time = (step.period().clamp(piece.time.to) - step.period().clamp(piece.time.from)) as f64;
            let more = if is_slow(step) { time } else { -weight * time };
            *by_name.entry(piece.name).or_default() += more;
            if let Some(span) = piece.span {
                *by_rank.entry(case.rank_of(span)).or_default() += more;
            }
        }
    }
    let mut names = longest_first(by_name.into_iter().map(|(name, time)| (name, time as i64)));
    names.retain(|&(_, time)| time > time_ns / 20);
    let ranks = longest_first(by_rank.into_iter().map(|(rank, time)| (rank, time as i64)));
    let listed = slow
        .iter()
        .take(MOST_SHOWN)
        .map(|step| format!("step {} takes {}", step.index, case.time(step.period_ns)));
    let periods = format!(
        "The usual step takes {}, but {}.",
        case.time(worst.usual_period_ns),
        Vec::from_iter(listed).join(", ")
    );
    let differences = (!names.is_empty()).then(|| case.leading("More than usual", &names));
    let rows = names.iter().map(|&(name, _)| &case.study.path.names[name]);
    let period = slow[0].period();
    let last_ones = &alike[usual_count..];
    let advice = match slow.len() >= FEWEST_ALIKE && last_ones.iter().all(|step| is_slow(step)) {
        true => format!(
            "All steps from step {} on are slow. Look for what changed then, such as clock rates, another job or the inputs.",
            last_ones[0].index
        ),
        false => "Do that work less often, or beside the steps.".into(),
    };
    Some(Finding {
        code: "outlier-steps".into(),
        message: format!(
            "Outliers among the steps take {} more than usual, in {}.",
            case.amount(time_ns),
            counted(slow.len() as u64, "step")
        ),
        time_ns,
        gain_ns,
        gain_low_ns: gain_ns,
        gain_high_ns: gain_ns,
        names: rows.filter(|row| row.kind.is_some()).map(|row| row.name.clone()).collect(),
        ranks: ranks.into_iter().filter(|&(_, time)| time > time_ns / 10).map(|(rank, _)| rank).collect(),
        start_ns: period.from,
        end_ns: period.to,
        assumption: "if they were as usual".into(),
        evidence: [periods].into_iter().chain(differences).collect(),
        advice,
        next: case.commands.of_whole("critical-path", &window_flags(period, case.state.unit())),
    })
}
