//! rocprof v1's `results.json`. It looks like a Chrome trace, but its pids are lanes and its `ts` is cut to whole
//! microseconds. The real process, thread, device and times are in the args.

use std::io::Read;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::recorder::{Place, Record, Recorder};
use crate::json::{Fields, Scanner, Stop, micros_to_nanos, unquote};
use crate::read::sqlite::Value;
use crate::read::{Format, Input};
use crate::state::builder::Builder;
use crate::state::notes::{NoteKind, TRUNCATED};
use crate::{Error, Result};

pub const FORMAT: Format =
    Format::new("rocprof v1 JSON", recognises, |inputs, builder| read(&mut inputs[0], builder));

const BROKEN_EVENT: NoteKind = NoteKind::damage("broken-event", "events that could not be read were skipped");

fn recognises(head: &[u8]) -> bool {
    let mentions = |text: &&[u8]| memmem::find(head, text).is_some();
    let signs: [&[u8]; 3] = [b"\"BeginNs\"", b"\"CPU HIP API\"", b"\"CPU HSA API\""];
    mentions(&&b"\"traceEvents\""[..]) && signs.iter().any(mentions) && !mentions(&&b"\"spanwise\""[..])
}

struct Slice<'a> {
    fields: Fields<'a>,
    times: [Option<i64>; 2],
    flow: Option<i64>,
}

/// The pid and tid under which an event is drawn.
fn lane(event: &Fields) -> [i64; 2] {
    ["pid", "tid"].map(|key| event.number(key).unwrap_or(0))
}

fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let mut text = Vec::new();
    input.read_to_end(&mut text)?;
    let mut titles = FxHashMap::default();
    let mut slices = Vec::new();
    let mut flows = Vec::new();
    for fields in events(&text, builder)? {
        match &*fields.text("ph") {
            "M" if fields.text("name") == "process_name" => {
                drop(titles.insert(lane(&fields)[0], fields.object("args").text("name")))
            }
            "s" | "t" | "f" => flows.push(fields),
            "X" => {
                let [start, length] = ["ts", "dur"].map(|key| micros_to_nanos(unquote(fields.raw(key))));
                let args = fields.object("args");
                let end = start.zip(length).and_then(|(start, length)| start.checked_add(length));
                slices.push(Slice {
                    times: [args.number("BeginNs").or(start), args.number("EndNs").or(end)],
                    fields,
                    flow: None,
                });
            }
            _ => {}
        }
    }
    bind_flows(&flows, &mut slices);
    let mut recorder = Recorder::new(builder);
    recorder.numbers_gpus = true;
    for slice in &slices {
        add(slice, titles.get(&lane(&slice.fields)[0]).map_or("", |title| title), &mut recorder);
    }
    recorder.finish();
    Ok(())
}

/// A broken event is skipped up to the next, which starts a line.
fn events<'a>(text: &'a [u8], builder: &mut Builder) -> Result<Vec<Fields<'a>>> {
    let list = memmem::find(text, b"\"traceEvents\"")
        .and_then(|key| Some(key + memchr::memchr(b'[', &text[key..])?));
    let mut scanner = Scanner { text, at: list.ok_or_else(|| Error::new("there is no list of events"))? + 1 };
    let mut events = Vec::new();
    loop {
        let at = scanner.at;
        let event = match scanner.peek() {
            Ok(b']') => return Ok(events),
            Ok(b',') => {
                scanner.at += 1;
                continue;
            }
            _ => scanner.value(),
        };
        match (event, event.err().and_then(|_| memmem::find(text.get(at + 1..)?, b"\n,{"))) {
            (Ok(event), _) => events.push(Fields::of(event)),
            (Err(Stop::Malformed), Some(skipped)) => {
                builder.notes.add(&BROKEN_EVENT, || format!("byte {at}"));
                scanner.at = at + 1 + skipped;
            }
            (Err(_), _) => {
                builder.notes.add(&TRUNCATED, || format!("byte {at}"));
                return Ok(events);
            }
        }
    }
}

/// A flow leaves somewhere in its call, and arrives as its work starts, both in whole microseconds.
fn bind_flows(flows: &[Fields], slices: &mut [Slice]) {
    let mut order: Vec<_> = slices
        .iter()
        .zip(0..)
        .map(|(slice, row)| ((lane(&slice.fields), slice.times[0].unwrap_or(0) / 1000), row))
        .collect();
    order.sort_unstable();
    for flow in flows {
        let Some(time) = flow.number("ts") else { continue };
        let flow_lane = lane(flow);
        let started = order[..order.partition_point(|&(place, _)| place <= (flow_lane, time))]
            .iter()
            .rev()
            .take_while(|&&((slice_lane, _), _)| slice_lane == flow_lane);
        // Several calls may touch that microsecond.
        let near = started.map(|&(_, row)| row).take(8).filter(|&row: &usize| {
            slices[row].flow.is_none() && slices[row].times[1].unwrap_or(0) / 1000 + 1 >= time
        });
        let launches = |row: usize| {
            ["Launch", "Memcpy", "Memset"].iter().any(|word| slices[row].fields.text("name").contains(word))
        };
        if let Some(row) = near.min_by_key(|&row| !launches(row)) {
            slices[row].flow = flow.number("id");
        }
    }
}

fn add(slice: &Slice, title: &str, recorder: &mut Recorder) {
    let args = slice.fields.object("args");
    let name = slice.fields.text("name");
    let thread = args.number("tid").unwrap_or(lane(&slice.fields)[1]);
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
        times: slice.times,
        process: args.number("pid").map(|pid| recorder.process("", pid)),
        correlation: slice.flow,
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
