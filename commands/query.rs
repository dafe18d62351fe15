use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ValueHint;
use spanwise::flags::{CollectiveFlags, SelectionFlags};
use spanwise::write::{SchemaReport, write_answer};
use spanwise::{Error, Result};

use crate::commands::flags::TableFlags;
use crate::commands::session::Session;

/// Ask a run anything in SQL
#[derive(clap::Args)]
#[command(
    override_usage = "spanwise query [OPTIONS] <SQL> <RUN>...\n       spanwise query --schema [RUN]..."
)]
#[command(
    after_help = r#"The main tables are spans, tracks, edges, waits, instants, counters and instructions.

Examples:
  spanwise query --schema
  spanwise query 'SELECT name, sum(exclusive_ns) AS own_ns FROM spans GROUP BY 1 ORDER BY 2 DESC' trace.json
  spanwise query "SELECT name, duration_ns, args ->> 'grid' FROM spans WHERE kind = 'kernel'" trace.json
  spanwise query "$(cat stragglers.sql)" ranks/ --within 'ProfilerStep*:2' --format csv"#
)]
pub struct Flags {
    /// One SELECT statement, in SQLite's dialect
    #[arg(required_unless_present = "schema", allow_hyphen_values = true)]
    sql: Option<OsString>,

    /// Profiles, folders or snapshots that together are one run; - is standard input
    #[arg(value_name = "RUN", required_unless_present = "schema", value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,

    /// List the tables and their columns; with a RUN, in that run's unit
    #[arg(long)]
    schema: bool,

    #[command(flatten)]
    collectives: CollectiveFlags,

    #[command(flatten)]
    table: TableFlags,

    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    // SQL may start with a comment, so a mistyped flag arrives here too.
    let text = flags.sql.as_deref().unwrap_or_default().to_string_lossy();
    if text.len() > 1 && text.starts_with('-') && !text.contains('\n') {
        return Err(Error::usage(format!("unexpected argument `{text}`"))
            .help("`spanwise help query` lists the flags"));
    }
    if flags.schema {
        let inputs: Vec<PathBuf> = flags.sql.iter().map(PathBuf::from).chain(flags.inputs).collect();
        let unit = if inputs.is_empty() { Default::default() } else { session.open(&inputs)?.unit() };
        return flags.table.print(SchemaReport::new(unit), &[]).map(|()| ExitCode::SUCCESS);
    }
    if Path::new(&*text).exists()
        && flags.inputs.iter().any(|input| !input.exists() && input != Path::new("-"))
    {
        return Err(Error::usage("the SQL comes first, and then the run")
            .help("as in `spanwise query 'SELECT * FROM spans' RUN`"));
    }
    let run = session.open(&flags.inputs)?;
    let focus = flags.selection.focus(flags.collectives.vocabulary(None));
    let notes = session.notes(&run, &focus)?;
    session.show(&notes);
    run.query(&focus, &text, |answer| {
        flags.table.print_with(|options, out| write_answer(answer, &notes, options, out))
    })?;
    Ok(ExitCode::SUCCESS)
}
