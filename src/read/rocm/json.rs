//! rocprofv3's own JSON, which is no Chrome trace.

use std::io::Read;

use rustc_hash::FxHashMap;

use super::recorder::{Place, Record, Recorder, address_of, copying_agent, is_start_stop};
use crate::json::{Fields, Scan, Scanner, Stop};
use crate::read::sqlite::Value;
use crate::read::{Format, Input};
use crate::state::builder::Builder;
use crate::state::notes::{NoteKind, TRUNCATED, UNREAD_TABLE};
use crate::{Error, Result};

const ROOT: &[u8] = b"rocprofiler-sdk-tool";

pub const FORMAT: Format = Format::new(
    "rocprofv3 JSON",
    |head| start_of(head).is_some(),
    |inputs, builder| read(&mut inputs[0], builder),
);

const BROKEN: NoteKind =
    NoteKind::damage("truncated", "the JSON is broken; every whole record before that place was read");

const OTHER_RECORD: NoteKind =
    NoteKind::detail("other-record", "records of samples and the like were skipped");

/// One process, as raw text: its small members, and each record with the name of its list.
#[derive(Default)]
struct Tool<'a> {
    members: Fields<'a>,
    records: Vec<(&'a [u8], &'a [u8])>,
}

/// Where the document begins. Lines of a log may come first.
fn start_of(text: &[u8]) -> Option<usize> {
    memchr::memmem::find_iter(text, ROOT).find_map(|at| {
        let before = text[..at].strip_suffix(b"\"")?.trim_ascii_end().strip_suffix(b"{")?;
        // Inside another document, it would be a value.
        (!matches!(before.trim_ascii_end(), [.., b'"', b':'])).then_some(before.len())
    })
}

fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let mut text = Vec::new();
    input.read_to_end(&mut text)?;
    let mut scanner = Scanner { at: start_of(&text).unwrap_or(0), text: &text };
    let mut tools = Vec::new();
    let scanned = scanner.object(|scanner, key| match key {
        ROOT => scanner.array(|scanner| scan_tool(scanner, tools.push_mut(Tool::default()))),
        _ => scanner.value().map(drop),
    });
    match scanned {
        Err(_) if tools.is_empty() => {
            return Err(Error::new(format!("the JSON is broken at byte {}", scanner.at)));
        }
        Err(stop) => builder.notes.add(if stop == Stop::Incomplete { &TRUNCATED } else { &BROKEN }, || {
            format!("byte {}", scanner.at)
        }),
        Ok(()) => {}
    }
    let mut recorder = Recorder::new(builder);
    for tool in &tools {
        add_tool(tool, &mut recorder);
    }
    recorder.finish();
    Ok(())
}

fn scan_tool<'a>(scanner: &mut Scanner<'a>, tool: &mut Tool<'a>) -> Scan<()> {
    scanner.object(|scanner, key| match key {
        b"buffer_records" | b"callback_records" => scanner.object(|scanner, list| match scanner.peek()? {
            b'[' => scanner.array(|scanner| scanner.value().map(|record| tool.records.push((list, record)))),
            _ => scanner.value().map(drop),
        }),
        _ => scanner.value().map(|value| tool.members.0.push((key, value))),
    })
}

/// Ids are wrapped as `{"handle": n}`.
fn handle(fields: &Fields, key: &str) -> Option<i64> {
    fields.object(key).number("handle").or(fields.number(key))
}

fn add_tool(tool: &Tool, recorder: &mut Recorder) {
    let metadata = tool.members.object("metadata");
    let strings = tool.members.object("strings");
    let host = metadata.object("node").text("hostname").into_owned();
    let process = recorder.process(&host, metadata.number("pid").unwrap_or(0));
    recorder.builder.header.processes[process].host = Some(host).filter(|host| !host.is_empty());
    for agent in tool.members.objects("agents") {
        let number = agent.number("gpu_index").and_then(|index| index.try_into().ok());
        recorder.gpus.extend(
            handle(&agent, "id").zip(number.map(|number| (number, agent.text("product_name").into()))),
        );
    }
    let names = |list: Vec<Fields>, id: &str, name: &str| -> FxHashMap<i64, String> {
        list.iter().filter_map(|item| Some((handle(item, id)?, item.text(name).into()))).collect()
    };
    let kernels = names(tool.members.objects("kernel_symbols"), "kernel_id", "formatted_kernel_name");
    let counters = names(tool.members.objects("counters"), "id", "name");
    let messages = names(strings.objects("marker_api"), "key", "value");
    let kinds: Vec<_> = strings
        .objects("buffer_records")
        .iter()
        .map(|kind| (kind.text("kind"), kind.texts("operations")))
        .collect();
    let has_kernel_trace = tool.records.iter().any(|(kind, _)| *kind == b"kernel_dispatch");

    for &(list, text) in &tool.records {
        let whole = Fields::of(text);
        let fields =
            &if list == b"counter_collection" { whole.object("dispatch_data") } else { whole.clone() };
        let at = |key| fields.number(key).and_then(|position| usize::try_from(position).ok());
        let kind = at("kind").and_then(|kind| kinds.get(kind));
        let record = Record {
            name: kind.and_then(|(_, operations)| operations.get(at("operation")?)).map_or("", |name| name),
            category: kind.map_or("", |(name, _)| name),
            times: ["start_timestamp", "end_timestamp"].map(|key| fields.number(key)),
            process: Some(process),
            correlation: fields.object("correlation_id").number("internal"),
            ..Record::default()
        };
        let thread = fields.number("thread_id").unwrap_or(0);
        let stream = handle(fields, "stream_id");
        match list {
            b"kernel_dispatch" | b"counter_collection" => {
                let info = fields.object("dispatch_info");
                let place = Place {
                    agent: handle(&info, "agent_id").unwrap_or(0),
                    queue: handle(&info, "queue_id"),
                    stream,
                };
                if (list == b"kernel_dispatch") == has_kernel_trace {
                    let name = info
                        .number("kernel_id")
                        .and_then(|id| kernels.get(&id))
                        .map_or("unknown kernel", |name| name);
                    let stream = stream.map(|stream| format!(" {{\"stream\":{stream}}}")).unwrap_or_default();
                    let args = recorder
                        .builder
                        .args
                        .push(|args| args.extend([fields.raw("dispatch_info"), stream.as_bytes()].concat()));
                    recorder.kernel(Record { name, args, ..record }, place, info.number("dispatch_id"));
                }
                // A counter has a value for each of its hardware instances.
                let mut sums = std::collections::BTreeMap::<&str, f64>::new();
                for value in whole.objects("records") {
                    let name = handle(&value, "counter_id")
                        .and_then(|id| counters.get(&id))
                        .map_or("counter", |name| name);
                    *sums.entry(name).or_default() += value.text("value").parse().unwrap_or(f64::NAN);
                }
                for (name, sum) in sums {
                    recorder.amount(Record { name, ..record }, place.agent, Some(sum));
                }
            }
            b"memory_copy" => {
                let [source, target] =
                    ["src_agent_id", "dst_agent_id"].map(|key| handle(fields, key).unwrap_or(0));
                let bytes = fields.number("bytes");
                let args = recorder.args(bytes.map(|bytes| ("bytes", Value::Integer(bytes))));
                recorder.copy(
                    Record { args, ..record },
                    Place { agent: copying_agent(record.name, source, target), queue: None, stream },
                    bytes,
                );
            }
            b"marker_api" => {
                let name =
                    record.correlation.and_then(|id| messages.get(&id)).map_or(record.name, |name| name);
                recorder
                    .marker(Record { name, ..record }, if is_start_stop(record.name) { 0 } else { thread });
            }
            b"memory_allocation" => {
                let agent = handle(fields, "agent_id").unwrap_or(0);
                recorder.allocation(
                    record,
                    agent,
                    address_of(&fields.text("address")),
                    fields.number("allocation_size"),
                );
            }
            _ if list.ends_with(b"_api") => recorder.call(record, thread),
            _ => {
                let name = || String::from_utf8_lossy(list).into();
                recorder.builder.notes.add(&OTHER_RECORD, name);
                recorder.builder.notes.add(&UNREAD_TABLE, name);
            }
        }
    }
}
