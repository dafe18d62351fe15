//! Matches the collectives of different ranks. Nothing in a trace numbers them, so it goes by their order.

use std::collections::BTreeMap;

use crate::Result;
use crate::analysis::events::SpanRef;
use crate::analysis::spread::median;
use crate::state::args::Args;
use crate::state::part::Label;
use crate::state::{Kind, Part, names, one_by_one};

/// One collective, with a span from each rank that took part.
pub struct Collective {
    pub members: Vec<Member>,
    /// Its members leave together, which those of a broadcast need not.
    pub is_symmetric: bool,
}

/// The spans in which a rank joins a collective and awaits it, which differ if the collective is asynchronous.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub joins: SpanRef,
    pub awaits: SpanRef,
}

/// As `MPI_Iallreduce` is.
fn is_asynchronous(name: &str) -> bool {
    const CALLS: [&str; 7] = ["barrier", "all", "bcast", "reduce", "gather", "scatter", "scan"];
    name.strip_prefix("MPI_I").is_some_and(|call| CALLS.iter().any(|start| call.starts_with(start)))
}

pub fn is_collective(part: &Part, label: Label, more_names: &[String]) -> bool {
    let name = part.string(label.name);
    let kind = Kind::from_code(label.kind);
    kind != Kind::Overlay
        && (names::is_collective(name, kind)
            || is_asynchronous(name)
            || more_names.iter().any(|more| more == name))
}

/// With its start and end.
type Call = (i64, i64, Member);

type CallsByRank = BTreeMap<u32, Vec<Call>>;

pub fn matched(parts: &[Part], more_names: &[String]) -> Result<Vec<Collective>> {
    // By name and process group.
    let mut series: BTreeMap<(&str, Vec<u8>), CallsByRank> = BTreeMap::new();
    for (number, part) in one_by_one(parts).enumerate() {
        let is_wanted: Vec<bool> =
            part.labels.rows().map(|label| is_collective(part, label, more_names)).collect();
        let spans: Vec<usize> =
            (0..part.spans.len()).filter(|&span| is_wanted[part.spans.label[span] as usize]).collect();
        let args = Args::fetch(part, spans.iter().map(|&span| part.spans.args[span]))?;
        for span in spans {
            let key = (part.name_of(span), names::process_group(args.record(part.spans.args[span])).to_vec());
            let mut later = span..part.tracks.spans(part.tracks.containing(span)).end;
            let wait = is_asynchronous(key.0)
                .then(|| later.find(|&call| part.name_of(call).starts_with("MPI_Wait")));
            let awaits = wait.flatten().unwrap_or(span);
            let call = (
                part.run_time(part.spans.start[span]),
                part.run_time(part.spans.end[awaits]),
                Member { joins: SpanRef::new(number, span), awaits: SpanRef::new(number, awaits) },
            );
            series
                .entry(key)
                .or_default()
                .entry(part.rank_of(part.tracks.containing(span)))
                .or_default()
                .push(call);
        }
    }
    let mut collectives = Vec::new();
    for ((name, _), ranks) in series {
        let mut ranks: Vec<Vec<Call>> = ranks.into_values().collect();
        ranks.iter_mut().for_each(|calls| calls.sort_unstable());
        let Some(longest) = ranks.iter().rev().max_by_key(|calls| calls.len()) else { continue };
        let mut groups = vec![Vec::new(); longest.len()];
        for calls in &ranks {
            let shift = best_shift(longest, calls);
            pairs(longest.len(), calls, shift).for_each(|(position, call)| groups[position].push(call.2));
        }
        let is_symmetric = names::is_symmetric_collective(name) && !is_asynchronous(name);
        collectives.extend(
            groups
                .into_iter()
                .filter(|members| members.len() > 1)
                .map(|members| Collective { members, is_symmetric }),
        );
    }
    Ok(collectives)
}

/// Each call with its position in a series of `length`, when the first is at `shift`.
fn pairs(length: usize, calls: &[Call], shift: isize) -> impl Iterator<Item = (usize, &Call)> {
    calls.iter().enumerate().filter_map(move |(index, call)| {
        Some((index.checked_add_signed(shift).filter(|&at| at < length)?, call))
    })
}

/// Captures need not begin at the same collective. In the right pairing, the ends differ by a steady amount.
fn best_shift(reference: &[Call], calls: &[Call]) -> isize {
    /// Pairings are compared on this many calls.
    const SAMPLE: usize = 256;
    let fit = |shift: isize| {
        let mut gaps: Vec<i64> = pairs(reference.len(), calls, shift)
            .take(SAMPLE)
            .map(|(at, call)| call.1.saturating_sub(reference[at].1))
            .collect();
        let typical = median(&mut gaps);
        gaps.iter_mut().for_each(|gap| *gap = gap.saturating_sub(typical).saturating_abs());
        (median(&mut gaps), typical.unsigned_abs(), gaps.len())
    };
    let spare = (reference.len() - calls.len()) as isize;
    let nearest_in_time = (reference.partition_point(|other| other.1 < calls[0].0) as isize).min(spare);
    let plain = (nearest_in_time - 2..=nearest_in_time + 2)
        .filter(|shift| (0..=spare).contains(shift))
        .min_by_key(|&shift| fit(shift).1)
        .unwrap_or(0);
    // Steps are about equally long, so a wrong pairing can look steady by chance. It needs a reason, and enough calls.
    let overlapping = pairs(reference.len(), calls, plain)
        .filter(|&(at, call)| call.0 <= reference[at].1 && reference[at].0 <= call.1);
    if 4 * overlapping.count() >= 3 * calls.len() {
        return plain;
    }
    let candidates =
        (plain - 3..=plain + 3).chain([0, spare]).filter(|&shift| fit(shift).2 >= calls.len().clamp(4, 8));
    candidates
        .min_by_key(|&shift| fit(shift))
        .filter(|&shift| fit(shift).0.saturating_mul(4) < fit(plain).0)
        .unwrap_or(plain)
}
