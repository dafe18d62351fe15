//! What the subcommands do with a run. Their errors are answers too; only a panic is a finding.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use spanwise::Result;
use spanwise::ops::{
    self, DiffRequest, Focus, HistoryOptions, HistoryRequest, LatencyLimit, Loader, PathRequest, Run,
    Sampler, Sampling, Selection, Side, Silent, SummarizeBy, WhatIf,
};
use spanwise::viewer::{SiteRequest, Subject};
use spanwise::write::{self, DiffReport, Flames, Format, Report};

use super::Files;

const LIMIT: LatencyLimit = LatencyLimit { threshold_ns: 1000, percentage: 5.0 };

/// Text, whose bars and shares do arithmetic of their own.
const AS_TEXT: write::Options = write::Options { format: Format::Text, top: None, width: Some(80) };

pub fn open(files: &Files, scratch: &Path) -> Result<Run> {
    let folder = scratch.join("run");
    fs::create_dir_all(&folder)?;
    let path = |name: &str| folder.join(name.replace('/', "_").trim_start_matches('.'));
    files.iter().try_for_each(|(name, bytes)| fs::write(path(name), bytes))?;
    open_paths(&[if let [(name, _)] = &files[..] { path(name) } else { folder.clone() }])
}

fn open_paths(paths: &[PathBuf]) -> Result<Run> {
    Run::open(paths, &Loader::new(None, Arc::new(Silent), None))
}

pub fn saved(run: &Run, focus: &Focus) -> Result<Vec<u8>> {
    let mut file = Cursor::new(Vec::new());
    run.select(focus)?.save(&mut file).map(|()| file.into_inner())
}

/// Is given a scratch folder too.
type Command = fn(&Run, &Focus, &Path) -> Result<()>;

const COMMANDS: &[Command] = &[summarize, export, profile_kernel, query, reopen, compare, view];

/// Runs all commands on the run and on its middle third, or only one on one of them, which `choice` picks.
pub fn run(run: &Run, scratch: &Path, choice: Option<usize>) {
    let whole = Focus::default();
    let Ok(info) = run.info(&whole) else { return };
    let third = info.duration_ns / 3;
    let middle =
        Selection { from: Some(third), to: Some(2 * third), shortest_call: 100, ..Selection::default() };
    let focuses = [whole, middle.into()];
    let cases = COMMANDS.iter().flat_map(|command| focuses.iter().map(move |focus| (command, focus)));
    for (number, (command, focus)) in cases.enumerate() {
        if choice.is_none_or(|choice| choice % (2 * COMMANDS.len()) == number) {
            let _ = command(run, focus, scratch);
        }
    }
}

/// Whatever was read must be a sound snapshot, or the cache would never serve it.
fn reopen(run: &Run, focus: &Focus, scratch: &Path) -> Result<()> {
    let reopened = open(&vec![("saved.spw".into(), &saved(run, focus)?[..])], &scratch.join("saved"));
    reopened.and_then(|run| run.info(&Focus::default())).expect("its own snapshot opens");
    Ok(())
}

fn view(run: &Run, focus: &Focus, scratch: &Path) -> Result<()> {
    let subject = Subject { run, paths: &[scratch.into()], notes: run.notes(focus, LIMIT)? };
    SiteRequest { focus, peaks: Default::default(), source_root: None }.begin(subject)?.finish().map(drop)
}

fn show(report: impl Report) -> Result<()> {
    write::report(report, &[], &AS_TEXT, &mut std::io::sink())
}

fn show_summaries(run: &Run, focus: &Focus, views: &[SummarizeBy]) -> Result<()> {
    views.iter().try_for_each(|&by| {
        write::write_summary(
            run.summarize(focus, by)?,
            run.notes_from_reading(),
            &AS_TEXT,
            &mut std::io::sink(),
        )
    })
}

fn summarize(run: &Run, focus: &Focus, _: &Path) -> Result<()> {
    use SummarizeBy::{Collective, Memory, Module, Name, Op, Rank, Source, Stack, Track};
    show(run.info(focus)?)?;
    show(run.explain(focus, &ops::ExplainRequest::default())?)?;
    show_summaries(run, focus, &[Name, Stack, Track, Rank, Op, Module, Source, Collective, Memory])
}

fn profile_kernel(run: &Run, focus: &Focus, _: &Path) -> Result<()> {
    show_summaries(run, focus, &[SummarizeBy::Instruction, SummarizeBy::Wave])
}

fn export(run: &Run, focus: &Focus, scratch: &Path) -> Result<()> {
    let stacks = run.stacks(focus)?;
    let what_ifs = stacks.rows.first().map(|row| WhatIf { name: row.name.clone(), factor: 3.0 });
    let detail = write::path_detail(&AS_TEXT);
    let request = PathRequest {
        what_ifs: what_ifs.into_iter().collect(),
        has_gains: true,
        has_bounds: true,
        detail,
        to_span: None,
    };
    let path =
        run.critical_path(focus, &request).or_else(|_| run.critical_path(focus, &PathRequest::default()))?;
    let selected = run.select(focus)?;
    let timeline = selected.timeline(true)?;
    let mut text = Vec::new();
    write::chrome(&timeline, &mut text)?;
    serde_json::from_slice::<serde::de::IgnoredAny>(&text).expect("the export is strict JSON");
    write::perfetto(&timeline, &mut text)?;
    Flames::of(&stacks).write_svg(&selected, &mut text)?;
    let _ = write::legion_legacy(&run.legacy_timeline(focus, true)?, &tempfile::tempdir_in(scratch)?.keep());
    show(path)
}

fn query(run: &Run, focus: &Focus, _: &Path) -> Result<()> {
    let selected = run.select(focus)?;
    selected.tables().iter().try_for_each(|table| {
        run.query(focus, &format!("SELECT * FROM {}", table.name), |answer| {
            while answer.next_row()?.is_some() {}
            Ok(())
        })
    })
}

/// The run and its selection as repeats, against the run alone.
fn compare(run: &Run, focus: &Focus, scratch: &Path) -> Result<()> {
    let paths = ["whole.spw", "selected.spw"].map(|name| scratch.join(name));
    fs::write(&paths[0], saved(run, &Focus::default())?)?;
    fs::write(&paths[1], saved(run, focus)?)?;
    let request = DiffRequest {
        sampling: Sampling { has_path: true, ..Sampling::default() },
        ..DiffRequest::default()
    };
    let sides = [paths.to_vec(), paths[..1].to_vec()].map(|paths| Side { paths, expects_repeats: true });
    let loader = Loader::new(None, Arc::new(Silent), None);
    let sampler = Sampler { loader: &loader, open: &open_paths, limit: LIMIT };
    let (diff, _) = sampler.diff(&sides, &request)?;
    show(DiffReport::new(&diff, &request))?;
    let options = HistoryOptions { min_share: 0.01, min_change: 0.03, normalize: true };
    show(
        sampler
            .history(
                &sides,
                &HistoryRequest { focus: Focus::default(), sampling: Sampling::default(), options },
            )?
            .0,
    )
}
