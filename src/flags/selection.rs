//! Which part of a run to look at.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::ops::{self, Focus, Kind, NamePattern, RankSet, Rename, Selection, Unit, Vocabulary, Within};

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

    /// For sharing: also remove what --kind and --match hide, what --rename replaced, host names and the folders of paths
    #[arg(long)]
    redact: bool,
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
            redacts: flags.redact,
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
