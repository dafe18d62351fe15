use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ValueEnum, ValueHint};
use spanwise::flags::{CollectiveFlags, SelectionFlags};
use spanwise::ops::Run;
use spanwise::write::{self, Flames, Output, OutputFolder};
use spanwise::{Error, Result};

use crate::commands::flags::RunFlags;
use crate::commands::session::Session;

const EXPORTING: &str = "exporting";

/// They promise a format that is not written: databases and tables, other tools' profiles, documents, and archives.
#[rustfmt::skip]
const FOREIGN_EXTENSIONS: [&str; 44] = [
    "duckdb", "ddb", "sqlite", "sqlite3", "db", "sql", "arrow", "feather", "ipc", "orc", "avro", "h5", "hdf5", "npz", "pkl",
    "pickle", "tsv", "xlsx", "xls", "yaml", "yml", "xml",
    "otf2", "otf", "xplane", "nsys-rep", "qdrep", "rpd", "fxt", "pprof", "cubex", "etl",
    "pdf", "htm", "md", "jpg", "jpeg",
    "zip", "tar", "tgz", "xz", "bz2", "7z", "lz4",
];

/// Export a run as a timeline, a flame graph or tables
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise trace report.sqlite -o report.pftrace
  spanwise trace ranks/ --within 'ProfilerStep*:1' -o step.json.gz
  spanwise trace profile.json -o flames.svg
  spanwise trace ranks/ -o run.parquet
  spanwise trace prof_*.gz --format legion-legacy -o legion_prof")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,

    /// Where to write; .gz and .zst are compressed, and - is standard output
    /// [default: -, or the folder legion_prof for legion-legacy]
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    output: Option<PathBuf>,

    /// Replace the output if it exists
    #[arg(short, long)]
    force: bool,

    /// What to write [default: by the output's extension, or else chrome]
    #[arg(long, value_enum)]
    format: Option<TraceFormat>,

    /// Add the critical path to a timeline
    #[arg(long)]
    critical_path: bool,

    #[command(flatten)]
    collectives: CollectiveFlags,

    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum TraceFormat {
    /// Chrome trace JSON (.json)
    Chrome,
    /// Perfetto's protobuf (.pftrace, .perfetto-trace, .pb)
    Perfetto,
    /// Each stack with its exclusive time, for flamegraph.pl and speedscope (.folded)
    Folded,
    /// A flame graph that opens in a browser (.svg)
    Flamegraph,
    /// One Parquet dataset for each table, partitioned by rank, in a folder (.parquet)
    Parquet,
    /// The data files of legion_prof's legacy viewer, in a folder
    LegionLegacy,
}

impl TraceFormat {
    fn named_by(path: &Path) -> Result<TraceFormat> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let inner = name.strip_suffix(".gz").or(name.strip_suffix(".zst"));
        if inner.unwrap_or(&name).ends_with(".xplane.pb") {
            return Err(Error::usage("`trace` writes no XPlane files")
                .in_file(path)
                .help("end the name with .pftrace for Perfetto's protobuf, or name a --format"));
        }
        let extension = inner.unwrap_or(&name).rsplit_once('.').map_or("", |(_, extension)| extension);
        Ok(match extension {
            "pftrace" | "perfetto" | "perfetto-trace" | "pb" | "proto" => TraceFormat::Perfetto,
            "folded" => TraceFormat::Folded,
            "svg" => TraceFormat::Flamegraph,
            "parquet" if inner.is_some() => {
                return Err(Error::usage("Parquet is a folder of files that are compressed already")
                    .in_file(path)
                    .help("end the name with .parquet"));
            }
            "parquet" => TraceFormat::Parquet,
            "spw" | "html" | "csv" | "svgz" | "png" => {
                return Err(Error::usage(format!("`trace` writes no .{extension} files")).in_file(path).help(
                    "`convert` writes snapshots, `serve-static` pages, and `query` CSV; or name a --format",
                ));
            }
            _ if FOREIGN_EXTENSIONS.contains(&extension) => {
                return Err(Error::usage(format!("`trace` writes no .{extension} files")).in_file(path).help(
                    "it writes .json, .pftrace, .folded, .svg and .parquet, which DuckDB and Polars read; or name a --format",
                ));
            }
            _ => TraceFormat::Chrome,
        })
    }
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let destination = flags.output.clone().unwrap_or("-".into());
    let format = flags.format.map_or_else(|| TraceFormat::named_by(&destination), Ok)?;
    if flags.critical_path
        && matches!(format, TraceFormat::Folded | TraceFormat::Flamegraph | TraceFormat::Parquet)
    {
        return Err(Error::usage("--critical-path needs a timeline to draw on")
            .help("choose --format chrome or perfetto, or run `spanwise critical-path`"));
    }
    let focus = flags.selection.focus(flags.collectives.vocabulary(None));
    let open = || -> Result<Run> {
        let run = session.open(&flags.run.inputs)?;
        session.show(&session.notes(&run, &focus)?);
        Ok(run)
    };
    match format {
        TraceFormat::Chrome | TraceFormat::Perfetto => {
            let output = Output::new(&destination, flags.force)?;
            let is_on_terminal = matches!(output, Output::Stdout) && std::io::stdout().is_terminal();
            if format == TraceFormat::Perfetto && is_on_terminal {
                return Err(Error::usage("this format is binary, and standard output is a terminal")
                    .help("name a file, as in -o run.pftrace"));
            }
            let run = open()?;
            output.check_is_not_among(&run.inputs)?;
            let selected = run.select(&focus)?;
            let timeline =
                run.working("finding the critical path", || selected.timeline(flags.critical_path))?;
            session.show(&timeline.notes);
            let write = if format == TraceFormat::Chrome { write::chrome } else { write::perfetto };
            // A timeline on the terminal shows its own progress.
            let export = || output.stream(|out| write(&timeline, out));
            if is_on_terminal { export() } else { run.working(EXPORTING, export) }?;
        }
        TraceFormat::Folded | TraceFormat::Flamegraph => {
            let output = Output::new(&destination, flags.force)?;
            let run = open()?;
            output.check_is_not_among(&run.inputs)?;
            let stacks = run.stacks(&focus)?;
            session.show(&stacks.notes());
            let flames = Flames::of(&stacks);
            output.stream(|out| match format {
                TraceFormat::Folded => flames.write_folded(out),
                _ => flames.write_svg(&run.select(&focus)?, out),
            })?;
        }
        TraceFormat::Parquet => {
            let output = OutputFolder::new(&destination, flags.force)?;
            let run = open()?;
            let selected = run.select(&focus)?;
            run.working(EXPORTING, || output.write(&run.inputs, |folder| write::parquet(&selected, folder)))?;
        }
        TraceFormat::LegionLegacy => {
            let output = OutputFolder::new(&flags.output.unwrap_or("legion_prof".into()), flags.force)?;
            let run = open()?;
            let timeline = run.legacy_timeline(&focus, flags.critical_path)?;
            session.show(&timeline.notes);
            run.working(EXPORTING, || {
                output.write(&run.inputs, |folder| write::legion_legacy(&timeline, folder))
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
