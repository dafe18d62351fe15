//! What the user chose to look at, and how that resolves against a run.

use std::ops::RangeInclusive;
use std::str::FromStr;

use regex::Regex;

use super::{Header, Kind, State};
use crate::units::Unit;
use crate::{Error, Result};

/// Its `Debug` text identifies it in the cache, so that must show every field.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub from: Option<i64>,
    pub to: Option<i64>,
    /// The units in which those two were given.
    pub units: Vec<Unit>,
    pub within: Option<Within>,
    pub ranks: Option<RankSet>,
    /// Empty for all kinds but overlays.
    pub kinds: Vec<Kind>,
    pub pattern: Option<Regex>,
    pub raw_names: bool,
    pub renames: Vec<Rename>,
    /// Mapper and runtime calls shorter than this are dropped, and their time stays with their callers.
    pub shortest_call: i64,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        let Selection { from, to, within, ranks, .. } = self;
        from.is_none()
            && to.is_none()
            && within.is_none()
            && ranks.is_none()
            && self.shortest_call == 0
            && !self.changes_labels()
    }

    /// Only what it says about names and kinds.
    pub fn of_names(&self) -> Selection {
        Selection { from: None, to: None, units: Vec::new(), within: None, ranks: None, ..self.clone() }
    }

    pub(super) fn changes_labels(&self) -> bool {
        !self.kinds.is_empty() || self.pattern.is_some() || self.raw_names || !self.renames.is_empty()
    }

    /// Overlays are no work, so they count only when asked for by name.
    pub fn counts(&self, kind: Kind) -> bool {
        kind != Kind::Overlay || self.kinds.contains(&Kind::Overlay)
    }
}

/// A stretch of time that includes its start and not its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub from: i64,
    pub to: i64,
}

impl Window {
    /// Whether something that lasts from `start` to `end` is inside, at least partly.
    pub fn touches(self, start: i64, end: i64) -> bool {
        match start == end {
            true => self.from == start || (self.from..self.to).contains(&start),
            false => start < self.to && end > self.from,
        }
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
#[derive(Clone, Debug)]
pub struct Within(pub String);

impl Within {
    /// Names may end in a colon and digits themselves, so the whole text is a second reading.
    fn readings(&self) -> impl Iterator<Item = (&str, usize)> {
        let split = self.0.rsplit_once(':').and_then(|(name, index)| Some((name, index.parse().ok()?)));
        split.into_iter().chain([(self.0.as_str(), 0)])
    }
}

/// Ranks written like `0-3,7`.
#[derive(Clone, Debug)]
pub struct RankSet(Vec<RangeInclusive<u32>>);

impl RankSet {
    pub fn contains(&self, rank: Option<u32>) -> bool {
        rank.is_some_and(|rank| self.0.iter().any(|range| range.contains(&rank)))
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
#[derive(Clone, Debug)]
pub struct Rename {
    pub pattern: Regex,
    pub replacement: String,
}

impl FromStr for Rename {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Split at the last sign: patterns often hold one, as in `step = \d+`.
        let (pattern, replacement) = text.rsplit_once('=').ok_or("expected `REGEX=TEXT`")?;
        let pattern = Regex::new(pattern).map_err(|error| error.to_string())?;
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

impl State {
    /// This run, narrowed. Time zero and ranks stay what they were.
    pub fn select(&self, selection: &Selection) -> Result<State> {
        match self.unit() {
            own if selection.units.iter().all(|&unit| unit == own) => {}
            Unit::Cycles => {
                return Err(Error::usage("this run counts cycles").help("write times like 5000cyc"));
            }
            Unit::Nanoseconds => {
                return Err(Error::usage("this run counts time, not cycles").help("write times like 1.5ms"));
            }
        }
        let mut state = State { selection: selection.clone(), window: None, ..self.clone() };
        if let Some(ranks) = &selection.ranks {
            let is_chosen =
                |header: &Header| header.processes.iter().any(|process| ranks.contains(process.rank));
            // A part without processes describes the whole run.
            state.parts.retain(|(part, _)| is_chosen(&part.header) || part.header.processes.is_empty());
            if !state.headers().any(is_chosen) {
                return Err(Error::usage("--rank selects no process of this run").help(self.describe_ranks()));
            }
        }
        let named = selection.within.as_ref().map(|within| state.find(within)).transpose()?;
        let from = selection.from.max(named.map(|window| window.from));
        let to = selection.to.into_iter().chain(named.map(|window| window.to)).min();
        if from.is_some() || to.is_some() {
            let window = Window { from: from.unwrap_or(i64::MIN), to: to.unwrap_or(i64::MAX) };
            if window.from > window.to {
                let Window { from, to } = window;
                return Err(Error::usage(format!(
                    "the selected window starts at {}, after its end at {}",
                    self.unit().time(from),
                    self.unit().time(to)
                )));
            }
            state.window = Some(window);
        }
        Ok(state)
    }

    fn describe_ranks(&self) -> String {
        let ranks = || self.headers().flat_map(|header| &header.processes).filter_map(|process| process.rank);
        match ranks().min().zip(ranks().max()) {
            Some((first, last)) if first == last => format!("its only rank is {first}"),
            Some((first, last)) => format!("its ranks go from {first} to {last}; `spanwise info` lists them"),
            None => "it has no processes".into(),
        }
    }

    fn find(&self, within: &Within) -> Result<Window> {
        let mut first_miss = None;
        for (name, index) in within.readings() {
            let instances = self.instances(name)?;
            match instances.get(index) {
                Some(&window) => return Ok(window),
                None => first_miss.get_or_insert((name, index, instances.len())),
            };
        }
        Err(match first_miss {
            Some((name, index, count @ 1..)) => {
                Error::usage(format!("--within: `{name}` has no instance {index}"))
                    .help(format!("instances count from 0, and the last is {}", count - 1))
            }
            _ => Error::no_such_span("--within", first_miss.map_or("", |miss| miss.0)),
        })
    }

    /// The spans called `name` on the lowest rank that has any, in time order.
    fn instances(&self, name: &str) -> Result<Vec<Window>> {
        let lowest_rank =
            |part: usize| self.parts[part].0.header.processes.iter().map(|process| process.rank).min();
        let mut parts: Vec<usize> = (0..self.part_count()).collect();
        parts.sort_by_key(|&part| lowest_rank(part));
        let mut found = Vec::new();
        for index in parts {
            let best_rank = found.iter().map(|&(rank, _, _)| rank).min();
            if best_rank.is_some() && lowest_rank(index).flatten() > best_rank {
                break;
            }
            self.collect_instances(index, name, &mut found)?;
        }
        found.sort_unstable_by_key(|&(rank, start, end)| (rank, start, std::cmp::Reverse(end)));
        let of_lowest = found.chunk_by(|a, b| a.0 == b.0).next().unwrap_or_default();
        Ok(of_lowest.iter().map(|&(_, from, to)| Window { from, to }).collect())
    }

    fn collect_instances(&self, index: usize, name: &str, found: &mut Vec<(u32, i64, i64)>) -> Result<()> {
        let part = self.whole_part(index)?;
        let is_wanted = |label: super::part::Label| {
            let folded = part.string(label.name);
            let raw = part.string(label.raw_name);
            self.selection.counts(Kind::from_code(label.kind))
                && (folded == name
                    || raw == name
                    || name.strip_prefix(part.string(label.domain)).and_then(|rest| rest.strip_prefix(':'))
                        == Some(folded)
                    || self.selection.shown_name(folded, raw) == name)
        };
        let wanted: Vec<bool> = part.labels.rows().map(is_wanted).collect();
        for track in 0..part.tracks.len() {
            let rank = part.rank_of(track);
            if self.selection.ranks.as_ref().is_none_or(|ranks| ranks.contains(Some(rank))) {
                let spans = part.tracks.spans(track).filter(|&span| wanted[part.spans.label[span] as usize]);
                let times =
                    |span| (rank, part.run_time(part.spans.start[span]), part.run_time(part.spans.end[span]));
                found.extend(spans.map(times));
            }
        }
        Ok(())
    }
}
