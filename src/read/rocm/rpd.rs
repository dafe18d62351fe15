//! The `.rpd` databases of rocmProfileData. Their tables are called like rocpd's, but are others.

use rustc_hash::FxHashMap;

use super::recorder::{Place, Record, Recorder};
use crate::Result;
use crate::read::sqlite::{Database, Value};
use crate::state::builder::Builder;

fn pairs<T>(
    database: &Database,
    table: &str,
    columns: [&str; 2],
    value: fn(Value) -> Option<T>,
) -> Result<FxHashMap<i64, T>> {
    let mut found = FxHashMap::default();
    database.scan(table, columns, |row| found.extend(row[0].integer().zip(value(row[1]))))?;
    Ok(found)
}

pub fn read(database: &Database, builder: &mut Builder) -> Result<()> {
    builder.header.format = "rocmProfileData SQLite".into();
    let strings = pairs(database, "rocpd_string", ["id", "string"], |text| text.text().map(String::from))?;
    let string = |id: Value| id.integer().and_then(|id| strings.get(&id)).map_or("", String::as_str);
    let callers = pairs(database, "rocpd_api_ops", ["op_id", "api_id"], |id| id.integer())?;
    let sizes = pairs(database, "rocpd_copyapi", ["api_ptr_id", "size"], |size| size.integer())?;
    let mut recorder = Recorder::new(builder);
    let mut processes = FxHashMap::default();

    recorder.numbers_gpus = true;
    database.scan(
        "rocpd_api",
        ["id", "pid", "tid", "start", "end", "apiName_id", "args_id"],
        |&[id, pid, thread, start, end, name, args]| {
            let process = recorder.process("", pid.integer().unwrap_or(0));
            let thread = thread.integer().unwrap_or(0);
            processes.extend(id.integer().map(|id| (id, process)));
            let record = Record {
                category: "api",
                times: [start, end].map(Value::integer),
                process: Some(process),
                correlation: id.integer(),
                ..Record::default()
            };
            match (string(name), string(args)) {
                ("UserMarker", name) => {
                    recorder.marker(Record { name, category: "marker", ..record }, thread)
                }
                (name, text) => {
                    let args = recorder.args([("args", Value::Text(text.as_bytes()))]);
                    recorder.call(Record { name, args, ..record }, thread);
                }
            }
        },
    )?;
    let columns = ["id", "gpuId", "queueId", "start", "end", "description_id", "opType_id"];
    database.scan("rocpd_op", columns, |&[id, gpu, queue, start, end, description, kind]| {
        let call = id.integer().and_then(|id| callers.get(&id));
        let category = string(kind);
        let name = Some(string(description)).filter(|name| !name.is_empty()).unwrap_or(category);
        let process = call.and_then(|call| processes.get(call).copied());
        let times = [start, end].map(Value::integer);
        let place = Place { agent: gpu.integer().unwrap_or(0), queue: queue.integer(), stream: None };
        let record =
            Record { name, category, times, process, correlation: call.copied(), ..Record::default() };
        if category.starts_with("Copy") || category.starts_with("Fill") {
            let bytes = call.and_then(|call| sizes.get(call).copied());
            let args = recorder.args(bytes.map(|bytes| ("bytes", Value::Integer(bytes))));
            recorder.copy(Record { args, ..record }, place, bytes);
        } else {
            recorder.kernel(record, place, None);
        }
    })?;
    database.scan(
        "rocpd_monitor",
        ["deviceId", "monitorType", "start", "value"],
        |&[gpu, name, start, value]| {
            let record = Record {
                name: &name.text().unwrap_or_default(),
                times: [start.integer(); 2],
                ..Record::default()
            };
            recorder.level(record, gpu.integer().unwrap_or(0), value.real());
        },
    )?;
    recorder.finish();
    Ok(())
}
