//! Resolves what the user chose to look at against a run.

use std::cmp::Reverse;

use super::run::State;
use crate::meaning::is_called;
use crate::state::tables::Label;
use crate::state::{Header, IdVec, LabelId, PartId, Selection, Window, Within};
use crate::units::Unit;
use crate::{Error, Result};

struct Instance {
    rank: u32,
    window: Window,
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
        let mut state = self.without_window();
        state.selection = selection.clone();
        if let Some(ranks) = &selection.ranks {
            let is_chosen =
                |header: &Header| header.processes.iter().any(|process| ranks.contains(process.rank));
            // A part without processes describes the whole run.
            state
                .parts
                .retain(|part| is_chosen(&part.stored.header) || part.stored.header.processes.is_empty());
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

    /// A flag that names nothing is a mistake.
    pub fn check_vocabulary(&self) -> Result<()> {
        let vocabulary = &self.vocabulary;
        let mut unmet = Vec::from_iter(&vocabulary.collectives);
        let mut matches_nothing = vocabulary.communication.is_some();
        for id in self.part_ids() {
            if unmet.is_empty() && !matches_nothing {
                break;
            }
            let part = self.whole_part(id)?;
            for label in part.labels.rows() {
                let recorded = part.string(label.name);
                let shown = self.selection.shown_name(recorded, part.string(label.raw_name));
                for name in [recorded, &shown] {
                    unmet.retain(|asked| !is_called(name, asked));
                    matches_nothing &= !vocabulary.calls_communication(name, label.kind);
                }
            }
        }
        match unmet.first() {
            Some(asked) => Err(Error::no_such_span("--collective", asked)),
            None if matches_nothing => {
                Err(Error::usage("--communication: no kernel or copy has a name that matches")
                    .help("`spanwise summarize --kind kernel --format csv` lists the names"))
            }
            None => Ok(()),
        }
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
            _ => Error::no_such_span("--within", first_miss.map_or("", |(name, ..)| name)),
        })
    }

    /// The spans called `name` on the lowest rank that has any, in time order.
    fn instances(&self, name: &str) -> Result<Vec<Window>> {
        let lowest_rank = |part: PartId| {
            self.parts[part].stored.header.processes.iter().filter_map(|process| process.rank).min()
        };
        let mut parts = Vec::from_iter(self.part_ids());
        parts.sort_by_key(|&part| lowest_rank(part));
        let mut found: Vec<Instance> = Vec::new();
        for part in parts {
            let best_rank = found.iter().map(|instance| instance.rank).min();
            if best_rank.is_some() && lowest_rank(part) > best_rank {
                break;
            }
            self.collect_instances(part, name, &mut found)?;
        }
        found.sort_unstable_by_key(|instance| {
            (instance.rank, instance.window.from, Reverse(instance.window.to))
        });
        let of_lowest = found.chunk_by(|a, b| a.rank == b.rank).next().unwrap_or_default();
        Ok(of_lowest.iter().map(|instance| instance.window).collect())
    }

    fn collect_instances(&self, id: PartId, name: &str, found: &mut Vec<Instance>) -> Result<()> {
        let part = self.whole_part(id)?;
        let is_wanted = |label: Label| {
            let folded = part.string(label.name);
            let raw = part.string(label.raw_name);
            self.selection.counts(label.kind)
                && (folded == name
                    || raw == name
                    || name.strip_prefix(part.string(label.domain)).and_then(|rest| rest.strip_prefix(':'))
                        == Some(folded)
                    || self.selection.shown_name(folded, raw) == name)
        };
        let wanted: IdVec<LabelId, bool> = part.labels.rows().map(is_wanted).collect();
        for track in part.tracks.ids() {
            let rank = part.rank_of(track);
            if self.selection.has_rank(Some(rank)) {
                let spans = part.tracks.spans(track).filter(|&span| wanted[part.spans.label[span]]);
                found.extend(
                    spans
                        .map(|span| part.times(span))
                        .map(|[from, to]| Instance { rank, window: Window { from, to } }),
                );
            }
        }
        Ok(())
    }
}
