use std::collections::BTreeMap;
use std::io::Write;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

/// Two loads, and then a loop of three rounds that waits for the first. Lines count from 1, after the label.
const PROGRAM: [&str; 7] = [
    "global_load_dword v0, v[2:3], off",
    "global_load_dword v1, v[4:5], off",
    "s_waitcnt vmcnt(1)",
    "v_mfma_f32_4x4x1f32 a[0:3], v0, v0, a[0:3]",
    "s_cbranch_scc1 65533",
    "s_barrier",
    "s_endpgm",
];

/// Writes a decoded trace as rocprofv3 lays it out.
#[derive(Clone)]
struct Trace(BTreeMap<String, Value>);

impl Trace {
    fn of(program: &[&str]) -> Trace {
        let row = |(line, text): (usize, &&str)| {
            json!([text, 0, line, format!("/build/kernel.hip:{}", line.div_ceil(3)), 1, 4 * line, 0, 0, 0, 0])
        };
        let label = json!(["; _Z4demov", 0, 0, "demo()", 1, 4, 0, 0, 0, 0]);
        let code: Vec<Value> = [label].into_iter().chain((1..).zip(program).map(row)).collect();
        let manifest = json!({"version": "3.0.0", "gfxip": 9, "counter_names": [], "wave_filenames": null});
        Trace([("filenames.json".into(), manifest), ("code.json".into(), json!({"code": code}))].into())
    }

    /// `steps` are a line, the idle cycles before it, and its stall. Issuing takes 4 cycles.
    fn wave(mut self, engine: u32, slot: u32, begin: i64, steps: &[[i64; 3]]) -> Trace {
        let (mut end, name) = (begin, format!("se{engine}_sm0_sl{slot}_wv0.json"));
        let mut execute = |&[line, idle, stall]: &[i64; 3]| {
            end += idle + stall + 4;
            json!([end - stall - 4, 6, stall, stall + 4, line])
        };
        let instructions: Vec<Value> = steps.iter().map(&mut execute).collect();
        let timeline: Vec<[i64; 2]> =
            steps.iter().flat_map(|&[_, idle, stall]| [[1, idle], [3, stall], [2, 4]]).collect();
        let wave = json!({"begin": begin, "end": end, "cu": 1, "instructions": instructions, "timeline": timeline, "waitcnt": null});
        self.0.get_mut("filenames.json").unwrap()["wave_filenames"][engine.to_string()]["0"]
            [slot.to_string()]["0"] = json!([name, begin, end]);
        self.file(&name, json!({"wave": wave}))
    }

    fn file(mut self, name: &str, contents: Value) -> Trace {
        self.0.insert(name.into(), contents);
        self
    }

    fn write<'a>(&self, desk: &'a Desk, folder: &str) -> &'a Desk {
        self.0.iter().fold(desk, |desk, (name, contents)| {
            desk.write(&format!("{folder}/{name}"), contents.to_string())
        })
    }
}

/// Ten instructions and 8 idle cycles, which makes 48 + `stall` cycles.
fn steps(stall: i64) -> Vec<[i64; 3]> {
    let rounds = [[4, 0, 0], [5, 0, 0]].repeat(3);
    [&[[1, 4, 0], [2, 0, 0], [3, 0, stall]], &rounds[..], &[[7, 4, 0]]].concat()
}

fn two_waves() -> Trace {
    let occupancy = [
        [1000, 1, 0, 0, 1, 1],
        [1000, 2, 0, 0, 1, 1],
        [1010, 1, 0, 1, 1, 1],
        [1148, 1, 0, 0, 0, 1],
        [1148, 2, 0, 0, 0, 1],
        [1358, 1, 0, 1, 0, 1],
    ];
    Trace::of(&PROGRAM)
        .wave(0, 0, 1000, &steps(100))
        .wave(0, 1, 1010, &steps(300))
        .file("occupancy.json", json!({"0": occupancy}))
}

fn costs(profile: &Value, line: i64) -> [i64; 4] {
    let row = rows(profile).iter().find(|row| row["line"] == line).unwrap();
    ["hits", "latency_cycles", "stall_cycles", "idle_cycles"].map(|key| row[key].as_i64().unwrap())
}

#[test]
fn instructions_loops_waits_and_states_are_counted_from_the_waves() {
    let profile = two_waves().write(&Desk::new(), "t").json(&["summarize", "t", "--by", "instruction"]);
    assert_eq!(
        [1, 3, 4, 6].map(|line| costs(&profile, line)),
        [[2, 8, 0, 8], [2, 408, 400, 0], [6, 24, 0, 0], [0; 4]]
    );
    assert_eq!(["waves", "launches", "duration_cycles"].map(|key| &profile[key]), [2, 3, 358]);
    assert_eq!(
        profile["loops"],
        json!([{"first_line": 4, "last_line": 5, "entries": 2, "iterations": 6, "latency_cycles": 48}])
    );
    let wait = &profile["waits"][0];
    assert_eq!(
        (&wait["most_in_flight"], column(wait["accesses"].as_array().unwrap(), "line")),
        (&json!(2), json!([1]))
    );
    assert_eq!(profile["state_cycles"], json!({"empty": 0, "idle": 16, "exec": 80, "wait": 400, "stall": 0}));
    assert_eq!([&profile["classes"]["matrix"]["hits"], &profile["occupancy"][0]["peak_waves"]], [6, 3]);
}

#[test]
fn the_overview_and_the_listing_read_well() {
    let desk = Desk::new();
    let text = |flags: &[&str]| {
        two_waves().write(&desk, "t").run(&[&["summarize", "t"], flags].concat()).ok().stdout
    };
    insta::assert_snapshot!([text(&["--top", "3"]), text(&["--by", "instruction"])].join("\n"));
}

#[test]
fn every_key_counts_cycles_and_so_do_windows() {
    let desk = Desk::new();
    two_waves().write(&desk, "t");
    for command in [
        &["summarize", "t"][..],
        &["summarize", "t", "--by=track"],
        &["info", "t"],
        &["critical-path", "t"],
        &["diff", "t", "t"],
    ] {
        let text = ["json", "csv"]
            .map(|format| desk.run(&[command, &["--format", format]].concat()).ok().stdout)
            .concat();
        assert!(text.contains("_cycles") && !text.contains("_ns"), "{text}");
    }
    desk.run(&["convert", "t", "--from", "200cyc", "-o", "late.spw"]).ok();
    let late = desk.json(&["summarize", "late.spw", "--by", "instruction"]);
    assert_eq!((&late["waves"], costs(&late, 4)[0], costs(&late, 1)[0]), (&json!(1), 3, 0));
    desk.run(&["summarize", "t", "--from", "1ms"]).fails(2, "counts cycles");
    desk.trace("other.json", [slice("demo()", 0, 1)])
        .run(&["summarize", "t", "other.json"])
        .fails(2, "a run of its own");
    desk.run(&["diff", "t", "other.json", "--fail-above", "5%"]).fails(4, "cycles");
    desk.run(&["summarize", "other.json", "--by", "wave"]).fails(2, "no thread trace");
}

#[test]
fn archives_are_read_in_place_and_dispatches_are_chosen() {
    let desk = Desk::new();
    let (mut tar, mut zip) =
        (tar::Builder::new(Vec::new()), zip::ZipWriter::new(std::io::Cursor::new(Vec::new())));
    for (dispatch, trace) in [(2, two_waves()), (10, Trace::of(&PROGRAM).wave(0, 0, 0, &steps(7)))] {
        let folder = format!("ui_output_agent_1_dispatch_{dispatch}");
        trace.write(&desk, &format!("out/{folder}"));
        for (name, contents) in &trace.0 {
            zip.start_file(format!("{folder}/{name}"), zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(contents.to_string().as_bytes()).unwrap();
        }
    }
    tar.append_dir_all(".", desk.path("out")).unwrap();
    desk.write("out.tar.gz", gzip(&tar.into_inner().unwrap()))
        .write("out.zip", zip.finish().unwrap().into_inner());
    for run in ["out", "out.tar.gz", "out.zip"] {
        desk.run(&["summarize", run])
            .fails(2, "--dispatch N: 2 (ui_output_agent_1_dispatch_2, _Z4demov); 10 (");
        desk.run(&["summarize", run, "--dispatch", "3"]).fails(2, "no thread trace of that dispatch");
        let waves = |dispatch| {
            Outcome::of(
                desk.command(&["summarize", run, "--format=json", "--dispatch", dispatch])
                    .env("TMPDIR", "/absent"),
            )
            .json()["waves"]
                .clone()
        };
        assert_eq!(["2", "10", "2"].map(waves), [2, 1, 2]);
        assert_eq!(
            offered_in_site(&desk, run),
            ["run ui_output_agent_1_dispatch_2", "dispatch ui_output_agent_1_dispatch_10"]
        );
    }
    let kernels = "Agent_Id,Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n1,1,demo(),5,25\n";
    let summary = desk.write("out/host/7_kernel_trace.csv", kernels).json(&["summarize", "out"]);
    assert_eq!(
        (&rows(&summary)[0]["inclusive_ns"], notes(&summary)),
        (&json!(20), vec![("thread-traces", 1)])
    );
    assert_eq!(desk.json(&["summarize", "out", "--dispatch", "2"])["waves"], 2);
    assert_eq!(
        offered_in_site(&desk, "out"),
        ["run out", "dispatch ui_output_agent_1_dispatch_2", "dispatch ui_output_agent_1_dispatch_10"]
    );
}

/// The role and the name of each run that the page offers.
fn offered_in_site(desk: &Desk, run: &str) -> Vec<String> {
    desk.run(&["serve-static", run, "-o", "site", "--force"]).ok();
    let words = |run: &Value| ["role", "name"].map(|key| run[key].as_str().unwrap()).join(" ");
    crate::serve::site_runs(desk, "site").iter().map(words).collect()
}

#[test]
fn a_changed_wave_file_is_noticed() {
    let desk = Desk::new();
    let stall =
        |trace: Trace| costs(&trace.write(&desk, "t").json(&["summarize", "t", "--by=instruction"]), 3)[2];
    assert_eq!(stall(two_waves()), 400);
    let mut changed = two_waves().wave(0, 1, 1010, &steps(700));
    changed.0.retain(|name, _| name.contains("sl1"));
    assert_eq!(stall(changed), 800);
}

#[test]
fn names_in_a_trace_cannot_lead_outside_and_missing_waves_are_a_note() {
    let (desk, mut trace) = (Desk::new(), two_waves());
    desk.write("outside.json", trace.0["se0_sm0_sl0_wv0.json"].to_string()).write("secret", "secret");
    trace.0.get_mut("code.json").unwrap()["code"][3][7] = json!(4242);
    let outside = [
        "../outside.json".to_owned(),
        desk.path("outside.json").display().to_string(),
        "link.json".into(),
        "absent.json".into(),
    ];
    for (slot, name) in outside.iter().enumerate() {
        trace.0.get_mut("filenames.json").unwrap()["wave_filenames"]["0"]["1"][slot.to_string()]["0"] =
            json!([name, 1000, 1100]);
    }
    trace.file("snapshots.json", json!({"/": {"build": {"kernel.hip": "../secret"}}})).write(&desk, "t");
    std::os::unix::fs::symlink("../outside.json", desk.path("t/link.json")).unwrap();
    let profile = desk.json(&["summarize", "t", "--by", "source"]);
    assert_eq!(notes(&profile), [("missing-wave", 4), ("missing-source", 1)]);
    assert_eq!(
        [&rows(&profile)[0]["latency_cycles"], &rows(&profile)[0]["text"]],
        [&json!(4242), &json!("")]
    );
    desk.run(&["summarize", "t", "--strict"]).fails(3, "wave files are missing");
}

#[test]
fn source_lines_come_from_the_traces_own_copies() {
    let desk = Desk::new();
    two_waves()
        .file("snapshots.json", json!({"/": {"build": {"kernel.hip": "source_0_kernel.hip"}}}))
        .write(&desk, "t");
    let sources = desk.write("t/source_0_kernel.hip", "  load();\r\n  multiply();\r\n}\r\n").json(&[
        "summarize",
        "t",
        "--by",
        "source",
    ]);
    assert_eq!(
        [column(rows(&sources), "text"), column(rows(&sources), "latency_cycles")],
        [json!(["load();", "multiply();", "}"]), json!([424, 48, 8])]
    );
}

#[test]
fn a_site_takes_source_from_the_named_folder_and_from_nowhere_else() {
    let desk = Desk::new();
    two_waves().write(&desk, "t").write("kernel.hip", "beside").write("code/build/kernel.hip", "named");
    let sources = |flags: &[&str]| {
        desk.run(&[&["serve-static", "t", "-f", "-o", "site"], flags].concat()).ok();
        crate::serve::site_json(&desk, "site", "sources")
    };
    assert_eq!(sources(&[]), json!({}));
    assert_eq!(sources(&["--source-root", "code"]), json!({"/build/kernel.hip": "named"}));
}

#[test]
fn the_path_leads_through_a_wait_to_its_access() {
    let desk = Desk::new();
    let path = two_waves().write(&desk, "t").json(&[
        "critical-path",
        "t",
        "--what-if",
        &format!("{}=0.5", PROGRAM[0]),
    ]);
    let access = &rows(&path)[0];
    // The first load is issued by cycle 18, and the wait for it ends at 326.
    assert_eq!(
        [&access["name"], &access["kind"], &access["on_path_cycles"]],
        [&json!(PROGRAM[0]), &json!("copy"), &json!(308)]
    );
    assert_eq!(
        ["start_cycles", "end_cycles", "predicted_cycles"].map(|key| &path[key]),
        [10, 358, 348 - 154 - 2]
    );
}

#[test]
fn engines_share_a_clock_and_a_path_only_with_real_time() {
    let (desk, trace) =
        (Desk::new(), Trace::of(&PROGRAM).wave(0, 0, 1000, &steps(100)).wave(1, 0, 6040, &steps(100)));
    let apart = trace.write(&desk, "apart").json(&["critical-path", "apart"]);
    assert_eq!(
        (apart["other_paths"].as_array().unwrap().len(), notes(&apart)),
        (1, vec![("no-occupancy", 1), ("separate-clocks", 1)])
    );
    assert!(desk.run(&["trace", "apart"]).ok().stderr.contains("drawn as a nanosecond"));

    // 20 cycles to a tick of 10 ns, and the second engine's clock is 5000 ahead.
    let realtime = json!({"SE0": [[0, 700], [2000, 800]], "SE1": [[5200, 710], [7000, 800]], "metadata": {"frequency": 100_000_000}});
    let aligned =
        trace.file("realtime.json", realtime).write(&desk, "aligned").json(&["critical-path", "aligned"]);
    assert_eq!([&aligned["start_cycles"], &aligned["other_paths"]], [&json!(40), &Value::Null]);
    let slices = desk.exported(&["aligned"], "X");
    let named =
        |name: &str| -> Vec<Value> { slices.iter().filter(|slice| slice["name"] == name).cloned().collect() };
    assert_eq!(
        [column(&named("demo()"), "ts"), column(&named("demo()"), "dur")],
        [json!([0, 0.02]), json!([0.074, 0.074])]
    );
    assert_eq!([named("wait").len(), named(PROGRAM[3]).len()], [2, 6]);
}

#[test]
fn builds_are_aligned_by_their_operations_and_compared_per_wave() {
    let desk = Desk::new();
    let mut program = PROGRAM.to_vec();
    program[1] = "global_load_dword v9, v[4:5], off";
    program.insert(0, "s_nop 0");
    let shifted = |stall| {
        [vec![[1, 0, 0]], steps(stall).iter().map(|&[line, idle, stall]| [line + 1, idle, stall]).collect()]
            .concat()
    };
    (0..4)
        .fold(Trace::of(&PROGRAM), |trace, slot| {
            trace.wave(0, slot, 0, &steps(400 + i64::from(slot % 2) * 20))
        })
        .write(&desk, "a");
    (0..8)
        .fold(Trace::of(&program), |trace, slot| {
            trace.wave(0, slot, 0, &shifted(250 + i64::from(slot % 2) * 20))
        })
        .write(&desk, "b");
    let diff = desk.json(&["diff", "a", "b"]);
    let sides = |runs: &Value, key| column(runs.as_array().unwrap(), key);
    assert_eq!(
        [sides(&diff["runs"], "waves"), sides(&diff["runs"], "latency_per_wave_cycles")],
        [json!([4, 8]), json!([450, 304])]
    );
    assert_eq!(
        [&diff["verdict"], &diff["code_changes"]],
        [&json!("faster"), &json!({"added": 1, "removed": 0, "changed": 1})]
    );
    let wait = &rows(&diff)[0];
    assert_eq!(
        [&wait["name"], &wait["delta_exclusive_cycles"], &sides(&wait["runs"], "line")],
        [&json!(PROGRAM[2]), &json!(-150), &json!([3, 4])]
    );
    assert_eq!(row(&diff, "s_nop 0")["status"], "added");
    assert_eq!(
        row(&desk.json(&["diff", "a", "b", "--by", "source"]), "kernel.hip:3")["delta_exclusive_cycles"],
        0
    );
    assert_eq!(desk.run(&["diff", "b", "a", "--fail-above", "10%"]).code, 1);
}

#[test]
fn the_rocprofv2_layout_and_performance_counters_are_read() {
    let (desk, mut trace) = (Desk::new(), two_waves());
    let code: Vec<Value> = ["; demo"]
        .iter()
        .chain(&PROGRAM)
        .zip(0..)
        .map(|(text, row)| json!([text, 0, null, null, row, row + 1, 0, 0]))
        .collect();
    let manifest = json!({"wave_filenames": trace.0.remove("filenames.json").unwrap()["wave_filenames"], "global_begin_time": 1000, "gfxv": "vega"});
    let counters =
        json!({"data": [[10, 1, 2, 3, 4, 0, 0], [10, 10, 0, 0, 0, 1, 0], [20, 100, 0, 0, 0, 1, 0]]});
    let trace = trace
        .file("filenames.json", manifest)
        .file("code.json", json!({"code": code}))
        .file("se0_perfcounter.json", counters);
    let profile = trace
        .file("occupancy.json", json!({"0": [0x0101, 0x000a_0201, 0x0166_0001]}))
        .write(&desk, "ui")
        .json(&["summarize", "ui", "--by=instruction"]);
    assert_eq!(costs(&profile, 3), [2, 408, 0, 0]);
    assert_eq!(
        [&profile["launches"], &profile["duration_cycles"], &profile["performance_counters"]["counter 0"]],
        [&json!(2), &json!(358), &json!(111.0)]
    );
}

#[test]
fn samples_of_the_program_counter_are_ranked() {
    let row = |line: i64, stalled: i64| {
        json!([PROGRAM[line as usize], 0, line, "", 1, 4 * line, 0, 0, 0, 0, 1, stalled, [0, 0, 0, stalled]])
    };
    let manifest = json!({"version": "3.0.0", "pc_sampling": true, "wave_filenames": null});
    let trace = Trace::of(&[])
        .file("filenames.json", manifest)
        .file("code.json", json!({"code": [row(1, 0), row(2, 9)]}));
    let profile = trace.write(&Desk::new(), "t").json(&["summarize", "t"]);
    assert_eq!(
        [&profile["hottest"][0]["line"], &profile["stall_reasons"], &profile["notes"]],
        [&json!(2), &json!({"waitcnt": 9}), &json!([])]
    );
}

#[test]
fn a_raw_trace_is_told_how_to_decode() {
    let desk = Desk::new();
    desk.write("out/host/1_shader_engine_0_1.att", [7; 64]);
    ["out", "out/host/1_shader_engine_0_1.att"]
        .into_iter()
        .for_each(|run| desk.run(&["summarize", run]).fails(3, "rocprof-trace-decoder"));
}

#[test]
fn a_comparison_books_a_stall_on_the_wait_in_both_columns() {
    let desk = Desk::new();
    for (name, stall) in [("a", 100), ("b", 350)] {
        Trace::of(&PROGRAM).wave(0, 0, 0, &steps(stall)).write(&desk, name);
    }
    let diff = desk.json(&["diff", "a", "b", "--critical-path"]);
    let changes = |name| ["delta_exclusive_cycles", "delta_on_path_cycles"].map(|key| &row(&diff, name)[key]);
    assert_eq!([changes(PROGRAM[2]), changes(PROGRAM[0])], [[250, 250], [0, 0]]);
    let text = Outcome::of(desk.command(&["diff", "a", "b"]).env("COLUMNS", "80")).ok().stdout;
    assert!(text.contains("  3  s_waitcnt") && text.contains("Kernel: demo()"), "{text}");
}

#[test]
fn another_name_and_other_code_make_another_kernel() {
    let desk = Desk::new();
    two_waves().write(&desk, "a");
    for (program, is_comparable) in [(PROGRAM, true), (["s_nop 0"; 7], false)] {
        let mut trace = Trace::of(&program).wave(0, 0, 0, &steps(100));
        let code = &mut trace.0.get_mut("code.json").unwrap()["code"];
        code[0][3] = json!("other()");
        code.as_array_mut().unwrap()[1..].iter_mut().for_each(|row| row[3] = json!(""));
        let diff = trace.write(&desk, "b").json(&["diff", "a", "b"]);
        assert_eq!(column(diff["runs"].as_array().unwrap(), "kernel"), json!(["demo()", "other()"]));
        assert_eq!(diff["verdict"] != "not-comparable", is_comparable);
    }
    desk.run(&["diff", "a", "b", "--by=source"]).fails(2, "no source lines");
}

#[test]
fn a_snapshot_remembers_its_dispatch_and_a_renamed_folder_has_none() {
    let desk = Desk::new();
    two_waves().write(&desk, "ui_output_agent_1_dispatch_1");
    desk.run(&["convert", "ui_output_agent_1_dispatch_1", "-o", "one.spw"]).ok();
    desk.run(&["summarize", "one.spw", "--dispatch=1"]).ok();
    desk.run(&["summarize", "one.spw", "--dispatch=3"]).fails(2, "of dispatch 1");
    two_waves().write(&desk, "renamed").run(&["summarize", "renamed", "--dispatch=3"]).ok();
}

#[test]
fn without_occupancy_the_launches_are_unknown() {
    let outcome =
        Trace::of(&PROGRAM).wave(0, 0, 0, &steps(1)).write(&Desk::new(), "t").run(&["summarize", "t"]);
    assert!(
        outcome.stdout.contains("1 wave traced, in") && outcome.stderr.contains("occupancy.json is missing")
    );
}

#[test]
fn waves_without_their_manifest_are_refused() {
    let (desk, mut trace, mut tar) = (Desk::new(), two_waves(), tar::Builder::new(Vec::new()));
    trace.0.retain(|name, _| name.starts_with("se0"));
    trace.write(&desk, "t").run(&["summarize", "t"]).fails(3, "filenames.json");
    tar.append_dir_all(".", desk.path("t")).unwrap();
    // Two headers, the first wave, and the start of the second.
    desk.write("cut.tar", &tar.into_inner().unwrap()[..2100]);
    desk.run(&["summarize", "cut.tar"]).fails(3, "cut short");
}

#[test]
fn a_shell_pattern_opens_as_its_folder_does() {
    let desk = Desk::new();
    let folders = [2, 6].map(|dispatch| format!("out/ui_output_agent_1_dispatch_{dispatch}"));
    two_waves().write(&desk, &folders[0]).write("out/host/1_shader_engine_0_1.att", [7; 64]);
    Trace::of(&PROGRAM).wave(0, 0, 0, &steps(1)).write(&desk, &folders[1]);
    let run = |words: &str| {
        Outcome::of(
            &mut desk.command_of("sh", &["-c", &format!("\"$0\" summarize --format=json {words}"), BINARY]),
        )
    };
    let patterns = ["out/* --dispatch 6", "out/ui_* --dispatch 2", "out/*_2/*"];
    assert_eq!(patterns.map(|words| run(words).json()["waves"].clone()), [1, 2, 2]);
    run("out/*").fails(2, "choose one with --dispatch");
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn any_numbers_in_a_wave_give_an_answer(cells in prop::collection::vec((0..10usize, 0..5usize, prop_oneof![-9..400i64, any::<i64>()]), 1..6)) {
        let (desk, mut trace) = (Desk::new(), two_waves());
        for (row, column, number) in cells {
            trace.0.get_mut("se0_sm0_sl1_wv0.json").unwrap()["wave"]["instructions"][row][column] = json!(number);
        }
        trace.write(&desk, "t");
        for command in [&["summarize", "t"][..], &["critical-path", "t"], &["trace", "t"], &["diff", "t", "t"]] {
            desk.run(command).ok();
        }
    }
}
