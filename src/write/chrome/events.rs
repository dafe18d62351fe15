//! Formats a part's rows as events.

use std::ops::Range;

use super::threads::Threads;
use crate::Result;
use crate::json::write_string;
use crate::state::args::{Args, NO_ARGS};
use crate::state::export::SpanOrigin;
use crate::state::part::Label;
use crate::state::{EdgeKind, Kind, Nesting, Part, Scope, flag};

pub struct Events<'a> {
    part: &'a Part,
    threads: &'a Threads,
    /// By label; `None` if it is hidden.
    labels: Vec<Option<LabelText>>,
    /// By span. Only explicit parents need a number for their children to name.
    is_explicit_parent: Vec<bool>,
}

struct LabelText {
    /// The members `name` and `cat`.
    title: Vec<u8>,
    /// The member `spanwise`, without its closing brace.
    origin: Vec<u8>,
}

impl LabelText {
    /// Shows the raw name: on a timeline, it matters which step `ProfilerStep#12` is.
    fn new(part: &Part, label: Label) -> LabelText {
        let kind = Kind::from_code(label.kind);
        let mut title = b"\"name\":".to_vec();
        write_string(part.string(label.raw_name), &mut title);
        title.extend_from_slice(b",\"cat\":");
        write_string(part.string(label.category), &mut title);
        let name = (label.name != label.raw_name).then(|| part.string(label.name).into());
        let origin = SpanOrigin { kind, domain: part.string(label.domain).into(), name, unclosed: false };
        let mut origin = format!("\"spanwise\":{}", serde_json::json!(origin)).into_bytes();
        origin.pop();
        LabelText { title, origin }
    }
}

/// The text of events under construction.
#[derive(Default)]
struct Text(Vec<u8>);

impl Text {
    fn raw(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    fn number(&mut self, key: &str, value: impl itoa::Integer) -> &mut Self {
        self.raw(",\"").raw(key).raw("\":").raw(itoa::Buffer::new().format(value))
    }

    /// Microseconds with exact decimals. Times are never negative here.
    fn micros(&mut self, key: &str, nanos: i64) -> &mut Self {
        let nanos = nanos.max(0);
        let digit = |place: i64| b'0' + (nanos / place % 10) as u8;
        self.number(key, nanos / 1000);
        if nanos % 1000 == 0 { self } else { self.raw([b'.', digit(100), digit(10), digit(1)]) }
    }

    fn string(&mut self, text: &str) -> &mut Self {
        write_string(text, &mut self.0);
        self
    }

    fn begin(&mut self, phase: &str, pid: u32, tid: u32, time: i64) -> &mut Self {
        self.raw(",\n{\"ph\":\"")
            .raw(phase)
            .raw("\"")
            .number("pid", pid)
            .number("tid", tid)
            .micros("ts", time)
    }
}

impl<'a> Events<'a> {
    pub fn new(part: &'a Part, threads: &'a Threads) -> Self {
        let labels = part
            .labels
            .rows()
            .map(|label| (label.hidden == 0).then(|| LabelText::new(part, label)))
            .collect();
        let mut is_explicit_parent = vec![false; part.spans.len()];
        for track in
            (0..part.tracks.len()).filter(|&track| part.tracks.nesting_of(track) == Nesting::Concurrent)
        {
            part.tracks
                .spans(track)
                .filter_map(|span| part.spans.parent(span))
                .for_each(|parent| is_explicit_parent[parent] = true);
        }
        Events { part, threads, labels, is_explicit_parent }
    }

    fn label_of(&self, span: usize) -> Option<&LabelText> {
        self.labels[self.part.spans.label[span] as usize].as_ref()
    }

    fn begin_on<'t>(&self, text: &'t mut Text, phase: &str, span: usize, time: i64) -> &'t mut Text {
        let group = self.part.tracks.group[self.part.tracks.containing(span)];
        text.begin(phase, self.threads.pid(group), self.threads.tids[span], self.part.run_time(time))
    }

    pub fn spans(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let (spans, mut text) = (&self.part.spans, Text::default());
        let shown = || rows.clone().filter_map(|span| Some((span, self.label_of(span)?)));
        let args_of = |span: usize| [spans.args[span], spans.end_args[span]];
        let args = Args::fetch(self.part, shown().flat_map(|(span, _)| args_of(span)))?;
        for (span, label) in shown() {
            self.begin_on(&mut text, "X", span, spans.start[span])
                .micros("dur", spans.duration(span))
                .raw(",")
                .raw(&label.title);
            if self.is_explicit_parent[span] {
                text.number("span", self.threads.first_span + span as u64);
            }
            if let Some(parent) = spans.parent(span).filter(|&parent| self.is_explicit_parent[parent]) {
                text.number("parent_span", self.threads.first_span + parent as u64);
            }
            args.write_members(args_of(span), &mut text.raw(",\"args\":{").0);
            text.raw(&label.origin).raw(if spans.flags[span] & flag::UNCLOSED != 0 {
                ",\"unclosed\":true}}}"
            } else {
                "}}}"
            });
        }
        Ok(text.0)
    }

    pub fn instants(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let (part, mut text) = (self.part, Text::default());
        let args = Args::fetch(part, part.instants.args[rows.clone()].iter().copied())?;
        for instant in rows.map(|row| part.instants.row(row)) {
            let Some(label) = &self.labels[instant.label as usize] else { continue };
            let track = instant.track as usize;
            text.begin(
                "i",
                self.threads.pid(part.tracks.group[track]),
                self.threads.first_tids[track],
                part.run_time(instant.time),
            );
            text.raw(",\"s\":").string(Scope::from_code(instant.scope).as_str()).raw(",").raw(&label.title);
            args.write_members([instant.args, NO_ARGS], &mut text.raw(",\"args\":{").0);
            text.raw(&label.origin).raw("}}}");
        }
        Ok(text.0)
    }

    pub fn flows(&self, rows: Range<usize>) -> Vec<u8> {
        let (spans, mut text) = (&self.part.spans, Text::default());
        // A flow binds to the slice that is open at its time, which a slice is not at its very end.
        let inside = |span: usize, time: i64| time.min(spans.end[span] - 1).max(spans.start[span]);
        for (row, edge) in rows.map(|row| (row, self.part.edges.row(row))) {
            let (from, to, kind) =
                (edge.from as usize, edge.to as usize, EdgeKind::from_code(edge.kind).as_str());
            if self.label_of(from).is_none() || self.label_of(to).is_none() {
                continue;
            }
            // Perfetto takes the ends of a flow in time order.
            let leaves = inside(from, edge.leaves.min(edge.arrives));
            for (phase, span, time) in [("s", from, leaves), ("f", to, inside(to, edge.arrives.max(leaves)))]
            {
                self.begin_on(&mut text, phase, span, time)
                    .number("id", self.threads.first_edge + row as u64);
                text.raw(",\"name\":").string(kind).raw(",\"cat\":").string(kind).raw(if phase == "f" {
                    ",\"bp\":\"e\"}"
                } else {
                    "}"
                });
            }
        }
        text.0
    }

    pub fn samples(&self, rows: Range<usize>) -> Vec<u8> {
        let (part, mut text) = (self.part, Text::default());
        for sample in rows.map(|row| part.samples.row(row)) {
            let counter = part.counters.row(sample.counter as usize);
            text.begin("C", self.threads.pid(counter.group), 0, part.run_time(sample.time));
            text.raw(",\"name\":").string(part.string(counter.name));
            if !part.string(counter.id).is_empty() {
                text.raw(",\"id\":").string(part.string(counter.id));
            }
            text.raw(",\"args\":{")
                .string(part.string(counter.series))
                .raw(":")
                .raw(serde_json::json!(sample.value).to_string())
                .raw("}}");
        }
        text.0
    }
}
