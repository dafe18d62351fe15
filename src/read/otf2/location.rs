//! Decodes the events of one location. It needs no other, so locations are decoded in parallel.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::attributes::{Names, write_key};
use super::definitions::Sort;
use super::local::Table;
use super::mpi::{Record, Step};
use super::records::{Cursor, TIMESTAMP};
use super::regions::kind_of;
use super::teams::Stage;
use crate::json;
use crate::meaning::SAMPLE;
use crate::read::limits;
use crate::state::args::ArgsWriter;
use crate::state::builder::NewSpan;
use crate::state::ids::ids;
use crate::state::{ArgsId, Flags, IdVec, Kind, Maybe, SpanId, TrackId};

ids! {
    TitleId,
}

/// What a label is made of. Regions of one name are one, whatever their ids.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Title {
    pub name: String,
    pub kind: Kind,
    pub category: &'static str,
}

/// Its spans and args are numbered from zero, and have no track yet.
#[derive(Default)]
pub struct Events {
    pub titles: IdVec<TitleId, Title>,
    pub spans: IdVec<SpanId, NewSpan<TitleId, TrackId>>,
    pub instants: Vec<(i64, TitleId, Maybe<ArgsId>)>,
    pub args: ArgsWriter,
    pub args_bytes: u64,
    pub end_args: Vec<(SpanId, Maybe<ArgsId>)>,
    pub messages: Vec<Record>,
    /// Each with its metric and its time.
    pub samples: Vec<(u32, i64, f64)>,
    /// The launches or kernels that name their call site.
    pub call_sites: Vec<(u64, SpanId)>,
    pub team_stages: Vec<(i64, Stage)>,
    pub unclosed: Vec<SpanId>,
    pub unmatched_leaves: u64,
    /// Events without a possible time, or outside the call that they need.
    pub broken: u64,
    /// By id: how many events were skipped.
    pub skipped: BTreeMap<u8, u64>,
    /// How often the recording was off between two events, and how often the profiler wrote its buffer.
    pub pauses: u64,
    pub flushes: u64,
}

struct Open {
    span: SpanId,
    title: TitleId,
    /// Where its members begin among the decoder's.
    first_member: usize,
}

pub struct Decoder<'a> {
    names: Names<'a>,
    sort: Sort,
    events: Events,
    /// By the location's own id of a region, with the args that say where it is in the source.
    regions: FxHashMap<u32, (TitleId, Maybe<ArgsId>)>,
    title_ids: FxHashMap<Title, TitleId>,
    time: Option<i64>,
    last_time: i64,
    open: Vec<Open>,
    /// The args of the open regions, outermost first, and the attributes of the next event.
    members: Vec<u8>,
    attributes: Vec<u8>,
    is_off: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(names: Names<'a>, sort: Sort) -> Self {
        let (events, regions, title_ids, open, members, attributes) = Default::default();
        Decoder {
            names,
            sort,
            events,
            regions,
            title_ids,
            time: None,
            last_time: i64::MIN,
            open,
            members,
            attributes,
            is_off: false,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, id: u8, mut body: Cursor) {
        match (id, self.time) {
            (TIMESTAMP, _) => {
                let ticks = self.names.local.corrected(body.whole() as i64);
                self.time = self.names.definitions.clock.nanoseconds(ticks);
                self.last_time = self.last_time.max(self.time.unwrap_or(i64::MIN));
                return;
            }
            (6, _) => return self.names.write_attributes(body, &mut self.attributes),
            (_, None) => self.events.broken += 1,
            (12, Some(time)) => {
                let region = self.region(body.small());
                self.enter(region, time);
            }
            (13, Some(time)) => {
                let (title, _) = self.region(body.small());
                self.leave(title, time);
            }
            (_, Some(time)) => self.add_other(id, body, time),
        }
        self.attributes.clear();
    }

    fn add_other(&mut self, id: u8, mut body: Cursor, time: i64) {
        if let Some(record) = Record::of(id, body) {
            return self.add_message(record);
        }
        let region = self.open.last().map(|open| open.span);
        match id {
            // The begin of a collective, a test that failed, and the end of a team.
            20 | 22 | 56 => {}
            53 => self.events.team_stages.push((time, Stage::Fork(region))),
            54 => self.events.team_stages.push((time, Stage::Join(region))),
            55 => {
                let team = self.names.local.global(Table::Communicator, body.small());
                self.events.team_stages.push((time, Stage::Begin(team, self.events.spans.next_id())));
            }
            31 => self.add_samples(body, time),
            32..=34 => self.add_parameter(id, body),
            11 => {
                let is_off = body.byte() != 1;
                self.events.pauses += u64::from(std::mem::replace(&mut self.is_off, is_off) && !is_off);
                self.add_instant(if is_off { "recording off" } else { "recording on" }, "measurement", time);
            }
            10 => {
                self.events.flushes += 1;
                self.add_instant("buffer flush", "measurement", time);
            }
            83 => self.add_instant("program begins", "measurement", time),
            84 => self.add_instant("program ends", "measurement", time),
            66..=68 => {
                self.add_in_context(id, self.names.local.global(Table::CallingContext, body.small()), time)
            }
            _ => *self.events.skipped.entry(id).or_default() += 1,
        }
    }

    #[inline(always)]
    fn region(&mut self, own_id: u32) -> (TitleId, Maybe<ArgsId>) {
        if let Some(&known) = self.regions.get(&own_id) {
            return known;
        }
        let region = self.global_region(self.names.local.global(Table::Region, own_id));
        self.regions.insert(own_id, region);
        region
    }

    #[cold]
    fn global_region(&mut self, id: u32) -> (TitleId, Maybe<ArgsId>) {
        let definitions = self.names.definitions;
        let region = definitions.regions.get(&id);
        let name = definitions.name_or(region.map(|region| region.name), "region", id);
        let (kind, category) = kind_of(&name, region, self.sort);
        let args = region.filter(|region| region.line > 0).map_or(Maybe::NONE, |region| {
            let place =
                serde_json::json!({"file": definitions.text(region.file), "line": region.line}).to_string();
            self.events.args_bytes += place.len() as u64;
            self.events.args.push(|out| out.extend(place.bytes()))
        });
        (self.title(Title { name: name.into(), kind, category }), args)
    }

    fn title(&mut self, title: Title) -> TitleId {
        *self.title_ids.entry(title).or_insert_with_key(|title| self.events.titles.add(title.clone()))
    }

    #[inline(always)]
    fn enter(&mut self, (title, args): (TitleId, Maybe<ArgsId>), time: i64) {
        let span =
            NewSpan { start: time, end: time, track: TrackId::FIRST, label: title, args, flags: Flags::NONE };
        self.open.push(Open { span: self.events.spans.add(span), title, first_member: self.members.len() });
        if !self.attributes.is_empty() {
            self.members.append(&mut self.attributes);
        }
    }

    /// It closes the innermost open region of its name, and leaves those above that open.
    #[inline(always)]
    fn leave(&mut self, title: TitleId, time: i64) {
        /// So that leaves which match nothing cannot take all the time.
        const MOST_SKIPPED: usize = 1 << 10;
        let Some(skipped) = self.open.iter().rev().take(MOST_SKIPPED).position(|open| open.title == title)
        else {
            self.events.unmatched_leaves += 1;
            return;
        };
        self.close(self.open.len() - 1 - skipped, time);
    }

    #[inline(always)]
    fn close(&mut self, position: usize, time: i64) {
        let Open { span, first_member, .. } = match position + 1 == self.open.len() {
            true => self.open.swap_remove(position),
            false => self.open.remove(position),
        };
        let own = &mut self.events.spans[span];
        own.end = time.max(own.start);
        let last_member = self.open.get(position).map_or(self.members.len(), |inner| inner.first_member);
        if first_member == last_member && self.attributes.is_empty() {
            return;
        }
        self.attributes.splice(..0, self.members.drain(first_member..last_member));
        self.open[position..].iter_mut().for_each(|inner| inner.first_member -= last_member - first_member);
        let args = self.take_attributes();
        match &mut self.events.spans[span].args {
            shared if shared.is_some() => self.events.end_args.push((span, args)),
            none => *none = args,
        }
    }

    fn take_attributes(&mut self) -> Maybe<ArgsId> {
        if self.attributes.is_empty() {
            return Maybe::NONE;
        }
        self.events.args_bytes += self.attributes.len() as u64;
        self.events.args.push(|out| {
            out.push(b'{');
            out.append(&mut self.attributes);
            json::close(b'}', out);
        })
    }

    fn add_instant(&mut self, name: &str, category: &'static str, time: i64) {
        let title = self.title(Title { name: name.into(), kind: Kind::Op, category });
        let args = self.take_attributes();
        self.events.instants.push((time, title, args));
    }

    fn add_message(&mut self, record: Record) {
        /// EZTrace's last region may be entered inside the one before it.
        const LOOK_BACK: usize = 4;
        let mut open = self.open.iter().rev().take(LOOK_BACK);
        let Some(call) = open.find(|open| self.events.titles[open.title].kind == Kind::Mpi) else {
            return *self.events.skipped.entry(14).or_default() += 1;
        };
        let communicator = self.names.local.global(Table::Communicator, record.communicator);
        self.events.messages.push(Record { span: call.span, communicator, ..record });
        // A wait for many requests shows the first.
        if self.open.last().is_some_and(|open| open.first_member == self.members.len()) {
            let shown: &[(&str, u64)] = match record.step {
                Step::Send | Step::Receive => &[
                    ("\"peer\":", record.peer.into()),
                    ("\"tag\":", record.tag.into()),
                    ("\"size\":", record.sent),
                ],
                Step::Join => &[("\"sent\":", record.sent), ("\"received\":", record.received)],
                _ => &[],
            };
            for &(key, value) in shown {
                self.members.extend_from_slice(key.as_bytes());
                json::write_integer(value, &mut self.members);
                self.members.push(b',');
            }
        }
    }

    fn add_samples(&mut self, mut body: Cursor, time: i64) {
        const SIGNED: u8 = 8;
        const REAL: u8 = 10;
        let definitions = self.names.definitions;
        let id = self.names.local.global(Table::Metric, body.small());
        let class = definitions.metric_instances.get(&id).unwrap_or(&id);
        let Some(metrics) = definitions.metric_classes.get(class) else { return self.events.broken += 1 };
        for metric in metrics.iter().take(body.byte().into()) {
            let value = match (body.byte(), body.number()) {
                (SIGNED, bits) => bits as i64 as f64,
                (REAL, bits) => f64::from_bits(bits),
                (_, bits) => bits as f64,
            };
            match value * definitions.metrics.get(metric).map_or(1.0, |metric| metric.scale) {
                value if value.is_finite() => self.events.samples.push((*metric, time, value)),
                _ => self.events.broken += 1,
            }
        }
    }

    fn add_parameter(&mut self, id: u8, mut body: Cursor) {
        let Some(open) = self.open.last().filter(|_| self.members.len() < limits::RECORD_BYTES) else {
            return self.events.broken += 1;
        };
        let (name, value) = (self.names.parameter(body.small()), body.number());
        write_key(&name, &mut self.members);
        match id {
            32 => json::write_string(self.names.text(value as u32), &mut self.members),
            33 => json::write_integer(value as i64, &mut self.members),
            _ => json::write_integer(value, &mut self.members),
        }
        self.members.push(b',');
        self.events.call_sites.extend((name == "callsite id").then_some((value, open.span)));
    }

    /// Where stacks are unwound, these stand in for enters and leaves, and there are samples too.
    fn add_in_context(&mut self, id: u8, context: u32, time: i64) {
        const MOST_FRAMES: usize = 1024;
        let definitions = self.names.definitions;
        let contexts = &definitions.calling_contexts;
        let Some(&(region, _)) = contexts.get(&context) else { return self.events.broken += 1 };
        if id != 68 {
            let region = self.global_region(region);
            return if id == 66 { self.enter(region, time) } else { self.leave(region.0, time) };
        }
        let frames = std::iter::successors(contexts.get(&context), |(_, parent)| contexts.get(parent));
        let name = |&(id, _): &(u32, u32)| {
            definitions.name_or(definitions.regions.get(&id).map(|it| it.name), "region", id)
        };
        let stack = Vec::from_iter(frames.take(MOST_FRAMES).map(name));
        write_key("stack", &mut self.attributes);
        self.attributes.extend(serde_json::json!(stack).to_string().bytes().chain([b',']));
        self.add_instant(&stack[0], SAMPLE, time);
    }

    /// Regions that are still open last until the location's last event.
    pub fn finish(mut self) -> Events {
        self.attributes.clear();
        while let Some(&Open { span, .. }) = self.open.last() {
            self.close(self.open.len() - 1, self.last_time);
            self.events.spans[span].flags.set(Flags::UNCLOSED, true);
            self.events.unclosed.push(span);
        }
        self.events
    }

    pub fn args_bytes(&self) -> u64 {
        self.events.args_bytes
    }
}
