//! Merges batches, in file order, into the whole trace.

use std::hash::Hash;

use super::batch::{
    Batch, Binding, Extent, Lineage, Mark, MarkLink, Metadata, Series, Site, SiteId, Slice, Thread, ThreadId,
};
use crate::json;
use crate::state::args::ArgsWriter;
use crate::state::builder::NewSpan;
use crate::state::endpoints::{Correlation, EventWait};
use crate::state::export::EndpointOrigin;
use crate::state::ids::Id;
use crate::state::notes::TRUNCATED;
use crate::state::numbering::Numbering;
use crate::state::tables::{Sample, Wait};
use crate::state::{CounterId, IdVec, Notes, SpanId};

/// Distinct items, numbered in order of first appearance.
pub struct Distinct<I, T> {
    pub items: IdVec<I, T>,
    ids: Numbering<I>,
}

impl<I, T> Default for Distinct<I, T> {
    fn default() -> Self {
        Distinct { items: IdVec::default(), ids: Numbering::default() }
    }
}

impl<I: Id, T: Eq + Hash> Distinct<I, T> {
    pub fn number(&mut self, item: T) -> I {
        let Distinct { items, ids } = self;
        let id = ids.number(&item, items.next_id(), |id| items[id] == item);
        if id == items.next_id() {
            items.push(item);
        }
        id
    }

    fn number_all(&mut self, items: IdVec<I, T>) -> IdVec<I, I> {
        items.into_iter().map(|item| self.number(item)).collect()
    }
}

/// The fields mean what they do in a [`Batch`].
#[derive(Default)]
pub struct Trace {
    pub sites: Distinct<SiteId, Site>,
    pub threads: Distinct<ThreadId, Thread>,
    pub series: Distinct<CounterId, Series>,
    pub spans: Vec<Slice>,
    pub marks: Vec<Mark>,
    pub flows: Vec<Mark>,
    pub bindings: Vec<Binding>,
    pub correlations: Vec<Correlation>,
    pub event_waits: Vec<EventWait>,
    pub communications: Vec<(SpanId, EndpointOrigin)>,
    pub bytes: Vec<(SpanId, u64)>,
    pub lineage: Vec<Lineage>,
    pub waits: Vec<Wait>,
    pub samples: Vec<Sample>,
    pub metadata: Vec<Metadata>,
    pub args: ArgsWriter,
    pub notes: Notes,
    pub extent: Extent,
    keys: Vec<(String, Vec<u8>)>,
    saw_event_list: bool,
}

impl Trace {
    pub fn merge(&mut self, batch: Batch) {
        let site_of = self.sites.number_all(batch.sites);
        let thread_of = self.threads.number_all(batch.threads);
        let series_of = self.series.number_all(batch.series);
        let args_of = self.args.append(batch.args);
        let base = self.spans.len();
        let renumber = |mark: Mark| Mark {
            site: site_of[mark.site],
            thread: thread_of[mark.thread],
            args: args_of(mark.args),
            link: match mark.link {
                MarkLink::Step(site) => MarkLink::Step(site_of[site]),
                MarkLink::Opens(span) => MarkLink::Opens(span + base),
                other => other,
            },
            ..mark
        };
        self.spans.extend(batch.spans.into_iter().map(|span| NewSpan {
            label: site_of[span.label],
            track: thread_of[span.track],
            args: args_of(span.args),
            ..span
        }));
        self.marks.extend(batch.marks.into_iter().map(renumber));
        self.flows.extend(batch.flows.into_iter().map(renumber));
        self.bindings
            .extend(batch.bindings.into_iter().map(|bind| Binding { span: bind.span + base, ..bind }));
        self.correlations
            .extend(batch.correlations.into_iter().map(|row| Correlation { span: row.span + base, ..row }));
        self.event_waits
            .extend(batch.event_waits.into_iter().map(|row| EventWait { span: row.span + base, ..row }));
        self.communications
            .extend(batch.communications.into_iter().map(|(span, facts)| (span + base, facts)));
        self.bytes.extend(batch.bytes.into_iter().map(|(span, bytes)| (span + base, bytes)));
        self.lineage.extend(batch.lineage.into_iter().map(|row| Lineage { span: row.span + base, ..row }));
        self.waits.extend(batch.waits.into_iter().map(|wait| Wait { span: wait.span + base, ..wait }));
        let samples = batch.samples.into_iter();
        self.samples.extend(samples.map(|sample| Sample { counter: series_of[sample.counter], ..sample }));
        let metadata = batch.metadata.into_iter();
        self.metadata.extend(metadata.map(|item| Metadata { thread: thread_of[item.thread], ..item }));
        self.keys.extend(batch.keys);
        self.notes.merge(batch.notes);
        self.extent.include(batch.extent.first, batch.extent.last);
        self.saw_event_list |= batch.saw_event_list;
    }

    /// False for other JSON, such as a list of objects none of which is an event.
    pub fn is_a_trace(&self) -> bool {
        let has_events = self.extent.first <= self.extent.last || !self.metadata.is_empty();
        let is_empty_trace = self.saw_event_list && !self.notes.has(&crate::state::notes::BROKEN_EVENT);
        // A file that is cut before its first event may well have been one.
        has_events || is_empty_trace || self.notes.has(&TRUNCATED) || self.key("stackFrames").is_some()
    }

    /// The raw value of a top-level key.
    pub fn key(&self, name: &str) -> Option<&[u8]> {
        self.keys.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_slice())
    }

    pub fn pid_of(&self, thread: ThreadId) -> &str {
        &self.threads.items[thread].pid
    }

    pub fn site(&self, site: SiteId) -> &Site {
        &self.sites.items[site]
    }
}

/// The value of one member of a raw object, without quotes.
pub fn member<'a>(object: &'a [u8], key: &str) -> Option<&'a [u8]> {
    json::members(object)
        .into_iter()
        .rfind(|(name, _)| *name == key.as_bytes())
        .map(|(_, value)| json::unquote(value))
}
