//! Events in compact form. A batch holds one chunk's; merged, they hold the whole trace's.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::communication::{REQUEST, endpoint_in_args};
use super::event::Event;
use crate::json::{self, unescape, unquote};
use crate::read::restore;
use crate::state::args::{OpenBlock, SealedBlock};
use crate::state::builder::NewSpan;
use crate::state::endpoints::{Correlation, EventWait};
use crate::state::export::EndpointOrigin;
use crate::state::ids::{Id, ids};
use crate::state::notes::BROKEN_EVENT;
use crate::state::notes::NoteKind;
use crate::state::tables::{Sample, Wait};
use crate::state::{ArgsId, CounterId, Flags, IdVec, Maybe, Notes, Scope, SpanId, TIME_LIMIT};

const NO_DURATION: NoteKind =
    NoteKind::damage("no-duration", "slices with a missing or negative duration were kept as instants");
const UNKNOWN_PHASE: NoteKind =
    NoteKind::notice("unknown-phase", "events of an unknown phase were kept as instants");
const BAD_SAMPLE: NoteKind =
    NoteKind::detail("counter-not-numeric", "counter values that are not numbers were skipped");

/// Keys beside `args` that say something about a slice. They are kept as args.
const DETAIL_KEYS: [&[u8]; 5] = [b"tts", b"tdur", b"cname", b"sf", b"stack"];

/// Kineto's launch flows, which only repeat what `args.correlation` says.
pub const LAUNCH_FLOWS: [&str; 3] = ["ac2g", "async_cpu_to_gpu", "async"];

ids! { SiteId, ThreadId, }

/// Until `placement` has replaced them, a slice has its site for a label and its thread for a track.
pub type Slice = NewSpan<SiteId, ThreadId>;

/// What an event is called.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub name: String,
    pub category: String,
    /// See [`Event::origin`].
    pub origin: Vec<u8>,
}

/// Ids as text, since `5555` and `"5555"` are one thread, and some ids are no numbers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Thread {
    pub pid: String,
    pub tid: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Series {
    pub pid: String,
    pub name: String,
    pub id: String,
    pub member: String,
}

/// Any timed event but a whole slice or a counter sample.
#[derive(Clone, Copy)]
pub struct Mark {
    pub time: i64,
    /// A hash of the id and its scope.
    pub id: u64,
    pub site: SiteId,
    pub thread: ThreadId,
    pub args: Maybe<ArgsId>,
    pub link: MarkLink,
    pub phase: u8,
    pub scope: Scope,
    pub binds_to_enclosing: bool,
}

#[derive(Clone, Copy)]
pub enum MarkLink {
    None,
    /// The span that a `B` opens.
    Opens(SpanId),
    /// The step that a `T` or `p` names.
    Step(SiteId),
    /// The number that our own export gave the span of a flow.
    Numbered(u32),
}

/// What our own export says of a span that has or is an explicit parent.
pub struct Lineage {
    pub span: SpanId,
    pub number: Option<u64>,
    pub parent: Option<u64>,
}

/// A slice's part in a version 2 flow.
pub struct Binding {
    pub span: SpanId,
    pub id: u64,
    pub flows_in: bool,
    pub flows_out: bool,
}

pub struct Metadata {
    pub thread: ThreadId,
    pub name: String,
    pub args: Vec<u8>,
}

#[derive(Default)]
pub struct Batch {
    pub sites: IdVec<SiteId, Site>,
    pub threads: IdVec<ThreadId, Thread>,
    pub series: IdVec<CounterId, Series>,
    pub spans: IdVec<SpanId, Slice>,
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
    /// Top-level keys, with their raw values.
    pub keys: Vec<(String, Vec<u8>)>,
    pub args: SealedBlock,
    pub notes: Notes,
    pub extent: Extent,
    pub saw_event_list: bool,
}

/// The times of the first and last event.
#[derive(Clone, Copy)]
pub struct Extent {
    pub first: i64,
    pub last: i64,
}

impl Default for Extent {
    fn default() -> Self {
        Extent { first: i64::MAX, last: i64::MIN }
    }
}

impl Extent {
    pub fn include(&mut self, first: i64, last: i64) {
        *self = Extent { first: self.first.min(first), last: self.last.max(last) };
    }
}

/// Numbers raw keys, and remembers the last because neighbours often share it.
struct Numbering<K, I> {
    ids: FxHashMap<K, I>,
    last: Option<(K, I)>,
}

impl<K: Copy + Eq + Hash, I: Id> Numbering<K, I> {
    fn new() -> Self {
        Numbering { ids: FxHashMap::with_capacity_and_hasher(200, Default::default()), last: None }
    }

    #[inline]
    fn number<T>(&mut self, key: K, items: &mut IdVec<I, T>, decode: impl FnOnce() -> T) -> I {
        if let Some((_, id)) = self.last.filter(|(last, _)| *last == key) {
            return id;
        }
        let id = *self.ids.entry(key).or_insert_with(|| items.add(decode()));
        self.last = Some((key, id));
        id
    }
}

type Raw<'a> = &'a [u8];

/// Fills a batch from events that borrow one chunk's text.
pub struct BatchWriter<'a> {
    pub batch: Batch,
    sites: Numbering<(Raw<'a>, Option<Raw<'a>>, Option<Raw<'a>>), SiteId>,
    threads: Numbering<(Raw<'a>, Raw<'a>), ThreadId>,
    series: Numbering<[Raw<'a>; 4], CounterId>,
    args: OpenBlock,
    last_correlation: Raw<'a>,
}

impl<'a> BatchWriter<'a> {
    pub fn new(text_bytes: usize) -> Self {
        const BYTES_PER_SLICE: usize = 256;
        BatchWriter {
            batch: Batch {
                spans: Vec::with_capacity(text_bytes / BYTES_PER_SLICE).into(),
                ..Batch::default()
            },
            sites: Numbering::new(),
            threads: Numbering::new(),
            series: Numbering::new(),
            args: OpenBlock::default(),
            last_correlation: &[],
        }
    }

    pub fn finish(self) -> Batch {
        Batch { args: self.args.seal(), ..self.batch }
    }

    /// `offset` is where the event starts in the file.
    #[inline]
    pub fn add(&mut self, event: &Event<'a>, offset: u64) {
        let place = || format!("byte {offset}");
        // Our own export draws things that it can work out again.
        if event.get(b"spanwise_derived").is_some() {
            return;
        }
        let (phase, time) = match (event.phase, time_of(event.ts)) {
            (b"M", _) => return self.add_metadata(event),
            (&[phase], Some(time)) => (phase, time),
            // Producers end their list with `{}` to avoid a trailing comma.
            (b"", _) if event.ts.is_empty() && event.name.is_empty() && event.rare.is_empty() => return,
            _ => return self.batch.notes.add(&BROKEN_EVENT, place),
        };
        self.batch.extent.include(time, time);
        match phase {
            b'X' => {
                match time_of(event.dur).filter(|&duration| duration >= 0 && time + duration < TIME_LIMIT) {
                    Some(duration) => drop(self.add_span(event, time, time + duration, Flags::NONE)),
                    None => {
                        self.batch.notes.add(&NO_DURATION, place);
                        self.add_mark(event, b'i', time);
                    }
                }
            }
            b's' | b't' | b'f' => self.add_flow(event, phase, time),
            b'C' => self.add_samples(event, time, place),
            b'B' | b'E' | b'b' | b'e' | b'n' | b'S' | b'T' | b'p' | b'F' | b'(' | b')' => {
                self.add_mark(event, phase, time)
            }
            b'i' | b'I' | b'R' | b'N' | b'O' | b'D' | b'P' | b'v' | b'V' | b'c' | b'=' => {
                self.add_mark(event, b'i', time)
            }
            _ => {
                self.batch.notes.add(&UNKNOWN_PHASE, place);
                self.add_mark(event, b'i', time);
            }
        }
    }

    #[inline]
    fn add_span(&mut self, event: &Event<'a>, start: i64, end: i64, flags: Flags) -> SpanId {
        let label = self.site(event.name, event);
        let track = self.thread(event);
        let args = self.keep_args(event, false);
        let batch = &mut self.batch;
        let span = batch.spans.add(NewSpan { start, end, track, label, args, flags });
        batch.extent.include(start, end);
        self.last_correlation = event.correlation;
        if let Some(id) = number_of(event.correlation) {
            batch.correlations.push(Correlation { span, id });
        }
        if let Some(bytes) = number_of(event.bytes) {
            batch.bytes.push((span, bytes));
        }
        if let [Some(stream), Some(recorded_by)] = event.awaited.map(number_of) {
            batch.event_waits.push(EventWait { span, stream, recorded_by });
        }
        // Our own export lists the endpoints apart.
        if (event.communicates || event.name.starts_with(REQUEST.as_bytes()))
            && event.origin.is_empty()
            && let Some(endpoint) = endpoint_in_args(&unescape(event.name), event.args)
        {
            batch.communications.push((span, endpoint));
        }
        if !event.rare.is_empty() {
            self.add_rare_links(event, span);
        }
        span
    }

    fn add_rare_links(&mut self, event: &Event, span: SpanId) {
        if let Some(id) = event.get(b"bind_id") {
            let [flows_in, flows_out] =
                [&b"flow_in"[..], b"flow_out"].map(|key| event.get(key) == Some(b"true"));
            self.batch.bindings.push(Binding { span, id: xxh3_64(unquote(id)), flows_in, flows_out });
        }
        if let Some(whole) = event.get(b"spanwise_whole").and_then(|whole| serde_json::from_slice(whole).ok())
        {
            let start = self.batch.spans[span].start;
            self.batch.spans[span].end = restore::whole(&whole, span, start, &mut self.batch.waits);
        }
        if let Some(bytes) = event.get(b"spanwise_bytes").and_then(number_of) {
            self.batch.bytes.push((span, bytes));
        }
        if let Some(Ok(endpoints)) = event.get(b"spanwise_endpoints").map(serde_json::from_slice::<Vec<_>>) {
            self.batch.communications.extend(endpoints.into_iter().map(|endpoint| (span, endpoint)));
        }
        let [number, parent] = [&b"span"[..], b"parent_span"].map(|key| event.get(key).and_then(number_of));
        if number.or(parent).is_some() {
            self.batch.lineage.push(Lineage { span, number, parent });
        }
    }

    fn add_mark(&mut self, event: &Event<'a>, phase: u8, time: i64) {
        let mut mark = self.mark(event, phase, time);
        match phase {
            // Its span is added now to keep its place in file order, which decides ties in nesting.
            b'B' => mark.link = MarkLink::Opens(self.add_span(event, time, time, Flags::UNCLOSED)),
            _ => mark.args = self.keep_args(event, matches!(phase, b'b' | b'S' | b'n' | b'i')),
        }
        if let b'T' | b'p' = phase {
            let step = json::members(event.args).into_iter().find(|(key, _)| *key == b"step");
            mark.link = MarkLink::Step(self.site(step.map_or(event.name, |(_, name)| unquote(name)), event));
        }
        let scope = event.get(b"s").and_then(|scope| Scope::from_name(&unescape(unquote(scope))));
        self.batch.marks.push(Mark { scope: scope.unwrap_or_default(), ..mark });
    }

    #[inline]
    fn add_flow(&mut self, event: &Event<'a>, phase: u8, time: i64) {
        // A third of a Kineto trace is these, each right after the slice that it repeats.
        let is_launch = || LAUNCH_FLOWS.iter().any(|category| category.as_bytes() == event.category);
        if event.id.is_empty() || event.id != self.last_correlation || !is_launch() {
            let link = event.get(b"span").and_then(number_of).map_or(MarkLink::None, MarkLink::Numbered);
            // Our own export draws an end where Perfetto can bind it.
            let moved = event.get(b"spanwise_moved").and_then(number_of).and_then(|by| time.checked_add(by));
            let time = moved.filter(|time| time.unsigned_abs() < TIME_LIMIT as u64).unwrap_or(time);
            let mark = Mark { args: self.keep_args(event, false), link, ..self.mark(event, phase, time) };
            self.batch.flows.push(mark);
        }
    }

    fn mark(&mut self, event: &Event<'a>, phase: u8, time: i64) -> Mark {
        let site = self.site(event.name, event);
        let thread = self.thread(event);
        let id = scoped_id(event);
        let binds_to_enclosing = event.binds_to_enclosing;
        Mark {
            time,
            id,
            site,
            thread,
            args: Maybe::NONE,
            link: MarkLink::None,
            phase,
            scope: Scope::Thread,
            binds_to_enclosing,
        }
    }

    fn add_samples(&mut self, event: &Event<'a>, time: i64, place: impl Fn() -> String) {
        for (member, value) in json::members(event.args) {
            let value = std::str::from_utf8(unquote(value)).ok().and_then(|text| text.parse::<f64>().ok());
            let Some(value) = value.filter(|value| value.is_finite()) else {
                self.batch.notes.add(&BAD_SAMPLE, &place);
                continue;
            };
            let key = [event.pid, event.name, written_id(event).text, member];
            let counter = self.series.number(key, &mut self.batch.series, || {
                let [_, name, id, member] = key.map(|raw| unescape(raw).into_owned());
                Series { pid: canonical_id(event.pid), name, id, member }
            });
            self.batch.samples.push(Sample { counter, time, value });
        }
    }

    fn add_metadata(&mut self, event: &Event<'a>) {
        let thread = self.thread(event);
        self.batch.metadata.push(Metadata {
            thread,
            name: unescape(event.name).into(),
            args: event.args.into(),
        });
    }

    #[inline]
    fn site(&mut self, name: Raw<'a>, event: &Event<'a>) -> SiteId {
        // `memcmp` is many times slower on the null-like address of an absent field, even for no bytes.
        let given = |field: Raw<'a>| (!field.is_empty()).then_some(field);
        self.sites.number((name, given(event.category), given(event.origin)), &mut self.batch.sites, || {
            Site {
                name: unescape(name).into(),
                category: unescape(event.category).into(),
                origin: event.origin.into(),
            }
        })
    }

    #[inline]
    fn thread(&mut self, event: &Event<'a>) -> ThreadId {
        self.threads.number((event.pid, event.tid), &mut self.batch.threads, || Thread {
            pid: canonical_id(event.pid),
            tid: canonical_id(event.tid),
        })
    }

    #[inline]
    fn keep_args(&mut self, event: &Event, with_id: bool) -> Maybe<ArgsId> {
        let id = if with_id { written_id(event).text } else { &[] };
        let details = || event.rare.iter().filter(|(key, _)| DETAIL_KEYS.contains(key));
        if event.args.is_empty() && id.is_empty() && details().next().is_none() {
            return Maybe::NONE;
        }
        self.args.push(|record| {
            if !id.is_empty() {
                for piece in [b"{\"id\":\"", id, b"\"}"] {
                    record.extend_from_slice(piece);
                }
            }
            record.extend_from_slice(event.args);
            for (key, value) in details() {
                for piece in [b" {\"", *key, b"\":", *value, b"}"] {
                    record.extend_from_slice(piece);
                }
            }
            // A bare number is only known to be whole when something follows it.
            record.push(b' ');
        })
    }
}

#[inline]
pub fn time_of(micros: &[u8]) -> Option<i64> {
    json::micros_to_nanos(micros).filter(|time| time.unsigned_abs() < TIME_LIMIT as u64)
}

#[inline]
pub fn number_of<T: TryFrom<i128>>(text: &[u8]) -> Option<T> {
    if text.is_empty() { None } else { json::integer(text)?.try_into().ok() }
}

/// A pid or tid as text. Tools that pass through floats write `7.0` for `7`.
pub fn canonical_id(raw: &[u8]) -> String {
    let whole = raw.strip_suffix(b".0").filter(|digits| json::integer(digits).is_some());
    unescape(whole.unwrap_or(raw)).into()
}

/// The id's text, and whether it holds within its process only.
fn written_id<'a>(event: &Event<'a>) -> WrittenId<'a> {
    match event.get(b"id2").and_then(|id| json::members(id).pop()) {
        Some((reach, id)) => WrittenId { text: unquote(id), is_local: reach == b"local" },
        None => WrittenId { text: event.id, is_local: false },
    }
}

struct WrittenId<'a> {
    text: Raw<'a>,
    /// It holds within one process only.
    is_local: bool,
}

fn scoped_id(event: &Event) -> u64 {
    let WrittenId { text: id, is_local } = written_id(event);
    let process = if is_local { xxh3_64(event.pid) } else { 0 };
    let scope = event.get(b"scope").map_or(process, |scope| xxh3_64_with_seed(scope, process));
    // Plain numbers stay themselves, so that a launch flow's id can be compared with correlations.
    let number = number_of::<u64>(id).filter(|_| scope == 0 && id.iter().all(u8::is_ascii_digit));
    number.unwrap_or_else(|| xxh3_64_with_seed(id, scope))
}
