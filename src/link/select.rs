//! Resolves what the user chose to look at against a run.

use std::cmp::Reverse;

use super::follow::{Launcher, Mismatch};
use super::run::State;
use crate::meaning::{answers_to, is_called, look_up};
use crate::state::tables::Label;
use crate::state::{
    Header, IdVec, Kind, LabelId, Locator, Note, Part, PartId, Selection, SpanId, SpanRef, StoredSpan,
    ThreadKey, Window, Within,
};
use crate::units::Unit;
use crate::{Error, Result};

#[derive(Clone, Copy)]
struct Instance {
    rank: u32,
    window: Window,
    thread: (PartId, ThreadKey),
    span: SpanId,
    /// It is an operator or a call, for which no other thread works.
    works_alone: bool,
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
        let mut state = self.without_window().with_shelf(None);
        state.selection = selection.clone();
        let redaction = self.redaction_for(selection)?;
        state.notes = self.notes_within(state.notes, selection, redaction.as_deref());
        if let Some(ranks) = &selection.ranks {
            let is_chosen =
                |header: &Header| header.processes.iter().any(|process| ranks.contains(process.rank));
            state.parts.retain(|part| part.stored.header.is_of_selected_rank(selection));
            if !state.headers().any(is_chosen) {
                return Err(Error::usage("--rank selects no process of this run").help(self.describe_ranks()));
            }
        }
        let named = selection.within.as_ref().map(|within| state.find(within)).transpose()?;
        let from = selection.from.max(named.map(|named| named.window.from));
        let to = selection.to.into_iter().chain(named.map(|named| named.window.to)).min();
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
            if let Some(named) = named.filter(|_| selection.follows_launches) {
                state.follow(Launcher { window, ..named })?;
            }
        }
        if redaction.is_some() { state.shared_with(redaction) } else { Ok(state) }
    }

    fn follow(&mut self, launcher: Launcher) -> Result<()> {
        let mut window = launcher.window;
        for id in self.part_ids() {
            let part = self.whole_part(id)?;
            let launched = launcher.launched(&part);
            let work = part
                .spans
                .ids()
                .filter(|&work| launched[work] && self.selection.has_rank(Some(part.rank_of_span(work))));
            window.to = work.map(|work| part.run_time(part.spans.end[work])).fold(window.to, i64::max);
        }
        self.window = Some(window);
        self.launcher = Some(launcher);
        Ok(())
    }

    /// A note if much of the device work in the window is not what was launched there.
    pub fn check_window(&self) -> Result<Option<Note>> {
        let mut mismatch = Mismatch::default();
        for (id, window) in self.part_ids().filter_map(|id| Some((id, self.window?))) {
            mismatch.add(&self.whole_part(id)?, window);
        }
        Ok(mismatch.note())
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
                    unmet.retain(|asked| {
                        !is_called(name, asked)
                            && !answers_to(name, part.string(label.domain), label.kind, asked)
                    });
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

    fn find(&self, within: &Within) -> Result<Launcher> {
        let (instances, index) = self.find_among_namesakes("--within", within)?;
        let Instance { window, thread, works_alone, .. } = instances[index];
        let has_rivals = instances
            .iter()
            .any(|other| other.thread != thread && window.touches(other.window.from, other.window.to));
        Ok(Launcher { window, thread: (works_alone || has_rivals).then_some(thread) })
    }

    /// The span that `flag` names, among this run's `parts`.
    pub fn find_span(&self, flag: &str, named: &Within, parts: &[Part]) -> Result<SpanRef> {
        let (instances, index) = self.find_among_namesakes(flag, named)?;
        let Instance { thread: (part, _), span, .. } = instances[index];
        Locator::of(parts).find(StoredSpan { part, span }).ok_or_else(|| Error::no_such_span(flag, &named.0))
    }

    /// All instances of the name, and the position of the one that is meant.
    fn find_among_namesakes(&self, flag: &str, named: &Within) -> Result<(Vec<Instance>, usize)> {
        let mut first_miss = None;
        for (name, index) in named.readings() {
            let instances = self.instances(name)?;
            if index < instances.len() {
                return Ok((instances, index));
            }
            first_miss.get_or_insert((name, index, instances.len()));
        }
        Err(match first_miss {
            Some((name, index, count @ 1..)) => {
                Error::usage(format!("{flag}: `{name}` has no instance {index}"))
                    .help(format!("instances count from 0, and the last is {}", count - 1))
            }
            _ => Error::no_such_span(flag, first_miss.map_or("", |(name, ..)| name)),
        })
    }

    /// The spans called `name` on the lowest rank that has any, in time order.
    fn instances(&self, name: &str) -> Result<Vec<Instance>> {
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
        Ok(of_lowest.to_vec())
    }

    fn collect_instances(&self, id: PartId, name: &str, found: &mut Vec<Instance>) -> Result<()> {
        let part = self.whole_part(id)?;
        let is_wanted = |label: Label| {
            let folded = part.string(label.name);
            let raw = part.string(label.raw_name);
            self.selection.counts(label.kind)
                && [folded, raw, &self.selection.shown_name(folded, raw)]
                    .iter()
                    .any(|own| answers_to(own, part.string(label.domain), label.kind, name))
        };
        let wanted: IdVec<LabelId, bool> = part.labels.rows().map(is_wanted).collect();
        for track in part.tracks.ids() {
            let rank = part.rank_of(track);
            if self.selection.has_rank(Some(rank)) {
                let spans = part.tracks.spans(track).filter(|&span| wanted[part.spans.label[span]]);
                found.extend(spans.map(|span| {
                    let [from, to] = part.times(span);
                    let kind = part.kind_of(span);
                    Instance {
                        rank,
                        span,
                        window: Window { from, to },
                        thread: (part.stored_as, part.thread_of(track)),
                        works_alone: kind == Kind::Api || look_up(part.name_of(span), kind, "").computes,
                    }
                }));
            }
        }
        Ok(())
    }
}
