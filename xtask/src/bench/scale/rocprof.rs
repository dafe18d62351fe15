//! Kernel traces of rocprof, in each of its text formats.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::{Bench, tenfold};

const KERNELS: u64 = 1_000_000;
const NAMES: u64 = 50;

struct Layout {
    file: &'static str,
    head: fn() -> String,
    /// Of a kernel's number, start and end.
    record: fn(u64, u64, u64) -> String,
    separator: &'static str,
    tail: &'static str,
}

const LAYOUTS: [Layout; 3] = [
    Layout {
        file: "results.json",
        head: || {
            let symbols = Vec::from_iter(
                (0..NAMES).map(|id| json!({"kernel_id": id, "formatted_kernel_name": name(id)})),
            );
            let tables = format!(
                r#""metadata":{{"pid":7}},"agents":[],"counters":[],"strings":{{}},"kernel_symbols":{}"#,
                json!(symbols)
            );
            format!(r#"{{"rocprofiler-sdk-tool":[{{{tables},"buffer_records":{{"kernel_dispatch":["#)
        },
        record: |number, start, end| {
            let size = json!({"x": 512, "y": 1, "z": 1});
            let info = json!({"agent_id": {"handle": 2}, "queue_id": {"handle": 1}, "kernel_id": number % NAMES, "dispatch_id": number, "workgroup_size": size, "grid_size": size});
            json!({"kind": 11, "thread_id": 7, "correlation_id": {"internal": number}, "start_timestamp": start, "end_timestamp": end, "dispatch_info": info}).to_string()
        },
        separator: ",",
        tail: "]}}]}",
    },
    Layout {
        file: "kernel_trace.csv",
        head: || {
            "Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,Grid_Size_X\n".into()
        },
        record: |number, start, end| {
            format!("KERNEL_DISPATCH,Agent 2,1,7,{number},{},{number},{start},{end},512", name(number))
        },
        separator: "\n",
        tail: "\n",
    },
    Layout {
        file: "v1.json",
        head: || r#"{"traceEvents":[{"ph":"M","name":"process_name","pid":6,"args":{"name":"GPU0"}},"#.into(),
        record: |number, start, end| {
            let args = json!({"BeginNs": start.to_string(), "EndNs": end.to_string(), "dev-id": "0", "queue-id": "1", "pid": "7"});
            json!({"ph": "X", "name": name(number), "pid": 6, "tid": 1, "ts": start / 1000, "dur": (end - start) / 1000, "args": args}).to_string()
        },
        separator: "\n,",
        tail: "]}",
    },
];

fn name(number: u64) -> String {
    format!("Cijk_Ailk_Bljk_BBS_BH_MT128x128x{}", number % NAMES)
}

fn write(path: &Path, count: u64, layout: &Layout) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    out.write_all((layout.head)().as_bytes())?;
    for number in 1..=count {
        let start = 1_000_000_000 + number * 10_000;
        let after = if number < count { layout.separator } else { layout.tail };
        write!(out, "{}{after}", (layout.record)(number, start, start + 3000 + number * 7919 % 5000))?;
    }
    Ok(out.flush()?)
}

pub fn race(bench: &Bench) -> Result<()> {
    for layout in &LAYOUTS {
        let [usual, large] =
            ["usual", "large"].map(|size| bench.workshop.scratch(&format!("{size}_{}", layout.file)));
        write(&usual, KERNELS / 10, layout)?;
        write(&large, KERNELS, layout)?;
        tenfold(bench, &format!("1M kernels in {}", layout.file), "summarize", [&usual, &large])?;
    }
    Ok(())
}
