//! What a shared output must not hold. Each word with `SECRET` in it lies outside the selection of its test, and each test also
//! finds what is inside, which shows that the search sees into the outputs.

mod outputs;
mod reopening;

use serde_json::{Value, json};

use self::outputs::{Outputs, unpacked};
use crate::serve::{Served, site_runs};
use crate::support::*;

const SECRET: &str = r"(?i)\w*SECRET\w*";
const CUT: [&str; 4] = ["--within", "keep", "--rank", "0"];
/// The outputs that have the args of spans.
const WITH_ARGS: [&str; 7] =
    ["convert", ".json", ".pftrace", ".parquet", "serve-static", "publish", "FROM spans"];

fn secrets() -> Desk {
    let desk = Desk::new();
    desk.write("DIRSECRET/t.json", std::fs::read(fixture("sharing/secrets.json")).unwrap());
    desk
}

fn on(pid: i64, tid: i64, event: Value) -> Value {
    with(event, json!({"pid": pid, "tid": tid}))
}

fn named(what: &str, pid: i64, tid: i64, name: &str) -> Value {
    json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})
}

#[test]
fn a_whole_run_shows_every_word_that_a_cut_must_lack() {
    let files = Outputs::files(&secrets(), &["DIRSECRET/t.json"]);
    for word in ["LATERSECRET", "RANKSECRET", "HIDDENSECRET"] {
        files.assert_found(word, &[""]);
    }
    for word in ["LATERARGSECRET", "RANKARGSECRET"] {
        files.assert_found(word, &WITH_ARGS[..6]);
    }
    for word in ["THREAD1SECRET", "PROCSECRET", "MARKSECRET", "COUNTERSECRET"] {
        files.assert_found(word, &WITH_ARGS[..5]);
    }
}

#[test]
fn a_cut_holds_nothing_from_outside_its_window_and_ranks() {
    let outputs = Outputs::of(&secrets(), &[&["DIRSECRET/t.json"], &CUT[..]].concat());
    outputs.assert_none_has(r"(LATER|RANK|CAT|MARK|COUNTER|NOTE|PROC|THREAD.|HOST|USER)(ARG)?SECRET");
    outputs.assert_found("HIDDENARGSECRET", &["convert", ".pftrace", "serve-static", "FROM spans"]);
}

#[test]
fn redacting_also_drops_what_is_hidden() {
    let desk = secrets();
    let selection = [&CUT[..], &["--match", "keep", "--redact"]].concat();
    let run = [&["DIRSECRET/t.json"], &selection[..]].concat();
    let mut outputs = Outputs::of(&desk, &run);
    for format in ["csv", "markdown"] {
        for command in ["summarize", "explain", "critical-path", "info"] {
            outputs.add_format(&desk, &[&[command], &run[..]].concat(), format);
        }
    }
    outputs.assert_none_has(SECRET);
    outputs.assert_found("keep", &["convert", "trace", "serve-static", "publish", "--by name", "--by stack"]);
    outputs.assert_found(
        "kept",
        &["convert", "out.json", ".pftrace", ".parquet", "serve-static", "publish", "FROM spans"],
    );

    desk.run(&[&["serve-static", "-f", "-o", "site"], &run[..]].concat()).ok();
    let folder = site_runs(&desk, "site")[0]["folder"].as_str().unwrap().to_owned();
    let server = Served::start(&mut desk.command(&[&["serve-static", "--port", "0"], &run[..]].concat()));
    let paths = ["site.bin".into(), format!("{folder}/run.bin"), format!("{folder}/details/0.bin")];
    let served =
        Outputs(vec![("the server".into(), paths.map(|path| unpacked(&server.body_of(&path))).concat())]);
    served.assert_none_has(SECRET);
    served.assert_found("kept", &["the server"]);
}

#[test]
fn what_a_snapshot_kept_hidden_goes_when_that_is_redacted() {
    let desk = secrets();
    let first = [
        "convert",
        "DIRSECRET/t.json",
        "--match",
        "keep|SECRETPATTERN",
        "--label",
        "/SECRET/ci/42",
        "-o",
        "a.spw",
    ];
    desk.run(&[&first, &CUT[..]].concat()).ok();
    let files = Outputs::files(&desk, &["a.spw", "--redact"]);
    files.assert_none_has(SECRET);
    files.assert_found("\"label\":\"42\"", &["convert"]);
}

#[test]
fn comparisons_name_no_folder() {
    let desk = secrets();
    let points = ["DIRSECRET/t.json", "SECRET2/t.json", "SECRET3/t.json"];
    for point in &points[1..] {
        desk.write(point, desk.read(points[0]));
    }
    desk.write("SECRET3/NOTESSECRET.txt", "no profile");
    let selection = [&CUT[..], &["--match", "keep", "--redact"]].concat();
    let mut outputs = Outputs(Vec::new());
    outputs.add_report(&desk, &[&["diff", points[0], "SECRET3"], &selection[..]].concat());
    outputs.add_report(&desk, &[&["diff", points[0], points[1], "--by", "stack"], &selection[..]].concat());
    outputs.add_report(&desk, &[&["history"], &points[..], &selection].concat());
    let site = [&["SECRET3", "--base", points[1], "--history"], &points[..], &selection].concat();
    outputs.add_file(&desk, "serve-static -o site", &site);
    outputs.assert_none_has(SECRET);
    outputs.assert_found("t.json (run 2)", &["as json", "serve-static"]);
}

#[test]
fn flows_counters_and_threads_outside_a_window_go() {
    let desk = Desk::new();
    let flow = |phase: &str, name: &str, ts: i64| {
        with(mark(phase, name, ts), json!({"id": name, "bp": "e", "args": {"why": format!("{name}_arg")}}))
    };
    desk.trace(
        "t.json",
        [
            named("process_name", 2, 0, "IDLESECRET"),
            named("thread_name", 1, 2, "THREADSECRET"),
            on(2, 1, slice("EARLYSECRET", 0, 50)),
            with(mark("C", "ENDEDSECRET", 10), json!({"args": {"SERIESSECRET": 1}})),
            slice("first", 100, 20),
            on(1, 3, slice("second", 130, 20)),
            flow("s", "inner", 110),
            on(1, 3, flow("f", "inner", 135)),
            on(1, 3, flow("s", "FLOWSECRET", 140)),
            on(1, 2, flow("f", "FLOWSECRET", 305)),
            // The window ends in the gap before this span, which the path leads to.
            on(1, 2, slice("NEXTSECRET", 300, 100)),
            mark("B", "UNCLOSEDSECRET", 390),
        ],
    );
    let outputs = Outputs::of(&desk, &["t.json", "--from", "100us", "--to", "200us"]);
    outputs.assert_none_has(SECRET);
    outputs.assert_found("inner_arg", &["convert", "out.json"]);
    outputs.assert_found("unclosed-span", &["info t.json --from 100us --to 200us as json"]);
}

#[test]
fn another_rank_leaves_no_file_name_or_group_but_its_damage_is_told() {
    let desk = Desk::new();
    for (rank, file) in [(0, "FILESECRET.json"), (1, "b.json"), (2, "cSECRET.json")] {
        let collective = |group: &str, ts: i64| {
            let args = json!({"correlation": ts, "device": 0, "stream": 7, "Collective name": "allreduce", "Process Group Name": group});
            with(kernel("ncclKernel_AllReduce", 7, ts + 10, 20, ts), json!({"args": args}))
        };
        let mut events = vec![cuda_call("cudaLaunchKernel", 100, 5, 100), collective("everyone", 100)];
        if rank != 1 {
            events.extend([cuda_call("cudaLaunchKernel", 200, 5, 200), collective("GROUPSECRET", 200)]);
        }
        let text =
            json!({"distributedInfo": {"rank": rank, "world_size": 3}, "traceEvents": events}).to_string();
        desk.write(&format!("run/{file}"), if rank == 2 { &text[..text.len() - 2] } else { &text });
    }
    let mut outputs = Outputs::of(&desk, &["run", "--rank", "1"]);
    outputs.add_file(&desk, "serve-static -o site", &["run/FILESECRET.json", "run/b.json", "--rank", "1"]);
    outputs.assert_none_has(SECRET);
    outputs.assert_found("everyone", &["convert", "out.json", "info run --rank 1 as json"]);
    assert!(notes(&desk.json(&["info", "run", "--rank", "1"])).contains(&("truncated", 1)));
    for file in ["out.spw", "out.json"] {
        assert_eq!(column(rows(&desk.json(&["info", file])), "rank"), json!([1]));
    }
}

#[test]
fn the_operator_that_launched_work_into_the_window_is_not_named() {
    let desk = Desk::new();
    let shapes = json!({"args": {"Input Dims": [[987_654, 3]], "Input type": ["float"]}});
    let allocation = json!({"cat": "cpu_instant_event", "args": {"Bytes": 64, "Addr": 1, "Device Type": 1, "Device Id": 0}});
    desk.trace(
        "t.json",
        [
            torch("python_function", "nn.Module: MODULESECRET", 0, 50),
            torch("python_function", "FILESECRET.py(1): forward", 1, 48),
            with(torch("cpu_op", "aten::OPSECRET", 5, 20), shapes),
            with(mark("i", "[memory]", 7), allocation),
            cuda_call("cudaLaunchKernel", 10, 5, 1),
            kernel("inside", 7, 110, 80, 1),
            torch("user_annotation", "keep", 100, 100),
        ],
    );
    let run = ["t.json", "--within", "keep"];
    Outputs::files(&desk, &run).assert_none_has("SECRET|987654");
    let reports = Outputs::reports(&desk, &[&run[..], &["--redact"]].concat());
    reports.assert_none_has("SECRET|987654");
    let operators = desk.json(&["summarize", "t.json", "--within", "keep", "--by", "op", "--redact"]);
    assert_eq!(row(&operators, "(not selected)")["gpu_ns"], 80_000);
}

#[test]
fn hosts_and_folders_go_wherever_they_are() {
    let desk = Desk::new();
    let args = json!({"args": {
        "file": r"C:\Users\SECRET\weights.pt", "nested": [{"/SECRET/key.txt": "on HOSTSECRET:80"}],
        "hostname": "OTHERSECRET", "rate": "3 GB/s", "store": "tcp://PEERSECRET:29500",
        "peer": "WORKERSECRET.lab.DOMAINSECRET.com",
    }});
    let events = [
        named("process_name", 1, 0, "/SECRET/bin/python on hostsecret.example.org"),
        named("thread_name", 1, 1, "worker@HOSTSECRET"),
        torch("python_function", "/home/USERSECRET/model.py(12): forward", 0, 100),
        torch("python_function", "/SECRET/site-packages/torch/nn/functional.py(7): linear", 5, 90),
        with(torch("cpu_op", "model/layer1/MatMul", 10, 20), args),
        with(mark("C", "reads of /SECRET/shard.bin", 10), json!({"args": {"n": 1}})),
        mark("B", "open /SECRET/unclosed.txt", 96),
    ];
    let file = "DIRSECRET/WORKERSECRET_12.34.pt.trace.json";
    desk.write(file, json!({"host_name": "hostsecret.example.org", "traceEvents": events}).to_string());
    let outputs = Outputs::of(&desk, &[file, "--redact"]);
    outputs.assert_none_has(r"(?i)\w*SECRET\w*|example\.org");
    for word in ["model.py(12): forward", "model/layer1/MatMul"] {
        outputs.assert_found(word, &["convert", "trace -o", "serve-static", "publish"]);
    }
    for word in ["weights.pt", "3 GB/s"] {
        outputs.assert_found(
            word,
            &["convert", "out.json", ".pftrace", ".parquet", "serve-static", "FROM spans"],
        );
    }
    // A library's frame is still told from the user's own.
    let sources = desk.json(&["summarize", "out.spw", "--by", "source"]);
    assert_eq!(column(rows(&sources), "source"), json!(["model.py:12"]));
}

#[test]
fn the_original_of_a_renamed_name_goes_wherever_it_is() {
    let desk = Desk::new();
    let events = [
        named("thread_name", 1, 1, "SecretNet trainer"),
        with(
            slice("SecretNet.forward", 0, 100),
            json!({"cat": "SecretNet", "args": {"module": "the SecretNet.head"}}),
        ),
        with(slice("layer12", 10, 20), json!({"args": {"device": "GPU 12", "owner": "SecretTeam"}})),
        mark("B", "SecretNet.backward", 100),
        on(2, 1, slice("SecretSync", 40, 10)),
        slice("SecretSync", 45, 5),
    ];
    desk.trace("SecretNet.json", events);
    let rules =
        ["--rename", "^Secret(Net|Sync)=My$1", "--rename", r"\d+=N", "--rename", "SecretTeam=us", "--redact"];
    let run = [&["SecretNet.json", "--within", "SecretNet.forward"], &rules[..]].concat();
    let mut outputs = Outputs::of(&desk, &run);
    for command in [&["explain"][..], &["info"], &["summarize", "--by", "collective"]] {
        outputs.add_report(&desk, &[command, &["--collective", "SecretSync"], &run].concat());
    }
    outputs.assert_none_has(SECRET);
    for word in ["MyNet.forward", "layerN", "the MyNet.head", "GPU 12"] {
        outputs.assert_found(word, &["convert", "out.json", "serve-static"]);
    }
}

#[test]
fn a_task_runtime_s_operations_and_data_outside_a_cut_go() {
    let desk = Desk::new();
    let chain = fixture("legion/chain.gz");
    // The tasks of the chain run one after another.
    let others = r"chain_[acd]|warmup";
    for flags in [&["--within", "chain_b"][..], &["--match", "chain_b", "--redact"]] {
        let run = [&[&*chain], flags].concat();
        let mut files = Outputs::files(&desk, &run);
        files.add_file(&desk, "trace -o legacy --format legion-legacy --critical-path", &run);
        files.assert_none_has(others);
        files.assert_found("chain_b", &[""]);
    }

    // The program names its regions, which only the catalog and the instances tell.
    let named = fixture("legion/no_graph.gz");
    let of_side = Outputs::files(&desk, &[&named, "--match", "side", "--redact"]);
    of_side.assert_none_has("chain_data");
    of_side.assert_found("\"side0\"", &["convert"]);
}

#[test]
fn a_thread_trace_keeps_the_instructions_that_ran_in_the_window() {
    let desk = Desk::new();
    let row = |line: i64, text: &str, file: &str| {
        json!([text, 0, line, format!("/DIRSECRET/{file}:1"), 1, 4 * line, 0, 0, 0, 0])
    };
    let code = [
        json!(["; demo", 0, 0, "demo()", 1, 4, 0, 0, 0, 0]),
        row(1, "v_inside v0", "a.hip"),
        row(2, "v_LATERSECRET v0", "FILESECRET.hip"),
    ];
    let wave = json!({"begin": 0, "end": 104, "cu": 1, "instructions": [[0, 6, 0, 4, 1], [100, 6, 0, 4, 2]], "timeline": [[2, 104]]});
    let waves = json!({"0": {"0": {"0": {"0": ["wave.json", 0, 104]}}}});
    for (name, contents) in [
        (
            "filenames.json",
            json!({"version": "3.0.0", "gfxip": 9, "counter_names": [], "wave_filenames": waves}),
        ),
        ("code.json", json!({"code": code})),
        ("wave.json", json!({"wave": wave})),
        (
            "snapshots.json",
            json!({"/": {"DIRSECRET": {"a.hip": "source_0_a.hip", "FILESECRET.hip": "source_1_b.hip"}}}),
        ),
    ] {
        desk.write(&format!("t/{name}"), contents.to_string());
    }
    desk.write("t/source_0_a.hip", "OWNSECRET();\n").write("t/source_1_b.hip", "TEXTSECRET();\n");
    let outputs_of = |run: &[&str]| {
        let mut outputs = Outputs::of(&desk, run);
        outputs.add_report(&desk, &[&["summarize", "--by", "instruction"], run].concat());
        outputs
    };
    let cut = outputs_of(&["t", "--to", "50cyc"]);
    cut.assert_none_has("(LATER|FILE|TEXT)SECRET");
    cut.assert_found("OWNSECRET", &["convert", "serve-static"]);
    for selection in [["--to", "50cyc"], ["--match", "inside"]] {
        let redacted = outputs_of(&[&["t", "--redact"], &selection[..]].concat());
        redacted.assert_none_has(SECRET);
        redacted.assert_found("a.hip:1", &["convert", "out.json", "serve-static", "FROM code"]);
    }
    desk.run(&["serve-static", "t", "--redact", "--source-root", "t", "-o", "more"])
        .fails(2, "--source-root");
}
