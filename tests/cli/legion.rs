use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

const CPU: u64 = 0x1d00_0000_0000_0001;

/// Writes binary logs with a preamble of its own, in which every number has eight bytes.
#[derive(Clone)]
pub struct Log {
    version: u32,
    declarations: Vec<String>,
    records: Vec<u8>,
}

impl Log {
    pub fn new(version: u32, node: u64, nodes: u64) -> Log {
        let mut log = Log { version, declarations: Vec::new(), records: Vec::new() };
        log.add("MachineDesc", json!({"node_id": node, "num_nodes": nodes, "hostname": "host"}));
        log.add("ProcDesc", json!({"proc_id": CPU | node << 40, "kind": 2}));
        log
    }

    pub fn add(&mut self, kind: &str, fields: Value) -> &mut Log {
        let fields = fields.as_object().unwrap();
        let declare = |(name, value): (&String, &Value)| {
            format!(", {name}:{}", if value.is_string() { "string:-1" } else { "unsigned long long:8" })
        };
        let declaration = format!("{kind} {{id:ID{}}}", fields.iter().map(declare).collect::<String>());
        if !self.declarations.contains(&declaration) {
            self.declarations.push(declaration.clone());
        }
        self.records.extend(
            (self.declarations.iter().position(|known| *known == declaration).unwrap() as u32).to_le_bytes(),
        );
        for value in fields.values() {
            match value.as_str() {
                Some(text) => self.records.extend(text.bytes().chain([0])),
                None => self.records.extend(value.as_u64().unwrap().to_le_bytes()),
            }
        }
        self
    }

    /// Its operation, task id and key are all `id`. Times are microseconds.
    pub fn task(&mut self, id: u64, name: &str, [start, stop]: [u64; 2], more: Value) -> &mut Log {
        if !name.is_empty() {
            self.add("TaskKind", json!({"task_id": id, "name": name, "overwrite": 1}));
        }
        let times = json!({"create": start * 1000, "ready": start * 1000, "start": start * 1000, "stop": stop * 1000});
        self.add(
            "TaskInfo",
            with(with(json!({"op_id": id, "task_id": id, "proc_id": CPU, "fevent": id}), times), more),
        )
    }

    pub fn wait(&mut self, id: u64, [start, ready, end]: [u64; 3], event: u64) -> &mut Log {
        let times = json!({"wait_start": start * 1000, "wait_ready": ready * 1000, "wait_end": end * 1000});
        self.add("TaskWaitInfo", with(json!({"op_id": id, "task_id": id, "wait_event": event}), times))
    }

    pub fn bytes(&self) -> Vec<u8> {
        let lines =
            self.declarations.iter().enumerate().map(|(id, line)| line.replace("ID", &id.to_string()) + "\n");
        [
            format!(
                "FileType: BinaryLegionProf v: {}\nlegion-test\n{}\n",
                self.version,
                lines.collect::<String>()
            )
            .as_bytes(),
            &self.records,
        ]
        .concat()
    }
}

/// A task from 0 to 100 that waits from 10 to 30, and then calls the runtime from 40 to 80, where it waits again.
fn nested_log() -> Log {
    let mut log = Log::new(1010, 0, 1);
    log.add("RuntimeCallDesc", json!({"kind": 3, "name": "call"}));
    log.add(
        "RuntimeCallInfo",
        json!({"kind": 3, "start": 40_000, "stop": 80_000, "proc_id": CPU, "fevent": 1}),
    );
    log.task(1, "parent", [0, 100], json!({})).wait(1, [10, 25, 30], 0).wait(1, [50, 60, 60], 0).task(
        2,
        "other",
        [12, 20],
        json!({}),
    );
    log
}

#[test]
fn task_times_equal_those_of_an_independent_reader() {
    let summary = Desk::new().json(&["summarize", &fixture("legion/chain.gz"), "--kind", "task"]);
    let numbers = |name| {
        ["count", "inclusive_ns", "exclusive_ns", "waiting_ns"]
            .map(|key| row(&summary, name)[key].as_i64().unwrap())
    };
    assert_eq!(numbers("top_level"), [1, 2_194_008_642, 8_565_924, 1_730_596_269]);
    assert_eq!(numbers("side"), [4, 203_558_420, 203_558_420, 0]);
    assert_eq!(
        (&summary["duration_ns"], &row(&summary, "side")["domain"]),
        (&json!(2_951_032_120_i64), &json!("side_cpu"))
    );
    assert!(rows(&summary).iter().all(|row| row["name"] != "External Thread"));
}

#[test]
fn a_python_tasks_real_time_is_in_its_range() {
    let summary =
        Desk::new().json(&["summarize", &fixture("legion/legate_python.gz"), "--match", "^double$"]);
    // The task's total less its running time, by legion_prof.
    assert_eq!(column(rows(&summary), "kind"), json!(["range", "task"]));
    assert!(
        (200_000_000..=202_258_689 - 1_826_260)
            .contains(&rows(&summary)[0]["exclusive_ns"].as_i64().unwrap())
    );
}

#[test]
fn calls_and_waits_take_time_from_their_task() {
    let desk = Desk::new();
    desk.write("log", nested_log().bytes());
    assert_eq!(
        desk.times(&["log"]),
        micros([("call", 1, 40, 30), ("other", 1, 8, 8), ("parent", 1, 100, 40)])
    );
    assert_eq!(
        desk.times(&["log", "--call-threshold", "41"]),
        micros([("other", 1, 8, 8), ("parent", 1, 100, 70)])
    );
    assert_eq!(
        desk.times(&["log", "--start-trim", "22", "--stop-trim", "55"]),
        micros([("call", 1, 15, 10), ("parent", 1, 33, 10)])
    );
    let tracks = desk.json(&["summarize", "log", "--by", "track"]);
    assert_eq!(
        (&rows(&tracks)[0]["busy_ns"], &tracks["groups"][0]["utilization"]),
        (&json!(78_000), &json!(0.78))
    );
}

#[test]
fn the_export_cuts_tasks_at_waits_and_calls_and_reads_back_whole() {
    let desk = Desk::new();
    desk.write("log", nested_log().bytes());
    let pieces = desk.exported(&["log", "--match", "parent"], "X");
    assert_eq!(column(&pieces, "ts"), json!([0, 10, 25, 30, 40, 80, 80]));
    assert_eq!(column(&pieces[..3], "name"), json!(["parent", "parent (waiting)", "parent (ready)"]));
    desk.run(&["trace", "log", "-o", "out.json"]).ok();
    for by in ["name", "track"] {
        assert_eq!(
            desk.json(&["summarize", "out.json", "--by", by])["rows"],
            desk.json(&["summarize", "log", "--by", by])["rows"]
        );
    }
}

#[test]
fn a_newer_version_is_read_as_far_as_it_is_known() {
    let mut log = Log::new(1099, 0, 1);
    log.add("NovelInfo", json!({"a": 1, "text": "skipped"})).task(
        1,
        "work",
        [0, 5],
        json!({"novel_field": 7}),
    );
    let summary = Desk::new().write("log", log.bytes()).json(&["summarize", "log"]);
    assert_eq!(
        (times_of(&summary), notes(&summary)),
        (micros([("work", 1, 5, 5)]), vec![("newer-version", 1)])
    );
}

#[test]
fn a_reduction_has_a_field_that_other_uses_lack() {
    let mut log = Log::new(1011, 0, 1);
    for mode in [4, 1] {
        log.add("PhysicalInstanceUsage", json!({"inst_uid": 9, "op_id": 1, "mode": mode, "redop": 2}));
    }
    log.records.truncate(log.records.len() - 8);
    assert_eq!(
        Desk::new().write("log", log.task(1, "after", [0, 5], json!({})).bytes()).times(&["log"]),
        micros([("after", 1, 5, 5)])
    );
}

#[test]
fn a_name_that_one_node_knows_serves_all_and_a_missing_node_is_noted() {
    let desk = Desk::new();
    desk.write("prof_0", Log::new(1010, 0, 3).task(7, "solve", [0, 5], json!({})).bytes());
    desk.write(
        "prof_1",
        Log::new(1010, 1, 3).task(7, "", [0, 6], json!({"op_id": 8, "proc_id": CPU | 1 << 40})).bytes(),
    );
    let summary = desk.json(&["summarize", "prof_1", "prof_0"]);
    assert_eq!(
        (times_of(&summary), notes(&summary)),
        (micros([("solve", 2, 11, 11)]), vec![("missing-node", 1)])
    );
    assert_eq!(desk.times(&["prof_0", "prof_1", "--nodes", "1"]), micros([("solve", 1, 6, 6)]));
}

#[test]
fn a_copy_is_split_over_its_channels_and_its_bytes_count_once() {
    let mut log = Log::new(1010, 0, 1);
    let [a, b, c] = [0, 1, 2].map(|index| 0x1e00_0000_0000_0000_u64 + index);
    log.add("CopyInfo", json!({"size": 64, "start": 1000, "stop": 3000, "fevent": 5}));
    for (src, dst, indirect) in [(a, b, 0), (a, b, 0), (a, c, 0), (0, b, 1), (c, b, 0)] {
        log.add("CopyInstInfo", json!({"src": src, "dst": dst, "fevent": 5, "indirect": indirect}));
    }
    let summary = Desk::new().write("log", log.bytes()).json(&["summarize", "log"]);
    assert_eq!(times_of(&summary), micros([("Copy", 2, 4, 4), ("Scatter", 1, 2, 2)]));
    assert_eq!(column(rows(&summary), "bytes"), json!([64, 0]));
}

#[test]
fn skew_and_slow_messages_are_counted_as_by_legion_prof() {
    let (desk, run) = (Desk::new(), fixture("legion/two_nodes"));
    assert_eq!(notes(&desk.json(&["summarize", &run])), [("clock-skew", 99), ("slow-messages", 795)]);
    assert_eq!(notes(&desk.json(&["summarize", &run, "--message-percentage", "80"])), [("clock-skew", 99)]);
    assert_eq!(
        notes(&desk.json(&["summarize", &run, "--message-threshold", "2000000"])),
        [("clock-skew", 99)]
    );
    assert!(
        desk.run(&["summarize", &fixture("legion/spy")]).stderr.contains("slowed by checking modes (spy)")
    );
}

#[test]
fn the_text_form_gives_every_task() {
    let summary = Desk::new().json(&["summarize", &fixture("legion/text.log.gz"), "--kind", "task"]);
    let lines = String::from_utf8(inflated("legion/text.log.gz")).unwrap().matches("Prof Task Info").count();
    assert_eq!(rows(&summary).iter().map(|row| row["count"].as_u64().unwrap()).sum::<u64>(), lines as u64);
    assert_eq!((&row(&summary, "odd \"name\", café<int>")["count"], notes(&summary)), (&json!(1), vec![]));
}

#[test]
fn the_legacy_tree_equals_legion_profs_and_replaces_only_its_own_folder() {
    let (desk, log) = (Desk::new(), fixture("legion/chain.gz"));
    let write = |more: &[&str]| desk.run(&[&["trace", &log, "--format", "legion-legacy"], more].concat());
    write(&[]).ok();
    assert!(
        desk.read("legion_prof/legion_prof_ops.tsv")
            == std::fs::read(fixture("legion/chain.ops.tsv")).unwrap()
    );
    write(&[]).fails(3, "--force");
    desk.write("legion_prof/tsv/stale.tsv", "").write("mine/notes", "");
    write(&["-f"]).ok();
    assert!(!desk.path("legion_prof/tsv/stale.tsv").exists());
    write(&["-f", "-o", "mine"]).fails(3, "spanwise did not write it");
    desk.run(&["trace", &fixture("mxnet/before.json.gz"), "--format", "legion-legacy", "-o", "other"])
        .fails(2, "--format chrome");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_cut_log_gives_a_result_with_a_note_or_a_clear_error(cut in any::<prop::sample::Index>(), form in 0..3) {
        let whole = match form {
            0 => inflated("legion/chain.gz"),
            1 => std::fs::read(fixture("legion/chain.gz")).unwrap(),
            _ => inflated("legion/text.log.gz"),
        };
        let cut = cut.index(whole.len());
        let outcome = Desk::new().write("log", &whole[..cut]).run(&["summarize", "log", "--format", "json"]);
        if outcome.code != 0 {
            outcome.fails(3, "help: ");
        } else if outcome.stderr.is_empty() {
            // Nothing marks the end of a plain log, so a cut exactly between two late records can pass for whole.
            let one_byte_less = Desk::new().write("log", &whole[..cut - 1]).json(&["summarize", "log"]);
            let one_byte_more = Desk::new().write("log", &whole[..cut + 1]).json(&["summarize", "log"]);
            prop_assert!(form != 1 && notes(&one_byte_less) == [("truncated", 1)] && one_byte_more["rows"] == outcome.json()["rows"]);
        }
    }
}

#[test]
fn a_cut_log_yields_every_whole_record_and_says_where_it_ended() {
    let mut log = Log::new(1010, 0, 1);
    let whole_part = log.task(1, "work", [0, 5], json!({})).bytes().len();
    let bytes = log.task(1, "", [6, 9], json!({})).bytes();
    let summary = Desk::new().write("log", &bytes[..bytes.len() - 1]).json(&["summarize", "log"]);
    assert_eq!(times_of(&summary), micros([("work", 1, 5, 5)]));
    assert_eq!(summary["notes"][0]["first"], format!("inside the record at byte {whole_part}"));
}

#[test]
fn records_that_straddle_blocks_are_read_whole() {
    let mut log = Log::new(1010, 0, 1);
    log.add("BacktraceDesc", json!({"backtrace": "x".repeat(1_200_000)}));
    for start in 0..12_000 {
        log.task(1, if start == 0 { "work" } else { "" }, [start, start + 1], json!({}));
    }
    assert_eq!(
        Desk::new().write("log", log.bytes()).times(&["log"]),
        micros([("work", 12_000, 12_000, 12_000)])
    );
}
