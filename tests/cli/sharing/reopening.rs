//! A cut that is opened again gives the conclusions that its selection has in the whole run.

use serde_json::{Value, json};

use crate::support::*;

const FILES: [[&str; 2]; 3] = [["convert", "cut.spw"], ["trace", "cut.json"], ["trace", "cut.pftrace"]];

/// Gives each file that `run` can be saved as.
fn saved<'a>(desk: &'a Desk, run: &'a [&str]) -> impl Iterator<Item = &'static str> + 'a {
    FILES.into_iter().map(move |[command, file]| {
        desk.run(&[&[command, "-f", "-o", file], run].concat()).ok();
        file
    })
}

fn codes(document: &Value) -> Vec<&str> {
    notes(document).into_iter().map(|(code, _)| code).collect()
}

#[test]
fn idle_causes_and_the_peaks_of_the_device_come_back() {
    let desk = Desk::new();
    let product = json!({"args": {"Input Dims": [[1000, 1000], [1000, 1000]], "Input type": ["c10::Half", "c10::Half"]}});
    let awaited = json!({"correlation": 3, "wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 2, "stream": 8, "device": 0});
    let events = [
        torch("user_annotation", "step", 100, 400),
        with(torch("cpu_op", "aten::mm", 100, 20), product),
        cuda_call("cudaLaunchKernel", 105, 5, 1),
        kernel("gemm", 7, 120, 100, 1),
        cuda_call("cudaEventRecord", 130, 2, 2),
        cuda_call("cudaStreamWaitEvent", 135, 2, 3),
        with(
            slice("Stream Wait Event", 135, 2),
            json!({"cat": "cuda_sync", "pid": 0, "tid": 8, "args": awaited}),
        ),
        cuda_call("cudaLaunchKernel", 140, 5, 4),
        kernel("waits", 8, 223, 50, 4),
        cuda_call("cudaLaunchKernel", 300, 5, 5),
        kernel("late", 8, 310, 50, 5),
        torch("cpu_op", "later", 600, 100),
    ];
    let devices = json!([{"id": 0, "name": "NVIDIA A100-SXM4-40GB"}]);
    desk.write("t.json", json!({"deviceProperties": devices, "traceEvents": events}).to_string());
    for file in saved(&desk, &["t.json", "--within", "step", "--redact"]) {
        let idle = json!({"host_late_ns": 32_000, "other_stream_ns": 3_000, "other_ns": 5_000});
        assert_eq!(rows(&desk.json(&["summarize", file, "--by", "device"]))[0]["idle"], idle, "{file}");
        // 2e9 operations in 100 µs, of the A100's 312e12 a second.
        let share = row(&desk.json(&["summarize", file, "--by", "op"]), "aten::mm")["peak_share"].as_f64();
        assert!((share.unwrap() - 20.0 / 312.0).abs() < 1e-3, "{file}: {share:?}");
    }
}

#[test]
fn the_path_of_a_window_ends_on_what_the_run_went_on_to_wait_for() {
    let desk = Desk::new();
    // Both threads work as the window ends, and the one that began later is not the one that the run waits for.
    desk.trace("t.json", [slice("long", 0, 100), with(slice("short", 30, 30), json!({"tid": 2}))]);
    for file in saved(&desk, &["t.json", "--from", "10us", "--to", "50us"]) {
        let path = desk.json(&["critical-path", file]);
        assert_eq!([micros_on(&path, "long"), micros_on(&path, "short")], [40, 0], "{file}");
    }
}

#[test]
fn recorded_runs_keep_their_paths_whole_and_cut() {
    let desk = Desk::new();
    let answers =
        |run: &[&str]| ["critical-path", "explain"].map(|command| desk.json(&[&[command], run].concat()));
    for (name, window) in [
        ("pytorch/gloo", ["90ms", "170ms"]),
        ("mpi/persistent_grid/before", ["650ms", "880ms"]),
        ("eztrace/nonblocking", ["220ms", "330ms"]),
        ("mxnet/before.json.gz", ["26ms", "42ms"]),
    ] {
        let run = fixture(name);
        for run in [&[&*run][..], &[&run, "--from", window[0], "--to", window[1], "--redact"]] {
            let [path, explained] = answers(run);
            for file in saved(&desk, run) {
                let [own_path, own_explained] = answers(&[file]);
                assert_eq!(own_explained["bound"], explained["bound"], "{run:?} as {file}");
                assert_eq!(
                    [&own_path["start_ns"], &own_path["end_ns"]],
                    [&path["start_ns"], &path["end_ns"]]
                );
                for name in rows(&path).iter().map(|row| row["name"].as_str().unwrap()) {
                    // A window may begin in a gap, whose cause the cut does not have.
                    let error = micros_on(&own_path, name).abs_diff(micros_on(&path, name));
                    assert!(error <= 5, "{run:?} as {file}: {name} is off by {error} us");
                }
            }
        }
    }
}

#[test]
fn lost_records_withhold_the_same_conclusions() {
    let desk = Desk::new();
    let launches = (0..10).map(|launch| cuda_call("cudaLaunchKernel", 100 * launch, 5, launch + 1));
    desk.trace("t.json", launches.chain([kernel("k", 7, 10, 20, 1), kernel("k", 7, 910, 20, 10)]));
    for file in saved(&desk, &["t.json", "--to", "950us"]) {
        let devices = desk.json(&["summarize", file, "--by", "device"]);
        assert_eq!(notes(&devices), [("lost-records", 8)], "{file}");
        assert_eq!(rows(&devices)[0]["idle"]["host_late_ns"], 0, "{file}");
        assert_eq!(desk.json(&["explain", file])["bound"], "unknown", "{file}");
    }
}

#[test]
fn a_file_without_its_hidden_spans_says_so_and_concludes_nothing() {
    let desk = Desk::new();
    let events = [
        torch("user_annotation", "step", 0, 1000),
        cuda_call("cudaLaunchKernel", 0, 5, 1),
        kernel("gemm", 7, 10, 980, 1),
        cuda_call("cudaDeviceSynchronize", 10, 985, 2),
    ];
    let run = ["t.json", "--match", "step", "--redact"];
    // A report on the run itself still has all spans to go by.
    assert_eq!(desk.trace("t.json", events).json(&[&["explain"], &run[..]].concat())["bound"], "device");
    assert_eq!(desk.times(&run), micros([("step", 1, 1000, 10)]));
    for file in saved(&desk, &run) {
        let explained = desk.json(&["explain", file]);
        assert!(notes(&explained).contains(&("removed-spans", 3)), "{file}: {:?}", codes(&explained));
        assert_eq!(explained["bound"], "unknown", "{file}");
        assert_eq!(rows(&desk.json(&["info", file]))[0]["spans"], 1, "{file}");
    }
}
