use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_spanwise");

/// A working folder with a cache of its own.
pub struct Desk(TempDir);

pub struct Outcome {
    pub code: i32,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl Desk {
    pub fn new() -> Desk {
        Desk(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn trace(&self, name: &str, events: impl IntoIterator<Item = Value>) -> &Self {
        self.write(name, json!({"traceEvents": Vec::from_iter(events)}).to_string())
    }

    pub fn database(&self, name: &str, sql: &str) -> &Self {
        rusqlite::Connection::open(self.path(name)).unwrap().execute_batch(sql).unwrap();
        self
    }

    /// Puts an executable shell script into `bin`, which is first on PATH.
    pub fn program(&self, name: &str, script: &str) -> &Self {
        // Written by another process: a file that a thread of this one holds open could not be executed.
        let install = r#"mkdir -p bin && printf '#!/bin/sh\n%s\n' "$2" > "bin/$1" && chmod +x "bin/$1""#;
        assert!(
            Command::new("sh")
                .args(["-c", install, "sh", name, script])
                .current_dir(&self.0)
                .status()
                .unwrap()
                .success()
        );
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(BINARY, arguments)
    }

    pub fn command_of(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        let path = format!("{}:/usr/bin:/bin", self.path("bin").display());
        command.args(arguments).current_dir(&self.0).env_clear().env("PATH", path);
        command.env("SPANWISE_CACHE_DIR", self.path(".cache"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub fn pipe(&self, input: &[u8], arguments: &[&str]) -> Outcome {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--format", "json"]].concat()).json()
    }

    /// Name, count, inclusive and exclusive time of each row of a summary, by name.
    #[track_caller]
    pub fn times(&self, arguments: &[&str]) -> Vec<(String, [i64; 3])> {
        times_of(&self.json(&[&["summarize"], arguments].concat()))
    }

    /// The events of the Chrome export that have this phase.
    #[track_caller]
    pub fn exported(&self, arguments: &[&str], phase: &str) -> Vec<Value> {
        let trace = self.run(&[&["trace"], arguments].concat()).json();
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["ph"] == phase)
            .cloned()
            .collect()
    }

    pub fn cache_files(&self, extension: &str) -> Vec<PathBuf> {
        let files =
            fs::read_dir(self.path(".cache")).into_iter().flatten().map(|entry| entry.unwrap().path());
        files.filter(|path| path.to_string_lossy().ends_with(extension)).collect()
    }
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Outcome {
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Outcome { code: output.status.code().unwrap_or(-1), bytes: output.stdout, stdout, stderr }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Outcome {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(self) -> Outcome {
        assert_eq!(self.code, 0, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, code: i32, words: &str) {
        assert!(self.code == code && self.stderr.contains(words), "exit {}: {}", self.code, self.stderr);
    }
}

pub fn fixture(name: &str) -> String {
    format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn inflated(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(fs::File::open(fixture(name)).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A slice on one thread, in microseconds.
pub fn slice(name: &str, ts: i64, dur: i64) -> Value {
    json!({"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur})
}

pub fn mark(phase: &str, name: &str, ts: i64) -> Value {
    json!({"ph": phase, "name": name, "pid": 1, "tid": 1, "ts": ts})
}

pub fn with(mut event: Value, more: Value) -> Value {
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

/// Enough events for several chunks, on several threads, with args.
pub fn many_events(count: i64) -> impl Iterator<Item = Value> {
    (0..count).map(|i| {
        with(slice(&format!("op{}", i % 97), i * 10, 5 + i % 23), json!({"tid": i % 5, "args": {"i": i}}))
    })
}

/// Steps on one thread, each with these names and microseconds. Calls vary a little, but their sums are exact.
pub fn steps_of(work: &[(&str, i64)], count: i64) -> Vec<Value> {
    let (mut now, mut events) = (0, Vec::new());
    for step in 0..count {
        let start = now;
        for &(name, time) in work {
            let time = time + if step % 2 == 0 { time / 100 } else { -time / 100 };
            events.push(slice(name, now, time));
            now += time;
        }
        events.insert(0, slice("step", start, now - start));
    }
    events
}

pub fn rows(document: &Value) -> &[Value] {
    document["rows"].as_array().unwrap()
}

#[track_caller]
pub fn row<'a>(document: &'a Value, name: &str) -> &'a Value {
    rows(document)
        .iter()
        .find(|row| row["name"] == name)
        .unwrap_or_else(|| panic!("no row `{name}` in {document:#}"))
}

pub fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

pub fn times_of(summary: &Value) -> Vec<(String, [i64; 3])> {
    let numbers =
        |row: &Value| ["count", "inclusive_ns", "exclusive_ns"].map(|key| row[key].as_i64().unwrap());
    let mut times: Vec<_> =
        rows(summary).iter().map(|row| (row["name"].as_str().unwrap().to_owned(), numbers(row))).collect();
    times.sort();
    times
}

/// What [`Desk::times`] should give, written in microseconds.
pub fn micros<const N: usize>(rows: [(&str, i64, i64, i64); N]) -> Vec<(String, [i64; 3])> {
    rows.map(|(name, count, inclusive, exclusive)| {
        (name.to_owned(), [count, inclusive * 1000, exclusive * 1000])
    })
    .into()
}

/// Each note's code and count.
pub fn notes(document: &Value) -> Vec<(&str, i64)> {
    let notes = document["notes"].as_array().unwrap().iter();
    notes.map(|note| (note["code"].as_str().unwrap(), note["count"].as_i64().unwrap())).collect()
}

/// A slice of a PyTorch trace, on the host's first thread.
pub fn torch(category: &str, name: &str, ts: i64, dur: i64) -> Value {
    with(slice(name, ts, dur), json!({"cat": category, "args": {"External id": 1}}))
}

pub fn cuda_call(name: &str, ts: i64, dur: i64, correlation: i64) -> Value {
    with(slice(name, ts, dur), json!({"cat": "cuda_runtime", "args": {"correlation": correlation}}))
}

pub fn kernel(name: &str, stream: i64, ts: i64, dur: i64, correlation: i64) -> Value {
    let args = json!({"correlation": correlation, "device": 0, "stream": stream});
    with(slice(name, ts, dur), json!({"cat": "kernel", "pid": 0, "tid": stream, "args": args}))
}

pub fn path_of(events: impl IntoIterator<Item = Value>, flags: &[&str]) -> Value {
    Desk::new().trace("t.json", events).json(&[&["critical-path", "t.json"], flags].concat())
}

pub fn micros_on(path: &Value, name: &str) -> i64 {
    rows(path)
        .iter()
        .find(|row| row["name"] == name)
        .map_or(0, |row| row["on_path_ns"].as_i64().unwrap() / 1000)
}

/// The blocks of a Markdown page that are marked with a language.
pub fn code_blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

pub use crate::limits::mutations::cases::constructed;
