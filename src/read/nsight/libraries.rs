//! The calls and regions of cuBLAS, cuDNN, OpenMP, OpenACC and UCX.

use super::capture::{Capture, ThreadTrack};
use crate::Result;
use crate::read::labels::Labelling;
use crate::read::sqlite::Value;
use crate::state::builder::NewSpan;
use crate::state::tables::Instant;
use crate::state::{Kind, Scope};

/// Where the rows of a table go, and as what.
type Placing = (ThreadTrack, Kind, &'static str);

/// Calls of CUDA nest in those of its libraries, so they share a track.
fn placing_of(table: &str) -> Option<Placing> {
    Some(match table {
        "CUBLAS_EVENTS" => (ThreadTrack::Cuda, Kind::Api, "cublas"),
        "CUDNN_EVENTS" => (ThreadTrack::Cuda, Kind::Api, "cudnn"),
        "UCP_SUBMIT_EVENTS" | "UCP_PROGRESS_EVENTS" => (ThreadTrack::Ucx, Kind::Api, "ucx"),
        "UCP_EVENTS" => (ThreadTrack::UcxTransfers, Kind::Overlay, "ucx_transfer"),
        _ if table.starts_with("CUPTI_ACTIVITY_KIND_OPENACC_") => (ThreadTrack::OpenAcc, Kind::Op, "openacc"),
        _ => {
            let category = match table.strip_prefix("OPENMP_EVENT_KIND_")? {
                "PARALLEL" => "openmp_parallel",
                "SYNC_REGION" | "SYNC_REGION_WAIT" => "openmp_barrier",
                "MUTEX_WAIT" => "openmp_mutex",
                // The life of a thread.
                "THREAD" => return Some((ThreadTrack::Overhead, Kind::Overlay, "openmp_thread")),
                _ => "openmp",
            };
            (ThreadTrack::OpenMp, Kind::Op, category)
        }
    })
}

pub fn read(capture: &mut Capture) -> Result<()> {
    let database = capture.database;
    for table in database.tables() {
        if let Some(placing) = placing_of(&table.to_ascii_uppercase()) {
            read_table(capture, table, placing)?;
        }
    }
    Ok(())
}

fn read_table(capture: &mut Capture, table: &str, (role, kind, category): Placing) -> Result<()> {
    let columns = [
        "start",
        "end",
        "globalTid",
        "nameId",
        "textId",
        "packedSize",
        "bytes",
        "tag",
        "srcFile",
        "lineNo",
        "funcName",
    ];
    capture.database.scan(
        table,
        columns,
        |&[start, end, thread, name, text, packed, bytes, tag, file, line, function]| {
            let is_mark = end == Value::Null;
            let Some((start, end)) = capture.interval(table, start, if is_mark { start } else { end }) else {
                return;
            };
            let track = capture.track(thread, role);
            let name = if name == Value::Null { text } else { name };
            let [file, function] = [file, function].map(|id| capture.string(id).map(String::from));
            let label = match (&file, line.integer()) {
                // Every construct of a kind has the same name.
                (Some(file), Some(line)) => {
                    let file = file.rsplit(['/', '\\']).next().unwrap_or(file);
                    let name = format!("{}@{file}:{line}", capture.string(name).unwrap_or("[unknown]"));
                    capture.builder.label(&name, "", kind, category)
                }
                _ => capture.label(name, kind, category),
            };
            let function = function.as_ref().map_or(Value::Null, |name| Value::Text(name.as_bytes()));
            let bytes = if bytes == Value::Null { packed } else { bytes };
            let args = capture.args([("bytes", bytes), ("tag", tag), ("function", function)]);
            if is_mark {
                capture.builder.instants.push(Instant {
                    time: start,
                    track,
                    label,
                    args,
                    scope: Scope::Thread,
                });
            } else {
                capture.builder.span(NewSpan { start, end, track, label, args, ..NewSpan::default() });
            }
        },
    )
}
