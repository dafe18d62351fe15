use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueHint;
use spanwise::Result;
use spanwise::ops::{HistoryOptions, HistoryRequest, Side};

use crate::comparing::{RowFlags, parse_share};
use crate::flags::{CollectiveFlags, SelectionFlags, StepFlags, TableFlags};
use crate::session::Session;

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

    /// Names that never have this much of the selected time are not looked at
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, default_value = "1%")]
    min_share: f64,

    /// Smaller changes are not reported
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, default_value = "3%")]
    min_change: f64,

    #[command(flatten)]
    rows: RowFlags,
    #[command(flatten)]
    step: StepFlags,
    #[command(flatten)]
    collectives: CollectiveFlags,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let points = Vec::from_iter(
        flags.points.into_iter().map(|path| Side { paths: vec![path], expects_repeats: true }),
    );
    let request = HistoryRequest {
        focus: flags.selection.focus(flags.collectives.vocabulary(flags.step.step)),
        sampling: flags.rows.sampling(),
        options: HistoryOptions {
            min_share: flags.min_share,
            min_change: flags.min_change,
            normalize: flags.rows.normalize,
        },
    };
    let (history, notes) = session.with_sampler(|sampler| sampler.history(&points, &request))?;
    session.show(&notes);
    flags.table.print(history, &notes)?;
    Ok(ExitCode::SUCCESS)
}
