//! Why two sides cannot be compared.

use rustc_hash::FxHashSet;

use super::runs::Runs;
use super::sample::Sample;
use crate::state::{Kind, NameRule, Rename};

pub fn find(base: &Runs, head: &Runs) -> Option<String> {
    let all = || base.samples.iter().chain(head.samples);
    let graph_share = |side: &Runs| {
        let [graphs, kernels] = side
            .samples
            .iter()
            .fold([0, 0], |sums, run| [sums[0] + run.graph_time, sums[1] + run.kernel_time]);
        (graphs + kernels > 0).then(|| graphs as f64 / (graphs + kernels) as f64)
    };
    let differ_in_graphs =
        graph_share(base).zip(graph_share(head)).is_some_and(|(a, b)| a.min(b) == 0.0 && a.max(b) > 0.1);
    let kinds = || all().flat_map(|run| &run.rows).map(|row| row.key.kind);
    let kernels = || all().filter_map(|run| run.kernel.as_ref());
    let has_common_row =
        || (0..base.samples.len()).any(|run| head.samples.iter().any(|other| base.shares_a_row(run, other)));
    let has_device_work = all().any(Sample::has_gpu_work);
    let what = if kinds().all(|kind| kind.is_none()) { "rank" } else { "name" };
    Some(if all().any(|run| run.unit != base.samples[0].unit) {
        "one run counts cycles, and another nanoseconds".into()
    } else if let Some(flaw) = all().find_map(|run| flaw(run, has_device_work)) {
        flaw
    } else if let Some(reason) = unshared_selection(&Vec::from_iter(all())) {
        reason
    } else if let Some((with, without)) =
        all().find(|run| shows_much_gpu_work(run)).zip(all().find(|run| !run.has_gpu_work()))
    {
        format!(
            "{} has no record of GPU work, and {} has; --kind op,range compares the hosts alone",
            title(without),
            title(with)
        )
    } else if kernels().any(|kernel| kernel.waves == 0) {
        "a thread trace has no waves".into()
    } else if kernels().any(|kernel| kernel.is_unrelated) {
        "the kernels have different names, and little code in common".into()
    } else if !has_common_row() {
        format!("the runs have no {what} in common")
    } else if let Some(run) = stranger([base, head]) {
        format!("{} has no {what} in common with other runs", title(run))
    } else if let Some(run) = [base, head].into_iter().find_map(|side| odd_repeat(side.samples)) {
        format!("{} has no name in common with other runs", title(run))
    } else if differ_in_graphs && kinds().any(|kind| matches!(kind, None | Some(Kind::Kernel | Kind::Graph)))
    {
        "one run records whole CUDA graphs, and the other kernels; record with --cuda-graph-trace=node, or use --kind range".into()
    } else {
        return None;
    })
}

/// For a tenth of its length or more, and the selection has not hidden that.
fn shows_much_gpu_work(run: &Sample) -> bool {
    10 * (run.kernel_time + run.graph_time) >= run.duration.max(1)
        && run.rows.iter().any(|row| row.key.kind.is_none_or(Kind::is_device_work))
}

/// What one run was saved with, and another was not.
pub fn unshared_selection(runs: &[&Sample]) -> Option<String> {
    let whole = runs.iter().filter(|run| run.divisors == [1; 2]);
    let of_window = runs.iter().find(|run| run.is_saved_window);
    if let Some((cut, other)) =
        of_window.zip(whole.clone().find(|run| !run.is_saved_window && !run.has_window))
    {
        let [cut, other] = [cut, other].map(|run| title(run));
        return Some(format!(
            "{cut} was saved with --within, --from or --to, and {other} was not; save it in the same way"
        ));
    }
    let has_fewer_ranks = |piece: &&&Sample| {
        piece.is_piece && whole.clone().any(|run| !run.is_piece && run.rank_count > piece.rank_count)
    };
    match runs.iter().find(has_fewer_ranks) {
        Some(piece) => Some(format!(
            "{} was saved with fewer ranks than another run has; give the same --rank here too",
            title(piece)
        )),
        None => unshared_rule(runs),
    }
}

/// Why a run's totals cannot be used. Runs that were all recorded without device work lack the same.
pub fn flaw(run: &Sample, any_has_device_work: bool) -> Option<String> {
    let flaw = if run.is_cut {
        "is cut short, so its totals are incomplete"
    } else if run.lacks_device_work && any_has_device_work {
        "has lost records of device work, so its totals are incomplete"
    } else if run.is_mixed {
        "seems to hold several runs, whose totals would be added up"
    } else if run.rows.is_empty() && run.kernel.as_ref().is_none_or(|kernel| kernel.waves > 0) {
        "has no spans, or none is selected"
    } else {
        return None;
    };
    Some(format!("{} {flaw}", title(run)))
}

/// A rule that one run was saved with, and that would change the rows of another.
fn unshared_rule(runs: &[&Sample]) -> Option<String> {
    let would_change = |rule: &NameRule, saved: &Sample, other: &Sample| match rule {
        _ if other.saved_rules.contains(rule) || other.selected_rules.contains(rule) => false,
        // A baseline may have been given the names that the new program has by itself.
        NameRule::Rename(text) => text.parse::<Rename>().is_ok_and(|rename| {
            let is_changed = |name: &str| rename.pattern.replace_all(name, &rename.replacement) != name;
            let known = FxHashSet::from_iter(saved.rows.iter().map(|row| &row.key.name));
            other.rows.iter().any(|row| !known.contains(&row.key.name) && is_changed(&row.key.name))
        }),
        _ => {
            let known = FxHashSet::from_iter(saved.rows.iter().map(|row| &row.key));
            other.rows.iter().any(|row| !known.contains(&row.key))
        }
    };
    let mut rules = runs.iter().flat_map(|&saved| saved.saved_rules.iter().map(move |rule| (saved, rule)));
    rules.find_map(|(saved, rule)| {
        let other = runs.iter().find(|other| would_change(rule, saved, other))?;
        Some(format!(
            "{} was saved with {rule}, and {} was not; give that flag here too",
            title(saved),
            title(other)
        ))
    })
}

fn title(run: &Sample) -> &str {
    run.input.as_deref().unwrap_or("a run")
}

/// The run that has no row in common with the most others. In a mean it would count as zero.
fn stranger<'a>(sides: [&Runs<'a>; 2]) -> Option<&'a Sample> {
    let all = || sides.into_iter().flat_map(|side| side.samples);
    let runs = sides.into_iter().flat_map(|side| (0..side.samples.len()).map(move |run| (side, run)));
    let counts = runs.map(|(side, run)| {
        (all().filter(|other| !side.shares_a_row(run, other)).count(), &side.samples[run])
    });
    counts.filter(|&(count, _)| count > 0).max_by_key(|&(count, _)| count).map(|(_, run)| run)
}

/// The same among the repeats of one program, where the rows are not names.
fn odd_repeat(runs: &[Sample]) -> Option<&Sample> {
    let strangers = |run: &Sample| runs.iter().filter(|other| other.names.is_disjoint(&run.names)).count();
    runs.iter().filter(|run| !run.names.is_empty() && strangers(run) > 0).max_by_key(|run| strangers(run))
}
