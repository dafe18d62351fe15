//! What the subcommands do with a run. Their errors are answers too; only a panic is a finding.

use std::fs;
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use spanwise::analysis::diff::{self, Gate, Sampling, SortBy, UnitsPerSecond};
use spanwise::analysis::messages::{self, LatencyLimit};
use spanwise::analysis::path::{Options, WhatIf, critical_path};
use spanwise::analysis::rows::Grouping;
use spanwise::analysis::{info, kernel, ranks, summary, utilization};
use spanwise::progress::Silent;
use spanwise::snapshot::{self, Loader};
use spanwise::sql::Database;
use spanwise::state::{Selection, State};
use spanwise::write::flame::Flames;
use spanwise::write::report::{DiffReport, KernelReport, SummaryReport};
use spanwise::write::table::{self, Format, Report};
use spanwise::write::{chrome, legacy, perfetto};
use spanwise::{Result, viewer};

use super::Files;

pub fn open(files: &Files, scratch: &Path) -> Result<State> {
    let folder = scratch.join("run");
    fs::create_dir_all(&folder)?;
    let path = |name: &str| folder.join(name.replace('/', "_").trim_start_matches('.'));
    files.iter().try_for_each(|(name, bytes)| fs::write(path(name), bytes))?;
    let run = if let [(name, _)] = &files[..] { path(name) } else { folder.clone() };
    Ok(Loader::new(None, Arc::new(Silent), None).open(&[run])?.state)
}

pub fn saved(state: &State) -> Result<Vec<u8>> {
    let mut file = Cursor::new(Vec::new());
    snapshot::save(state, &mut file).map(|()| file.into_inner())
}

/// Is given a run, another to compare it with, and a scratch folder.
type Command = fn(&State, &State, &Path) -> Result<()>;

const COMMANDS: &[Command] = &[
    |state, _, _| summarize(state),
    |state, _, scratch| export(state, scratch),
    |state, _, _| profile_kernel(state),
    |state, _, _| query(state),
    |state, _, scratch| reopen(state, scratch),
    |state, other, _| compare([state, other]),
    |state, _, _| view(state),
];

/// Runs all commands on the run and on its middle third, or only one on one of them, which `choice` picks.
pub fn run(state: &State, scratch: &Path, choice: Option<usize>) {
    let Ok(parts) = state.all_parts() else { return };
    let times: Vec<i64> =
        parts.iter().flat_map(|part| [part.first_start(), part.last_end()]).flatten().collect();
    let third = |of: i128| {
        Some(((i128::from(*times.first()?) * (3 - of) + i128::from(*times.last()?) * of) / 3) as i64)
    };
    let middle = Selection { from: third(1), to: third(2), shortest_call: 100, ..Selection::default() };
    let middle = state.select(&middle).unwrap_or_else(|_| state.clone());
    let cases = COMMANDS.iter().flat_map(|command| [(command, state, &middle), (command, &middle, state)]);
    for (number, (command, state, other)) in cases.enumerate() {
        if choice.is_none_or(|choice| choice % (2 * COMMANDS.len()) == number) {
            let _ = command(state, other, scratch);
        }
    }
}

/// Whatever was read must be a sound snapshot, or the cache would never serve it.
fn reopen(state: &State, scratch: &Path) -> Result<()> {
    let reopened = open(&vec![("saved.spw".into(), &saved(state)?[..])], &scratch.join("saved"));
    reopened.and_then(|state| state.all_parts()).expect("its own snapshot opens");
    Ok(())
}

fn view(state: &State) -> Result<()> {
    let _ = (
        viewer::Files::temporary(|pack| viewer::pack_run(state, &[], pack)),
        viewer::source_files(state, None),
    );
    messages::check(state, LatencyLimit { threshold_ns: 1000, percentage: 5.0 }).map(drop)
}

/// As text, whose bars and shares do arithmetic of their own.
fn show(report: impl Report) -> Result<()> {
    let options = table::Options { format: Format::Text, top: None, width: Some(80) };
    table::write(report, &[], &options, &mut std::io::sink())
}

fn summary_by(grouping: Grouping, state: &State) -> Result<summary::Summary> {
    summary::summarize(state, &summary::Options { grouping, step: None, most_steps: 100 })
}

fn summarize(state: &State) -> Result<()> {
    for grouping in [Grouping::Name, Grouping::Stack] {
        show(SummaryReport { summary: summary_by(grouping, state)?, grouping, notes: state.notes() })?;
    }
    show(info::describe(state)?)?;
    show(utilization::by_track(state)?)?;
    show(ranks::by_rank(state, &[])?)
}

fn profile_kernel(state: &State) -> Result<()> {
    show(KernelReport::overview(kernel::profile(state)?, summary_by(Grouping::Name, state)?))?;
    show(KernelReport::by_instruction(kernel::profile(state)?))?;
    show(KernelReport::by_wave(kernel::profile(state)?))
}

fn export(state: &State, scratch: &Path) -> Result<()> {
    let slowest = summary_by(Grouping::Name, state)?.rows.into_iter().next();
    let what_ifs = slowest.map(|row| WhatIf { name: row.name, factor: 3.0 }).into_iter().collect();
    let options = Options { what_ifs, has_gains: true, ..Options::default() };
    let path = critical_path(state, &options).or_else(|_| critical_path(state, &Options::default()))?;
    let timeline = if state.is_thread_trace() { kernel::as_timeline(state)?.0 } else { state.clone() };
    let mut text = Vec::new();
    chrome::write(&timeline, Some(&path), &mut text)?;
    serde_json::from_slice::<serde::de::IgnoredAny>(&text).expect("the export is strict JSON");
    perfetto::write(&timeline, Some(&path), &mut text)?;
    Flames::of(&summary_by(Grouping::Stack, state)?).write_svg(state, &mut text)?;
    let _ = legacy::write(state, Some(&path), &tempfile::tempdir_in(scratch)?.keep());
    show(path)
}

fn query(state: &State) -> Result<()> {
    let database = Database::open(state)?;
    spanwise::tables::schema(state.unit()).iter().try_for_each(|table| {
        database.ask(&format!("SELECT * FROM {}", table.name), |mut answer| {
            while answer.next_row()?.is_some() {}
            Ok(())
        })
    })
}

fn compare(states: [&State; 2]) -> Result<()> {
    let sampling = Sampling { path_collectives: Some(Vec::new()), ..Sampling::default() };
    let [whole, middle] = states.map(|state| diff::sample(state, &sampling));
    let (whole, middle, sort_by) = (whole?, middle?, SortBy::Delta);
    let sides = &mut [("a".into(), vec![whole.clone(), middle.clone()]), ("b".into(), vec![whole, middle])];
    sides[1].1.pop();
    let diff = diff::compare(sides, sort_by, UnitsPerSecond::default(), Gate::default());
    show(DiffReport { diff, relative: false, hide_counts: false, sort_by, has_stacks: false, per: None })
}
