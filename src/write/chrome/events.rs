//! Formats a part's rows as events.

use std::ops::Range;

use super::text::{DERIVED, FlowEnd, Text};
use crate::Result;
use crate::analysis::pieces::Phase;
use crate::state::args::Args;
use crate::state::tables::Label;
use crate::state::{IdRange, IdVec, LabelId, Maybe, Part, PartId, SpanId};
use crate::write::timeline::origins::SliceOrigins;
use crate::write::timeline::{
    Flow, Place, Slices, Tasking, Threads, close_object, exact_times, title, write_member,
};

pub struct Events<'a> {
    part: &'a Part,
    threads: &'a Threads,
    slices: Slices<'a>,
    /// The members `cat` and `name`, after a comma and without the name's closing quote.
    titles: IdVec<LabelId, Vec<u8>>,
    origins: SliceOrigins<'a>,
    /// It has an edge at a time that may be another span's too, so flows name it by number.
    is_ambiguous: IdVec<SpanId, bool>,
}

/// The two spans of an edge's flow, each with how much earlier than in truth the flow is drawn there.
fn ends_of(flow: Flow, part: &Part, row: usize) -> [(SpanId, i64); 2] {
    let [leaves, arrives] = exact_times(part, row);
    [(flow.from.span, leaves - flow.leaves), (flow.to.span, arrives - flow.arrives)]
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
        let mut is_ambiguous = IdVec::zeroed(part.spans.len());
        let starts: &[i64] = &part.spans.start;
        let ends = part.edges.rows().flat_map(|edge| [(edge.from, edge.leaves), (edge.to, edge.arrives)]);
        for (span, time) in ends {
            let [previous, next] =
                [span.index().wrapping_sub(1), span.index() + 1].map(|other| starts.get(other));
            let start = starts[span.index()];
            is_ambiguous[span] |=
                previous == Some(&start) || next.is_some_and(|next| (start..=time.max(start)).contains(next));
        }
        for row in part.edges.ids() {
            for (span, moved_by) in
                Flow::of_edge(part, PartId::FIRST, row).into_iter().flat_map(|flow| ends_of(flow, part, row))
            {
                is_ambiguous[span] |= moved_by != 0;
            }
        }
        Events {
            part,
            threads,
            slices: Slices::of(part, tasking),
            titles,
            origins: SliceOrigins::of(part, threads),
            is_ambiguous,
        }
    }

    pub fn spans(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        // Room that is never written costs nothing, and growing would copy.
        const AMPLE_EVENT_BYTES: usize = 480;
        let mut text = Text(Vec::with_capacity(rows.len() * AMPLE_EVENT_BYTES));
        let (shown, args) = self.slices.details.shown(IdRange::of(rows))?;
        for span in shown {
            let place = self.threads.place(part, span);
            let mut is_first = true;
            self.slices.pieces.for_each(span, |phase: Phase, start, end| {
                text.begin("X", place, part.run_time(start)).micros("dur", end - start);
                text.raw(&self.titles[part.spans.label[span]]).raw(phase.suffix()).raw("\"");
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
    fn describe(&self, span: SpanId, args: &Args, text: &mut Text) {
        let origin = self.origins.of_span(span, self.slices.pieces.is_cut(span));
        if origin.number.is_some() || self.is_ambiguous[span] {
            text.number("span", self.origins.number_of(span));
        }
        if let Some(parent) = origin.parent {
            text.number("parent_span", parent);
        }
        if self.part.spans.bytes[span] > 0 {
            text.number("spanwise_bytes", self.part.spans.bytes[span]);
        }
        text.raw(",");
        if let Some(whole) = &origin.whole {
            write_member("spanwise_whole", whole, &mut text.0);
        }
        if !origin.endpoints.is_empty() {
            write_member("spanwise_endpoints", &origin.endpoints, &mut text.0);
        }
        self.slices.write_args(span, args, &mut text.raw("\"args\":").0);
    }

    pub fn instants(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        let mut text = Text::default();
        self.slices.for_each_instant(rows, |instant, args| {
            let place = self.threads.of_track(part, instant.track);
            text.begin("i", place, part.run_time(instant.time));
            text.raw(",\"s\":").string(instant.scope.as_str());
            text.raw(&self.titles[instant.label]).raw("\",\"args\":").raw(args).raw("}");
        })?;
        Ok(text.0)
    }

    pub fn flows(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        let mut text = Text::default();
        let mut more = Text::default();
        let args = Args::fetch(part, part.edges.args[rows.clone()].iter().copied())?;
        for (row, edge) in rows.map(|row| (row, part.edges.row(row))) {
            // Both ends are in this part, so its id is of no use.
            let Some(flow) = Flow::of_edge(part, PartId::FIRST, row) else { continue };
            more.0.clear();
            match edge.label.get() {
                Some(label) => more.raw(&self.titles[label]).raw("\""),
                None => more.flow_title(flow),
            };
            if edge.args.is_some() {
                args.write_members([edge.args, Maybe::NONE], &mut more.raw(",\"args\":{").0);
                close_object(&mut more.0);
            }
            let ends = ends_of(flow, part, row).map(|(span, moved_by)| FlowEnd {
                moved_by,
                place: self.threads.place(part, span),
                span: self.is_ambiguous[span].then(|| self.origins.number_of(span)),
            });
            text.flow(self.threads.first_edge() + row as u64, flow, ends, &more.0);
        }
        Ok(text.0)
    }

    pub fn samples(&self, rows: Range<usize>) -> Vec<u8> {
        let part = self.part;
        let mut text = Text::default();
        for sample in rows.map(|row| part.samples.row(row)) {
            let counter = part.counters.row(sample.counter);
            text.begin(
                "C",
                Place { pid: self.threads.pid(counter.group), tid: 0 },
                part.run_time(sample.time),
            );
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
