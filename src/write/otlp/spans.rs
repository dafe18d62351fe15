//! A part's spans, as OpenTelemetry has them.

use super::attributes::{attribute, limited, text, unique, with_args};
use super::schema::{Event, KeyValue, Link, Resource, Span, Typed};
use super::trace::Trace;
use crate::Result;
use crate::state::args::Args;
use crate::state::{Flags, IdVec, Maybe, Part, PartId, Process, SpanId, SpanRef};
use crate::write::timeline::{Details, Flows, JoiningFlows, Tasking, close_object};

pub struct Spans<'a> {
    trace: &'a Trace,
    part: &'a Part,
    id: PartId,
    pub details: Details<'a>,
    flows: Flows<'a>,
    /// The nearest caller that is not hidden.
    parents: IdVec<SpanId, Maybe<SpanId>>,
    /// The row of each instant that lies in a span, after that span, in order.
    events: Vec<(SpanId, usize)>,
    event_args: Args,
}

impl<'a> Spans<'a> {
    pub fn of(
        trace: &'a Trace,
        part: &'a Part,
        id: PartId,
        tasking: &'a Tasking<'a>,
        joining: &'a JoiningFlows,
    ) -> Result<Self> {
        let spans = &part.spans;
        let mut parents: IdVec<SpanId, Maybe<SpanId>> = IdVec::zeroed(spans.len());
        for span in spans.ids() {
            if let Some(caller) = spans.parent(span) {
                parents[span] = if part.is_shown(caller) { caller.into() } else { parents[caller] };
            }
        }
        let instants =
            part.instants.with_ids().filter(|(_, instant)| !part.labels.row(instant.label).is_hidden());
        let events = instants.filter_map(|(row, instant)| {
            let latest = spans.started_by(part.tracks.spans(instant.track), instant.time).last()?;
            let around =
                spans.lineage(latest).find(|&span| spans.end[span] >= instant.time && part.is_shown(span))?;
            Some((around, row))
        });
        let mut events = Vec::from_iter(events);
        events.sort_unstable();
        let event_args = Args::fetch(part, events.iter().map(|&(_, row)| part.instants.args[row]))?;
        let details = Details::of(part, tasking);
        let flows = Flows::of(part, id, joining);
        Ok(Spans { trace, part, id, details, flows, parents, events, event_args })
    }

    pub fn span(&self, span: SpanId, args: &Args) -> Span {
        let part = self.part;
        let trace = self.trace;
        let own = SpanRef::new(self.id, span);
        let mut object = b"{".to_vec();
        self.details.write_members(span, args, &mut object);
        close_object(&mut object);
        let (attributes, dropped_attributes_count) = with_args(self.own_attributes(span), &object);
        let [first, last] =
            [span, span + 1].map(|span| self.events.partition_point(|&(around, _)| around < span));
        let (events, dropped_events_count) = limited(&self.events[first..last]);
        let causes =
            self.flows.at(span, 0).map(|(_, flow)| flow).filter(|flow| flow.to == own && flow.from != own);
        let (links, dropped_links_count) = limited(causes.map(|flow| Link {
            trace_id: trace.id.to_be_bytes().into(),
            span_id: trace.span_id(Some(flow.from)),
            attributes: Vec::from_iter(text("spanwise.kind", flow.kind.as_str())),
        }));
        let parent = self.parents[span].get();
        let times = part.times(span);
        Span {
            span_id: trace.span_id(Some(own)),
            parent_span_id: trace.span_id(parent.map(|span| SpanRef { span, ..own })),
            attributes,
            dropped_attributes_count,
            events: events.into_iter().map(|&(_, row)| self.event(row)).collect(),
            dropped_events_count,
            links,
            dropped_links_count,
            ..trace.span(part.name_of(span), times)
        }
    }

    fn own_attributes(&self, span: SpanId) -> Vec<KeyValue> {
        let part = self.part;
        let track = self.part.tracks.containing(span);
        let label = part.label_of(span);
        let device = part.groups.device[part.tracks.group[track]].get();
        let attributes = [
            Some(attribute("thread.id", Typed::Integer(part.tracks.id[track]))),
            text("thread.name", &part.track_name(track)),
            text("spanwise.kind", part.kind_of(span).as_str()),
            text("spanwise.category", part.string(label.category)),
            text("spanwise.domain", part.string(label.domain)),
            text(
                "spanwise.raw_name",
                if label.raw_name == label.name { "" } else { part.string(label.raw_name) },
            ),
            device.map(|device| attribute("spanwise.device", Typed::Integer(device.into()))),
            (part.spans.flags[span].has(Flags::UNCLOSED))
                .then(|| attribute("spanwise.unclosed", Typed::Bool(true))),
        ];
        attributes.into_iter().flatten().collect()
    }

    fn event(&self, row: usize) -> Event {
        let part = self.part;
        let instant = self.part.instants.row(row);
        let mut object = b"{".to_vec();
        self.event_args.write_members([instant.args, Maybe::NONE], &mut object);
        close_object(&mut object);
        let (attributes, dropped_attributes_count) = with_args(Vec::new(), &object);
        Event {
            time_unix_nano: self.trace.unix_time(part.run_time(instant.time)),
            name: part.string(part.labels.name[instant.label]).into(),
            attributes,
            dropped_attributes_count,
        }
    }
}

/// What the user has `given` wins over what the run says.
pub fn resource(process: &Process, given: &[KeyValue]) -> Resource {
    let own = [
        process.host.as_deref().and_then(|host| text("host.name", host)),
        process.pid.map(|pid| attribute("process.pid", Typed::Integer(pid))),
        process.rank.map(|rank| attribute("spanwise.rank", Typed::Integer(rank.into()))),
    ];
    Resource { attributes: unique(given.iter().cloned().chain(own.into_iter().flatten()).collect()) }
}
