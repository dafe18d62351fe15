//! XPlane files. Figures of the recorded ones are those of `jax.profiler.ProfileData`.

use serde_json::{Value, json};

use crate::support::constructed::wire::{message, number, text, varint};
use crate::support::constructed::xplane::{Plane, Stat, cpu, host, tpu, two_gpus};
use crate::support::*;

fn ask(file: &[u8], arguments: &[&str]) -> Value {
    Desk::new().write("run", file).json(&[arguments, &["run"]].concat())
}

fn values(document: &Value, keys: &[&str]) -> Value {
    rows(document).iter().map(|row| Value::from_iter(keys.iter().map(|&key| row[key].clone()))).collect()
}

#[test]
fn a_recording_has_jax_s_own_totals_and_its_steps() {
    let summary = Desk::new().json(&["summarize", &fixture("jax/before.xplane.pb.gz")]);
    let totals = ["train", "ynn_fusion.2", "dot"].map(|name| row(&summary, name)["inclusive_ns"].clone());
    assert_eq!(totals, [22_493_776, 2_983_130, 2_368_550]);
    assert!(rows(&summary).iter().all(|row| !row["name"].as_str().unwrap().starts_with("end: ")));
    let steps = Desk::new().json(&["summarize", &fixture("jax/before.xplane.pb.gz"), "--by", "step"]);
    assert_eq!(rows(&steps).len(), 5);
}

#[test]
fn the_wait_for_a_program_goes_to_its_operations_with_or_without_python_s_frames() {
    for run in ["jax/before.xplane.pb.gz", "jax/python.xplane.pb.gz"].map(fixture) {
        let path = Desk::new().json(&["critical-path", &run]);
        // Five sleeps of 2 ms, and the rest is the program's.
        assert_eq!(rows(&path)[0]["name"], "load_batch");
        assert!(micros_on(&path, "train") < 1000 && micros_on(&path, "dot") > 3000, "{run}");
    }
}

#[test]
fn steps_that_do_not_wait_are_explained_with_the_programs_that_they_started() {
    let (desk, run) = (Desk::new(), fixture("jax/ahead.xplane.pb.gz"));
    let sorting = row(&desk.json(&["summarize", &run]), "sort.0")["exclusive_ns"].as_i64().unwrap();
    // The five sorts run one after another, on two threads in turn.
    let finding = rows(&desk.json(&["explain", &run]))[0].clone();
    assert_eq!([&finding["names"][0], &finding["time_ns"]], [&json!("sort.0"), &json!(sorting)]);
    assert_eq!(desk.json(&["summarize", &run, "--by", "op"])["is_on_host"], true);
}

/// In the last step, host 2 goes on only 4 ms after its program's end, since the machine was busy.
#[test]
fn three_hosts_wait_for_the_one_that_loads_slowly_in_every_step() {
    let (desk, run) = (Desk::new(), fixture("jax/hosts"));
    let explanation = desk.json(&["explain", &run]);
    assert_eq!([&explanation["straggler"], &rows(&explanation)[0]["names"][0]], [&json!(1), &json!("load")]);
    // It sleeps 80 ms in each of six steps.
    assert!((480_000..490_000).contains(&micros_on(&desk.json(&["critical-path", &run]), "load")));
}

#[test]
fn compiling_in_every_step_is_one_finding_with_the_compiler_s_own_threads() {
    let explanation = Desk::new().json(&["explain", &fixture("jax/recompiling.xplane.pb.gz")]);
    assert_eq!(rows(&explanation)[0]["code"], "compilation");
    assert!(
        !explanation["rows"].as_array().unwrap()[1..]
            .iter()
            .any(|row| row["names"].to_string().contains("Compiler"))
    );
}

#[test]
fn python_s_frames_have_their_source_and_jax_s_own_are_a_library() {
    let sources = Desk::new().json(&["summarize", &fixture("jax/python.xplane.pb.gz"), "--by", "source"]);
    assert!(rows(&sources).iter().all(|row| !row.to_string().contains("api.py")));
    let mut plane = Plane::new("/host:CPU", &[]);
    plane.line(1, "python", &[("$train.py:7 load", 0, 90, &[]), ("$time sleep", 10, 70, &[])]);
    let sources = ask(&plane.finish(), &["summarize", "--by", "source"]);
    assert!(rows(&sources)[0]["source"].as_str().unwrap().contains("train.py"), "{sources}");
}

#[test]
fn recordings_of_processes_that_never_ran_together_are_noted() {
    let runs = ["jax/ahead.xplane.pb.gz", "jax/before.xplane.pb.gz"].map(fixture);
    assert!(notes(&Desk::new().json(&["info", &runs[0], &runs[1]])).contains(&("mixed-runs", 1)));
}

#[test]
fn the_added_sort_leads_a_comparison_and_the_longer_wait_decides_nothing() {
    let [before, after] = ["jax/before.xplane.pb.gz", "jax/after.xplane.pb.gz"].map(fixture);
    let by_operation = Desk::new().json(&["diff", &before, &after, "--by", "op"]);
    assert_eq!(rows(&by_operation)[0]["name"], "sort.0");
    let text = Desk::new().run(&["diff", &before, &after]).ok().stdout;
    assert!(text.contains("the largest sure change is in (added) sort.0"), "{text}");
    assert!(text.contains("Waiting, which decides nothing: train"), "{text}");
}

#[test]
fn the_device_that_works_longest_comes_last_to_each_collective() {
    let keys = ["ranks", "last_rank", "last_count", "is_among_devices"];
    let recorded = Desk::new().json(&["summarize", &fixture("jax/psum.xplane.pb.gz"), "--by", "collective"]);
    assert_eq!(values(&recorded, &keys), json!([[[0, 1, 2, 3], 2, 5, true]]));
    let on_gpus = ask(&two_gpus(), &["summarize", "--by", "collective"]);
    assert_eq!(values(&on_gpus, &keys), json!([[[0, 1], 1, 1, true]]));
    assert_eq!(rows(&on_gpus)[0]["wait_ns"], 1_500_000);
}

#[test]
fn gpu_work_goes_by_its_operation_and_derived_lines_add_nothing() {
    let operators = ask(&two_gpus(), &["summarize", "--by", "op"]);
    let product = row(&operators, "custom-call.1");
    assert_eq!(
        [&product["count"], &product["gpu_ns"], &product["class"]],
        [&json!(2), &json!(7_200_000), &json!("gemm")]
    );
    let summary = ask(&two_gpus(), &["summarize"]);
    assert_eq!(column(summary["devices"].as_array().unwrap(), "busy_ns"), json!([5_610_000, 5_610_000]));
    assert_eq!(summary["devices"][0]["copy_bytes"], 4096);
    // The calls are on a line of their own, and still belong to the step that made them.
    assert_eq!(row(&summary, "train")["gpu_ns"], 11_220_000);
    assert_eq!(
        values(&ask(&two_gpus(), &["summarize", "--by", "memory"]), &["name", "peak_bytes"]),
        json!([["GPU_0_bfc", 8192]])
    );
}

#[test]
fn the_path_leads_to_the_late_gpu_and_leaves_out_the_profiler() {
    let path = ask(&two_gpus(), &["critical-path"]);
    assert_eq!(rows(&path)[0]["name"], "sgemm_128");
    assert_eq!(micros_on(&path, "sgemm_128"), 5000);
    assert_eq!(ask(&two_gpus(), &["explain"])["bound"], "device");
    let summary = ask(&two_gpus(), &["summarize"]);
    for name in ["train", "$profiler.py:193 stop_trace", "$contextlib.py:139 __exit__"] {
        assert_eq!(row(&summary, name)["is_waiting"], true, "{name}");
    }
}

#[test]
fn a_thread_that_is_busy_while_the_device_ends_is_not_taken_to_wait() {
    let mut gpu = Plane::new("/device:GPU:0", &[]);
    let mut cpu = Plane::new("/host:CPU", &[]);
    // The kernel of the last step ends just before its loading does, by chance.
    for (step, length) in (0..).zip([500, 900, 700, 4950]) {
        let (start, id) = (step * 5100, [("correlation_id", Stat::Number(step + 1))]);
        let thread = [
            ("PjitFunction(f)", start, 50, &[][..]),
            ("cuLaunchKernel", start + 10, 9, &id),
            ("load", start + 60, 5000, &[]),
        ];
        cpu.line(1, "python", &thread);
        gpu.line(7, "Stream #7", &[("work", start + 30, length, &id)]);
    }
    let path = ask(&[gpu.finish(), cpu.finish()].concat(), &["critical-path"]);
    assert_eq!(micros_on(&path, "load"), 20_000);
}

#[test]
fn a_tpu_s_release_has_no_size_and_is_found_by_its_address() {
    let stats = |address, level| {
        let numbers =
            [("index_on_host", 0), ("addr", address), ("bytes_allocated", level), ("allocation_bytes", 100)];
        numbers.map(|(name, number)| (name, Stat::Number(number)))
    };
    let mut plane = Plane::new("/host:CPU", &[]);
    let events = [
        ("early", 0, 10, &[][..]),
        ("MemoryAllocation", 1, 0, &stats(1000, 100)),
        ("MemoryDeallocation", 2, 0, &stats(1000, 0)[..3]),
        ("late", 20, 10, &[]),
        ("MemoryAllocation", 21, 0, &stats(2000, 100)),
        ("MemoryAllocation", 22, 0, &stats(3000, 200)),
    ];
    plane.line(1, "main", &events);
    let memories = ask(&plane.finish(), &["summarize", "--by", "memory"]);
    assert_eq!(values(&memories, &["name", "holders"]), json!([["TPU 0", [{"name": "late", "bytes": 200}]]]));
}

#[test]
fn a_program_that_ends_after_the_host_heard_of_its_end_is_an_impossible_record() {
    let of_run = [("_ct", Stat::Number(12)), ("_c", Stat::Number(u64::MAX))];
    let mut early = Plane::new("/host:CPU", &[]);
    early.line(3, "driver/3", &[("CompleteCallbacks", 600, 20, &of_run)]);
    let file = [tpu(), early.finish()].concat();
    assert!(notes(&ask(&file, &["summarize"])).contains(&("impossible-record", 1)));
    assert!(notes(&ask(&tpu(), &["summarize"])).iter().all(|&(code, _)| code != "impossible-record"));
    let backwards = ask(&file, &["query", "SELECT sum(to_ns < from_ns) AS count FROM edges"]);
    assert_eq!(rows(&backwards), [json!({"count": 0})]);
}

#[test]
fn a_tpu_s_operations_have_their_launch_and_their_cost() {
    let operators = ask(&tpu(), &["summarize", "--by", "op"]);
    assert_eq!(
        values(&operators, &["name", "domain", "class", "gpu_ns", "flops", "bytes", "peak_share"]),
        json!([
            ["copy-done", "jit_f", "copy", 700_000, 0, 4000, null],
            ["fusion.3", "jit_f", "gemm", 100_000, 9_000_000_000u64, 4000, 0.5],
            ["sum", "jit_f", "communication", 100_000, 0, 4000, null]
        ])
    );
    assert_eq!(row(&ask(&tpu(), &["summarize"]), "PjitFunction(f)")["gpu_ns"], 900_000);
    assert_eq!(ask(&tpu(), &["explain"])["bound"], "copy");
}

#[test]
fn a_pool_s_task_counts_for_its_operation_on_the_path() {
    assert_eq!(row(&ask(&cpu(), &["summarize"]), "dot.1 (pool task)")["exclusive_ns"], 900_000);
    assert_eq!(micros_on(&ask(&cpu(), &["critical-path"]), "dot.1"), 990);
    let source = ask(&cpu(), &["query", "SELECT args ->> 'name' AS path FROM spans WHERE name = 'dot.1'"]);
    assert_eq!(rows(&source), [json!({"path": "jit(f)/head/dot_general"})]);
}

#[test]
fn a_log_folder_gives_the_hosts_of_its_latest_recording() {
    let desk = Desk::new();
    let folder = "logs/train/plugins/profile";
    for (name, start) in [("a", 1_800_000_000_000_000_000), ("b", 1_800_000_000_000_007_000)] {
        desk.write(&format!("{folder}/2027_01_02/{name}.xplane.pb"), [tpu(), host(name, start)].concat());
        desk.trace(&format!("{folder}/2027_01_02/{name}.trace.json"), [slice("copy", 0, 1)]);
    }
    desk.write(&format!("{folder}/2027_01_02/jit_f.hlo_proto.pb"), message(1, &[text(1, "jit_f")]));
    desk.write(&format!("{folder}/2027_01_01/a.xplane.pb"), cpu());
    let info = desk.json(&["info", "logs"]);
    assert_eq!(values(&info, &["rank", "host"]), json!([[0, "a"], [1, "b"]]));
    assert!(
        [("earlier-recordings", 1), ("second-copy", 2)].iter().all(|note| notes(&info).contains(note)),
        "{info}"
    );
    let starts = desk.json(&["query", "SELECT min(start_ns) AS start FROM spans GROUP BY rank", "logs"]);
    assert_eq!(column(rows(&starts), "start"), json!([0, 7000]));
}

#[test]
fn a_cut_file_gives_every_whole_event_even_without_its_name() {
    let mut plane = Plane::new("/host:CPU", &[]);
    plane.line(1, "python", &[("first", 1, 2, &[]), ("second", 5, 2, &[]), ("third", 9, 2, &[])]);
    let whole = plane.finish();
    let mut counts = Vec::from_iter((14..whole.len()).step_by(3).map(|length| {
        let info = ask(&whole[..length], &["info"]);
        assert_eq!(notes(&info)[0], ("truncated", 1));
        rows(&info).first().map_or(0, |rank| rank["spans"].as_i64().unwrap())
    }));
    counts.dedup();
    assert_eq!(counts, [0, 1, 2, 3]);
}

#[test]
fn lengths_and_references_past_the_limits_are_refused() {
    let huge = [vec![0x0a], varint(1 << 40), text(2, "/host:CPU")].concat();
    Desk::new().write("run", huge).run(&["info", "run"]).fails(3, "longer than 2.0 GiB, which is the limit");
    let name = message(5, &[number(1, 1), message(2, &[text(2, "x".repeat(1 << 20))])]);
    let event = message(4, &vec![message(4, &[number(1, 1), number(7, 1)]); 1000]);
    let bomb = message(1, &[text(2, "/host:CPU"), message(3, &[event]), name]);
    Desk::new().write("run", bomb).run(&["info", "run"]).fails(3, "which is the limit");
}
