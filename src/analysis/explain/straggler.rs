//! What the straggler does that the other ranks do not, or do faster.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::case::Case;
use super::result::Finding;
use super::topics::{Tally, longest_first};
use crate::analysis::bound::Bound;
use crate::analysis::path::{NameId, Piece};
use crate::analysis::ranks::straggler::Straggler;
use crate::meaning::{Missing, Profiler};
use crate::median::median;
use crate::state::{Role, SpanRef, numbered};

/// A name that would keep this many percent of its time differs by no more than jitter.
const ALIKE_PERCENT: f64 = 90.0;

pub struct Excess {
    straggler: Straggler,
    by_name: FxHashMap<NameId, Comparison>,
}

#[derive(Clone, Copy)]
struct Comparison {
    own: i64,
    /// What it would take at the pace of the other ranks. `None` if no other runs it.
    usual: Option<i64>,
}

impl Comparison {
    fn percent_left(self) -> f64 {
        100.0 * self.usual.unwrap_or(0) as f64 / self.own as f64
    }
}

fn is_own_doing(piece: &Piece) -> bool {
    !matches!(piece.bound, Bound::Communication | Bound::Unknown)
}

impl Excess {
    pub fn of(case: &Case, straggler: Straggler) -> Excess {
        // By name and rank: the time, and the number of spans.
        let mut work = FxHashMap::<NameId, BTreeMap<u32, (i64, i64)>>::default();
        for piece in case.study.all_pieces().filter(is_own_doing) {
            if let Some(span) = piece.span {
                work.entry(piece.name).or_default().entry(case.rank_of(span)).or_default().0 +=
                    piece.time.length();
            }
        }
        for (id, part) in numbered(case.parts()) {
            for span in part.spans.ids().filter(|&span| case.includes(part, span)) {
                let of_name = work.get_mut(&case.study.name_of(SpanRef::new(id, span)));
                if let Some((_, count)) = of_name.and_then(|ranks| ranks.get_mut(&part.rank_of_span(span))) {
                    *count += 1;
                }
            }
        }
        let compare = |(name, mut ranks): (NameId, BTreeMap<u32, (i64, i64)>)| {
            let (own, own_count) = ranks.remove(&straggler.rank)?;
            // Where work goes to whichever rank is free, a slow rank has as much time as the others, in fewer calls.
            let at_their_pace = |&(time, count): &(i64, i64)| match own_count {
                1.. if own_count < count => time / count * own_count,
                _ => time,
            };
            let usual =
                (!ranks.is_empty()).then(|| median(&mut Vec::from_iter(ranks.values().map(at_their_pace))));
            Some((name, Comparison { own, usual })).filter(|(_, it)| it.percent_left() < ALIKE_PERCENT)
        };
        Excess { straggler, by_name: work.into_iter().filter_map(compare).collect() }
    }

    pub fn has(&self, name: NameId) -> bool {
        self.by_name.contains_key(&name)
    }

    #[inline]
    pub fn percent_left(&self, case: &Case, piece: &Piece) -> Option<u8> {
        let comparison = self.by_name.get(&piece.name).filter(|_| is_own_doing(piece))?;
        (case.rank_of(piece.span?) == self.straggler.rank).then(|| comparison.percent_left().round() as u8)
    }

    pub fn finding(&self, case: &Case, tally: &Tally) -> Option<Finding> {
        const MOST_SHOWN: usize = 3;
        let Straggler { rank, margin_ns, .. } = self.straggler;
        let excess = |(name, time): (NameId, i64)| {
            (name, (time as f64 * (1.0 - self.by_name[&name].percent_left() / 100.0)) as i64)
        };
        let mut names = longest_first(tally.names().into_iter().map(excess));
        let &(first, largest) = names.first()?;
        names.retain(|&(_, time)| time >= largest / 10);
        names.truncate(MOST_SHOWN);
        let describe = |&(name, _): &(NameId, i64)| {
            let Comparison { own, usual } = self.by_name[&name];
            let others = usual.map_or("and no other rank runs it".into(), |usual| {
                format!("and would take {} at the others' pace", case.time(usual))
            });
            format!("{} takes {} there, {others}.", case.title(name), case.time(own))
        };
        let is_shared = self.by_name[&first].usual.is_some();
        let rows = names.iter().map(|&(name, _)| &case.study.path.names[name]);
        let is_untraced = |span: SpanRef| {
            case.study.name_of(span) == first && case.parts()[span.part].role_of(span.span) == Role::Step
        };
        let advice = match tally.example() {
            Some(span) if is_untraced(span) => {
                let profiler = Profiler::of(&case.parts()[span.part].header);
                profiler.advise(
                    "No span describes that code. Put ranges around it to see what it is",
                    Missing::Sources,
                ) + "."
            }
            _ if is_shared => {
                "Balance the work between the ranks, or check that rank's data and hardware.".into()
            }
            _ => "Make that work faster, or spread it over more ranks.".into(),
        };
        Some(Finding {
            message: format!(
                "Rank {rank} is the straggler, in {}: the others wait for it for {} on average.",
                case.title(first),
                case.amount(margin_ns)
            ),
            names: rows.filter(|row| row.kind.is_some()).map(|row| row.name.clone()).collect(),
            ranks: vec![rank],
            assumption: if is_shared { "if it kept the others' pace" } else { "if that work took no time" }
                .into(),
            evidence: names.iter().map(describe).collect(),
            advice,
            next: case.commands.summarize_by("rank"),
            ..tally.finding(case, "straggler")
        })
    }
}
