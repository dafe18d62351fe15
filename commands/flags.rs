//! Flags that several subcommands share.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, ValueHint};
use spanwise::ops::{
    self, Focus, GivenPeaks, Kind, NamePattern, Note, RankSet, Rate, Rename, Selection, Unit, Vocabulary,
    Within,
};
use spanwise::write::{self, Format, Report};
use spanwise::{Error, Result};

use crate::activity::Foreground;

#[derive(Args)]
pub struct RunFlags {
    /// Profiles, folders or snapshots that together are one run; - is standard input
    #[arg(value_name = "RUN", required = true, value_hint = ValueHint::AnyPath)]
    pub inputs: Vec<PathBuf>,
}

#[derive(Args)]
pub struct CollectiveFlags {
    /// Ranks meet in spans of this name, as they do in NCCL, gloo and MPI collectives; may be repeated
    #[arg(long, value_name = "NAME")]
    collective: Vec<String>,

    /// Device work whose name matches is communication, as that of NCCL is
    #[arg(long, value_name = "REGEX")]
    communication: Option<NamePattern>,
}

impl CollectiveFlags {
    pub fn vocabulary(self, step: Option<String>) -> Vocabulary {
        Vocabulary { step, collectives: self.collective, communication: self.communication }
    }
}

#[derive(Args)]
pub struct StepFlags {
    /// The span that is one step [default: ProfilerStep*, or a name that ends in step, iteration or epoch]
    #[arg(long, value_name = "NAME")]
    pub step: Option<String>,
}

#[derive(Args)]
pub struct PeakFlags {
    /// The GPU's peak FLOP/s in the type that it computes in, such as 989T [default: the published one]
    #[arg(long, value_name = "RATE")]
    peak_flops: Option<Rate>,

    /// The peak bytes a second of the GPU's memory, such as 3350G [default: the published one]
    #[arg(long, value_name = "RATE")]
    peak_bandwidth: Option<Rate>,
}

impl From<PeakFlags> for GivenPeaks {
    fn from(flags: PeakFlags) -> GivenPeaks {
        GivenPeaks { flops: flags.peak_flops, bandwidth: flags.peak_bandwidth }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionFlags {
    /// Leave out what lies before this time, such as 1.5s or 200ms; in a thread trace, 5000cyc
    #[arg(long, value_name = "TIME", value_parser = parse_bound, allow_hyphen_values = true)]
    from: Option<Bound>,

    /// Leave out what lies after this time
    #[arg(long, value_name = "TIME", value_parser = parse_bound, allow_hyphen_values = true)]
    to: Option<Bound>,

    /// Like --from, in microseconds, as in legion_prof
    #[arg(long, value_name = "US", value_parser = parse_micros, conflicts_with = "from")]
    start_trim: Option<i64>,

    /// Like --to, in microseconds, as in legion_prof
    #[arg(long, value_name = "US", value_parser = parse_micros, conflicts_with = "to")]
    stop_trim: Option<i64>,

    /// Keep the time window of a named span's Nth instance, counted from 0
    #[arg(long, value_name = "NAME[:N]")]
    within: Option<String>,
    /// With --within: take the device work that the span launched, whenever that ran
    #[arg(long, requires = "within")]
    follow_launches: bool,

    /// Keep these ranks, such as 0-3,7
    #[arg(long, value_name = "RANKS", visible_alias = "nodes")]
    rank: Option<RankSet>,

    /// Show only these kinds; overlays are counted only when named here
    #[arg(long, value_delimiter = ',', value_parser = kind_parser())]
    kind: Vec<Kind>,

    /// Show only names that match
    #[arg(long = "match", value_name = "REGEX")]
    pattern: Option<NamePattern>,

    /// Keep names as recorded, with their step numbers, op ids and version suffixes
    #[arg(long)]
    raw_names: bool,

    /// Rewrite names, so that they fall together; may be repeated, and TEXT may use $1
    #[arg(long, value_name = "REGEX=TEXT")]
    rename: Vec<Rename>,

    /// Drop Legion's mapper and runtime calls that are shorter than this many microseconds
    #[arg(long, value_name = "US", value_parser = parse_micros, default_value = "0")]
    call_threshold: i64,
}

impl SelectionFlags {
    pub fn focus(self, vocabulary: Vocabulary) -> Focus {
        Focus { selection: self.into(), vocabulary }
    }
}

impl From<SelectionFlags> for Focus {
    fn from(flags: SelectionFlags) -> Focus {
        flags.focus(Vocabulary::default())
    }
}

impl From<SelectionFlags> for Selection {
    fn from(flags: SelectionFlags) -> Selection {
        let in_nanos = |trim: Option<i64>| trim.map(|time| Bound { time, unit: Unit::Nanoseconds });
        let [from, to] = [flags.from.or(in_nanos(flags.start_trim)), flags.to.or(in_nanos(flags.stop_trim))];
        Selection {
            from: from.map(|bound| bound.time),
            to: to.map(|bound| bound.time),
            units: from
                .into_iter()
                .chain(to)
                .filter(|bound| bound.time != 0)
                .map(|bound| bound.unit)
                .collect(),
            within: flags.within.map(Within),
            follows_launches: flags.follow_launches,
            ranks: flags.rank,
            kinds: flags.kind,
            pattern: flags.pattern,
            raw_names: flags.raw_names,
            renames: flags.rename,
            shortest_call: flags.call_threshold,
        }
    }
}

fn kind_parser() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.iter().map(|kind| kind.as_str()))
        .map(|name| Kind::from_name(&name).unwrap_or_default())
}

fn parse_time(text: &str) -> Result<i64, String> {
    ops::parse_time(text)
        .ok_or_else(|| "expected a number and a unit (ns, us, ms, s, min or h), such as 1.5s".into())
}

#[derive(Clone, Copy)]
struct Bound {
    time: i64,
    unit: Unit,
}

fn parse_bound(text: &str) -> Result<Bound, String> {
    let unit = if text.contains("cyc") { Unit::Cycles } else { Unit::Nanoseconds };
    Ok(Bound { time: parse_time(text)?, unit })
}

pub fn parse_micros(text: &str) -> Result<i64, String> {
    parse_time(&format!("{text}us"))
        .or_else(|_| parse_time(text))
        .map_err(|_| "expected a number of microseconds".into())
}

#[derive(Clone, Copy, ValueEnum)]
enum TableFormat {
    Text,
    Csv,
    Json,
    Markdown,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct TableFlags {
    /// Text and Markdown are rounded for reading; CSV and JSON are exact
    #[arg(long, value_enum, default_value = "text")]
    format: TableFormat,

    /// Show the first N rows, or `all` [default: a screenful in text and Markdown, all in CSV and JSON]
    #[arg(long, value_name = "N", value_parser = parse_top)]
    top: Option<usize>,
}

fn parse_top(text: &str) -> Result<usize, String> {
    if text == "all" {
        Ok(usize::MAX)
    } else {
        text.parse().map_err(|_| "expected a number of rows, or `all`".into())
    }
}

impl TableFlags {
    pub fn options(&self) -> write::Options {
        let format = match self.format {
            TableFormat::Text => Format::Text,
            TableFormat::Csv => Format::Csv,
            TableFormat::Json => Format::Json,
            TableFormat::Markdown => Format::Markdown,
        };
        let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width =
            terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into()).or(columns);
        write::Options { format, top: self.top, width }
    }

    pub fn print(&self, report: impl Report, notes: &[Note]) -> Result<()> {
        self.print_with(|options, out| write::report(report, notes, options, out))
    }

    pub fn print_with(
        &self,
        print: impl FnOnce(&write::Options, &mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let options = self.options();
        // Only text has colours to strip. In the exact formats every byte is data.
        let stdout: Box<dyn Write> = match options.format {
            Format::Text => Box::new(anstream::stdout()),
            _ if std::io::IsTerminal::is_terminal(&std::io::stdout()) => {
                Box::new(write::Spelt::new(std::io::stdout()))
            }
            _ => Box::new(std::io::stdout()),
        };
        let mut out = BufWriter::with_capacity(64 << 10, Foreground(stdout));
        let written = print(&options, &mut out);
        let in_stdout = |error: Error| if error.is_usage() { error } else { error.in_file("stdout") };
        written.and_then(|()| Ok(out.flush()?)).map_err(in_stdout)
    }
}

/// Prints bytes and a new line, without the panic of `println!` on a closed pipe.
pub fn print_line(text: impl AsRef<[u8]>) -> Result<()> {
    std::io::stdout()
        .write_all(&[text.as_ref(), b"\n"].concat())
        .map_err(|error| Error::from(error).in_file("stdout"))
}
