//! Files as people really save them, and the places where they keep them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::*;

#[test]
fn a_trace_reads_the_same_however_it_was_saved() {
    let desk = Desk::new();
    let events = [slice("naïve", 0, 10), slice("inner", 2, 3)];
    let [first, second] = events.clone().map(|event| event.to_string());
    let clean = format!("{:#}", json!({"traceEvents": events}));
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect();
    let variants: [(&str, Vec<u8>); 15] = [
        ("array", format!("[{first},{second}]").into()),
        ("stray commas", format!("[ ,{first},{second},{{}},]").into()),
        ("no closing bracket", format!("[{first},{second},\n").into()),
        ("lines", format!("{first}\n{second}\n").into()),
        ("byte-order mark", format!("\u{feff}{clean}").into()),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("log lines", format!("[INFO] starting {{job}}\nloading\n{clean}\ndone").into()),
        ("two documents", format!("[{first}]\n{{\"traceEvents\":[{second}]}}").into()),
        ("two files with marks", format!("\u{feff}[{first}]\n\u{feff}[{second}]").into()),
        ("UTF-16 without a mark", clean.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16", utf16(u16::to_le_bytes)),
        ("UTF-16, big-endian", utf16(u16::to_be_bytes)),
        ("gzip twice", gzip(&gzip(clean.as_bytes()))),
        ("gzip members", [gzip(&clean.as_bytes()[..50]), gzip(&clean.as_bytes()[50..])].concat()),
        ("zstd", zstd::encode_all(clean.as_bytes(), 0).unwrap()),
    ];
    for (name, bytes) in variants {
        let expected = micros([("inner", 1, 3, 3), ("naïve", 1, 10, 7)]);
        assert_eq!(desk.write(name, &bytes).times(&[name]), expected, "{name}");
        assert_eq!(
            times_of(&desk.pipe(&bytes, &["summarize", "-", "--format", "json"]).json()),
            expected,
            "{name}"
        );
    }
}

#[test]
fn what_is_no_profile_gets_a_reason() {
    let desk = Desk::new();
    for (contents, reason) in [
        ("", "the file is empty"),
        ("hello", "not in a format"),
        (r#"{"a": 1}"#, "holds no trace events"),
        (r#"[{"a": 1}]"#, "holds no trace events"),
        ("<!DOCTYPE html><html>", "a web page"),
        (&"hello\n".repeat(9000), "not in a format"),
        ("BZh91AY&SY", "compressed with bzip2"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ] {
        desk.write("odd", contents).run(&["summarize", "odd"]).fails(3, reason);
    }
    desk.run(&["summarize", "absent.json"]).fails(3, "absent.json: No such file");
    desk.write("docs/notes.txt", "hello").run(&["summarize", "docs"]).fails(3, "no profile in this folder");
}

/// What editors, shells and loggers do to any text.
fn resaved(text: &str) -> [(&'static str, Vec<u8>); 5] {
    let (bytes, windows) = (text.as_bytes(), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    [
        ("Notepad", windows.clone().into()),
        ("PowerShell", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("log lines", format!("W1225 rocprofv3 {{pid 7}}: {}\n\n{text}", "starting ".repeat(20)).into()),
        ("gzip members", [gzip(&bytes[..7]), gzip(&bytes[7..])].concat()),
        ("trailing spaces", text.replace('\n', " \n").into()),
    ]
}

const KERNELS: &str = "Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp
2,naïve,8819330200067564,8819330200077564
2,naïve,8819330200087564,8819330200090564
";

#[test]
fn rocm_and_legion_text_read_the_same_however_they_were_saved() {
    let dispatch = |start: i64, end: i64| json!({"start_timestamp": start, "end_timestamp": end, "dispatch_info": {"kernel_id": 9}});
    let version_3 = json!({"rocprofiler-sdk-tool": [{
        "kernel_symbols": [{"kernel_id": 9, "formatted_kernel_name": "naïve"}],
        "buffer_records": {"kernel_dispatch": [dispatch(0, 10_000), dispatch(20_000, 23_000)]},
    }]});
    let event =
        |start: i64, end: i64| json!({"ph": "X", "name": "naïve", "args": {"BeginNs": start, "EndNs": end}});
    let version_1 = json!({"traceEvents": [event(0, 10_000), event(20_000, 23_000)]});
    let desk = Desk::new();
    for text in [KERNELS.into(), format!("{version_3:#}\n"), format!("{version_1:#}\n"), legion_log("naïve")]
    {
        for (how, bytes) in resaved(&text) {
            assert_eq!(desk.write(how, bytes).times(&[how]), micros([("naïve", 2, 13, 13)]), "{how}: {text}");
        }
        assert_is_read_in_latin_1(&desk, &text);
    }
}

/// `text` has two spans called `naïve`, of 13 microseconds in all.
fn assert_is_read_in_latin_1(desk: &Desk, text: &str) {
    let bytes: Vec<u8> = text.chars().map(|character| character as u8).collect();
    let outcome = desk.write("latin", bytes).run(&["summarize", "latin", "--format", "json"]);
    assert!(outcome.stderr.contains("not valid UTF-8"), "{}", outcome.stderr);
    let summary = outcome.json();
    assert_eq!(times_of(&summary), micros([("na\u{fffd}ve", 2, 13, 13)]), "{text}");
    assert!(notes(&summary).contains(&("not-utf8", 1)), "{text}");
}

#[test]
fn a_name_that_is_not_utf8_is_kept_with_a_note() {
    assert_is_read_in_latin_1(
        &Desk::new(),
        &json!([slice("naïve", 0, 10), slice("naïve", 20, 3)]).to_string(),
    );
}

/// Two tasks, of 10 and 3 microseconds.
fn legion_log(task: &str) -> String {
    let lines = [
        "Prof Proc Desc 1d00000000000001 2".into(),
        format!("Prof Task Kind 1 {task} 1"),
        format!("Prof Task Variant 1 1 {task}"),
        "Prof Task Info 1 1 1 1d00000000000001 0 0 0 10000 0 a1".into(),
        "Prof Task Info 2 1 1 1d00000000000001 0 0 20000 23000 0 a2".into(),
        "Calibration Err 0".into(),
    ];
    lines.map(|line: String| format!("[0 - 7f00] 0.1 {{3}}{{legion_prof}}: {line}\n")).concat()
}

#[test]
fn csv_that_went_through_a_spreadsheet_is_read_or_gets_a_reason() {
    let (desk, expected) = (Desk::new(), micros([("naïve", 2, 13, 13)]));
    for text in [
        format!("sep=;\nMy run;;;\n;;;\n{};;;\n", KERNELS.replace(',', ";")),
        KERNELS.replace(',', "\t"),
        KERNELS.replace(',', ", "),
        KERNELS.replace('\n', "\r"),
        KERNELS.replace('_', " ").replace("Kernel", "KERNEL"),
        KERNELS.replace("564", "564.00"),
    ] {
        let summary = desk.write("k.csv", &text).json(&["summarize", "k.csv"]);
        assert_eq!((times_of(&summary), notes(&summary)), (expected.clone(), vec![]), "{text}");
    }
    let totals = desk.write("k.csv", format!("{KERNELS}Total,,17638660400155128,17638660400168128\n"));
    let summary = totals.json(&["summarize", "k.csv"]);
    assert_eq!((times_of(&summary), notes(&summary)), (expected, vec![("broken-event", 1)]));
    for time in ["8.81933E+15", "\"8,81933E+15\"", "\"8,819,330,200,090,560\"", "8 819 330 200 090 560"] {
        desk.write("k.csv", format!("My run\n{}", KERNELS.replace("8819330200090564", time)))
            .run(&["summarize", "k.csv"])
            .fails(3, "line 4: a spreadsheet has rounded");
    }
}

#[test]
fn counter_values_are_read_in_either_convention_or_counted() {
    let titles = "Agent_Id|Kernel_Name|Counter_Name|Counter_Value|Start_Timestamp|End_Timestamp";
    for (delimiter, value) in [(",", "\"1,234.5\""), (",", " 1234.5"), (";", "1234,5")] {
        let text = format!("{titles}\n1|k|SIZE|{value}|0|5\n1|k|WAVES|#N/A|0|5\n").replace('|', delimiter);
        let counters = Desk::new().write("c.csv", text).json(&["summarize", "c.csv", "--by=counter"]);
        assert_eq!(column(rows(&counters), "peak"), json!([1234.5]));
        assert_eq!(notes(&counters), [("counter-not-numeric", 1)]);
    }
}

#[test]
fn a_path_may_hold_any_bytes() {
    let desk = Desk::new();
    let folder = desk.path("").join(OsStr::from_bytes(b"my runs \xff?#%41"));
    fs::create_dir(&folder).unwrap();
    let [database, snapshot] =
        [&b"caf\xe9 1.sqlite"[..], b"-\xfe.spw"].map(|name| folder.join(OsStr::from_bytes(name)));
    fs::write(&database, inflated("nsight/rank0.sqlite.gz")).unwrap();
    Outcome::of(desk.command(&["convert", "-o"]).args([&snapshot, &database])).ok();
    for run in [&folder, &database, &snapshot] {
        let summary = Outcome::of(desk.command(&["summarize", "--format=json"]).arg(run)).json();
        assert_eq!(row(&summary, "barrier")["inclusive_ns"], 104_046_834);
    }
}

#[test]
fn a_named_pipe_is_read_when_named_and_never_waited_for_in_a_folder() {
    let desk = Desk::new();
    desk.trace("run/t.json", [slice("a", 0, 1)]);
    Outcome::of(&mut desk.command_of("mkfifo", &["run/7_kernel_trace.csv"])).ok();
    assert_eq!(notes(&desk.json(&["summarize", "run"])), [("passed-over", 1)]);
    let pipe = desk.path("run/7_kernel_trace.csv");
    let writer = std::thread::spawn(move || fs::write(pipe, KERNELS).unwrap());
    assert_eq!(desk.times(&["run/7_kernel_trace.csv"]), micros([("naïve", 2, 13, 13)]));
    writer.join().unwrap();
}

#[test]
fn links_that_go_in_circles_end() {
    let desk = Desk::new();
    desk.write("empty/notes.txt", "hello").trace("run/deep/t.json", [slice("a", 0, 1)]);
    for (target, link) in
        [("self", "self"), ("self", "run/deep/self"), (".", "run/again"), ("deep", "run/twin")]
    {
        symlink(target, desk.path(link)).unwrap();
    }
    // Followed four levels deep, these would be millions of folders.
    (0..60).for_each(|number| symlink(".", desk.path(&format!("empty/{number}"))).unwrap());
    desk.run(&["summarize", "self"]).fails(3, "self: Too many levels of symbolic links");
    desk.run(&["summarize", "empty"]).fails(3, "no profile in this folder");
    assert_eq!(desk.times(&["run"]), micros([("a", 1, 1, 1)]));
}

#[test]
fn a_database_that_is_being_written_gives_its_committed_rows_or_a_reason() {
    let desk = Desk::new();
    let script = "CREATE TABLE NVTX_EVENTS (start, end, text, globalTid); INSERT INTO NVTX_EVENTS VALUES (0, 1000, 'a', 1)";
    desk.database("p.sqlite", script);
    let writer = rusqlite::Connection::open(desk.path("p.sqlite")).unwrap();
    writer
        .execute_batch("PRAGMA cache_size = 5; BEGIN; INSERT INTO NVTX_EVENTS VALUES (0, 1000, 'b', 2)")
        .unwrap();
    assert_eq!(desk.times(&["p.sqlite"]), micros([("a", 1, 1, 1)]));
    // This much no longer fits in the writer's memory, so the file holds half of a transaction.
    writer.execute_batch("INSERT INTO NVTX_EVENTS VALUES (0, 1000, zeroblob(1000000), 3)").unwrap();
    desk.run(&["summarize", "p.sqlite"]).fails(3, "still being written");
    let whole = inflated("nsight/rank0.sqlite.gz");
    desk.write("half.sqlite", &whole[..whole.len() / 2])
        .run(&["summarize", "half.sqlite"])
        .fails(3, "cut short");
}

/// So it is read as well from a read-only mount.
#[test]
fn nothing_is_written_beside_a_database() {
    let desk = Desk::new();
    fs::create_dir(desk.path("run")).unwrap();
    desk.database(
        "run/p.sqlite",
        "PRAGMA journal_mode = WAL; CREATE TABLE NVTX_EVENTS AS SELECT 0 AS start, 1000 AS end, 'a' AS text",
    );
    let state = || (desk.path("run").metadata().unwrap().modified().unwrap(), desk.read("run/p.sqlite"));
    let before = state();
    assert_eq!(desk.times(&["run/p.sqlite"]), micros([("a", 1, 1, 1)]));
    assert!(state() == before);
}

#[test]
fn no_command_lets_a_name_act_on_a_terminal_a_spreadsheet_or_markdown() {
    const NAME: &str = "- =1+1\u{1b}]0;x\u{7}\u{9b}\u{202e}<img>[a](b)|\n# c";
    let (desk, is_active) =
        (Desk::new(), |text: &str| text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']));
    let events = |duration| {
        let title = |name| json!({"ph": "M", "name": name, "pid": 1, "tid": 1, "args": {"name": NAME}});
        let counter = with(mark("C", NAME, 0), json!({"args": {NAME: 1}}));
        [slice(NAME, 0, duration), mark("B", NAME, 1), title("process_name"), title("thread_name"), counter]
    };
    let before = format!("./{NAME}.json");
    desk.trace(&before, events(1000)).trace("after.json", events(9000));
    let tables =
        ["name", "stack", "rank", "track", "counter"].map(|by| vec!["summarize", &before, "--by", by]);
    let others = [
        vec!["diff", &before, "after.json"],
        vec!["critical-path", &before],
        vec!["info", &before],
        vec!["cache", "list"],
    ];
    for command in tables.iter().chain(&others) {
        let [text, markdown, csv] = ["text", "markdown", "csv"]
            .map(|format| desk.run(&[&command[..], &["-v", "--format", format]].concat()).ok());
        assert!(
            ![&text.stdout, &text.stderr, &markdown.stdout].map(|text| is_active(text)).contains(&true),
            "{command:?}"
        );
        assert!(
            !["<img", "[a]", "\n# c", "\n- ="].iter().any(|markup| markdown.stdout.contains(markup)),
            "{}",
            markdown.stdout
        );
        for record in csv::Reader::from_reader(&csv.bytes[..]).records() {
            assert!(!record.unwrap().iter().any(|cell| cell.starts_with("- =")), "{}", csv.stdout);
        }
    }
    assert_eq!(rows(&desk.json(&["summarize", &before]))[0]["name"], NAME);
}

#[test]
fn a_name_stays_one_cell_of_text_in_the_legacy_tree() {
    let desk = Desk::new();
    desk.write("prof.log", legion_log("=1+1\t\"x\""))
        .run(&["trace", "prof.log", "--format=legion-legacy"])
        .ok();
    let mut table = csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .from_path(desk.path("legion_prof/legion_prof_ops.tsv"))
        .unwrap();
    let titles: Vec<String> = table.records().map(|record| record.unwrap()[2].into()).collect();
    assert!(titles.len() == 2 && titles.iter().all(|title| title.starts_with("'=1+1\t\"x\"")), "{titles:?}");
}

#[test]
fn a_long_log_before_a_trace_or_a_pointer_in_its_place_never_loses_a_rank_unseen() {
    let desk = Desk::new();
    desk.trace("run/r0.json", [slice("a", 0, 1)]);
    desk.write(
        "run/r1.json",
        ["loading weights\n".repeat(200_000).into_bytes(), desk.read("run/r0.json")].concat(),
    );
    assert_eq!(desk.times(&["run"]), micros([("a", 2, 2, 2)]));
    desk.write("run/r1.json", "version https://git-lfs.github.com/spec/v1\n");
    desk.run(&["summarize", "run", "--strict"]).fails(3, "Git LFS");
    desk.run(&["convert", "run", "--shard", "0/2", "--strict"]).fails(3, "Git LFS");
}

#[test]
fn reading_an_idle_write_ahead_log_is_no_change_to_it() {
    let desk = Desk::new();
    let writer = rusqlite::Connection::open(desk.path("p.sqlite")).unwrap();
    let script = "PRAGMA journal_mode = WAL; CREATE TABLE NVTX_EVENTS (start, end, text, globalTid);
                  INSERT INTO NVTX_EVENTS VALUES (0, 1000, 'a', 1)";
    writer.execute_batch(script).unwrap();
    assert_eq!(desk.times(&["p.sqlite", "--strict"]), micros([("a", 1, 1, 1)]));
}
