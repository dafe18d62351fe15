//! Merges batches, in file order, into the whole trace.

use std::hash::Hash;

use super::batch::{Batch, Binding, Extent, Mark, Metadata, Series, Site, Thread};
use crate::json;
use crate::state::Notes;
use crate::state::args::{ArgsWriter, NO_ARGS};
use crate::state::builder::{NewSpan, SpanId};
use crate::state::notes::TRUNCATED;
use crate::state::numbering::Numbering;
use crate::state::part::{Sample, Wait};

/// Distinct items, numbered in order of first appearance.
pub struct Distinct<T> {
    pub items: Vec<T>,
    ids: Numbering,
}

impl<T> Default for Distinct<T> {
    fn default() -> Self {
        Distinct { items: Vec::new(), ids: Numbering::default() }
    }
}

impl<T: Eq + Hash> Distinct<T> {
    pub fn number(&mut self, item: T) -> u32 {
        let Distinct { items, ids } = self;
        let id = ids.number(&item, items.len(), |id| items[id] == item);
        if id as usize == items.len() {
            items.push(item);
        }
        id
    }

    fn number_all(&mut self, items: Vec<T>) -> Vec<u32> {
        items.into_iter().map(|item| self.number(item)).collect()
    }
}

/// The fields mean what they do in a [`Batch`].
#[derive(Default)]
pub struct Trace {
    pub sites: Distinct<Site>,
    pub threads: Distinct<Thread>,
    pub series: Distinct<Series>,
    pub spans: Vec<NewSpan>,
    pub marks: Vec<Mark>,
    pub flows: Vec<Mark>,
    pub bindings: Vec<Binding>,
    pub correlations: Vec<(SpanId, i64)>,
    pub event_waits: Vec<(SpanId, (i64, i64))>,
    pub bytes: Vec<(SpanId, u64)>,
    pub lineage: Vec<(SpanId, Option<u64>, Option<u64>)>,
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
        let args_base = self.args.append(batch.args);
        let args_of = |args| if args == NO_ARGS { NO_ARGS } else { args_base + args };
        let base = self.spans.len() as SpanId;
        let renumber = |mark: Mark| Mark {
            site: site_of[mark.site as usize],
            thread: thread_of[mark.thread as usize],
            args: args_of(mark.args),
            link: match mark.phase {
                b'T' | b'p' => site_of[mark.link as usize],
                b'B' => base + mark.link,
                _ => mark.link,
            },
            ..mark
        };
        self.spans.extend(batch.spans.into_iter().map(|span| NewSpan {
            label: site_of[span.label as usize],
            track: thread_of[span.track as usize],
            args: args_of(span.args),
            ..span
        }));
        self.marks.extend(batch.marks.into_iter().map(renumber));
        self.flows.extend(batch.flows.into_iter().map(renumber));
        self.bindings
            .extend(batch.bindings.into_iter().map(|bind| Binding { span: base + bind.span, ..bind }));
        self.correlations.extend(batch.correlations.into_iter().map(|(span, id)| (base + span, id)));
        self.event_waits.extend(batch.event_waits.into_iter().map(|(span, awaited)| (base + span, awaited)));
        self.bytes.extend(batch.bytes.into_iter().map(|(span, bytes)| (base + span, bytes)));
        self.lineage
            .extend(batch.lineage.into_iter().map(|(span, number, parent)| (base + span, number, parent)));
        self.waits.extend(batch.waits.into_iter().map(|wait| Wait { span: base + wait.span, ..wait }));
        let samples = batch.samples.into_iter();
        self.samples
            .extend(samples.map(|sample| Sample { counter: series_of[sample.counter as usize], ..sample }));
        let metadata = batch.metadata.into_iter();
        self.metadata
            .extend(metadata.map(|item| Metadata { thread: thread_of[item.thread as usize], ..item }));
        self.keys.extend(batch.keys);
        self.notes.merge(batch.notes);
        self.extent.include(batch.extent.first, batch.extent.last);
        self.saw_event_list |= batch.saw_event_list;
    }

    /// False for other JSON, such as a list of objects none of which is an event.
    pub fn is_a_trace(&self) -> bool {
        let has_events = self.extent.first <= self.extent.last || !self.metadata.is_empty();
        let is_empty_trace = self.saw_event_list && !self.notes.has(&super::batch::BROKEN_EVENT);
        // A file that is cut before its first event may well have been one.
        has_events || is_empty_trace || self.notes.has(&TRUNCATED) || self.key("stackFrames").is_some()
    }

    /// The raw value of a top-level key.
    pub fn key(&self, name: &str) -> Option<&[u8]> {
        self.keys.iter().find(|key| key.0 == name).map(|key| key.1.as_slice())
    }

    pub fn site(&self, site: u32) -> &Site {
        &self.sites.items[site as usize]
    }
}

/// The value of one member of a raw object, without quotes.
pub fn member<'a>(object: &'a [u8], key: &str) -> Option<&'a [u8]> {
    json::members(object)
        .into_iter()
        .rfind(|member| member.0 == key.as_bytes())
        .map(|member| json::unquote(member.1))
}
