//! Waits between ranks of which the profiler records only the times.

use serde_json::{Value, json};

use crate::identity::straggler;
use crate::links::{SEND_RECEIVE, job};
use crate::support::*;

fn transfer(start: i64, end: i64) -> Value {
    kernel(SEND_RECEIVE, 9, start, end - start, 0)
}

#[test]
fn transfers_without_peers_pair_up_by_their_ends_and_say_so() {
    // Two pairs, whose transfers overlap and end 40 us apart.
    let rank = |rank: i64| {
        Vec::from_iter((0..5).map(|step| {
            let end = 2000 * step + 1000 + if step == 2 { 500 } else { 40 } * (rank / 2);
            transfer(end - if rank % 2 == 0 { 900 } else { 100 }, end)
        }))
    };
    let desk = job((0..4).map(rank).collect());
    let sql = "SELECT sender.rank || ' to ' || receiver.rank || ': ' || count(*) AS it FROM edges
        JOIN spans sender ON sender.id = from_id JOIN spans receiver ON receiver.id = to_id
        WHERE edges.kind = 'message' AND is_inferred GROUP BY sender.rank, receiver.rank";
    assert_eq!(column(rows(&desk.json(&["query", sql, "run"])), "it"), json!(["1 to 0: 5", "3 to 2: 5"]));
    assert!(notes(&desk.json(&["critical-path", "run"])).contains(&("inferred-peers", 10)));
}

#[test]
fn transfers_of_all_ranks_in_step_are_an_all_to_all() {
    let rank = |rank: i64| {
        Vec::from_iter((0..5).map(|step| transfer(2000 * step + 200 * rank, 2000 * step + 1000 + 30 * rank)))
    };
    let info = job((0..4).map(rank).collect()).json(&["info", "run"]);
    let group = &info["communicators"][0];
    assert_eq!((&group["ranks"], &group["collectives"][SEND_RECEIVE]), (&json!([0, 1, 2, 3]), &json!(5)));
}

/// Four steps of 60 ms. Rank 1 solves for 50 ms and rank 0 for 10, and both then `meet` until 100 us after that.
fn two_mpi_ranks(meet: Option<&str>, rank_0_goes_on_after: i64) -> Desk {
    let rank = |rank: i64| {
        let mut events = vec![slice("MPI_Init", 0, 1000)];
        for start in (0..4).map(|step| 1000 + 60_000 * step) {
            let solved = start + if rank == 1 { 50_000 } else { 10_000 };
            let resumed = start + if rank == 1 { 50_100 } else { rank_0_goes_on_after };
            events.push(slice("solve", start, solved - start));
            events.extend(meet.map(|name| slice(name, solved, resumed - solved)));
            events.push(slice("write", resumed, start + 60_000 - resumed));
        }
        events
    };
    job(vec![rank(0), rank(1)])
}

fn halving_solve(desk: &Desk) -> Value {
    desk.json(&["critical-path", "run", "--what-if", "solve=0.5"])
}

#[test]
fn silences_that_always_end_with_another_rank_s_work_are_waits() {
    let desk = two_mpi_ranks(None, 50_100);
    let path = halving_solve(&desk);
    assert_eq!((&path["predicted_ns"], notes(&path)), (&json!(141_000_000), vec![("inferred-waits", 4)]));
    assert_eq!(straggler(&desk, &["run"]), 1);
}

#[test]
fn silences_that_end_at_other_times_are_not() {
    let path = halving_solve(&two_mpi_ranks(None, 55_000));
    assert!(notes(&path).iter().all(|&(code, _)| code != "inferred-waits"));
}

#[test]
fn a_fence_is_a_collective_although_its_group_is_not_recorded() {
    let path = halving_solve(&two_mpi_ranks(Some("MPI_Win_fence"), 50_100));
    assert_eq!((&path["predicted_ns"], notes(&path)), (&json!(141_000_000), vec![]));
}

#[test]
fn a_long_call_that_cannot_be_linked_gives_a_range() {
    let path = halving_solve(&two_mpi_ranks(Some("MPI_Win_lock"), 50_100));
    assert_eq!([&path["predicted_low_ns"], &path["predicted_high_ns"]], [141_000_000, 241_000_000]);
}
