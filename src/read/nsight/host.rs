//! The other things that happen on threads: OS runtime calls, CPU samples, the profiler's own work.

use rustc_hash::FxHashMap;

use super::capture::{Capture, ThreadTrack};
use crate::Result;
use crate::read::sqlite::Value;
use crate::state::builder::NewSpan;
use crate::state::tables::Instant;
use crate::state::{Kind, Scope};

pub fn read(capture: &mut Capture) -> Result<()> {
    read_os_calls(capture)?;

    for table in ["PROFILER_OVERHEAD", "CUPTI_ACTIVITY_KIND_OVERHEAD"] {
        capture.database.scan(
            table,
            ["start", "end", "globalTid", "nameId"],
            |&[start, end, thread, name]| {
                let Some((start, end)) = capture.interval(table, start, end) else { return };
                // The profiler's own processes have overhead too, and are no part of the run.
                if capture.has_process(thread) {
                    let track = capture.track(thread, ThreadTrack::Overhead);
                    let label = capture.label(name, Kind::Overlay, "overhead");
                    capture.builder.span(NewSpan { start, end, track, label, ..NewSpan::default() });
                }
            },
        )?;
    }
    read_samples(capture)
}

fn read_os_calls(capture: &mut Capture) -> Result<()> {
    /// The other classes are markers of no length.
    const CALL: i64 = 27;
    let columns = ["start", "end", "globalTid", "nameId", "eventClass"];
    capture.database.scan("OSRT_API", columns, |&[start, end, thread, name, class]| {
        if class.integer().is_none_or(|class| class == CALL)
            && let Some((start, end)) = capture.interval("OSRT_API", start, end)
        {
            let track = capture.track(thread, ThreadTrack::Os);
            let label = capture.label(name, Kind::Os, "osrt");
            capture.builder.span(NewSpan { start, end, track, label, ..NewSpan::default() });
        }
    })
}

/// Each sample becomes an instant named after its innermost frame, with the stack in its args.
fn read_samples(capture: &mut Capture) -> Result<()> {
    let mut stacks: FxHashMap<i64, Vec<(i64, i64)>> = FxHashMap::default();
    capture.database.scan("SAMPLING_CALLCHAINS", ["id", "stackDepth", "symbol"], |row| {
        if let [Some(id), Some(depth), Some(symbol)] = row.map(Value::integer) {
            stacks.entry(id).or_default().push((depth, symbol));
        }
    })?;
    let mut known_args = FxHashMap::default();
    capture.database.scan("COMPOSITE_EVENTS", ["id", "start", "globalTid"], |&[id, start, thread]| {
        // System-wide sampling also sees processes that have nothing to do with the run.
        let Some(mut stack) =
            id.integer().and_then(|id| stacks.remove(&id)).filter(|_| capture.has_process(thread))
        else {
            return;
        };
        let Some(time) = capture.time(start) else { return capture.skip_row("COMPOSITE_EVENTS") };
        stack.sort_unstable();
        let (_, innermost) = stack[0];
        let label = capture.label(Value::Integer(innermost), Kind::Op, "sample");
        let args = *known_args.entry(stack).or_insert_with_key(|stack| {
            let names: Vec<_> =
                stack.iter().map(|&(_, symbol)| capture.string(Value::Integer(symbol))).collect();
            let details = serde_json::json!({ "stack": names }).to_string();
            capture.builder.args.push(|record| record.extend(details.bytes()))
        });
        let track = capture.track(thread, ThreadTrack::Samples);
        capture.builder.instants.push(Instant { time, track, label, args, scope: Scope::Thread });
    })
}
