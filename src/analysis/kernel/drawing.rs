//! Waves with their instructions as ordinary spans, which exports and the critical path understand.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::traced_part;
use crate::Result;
use crate::state::builder::{Anchor, Builder, GroupId, LabelId, NewEdge, NewSpan, NewTrack, SpanId, TrackId};
use crate::state::notes::NoteKind;
use crate::state::part::{Counter, Sample};
use crate::state::waves::{InstructionClass, UNPLACED, WaveState};
use crate::state::{EdgeKind, Kind, Nesting, Note, Notes, Part, Process, State, TIME_LIMIT, TrackKind};
use crate::units::Unit;

const NO_CLOCK_RATE: NoteKind = NoteKind::notice(
    "no-clock-rate",
    "without realtime.json cycles cannot be turned into time, so each is drawn as a nanosecond",
);

/// A wait with nothing left to wait for takes this long.
const SHORTEST_WAIT: u32 = 4;

pub(super) struct Drawing<'a> {
    source: &'a Part,
    pub builder: Builder,
    scale: f64,
    groups: FxHashMap<u32, GroupId>,
    /// By engine, place and role.
    tracks: FxHashMap<(u32, String, &'static str), TrackId>,
    /// By row of the listing, and kind.
    labels: FxHashMap<(u32, Kind), LabelId>,
    args: FxHashMap<(u32, u32), u32>,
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
        Ok(State::link(vec![self.builder.finish()?.0.into()], Notes::default()))
    }

    fn time(&self, cycles: i64) -> i64 {
        ((self.source.run_time(cycles) as f64 * self.scale).round() as i64)
            .clamp(1 - TIME_LIMIT, TIME_LIMIT - 1)
    }

    fn group(&mut self, engine: u32) -> GroupId {
        *self
            .groups
            .entry(engine)
            .or_insert_with(|| self.builder.group(0, &format!("SE {engine}"), None, engine.into()))
    }

    fn track(&mut self, wave: usize, role: &'static str, kind: TrackKind, nesting: Nesting) -> TrackId {
        let wave = self.source.waves.row(wave);
        let group = self.group(wave.engine);
        let id = self.tracks.len() as i64;
        *self.tracks.entry((wave.engine, wave.place(), role)).or_insert_with(|| {
            let [name, role] = [&wave.place(), role].map(|text| self.builder.strings.intern(text));
            self.builder.track(NewTrack { group, name, role, id, kind, nesting, order: 0 })
        })
    }

    fn label(&mut self, code: u32, kind: Kind) -> LabelId {
        *self.labels.entry((code, kind)).or_insert_with(|| {
            let Some(row) = (code != UNPLACED).then(|| self.source.code.row(code as usize)) else {
                return self.builder.label("(unplaced)", "", kind, "other");
            };
            self.builder.label(
                self.source.string(row.text),
                &line_domain(row.line),
                kind,
                InstructionClass::from_code(row.class).as_str(),
            )
        })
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
    pub fn add_wave(&mut self, wave: usize, name: &str) {
        let source = self.source;
        let rows = self.source.waves.instructions(wave);
        let track = self.track(wave, "", TrackKind::Slot, Nesting::Stack);
        let start = source.waves.start[wave];
        let end = source.waves.end[wave];
        let label = self.builder.label(name, "", Kind::Wave, "wave");
        let first = self.span(track, label, start, end) + 1;
        for row in rows.clone() {
            let instruction = source.instructions.row(row);
            let next = if row + 1 < rows.end { source.instructions.time[row + 1] } else { end };
            let begins = instruction.time.clamp(start, end);
            let label = self.label(instruction.code, Kind::Op);
            let span = self.span(
                track,
                label,
                begins,
                (instruction.time + i64::from(instruction.duration)).min(next).clamp(begins, end),
            );
            self.builder.spans[span as usize].args =
                *self.args.entry((instruction.code, instruction.stall)).or_insert_with(|| {
                    let place = source
                        .code
                        .source
                        .get(instruction.code as usize)
                        .map(|&place| source.string(place))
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
    fn add_accesses(&mut self, wave: usize, rows: Range<usize>, first: SpanId) {
        let source = self.source;
        let awaits = &self.source.awaits;
        let mut next = awaits.wait.partition_point(|&wait| (wait as usize) < rows.start);
        for run in
            awaits.wait[next..].chunk_by(|a, b| a == b).take_while(|run| rows.contains(&(run[0] as usize)))
        {
            // When an access completed is not recorded. The one that was issued last is taken to have done so last.
            let access = awaits.access[next..next + run.len()]
                .iter()
                .copied()
                .max()
                .filter(|&access| rows.contains(&(access as usize)));
            next += run.len();
            let Some(access) =
                access.filter(|_| source.instructions.duration[run[0] as usize] > SHORTEST_WAIT)
            else {
                continue;
            };
            let [issuer, waiter] = [access, run[0]].map(|row| first + row - rows.start as u32);
            let [start, end] = [issuer, waiter].map(|span| self.builder.spans[span as usize].end);
            if start < end {
                let label = self.label(source.instructions.code[access as usize], Kind::Copy);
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

    fn add_states(&mut self, wave: usize) {
        let track = self.track(wave, "(states)", TrackKind::Overlay, Nesting::Concurrent);
        let last = self.source.waves.end[wave];
        let labels: Vec<LabelId> = WaveState::ALL
            .iter()
            .map(|state| self.builder.label(state.as_str(), "", Kind::Overlay, "wave_state"))
            .collect();
        self.source.for_each_state(wave, |state, start, end| {
            if start < end.min(last) {
                self.span(track, labels[state as usize], start, end.min(last));
            }
        });
    }

    fn add_counters(&mut self) {
        let source = self.source;
        for counter in source.counters.rows() {
            let engine =
                source.string(source.groups.name[counter.group as usize]).trim_start_matches("SE ").parse();
            let group = self.group(engine.unwrap_or(0));
            let [name, series] =
                [counter.name, counter.series].map(|id| self.builder.strings.intern(source.string(id)));
            self.builder.counter(Counter { group, name, series, ..Counter::default() });
        }
        self.builder.samples =
            source.samples.rows().map(|sample| Sample { time: self.time(sample.time), ..sample }).collect();
    }
}

/// Instructions with the same text are told apart by their domain.
pub(crate) fn line_domain(line: u64) -> String {
    format!("line {line}")
}

/// `None` if the run is no thread trace, or does not tell its clock rate.
pub fn nanos_per_cycle(state: &State) -> Option<f64> {
    Some(1e9 / state.headers().next()?.thread_trace.as_ref()?.hertz? as f64)
}

/// Every wave with its instructions and states, and the counters; in time if the trace allows, or else with a note.
pub fn as_timeline(state: &State) -> Result<(State, Option<Note>)> {
    let scale = nanos_per_cycle(state);
    Ok((drawn(state, scale)?, scale.is_none().then(|| NO_CLOCK_RATE.note(1, None))))
}

pub(crate) fn drawn(state: &State, nanos_per_cycle: Option<f64>) -> Result<State> {
    let (part, facts) = traced_part(state)?;
    let mut drawing = Drawing::new(&part, nanos_per_cycle);
    for wave in 0..part.waves.len() {
        drawing.add_states(wave);
        drawing.add_wave(wave, &facts.kernel);
    }
    drawing.add_counters();
    drawing.finish()?.select(&state.selection().of_names())
}
