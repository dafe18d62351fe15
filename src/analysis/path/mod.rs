//! The critical path: what a run was waiting for, from its last work back to its first.
//!
//! `lanes`, `stalls` and `moments` cut threads, streams and tasks into moments. `wiring`, `ranks` and `tasks` join those by the run's
//! links, into a `network` that serves every window. `graph` walks back through the last arrivals, `walk` says what each
//! stretch was, and `steps`, `tally` and `fold` sum those up. `what_if` changes the delays, and `replay` runs the graph with those.
//! `study` opens all that to `explain`.

mod bounds;
mod ending;
mod fold;
mod foreground;
mod gaps;
mod graph;
mod lanes;
mod moments;
mod names;
mod network;
mod origins;
mod producers;
mod ranks;
mod replay;
mod result;
mod stalls;
mod steps;
mod study;
mod tally;
mod tasks;
mod walk;
mod what_if;
mod wiring;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub use gaps::{UNLINKED_RANKS, hides_bounds, is_doubtful, tells_bounds, tells_of_unknown_time};
use graph::NodeId;
use names::Names;
use network::Network;
use replay::Schedule;
pub use result::{
    CriticalPath, Detail, Line, NameId, Options, Origin, PathTrackId, Prediction, Reason, Row, Step, WhatIf,
};
use steps::Walked;
pub use study::{Gain, Piece, Scaling, Study};
use tally::Tally;
use walk::{Route, Walker};
use what_if::{ASKED, Changes, Doubts, ELASTIC, PINNED, Replay};

use super::bound::Bounds;
use crate::link::{Ending, State};
use crate::meaning::{Profiler, answers_to, is_abridged, is_called, title};
use crate::state::tables::Label;
use crate::state::{IdVec, Part, Window, one_by_one};
use crate::{Error, Result, memory};

/// The network of fewer spans is built about as quickly as it is read back.
const FEWEST_SPANS_KEPT: usize = 20_000;

pub fn critical_path(state: &State, options: &Options) -> Result<CriticalPath> {
    let prepare = |parts: &[Part]| {
        let last =
            options.to_span.as_ref().map(|span| state.find_span("--to-span", span, parts)).transpose()?;
        Ok((scaled_names(parts, options)?, last))
    };
    with_walker(state, prepare, |mut walker, names, (scaled, last)| {
        let route = match last {
            Some(last) => walker.route_to(last, state.window()),
            None => walker.route(state.window()),
        };
        let (mut path, _) = follow(state, &walker, &route, &names, options, &scaled);
        path.subject = last.map(|last| {
            let (part, span) = last.in_parts(walker.parts);
            let name = title(part.name_of(span), "", None);
            format!("what led to the end of {name} on rank {}", part.rank_of_span(span))
        });
        origins::add_origins(&mut path, walker.parts);
        Ok(path)
    })
}

/// `None` if no window is selected.
pub fn ending(state: &State) -> Result<Option<Ending>> {
    let of_window = |window| with_walker(state, |_| Ok(()), |mut walker, _, ()| Ok(walker.ending(window)));
    state.window().map(of_window).transpose()
}

/// `choose` picks the window once the parts are loaded, and gives whatever else `examine` needs of that.
pub fn study<Chosen: Send, Found: Send>(
    state: &State,
    choose: impl FnOnce(&[Part]) -> Result<(Option<Window>, Chosen)>,
    examine: impl FnOnce(&Study, Chosen) -> Result<Found> + Send,
) -> Result<Found> {
    with_walker(state, choose, |mut walker, names, (window, chosen)| {
        let route = walker.route(window);
        let options = Options { has_bounds: true, ..Options::default() };
        let (path, is_on_path) = follow(state, &walker, &route, &names, &options, &[]);
        examine(&Study::new(walker, route, names, path, is_on_path), chosen)
    })
}

/// `prepare` comes before the graph is built, so that a mistake in a request costs no time.
fn with_walker<Prepared: Send, Found: Send>(
    state: &State,
    prepare: impl FnOnce(&[Part]) -> Result<Prepared>,
    walk: impl FnOnce(Walker, Names, Prepared) -> Result<Found> + Send,
) -> Result<Found> {
    memory::allow_for_searches();
    // Dependencies reach outside a window, so the graph is of the whole run and only the walk is windowed.
    let recall = || Network::load(&state.shelf()?.recall()?.columns().ok()?).ok();
    let (parts, kept) = rayon::join(|| state.without_window().all_parts(), recall);
    let parts = parts?;
    let prepared = prepare(&parts)?;
    let names = Names::of(&parts);
    let is_new = kept.is_none();
    let network = kept.map_or_else(|| Network::build(state, &parts, &names), Ok)?;
    crate::workers::check_interrupt()?;
    let to_keep = state
        .shelf()
        .filter(|_| is_new && network.spans.len() >= FEWEST_SPANS_KEPT)
        .zip(Some(network.clone()));
    let walk = || walk(Walker::new(&parts, network), names, prepared);
    rayon::join(walk, || to_keep.map(|(shelf, network)| shelf.keep(network))).0
}

/// Also tells which nodes are on the path.
fn follow(
    state: &State,
    walker: &Walker,
    route: &Route,
    names: &Names,
    options: &Options,
    scaled: &[WhatIf],
) -> (CriticalPath, IdVec<NodeId, bool>) {
    let parts = walker.parts;
    let window = route.window;
    let outline = &walker.run.outline;
    let needs_replay = options.has_gains || !scaled.is_empty();
    let schedule = || needs_replay.then(|| Schedule::of(&walker.run.graph, window, &route.ends));
    let mut tally = Tally::new(&names.rows, window, options.detail);
    let (Walked { tracks, is_on_path, unknown }, (schedule, totals)) = rayon::join(
        || walker.walk(route, |step, rank| tally.add_earlier(step, rank)),
        || rayon::join(schedule, || names.totals(parts, window)),
    );

    let mut names = names.rows.clone();
    for (row, &time) in names.iter_mut().zip(&tally.by_name) {
        row.on_path_ns = time;
    }
    for &name in &outline.working_names {
        names[name].total_ns = Some(totals[name]);
    }
    let mut reasons: BTreeMap<Reason, i64> = Reason::ALL.iter().copied().zip(tally.by_reason).collect();
    let unrecorded_ns = reasons.remove(&Reason::Unrecorded).unwrap_or(0);
    names[NameId::from(Reason::Unrecorded)].is_hidden = true;
    let mut order =
        Vec::from_iter(names.ids().filter(|&name| names[name].on_path_ns > 0 && !names[name].is_hidden));
    order.sort_by_key(|&name| (Reverse(names[name].on_path_ns), &names[name].name));
    let is_lossy = parts.iter().any(|part| part.header.has_unsure_links());
    let prediction = schedule.and_then(|schedule| {
        let replay = Replay { route, schedule };
        let prediction =
            predict(walker, replay, &is_on_path, &order, &mut names, options.has_gains && !is_lossy, scaled)?;
        // What was lost may keep the run as long as it is.
        let unchanged = if is_lossy { window.length() } else { prediction.predicted_ns };
        Some(Prediction {
            predicted_low_ns: prediction.predicted_low_ns.min(unchanged),
            predicted_high_ns: prediction.predicted_high_ns.max(unchanged),
            ..prediction
        })
    });

    let found = gaps::Found {
        length_ns: window.length(),
        first_step: tally.earliest,
        unknown,
        scales_a_wait: scaled.iter().any(|asked| is_wait(parts, asked)),
    };
    let profiler = parts.first().map_or(Profiler::Other, |part| Profiler::of(&part.header));
    let mut steps = tally.steps.unwrap_or_default();
    steps.reverse();
    let path = CriticalPath {
        unit: state.unit(),
        start_ns: window.from,
        end_ns: window.to,
        unrecorded_ns,
        prediction,
        what_ifs: options.what_ifs.clone(),
        notes: outline.facts.notes(profiler, found),
        clock_offsets: outline.facts.clock_offsets.clone(),
        reasons,
        rows: order.into_iter().map(|name| names[name].clone()).collect(),
        totals: tally.totals,
        steps,
        lines: tally.folder.map(|folder| folder.finish(&tracks)).unwrap_or_default(),
        bounds: if options.has_bounds { walker.bounds(route) } else { Bounds::default() },
        subject: None,
        others: Vec::new(),
        has_several_ranks: parts.iter().map(|part| part.header.processes.len()).sum::<usize>() > 1,
        names,
        tracks,
        origins: Vec::new(),
        origin_texts: Vec::new(),
    };
    (path, is_on_path)
}

/// The what-ifs under the names that the run has. A shortened name serves if nothing has just that name.
fn scaled_names(parts: &[Part], options: &Options) -> Result<Vec<WhatIf>> {
    let mut scaled = Vec::new();
    for asked in &options.what_ifs {
        let is_there = one_by_one(parts).any(|part| {
            part.labels.rows().any(|label| asked.means(part.string(label.name), part.string(label.domain)))
        });
        if is_there {
            scaled.push(asked.clone());
            continue;
        }
        let mut names = BTreeSet::new();
        for part in one_by_one(parts) {
            let is_meant = |label: &Label| {
                let name = part.string(label.name);
                answers_to(name, part.string(label.domain), label.kind, &asked.name)
                    || name.contains('(') && is_called(name, &asked.name)
            };
            names.extend(part.labels.rows().filter(is_meant).map(|label| part.string(label.name)));
        }
        if names.is_empty() {
            return Err(Error::no_such_span("--what-if", &asked.name));
        }
        if let (true, [first, second, ..]) = (is_abridged(&asked.name), &Vec::from_iter(&names)[..]) {
            let [first, second] = [first, second].map(|name| title(name, "", None));
            return Err(Error::usage(format!("--what-if: `{}` fits several names", asked.name))
                .help(format!("give more of the name, to tell `{first}` from `{second}`")));
        }
        scaled.extend(names.into_iter().map(|name| WhatIf { name: name.into(), factor: asked.factor }));
    }
    Ok(scaled)
}

/// Whether all spans of the name are waits, whose time counts for other names.
fn is_wait(parts: &[Part], asked: &WhatIf) -> bool {
    one_by_one(parts).all(|part| {
        let labels = part.labels.rows().zip(&*part.meanings);
        let mut named =
            labels.filter(|(label, _)| asked.means(part.string(label.name), part.string(label.domain)));
        named.all(|(_, meaning)| meaning.role.counts_for_caller())
    })
}

/// Fills in the gains of the first names in `order`, and returns the length under the what-ifs.
fn predict(
    walker: &Walker,
    replay: Replay,
    is_on_path: &IdVec<NodeId, bool>,
    order: &[NameId],
    names: &mut IdVec<NameId, Row>,
    has_gains: bool,
    what_ifs: &[WhatIf],
) -> Option<Prediction> {
    let window = replay.route.window;
    // The last scenarios are the one that was asked for. In each of the others, one of the top names is free.
    let of_spans = order.iter().copied().filter(|&name| has_gains && names[name].kind.is_some());
    let top = Vec::from_iter(of_spans.take(ASKED));
    let factors_of = |name: NameId| {
        let asked = what_ifs.iter().filter(|asked| asked.means(&names[name].name, &names[name].domain));
        let mut factors = std::array::from_fn(|scenario| f64::from(top.get(scenario) != Some(&name)));
        factors[ASKED..].fill(asked.map(|asked| asked.factor).product());
        factors
    };
    let doubts = Doubts { elastic: 1 << ELASTIC, pinned: 1 << PINNED };
    let open_names = walker.run.outline.open_names.iter().copied();
    let open_names = open_names.chain([Reason::Unexplained.into(), Reason::Communication.into()]);
    let changes = Changes::new(walker, is_on_path, doubts, names.ids().map(factors_of), |_| true)
        .with_open(open_names.map(|name| (name, factors_of(name))));
    let lengths = walker.replay(replay, &changes, |_, stretch| walker.name_of(stretch), |_| 0);
    for (name, length) in top.into_iter().zip(lengths) {
        names[name].gain_ns = Some(window.to - window.from - length);
    }
    let [asked, elastic, pinned] = [ASKED, ELASTIC, PINNED].map(|scenario| lengths[scenario]);
    (!what_ifs.is_empty()).then_some(Prediction {
        predicted_ns: asked,
        predicted_low_ns: asked.min(elastic).min(pinned),
        predicted_high_ns: asked.max(elastic).max(pinned),
    })
}
