//! The critical path: what a run was waiting for, from its last work back to its first.
//!
//! `lanes` and `moments` cut threads, streams and tasks into moments. `wiring` and `tasks` join those by the run's
//! links. `graph` walks back through the last arrivals, `walk` says what each stretch was, and `replay` runs what-ifs.

mod gaps;
mod graph;
mod lanes;
mod moments;
mod replay;
mod result;
mod tasks;
mod walk;
mod wiring;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use gaps::lacks_dependencies;
use replay::SCENARIOS;
pub use result::{CriticalPath, NameId, Options, PathTrackId, Reason, Row, Step, WhatIf};

use crate::link::State;
use crate::state::{IdVec, Locator, Part, one_by_one};
use crate::{Error, Result};

pub fn critical_path(state: &State, options: &Options) -> Result<CriticalPath> {
    // Dependencies reach outside a window, so the graph is of the whole run and only the walk is windowed.
    let parts = state.without_window().all_parts()?;
    check_names(&parts, state, options)?;

    let has_tasks = parts.iter().any(|part| part.tasking.has_tasks());
    let (tasks, lanes) =
        rayon::join(|| has_tasks.then(|| tasks::Tasks::of(&parts)), || lanes::Lanes::of(&parts));
    let mut wiring = wiring::Wiring::new(&lanes);
    wiring.add_edges();
    if let Some(tasks) = tasks {
        tasks.add_to(&mut wiring);
    }
    let links_ranks = wiring.add_links(state.links(), &Locator::of(&parts));
    let walker = walk::Walker::new(&lanes, wiring.finish());
    let route = walker.route(state.window());
    let window = route.window;
    let ((steps, tracks), mut names) = rayon::join(|| walker.steps(&route), || walker.names(window));

    let mut reasons: BTreeMap<Reason, i64> = Reason::ALL.iter().map(|&reason| (reason, 0)).collect();
    for step in &steps {
        names[step.name()].on_path_ns += step.end_ns - step.start_ns;
        *reasons.entry(step.reason).or_default() += step.end_ns - step.start_ns;
    }
    let mut order =
        Vec::from_iter(names.ids().filter(|&name| names[name].on_path_ns > 0 && !names[name].is_hidden));
    order.sort_by_key(|&name| (Reverse(names[name].on_path_ns), &names[name].name));
    let predicted_ns = predict(&walker, &route, &order, &mut names, options);

    let clock_offsets = state.links().clock_offsets.clone();
    let found = gaps::Found { parts: &parts, links_ranks, clock_offsets: &clock_offsets, steps: &steps };
    Ok(CriticalPath {
        unit: state.unit(),
        start_ns: window.from,
        end_ns: window.to,
        predicted_ns,
        what_ifs: options.what_ifs.clone(),
        notes: gaps::notes(found),
        clock_offsets,
        reasons,
        rows: order.into_iter().map(|name| names[name].clone()).collect(),
        steps,
        subject: None,
        others: Vec::new(),
        has_several_ranks: parts.iter().map(|part| part.header.processes.len()).sum::<usize>() > 1,
        names,
        tracks,
    })
}

fn check_names(parts: &[Part], state: &State, options: &Options) -> Result<()> {
    let has_label = |test: &dyn Fn(&str, &str) -> bool| {
        one_by_one(parts).any(|part| {
            part.labels.rows().any(|label| test(part.string(label.name), part.string(label.domain)))
        })
    };
    if let Some(asked) =
        options.what_ifs.iter().find(|asked| !has_label(&|name, domain| asked.means(name, domain)))
    {
        return Err(Error::no_such_span("--what-if", &asked.name));
    }
    match state.vocabulary().collectives.iter().find(|&asked| !has_label(&|name, _| asked == name)) {
        Some(asked) => Err(Error::no_such_span("--collective", asked)),
        None => Ok(()),
    }
}

/// Fills in the gains of the first names in `order`, and returns the length under the what-ifs.
fn predict(
    walker: &walk::Walker,
    route: &walk::Route,
    order: &[NameId],
    names: &mut IdVec<NameId, Row>,
    options: &Options,
) -> Option<i64> {
    if !options.has_gains && options.what_ifs.is_empty() {
        return None;
    }
    // The last scenario is the one that was asked for. In each of the others, one of the top names is free.
    let of_spans = order.iter().copied().filter(|&name| options.has_gains && names[name].kind.is_some());
    let top = Vec::from_iter(of_spans.take(SCENARIOS - 1));
    let lengths = walker.replay(route, |name| {
        let asked =
            options.what_ifs.iter().filter(|asked| asked.means(&names[name].name, &names[name].domain));
        let mut factors = std::array::from_fn(|scenario| f64::from(top.get(scenario) != Some(&name)));
        factors[SCENARIOS - 1] = asked.map(|asked| asked.factor).product();
        factors
    });
    for (name, length) in top.into_iter().zip(lengths) {
        names[name].gain_ns = Some(route.window.to - route.window.from - length);
    }
    (!options.what_ifs.is_empty()).then_some(lengths[SCENARIOS - 1])
}
