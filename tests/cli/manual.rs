//! The manual's output is real, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{BINARY, Desk, Outcome, fixture};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let in_docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = in_docs.filter(|path| path.extension().unwrap() == "md").chain([root.join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_commands_on_fixtures_print_what_the_manual_shows() {
    let example = Regex::new(r"```sh\n([^`]*fixtures/[^`]*)```\n\n```text\n((?s:.)*?)```").unwrap();
    // A server never ends, a receiver is not there, and a recording differs each time.
    let cannot_be_replayed = Regex::new("--open|spanwise (publish|record) ").unwrap();
    let mut count = 0;
    for (page, text) in pages().iter().filter(|(page, _)| !page.ends_with("README.md")) {
        let desk = Desk::new();
        std::os::unix::fs::symlink(fixture(""), desk.path("fixtures")).unwrap();
        desk.program("spanwise", &format!(r#"exec '{BINARY}' "$@" 2>&1"#));
        for (_, [script, shown]) in example.captures_iter(text).map(|found| found.extract()) {
            if cannot_be_replayed.is_match(script) {
                continue;
            }
            let printed = Outcome::of(&mut desk.command_of("bash", &["-c", script])).stdout;
            let mut lines = printed.lines();
            for line in shown.lines().filter(|line| !["", "..."].contains(&line.trim())) {
                assert!(lines.any(|own| own == line), "{}: `{line}` is not in\n{printed}", page.display());
            }
            count += 1;
        }
    }
    assert!(count >= 30, "{count}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^:)#]*)#?([^:)]*)\)").unwrap();
    let anchor_of = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|character: char| !character.is_alphanumeric() && !"-_".contains(character), "")
    };
    let mut broken = Vec::new();
    for (page, text) in pages() {
        for (whole, [file, anchor]) in link.captures_iter(&text).map(|found| found.extract()) {
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                |text: String| text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor);
            if !(target.exists() && (anchor.is_empty() || fs::read_to_string(target).is_ok_and(has_heading)))
            {
                broken.push(format!("{}: {whole}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
