//! Parses the flags that a program gives, as the command would.

use std::path::{Path, PathBuf};

use clap::{Args, Command, FromArgMatches};

use crate::flags::{CollectiveFlags, ReadingFlags, SelectionFlags, StepFlags, parse_top};
use crate::ops::Focus;
use crate::{Error, Result};

/// Two sets of flags that are given together.
#[derive(Args)]
#[group(skip)]
pub struct Both<A: Args, B: Args> {
    #[command(flatten)]
    pub first: A,
    #[command(flatten)]
    pub second: B,
}

/// A question's own flags, and how many rows its answer is to have.
#[derive(Args)]
#[group(skip)]
pub struct Asked<Own: Args> {
    #[command(flatten)]
    pub own: Own,
    #[arg(long, value_name = "N", value_parser = parse_top)]
    pub top: Option<usize>,
}

/// Those of a question about many runs.
#[derive(Args)]
#[group(skip)]
pub struct OfMany<Own: Args> {
    #[command(flatten)]
    pub asked: Asked<Own>,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    pub reading: ReadingFlags,
}

#[derive(Args)]
pub struct NoFlags {}

#[derive(Args)]
pub struct FocusFlags {
    #[command(flatten)]
    step: StepFlags,
    #[command(flatten)]
    collectives: CollectiveFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl From<FocusFlags> for Focus {
    fn from(flags: FocusFlags) -> Focus {
        flags.selection.focus(flags.collectives.vocabulary(flags.step.step))
    }
}

pub fn parse<Flags: Args + FromArgMatches>(words: &[&str]) -> Result<Flags> {
    let command = Flags::augment_args(Command::new("spanwise").no_binary_name(true).disable_help_flag(true));
    let parsed = command.try_get_matches_from(words).and_then(|matches| Flags::from_arg_matches(&matches));
    parsed.map_err(|error| {
        // What follows tells how to call a command, which this is not.
        let text = error.to_string();
        let complaint = text.trim_start_matches("error: ").split("\nUsage:").next().unwrap_or_default();
        Error::usage(Vec::from_iter(complaint.split_whitespace()).join(" "))
    })
}

pub fn paths_of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    paths.into_iter().map(|path| path.as_ref().into()).collect()
}
