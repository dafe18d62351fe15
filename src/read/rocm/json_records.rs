//! What the records in rocprofv3's own JSON mean.

use rustc_hash::FxHashMap;

use super::recorder::{Place, Record, Recorder, address_of, copying_agent, is_start_stop};
use crate::json::Fields;
use crate::read::sqlite::Value;
use crate::state::ProcessId;
use crate::state::notes::{NoteKind, UNREAD_TABLE};

const OTHER_RECORD: NoteKind =
    NoteKind::detail("other-record", "records of samples and the like were skipped");

/// The members of a process that its records refer to.
pub const TABLES: [&str; 5] = ["metadata", "agents", "counters", "strings", "kernel_symbols"];
pub const KERNELS: &[u8] = b"kernel_dispatch";
pub const COUNTERS: &[u8] = b"counter_collection";

pub struct Tables {
    process: ProcessId,
    kernels: FxHashMap<i64, String>,
    counters: FxHashMap<i64, String>,
    messages: FxHashMap<i64, String>,
    /// Each kind of record, with its operations.
    kinds: Vec<(String, Vec<String>)>,
}

/// Ids are wrapped as `{"handle": n}`.
fn handle(fields: &Fields, key: &str) -> Option<i64> {
    fields.object(key).number("handle").or(fields.number(key))
}

impl Tables {
    pub fn of(members: &Fields, recorder: &mut Recorder) -> Tables {
        let metadata = members.object("metadata");
        let strings = members.object("strings");
        let host = metadata.object("node").text("hostname").into_owned();
        let process = recorder.process(&host, metadata.number("pid").unwrap_or(0));
        recorder.builder.header.processes[process].host = Some(host).filter(|host| !host.is_empty());
        for agent in members.objects("agents") {
            let number = agent.number("gpu_index").and_then(|index| index.try_into().ok());
            recorder.gpus.extend(
                handle(&agent, "id").zip(number.map(|number| (number, agent.text("product_name").into()))),
            );
        }
        let names = |list: Vec<Fields>, id: &str, name: &str| -> FxHashMap<i64, String> {
            list.iter().filter_map(|item| Some((handle(item, id)?, item.text(name).into()))).collect()
        };
        let kernels = names(members.objects("kernel_symbols"), "kernel_id", "formatted_kernel_name");
        let counters = names(members.objects("counters"), "id", "name");
        let messages = names(strings.objects("marker_api"), "key", "value");
        let kinds: Vec<_> = strings
            .objects("buffer_records")
            .iter()
            .map(|kind| {
                (kind.text("kind").into(), kind.texts("operations").into_iter().map(String::from).collect())
            })
            .collect();
        Tables { process, kernels, counters, messages, kinds }
    }

    /// Without a kernel trace, the records of counters stand for the kernels.
    pub fn add(&self, list: &[u8], whole: &Fields, has_kernel_trace: bool, recorder: &mut Recorder) {
        let Tables { process, kernels, counters, messages, kinds } = self;
        let dispatch = (list == COUNTERS).then(|| whole.object("dispatch_data"));
        let fields = dispatch.as_ref().unwrap_or(whole);
        let at = |key| fields.number(key).and_then(|position| usize::try_from(position).ok());
        let kind = at("kind").and_then(|kind| kinds.get(kind));
        let record = Record {
            name: kind.and_then(|(_, operations)| operations.get(at("operation")?)).map_or("", |name| name),
            category: kind.map_or("", |(name, _)| name),
            times: ["start_timestamp", "end_timestamp"].map(|key| fields.number(key)),
            process: Some(*process),
            correlation: fields.object("correlation_id").number("internal"),
            ..Record::default()
        };
        let thread = fields.number("thread_id").unwrap_or(0);
        let stream = handle(fields, "stream_id");
        match list {
            KERNELS | COUNTERS => {
                let info = fields.object("dispatch_info");
                let place = Place {
                    agent: handle(&info, "agent_id").unwrap_or(0),
                    queue: handle(&info, "queue_id"),
                    stream,
                };
                if (list == KERNELS) == has_kernel_trace {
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
