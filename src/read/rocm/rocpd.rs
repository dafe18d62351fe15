//! rocprofv3's SQLite database. Its views join the tables of every session, and ids hold only with their `guid`.

use rustc_hash::FxHashMap;

use super::recorder::{Place, Record, Recorder, copying_agent, is_start_stop};
use crate::read::sqlite::{Database, Value};
use crate::state::ProcessId;
use crate::state::builder::Builder;
use crate::{Error, Result, json};

type Id = (u64, i64);

fn id(guid: Value, id: Value) -> Id {
    (xxhash_rust::xxh3::xxh3_64(text(guid).as_bytes()), id.integer().unwrap_or(-1))
}

fn text(value: Value) -> String {
    value.text().unwrap_or_default().into()
}

/// One value of each row, by its id. `columns` start with `guid` and `id`.
fn by_id<T, const N: usize>(
    database: &Database,
    table: &str,
    columns: [&str; N],
    mut value: impl FnMut(&[Value; N]) -> T,
) -> Result<FxHashMap<Id, T>> {
    let mut found = FxHashMap::default();
    database.scan(table, columns, |row| drop(found.insert(id(row[0], row[1]), value(row))))?;
    Ok(found)
}

#[derive(Default)]
struct Event {
    category: String,
    /// What a call shares with the work that it launched.
    stack: Option<i64>,
    /// A marker's text.
    message: Option<String>,
    args: Vec<(String, String)>,
}

struct Tables<'a> {
    database: &'a Database,
    strings: FxHashMap<Id, String>,
    events: FxHashMap<Id, Event>,
    processes: FxHashMap<Id, ProcessId>,
    threads: FxHashMap<Id, i64>,
    /// A number for each agent that holds across sessions.
    agents: FxHashMap<Id, i64>,
}

pub fn read(database: &Database, builder: &mut Builder) -> Result<()> {
    let mut version = String::new();
    database.scan("rocpd_metadata", ["tag", "value"], |&[tag, value]| {
        if text(tag) == "schema_version" {
            version = text(value);
        }
    })?;
    if version.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major > 3) {
        return Err(Error::new(format!(
            "this rocpd database has schema {version}, and spanwise reads schema 3"
        ))
        .help("convert it with `rocpd convert --output-format csv`"));
    }
    builder.header.format = "rocpd SQLite".into();
    let mut recorder = Recorder::new(builder);
    let tables = Tables::read(database, &mut recorder)?;
    tables.add_regions(&mut recorder)?;
    tables.add_kernels(&mut recorder)?;
    tables.add_copies(&mut recorder)?;
    tables.add_allocations(&mut recorder)?;
    recorder.finish();
    Ok(())
}

impl<'a> Tables<'a> {
    fn read(database: &'a Database, recorder: &mut Recorder) -> Result<Self> {
        let strings = by_id(database, "rocpd_string", ["guid", "id", "string"], |row| text(row[2]))?;
        let mut events = by_id(
            database,
            "rocpd_event",
            ["guid", "id", "category_id", "stack_id", "extdata"],
            |&[guid, _, category, stack, more]| {
                let more = text(more);
                let message = json::members(more.as_bytes()).into_iter().find(|(key, _)| *key == b"message");
                let category = strings.get(&id(guid, category));
                let message = message.map(|(_, value)| json::unescape(json::unquote(value)).into());
                Event {
                    category: category.cloned().unwrap_or_default(),
                    stack: stack.integer().filter(|&stack| stack != 0),
                    message,
                    args: Vec::new(),
                }
            },
        )?;
        database.scan(
            "rocpd_arg",
            ["guid", "event_id", "name", "value"],
            |&[guid, event, name, value]| {
                events.entry(id(guid, event)).and_modify(|event| event.args.push((text(name), text(value))));
            },
        )?;
        let hosts = by_id(database, "rocpd_info_node", ["guid", "id", "hostname"], |row| text(row[2]))?;
        let processes =
            by_id(database, "rocpd_info_process", ["guid", "id", "pid", "nid"], |&[guid, _, pid, node]| {
                let process = recorder.process(&text(guid), pid.integer().unwrap_or(0));
                recorder.builder.header.processes[process].host = hosts.get(&id(guid, node)).cloned();
                process
            })?;
        let threads =
            by_id(database, "rocpd_info_thread", ["guid", "id", "tid"], |row| row[2].integer().unwrap_or(0))?;
        let mut next = 0;
        let agents = by_id(
            database,
            "rocpd_info_agent",
            ["guid", "id", "type", "type_index", "product_name"],
            |&[.., kind, index, model]| {
                let number =
                    index.integer().and_then(|index| index.try_into().ok()).filter(|_| text(kind) == "GPU");
                recorder.gpus.extend(number.map(|number| (next, (number, text(model)))));
                next += 1;
                next - 1
            },
        )?;
        Ok(Tables { database, strings, events, processes, threads, agents })
    }

    /// The record of a row that starts with `guid`, `pid`, `start`, `end`, `event_id` and `name_id`.
    fn record(&self, row: &[Value]) -> Record<'_> {
        let guid = row[0];
        let event = self.events.get(&id(row[0], row[4]));
        let name = event.and_then(|event| event.message.as_ref()).or(self.strings.get(&id(guid, row[5])));
        Record {
            name: name.map_or("", String::as_str),
            category: event.map_or("", |event| &event.category),
            times: [row[2].integer(), row[3].integer()],
            process: self.processes.get(&id(guid, row[1])).copied(),
            correlation: event.and_then(|event| event.stack),
            ..Record::default()
        }
    }

    fn thread(&self, guid: Value, thread: Value) -> i64 {
        self.threads.get(&id(guid, thread)).copied().or(thread.integer()).unwrap_or(0)
    }

    fn agent(&self, guid: Value, agent: Value) -> i64 {
        self.agents.get(&id(guid, agent)).copied().or(agent.integer()).unwrap_or(0)
    }

    fn add_regions(&self, recorder: &mut Recorder) -> Result<()> {
        self.database.scan(
            "rocpd_region",
            ["guid", "pid", "start", "end", "event_id", "name_id", "tid"],
            |row| {
                let args = self.events.get(&id(row[0], row[4])).into_iter().flat_map(|event| &event.args);
                let record = Record {
                    args: recorder.args(args.map(|(name, value)| (&**name, Value::Text(value.as_bytes())))),
                    ..self.record(row)
                };
                let thread = self.thread(row[0], row[6]);
                if record.category.starts_with("MARKER") {
                    let operation = self.strings.get(&id(row[0], row[5]));
                    recorder.marker(
                        record,
                        if operation.is_some_and(|name| is_start_stop(name)) { 0 } else { thread },
                    )
                } else {
                    recorder.call(record, thread)
                }
            },
        )?;
        let tracks = by_id(self.database, "rocpd_track", ["guid", "id", "pid", "tid", "name_id"], |row| {
            [row[2], row[3], row[4]].map(Value::integer)
        })?;
        self.database.scan(
            "rocpd_sample",
            ["guid", "track_id", "timestamp", "event_id"],
            |&[guid, track, time, event]| {
                let [process, thread, name] = tracks
                    .get(&id(guid, track))
                    .copied()
                    .unwrap_or_default()
                    .map(|id| id.map_or(Value::Null, Value::Integer));
                recorder
                    .mark(self.record(&[guid, process, time, time, event, name]), self.thread(guid, thread));
            },
        )
    }

    fn add_kernels(&self, recorder: &mut Recorder) -> Result<()> {
        const DETAILS: [&str; 9] = [
            "dispatch_id",
            "grid_size_x",
            "grid_size_y",
            "grid_size_z",
            "workgroup_size_x",
            "workgroup_size_y",
            "workgroup_size_z",
            "group_segment_size",
            "private_segment_size",
        ];
        const REGISTERS: [&str; 3] = ["sgpr_count", "arch_vgpr_count", "accum_vgpr_count"];
        let columns = ["guid", "id", "display_name", "kernel_name", REGISTERS[0], REGISTERS[1], REGISTERS[2]];
        let symbols = by_id(
            self.database,
            "rocpd_info_kernel_symbol",
            columns,
            |&[_, _, shown, mangled, registers @ ..]| {
                (
                    Some(text(shown)).filter(|name| !name.is_empty()).unwrap_or(text(mangled)),
                    registers.map(Value::integer),
                )
            },
        )?;
        let counter_names =
            by_id(self.database, "rocpd_info_pmc", ["guid", "id", "name"], |row| text(row[2]))?;
        // A counter has a row for each of its hardware instances.
        let mut counters: FxHashMap<Id, std::collections::BTreeMap<&str, f64>> = FxHashMap::default();
        self.database.scan(
            "rocpd_pmc_event",
            ["guid", "event_id", "pmc_id", "value"],
            |&[guid, event, counter, value]| {
                let name = counter_names.get(&id(guid, counter)).map_or("counter", String::as_str);
                *counters.entry(id(guid, event)).or_default().entry(name).or_default() +=
                    value.real().unwrap_or(f64::NAN);
            },
        )?;
        let [a, b, c, d, e, f, g, h, i] = DETAILS;
        let columns = [
            "guid",
            "pid",
            "start",
            "end",
            "event_id",
            "kernel_id",
            "agent_id",
            "queue_id",
            "stream_id",
            a,
            b,
            c,
            d,
            e,
            f,
            g,
            h,
            i,
        ];
        self.database.scan("rocpd_kernel_dispatch", columns, |row| {
            let (name, registers) = symbols
                .get(&id(row[0], row[5]))
                .map_or(("unknown kernel", [None; 3]), |(name, details)| (name, *details));
            let registers =
                REGISTERS.into_iter().zip(registers.map(|count| count.map_or(Value::Null, Value::Integer)));
            let args = recorder.args(
                DETAILS
                    .into_iter()
                    .zip(row[9..].iter().copied())
                    .chain(registers)
                    .chain([("stream", row[8])]),
            );
            let record = Record { name, args, ..self.record(row) };
            let agent = self.agent(row[0], row[6]);
            recorder.kernel(
                record,
                Place { agent, queue: row[7].integer(), stream: row[8].integer() },
                row[9].integer(),
            );
            for (&name, &value) in counters.get(&id(row[0], row[4])).into_iter().flatten() {
                recorder.amount(Record { name, ..record }, agent, Some(value));
            }
        })
    }

    fn add_allocations(&self, recorder: &mut Recorder) -> Result<()> {
        let columns = ["guid", "pid", "start", "end", "event_id", "type", "agent_id", "address", "size"];
        self.database.scan("rocpd_memory_allocate", columns, |row| {
            let record = Record { name: &text(row[5]), ..self.record(row) };
            let address = row[7].integer().unwrap_or(0) as u64;
            recorder.allocation(record, self.agent(row[0], row[6]), address, row[8].integer());
        })
    }

    fn add_copies(&self, recorder: &mut Recorder) -> Result<()> {
        let columns = [
            "guid",
            "pid",
            "start",
            "end",
            "event_id",
            "name_id",
            "src_agent_id",
            "dst_agent_id",
            "stream_id",
            "size",
        ];
        self.database.scan("rocpd_memory_copy", columns, |row| {
            let record = Record { args: recorder.args([("bytes", row[9])]), ..self.record(row) };
            let agent = copying_agent(record.name, self.agent(row[0], row[6]), self.agent(row[0], row[7]));
            recorder.copy(record, Place { agent, queue: None, stream: row[8].integer() }, row[9].integer());
        })
    }
}
