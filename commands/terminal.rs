//! Everything that goes to standard error: errors, notes, explanations and progress.

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use spanwise::Error;
use spanwise::ops::{Note, Progress, Severity};
use spanwise::write::{count, counted, for_terminal};

use crate::activity::activity;

fn say(label: &str, colour: AnsiColor, message: &str) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let line = format!("{style}{label}:{style:#} {}\n", for_terminal(message));
    // With standard error gone there is no one left to tell.
    activity().make_way(|| drop(anstream::stderr().write_all(line.as_bytes())));
}

pub fn error(error: &Error) {
    say("error", AnsiColor::Red, &error.to_string());
    if let Some(advice) = error.advice() {
        say("help", AnsiColor::Cyan, advice);
    }
}

pub fn warning(message: &str) {
    say("warning", AnsiColor::Yellow, message);
}

pub fn gate(message: &str) {
    say("gate", AnsiColor::Red, message);
}

pub fn status(message: &str) {
    say("note", AnsiColor::Cyan, message);
}

pub fn describe(note: &Note) -> String {
    let file = note.file.as_ref().map_or(String::new(), |file| format!("{file}: "));
    let extent = match (note.count, &note.first) {
        // Such a note has its count in its wording.
        (count, None) if count == 1 || note.message.starts_with(&format!("{count} ")) => String::new(),
        (1, Some(place)) => format!(" ({place})"),
        (many, None) => format!(" ({})", count(many)),
        (many, Some(place)) => format!(" ({}; first: {place})", count(many)),
    };
    format!("{file}{}{extent}", note.message)
}

/// A note that many ranks share is shown once, unless `each_file` is set.
pub fn notes<'a>(notes: impl Iterator<Item = &'a Note>, each_file: bool) {
    const FILES_LISTED: usize = 3;
    let mut notes: Vec<&Note> = notes.collect();
    notes.sort_by_key(|note| (note.severity, &note.code));
    for alike in notes.chunk_by(|a, b| a.code == b.code) {
        let (label, colour) = if alike[0].severity == Severity::Damage {
            ("warning", AnsiColor::Yellow)
        } else {
            ("note", AnsiColor::Cyan)
        };
        if each_file || alike.len() <= FILES_LISTED {
            for note in alike {
                say(label, colour, &describe(note));
            }
        } else {
            let others = counted(alike.len() as u64 - 1, "more file");
            say(label, colour, &format!("{}; likewise in {others}, which -v lists", describe(alike[0])));
        }
    }
}

pub struct Reporter {
    verbose: bool,
    quiet: bool,
    draws_bar: bool,
}

impl Reporter {
    pub fn new(verbose: bool, quiet: bool) -> Reporter {
        Reporter { verbose, quiet, draws_bar: !quiet && std::io::stderr().is_terminal() }
    }

    pub fn clear(&self) {
        activity().end_reading();
    }
}

impl Progress for Reporter {
    fn expect(&self, bytes: u64) {
        if self.draws_bar {
            activity().expect(bytes);
        }
    }

    fn advance(&self, bytes: u64) {
        activity().advance(bytes);
    }

    fn begin(&self, task: &'static str) {
        if self.draws_bar {
            activity().begin(task);
        }
    }

    fn end(&self, task: &'static str) {
        activity().end(task);
    }

    fn explain(&self, message: &str) {
        if self.verbose {
            say("info", AnsiColor::Green, message);
        }
    }

    fn warn(&self, message: &str) {
        if !self.quiet {
            warning(message);
        }
    }
}
