//! Who is a process, a rank and a device.

use serde_json::{Value, json};

use crate::support::*;

/// A launch, its kernel on GPU 0, and a wait for it.
fn one_kernel() -> Vec<Value> {
    vec![
        torch("cpu_op", "aten::mm", 0, 30),
        cuda_call("cudaLaunchKernel", 10, 10, 1),
        kernel("gemm", 7, 25, 900, 1),
        cuda_call("cudaDeviceSynchronize", 40, 890, 2),
    ]
}

fn named(pid: i64, name: &str) -> Value {
    json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}})
}

fn on(pid: i64, tid: i64, event: Value) -> Value {
    with(event, json!({"pid": pid, "tid": tid}))
}

fn answer(desk: &Desk, sql: &str, run: &str) -> Value {
    rows(&desk.json(&["query", sql, run])).iter().map(|row| row["it"].clone()).collect()
}

const KERNELS: &str =
    "SELECT name || ' on ' || rank AS it FROM spans WHERE kind = 'kernel' ORDER BY rank, start_ns";

#[test]
fn what_else_has_a_device_s_pid_makes_no_rank_and_takes_nothing_from_the_path() {
    for stranger in [
        on(0, 4242, torch("python_function", "threading.py(320): wait", 0, 930)),
        on(0, 7, torch("cuda_event", "Event Record", 926, 1)),
        on(-1, 1, torch("xpu_sync", "zeEventHostSynchronize", 41, 885)),
        on(0, 0, torch("cuda_profiler_range", "gemm", 0, 930)),
    ] {
        let desk = Desk::new();
        desk.trace("t.json", one_kernel().into_iter().chain([stranger.clone()]));
        assert_eq!(rows(&desk.json(&["info", "t.json"])).len(), 1, "{stranger}");
        assert_eq!(
            row(&desk.json(&["critical-path", "t.json"]), "gemm")["on_path_ns"],
            900_000,
            "{stranger}"
        );
    }
}

#[test]
fn a_kernel_that_is_drawn_on_several_lines_counts_once_for_its_host_s_rank() {
    let line = |tid: i64, name: &str| json!({"ph": "M", "name": "thread_name", "pid": 2, "tid": tid, "args": {"name": name}});
    let work = |pid, tid, name| on(pid, tid, slice(name, 50, 200));
    let xla = vec![
        named(1, "/host:CPU"),
        named(2, "/device:GPU:0"),
        line(1, "Stream #4(Compute)"),
        line(2, "XLA Ops"),
        work(2, 1, "k"),
        work(2, 2, "fusion"),
    ];
    let tensorflow = vec![
        named(2, "/device:GPU:0/stream:all Compute"),
        named(3, "/device:GPU:0/stream:9 Compute"),
        work(2, 0, "k"),
        work(3, 0, "k"),
    ];
    let ascend = vec![
        named(1, "Python"),
        named(2, "Ascend Hardware"),
        named(3, "Overlap Analysis"),
        work(2, 1, "k"),
        work(3, 0, "Computing"),
    ];
    let mtia = vec![with(work(9, 3, "k"), json!({"cat": "mtia_ccp_events", "args": {"stream": 1}}))];
    for events in [xla, tensorflow, ascend, mtia] {
        let desk = Desk::new();
        desk.trace("t.json", events.iter().cloned().chain([torch("cpu_op", "host", 0, 20)]));
        assert_eq!(answer(&desk, KERNELS, "t.json"), json!(["k on 0"]), "{events:?}");
        assert_eq!(answer(&desk, "SELECT count(*) AS it FROM spans", "t.json"), json!([2]), "{events:?}");
    }
}

#[test]
fn paddle_s_names_lose_their_durations() {
    let steps = (0..3).flat_map(|step| {
        [
            torch("ProfileStep", &format!("ProfileStep#{step}[{}.000 us]", 90 + step), 100 * step, 90 + step),
            torch("Operator", &format!("conv2d[{}.000 us]", 40 + step), 100 * step + 5, 40 + step),
        ]
    });
    let summary = Desk::new().trace("t.json", steps).json(&["summarize", "t.json"]);
    assert_eq!(
        (&row(&summary, "conv2d")["inclusive_ns"], &summary["steps"]["count"]),
        (&json!(123_000), &json!(3))
    );
}

/// Three steps from `start` on. Rank 1's `gemm` takes 700 and rank 0's 200, and then they reduce.
pub fn training_rank(rank: i64, start: i64, collective: &str) -> Vec<Value> {
    let step = |step: i64| {
        let at = start + 1000 * step;
        let computed = 200 + 500 * rank;
        let on_device = |event| with(event, json!({"pid": rank}));
        let args = |correlation| json!({"args": {"correlation": correlation, "device": rank, "stream": 7}});
        let on_host = |event| on(100 + rank, 100 + rank, event);
        [
            on_host(cuda_call("cudaLaunchKernel", at, 5, 3 * step + 1)),
            on_device(with(kernel("gemm", 7, at + 10, computed, 0), args(3 * step + 1))),
            on_host(cuda_call("cudaLaunchKernel", at + 5, 5, 3 * step + 2)),
            on_device(with(kernel(collective, 7, at + 10 + computed, 780 - computed, 0), args(3 * step + 2))),
            on_host(cuda_call("cudaDeviceSynchronize", at + 20, 775, 3 * step + 3)),
        ]
    };
    (0..3).flat_map(step).collect()
}

pub const ALL_REDUCE: &str = "ncclDevKernel_AllReduce_Sum_f32_RING_LL";

pub fn of_job(rank: i64, size: i64, events: Vec<Value>) -> String {
    let job = json!({"backend": "nccl", "rank": rank, "world_size": size});
    json!({"baseTimeNanoseconds": 1_790_000_000_000_000_000_i64, "distributedInfo": job, "traceEvents": events}).to_string()
}

pub fn straggler(desk: &Desk, arguments: &[&str]) -> Value {
    desk.json(&[&["summarize", "--by", "rank"], arguments].concat())["straggler"]["rank"].clone()
}

fn two_ranks(size: i64) -> Desk {
    let desk = Desk::new();
    for rank in 0..2 {
        desk.write(&format!("run/{rank}.json"), of_job(rank, size, training_rank(rank, 0, ALL_REDUCE)));
    }
    desk
}

#[test]
fn a_joined_file_gives_each_gpu_to_the_process_that_launches_on_it() {
    let desk = two_ranks(2);
    let joined = || (0..2).flat_map(|rank| training_rank(rank, 0, ALL_REDUCE));
    desk.trace("joined.json", joined());
    let launches = "SELECT count(*) AS it FROM edges WHERE kind = 'launch' GROUP BY rank";
    assert_eq!(answer(&desk, KERNELS, "joined.json"), answer(&desk, KERNELS, "run"));
    assert_eq!(answer(&desk, launches, "joined.json"), json!([6, 6]));
    assert_eq!(straggler(&desk, &["joined.json"]), 1);

    desk.trace("run/joined.json", joined());
    let beside = desk.json(&["summarize", "run"]);
    assert_eq!(
        (&row(&beside, "gemm")["inclusive_ns"], notes(&beside)),
        (&json!(2_700_000), vec![("second-copy", 1)])
    );
}

#[test]
fn a_front_end_is_no_rank_of_the_job() {
    let desk = two_ranks(2);
    let events = [on(99, 99, torch("python_function", "serve", 0, 5000))];
    desk.write(
        "run/front.json",
        json!({"baseTimeNanoseconds": 1_790_000_000_000_000_000_i64, "traceEvents": events}).to_string(),
    );
    let ranks = desk.json(&["summarize", "run", "--by", "rank"]);
    assert_eq!(
        (column(rows(&ranks), "is_straggler"), &ranks["helpers"]),
        (json!([false, true]), &json!([2]))
    );
    assert_eq!(rows(&desk.json(&["critical-path", "run"]))[0]["name"], "gemm");
}

#[test]
fn missing_ranks_are_noted() {
    assert_eq!(notes(&two_ranks(5).json(&["summarize", "run"])), [("missing-rank", 3)]);
}

#[test]
fn the_time_between_two_cycles_of_a_profiler_is_in_no_share() {
    let desk = two_ranks(2);
    for rank in 0..2 {
        desk.write(
            &format!("run/{rank}.later.json"),
            of_job(rank, 2, training_rank(rank, 30_000_000, ALL_REDUCE)),
        );
    }
    let path = desk.json(&["critical-path", "run"]);
    assert_eq!(
        (&path["unrecorded_ns"], &row(&path, "gemm")["on_path_ns"]),
        (&json!(29_997_205_000_i64), &json!(4_200_000))
    );
    assert_eq!(straggler(&desk, &["run"]), 1);
}

#[test]
fn pids_that_are_not_known_to_be_one_job_have_no_straggler() {
    let desk = Desk::new();
    desk.trace(
        "t.json",
        [slice("browser", 0, 100), on(2, 2, slice("renderer", 0, 900)), on(3, 3, slice("gpu", 0, 90))],
    );
    assert_eq!(straggler(&desk, &["t.json"]), Value::Null);
}

/// One kernel on a device, which takes as many microseconds as its true rank and 100.
fn joined_rank(rank: i64, pid: Value, device: Value) -> [Value; 2] {
    [
        with(cuda_call("cudaLaunchKernel", 0, 5, 1), json!({"pid": pid})),
        with(kernel("gemm", 7, 10, 100 + rank, 1), json!({"pid": device})),
    ]
}

const TRUE_RANKS: &str =
    "SELECT duration_ns / 1000 - 100 AS it FROM spans WHERE kind = 'kernel' ORDER BY rank";

#[test]
fn ranks_that_share_device_numbers_are_numbered_as_they_were_joined_and_called_a_guess() {
    let events = (0..4).flat_map(|rank| joined_rank(rank, json!(900 - rank), json!(rank % 2)));
    let desk = Desk::new();
    desk.write("t.json", of_job(0, 4, events.collect()));
    assert_eq!(answer(&desk, TRUE_RANKS, "t.json"), json!([0, 1, 2, 3]));
    assert_eq!(notes(&desk.json(&["info", "t.json"])), [("guessed-ranks", 1)]);
}

#[test]
fn marks_on_joined_pids_are_ranks() {
    let marked = |rank| joined_rank(rank, json!(format!("[TP{rank}] 77")), json!(format!("[TP{rank}] 0")));
    let desk = Desk::new();
    desk.trace("t.json", (0..12).flat_map(marked));
    assert_eq!(answer(&desk, TRUE_RANKS, "t.json"), Value::from_iter(0..12));
    assert_eq!(notes(&desk.json(&["info", "t.json"])), []);
}

#[test]
fn a_joined_front_end_takes_no_rank_from_the_job() {
    let front_end = on(9, 9, torch("cpu_op", "serve", 0, 5000));
    let workers = (0..2).flat_map(|rank| training_rank(rank, 0, ALL_REDUCE));
    let desk = Desk::new();
    desk.write("t.json", of_job(0, 2, workers.chain([front_end]).collect()));
    let ranks = desk.json(&["summarize", "t.json", "--by", "rank"]);
    assert_eq!((&ranks["straggler"]["rank"], &ranks["helpers"]), (&json!(1), &json!([2])));
}

#[test]
fn devices_that_cannot_be_told_apart_are_noted() {
    let [[first_call, first_kernel], [second_call, second_kernel]] =
        [0, 1].map(|rank| joined_rank(rank, json!(900 + rank), json!(0)));
    let desk = Desk::new();
    desk.trace("t.json", [first_call, second_call, first_kernel, second_kernel]);
    assert!(notes(&desk.json(&["info", "t.json"])).contains(&("shared-device-ids", 1)));
}

#[test]
fn a_missing_cycle_costs_only_its_own_links() {
    let desk = two_ranks(2);
    for (rank, cycle) in [(0, 1), (0, 2), (1, 2)] {
        let events = training_rank(rank, 1_000_000 * cycle, ALL_REDUCE);
        desk.write(&format!("run/{rank}.{cycle}.json"), of_job(rank, 2, events));
    }
    let path = desk.json(&["critical-path", "run"]);
    assert_eq!((&path["clock_offsets"], notes(&path)), (&json!([]), vec![("unmatched-collectives", 3)]));
    let cycles = "SELECT from_ns / 1000000000 AS it FROM edges WHERE kind = 'collective' ORDER BY 1";
    assert_eq!(answer(&desk, cycles, "run"), json!([0, 0, 0, 2, 2, 2]));
}

#[test]
fn processes_with_one_pid_are_one_rank_only_if_they_never_ran_at_once() {
    let desk = Desk::new();
    for (pod, cycle) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let events = [on(7, 7, torch("cpu_op", "work", 1_000_000 * cycle, 100 + pod))];
        let trace = json!({"baseTimeNanoseconds": 1_790_000_000_000_000_000_i64, "traceEvents": events});
        desk.write(&format!("run/pod{pod}.{cycle}.json"), trace.to_string());
    }
    let ranks = "SELECT rank AS it FROM spans ORDER BY duration_ns";
    assert_eq!(answer(&desk, ranks, "run"), json!([0, 0, 1, 1]));
}

#[test]
fn pairs_of_ranks_that_never_ran_at_once_are_not_one_run() {
    let desk = Desk::new();
    for rank in 0..4 {
        let events = training_rank(rank % 2, 60_000_000 * (rank / 2), ALL_REDUCE);
        desk.write(&format!("run/{rank}.json"), of_job(rank, 4, events));
    }
    assert_eq!(notes(&desk.json(&["info", "run"])), [("mixed-runs", 1)]);
}
