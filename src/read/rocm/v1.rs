//! rocprof v1's `results.json`. It looks like a Chrome trace, but its pids are lanes and its `ts` is cut to whole
//! microseconds. The real process, thread, device and times are in the args.

use std::io::{self, Read};

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::recorder::{Place, Record, Recorder};
use crate::json::{Fields, Scanner, Stop, Stream, micros_to_nanos, unquote};
use crate::read::sqlite::Value;
use crate::read::{Format, Input};
use crate::state::builder::Builder;
use crate::state::endpoints::Correlation;
use crate::state::notes::{BROKEN_EVENT, TRUNCATED};
use crate::state::{Kind, SpanId};
use crate::{Error, Result};

pub const FORMAT: Format =
    Format::new("rocprof v1 JSON", recognises, |inputs, builder| read(&mut inputs[0], builder));

fn recognises(head: &[u8]) -> bool {
    let mentions = |text: &&[u8]| memmem::find(head, text).is_some();
    let signs: [&[u8]; 3] = [b"\"BeginNs\"", b"\"CPU HIP API\"", b"\"CPU HSA API\""];
    mentions(&&b"\"traceEvents\""[..]) && signs.iter().any(mentions) && !mentions(&&b"\"spanwise\""[..])
}

/// What joining flows needs of a slice that is recorded already.
struct Slice {
    lane: [i64; 2],
    /// In microseconds.
    times: [i64; 2],
    launches: bool,
    /// If it is a call or device work.
    span: Option<SpanId>,
    flow: Option<i64>,
}

struct Flow {
    lane: [i64; 2],
    time: i64,
    id: Option<i64>,
}

/// The pid and tid under which an event is drawn.
fn lane(event: &Fields) -> [i64; 2] {
    ["pid", "tid"].map(|key| event.number(key).unwrap_or(0))
}

#[derive(Default)]
struct Reader {
    /// By pid.
    titles: FxHashMap<i64, String>,
    slices: Vec<Slice>,
    flows: Vec<Flow>,
    /// The text of the slices from the first on whose pid had no title yet.
    waiting: Vec<u8>,
}

fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let mut stream = Stream::new(&mut *input, 0);
    if stream.skip_past(b"\"traceEvents\"").and_then(|()| stream.skip_past(b"[")).is_err() {
        return Err(stream.failure.map_or_else(|| Error::new("there is no list of events"), Error::from));
    }
    let mut recorder = Recorder::new(builder);
    recorder.numbers_gpus = true;
    let mut reader = Reader::default();
    reader.take_events(&mut stream, &mut recorder);
    if let Some(failure) = stream.failure {
        return Err(failure.into());
    }
    let waiting = std::mem::take(&mut reader.waiting);
    let mut scanner = Scanner::new(&waiting);
    while let Ok(event) = Fields::scan(&mut scanner) {
        reader.add_slice(&event, &mut recorder);
    }
    bind_flows(&reader.flows, &mut reader.slices);
    let correlations =
        reader.slices.iter().filter_map(|slice| Some(Correlation { span: slice.span?, id: slice.flow? }));
    recorder.builder.correlations.extend(correlations);
    recorder.finish();
    // The checksum of compressed data comes after the document's end.
    Ok(io::copy(input, &mut io::sink()).map(drop)?)
}

impl Reader {
    /// A broken event is skipped up to the next, which starts a line.
    fn take_events(&mut self, stream: &mut Stream<impl Read>, recorder: &mut Recorder) {
        loop {
            let at = stream.position();
            let taken = match stream.peek() {
                Ok(b']') => return,
                Ok(b',') => stream.take(|scanner| scanner.expect(b',')),
                _ => stream.take(|scanner| {
                    let start = scanner.at;
                    let event = Fields::scan(scanner).inspect_err(|_| scanner.at = start)?;
                    self.add_event(&event, &scanner.text[start..scanner.at], recorder);
                    Ok(())
                }),
            };
            match taken {
                Ok(()) => {}
                Err(Stop::Malformed) if stream.skip_to(b"\n,{").is_ok() => {
                    recorder.builder.notes.add(&BROKEN_EVENT, || format!("byte {at}"))
                }
                Err(_) => return recorder.builder.notes.add(&TRUNCATED, || format!("byte {at}")),
            }
        }
    }

    fn add_event(&mut self, event: &Fields, text: &[u8], recorder: &mut Recorder) {
        let lane = lane(event);
        match &*event.text("ph") {
            "M" if event.text("name") == "process_name" => {
                self.titles.insert(lane[0], event.object("args").text("name").into());
            }
            "s" | "t" | "f" => {
                self.flows.extend(event.number("ts").map(|time| Flow { lane, time, id: event.number("id") }))
            }
            "X" if self.waiting.is_empty() && self.titles.contains_key(&lane[0]) => {
                self.add_slice(event, recorder)
            }
            "X" => self.waiting.extend_from_slice(text),
            _ => {}
        }
    }

    fn add_slice(&mut self, event: &Fields, recorder: &mut Recorder) {
        let [start, length] = ["ts", "dur"].map(|key| micros_to_nanos(unquote(event.raw(key))));
        let args = event.object("args");
        let end = start.zip(length).and_then(|(start, length)| start.checked_add(length));
        let times = [args.number("BeginNs").or(start), args.number("EndNs").or(end)];
        let lane = lane(event);
        let name = event.text("name");
        let span = recorder.builder.spans.next_id();
        record(event, &args, times, self.titles.get(&lane[0]).map_or("", |title| title), recorder);
        let is_correlated =
            recorder.builder.spans.get(span).is_some() && recorder.builder.kind_of(span) != Kind::Range;
        self.slices.push(Slice {
            lane,
            times: times.map(|time| time.unwrap_or(0) / 1000),
            launches: ["Launch", "Memcpy", "Memset"].iter().any(|word| name.contains(word)),
            span: is_correlated.then_some(span),
            flow: None,
        });
    }
}

/// A flow leaves somewhere in its call, and arrives as its work starts, both in whole microseconds.
fn bind_flows(flows: &[Flow], slices: &mut [Slice]) {
    let mut order: Vec<_> =
        slices.iter().zip(0..).map(|(slice, row)| ((slice.lane, slice.times[0]), row)).collect();
    order.sort_unstable();
    for &Flow { lane: flow_lane, time, id } in flows {
        let started = order[..order.partition_point(|&(place, _)| place <= (flow_lane, time))]
            .iter()
            .rev()
            .take_while(|&&((slice_lane, _), _)| slice_lane == flow_lane);
        // Several calls may touch that microsecond.
        let near = started
            .map(|&(_, row)| row)
            .take(8)
            .filter(|&row: &usize| slices[row].flow.is_none() && slices[row].times[1] + 1 >= time);
        if let Some(row) = near.min_by_key(|&row| !slices[row].launches) {
            slices[row].flow = id;
        }
    }
}

fn record(event: &Fields, args: &Fields, times: [Option<i64>; 2], title: &str, recorder: &mut Recorder) {
    let name = event.text("name");
    let thread = args.number("tid").unwrap_or(lane(event)[1]);
    let placed = ["BeginNs", "EndNs", "DurationNs", "Name", "pid", "tid"];
    let details: Vec<_> = args
        .0
        .iter()
        .map(|(key, _)| crate::json::unescape(key))
        .filter(|key| !placed.contains(&&**key))
        .map(|key| (args.text(&key), key))
        .collect();
    let record = Record {
        name: &name,
        category: title,
        times,
        process: args.number("pid").map(|pid| recorder.process("", pid)),
        correlation: None,
        args: recorder.args(details.iter().map(|(value, key)| (&**key, Value::Text(value.as_bytes())))),
    };
    let agent = args
        .number("dev-id")
        .or(title.strip_prefix("GPU").and_then(|number| number.parse().ok()))
        .unwrap_or(0);
    let place = Place { agent, queue: args.number("queue-id").or(Some(thread)), stream: None };
    let is_copy = || name.starts_with("Copy") || name.starts_with("Fill");
    match title {
        "COPY" => recorder.copy(record, Place { queue: None, ..place }, None),
        _ if title.starts_with("GPU") && is_copy() && !name.contains(['(', '_']) => {
            recorder.copy(record, place, None)
        }
        _ if title.starts_with("GPU") => recorder.kernel(record, place, None),
        _ if title.contains("Marker") => recorder.marker(record, thread),
        _ => recorder.call(record, thread),
    }
}
