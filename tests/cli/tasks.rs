//! The critical path of a task runtime, on one node and across several.

use serde_json::{Value, json};

use crate::legion::Log;
use crate::support::*;

const BARRIER: u64 = 0x2000_0000_0010_0001;

fn event(node: u64, number: u64) -> u64 {
    1 << 63 | node << 47 | number
}

fn on(node: u64, processor: u64, key: u64) -> Value {
    json!({"proc_id": 0x1d << 56 | node << 40 | processor, "fevent": key})
}

fn path_of(logs: &[Log], flags: &[&str]) -> Value {
    let desk = Desk::new();
    for (node, log) in logs.iter().enumerate() {
        desk.write(&format!("run/prof_{node}"), log.bytes());
    }
    desk.json(&[&["critical-path", "run"], flags].concat())
}

fn micros<const N: usize>(path: &Value, names: [&str; N]) -> [i64; N] {
    let row_of = |name| rows(path).iter().find(|row| row["name"] == name);
    names.map(|name| row_of(name).map_or(0, |row| row["on_path_ns"].as_i64().unwrap() / 1000))
}

/// `early` on node 0 waits at a barrier from 1,000 until 9,000, and `late` on node 1 arrives at `arrival`.
fn meeting_at_a_barrier(arrival: u64) -> [Log; 2] {
    let mut logs = [Log::new(1010, 0, 2), Log::new(1010, 1, 2)];
    logs[0].task(1, "early", [0, 10_000], on(0, 1, event(0, 1))).wait(1, [1000, 9000, 9000], BARRIER);
    logs[1].task(2, "late", [0, 9500], on(1, 1, event(1, 1)));
    for log in &mut logs {
        log.add(
            "BarrierArrivalInfo",
            json!({"result": BARRIER, "fevent": event(1, 1), "performed": arrival * 1000}),
        );
    }
    logs
}

#[test]
fn a_wait_on_a_barrier_leads_to_its_last_arrival_even_if_the_clocks_drift() {
    let names = ["late", "(communication)", "early", "(unexplained)"];
    assert_eq!(micros(&path_of(&meeting_at_a_barrier(8800), &[]), names), [8800, 200, 1000, 0]);
    assert_eq!(micros(&path_of(&meeting_at_a_barrier(9100), &[]), names), [9000, 0, 1000, 0]);
}

#[test]
fn with_one_rank_its_own_work_stays_and_its_waiting_is_communication() {
    let path = path_of(&meeting_at_a_barrier(8800), &["--rank", "0"]);
    assert_eq!(micros(&path, ["early", "(communication)", "(unexplained)"]), [2000, 8000, 0]);
}

#[test]
fn a_break_in_a_chain_keeps_what_is_known_on_both_sides() {
    let mut log = Log::new(1010, 0, 1);
    log.task(1, "top", [0, 10_000], on(0, 1, event(0, 1))).wait(1, [2000, 9000, 9000], event(0, 2));
    log.task(2, "orphan", [6000, 9000], on(0, 2, event(0, 2)));
    assert_eq!(micros(&path_of(&[log], &[]), ["top", "orphan", "(unexplained)"]), [3000, 3000, 4000]);
}

#[test]
fn time_in_a_queue_goes_to_what_held_the_processor() {
    let mut log = Log::new(1010, 0, 1);
    log.task(1, "holder", [0, 7000], json!({}));
    log.task(2, "queued", [7010, 8000], json!({"create": 100_000, "ready": 100_000}));
    let path = path_of(&[log], &["--what-if", "holder=0.5"]);
    assert_eq!(
        (micros(&path, ["holder", "(queue)", "queued"]), &path["predicted_ns"]),
        ([7000, 10, 990], &json!(4_500_000))
    );
}

#[test]
fn logs_of_two_runs_are_noted() {
    let node = |version, node, nodes, started_s: u64| {
        let mut log = Log::new(version, node, nodes);
        log.add("ZeroTime", json!({"zero_time": started_s * 1_000_000_000}));
        log.task(node + 1, "task", [0, 100], on(node, 1, event(node, 1)));
        log
    };
    let is_mixed =
        |second| notes(&path_of(&[node(1010, 0, 2, 500), second], &[])).contains(&("mixed-runs", 1));
    let seconds =
        [node(1010, 1, 2, 500), node(1010, 1, 2, 560), node(1011, 1, 2, 500), node(1010, 1, 3, 500)];
    assert_eq!(seconds.map(is_mixed), [false, true, true, true]);
}

#[test]
fn a_spy_log_of_another_run_is_noted() {
    let spy_log = fixture("legion/spy/spy_0.log.gz");
    let is_mixed = |profile| {
        notes(&Desk::new().json(&["summarize", &fixture(profile), &spy_log])).contains(&("mixed-runs", 1))
    };
    assert_eq!(["legion/spy/prof_0.gz", "legion/pipe_base.gz"].map(is_mixed), [false, true]);
}
