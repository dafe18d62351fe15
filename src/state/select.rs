//! What the user chose to look at.

use std::ops::RangeInclusive;
use std::str::FromStr;

use regex::Regex;
use serde::{Deserialize, Serialize, Serializer};

use super::kinds::Kind;
use crate::units::Unit;

#[derive(Clone, Default, Serialize)]
pub struct Selection {
    pub from: Option<i64>,
    pub to: Option<i64>,
    /// The units in which those two were given.
    pub units: Vec<Unit>,
    pub within: Option<Within>,
    /// Device work is chosen by when it was launched, not by when it ran.
    pub follows_launches: bool,
    pub ranks: Option<RankSet>,
    /// Empty for all kinds but overlays.
    pub kinds: Vec<Kind>,
    pub pattern: Option<NamePattern>,
    pub raw_names: bool,
    pub renames: Vec<Rename>,
    /// Mapper and runtime calls shorter than this are dropped, and their time stays with their callers.
    pub shortest_call: i64,
    /// No output tells what is hidden, what was renamed, a host's name or a folder.
    pub redacts: bool,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        !self.redacts && !self.changes_spans()
    }

    pub fn changes_spans(&self) -> bool {
        self.is_cut() || self.shortest_call != 0 || self.changes_labels()
    }

    pub fn has_window(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.within.is_some()
    }

    /// Whether some of the run's time or ranks may lie outside it.
    pub fn is_cut(&self) -> bool {
        self.has_window() || self.ranks.is_some()
    }

    /// Only what it says about names and kinds.
    pub fn of_names(&self) -> Selection {
        Selection {
            from: None,
            to: None,
            units: Vec::new(),
            within: None,
            follows_launches: false,
            ranks: None,
            ..self.clone()
        }
    }

    pub fn has_rank(&self, rank: Option<u32>) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank))
    }

    pub fn hides_names(&self) -> bool {
        !self.kinds.is_empty() || self.pattern.is_some()
    }

    pub(super) fn changes_labels(&self) -> bool {
        self.hides_names() || self.raw_names || !self.renames.is_empty()
    }

    pub fn name_rules(&self) -> Vec<NameRule> {
        let mut kinds = Vec::from_iter(self.kinds.iter().map(|kind| kind.as_str()));
        kinds.sort_unstable();
        let others = [
            self.raw_names.then_some(NameRule::RawNames),
            (!kinds.is_empty()).then(|| NameRule::Kinds(kinds.join(","))),
            self.pattern.as_ref().map(|pattern| NameRule::Match(pattern.as_str().into())),
        ];
        others.into_iter().flatten().chain(self.renames.iter().map(Rename::as_rule)).collect()
    }

    /// Overlays are no work, so they count only when asked for by name.
    pub fn counts(&self, kind: Kind) -> bool {
        kind != Kind::Overlay || self.kinds.contains(&Kind::Overlay)
    }
}

/// A part of a selection that changes or hides names, with the text of its flag.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NameRule {
    RawNames,
    Kinds(String),
    Match(String),
    Rename(String),
}

impl NameRule {
    /// A pattern spells out what it hides or replaces, so only the fact that names were hidden is kept.
    pub fn redacted(self) -> Option<NameRule> {
        match self {
            NameRule::Rename(_) => None,
            NameRule::Match(_) => Some(NameRule::Match("REDACTED".into())),
            other => Some(other),
        }
    }
}

impl std::fmt::Display for NameRule {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (flag, text) = match self {
            NameRule::RawNames => return out.write_str("--raw-names"),
            NameRule::Kinds(kinds) => ("--kind", kinds),
            NameRule::Match(pattern) => ("--match", pattern),
            NameRule::Rename(rule) => ("--rename", rule),
        };
        write!(out, "{flag} {}", shlex::try_quote(text).unwrap_or(text.into()))
    }
}

/// A regular expression that can be part of a key in the cache.
#[derive(Clone, Debug)]
pub struct NamePattern(Regex);

impl std::ops::Deref for NamePattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

impl FromStr for NamePattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, regex::Error> {
        Regex::new(text).map(NamePattern)
    }
}

impl Serialize for NamePattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// A stretch of time that includes its start and not its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub from: i64,
    pub to: i64,
}

impl Window {
    pub const ALL: Window = Window { from: i64::MIN, to: i64::MAX };
    /// Whether something that lasts from `start` to `end` is inside, at least partly.
    pub fn touches(self, start: i64, end: i64) -> bool {
        match start == end {
            true => self.from == start || (self.from..self.to).contains(&start),
            false => start < self.to && end > self.from,
        }
    }

    /// The least that holds both.
    pub fn joined(self, other: Window) -> Window {
        Window { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    pub fn length(self) -> i64 {
        self.to.saturating_sub(self.from)
    }

    pub fn clamp(self, time: i64) -> i64 {
        time.clamp(self.from, self.to)
    }
}

/// Nanoseconds or cycles from text such as `1.5s` or `200 ms`. Only zero needs no unit.
pub fn parse_time(text: &str) -> Option<i64> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let (exponent, factor) = match &text[number.len()..] {
        "" if number == "0" => (0, 1),
        "ns" | "cyc" | "cycles" => (0, 1),
        "us" | "µs" | "μs" => (3, 1),
        "ms" => (6, 1),
        "s" => (9, 1),
        "m" | "min" => (9, 60),
        "h" => (9, 3600),
        _ => return None,
    };
    crate::json::scaled(number.as_bytes(), exponent)?.checked_mul(factor)?.try_into().ok()
}

/// `NAME[:N]`: the window of a named span's Nth instance.
#[derive(Clone, Debug, Serialize)]
pub struct Within(pub String);

impl Within {
    /// Names may end in a colon and digits themselves, so the whole text is a second reading.
    pub fn readings(&self) -> impl Iterator<Item = (&str, usize)> {
        let split = self.0.rsplit_once(':').and_then(|(name, index)| Some((name, index.parse().ok()?)));
        split.into_iter().chain([(self.0.as_str(), 0)])
    }
}

/// Ranks written like `0-3,7`.
#[derive(Clone, Debug, Serialize)]
pub struct RankSet(Vec<RangeInclusive<u32>>);

impl RankSet {
    pub fn contains(&self, rank: Option<u32>) -> bool {
        rank.is_some_and(|rank| self.0.iter().any(|range| range.contains(&rank)))
    }
}

impl std::fmt::Display for RankSet {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let text = |range: &RangeInclusive<u32>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        out.write_str(&Vec::from_iter(self.0.iter().map(text)).join(","))
    }
}

impl FromStr for RankSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
        };
        let ranges = text.split(',').map(range).collect::<Option<_>>();
        ranges.map(RankSet).ok_or_else(|| "expected ranks and ranges, such as `0-3,7`".into())
    }
}

/// `REGEX=TEXT`: a rule that rewrites names.
#[derive(Clone, Debug, Serialize)]
pub struct Rename {
    pub pattern: NamePattern,
    pub replacement: String,
}

impl Rename {
    pub fn as_rule(&self) -> NameRule {
        NameRule::Rename(format!("{}={}", self.pattern.as_str(), self.replacement))
    }
}

impl FromStr for Rename {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Split at the last sign: patterns often hold one, as in `step = \d+`.
        let (pattern, replacement) = text.rsplit_once('=').ok_or("expected `REGEX=TEXT`")?;
        let pattern = NamePattern::from_str(pattern).map_err(|error| error.to_string())?;
        // An unknown group would silently be replaced by nothing.
        let reference = Regex::new(r"\$(?:\$|\{(\w+)\}|(\w+))").map_err(|error| error.to_string())?;
        let is_known = |group: &str| {
            group.parse().is_ok_and(|number: usize| number < pattern.captures_len())
                || pattern.capture_names().any(|name| name == Some(group))
        };
        let mut groups =
            reference.captures_iter(replacement).filter_map(|found| found.get(1).or(found.get(2)));
        match groups.find(|group| !is_known(group.as_str())) {
            Some(group) => Err(format!(
                "the pattern has no group `{}`; before a letter or `_`, write `${{1}}`",
                group.as_str()
            )),
            None => Ok(Rename { pattern, replacement: replacement.into() }),
        }
    }
}
