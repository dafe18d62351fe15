//! Host code that leaves the GPU without work: the longest gaps, and the host's stack in each.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::case::{Case, share, short_title};
use super::commands::window_flags;
use super::result::Finding;
use super::topics::{Tally, longest_first};
use crate::analysis::intervals::Union;
use crate::analysis::origins::gpu_work;
use crate::analysis::path::Piece;
use crate::state::{Role, SpanRef, Window, one_by_one};
use crate::units::counted;

/// So many of the longest gaps are looked into, and so many different stacks are shown.
const MOST_GAPS: usize = 2048;
const MOST_SHOWN: usize = 3;

/// The gaps in which the host has one stack.
struct Alike {
    longest: Window,
    /// The innermost of that stack, in the longest gap.
    span: Option<SpanRef>,
    count: u64,
    /// As much of them as the host's code is on the path.
    time: i64,
}

/// `pieces` are those of the tally.
pub fn host_code(case: &Case, tally: &Tally, mut pieces: Vec<Piece>) -> Finding {
    let rank = tally.ranks().first().copied();
    pieces.retain(|piece| piece.span.map(|span| case.rank_of(span)) == rank);
    pieces.reverse();
    let held_up = pieces.iter().map(|piece| (piece.time.from, piece.time.to)).collect::<Union>();
    let gaps = idle_stretches(case, rank).map(|gap| ((gap.from, gap.to), held_up.length_in(gap)));
    let gaps = longest_first(gaps.filter(|&(_, time)| time > 0));

    let mut by_stack = BTreeMap::<String, Alike>::new();
    for &((from, to), time) in gaps.iter().take(MOST_GAPS) {
        let gap = Window { from, to };
        let later = &pieces[pieces.partition_point(|piece| piece.time.to <= from)..];
        let (text, span) = what_ran(case, &later[..later.partition_point(|piece| piece.time.from < to)], gap);
        let alike = by_stack.entry(text).or_insert(Alike { longest: gap, span, count: 0, time: 0 });
        alike.count += 1;
        alike.time += time;
    }
    let mut shown = Vec::from_iter(by_stack);
    shown.sort_by_key(|(_, alike)| Reverse(alike.time));
    let largest = shown.first().map_or(0, |(_, alike)| alike.time);
    shown.retain(|(_, alike)| alike.time >= largest / 20);
    shown.truncate(MOST_SHOWN);
    let describe = |(text, Alike { longest, count, time, .. }): &(String, Alike)| {
        let gaps = if *count > 1 {
            format!("{}; the longest begins", counted(*count, "gap"))
        } else {
            "a gap that begins".into()
        };
        format!("{} in {gaps} at {}: {text}", case.time(*time), case.time(longest.from))
    };

    // Work that the path does not go through may fill the GPU meanwhile, and would then be in the way.
    let idle: i64 = gaps.iter().map(|&(_, time)| time).sum();
    let message = match idle >= held_up.length() / 10 * 9 {
        true => format!("Host code keeps the GPU waiting for {}.", case.amount(tally.time)),
        false => format!(
            "Host code holds up launches for {}, and the GPU is idle for {} of that.",
            case.amount(tally.time),
            share(idle, held_up.length())
        ),
    };
    let mut finding = Finding {
        message,
        evidence: shown.iter().map(describe).collect(),
        advice: "Make that code faster, move it out of the step, or run it while the GPU works.".into(),
        next: case.commands.of("critical-path", ""),
        ..tally.finding(case, "host-starves-gpu")
    };
    if let Some(&(_, Alike { longest, span, .. })) = shown.first() {
        let gap = window_flags(longest, case.state.unit());
        let has_line = span.is_some_and(|span| case.origins(span.part).own_frame(span.span).is_some());
        let view = if has_line { "source" } else { "stack" };
        finding.next = case.commands.of_whole("summarize", &format!("{gap} --by {view}"));
        (finding.start_ns, finding.end_ns) = (longest.from, longest.to);
        let name = span.map(|span| case.parts()[span.part].name_of(span.span).to_owned());
        finding.names.extend(name.filter(|name| !finding.names.contains(name)));
    }
    finding
}

/// In which no GPU of a rank had work.
fn idle_stretches(case: &Case, rank: Option<u32>) -> impl Iterator<Item = Window> {
    let busy = one_by_one(case.parts()).flat_map(|part| {
        gpu_work(part)
            .filter(move |&work| Some(part.rank_of_span(work)) == rank)
            .map(|work| part.times(work).into())
    });
    let whole = Union::from_iter([(case.window().from, case.window().to)]);
    whole.without(&busy.collect()).into_intervals().map(|(from, to)| Window { from, to })
}

/// The stack of the innermost span that has half of the pieces' time. Below it, what was called most is added.
fn what_ran(case: &Case, pieces: &[Piece], gap: Window) -> (String, Option<SpanRef>) {
    let time_of = |piece: &Piece| gap.clamp(piece.time.to) - gap.clamp(piece.time.from);
    let whole: i64 = pieces.iter().map(time_of).sum();
    let mut own = FxHashMap::<SpanRef, i64>::default();
    let mut by_name = FxHashMap::default();
    for piece in pieces {
        *by_name.entry(piece.name).or_default() += time_of(piece);
        if let Some(span) = piece.span.filter(|_| !piece.is_gap) {
            *own.entry(span).or_default() += time_of(piece);
        }
    }
    let mut inclusive = FxHashMap::<SpanRef, i64>::default();
    for (&SpanRef { part, span }, &time) in &own {
        for caller in case.origins(part).stack(span) {
            *inclusive.entry(SpanRef::new(part, caller)).or_default() += time;
        }
    }
    let major = inclusive.iter().filter(|&(_, &time)| time > whole / 2).map(|(&span, _)| span);
    let innermost = major.max_by_key(|span| case.origins(span.part).stack(span.span).count());
    let is_own_time = innermost.is_some_and(|span| own.get(&span).is_some_and(|&time| time > whole / 4));
    let marks_step = |span: &SpanRef| case.parts()[span.part].role_of(span.span) == Role::Step;
    let leader = longest_first(by_name).first().map(|&(name, _)| name);
    let is_of_leader = |piece: &&Piece| Some(piece.name) == leader;
    let is_untraced = pieces
        .iter()
        .find(is_of_leader)
        .is_none_or(|piece| piece.is_gap || piece.span.as_ref().is_some_and(marks_step));
    let text = match (innermost.filter(|span| !marks_step(span)), leader) {
        (Some(span), _) if is_own_time => case.stack_text(span),
        (Some(span), Some(name)) => {
            format!("{} > many calls, led by {}", case.stack_text(span), case.title(name))
        }
        (None, Some(name)) if !is_untraced && !is_own_time => {
            format!("many calls, led by {}", case.title(name))
        }
        _ => untraced_text(case, pieces),
    };
    (text, innermost.filter(|span| !marks_step(span)))
}

/// Names what comes after the longest piece, which is all that places it.
fn untraced_text(case: &Case, pieces: &[Piece]) -> String {
    let longest = (0..pieces.len()).max_by_key(|&position| pieces[position].time.length()).unwrap_or(0);
    let next = pieces.get(longest).filter(|piece| piece.is_gap).or(pieces.get(longest + 1));
    match next.and_then(|piece| piece.span) {
        Some(span) => format!("untraced code before {}", short_title(case.origins(span.part), span.span)),
        None => "untraced code".into(),
    }
}
