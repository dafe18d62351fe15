//! Messages and collectives between ranks.

use serde_json::{Value, json};

use crate::identity::{ALL_REDUCE, of_job, straggler, training_rank};
use crate::support::*;

pub fn job(ranks: Vec<Vec<Value>>) -> Desk {
    let desk = Desk::new();
    let size = ranks.len() as i64;
    for (rank, events) in (0..).zip(ranks) {
        desk.write(&format!("run/{rank}.json"), of_job(rank, size, events));
    }
    desk
}

fn training(collective: &str, clock_error: i64) -> Desk {
    job(vec![training_rank(0, 0, collective), training_rank(1, clock_error, collective)])
}

fn length(path: &Value) -> i64 {
    path["end_ns"].as_i64().unwrap() - path["start_ns"].as_i64().unwrap()
}

#[test]
fn predictions_for_recorded_programs_are_within_a_tenth_of_what_their_reruns_gained() {
    let desk = Desk::new();
    for (program, phase, factor, slow_rank) in
        [("large_messages", "encode", 0.5, 1), ("persistent_grid", "relax", 0.25, 3)]
    {
        let [before, after] = ["before", "after"].map(|side| fixture(&format!("mpi/{program}/{side}")));
        let path = desk.json(&[
            "critical-path",
            &before,
            "--within",
            "window",
            "--what-if",
            &format!("{phase}={factor}"),
        ]);
        let rerun = row(&desk.json(&["summarize", &after]), "window")["inclusive_ns"].as_i64().unwrap();
        let error = path["predicted_ns"].as_i64().unwrap() - rerun;
        assert!(10 * error.abs() < length(&path) - rerun, "{program} is off by {error}");
        assert_eq!(
            (&rows(&path)[0]["name"], &path["clock_offsets"], notes(&path)),
            (&json!(phase), &json!([]), vec![])
        );
        assert_eq!(straggler(&desk, &[&before, "--within", "window"]), slow_rank);
    }
}

#[test]
fn persistent_requests_and_reversed_communicators_are_counted_as_the_program_has_them() {
    let info = Desk::new().json(&["info", &fixture("mpi/persistent_grid/before")]);
    let group = |group: &Value| json!([group["ranks"], group["messages"], group["collectives"]]).to_string();
    let mut groups = Vec::from_iter(info["communicators"].as_array().unwrap().iter().map(group));
    groups.sort();
    assert_eq!(
        groups,
        [
            r#"[[0,1,2,3],0,{"MPI_Barrier":3}]"#,
            "[[0,1],20,{}]",
            r#"[[0,2],0,{"MPI_Iallreduce":10}]"#,
            r#"[[1,3],0,{"MPI_Iallreduce":10}]"#,
            "[[2,3],20,{}]"
        ]
    );
}

#[test]
fn a_rank_that_is_not_selected_makes_the_prediction_a_range() {
    let run = fixture("mpi/large_messages/before");
    let path = Desk::new().json(&["critical-path", &run, "--rank", "0", "--what-if", "capture=0.5"]);
    let [low, predicted, high] =
        ["predicted_low_ns", "predicted_ns", "predicted_high_ns"].map(|key| path[key].as_i64().unwrap());
    assert!(low < predicted && predicted < high && high <= length(&path), "{low} {predicted} {high}");
    assert_eq!(notes(&path), [("unselected-ranks", 1)]);
}

/// Two ranks in one export. Times are in microseconds.
fn mpi_desk(rows: &str) -> Desk {
    let desk = Desk::new();
    desk.database("run.sqlite", &format!(
        "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
         INSERT INTO StringIds VALUES (1, 'MPI_Sendrecv'), (2, 'MPI_Irecv'), (3, 'MPI_Send'), (4, 'MPI_Wait');
         CREATE TABLE MPI_RANKS (globalTid, rank);
         INSERT INTO MPI_RANKS VALUES (0, 0), (1, 1);
         CREATE TABLE MPI_P2P_EVENTS (start, end, globalTid, textId, remoteRank, tag, requestHandle, commUid DEFAULT 1);
         CREATE TABLE MPI_START_WAIT_EVENTS (start, end, globalTid, textId, requestHandle);
         {rows}
         UPDATE MPI_RANKS SET globalTid = (globalTid + 1) << 24;
         UPDATE MPI_P2P_EVENTS SET globalTid = (globalTid + 1) << 24, start = 1000 * start, end = 1000 * end;
         UPDATE MPI_START_WAIT_EVENTS SET globalTid = (globalTid + 1) << 24, start = 1000 * start, end = 1000 * end;"));
    desk
}

/// When each message was sent, and when the call that received it began.
fn messages(desk: &Desk, run: &str) -> Value {
    let sql = "SELECT (sent.start_ns / 1000) || ' to ' || (received.start_ns / 1000) AS it FROM edges
        JOIN spans sent ON sent.id = from_id JOIN spans received ON received.id = to_id
        WHERE edges.kind = 'message' ORDER BY sent.start_ns";
    column(rows(&desk.json(&["query", sql, run])), "it")
}

#[test]
fn an_exchange_has_one_row_if_its_directions_are_alike_and_two_otherwise() {
    let desk = mpi_desk(
        "INSERT INTO MPI_P2P_EVENTS VALUES (0, 510, 0, 1, 1, 7, NULL, 1), (500, 510, 1, 1, 0, 7, NULL, 1),
            (600, 600, 0, 1, 1, 8, NULL, 1), (600, 910, 0, 1, 1, 9, NULL, 1), (900, 900, 1, 1, 0, 9, NULL, 1), (900, 910, 1, 1, 0, 8, NULL, 1);",
    );
    assert_eq!(messages(&desk, "run.sqlite"), json!(["0 to 500", "500 to 0", "600 to 900", "900 to 600"]));
}

#[test]
fn a_wait_belongs_to_the_request_that_it_names_even_if_that_has_wildcards() {
    let desk = mpi_desk(
        "INSERT INTO MPI_P2P_EVENTS VALUES (0, 1, 0, 2, -1, NULL, 11, 1), (2, 3, 0, 2, -2, NULL, 12, 1),
            (400, 401, 1, 3, 0, 5, NULL, 1), (800, 801, 1, 3, 0, 6, NULL, 1);
         INSERT INTO MPI_START_WAIT_EVENTS VALUES (10, 810, 0, 4, 12), (820, 821, 0, 4, 11);",
    );
    assert_eq!(messages(&desk, "run.sqlite"), json!(["400 to 820", "800 to 10"]));
}

#[test]
fn a_path_warns_where_receives_took_whichever_rank_s_message_came_first() {
    let warnings = |sources: [i32; 2], second_sender: i32| {
        let [first, second] = sources;
        let desk = mpi_desk(&format!(
            "INSERT INTO MPI_RANKS VALUES (2, 2);
             INSERT INTO MPI_P2P_EVENTS VALUES (0, 1, 0, 2, {first}, 5, 11, 1), (420, 421, 0, 2, {second}, 5, 11, 1),
                (400, 401, 1, 3, 0, 5, NULL, 1), (800, 801, {second_sender}, 3, 0, 5, NULL, 1);
             INSERT INTO MPI_START_WAIT_EVENTS VALUES (10, 410, 0, 4, 11), (430, 810, 0, 4, 11);"
        ));
        assert_eq!(messages(&desk, "run.sqlite"), json!(["400 to 10", "800 to 430"]));
        let path = desk.json(&["critical-path", "run.sqlite"]);
        notes(&path).iter().find(|(code, _)| *code == "any-source").map(|&(_, count)| count)
    };
    assert_eq!(warnings([-1, -1], 2), Some(2));
    assert_eq!(warnings([1, 2], 2), None, "the senders are named");
    assert_eq!(warnings([-1, -1], 1), None, "one sender's messages cannot overtake each other");
}

pub const SEND_RECEIVE: &str = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)";

fn transfer(operation: &str, key: &str, peer: i64, start: i64, end: i64) -> Value {
    let args =
        json!({"device": 0, "stream": 7, "Collective name": operation, key: peer, "Process Group Name": "0"});
    with(kernel(SEND_RECEIVE, 7, start, end - start, 0), json!({"args": args}))
}

#[test]
fn nccl_s_sends_and_receives_are_matched_by_peer() {
    let desk = job(vec![
        vec![kernel("first", 7, 0, 300, 1), transfer("send", "Dst Rank", 1, 300, 310)],
        vec![
            transfer("recv", "Src Rank", 0, 5, 310),
            kernel("second", 7, 310, 900, 1),
            transfer("send", "Dst Rank", 2, 1210, 1220),
        ],
        vec![transfer("recv", "Src Rank", 1, 7, 1220), kernel("third", 7, 1220, 100, 1)],
    ]);
    assert_eq!(messages(&desk, "run"), json!(["300 to 5", "1210 to 7"]));
    let path = desk.json(&["critical-path", "run", "--what-if", "second=0.5"]);
    assert_eq!((&path["predicted_ns"], &path["clock_offsets"]), (&json!(870_000), &json!([])));
}

#[test]
fn nccl_s_payloads_tell_communicators_apart_in_either_form() {
    let blob = |communicator: u64| {
        let words = [1, 77, 16, 32, communicator, 4096];
        format!(
            "NULL, x'{}'",
            String::from_iter(
                words.iter().flat_map(|word| word.to_le_bytes()).map(|byte| format!("{byte:02x}"))
            )
        )
    };
    let text = |communicator: u64| {
        format!("'{}', NULL", json!({"NCCL communicator ID": communicator, "Message size [bytes]": 4096}))
    };
    for payload in [&blob as &dyn Fn(u64) -> String, &text] {
        let mut sql = format!(
            "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
             INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel'), (2, '{ALL_REDUCE}');
             CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES (schemaId, name, offset);
             INSERT INTO NVTX_PAYLOAD_SCHEMA_ENTRIES VALUES (77, 'NCCL communicator ID', NULL), (77, 'Message size [bytes]', 8);
             CREATE TABLE NVTX_EVENTS (start, end, eventType, globalTid, text, jsonText, binaryData);
             CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
             CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId, globalPid, demangledName);"
        );
        // All four overlap, so timing could not tell.
        for rank in 0..4 {
            let process = (rank + 1) << 24;
            sql += &format!(
                "INSERT INTO NVTX_EVENTS VALUES (1000, 5000, 59, {process} + 1, 'ncclAllReduce', {});
                 INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (2000, 4000, {process} + 1, 1, 1);
                 INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (9000, 90000, {rank}, 7, 1, {process}, 2);",
                payload(0xa0 + rank % 2)
            );
        }
        let info = Desk::new().database("run.sqlite", &sql).json(&["info", "run.sqlite"]);
        let groups = info["communicators"].as_array().unwrap();
        assert_eq!(
            [column(groups, "name"), column(groups, "ranks")],
            [json!(["0xa0", "0xa1"]), json!([[0, 2], [1, 3]])]
        );
    }
}

#[test]
fn groups_that_never_meet_move_no_clock() {
    let rank = |rank: i64| {
        let period = [1000, 1700][rank as usize / 2];
        Vec::from_iter((0..8).map(|step| {
            kernel(ALL_REDUCE, 7, period * step + 100 * (rank % 2), 300 - 100 * (rank % 2), step)
        }))
    };
    let desk = job((0..4).map(rank).collect());
    assert_eq!(desk.json(&["critical-path", "run"])["clock_offsets"], json!([]));
    let info = desk.json(&["info", "run"]);
    assert_eq!(column(info["communicators"].as_array().unwrap(), "ranks"), json!([[0, 1], [2, 3]]));
}

#[test]
fn kernels_of_other_libraries_and_of_the_user_s_choice_are_communication() {
    let own = "void ring::exchange<float>(float*, int)";
    for (kernel, flags) in [
        ("void vllm::cross_device_reduce_1stage<half, 2>(vllm::RankData*)", &[][..]),
        (own, &["--collective", "exchange"]),
        (own, &["--communication", "^void ring::"]),
    ] {
        let desk = training(kernel, 0);
        let devices = desk.json(&[&["summarize", "run", "--by", "device"], flags].concat());
        assert_eq!(column(rows(&devices), "communication_ns"), json!([1_740_000, 240_000]), "{flags:?}");
        assert_eq!(straggler(&desk, &[&["run"], flags].concat()), 1, "{flags:?}");
        let sql = "SELECT count(*) AS count FROM edges WHERE kind = 'collective'";
        let edges = desk.json(&[&["query", sql, "run"], flags].concat());
        let info = desk.json(&[&["info", "run"], flags].concat());
        let matched = info["communicators"][0]["collectives"].as_object().unwrap().values();
        assert_eq!(Vec::from_iter(matched), [&rows(&edges)[0]["count"]], "{flags:?}");
    }
}

#[test]
fn a_flag_that_matches_nothing_is_an_error() {
    let desk = training(ALL_REDUCE, 0);
    for run in ["run", "run/0.json"] {
        desk.run(&["critical-path", run, "--collective", "exchange"]).fails(2, "no span is named `exchange`");
        desk.run(&["summarize", run, "--communication", "exchange"]).fails(2, "no kernel or copy");
    }
}

#[test]
fn ranks_that_take_turns_at_being_late_have_no_straggler() {
    let rank = |rank: i64| {
        let step = |step: i64| {
            let computed = if step % 2 == rank { 700 } else { 200 };
            [
                kernel("gemm", 7, 800 * step, computed, 0),
                kernel(ALL_REDUCE, 7, 800 * step + computed, 800 - computed, 0),
            ]
        };
        Vec::from_iter((0..6).flat_map(step))
    };
    let ranks = job(vec![rank(0), rank(1)]).json(&["summarize", "run", "--by", "rank"]);
    assert_eq!(
        (&ranks["straggler"], column(rows(&ranks), "waiting_ns")),
        (&Value::Null, json!([1_500_000, 1_500_000]))
    );
}

#[test]
fn a_rank_that_itself_waits_for_missing_ones_is_no_straggler() {
    let desk = Desk::new();
    for rank in 0..2 {
        let computed = 100 + 100 * rank;
        let step = |step: i64| {
            [
                kernel("gemm", 7, 900 * step, computed, 0),
                kernel(ALL_REDUCE, 7, 900 * step + computed, 900 - computed, 0),
            ]
        };
        desk.write(&format!("run/{rank}.json"), of_job(rank, 8, (0..4).flat_map(step).collect()));
    }
    assert_eq!(straggler(&desk, &["run"]), Value::Null);
}

#[test]
fn every_output_has_the_links_and_one_clock() {
    let desk = training(ALL_REDUCE, 50_000);
    let sql = "SELECT from_ns / 1000 AS it FROM edges WHERE kind = 'collective' ORDER BY 1";
    assert_eq!(column(rows(&desk.json(&["query", sql, "run"])), "it"), json!([710, 1710, 2710]));

    let slices = desk.exported(&["run", "--critical-path"], "X");
    let of_slow_gemms =
        slices.iter().filter(|slice| slice["name"] == "gemm" && slice["dur"].as_f64() == Some(700.0));
    let mut starts = Vec::from_iter(of_slow_gemms.map(|slice| slice["ts"].as_f64().unwrap() as i64));
    starts.sort();
    assert_eq!(starts, [10, 10, 1010, 1010, 2010, 2010], "each is a span and a step of the path");

    let flows = desk.exported(&["run"], "s");
    assert_eq!(
        flows.iter().filter(|flow| flow["cat"] == "collective" || flow["name"] == "collective").count(),
        3
    );
    let in_protobuf = crate::perfetto::flows(&desk, "run");
    assert_eq!(in_protobuf.iter().filter(|ends| **ends == [ALL_REDUCE; 2]).count(), 3);

    desk.run(&["trace", "run", "-o", "run.parquet"]).ok();
    let kinds = (0..2)
        .flat_map(|rank| crate::parquet::read(&desk, &format!("run.parquet/edges/rank={rank}"), &["kind"]));
    assert_eq!(kinds.filter(|kind| kind.contains("collective")).count(), 3);
}

#[test]
fn a_change_is_not_called_hidden_on_a_path_that_lacks_ranks() {
    let desk = Desk::new();
    for (size, is_hidden) in [(2, true), (4, false)] {
        for (side, own) in [("base", 100), ("head", 600)] {
            for rank in 0..2 {
                let computed = if rank == 0 { own } else { 700 };
                let name = ["quick", "slow"][rank as usize];
                let step = |step: i64| {
                    [
                        cuda_call("cudaLaunchKernel", 2 * step, 1, 2 * step + 1),
                        cuda_call("cudaLaunchKernel", 2 * step + 1, 1, 2 * step + 2),
                        kernel(name, 7, 10 + 800 * step, computed, 2 * step + 1),
                        kernel(ALL_REDUCE, 7, 10 + 800 * step + computed, 800 - computed, 2 * step + 2),
                    ]
                };
                desk.write(
                    &format!("{side}/{rank}.json"),
                    of_job(rank, size, (0..12).flat_map(step).collect()),
                );
            }
        }
        let text = desk.run(&["diff", "base", "head", "--critical-path"]).ok().stdout;
        assert_eq!(text.contains("hidden"), is_hidden, "{text}");
    }
}

#[test]
fn two_ranks_that_are_equally_late_are_no_straggler() {
    let rank = |computed: i64| {
        let step = |step: i64| {
            [
                kernel("gemm", 7, 800 * step, computed, 0),
                kernel(ALL_REDUCE, 7, 800 * step + computed, 800 - computed, 0),
            ]
        };
        Vec::from_iter((0..6).flat_map(step))
    };
    assert_eq!(straggler(&job([200, 700, 702].map(rank).into()), &["run"]), Value::Null);
    assert_eq!(straggler(&job([200, 600, 702].map(rank).into()), &["run"]), 2);
}

#[test]
fn a_rank_that_is_as_late_only_for_awaiting_the_straggler_s_message_is_no_rival() {
    let meet = |from: i64| kernel(ALL_REDUCE, 7, from, 8000 - from, 0);
    let desk = job(vec![
        vec![kernel("gemm", 7, 0, 100, 0), transfer("recv", "Src Rank", 2, 100, 7010), meet(7010)],
        vec![kernel("gemm", 7, 0, 100, 0), meet(100)],
        vec![kernel("gemm", 7, 0, 7000, 0), transfer("send", "Dst Rank", 0, 7000, 7010), meet(7020)],
    ]);
    assert_eq!(straggler(&desk, &["run"]), 2);
}

#[test]
fn a_rank_that_is_as_late_for_awaiting_a_third_is_a_rival() {
    let meet = |from: i64| kernel(ALL_REDUCE, 7, from, 12_100 - from, 0);
    let with_decoding_until = |end: i64| {
        let received = transfer("recv", "Src Rank", 1, 0, 5010);
        job(vec![
            vec![kernel("log", 7, 0, 1000, 0), meet(1000)],
            vec![kernel("load", 7, 0, 5000, 0), transfer("send", "Dst Rank", 2, 5000, 5010), meet(5010)],
            vec![received, kernel("decode", 7, 5010, end - 5010, 0), meet(end)],
            vec![kernel("solve", 7, 0, 12_050, 0), meet(12_050)],
        ])
    };
    assert_eq!(straggler(&with_decoding_until(12_000), &["run"]), Value::Null);
    assert_eq!(straggler(&with_decoding_until(8000), &["run"]), 3);
}

#[test]
fn a_snapshot_of_a_window_says_that_its_links_are_of_that_alone() {
    let desk = training(ALL_REDUCE, 0);
    desk.run(&["convert", "run", "--from", "1ms", "-o", "cut.spw"]).ok();
    assert_eq!(notes(&desk.json(&["critical-path", "cut.spw"])), [("cut-run", 1)]);
}
