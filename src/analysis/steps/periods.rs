//! Follows each step to the end of the device work that it launched.

use rustc_hash::{FxHashMap, FxHashSet};

use super::found::{Details, Timing};
use crate::analysis::intervals::Union;
use crate::link::core_of;
use crate::meaning::ServingStep;
use crate::state::{
    Class, IdVec, Kind, Launched, Part, Role, SpanId, StepSign, TIME_LIMIT, ThreadKey, TrackKind, Window,
};
use crate::thresholds::BLOCKED_COPY_NS;

/// `steps` are those of `spans`, which are by rank and time.
pub fn measure(part: &Part, spans: &[(u32, SpanId)], steps: &mut [Timing], details: &mut Vec<Details>) {
    let earlier_ends = add_launched_work(part, spans, steps, details);
    let uses = device_use(part);
    let host_gaps = host_gaps(part, &uses);
    for of_rank in steps.chunk_by_mut(|a, b| a.rank == b.rank) {
        let rank = of_rank[0].rank;
        // If the GPU runs behind its host, the step before the first has not ended when that begins.
        let behind_until =
            earlier_ends.get(&rank).copied().filter(|&end| of_rank.len() > 1 && end < of_rank[0].end_ns);
        let mut previous_end = of_rank[0].start_ns.max(behind_until.unwrap_or(i64::MIN));
        let used = uses.get(&rank).filter(|_| !part.header.lacks_device_work());
        for step in of_rank {
            // Steps on several threads overlap, and one may end before the one ahead of it.
            let from = if previous_end < step.end_ns { previous_end } else { step.start_ns };
            step.period_ns = step.end_ns - from;
            previous_end = previous_end.max(step.end_ns);
            if let Some(used) = used {
                let period = Window { from, to: step.end_ns };
                let [busy, compute, either] = used.each_ref().map(|times| times.length_in(period));
                let step = step.details_in(details);
                step.gpu_busy_ns = Some(busy);
                step.compute_ns = Some(compute);
                step.exposed_communication_ns = Some(either - compute);
                step.host_gap_ns = host_gaps.get(&rank).map(|gaps| gaps.length_in(period));
            }
        }
    }
    for (step, &(_, span)) in steps.iter_mut().zip(spans) {
        let may_serve = part.meaning_of(span).step >= Some(StepSign::Certain);
        if let Some(served) = may_serve.then(|| ServingStep::of(part.name_of(span))).flatten() {
            let own = step.details_in(details);
            *own =
                Details { phase: served.phase, batch_size: served.batch_size, tokens: served.tokens, ..*own };
        }
    }
}

/// A thread that has steps launches for its own. Any other, such as that of the backward pass, launches for the step
/// of its rank that is open then. Returns, by rank, the end of the work that was launched before its first step.
fn add_launched_work(
    part: &Part,
    spans: &[(u32, SpanId)],
    steps: &mut [Timing],
    details: &mut Vec<Details>,
) -> FxHashMap<u32, i64> {
    let mut by_thread = FxHashMap::<ThreadKey, Vec<usize>>::default();
    let mut by_rank = FxHashMap::<u32, Vec<usize>>::default();
    let mut launches = part.launched_work().peekable();
    if launches.peek().is_none() {
        return FxHashMap::default();
    }
    for (position, &(rank, span)) in spans.iter().enumerate() {
        by_thread.entry(part.thread_of(part.tracks.containing(span))).or_default().push(position);
        by_rank.entry(rank).or_default().push(position);
    }
    let mut is_later = IdVec::<SpanId, bool>::zeroed(part.spans.len());
    let mut graphs = FxHashSet::default();
    for (call, work) in launches {
        let track = part.tracks.containing(call);
        let Some(own) = by_thread.get(&part.thread_of(track)).or(by_rank.get(&part.rank_of(track))) else {
            continue;
        };
        let [time, _] = core_of(part, call);
        let started = &own[..own.partition_point(|&position| part.spans.start[spans[position].1] <= time)];
        is_later[work] = !started.is_empty();
        if let Some(&position) = started.last().filter(|&&position| time <= part.spans.end[spans[position].1])
        {
            let step = &mut steps[position];
            step.end_ns = step.end_ns.max(part.run_time(part.spans.end[work]));
            let step = step.details_in(details);
            step.kernel_count += u64::from(part.kind_of(work) == Kind::Kernel);
            step.graph_count +=
                u64::from(part.role_of(call) == Role::Launch(Launched::Graph) && graphs.insert(call));
        }
    }
    let mut earlier_ends = FxHashMap::<u32, i64>::default();
    for stream in part.tracks.of_kind(TrackKind::Stream) {
        if let Some(last) = part.tracks.spans(stream).take_while(|&work| !is_later[work]).last() {
            let end = earlier_ends.entry(part.rank_of(stream)).or_insert(i64::MIN);
            *end = part.run_time(part.spans.end[last]).max(*end);
        }
    }
    earlier_ends
}

/// By rank: when a GPU did anything, when one computed, and when one computed or communicated.
fn device_use(part: &Part) -> FxHashMap<u32, [Union; 3]> {
    let mut work = FxHashMap::<u32, Vec<SpanId>>::default();
    for stream in part.tracks.of_kind(TrackKind::Stream) {
        let of_stream = part.tracks.spans(stream).filter(|&span| part.role_of(span) != Role::Standstill);
        work.entry(part.rank_of(stream)).or_default().extend(of_stream);
    }
    let classes: [&[Class]; 3] = [
        &[Class::Compute, Class::Communication, Class::Copy],
        &[Class::Compute],
        &[Class::Compute, Class::Communication],
    ];
    let times_of = |work: &[SpanId], classes: &[Class]| {
        let chosen = work.iter().filter(|&&span| classes.contains(&part.meaning_of(span).class));
        chosen.map(|&span| part.times(span).into()).collect()
    };
    work.into_iter().map(|(rank, work)| (rank, classes.map(|classes| times_of(&work, classes)))).collect()
}

/// By rank, for those whose launches are recorded. `uses` are those of `device_use`.
fn host_gaps(part: &Part, uses: &FxHashMap<u32, [Union; 3]>) -> FxHashMap<u32, Union> {
    // From the end of a launch to that of its work, the host has done its part.
    let mut excused = FxHashMap::<u32, Vec<(i64, i64)>>::default();
    for (call, work) in part.launched_work() {
        let ([_, launched], [_, end]) = (part.times(call), part.times(work));
        excused.entry(part.rank_of_span(work)).or_default().push((launched.min(end), end));
    }
    if excused.is_empty() {
        return FxHashMap::default();
    }
    let is_blocked = |&call: &SpanId| match part.role_of(call) {
        Role::Blocking(_) => true,
        Role::CopyCall { .. } => part.spans.duration(call) > BLOCKED_COPY_NS,
        _ => false,
    };
    for call in part.spans.ids().filter(is_blocked) {
        excused.entry(part.rank_of_span(call)).and_modify(|times| times.push(part.times(call).into()));
    }
    let gaps = excused.into_iter().filter_map(|(rank, times)| {
        let [busy, ..] = uses.get(&rank)?;
        Some((
            rank,
            Union::from_iter([(-TIME_LIMIT, TIME_LIMIT)]).without(busy).without(&Union::from_iter(times)),
        ))
    });
    gaps.collect()
}
