//! Waits that nothing in a trace records, and which the critical path infers from timing.

use serde_json::{Value, json};

use crate::support::*;

fn path_of_ranks(ranks: &[Vec<Value>], flags: &[&str]) -> Value {
    let desk = Desk::new();
    for (rank, events) in ranks.iter().enumerate() {
        let trace = json!({"distributedInfo": {"rank": rank}, "traceEvents": events});
        desk.write(&format!("run/{rank}.json"), trace.to_string());
    }
    desk.json(&[&["critical-path", "run"], flags].concat())
}

fn predicted_micros(events: impl IntoIterator<Item = Value>, what_if: &str) -> i64 {
    (path_of(events, &["--what-if", what_if])["predicted_ns"].as_i64().unwrap() + 500) / 1000
}

fn op(name: &str, thread: i64, ts: i64, dur: i64) -> Value {
    with(torch("cpu_op", name, ts, dur), json!({"tid": thread}))
}

const BACKWARD: &str = "autograd::engine::evaluate_function: MmBackward0";

#[test]
fn a_backward_pass_is_followed_although_the_main_thread_takes_part() {
    let main = [op("forward", 1, 0, 1000), op("AccumulateGrad", 1, 3000, 10), op("update", 1, 9000, 100)];
    let loader = (0..20).map(|batch| op("aten::pin_memory", 5, batch * 100, 5));
    let helper = [op(BACKWARD, 2, 1010, 3980), op(BACKWARD, 2, 5000, 3990)];
    let path = path_of(main.into_iter().chain(helper).chain(loader), &[]);
    assert_eq!([micros_on(&path, "forward"), micros_on(&path, BACKWARD)], [1000, 7970]);
}

#[test]
fn the_autograd_threads_of_two_devices_hand_over_to_each_other() {
    let events = [
        op("forward", 1, 0, 1000),
        op(BACKWARD, 2, 1010, 4000),
        op(BACKWARD, 3, 5020, 3000),
        op("update", 1, 8030, 100),
    ];
    assert_eq!(micros_on(&path_of(events, &[]), BACKWARD), 7000);
}

#[test]
fn very_many_autograd_threads_hand_over_to_each_other_too() {
    let backward = (0..100).map(|thread| op(BACKWARD, 2 + thread * 37 % 100, 1010 + thread * 1000, 990));
    let events = [op("forward", 1, 0, 1000), op("update", 1, 101_010, 100)].into_iter().chain(backward);
    assert_eq!(micros_on(&path_of(events, &[]), BACKWARD), 99_000);
}

#[test]
fn launches_that_wait_for_a_full_queue_do_not_cap_the_gain() {
    // The queue holds 200 kernels of 1 ms, so each later launch returns when one of them ends.
    let events = (0..1000).flat_map(|number| {
        let returns = |number: i64| if number < 200 { number + 1 } else { (number - 199) * 1000 + 1 };
        let start = if number == 0 { 0 } else { returns(number - 1) };
        let call = cuda_call("cudaLaunchKernel", start, returns(number) - start, number + 1);
        [call, kernel("gemm", 7, 1 + number * 1000, 1000, number + 1)]
    });
    assert_eq!(predicted_micros(events, "gemm=0.5") / 10, 50_000);
}

#[test]
fn a_stream_sync_that_did_not_block_holds_in_a_replay() {
    let events = [
        cuda_call("cudaLaunchKernel", 0, 10, 1),
        kernel("k", 7, 10, 8990, 1),
        torch("cpu_op", "host", 10, 9990),
        cuda_call("cudaStreamSynchronize", 10_000, 10, 2),
        torch("cpu_op", "after", 10_010, 990),
    ];
    assert_eq!(["host=0", "k=2"].map(|what_if| predicted_micros(events.clone(), what_if)), [10_000, 18_990]);
    assert_eq!(micros_on(&path_of(events, &[]), "host"), 9990);
}

#[test]
fn a_step_annotation_or_a_polling_loop_gets_none_of_the_kernel_s_time() {
    let launch = [cuda_call("cudaLaunchKernel", 0, 10, 1), kernel("k", 7, 10, 4990, 1)];
    let annotated = launch.iter().cloned().chain([torch("user_annotation", "ProfilerStep#1", 0, 9000)]);
    let polls = (1..=5).map(|poll| cuda_call("cudaStreamQuery", poll * 1000 + 5, 5, 10 + poll));
    let polled = launch.iter().cloned().chain(polls).chain([torch("cpu_op", "after", 5010, 100)]);
    assert_eq!(
        [path_of(annotated, &[]), path_of(polled, &[])].map(|path| micros_on(&path, "k")),
        [4990, 4990]
    );
}

#[test]
fn work_without_a_known_cause_is_not_pinned_to_its_measured_time() {
    let path = path_of([op("long", 1, 0, 1000), op("late", 2, 800, 100)], &[]);
    assert_eq!(row(&path, "long")["gain_ns"], 900_000);
}

#[test]
fn a_wait_for_an_asynchronous_collective_leads_to_the_late_rank() {
    let rank = |work: &str, time: i64, rest: i64| {
        vec![
            op(work, 1, 0, time),
            op("MPI_Iallreduce", 1, time, 10),
            op("MPI_Wait", 1, time + 10, 5090 - time),
            op("rest", 1, 5100, rest),
        ]
    };
    let path = path_of_ranks(&[rank("quick", 1000, 900), rank("slow", 5000, 1)], &[]);
    assert_eq!(["slow", "MPI_Wait"].map(|name| micros_on(&path, name)), [5000, 100]);
}

#[test]
fn a_broadcast_leads_to_its_root_although_another_rank_comes_later() {
    let ranks = [
        vec![op("root", 1, 0, 500), op("MPI_Bcast", 1, 500, 10)],
        vec![op("early", 1, 0, 50), op("MPI_Bcast", 1, 50, 460), op("rest", 1, 510, 1000)],
        vec![op("late", 1, 0, 800), op("MPI_Bcast", 1, 800, 10)],
    ];
    let path = path_of_ranks(&ranks, &[]);
    assert_eq!(["root", "MPI_Bcast", "late"].map(|name| micros_on(&path, name)), [500, 10, 0]);
}

#[test]
fn a_window_moves_with_its_span_s_clock_and_a_thin_estimate_is_noted() {
    let rank = |work: &str, clock: i64, time: i64| {
        vec![op(work, 1, clock, time), op("MPI_Allreduce", 1, clock + time, 500 - time)]
    };
    let path = path_of_ranks(&[rank("quick", 0, 100), rank("slow", 90_000, 450)], &["--within", "slow"]);
    assert_eq!(micros_on(&path, "slow"), 450);
    assert!(notes(&path).contains(&("doubtful-clock-offset", 1)));
}

#[test]
fn a_wait_for_an_event_passes_through_a_stream_that_runs_nothing() {
    // Stream 7 waits for stream 20, and stream 24 for stream 7.
    let relay = |from: i64, to: i64, at: i64, id: i64| {
        let args = json!({"correlation": id + 1, "device": 0, "stream": to, "cuda_sync_kind": "Stream Wait Event",
            "wait_on_stream": from, "wait_on_cuda_event_record_corr_id": id});
        [
            cuda_call("cudaEventRecord", at, 2, id),
            cuda_call("cudaStreamWaitEvent", at + 3, 2, id + 1),
            with(
                torch("cuda_sync", "Stream Wait Event", at + 3, 2),
                json!({"pid": 0, "tid": to, "args": args}),
            ),
        ]
    };
    let events = [
        cuda_call("cudaLaunchKernel", 0, 5, 1),
        kernel("long", 20, 10, 5000, 1),
        cuda_call("cudaLaunchKernel", 6, 3, 2),
        kernel("short", 28, 12, 100, 2),
        cuda_call("cudaLaunchKernel", 50, 5, 3),
        kernel("last", 24, 5010, 990, 3),
    ];
    let waits = [relay(20, 7, 10, 10), relay(7, 24, 20, 20), relay(28, 24, 30, 30)].concat();
    assert_eq!(predicted_micros(events.into_iter().chain(waits), "long=0.2"), 2000);
}

#[test]
fn a_what_if_takes_a_function_s_bare_name() {
    let events =
        [kernel("void blas::gemm<float>(float*)", 7, 0, 1000, 1), kernel("gemm_tail", 7, 1000, 200, 2)];
    assert_eq!(predicted_micros(events, "gemm=0.5"), 700);
}
