//! Calls in which the host waits for the device, and so cannot prepare the device's next work.

use std::collections::{BTreeMap, BTreeSet};

use super::case::{Case, short_title};
use super::result::Finding;
use super::topics::longest_first;
use crate::meaning::{Code, Missing, Profiler};
use crate::state::{EdgeKind, Role, SpanRef, numbered};

pub fn may_block(role: Role) -> bool {
    matches!(role, Role::Blocking(_) | Role::CopyCall { .. })
}

/// Each call in the window that had to wait, and for how long.
pub fn blocked_calls(case: &Case) -> BTreeMap<SpanRef, i64> {
    let mut calls = BTreeMap::new();
    for (id, part) in numbered(case.parts()) {
        for edge in
            part.edges.rows().filter(|edge| edge.kind == EdgeKind::Sync && may_block(part.role_of(edge.to)))
        {
            let [start, end] = [part.spans.start[edge.to], edge.leaves.min(part.spans.end[edge.to])]
                .map(|time| case.window().clamp(part.run_time(time)));
            if start < end {
                let waited = calls.entry(SpanRef::new(id, edge.to)).or_default();
                *waited = (end - start).max(*waited);
            }
        }
    }
    calls
}

/// The line, range or operator that a call comes from, and the call itself, outermost first.
fn site_of(case: &Case, SpanRef { part, span }: SpanRef) -> Vec<SpanRef> {
    let origins = case.origins(part);
    let range = || {
        let is_named =
            |&caller: &_| origins.code(caller) == Code::Range && origins.part.role_of(caller) != Role::Step;
        origins.stack(span).find(is_named)
    };
    let spans = [origins.own_frame(span).or_else(range), origins.outermost_operator(span), Some(span)];
    spans.into_iter().flatten().map(|span| SpanRef::new(part, span)).collect()
}

pub fn finding(case: &Case, calls: &BTreeMap<SpanRef, i64>) -> Option<Finding> {
    const MOST_SHOWN: usize = 2;
    let (&longest, _) = calls.iter().max_by_key(|&(_, time)| time)?;
    // Every rank does the same as a rule, so the figures are those of one.
    let rank = case.rank_of(longest);
    let mut sites = BTreeMap::<Vec<_>, (SpanRef, u64, i64)>::new();
    for (&call, &time) in calls.iter().filter(|&(&call, _)| case.rank_of(call) == rank) {
        let names = site_of(case, call).into_iter().map(|span| case.study.name_of(span)).collect();
        let (_, count, sum) = sites.entry(names).or_insert((call, 0, 0));
        *count += 1;
        *sum += time;
    }
    let time_ns = sites.values().map(|&(.., time)| time).sum();
    let count = sites.values().map(|&(_, count, _)| count).sum();
    let mut shown = longest_first(sites.values().map(|&(call, count, time)| ((call, count), time)));
    shown.truncate(MOST_SHOWN);
    let describe = |&((call, count), time): &((SpanRef, u64), i64)| {
        let titles =
            site_of(case, call).into_iter().map(|span| short_title(case.origins(span.part), span.span));
        format!("{}, {}: {}", case.time(time), case.how_often(count), Vec::from_iter(titles).join(" > "))
    };
    let mut names = Vec::new();
    for span in shown.iter().flat_map(|&((call, _), _)| site_of(case, call)) {
        let name = case.parts()[span.part].name_of(span.span).to_owned();
        names.extend((!names.contains(&name)).then_some(name));
    }

    let (part, span) = longest.in_parts(case.parts());
    let has_line = case.origins(longest.part).own_frame(span).is_some();
    let mut advice = String::from("Read results back later or less often, and copy without blocking");
    if !has_line && Profiler::of(&part.header) == Profiler::PyTorch {
        advice =
            Profiler::PyTorch.advise(&format!("{advice}. The line is not in the trace"), Missing::Sources);
    }
    let [start_ns, end_ns] = part.times(span);
    Some(Finding {
        code: "synchronisation".into(),
        message: format!(
            "The host waits for the GPU {}, for {}, and then the GPU waits for the host.",
            case.how_often(count),
            case.amount(time_ns)
        ),
        time_ns,
        names,
        ranks: Vec::from_iter(BTreeSet::from_iter(calls.keys().map(|&call| case.rank_of(call)))),
        start_ns,
        end_ns,
        assumption: "if the host need not wait".into(),
        evidence: shown.iter().map(describe).collect(),
        advice: advice + ".",
        next: case.commands.summarize_by(if has_line { "source" } else { "stack" }),
        ..Finding::default()
    })
}
