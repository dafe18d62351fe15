use std::process::ExitCode;

use spanwise::Result;
use spanwise::ops::{PathRequest, WhatIf, Within};
use spanwise::write::path_detail;

use crate::flags::{CollectiveFlags, RunFlags, SelectionFlags, TableFlags};
use crate::session::Session;

/// Show what a run was waiting for, and what speeding one thing up would gain
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise critical-path trace.json.gz --within 'ProfilerStep*:1'
  spanwise critical-path prof_*.gz --what-if solve=0.5
  spanwise critical-path prof_*.gz --to-span solve:3
  spanwise critical-path rank*.sqlite --collective barrier")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,

    /// Predict the length with that name's own time scaled by FACTOR; may be repeated
    #[arg(long, value_name = "NAME=FACTOR")]
    what_if: Vec<WhatIf>,

    /// End the path with this span's Nth instance, counted from 0, to see what held that up
    #[arg(long, value_name = "NAME[:N]")]
    to_span: Option<String>,

    #[command(flatten)]
    collectives: CollectiveFlags,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let run = session.open(&flags.run.inputs)?;
    let focus = flags.selection.focus(flags.collectives.vocabulary(None));
    let path = run.critical_path(
        &focus,
        &PathRequest {
            what_ifs: flags.what_if,
            has_gains: true,
            to_span: flags.to_span.map(Within),
            detail: path_detail(&flags.table.options()),
            ..PathRequest::default()
        },
    )?;
    let notes = [session.notes(&run, &focus)?, path.notes.clone()].concat();
    session.show(&notes);
    flags.table.print(path, &notes)?;
    Ok(ExitCode::SUCCESS)
}
