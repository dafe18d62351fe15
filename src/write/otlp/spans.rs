//! A part's spans, as OpenTelemetry has them.

use super::attributes::{attribute, limited, text, unique, with_args};
use super::schema::{Event, KeyValue, Link, Resource, Span, Typed};
use super::trace::Trace;
use crate::Result;
use crate::analysis::events::SpanRef;
use crate::state::args::{Args, NO_ARGS};
use crate::state::part::Label;
use crate::state::{Part, Process, flag};
use crate::write::timeline::{Details, Flows, Tasking, close_object};

const NO_PARENT: u32 = u32::MAX;

pub struct Spans<'a> {
    trace: &'a Trace,
    part: &'a Part,
    number: usize,
    pub details: Details<'a>,
    flows: Flows<'a>,
    /// By span: the nearest caller that is not hidden.
    parents: Vec<u32>,
    /// Each instant that lies in a span, after that span, in order.
    events: Vec<(u32, u32)>,
    event_args: Args,
}

impl<'a> Spans<'a> {
    /// `number` is the part's.
    pub fn of(trace: &'a Trace, part: &'a Part, number: usize, tasking: &'a Tasking<'a>) -> Result<Self> {
        let is_shown = |label: u32| part.labels.visibility[label as usize] != Label::HIDDEN;
        let spans = &part.spans;
        let mut parents = vec![NO_PARENT; part.spans.len()];
        (0..spans.len()).for_each(|span| {
            if let Some(caller) = spans.parent(span) {
                parents[span] = if is_shown(spans.label[caller]) { caller as u32 } else { parents[caller] };
            }
        });
        let instants = (0..).zip(part.instants.rows()).filter(|(_, instant)| is_shown(instant.label));
        let events = instants.filter_map(|(row, instant)| {
            let rows = part.tracks.spans(instant.track as usize);
            let started = spans.start[rows.clone()].partition_point(|&start| start <= instant.time);
            let mut around = spans.lineage(rows.start + started.checked_sub(1)?);
            Some((
                around.find(|&span| spans.end[span] >= instant.time && is_shown(spans.label[span]))? as u32,
                row,
            ))
        });
        let mut events = Vec::from_iter(events);
        events.sort_unstable();
        let event_args = Args::fetch(part, events.iter().map(|event| part.instants.args[event.1 as usize]))?;
        let details = Details::of(part, tasking);
        let flows = Flows::of(part, number, tasking);
        Ok(Spans { trace, part, number, details, flows, parents, events, event_args })
    }

    pub fn span(&self, span: usize, args: &Args) -> Span {
        let part = self.part;
        let trace = self.trace;
        let own = SpanRef::new(self.number, span);
        let mut object = b"{".to_vec();
        self.details.write_members(span, args, &mut object);
        close_object(&mut object);
        let (attributes, dropped_attributes_count) = with_args(self.own_attributes(span), &object);
        let [first, last] =
            [span, span + 1].map(|span| self.events.partition_point(|event| (event.0 as usize) < span));
        let (events, dropped_events_count) = limited(&self.events[first..last]);
        let causes =
            self.flows.at(span, 0).map(|(_, flow)| flow).filter(|flow| flow.to == own && flow.from != own);
        let (links, dropped_links_count) = limited(causes.map(|flow| Link {
            trace_id: trace.id.to_be_bytes().into(),
            span_id: trace.span_id(Some(flow.from)),
            attributes: Vec::from_iter(text("spanwise.kind", flow.kind.as_str())),
        }));
        let parent = Some(self.parents[span]).filter(|&parent| parent != NO_PARENT);
        let times = [part.spans.start[span], part.spans.end[span]].map(|time| part.run_time(time));
        Span {
            span_id: trace.span_id(Some(own)),
            parent_span_id: trace.span_id(parent.map(|span| SpanRef { span, ..own })),
            attributes,
            dropped_attributes_count,
            events: events.into_iter().map(|event| self.event(event.1 as usize)).collect(),
            dropped_events_count,
            links,
            dropped_links_count,
            ..trace.span(part.name_of(span), times)
        }
    }

    fn own_attributes(&self, span: usize) -> Vec<KeyValue> {
        let part = self.part;
        let track = self.part.tracks.containing(span);
        let label = part.labels.row(part.spans.label[span] as usize);
        let device = part.groups.device[part.tracks.group[track] as usize].checked_sub(1);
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
            (part.spans.flags[span] & flag::UNCLOSED != 0)
                .then(|| attribute("spanwise.unclosed", Typed::Bool(true))),
        ];
        attributes.into_iter().flatten().collect()
    }

    fn event(&self, row: usize) -> Event {
        let part = self.part;
        let instant = self.part.instants.row(row);
        let mut object = b"{".to_vec();
        self.event_args.write_members([instant.args, NO_ARGS], &mut object);
        close_object(&mut object);
        let (attributes, dropped_attributes_count) = with_args(Vec::new(), &object);
        Event {
            time_unix_nano: self.trace.unix_time(part.run_time(instant.time)),
            name: part.string(part.labels.name[instant.label as usize]).into(),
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
