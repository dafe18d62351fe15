//! Formats a part's rows as events.

use std::ops::Range;

use super::text::{DERIVED, FlowEnd, Text};
use crate::Result;
use crate::analysis::events::SpanRef;
use crate::analysis::pieces::Phase;
use crate::state::args::{Args, NO_ARGS};
use crate::state::export::WholeSpan;
use crate::state::part::Label;
use crate::state::{Nesting, Part, Scope};
use crate::write::timeline::{Flow, Slices, Tasking, Threads, close_object, title, write_member};

pub struct Events<'a> {
    part: &'a Part,
    threads: &'a Threads,
    slices: Slices<'a>,
    /// By label: the members `cat` and `name`, after a comma and without the name's closing quote.
    titles: Vec<Vec<u8>>,
    /// By span. Only explicit parents need a number for their children to name.
    is_explicit_parent: Vec<bool>,
    /// By span. It has an edge, and starts together with another span, so flows name it by number.
    is_ambiguous: Vec<bool>,
}

impl<'a> Events<'a> {
    pub fn new(part: &'a Part, threads: &'a Threads, tasking: &'a Tasking<'a>) -> Self {
        let members = |label: Label| {
            let mut text = Text::default();
            text.raw(",\"cat\":").string(part.string(label.category)).raw(",\"name\":");
            text.string(&title(part, label)).0.pop();
            text.0
        };
        let titles = part.labels.rows().map(members).collect();
        let mut is_explicit_parent = vec![false; part.spans.len()];
        for track in
            (0..part.tracks.len()).filter(|&track| part.tracks.nesting_of(track) == Nesting::Concurrent)
        {
            part.tracks
                .spans(track)
                .filter_map(|span| part.spans.parent(span))
                .for_each(|parent| is_explicit_parent[parent] = true);
        }
        let mut is_ambiguous = vec![false; part.spans.len()];
        let starts = &part.spans.start;
        for span in part.edges.from.iter().chain(part.edges.to.iter()).map(|&span| span as usize) {
            is_ambiguous[span] = [span.wrapping_sub(1), span + 1]
                .iter()
                .any(|&other| starts.get(other) == Some(&starts[span]));
        }
        Events { part, threads, slices: Slices::of(part, tasking), titles, is_explicit_parent, is_ambiguous }
    }

    pub fn spans(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        let mut text = Text::default();
        let (shown, args) = self.slices.details.shown(rows)?;
        for span in shown {
            let (pid, tid) = self.threads.place(part, span);
            let mut is_first = true;
            self.slices.pieces.for_each(span, |phase: Phase, start, end| {
                text.begin("X", pid, tid, part.run_time(start)).micros("dur", end - start);
                text.raw(&self.titles[part.spans.label[span] as usize]).raw(phase.suffix()).raw("\"");
                if std::mem::take(&mut is_first) {
                    self.describe(span, &args, &mut text);
                } else {
                    text.raw(DERIVED);
                }
                text.raw("}");
            });
        }
        Ok(text.0)
    }

    /// What the first piece of a span says of all of it.
    fn describe(&self, span: usize, args: &Args, text: &mut Text) {
        let part = self.part;
        let spans = &self.part.spans;
        if self.is_explicit_parent[span] || self.is_ambiguous[span] {
            text.number("span", self.threads.before.spans + span as u64);
        }
        if let Some(parent) = spans.parent(span).filter(|&parent| self.is_explicit_parent[parent]) {
            text.number("parent_span", self.threads.before.spans + parent as u64);
        }
        text.raw(",");
        if self.slices.pieces.is_cut(span) {
            let waits = part.waits.within(span..span + 1).map(|wait| part.waits.row(wait));
            let waits_ns = waits
                .map(|wait| [wait.start, wait.ready, wait.end].map(|time| time.abs_diff(spans.start[span])))
                .collect();
            let whole = WholeSpan { duration_ns: spans.duration(span) as u64, waits_ns };
            write_member("spanwise_whole", &whole, &mut text.0);
        }
        self.slices.write_args(span, args, &mut text.raw("\"args\":").0);
    }

    pub fn instants(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        let mut text = Text::default();
        self.slices.for_each_instant(rows, |instant, args| {
            let (pid, tid) = self.threads.of_track(part, instant.track as usize);
            text.begin("i", pid, tid, part.run_time(instant.time));
            text.raw(",\"s\":").string(Scope::from_code(instant.scope).as_str());
            text.raw(&self.titles[instant.label as usize]).raw("\",\"args\":").raw(args).raw("}");
        })?;
        Ok(text.0)
    }

    pub fn flows(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        let mut text = Text::default();
        let mut more = Text::default();
        let args = Args::fetch(part, part.edges.args[rows.clone()].iter().copied())?;
        for (row, edge) in rows.map(|row| (row, part.edges.row(row))) {
            // Both ends are in this part, so its number is of no use.
            let Some(flow) = Flow::of_edge(part, 0, row) else { continue };
            more.0.clear();
            let kind = flow.kind.as_str();
            match edge.label.checked_sub(1) {
                Some(label) => more.raw(&self.titles[label as usize]).raw("\""),
                None => more
                    .raw(",\"cat\":")
                    .string(kind)
                    .raw(",\"name\":\"")
                    .raw(kind)
                    .raw(if edge.inferred == 0 { "\"" } else { " (inferred)\"" }),
            };
            if edge.args != NO_ARGS {
                args.write_members([edge.args, NO_ARGS], &mut more.raw(",\"args\":{").0);
                close_object(&mut more.0);
            }
            let ends = [flow.from, flow.to].map(|SpanRef { span, .. }| FlowEnd {
                place: self.threads.place(part, span as usize),
                span: self.is_ambiguous[span as usize].then(|| self.threads.before.spans + u64::from(span)),
            });
            text.flow(self.threads.first_edge() + row as u64, flow, ends, &more.0);
        }
        Ok(text.0)
    }

    pub fn samples(&self, rows: Range<usize>) -> Vec<u8> {
        let part = self.part;
        let mut text = Text::default();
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
