//! Waves with their instructions as ordinary spans, which exports and the critical path understand.

use rustc_hash::FxHashMap;

use super::traced_part;
use crate::Result;
use crate::link::State;
use crate::state::builder::{Anchor, Builder, NewEdge, NewSpan, NewTrack};
use crate::state::notes::NoteKind;
use crate::state::tables::{Counter, Sample};
use crate::state::thread_trace::{CodeId, InstructionId, WaveId, WaveState, engine_name};
use crate::state::{
    ArgsId, EdgeKind, GroupId, IdRange, Kind, LabelId, Maybe, Nesting, Notes, Part, Process, ProcessId,
    SpanId, TIME_LIMIT, TrackId, TrackKind,
};
use crate::units::Unit;

pub const NO_CLOCK_RATE: NoteKind = NoteKind::notice(
    "no-clock-rate",
    "without realtime.json cycles cannot be turned into time, so each is drawn as a nanosecond",
);

/// A wait with nothing left to wait for takes this long.
const SHORTEST_WAIT: u32 = 4;

pub(super) struct Drawing<'a> {
    source: &'a Part,
    builder: Builder,
    scale: f64,
    groups: FxHashMap<String, GroupId>,
    /// By engine, place and role.
    tracks: FxHashMap<(u32, String, &'static str), TrackId>,
    labels: FxHashMap<(Maybe<CodeId>, Kind), LabelId>,
    /// By row of the listing, and stall.
    args: FxHashMap<(Maybe<CodeId>, u32), Maybe<ArgsId>>,
}

impl<'a> Drawing<'a> {
    pub fn new(source: &'a Part, nanos_per_cycle: Option<f64>) -> Self {
        let mut builder = Builder::default();
        let (groups, tracks, labels, args) = Default::default();
        builder.process(Process::default());
        builder.header.unit = if nanos_per_cycle.is_some() { Unit::Nanoseconds } else { Unit::Cycles };
        Drawing { source, builder, scale: nanos_per_cycle.unwrap_or(1.0), groups, tracks, labels, args }
    }

    pub fn finish(self) -> Result<State> {
        Ok(State::new(vec![self.builder.finish()?.into()], Notes::default()))
    }

    fn time(&self, cycles: i64) -> i64 {
        ((self.source.run_time(cycles) as f64 * self.scale).round() as i64)
            .clamp(1 - TIME_LIMIT, TIME_LIMIT - 1)
    }

    /// Engines are in the order that the trace has them in.
    fn group(&mut self, name: String) -> GroupId {
        let source = self.source;
        *self.groups.entry(name).or_insert_with_key(|name| {
            let order = source.groups.name.iter().take_while(|&&other| source.string(other) != name).count();
            self.builder.group(ProcessId::FIRST, name, None, order as i64)
        })
    }

    fn track(&mut self, wave: WaveId, role: &'static str, kind: TrackKind, nesting: Nesting) -> TrackId {
        let wave = self.source.thread_trace.waves.row(wave);
        let group = self.group(engine_name(wave.engine));
        let id = self.tracks.len() as i64;
        *self.tracks.entry((wave.engine, wave.place(), role)).or_insert_with(|| {
            let [name, role] = [&wave.place(), role].map(|text| self.builder.strings.intern(text));
            self.builder.track(NewTrack { group, name, role, id, kind, nesting, order: 0 })
        })
    }

    pub fn named(&mut self, name: &str, domain: &str, kind: Kind, category: &str) -> LabelId {
        self.builder.label_named(name, name, domain, kind, category)
    }

    fn label(&mut self, code: Maybe<CodeId>, kind: Kind) -> LabelId {
        if let Some(&label) = self.labels.get(&(code, kind)) {
            return label;
        }
        let source = self.source;
        let label = match code.get().map(|code| source.thread_trace.code.row(code)) {
            Some(row) => {
                self.named(source.string(row.text), &line_domain(row.line), kind, row.class.as_str())
            }
            None => self.named("(unplaced)", "", kind, "other"),
        };
        *self.labels.entry((code, kind)).or_insert(label)
    }

    fn span(&mut self, track: TrackId, label: LabelId, start: i64, end: i64) -> SpanId {
        self.builder.span(NewSpan {
            start: self.time(start),
            end: self.time(end),
            track,
            label,
            ..NewSpan::default()
        })
    }

    /// The wave as a span called `name`, and inside it each instruction, cut where the next begins. An access that a
    /// wait stalled on gets a span that lasts until that wait ends.
    pub fn add_wave(&mut self, wave: WaveId, name: &str) {
        let source = self.source;
        let rows = self.source.thread_trace.waves.instructions(wave);
        let track = self.track(wave, "", TrackKind::Slot, Nesting::Stack);
        let start = source.thread_trace.waves.start[wave];
        let end = source.thread_trace.waves.end[wave];
        let label = self.named(name, "", Kind::Wave, "wave");
        let first = self.span(track, label, start, end) + 1;
        for row in rows.clone() {
            let instruction = source.thread_trace.instructions.row(row);
            let next = if row + 1 < rows.end { source.thread_trace.instructions.time[row + 1] } else { end };
            let begins = instruction.time.clamp(start, end);
            let label = self.label(instruction.code, Kind::Op);
            let span = self.span(
                track,
                label,
                begins,
                (instruction.time + i64::from(instruction.duration)).min(next).clamp(begins, end),
            );
            self.builder.spans[span].args =
                *self.args.entry((instruction.code, instruction.stall)).or_insert_with(|| {
                    let place = (instruction.code.get())
                        .map(|code| source.string(source.thread_trace.code.source[code]))
                        .filter(|place| !place.is_empty());
                    let place = place
                        .map(|place| format!(",\"source\":{}", serde_json::json!(place)))
                        .unwrap_or_default();
                    self.builder.args.push(|record| {
                        record.extend(format!("{{\"stall_cycles\":{}{place}}}", instruction.stall).bytes())
                    })
                });
        }
        self.add_accesses(wave, rows, first);
    }

    /// `first` is the span of the first of `rows`.
    fn add_accesses(&mut self, wave: WaveId, rows: IdRange<InstructionId>, first: SpanId) {
        let source = self.source;
        let awaits = &self.source.thread_trace.awaits;
        let mut next = awaits.wait.partition_point(|&wait| wait < rows.start);
        for run in
            awaits.wait[next..awaits.len()].chunk_by(|a, b| a == b).take_while(|run| rows.contains(run[0]))
        {
            // When an access completed is not recorded. The one that was issued last is taken to have done so last.
            let access = awaits.access[next..next + run.len()]
                .iter()
                .copied()
                .max()
                .filter(|&access| rows.contains(access));
            next += run.len();
            let Some(access) =
                access.filter(|_| source.thread_trace.instructions.duration[run[0]] > SHORTEST_WAIT)
            else {
                continue;
            };
            let [issuer, waiter] = [access, run[0]].map(|row| first + (row - rows.start));
            let [start, end] = [issuer, waiter].map(|span| self.builder.spans[span].end);
            if start < end {
                let label = self.label(source.thread_trace.instructions.code[access], Kind::Copy);
                let track = self.track(wave, "(accesses)", TrackKind::Async, Nesting::Concurrent);
                let flight = self.builder.span(NewSpan { start, end, track, label, ..NewSpan::default() });
                let issue =
                    NewEdge::new(EdgeKind::Handover, Anchor::At(issuer, start), Anchor::StartOf(flight));
                let wake = NewEdge {
                    is_inferred: true,
                    ..NewEdge::new(EdgeKind::Sync, Anchor::At(flight, end), Anchor::At(waiter, end))
                };
                self.builder.edges.extend([issue, wake]);
            }
        }
    }

    fn add_states(&mut self, wave: WaveId) {
        let track = self.track(wave, "(states)", TrackKind::Overlay, Nesting::Concurrent);
        let last = self.source.thread_trace.waves.end[wave];
        let labels: Vec<LabelId> = WaveState::ALL
            .iter()
            .map(|state| self.named(state.as_str(), "", Kind::Overlay, "wave_state"))
            .collect();
        self.source.thread_trace.for_each_state(wave, |state, start, end| {
            if start < end.min(last) {
                self.span(track, labels[state as usize], start, end.min(last));
            }
        });
    }

    fn add_counters(&mut self) {
        let source = self.source;
        for counter in source.counters.rows() {
            let name = source.string(source.groups.name[counter.group]);
            let group = self.group(name.into());
            let [name, series] =
                [counter.name, counter.series].map(|id| self.builder.strings.intern(source.string(id)));
            self.builder.counter(Counter { group, name, series, ..Counter::default() });
        }
        self.builder.samples =
            source.samples.rows().map(|sample| Sample { time: self.time(sample.time), ..sample }).collect();
    }
}

/// Instructions with the same text are told apart by their domain.
pub fn line_domain(line: u64) -> String {
    format!("line {line}")
}

/// `None` if the run is no thread trace, or does not tell its clock rate.
pub fn nanos_per_cycle(state: &State) -> Option<f64> {
    Some(1e9 / state.headers().next()?.thread_trace.as_ref()?.hertz? as f64)
}

/// Every wave with its instructions and states, and the counters; in time if that is given, or else in cycles.
pub fn drawn(state: &State, nanos_per_cycle: Option<f64>) -> Result<State> {
    let (part, facts) = traced_part(state)?;
    let mut drawing = Drawing::new(&part, nanos_per_cycle);
    for wave in part.thread_trace.waves.ids() {
        drawing.add_states(wave);
        drawing.add_wave(wave, &facts.kernel);
    }
    drawing.add_counters();
    drawing.finish()?.select(&state.selection().of_names())
}
