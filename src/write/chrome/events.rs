//! Formats a part's rows as events.

use std::ops::Range;

use super::tasking::{DERIVED, Tasking};
use super::text::{FlowEnd, Text};
use super::threads::Threads;
use crate::Result;
use crate::analysis::pieces::{Phase, Pieces};
use crate::state::args::{Args, NO_ARGS};
use crate::state::export::{SpanOrigin, WholeSpan};
use crate::state::part::Label;
use crate::state::{EdgeKind, Kind, Nesting, Part, Scope, flag};

pub struct Events<'a> {
    part: &'a Part,
    threads: &'a Threads,
    tasking: &'a Tasking<'a>,
    pieces: Pieces<'a>,
    labels: Vec<LabelText>,
    /// By span. Only explicit parents need a number for their children to name.
    is_explicit_parent: Vec<bool>,
    /// By span. It has an edge, and starts together with another span, so flows name it by number.
    is_ambiguous: Vec<bool>,
    launch_rows: Vec<Option<u32>>,
}

struct LabelText {
    is_hidden: bool,
    /// The members `cat` and `name`, after a comma and without the name's closing quote.
    title: Vec<u8>,
    /// The member `spanwise`, without its closing brace.
    origin: Vec<u8>,
}

impl LabelText {
    /// Shows the raw name, since on a timeline it matters which step `ProfilerStep#12` is. A task also shows
    /// its variant, as in legion_prof.
    fn new(part: &Part, label: Label) -> LabelText {
        let (kind, raw_name, domain) =
            (Kind::from_code(label.kind), part.string(label.raw_name), part.string(label.domain));
        let shows_variant = matches!(kind, Kind::Task | Kind::Kernel | Kind::Overlay) && !domain.is_empty();
        let mut title = Text::default();
        title.raw(",\"cat\":").string(part.string(label.category)).raw(",\"name\":");
        title.string(&if shows_variant { format!("{raw_name} ({domain})") } else { raw_name.into() }).0.pop();
        let name = (label.name != label.raw_name).then(|| part.string(label.name).into());
        let origin = SpanOrigin {
            kind,
            domain: domain.into(),
            name,
            raw_name: shows_variant.then(|| raw_name.into()),
            unclosed: false,
            ended_elsewhere: false,
        };
        let mut origin = format!("\"spanwise\":{}", serde_json::json!(origin)).into_bytes();
        origin.pop();
        LabelText { is_hidden: label.is_hidden(), title: title.0, origin }
    }
}

impl<'a> Events<'a> {
    pub fn new(part: &'a Part, threads: &'a Threads, tasking: &'a Tasking<'a>) -> Self {
        let labels = part.labels.rows().map(|label| LabelText::new(part, label)).collect();
        let mut is_explicit_parent = vec![false; part.spans.len()];
        for track in
            (0..part.tracks.len()).filter(|&track| part.tracks.nesting_of(track) == Nesting::Concurrent)
        {
            part.tracks
                .spans(track)
                .filter_map(|span| part.spans.parent(span))
                .for_each(|parent| is_explicit_parent[parent] = true);
        }
        let (mut is_ambiguous, starts) = (vec![false; part.spans.len()], &part.spans.start);
        for span in part.edges.from.iter().chain(part.edges.to.iter()).map(|&span| span as usize) {
            is_ambiguous[span] = [span.wrapping_sub(1), span + 1]
                .iter()
                .any(|&other| starts.get(other) == Some(&starts[span]));
        }
        let launch_rows = if part.launches.is_empty() { Vec::new() } else { part.launch_rows() };
        Events {
            part,
            threads,
            tasking,
            pieces: Pieces::of(part),
            labels,
            is_explicit_parent,
            is_ambiguous,
            launch_rows,
        }
    }

    fn label_of(&self, span: usize) -> Option<&LabelText> {
        Some(&self.labels[self.part.spans.label[span] as usize]).filter(|label| !label.is_hidden)
    }

    pub fn spans(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let (part, mut text) = (self.part, Text::default());
        let shown = || rows.clone().filter_map(|span| Some((span, self.label_of(span)?)));
        let args = Args::fetch(
            part,
            shown().flat_map(|(span, _)| [part.spans.args[span], part.spans.end_args[span]]),
        )?;
        for (span, label) in shown() {
            let ((pid, tid), mut is_first) = (self.threads.place(part, span), true);
            self.pieces.for_each(span, |phase: Phase, start, end| {
                text.begin("X", pid, tid, part.run_time(start)).micros("dur", end - start);
                text.raw(&label.title).raw(phase.suffix()).raw("\"");
                if std::mem::take(&mut is_first) {
                    self.describe(span, label, &args, &mut text);
                } else {
                    text.raw(DERIVED);
                }
                text.raw("}");
            });
        }
        Ok(text.0)
    }

    /// What the first piece of a span says of all of it.
    fn describe(&self, span: usize, label: &LabelText, args: &Args, text: &mut Text) {
        let (part, spans) = (self.part, &self.part.spans);
        if self.is_explicit_parent[span] || self.is_ambiguous[span] {
            text.number("span", self.threads.first_span + span as u64);
        }
        if let Some(parent) = spans.parent(span).filter(|&parent| self.is_explicit_parent[parent]) {
            text.number("parent_span", self.threads.first_span + parent as u64);
        }
        if self.pieces.is_cut(span) {
            let waits = part.waits.within(span..span + 1).map(|wait| part.waits.row(wait));
            let waits_ns = waits
                .map(|wait| [wait.start, wait.ready, wait.end].map(|time| time.abs_diff(spans.start[span])))
                .collect();
            text.raw(",")
                .member("spanwise_whole", &WholeSpan { duration_ns: spans.duration(span) as u64, waits_ns })
                .0
                .pop();
        }
        args.write_members([spans.args[span], spans.end_args[span]], &mut text.raw(",\"args\":{").0);
        if let Some(&Some(launch)) = self.launch_rows.get(span) {
            self.tasking.write_args(part, part.launches.row(launch as usize), text);
        }
        text.raw(&label.origin);
        for (flag, member) in
            [(flag::UNCLOSED, ",\"unclosed\":true"), (flag::ENDED_ELSEWHERE, ",\"ended_elsewhere\":true")]
        {
            text.raw(if spans.flags[span] & flag != 0 { member } else { "" });
        }
        text.raw("}}");
    }

    pub fn instants(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let (part, mut text) = (self.part, Text::default());
        let args = Args::fetch(part, part.instants.args[rows.clone()].iter().copied())?;
        for instant in rows.map(|row| part.instants.row(row)) {
            let (label, track) = (&self.labels[instant.label as usize], instant.track as usize);
            if !label.is_hidden {
                text.begin(
                    "i",
                    self.threads.pid(part.tracks.group[track]),
                    self.threads.first_tids[track],
                    part.run_time(instant.time),
                );
                text.raw(",\"s\":").string(Scope::from_code(instant.scope).as_str()).raw(&label.title);
                args.write_members([instant.args, NO_ARGS], &mut text.raw("\",\"args\":{").0);
                text.raw(&label.origin).raw("}}}");
            }
        }
        Ok(text.0)
    }

    pub fn flows(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let (part, mut text, mut more) = (self.part, Text::default(), Text::default());
        let args = Args::fetch(part, part.edges.args[rows.clone()].iter().copied())?;
        for (row, edge) in rows.map(|row| (row, part.edges.row(row))) {
            if self.label_of(edge.from as usize).is_none() || self.label_of(edge.to as usize).is_none() {
                continue;
            }
            more.0.clear();
            let kind = EdgeKind::from_code(edge.kind).as_str();
            match edge.label.checked_sub(1) {
                Some(label) => more.raw(&self.labels[label as usize].title).raw("\""),
                None => more
                    .raw(",\"cat\":")
                    .string(kind)
                    .raw(",\"name\":\"")
                    .raw(kind)
                    .raw(if edge.inferred == 0 { "\"" } else { " (inferred)\"" }),
            };
            if edge.args != NO_ARGS {
                args.write_members([edge.args, NO_ARGS], &mut more.raw(",\"args\":{").0);
                more.0.pop_if(|last| *last == b',');
                more.raw("}");
            }
            let end = |span: u32, time| {
                let mut end = FlowEnd::new(part, self.threads, span as usize, part.run_time(time));
                end.span =
                    self.is_ambiguous[span as usize].then(|| self.threads.first_span + u64::from(span));
                end
            };
            text.flow(
                self.threads.first_edge + row as u64,
                end(edge.from, edge.leaves),
                end(edge.to, edge.arrives),
                &more.0,
            );
        }
        Ok(text.0)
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
