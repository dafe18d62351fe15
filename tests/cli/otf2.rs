//! OTF2 archives. Figures of the recorded ones are those of `otf2-print`, and their faults were planted by `faults.c`.

use serde_json::{Value, json};

use crate::support::constructed::otf2::{CHUNK_BYTES, anchor, call, file, two_ranks};
use crate::support::*;

fn with_archive() -> Desk {
    let desk = Desk::new();
    for (name, bytes) in two_ranks() {
        desk.write(&format!("run/{name}"), bytes);
    }
    desk
}

fn query(desk: &Desk, sql: &str) -> Value {
    let values = |row: &Value| Value::from_iter(row.as_object().unwrap().values().cloned());
    rows(&desk.json(&["query", sql, "run"])).iter().map(values).collect()
}

#[test]
fn the_planted_straggler_is_found_also_in_a_communicator_of_its_own() {
    for (run, rank, waiting, total) in [
        ("late_sender", 2, "name = 'MPI_Recv' AND rank = 3", 301_134_155),
        ("subcomm", 3, "name = 'MPI_Allreduce' AND rank = 1", 300_240_388),
    ] {
        let (desk, run) = (Desk::new(), fixture(&format!("eztrace/{run}")));
        let sum = desk.json(&[
            "query",
            &format!("SELECT sum(duration_ns) AS total FROM spans WHERE {waiting}"),
            &run,
        ]);
        assert_eq!(rows(&sum)[0]["total"], total);
        let explanation = desk.json(&["explain", &run]);
        assert_eq!([&explanation["straggler"], &explanation["bound"]], [&json!(rank), &json!("host")]);
        // The others' wait for rank 0 to start is left out.
        assert!(explanation["shares"]["unknown"].as_f64().unwrap_or(0.0) < 0.05, "{explanation}");
    }
}

#[test]
fn no_message_arrives_before_it_is_sent_once_the_clocks_are_aligned() {
    let sql = "SELECT count(*) AS messages, sum(receive.end_ns < send.start_ns) AS early FROM edges
        JOIN spans send ON send.id = from_id JOIN spans receive ON receive.id = to_id WHERE edges.kind = 'message'";
    let answer = Desk::new().json(&["query", sql, &fixture("eztrace/skewed")]);
    assert_eq!(rows(&answer), [json!({"messages": 10, "early": 0})]);
}

/// In this run, rank 1's clock looks right until rank 3's is placed.
#[test]
fn clocks_are_adjusted_together_until_no_effect_precedes_its_cause() {
    let sql = "SELECT count(*) > 10 AS has_links, sum(to_ns < from_ns) AS early FROM edges";
    let answer = Desk::new().json(&["query", sql, &fixture("eztrace/balanced")]);
    assert_eq!(rows(&answer), [json!({"has_links": 1, "early": 0})]);
}

/// Aligning the clocks leaves some calls ending just as the last rank arrives, and Perfetto would drop those flows.
#[test]
fn no_exported_flow_ends_before_it_starts() {
    let export = Desk::new().run(&["trace", &fixture("eztrace/balanced")]).ok().stdout;
    let export: serde_json::Value = serde_json::from_str(&export).unwrap();
    let events = export["traceEvents"].as_array().unwrap();
    let times =
        |phase| events.iter().filter(move |event| event["ph"] == phase).map(|event| event["ts"].as_f64());
    assert!(times("s").count() > 10 && times("s").zip(times("f")).all(|(start, end)| start <= end));
}

#[test]
fn receives_that_never_complete_are_counted_and_blame_no_rank() {
    let explanation = Desk::new().json(&["explain", &fixture("eztrace/nonblocking")]);
    assert!(notes(&explanation).contains(&("unmatched-messages", 20)));
    assert_eq!(explanation["straggler"], Value::Null);
    assert!(explanation.to_string().contains("a slow sender may be the cause"));
}

/// One barrier is all that relates its clocks, so a receive can seem to end before its send.
#[test]
fn a_whole_trace_is_matched_in_order_and_calls_to_no_rank_are_no_messages() {
    let (desk, run) = (Desk::new(), fixture("eztrace/pipeline"));
    let exchanges = desk.json(&["summarize", &run, "--by", "collective"]);
    let links = rows(&exchanges).iter().filter(|row| row["is_message"] == true);
    assert_eq!(Vec::from_iter(links.map(|row| row["count"].clone())), [6, 6, 6]);
    let explanation = desk.json(&["explain", &run]);
    assert_eq!([&explanation["straggler"], &explanation["bound"]], [&json!(1), &json!("host")]);
    assert!(notes(&explanation).iter().all(|&(code, _)| code != "unmatched-messages"));
}

#[test]
fn a_bound_that_rests_on_calls_without_records_is_not_certain() {
    let text = Desk::new().run(&["explain", &fixture("eztrace/exchange")]).ok().stdout;
    assert!(
        text.contains("That is not certain") && text.contains("before the last rank's recording began"),
        "{text}"
    );
}

#[test]
fn the_path_goes_from_a_fork_through_the_slowest_thread_to_the_join() {
    let path = Desk::new().json(&["critical-path", &fixture("eztrace/teams")]);
    // Six times 90 ms in the team, and 10 ms before it.
    assert!((540_000..550_000).contains(&micros_on(&path, "OpenMP Parallel")));
    assert!((45_000..70_000).contains(&micros_on(&path, "Working")));
}

#[test]
fn files_that_were_compressed_one_by_one_are_refused_with_that_cause() {
    let desk = Desk::new();
    for (name, bytes) in two_ranks() {
        desk.write(&format!("run/{name}.gz"), gzip(&bytes));
    }
    assert!(desk.run(&["summarize", "run"]).stderr.contains("compressed one by one"));
}

#[test]
fn mapping_tables_clock_offsets_and_communicators_lead_a_message_to_its_wait() {
    let desk = with_archive();
    let messages =
        "SELECT send.name, send.rank, from_ns, wait.name AS waits, wait.rank AS receiver FROM edges
        JOIN spans send ON send.id = from_id JOIN spans wait ON wait.id = to_id WHERE edges.kind = 'message'";
    assert_eq!(query(&desk, messages), json!([["MPI_Send", 1, 5_000_000, "MPI_Wait", 0]]));
    let exchanges = desk.json(&["summarize", "run", "--by", "collective"]);
    assert_eq!(row(&exchanges, "MPI_Send")["ranks"], json!([1, 0]));
    // Score-P counts the 80 bytes once for each of the two ranks.
    assert_eq!(row(&exchanges, "MPI_Allreduce")["bytes"], 80);
    assert_eq!(desk.json(&["explain", "run"])["start_ns"], 1_000_000);
}

#[test]
fn gpus_metrics_and_attributes_are_read_and_other_events_are_counted() {
    let desk = with_archive();
    let summary = desk.json(&["summarize", "run"]);
    assert_eq!(
        [&summary["devices"][0]["rank"], &summary["devices"][0]["name"]],
        [&json!(1), &json!("GPU 1")]
    );
    assert_eq!(row(&summary, "hipLaunchKernel")["gpu_ns"], 2_000_000);
    assert_eq!(
        query(&desk, "SELECT name, time_ns, value FROM counters"),
        json!([["power", 5_015_000, 72_000.0]])
    );
    assert_eq!(query(&desk, "SELECT args ->> 'size' FROM spans WHERE name = 'main'"), json!([[-3], [null]]));
    assert_eq!(notes(&summary), [("unread-table", 1)]);
}

#[test]
fn the_anchor_its_folder_all_its_files_and_an_archive_are_the_same_run() {
    let desk = with_archive();
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_dir_all("results", desk.path("run")).unwrap();
    desk.write("run.tar.gz", gzip(&tar.into_inner().unwrap()));
    let expected = desk.json(&["summarize", "run"]);
    for paths in
        [&["run/traces.otf2"][..], &["run/traces", "run/traces.def", "run/traces.otf2"], &["run.tar.gz"]]
    {
        let summary = desk.json(&[&["summarize"], paths].concat());
        assert_eq!((&summary["rows"], notes(&summary)), (&expected["rows"], notes(&expected)), "{paths:?}");
    }
}

#[test]
fn ranks_divide_over_shards_and_only_a_changed_one_is_read_again() {
    let desk = with_archive();
    for (shard, entries) in [("0/2", 1), ("1/2", 2)] {
        desk.run(&["convert", "run", "--shard", shard]).ok();
        assert_eq!(desk.cache_files("spw").len(), entries);
    }
    desk.write("run/traces/0.evt", file(&[call(0, [0, 7], &[])]));
    let log = desk.run(&["summarize", "run", "-v"]).ok().stderr;
    assert_eq!([log.matches("cache hit").count(), log.matches("cache miss").count()], [1, 1], "{log}");
    assert_eq!(query(&desk, "SELECT duration_ns FROM spans WHERE rank = 0"), json!([[7000]]));
}

#[test]
fn a_cut_or_damaged_file_costs_only_what_is_not_there() {
    let desk = with_archive();
    let calls = file(&Vec::from_iter((0..60).map(|step| call(0, [10 * step, 10 * step + 5], &[]))));
    let count =
        || query(&desk, "SELECT count(*) FROM spans WHERE rank = 0 AND NOT is_unclosed")[0][0].clone();
    let has_note = |code| notes(&desk.json(&["info", "run"])).contains(&(code, 1));
    // A call takes 22 bytes, so a chunk holds 22 of them after its header.
    desk.write("run/traces/0.evt", &calls[..CHUNK_BYTES + 18 + 3 * 22 + 15]);
    assert_eq!((count(), has_note("truncated")), (json!(25), true));
    let mut damaged = calls;
    damaged[CHUNK_BYTES] = 9;
    desk.write("run/traces/0.evt", damaged);
    assert_eq!((count(), has_note("broken-event")), (json!(38), true));
    std::fs::remove_file(desk.path("run/traces/0.evt")).unwrap();
    assert!(has_note("missing-rank") && has_note("broken-file"));
}

#[test]
fn an_anchor_that_cannot_be_followed_is_refused_with_the_reason() {
    for (position, byte, words) in [
        (1, 0x23, "big-endian"),
        (28, 2, "SION"),
        (29, 2, "zlib"),
        (18, 1, "longer than 16.0 MiB, which is the limit"),
    ] {
        let mut changed = anchor();
        changed[position] = byte;
        with_archive().write("run/traces.otf2", changed).run(&["info", "run"]).fails(3, words);
    }
    Desk::new().write("alone.otf2", anchor()).run(&["info", "alone.otf2"]).fails(3, "alone.def is missing");
}
