//! Nests calls within the tasks that made them, and gives each wait to the innermost call around it.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::state::builder::{Builder, NewSpan, SpanId};
use crate::state::notes::NoteKind;
use crate::state::tasking::Launch;

const NO_CALLER: NoteKind = NoteKind::damage(
    "missing-caller",
    "calls were made by tasks that are not in the file, so it is probably cut short",
);

pub struct Call {
    /// The key of the task or meta task; 0 in logs that do not say.
    pub caller: u64,
    pub span: NewSpan,
    /// What a mapper call is about.
    pub operation: Option<u64>,
}

/// Adds the calls last, so that one which lasts exactly as long as its task still comes after it.
pub fn nest(calls: Vec<Call>, builder: &mut Builder) {
    let first_call = builder.spans.len() as SpanId;
    builder.spans.extend(calls.iter().map(|call| call.span));
    let mut order: Vec<(u64, i64, Reverse<i64>, SpanId)> = calls
        .iter()
        .zip(first_call..)
        .map(|(call, span)| (call.caller, call.span.start, Reverse(call.span.end), span))
        .collect();
    order.par_sort_unstable();

    let mut callers: FxHashMap<u64, Option<SpanId>> =
        order.chunk_by(|a, b| a.0 == b.0).map(|calls| (calls[0].0, None)).collect();
    callers.remove(&0);
    for (key, &span) in builder.tasking.launches.key.iter().zip(&builder.tasking.launches.span) {
        // A GPU task's kernel has the same key, and comes after it.
        callers.get_mut(key).map(|caller| caller.get_or_insert(span));
    }
    for (call, span) in calls.iter().zip(first_call..) {
        let created = call.span.start;
        let ready = call.span.start;
        call.operation.inspect(|&operation| {
            builder.tasking.launches.push(Launch { span, operation, created, ready, ..Launch::default() })
        });
    }
    drop(calls);

    builder.waits.sort_by_key(|wait| (wait.span, wait.start));
    let owners: Vec<SpanId> = builder.waits.iter().map(|wait| wait.span).collect();
    let mut open: Vec<(SpanId, i64)> = Vec::new();
    for calls in order.chunk_by(|a, b| a.0 == b.0) {
        let Some(&caller) = callers.get(&calls[0].0) else { continue };
        let Some(task) = caller else {
            builder.notes.add_many(&NO_CALLER, calls.len() as u64, String::new);
            continue;
        };
        let own_waits =
            owners.partition_point(|&owner| owner < task)..owners.partition_point(|&owner| owner <= task);
        let mut waits = builder.waits[own_waits].iter_mut().peekable();
        open.clear();
        for next in calls.iter().map(Some).chain([None]) {
            while let Some(wait) = waits.next_if(|wait| next.is_none_or(|call| wait.start < call.1)) {
                let innermost = open.iter().rfind(|&&(_, end)| end > wait.start && end >= wait.end);
                wait.span = innermost.map_or(task, |call| call.0);
            }
            if let Some(&(_, start, Reverse(end), span)) = next {
                while open.pop_if(|call| call.1 <= start).is_some() {}
                builder.parents.push((span, open.last().map_or(task, |call| call.0)));
                open.push((span, end));
            }
        }
    }
}
