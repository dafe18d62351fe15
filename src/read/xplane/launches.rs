//! What ties device work to the host, beyond the correlation ids of a GPU.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::labels::Placing;
use super::lines::Use;
use super::purpose::Purpose;
use super::stats::{Context, PROGRAM_RUN, Particulars};
use crate::state::builder::{Anchor, Builder, NewEdge, NewSpan, NewTrack};
use crate::state::endpoints::Correlation;
use crate::state::notes::IMPOSSIBLE_RECORD;
use crate::state::{EdgeKind, GroupId, Kind, SpanId, TrackId, TrackKind};
use crate::thresholds::STREAM_WAKE_NS;
use crate::units::duration;

struct Run {
    start: i64,
    end: i64,
    id: u64,
}

#[derive(Default)]
pub struct Launches {
    /// Each with the id of its program's run.
    enqueues: Vec<(SpanId, u64)>,
    runs: Vec<(SpanId, u64)>,
    completions: Vec<(SpanId, u64)>,
}

impl Launches {
    pub fn note(&mut self, span: SpanId, usage: Use, placing: Placing, particulars: &Particulars) {
        let of_run =
            |context: Option<Context>| context.filter(|it| it.kind == PROGRAM_RUN).map(|it| (span, it.id));
        match usage {
            Use::ProgramRuns => self.runs.extend(of_run(particulars.consumes)),
            _ if placing.kind == Kind::Api => self.enqueues.extend(of_run(particulars.produces)),
            _ if placing.purpose == Purpose::Completion => {
                self.completions.extend(of_run(particulars.consumes))
            }
            _ => {}
        }
    }

    /// A TPU's operations are launched by the call that enqueued the program in whose run they lie.
    pub fn link_programs(&self, builder: &mut Builder) {
        if self.runs.is_empty() {
            return;
        }
        let mut runs = FxHashMap::<GroupId, Vec<Run>>::default();
        for &(span, id) in &self.runs {
            let NewSpan { start, end, track, .. } = builder.spans[span];
            runs.entry(builder.group_of(track)).or_default().push(Run { start, end, id });
        }
        runs.values_mut().for_each(|runs| runs.sort_by_key(|run| run.start));
        let launch = |span: SpanId| {
            let work = builder.spans[span];
            let runs = runs.get(&builder.group_of(work.track))?;
            let run = runs[..runs.partition_point(|run| run.start <= work.start)].last()?;
            (work.start <= run.end).then_some(Correlation { span, id: run.id as i64 })
        };
        let work = builder.spans.ids().filter(|&span| builder.kind_of(span).is_device_work());
        let launched: Vec<_> = Vec::from_iter(work).into_par_iter().filter_map(launch).collect();
        self.link_completions(&launched, builder);
        builder
            .correlations
            .extend(self.enqueues.iter().map(|&(span, id)| Correlation { span, id: id as i64 }));
        builder.correlations.extend(launched);
    }

    /// The host hears of a run's end after its last operation. Where the device's times deny that, they are wrong.
    fn link_completions(&self, launched: &[Correlation], builder: &mut Builder) {
        let runs = launched.chunk_by(|a, b| a.id == b.id);
        let runs = FxHashMap::from_iter(runs.map(|run| (run[0].id as u64, run)));
        let (mut late_count, mut most_late) = (0, 0);
        for &(completion, id) in &self.completions {
            let Some(operations @ [.., last]) = runs.get(&id).copied() else { continue };
            let heard = builder.spans[completion].start;
            let late = builder.spans[last.span].end - heard;
            if late > STREAM_WAKE_NS {
                (late_count, most_late) = (late_count + 1, most_late.max(late));
            }
            let begun = operations.partition_point(|operation| builder.spans[operation.span].start <= heard);
            let Some(&Correlation { span, .. }) = operations[..begun].last() else { continue };
            let from = Anchor::At(span, builder.spans[span].end.min(heard));
            builder.edges.push(NewEdge::new(EdgeKind::Sync, from, Anchor::StartOf(completion)));
        }
        if late_count > 0 {
            let message = format!(
                "programs end on their TPU up to {} after the host heard that they were done, so the times of their \
                 operations are off by as much",
                duration(most_late)
            );
            builder.notes.push(IMPOSSIBLE_RECORD.worded(late_count, message));
        }
    }
}

/// The calls to a GPU's driver may be on a line of their own, under another id than the thread that made them. That thread
/// is the one that was in a span named after the launched operation at each of them.
pub fn join_calls_to_their_threads(builder: &mut Builder) {
    const MOST_TRIED: usize = 32;
    let operators = FxHashMap::from_iter(builder.correlations.iter().filter_map(|row| {
        let operator = builder.label_operator(builder.spans[row.span].label);
        (!operator.is_empty() && builder.kind_of(row.span) == Kind::Kernel).then_some((row.id, operator))
    }));
    let mut calls = FxHashMap::<TrackId, Vec<(i64, &str)>>::default();
    for row in builder.correlations.iter().filter(|row| builder.kind_of(row.span) == Kind::Api) {
        let call = builder.spans[row.span];
        let tried = calls.entry(call.track).or_default();
        tried.extend(
            operators.get(&row.id).filter(|_| tried.len() < MOST_TRIED).map(|&name| (call.start, name)),
        );
    }
    calls.retain(|_, tried| !tried.is_empty());
    if calls.is_empty() {
        return;
    }
    let mut wanted = FxHashMap::<&str, Vec<(TrackId, usize, i64)>>::default();
    for (&track, tried) in &calls {
        for (position, &(time, name)) in tried.iter().enumerate() {
            wanted.entry(name).or_default().push((track, position, time));
        }
    }
    // By the line of the calls and a thread: a bit for each call that the thread can have made.
    let mut fits = FxHashMap::<(TrackId, TrackId), u64>::default();
    for span in builder.spans.iter().filter(|span| builder.label_kind(span.label) != Kind::Api) {
        if builder.track_kind(span.track) != TrackKind::Thread {
            continue;
        }
        calls.remove(&span.track);
        for &(track, position, time) in wanted.get(builder.label_name(span.label)).into_iter().flatten() {
            if (span.start..=span.end).contains(&time) {
                *fits.entry((track, span.track)).or_default() |= 1 << position;
            }
        }
    }
    let mut joined = Vec::new();
    for (&track, tried) in &calls {
        let fitting = fits
            .iter()
            .filter(|&(&(own, _), bits)| own == track && bits.count_ones() as usize == tried.len());
        if let [(&(_, thread), _)] = Vec::from_iter(fitting)[..] {
            joined.push((track, thread));
        }
    }
    for (track, thread) in joined {
        let role = builder.strings.intern("API");
        let thread = *builder.track_mut(thread);
        *builder.track_mut(track) = NewTrack { role, ..thread };
    }
}
