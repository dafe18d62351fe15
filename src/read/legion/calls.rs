//! Nests calls within the tasks that made them, and gives each wait to the innermost call around it.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::state::builder::{Builder, NewSpan};
use crate::state::notes::NoteKind;
use crate::state::tasking::Launch;
use crate::state::{EventKey, Maybe, SpanId};

const NO_CALLER: NoteKind = NoteKind::damage(
    "missing-caller",
    "calls were made by tasks that are not in the file, so it is probably cut short",
);

pub struct Call {
    /// The key of the task or meta task, in logs that say.
    pub caller: Maybe<EventKey>,
    pub span: NewSpan,
    /// What a mapper call is about.
    pub operation: Option<u64>,
}

/// Sorts by task, and then outermost first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Placed {
    caller: EventKey,
    start: i64,
    end: Reverse<i64>,
    span: SpanId,
}

/// Adds the calls last, so that one which lasts exactly as long as its task still comes after it.
pub fn nest(calls: Vec<Call>, builder: &mut Builder) {
    let mut order = Vec::with_capacity(calls.len());
    for Call { caller, span: new, operation } in calls {
        let span = builder.span(new);
        if let Some(caller) = caller.get() {
            order.push(Placed { caller, start: new.start, end: Reverse(new.end), span });
        }
        if let Some(operation) = operation {
            let launch =
                Launch { span, operation, created: new.start, ready: new.start, ..Launch::default() };
            builder.tasking.launches.push(launch);
        }
    }
    order.par_sort_unstable();

    let mut callers: FxHashMap<EventKey, Option<SpanId>> =
        order.chunk_by(|a, b| a.caller == b.caller).map(|calls| (calls[0].caller, None)).collect();
    for (key, &span) in builder.tasking.launches.key.iter().zip(&builder.tasking.launches.span) {
        // A GPU task's kernel has the same key, and comes after it.
        if let Some(caller) = key.get().and_then(|key| callers.get_mut(&key)) {
            caller.get_or_insert(span);
        }
    }

    builder.waits.sort_by_key(|wait| (wait.span, wait.start));
    let owners: Vec<SpanId> = builder.waits.iter().map(|wait| wait.span).collect();
    let mut open: Vec<(SpanId, i64)> = Vec::new();
    for calls in order.chunk_by(|a, b| a.caller == b.caller) {
        let Some(task) = callers[&calls[0].caller] else {
            builder.notes.add_many(&NO_CALLER, calls.len() as u64, String::new);
            continue;
        };
        let own_waits =
            owners.partition_point(|&owner| owner < task)..owners.partition_point(|&owner| owner <= task);
        let mut waits = builder.waits[own_waits].iter_mut().peekable();
        open.clear();
        for next in calls.iter().map(Some).chain([None]) {
            while let Some(wait) = waits.next_if(|wait| next.is_none_or(|call| wait.start < call.start)) {
                let innermost = open.iter().rfind(|&&(_, end)| end > wait.start && end >= wait.end);
                wait.span = innermost.map_or(task, |&(call, _)| call);
            }
            if let Some(&Placed { start, end: Reverse(end), span, .. }) = next {
                while open.pop_if(|(_, end)| *end <= start).is_some() {}
                builder.parents.push((span, open.last().map_or(task, |&(call, _)| call)));
                open.push((span, end));
            }
        }
    }
}
