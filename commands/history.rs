use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueHint;
use spanwise::Result;
use spanwise::flags::{HistoryFlags, SelectionFlags};
use spanwise::ops::Side;

use crate::commands::flags::TableFlags;
use crate::commands::session::Session;

/// Follow many runs in order: when did each name step, and does it creep?
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise history nightly/2026-*/
  spanwise history v1.spw v2.spw v3.spw v4.spw v5.spw v6.spw --by op --format json")]
pub struct Flags {
    /// The oldest first; each is a run, or a folder of repeats
    #[arg(value_name = "POINT", required = true, num_args = 2.., value_hint = ValueHint::AnyPath)]
    points: Vec<PathBuf>,

    #[command(flatten)]
    search: HistoryFlags,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let points = Vec::from_iter(
        flags.points.into_iter().map(|path| Side { paths: vec![path], expects_repeats: true }),
    );
    let request = flags.search.request(flags.selection);
    let (history, notes) = session.with_sampler(|sampler| sampler.history(&points, &request))?;
    session.show(&notes);
    flags.table.print(history, &notes)?;
    Ok(ExitCode::SUCCESS)
}
