//! Makes every output of a run, and unpacks it, so that a word in it can be found.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use regex::Regex;

use crate::publish::mock::Mock;
use crate::support::*;

/// By the command that made each.
pub struct Outputs(pub Vec<(String, String)>);

/// The bytes, and what they inflate to: as a gzip file, or as zstd frames anywhere in them, which snapshots and Parquet have.
pub fn unpacked(bytes: &[u8]) -> String {
    let mut all = bytes.to_vec();
    let _ = flate2::read::GzDecoder::new(bytes).read_to_end(&mut all);
    for frame in memchr::memmem::find_iter(bytes, &0xfd2f_b528_u32.to_le_bytes()) {
        let _ = zstd::Decoder::new(&bytes[frame..]).unwrap().single_frame().read_to_end(&mut all);
    }
    String::from_utf8_lossy(&all).into()
}

/// A file, or all below a folder with their names. A page has its data in Base64.
fn contents(path: &Path) -> String {
    if path.is_dir() {
        let entries =
            fs::read_dir(path).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != "viewer");
        return entries
            .map(|entry| format!("{} {}\n", entry.file_name().display(), contents(&entry.path())))
            .collect();
    }
    let text = unpacked(&fs::read(path).unwrap());
    let data =
        text.split("<script type=\"text/plain\"").skip(1).map(|rest| rest.split(['>', '<']).nth(1).unwrap());
    let data = String::from_iter(data.map(|encoded| unpacked(&BASE64.decode(encoded).unwrap())));
    if data.is_empty() { text } else { data }
}

impl Outputs {
    /// `run` is the inputs and the selection.
    pub fn of(desk: &Desk, run: &[&str]) -> Outputs {
        Outputs([Outputs::files(desk, run).0, Outputs::reports(desk, run).0].concat())
    }

    /// All that is written or sent.
    pub fn files(desk: &Desk, run: &[&str]) -> Outputs {
        let mut outputs = Outputs(Vec::new());
        for command in [
            "convert -o out.spw",
            "trace -o out.json",
            "trace -o path.json --critical-path",
            "trace -o out.pftrace",
            "trace -o path.pftrace --critical-path",
            "trace -o out.folded",
            "trace -o out.svg",
            "trace -o out.parquet",
            "serve-static -o site",
            "serve-static -o page.html",
        ] {
            outputs.add_file(desk, command, run);
        }
        let cached = desk.run(&[&["convert"], run].concat()).ok().stdout;
        outputs.0.push(("convert".into(), contents(Path::new(cached.trim()))));
        let mock = Mock::taking_all();
        desk.run(&[&["publish", "--start-time", "now", "--endpoint", &mock.url], run].concat()).ok();
        outputs.0.push((
            "publish".into(),
            mock.requests().iter().map(|request| unpacked(&request.body)).collect(),
        ));
        outputs
    }

    /// The third word of the command is its output.
    pub fn add_file(&mut self, desk: &Desk, command: &str, run: &[&str]) {
        let words = Vec::from_iter(command.split(' '));
        desk.run(&[&words[..1], run, &words[1..], &["--force"]].concat()).ok();
        self.0.push((command.into(), contents(&desk.path(words[2]))));
    }

    /// All that is printed.
    pub fn reports(desk: &Desk, run: &[&str]) -> Outputs {
        let mut outputs = Outputs(Vec::new());
        let views = "name kind stack rank track device step counter source op class module collective memory";
        let views = views.split(' ').map(|view| format!("summarize --by {view}"));
        for command in views.chain(["explain", "critical-path", "info"].map(String::from)) {
            outputs.add_report(desk, &[&Vec::from_iter(command.split(' ')), run].concat());
        }
        for table in "spans overlays instants counters tracks edges waits code".split(' ') {
            outputs.add_format(desk, &[&["query", &format!("SELECT * FROM {table}")], run].concat(), "json");
        }
        outputs
    }

    /// Text and JSON between them have all that Markdown and CSV have.
    pub fn add_report(&mut self, desk: &Desk, arguments: &[&str]) {
        for format in ["text", "json"] {
            self.add_format(desk, arguments, format);
        }
    }

    pub fn add_format(&mut self, desk: &Desk, arguments: &[&str], format: &str) {
        let Outcome { stdout, stderr, .. } = desk.run(&[arguments, &["--format", format]].concat()).ok();
        self.0.push((format!("{} as {format}", arguments.join(" ")), stdout + &stderr));
    }

    #[track_caller]
    pub fn assert_none_has(&self, pattern: &str) {
        let pattern = Regex::new(pattern).unwrap();
        let leaks = self.0.iter().filter_map(|(command, text)| {
            let words = BTreeSet::from_iter(pattern.find_iter(text).map(|found| found.as_str()));
            (!words.is_empty()).then(|| format!("{command}: {words:?}"))
        });
        let leaks = Vec::from_iter(leaks);
        assert!(leaks.is_empty(), "{leaks:#?}");
    }

    /// For the outputs whose command has any of `commands` in it.
    #[track_caller]
    pub fn assert_found(&self, word: &str, commands: &[&str]) {
        for wanted in commands {
            let mut chosen = self.0.iter().filter(|(command, _)| command.contains(wanted)).peekable();
            assert!(chosen.peek().is_some(), "nothing ran {wanted}");
            for (command, text) in chosen {
                assert!(text.contains(word), "{command} lacks {word}");
            }
        }
    }
}
