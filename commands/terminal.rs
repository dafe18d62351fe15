//! Everything that goes to standard error: errors, notes, explanations and progress.

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use spanwise::Error;
use spanwise::ops::{Note, Progress, Severity};
use spanwise::write::{for_terminal, word_notes};

use crate::commands::activity::activity;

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

pub fn notes<'a>(notes: impl Iterator<Item = &'a Note>, each_file: bool) {
    for (note, wording) in word_notes(notes, each_file) {
        if note.severity == Severity::Damage { warning(&wording) } else { status(&wording) }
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
