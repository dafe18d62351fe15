//! Writes out the commands that show more, for the run and the selection at hand.

use crate::link::State;
use crate::state::Window;
use crate::units::Unit;

/// Stands for inputs whose paths may not be told.
const ANY_RUN: &str = "RUN";

pub struct Commands {
    /// The inputs, and the flags that every subcommand takes.
    run: String,
    window: String,
}

fn quoted(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into()
}

/// With a space in front. A value that begins with a dash would pass for a flag if it stood alone.
pub fn flag(name: &str, value: &str) -> String {
    format!(" {name}{}{}", if value.starts_with('-') { "=" } else { " " }, quoted(value))
}

/// A stretch, to a hundredth of its length or better.
pub fn window_flags(window: Window, unit: Unit) -> String {
    let (suffix, digits) = match (unit, window.length()) {
        (Unit::Cycles, _) => ("cyc", 0),
        (_, 200_000_000..) => ("ms", 6),
        (_, 200_000..) => ("us", 3),
        _ => ("ns", 0),
    };
    let size = 10i64.pow(digits);
    let to = window.to.saturating_add(size - 1).div_euclid(size);
    flag("--from", &format!("{}{suffix}", window.from.div_euclid(size)))
        + &flag("--to", &format!("{to}{suffix}"))
}

fn exactly(time: i64, unit: Unit) -> String {
    match unit {
        Unit::Cycles => format!("{time}cyc"),
        _ if time % 1_000_000 == 0 => format!("{}ms", time / 1_000_000),
        _ if time % 1000 == 0 => format!("{}us", time / 1000),
        _ => format!("{time}ns"),
    }
}

impl Commands {
    /// `narrowed` is the stretch that was looked at, if that is less than the user selected.
    pub fn new(inputs: &[String], state: &State, narrowed: Option<Window>) -> Commands {
        let (selection, vocabulary) = (state.selection(), state.vocabulary());
        let window = narrowed.map(|window| window_flags(window, state.unit()));
        if selection.redacts {
            // The reader has the redacted run, and the flags that made it spell out what it lacks.
            let of_collectives =
                vocabulary.collectives.iter().map(|name| flag("--collective", &state.redacted(name)));
            return Commands {
                run: String::from(ANY_RUN) + &String::from_iter(of_collectives),
                window: window.unwrap_or_default(),
            };
        }
        let mut run = Vec::from_iter(inputs.iter().map(|input| quoted(input))).join(" ");
        run.extend(selection.ranks.iter().map(|ranks| flag("--rank", &ranks.to_string())));
        run.extend(selection.raw_names.then_some(" --raw-names"));
        for rename in &selection.renames {
            run += &flag("--rename", &format!("{}={}", rename.pattern.as_str(), rename.replacement));
        }
        run.extend(vocabulary.collectives.iter().map(|name| flag("--collective", name)));
        run.extend(vocabulary.communication.iter().map(|pattern| flag("--communication", pattern.as_str())));

        let exact = |name: &str, time: Option<i64>| {
            time.map_or(String::new(), |time| flag(name, &exactly(time, state.unit())))
        };
        let selected = || {
            let mut flags = exact("--from", selection.from) + &exact("--to", selection.to);
            flags.extend(selection.within.iter().map(|within| flag("--within", &within.0)));
            flags.extend(selection.follows_launches.then_some(" --follow-launches"));
            flags
        };
        Commands { run, window: window.unwrap_or_else(selected) }
    }

    /// `flags` have a space in front.
    pub fn of(&self, subcommand: &str, flags: &str) -> String {
        self.of_whole(subcommand, &format!("{}{flags}", self.window))
    }

    /// Without the window.
    pub fn of_whole(&self, subcommand: &str, flags: &str) -> String {
        format!("spanwise {subcommand} {}{flags}", self.run)
    }

    pub fn summarize_by(&self, view: &str) -> String {
        self.of("summarize", &format!(" --by {view}"))
    }
}
