//! The tree's dependency columns and `critical_path.json`.
//!
//! With a Spy log they are legion_prof's: its path is the heaviest chain of running time, in which a parent comes
//! after its children. Otherwise they are ours, if a path is given.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Tree, is_response, times};
use crate::analysis::pieces::Phase;
use crate::link::tasks::Dependencies;
use crate::state::tasking::SpyLinkKind;
use crate::state::{Kind, Part, PartId, SpanId, SpanRef, TrackKind, numbered};

#[derive(Default)]
pub struct Relatives {
    pub before: BTreeSet<SpanRef>,
    pub after: BTreeSet<SpanRef>,
    pub children: BTreeSet<SpanRef>,
    pub parents: BTreeSet<SpanRef>,
}

#[derive(Default)]
pub struct Relations {
    pub of_span: BTreeMap<SpanRef, Relatives>,
    pub path: Vec<SpanRef>,
}

impl Relations {
    pub fn of(tree: &Tree, path: Option<&[SpanRef]>) -> Relations {
        let links = || tree.parts.iter().flat_map(|part| part.tasking.spy_links.rows());
        let mut relations = Relations::default();
        if links().any(|link| link.kind != SpyLinkKind::ParentToChild) {
            relations.add_from_spy(tree);
            relations.path = relations.heaviest_chain(tree);
        } else if let Some(path) = path {
            relations.add_from_events(tree);

            let mut seen = FxHashSet::default();
            relations.path = path
                .iter()
                .copied()
                .filter(|&span| is_on_processor(tree, span) && seen.insert(span))
                .collect();
        }
        relations
    }

    fn order(&mut self, first: SpanRef, second: SpanRef) {
        self.of_span.entry(first).or_default().after.insert(second);
        self.of_span.entry(second).or_default().before.insert(first);
    }

    fn adopt(&mut self, parent: SpanRef, child: SpanRef) {
        self.of_span.entry(parent).or_default().children.insert(child);
        self.of_span.entry(child).or_default().parents.insert(parent);
    }

    fn add_from_events(&mut self, tree: &Tree) {
        let tasks = tasks_by_operation(tree);
        let dependencies = Dependencies::of(tree.parts);
        for (&operation, &task) in &tasks {
            let Some(launch) = tree.launch(task) else { continue };
            let awaited = dependencies.awaited(&launch).and_then(|cause| cause.span);
            for cause in awaited
                .into_iter()
                .chain(dependencies.creator(&launch))
                .filter(|&cause| is_on_processor(tree, cause))
            {
                self.order(cause, task);
            }
            if let Some(&parent) = tree.operations.get(operation).parent.and_then(|parent| tasks.get(&parent))
            {
                self.adopt(parent, task);
            }
        }
    }

    fn add_from_spy(&mut self, tree: &Tree) {
        let tasks = tasks_by_operation(tree);
        // By kind, and by the end that a link leads to.
        let mut sources: FxHashMap<(SpyLinkKind, u64), Vec<u64>> = FxHashMap::default();
        for link in tree.parts.iter().flat_map(|part| part.tasking.spy_links.rows()) {
            sources.entry((link.kind, link.to)).or_default().push(link.from);
        }
        let sources = |kind: SpyLinkKind, to: u64| sources.get(&(kind, to)).into_iter().flatten().copied();
        let mut earlier: BTreeMap<SpanRef, BTreeSet<SpanRef>> = BTreeMap::new();
        for (&operation, &task) in &tasks {
            let events = reachable(sources(SpyLinkKind::EventToOperation, operation), |event| {
                sources(SpyLinkKind::EventToEvent, event)
            });
            let finished = events.into_iter().flat_map(|event| sources(SpyLinkKind::OperationToEvent, event));
            earlier.insert(
                task,
                finished
                    .filter_map(|other| tasks.get(&other).copied())
                    .filter(|&other| other != task)
                    .collect(),
            );

            let parents_of =
                |child| sources(SpyLinkKind::ParentToChild, child).filter(move |&parent| parent != child);
            // Operations that are no tasks, such as slices, are passed through.
            let ancestors = reachable(parents_of(operation), |above| {
                parents_of(above).take(if tasks.contains_key(&above) { 0 } else { usize::MAX })
            });
            for &parent in ancestors.iter().filter_map(|ancestor| tasks.get(ancestor)) {
                self.adopt(parent, task);
            }
        }
        for (&task, direct) in &earlier {
            let implied =
                reachable(direct.iter().flat_map(|other| earlier[other].iter().copied()), |other| {
                    earlier[&other].iter().copied()
                });
            for &other in direct.iter().filter(|other| !implied.contains(other)) {
                self.order(other, task);
            }
        }
        for (number, part) in numbered(tree.parts) {
            let is_helper = |&span: &SpanId| {
                matches!(part.kind_of(span), Kind::Meta | Kind::Mapper) && !is_response(part, span)
            };
            for helper in part.spans.ids().filter(is_helper).map(|span| SpanRef::new(number, span)) {
                let Some(&task) = tree.launch(helper).and_then(|launch| tasks.get(&launch.operation)) else {
                    continue;
                };
                let (_, helper_end) = times(tree.parts, helper);
                let (_, task_end) = times(tree.parts, task);
                if helper_end < task_end { self.order(helper, task) } else { self.order(task, helper) }
            }
        }
    }

    fn heaviest_chain(&self, tree: &Tree) -> Vec<SpanRef> {
        /// The heaviest chain that ends with a span. It leads through one predecessor and one child.
        struct Chain {
            weight: i64,
            through: [Option<SpanRef>; 2],
        }
        // A span that is still open has none yet.
        let mut chains: FxHashMap<SpanRef, Chain> = FxHashMap::default();
        let mut pending: Vec<(SpanRef, bool)> = self.of_span.keys().map(|&span| (span, false)).collect();
        let mut opened = FxHashSet::default();
        while let Some((span, is_ready)) = pending.pop() {
            let relatives = [&self.of_span[&span].before, &self.of_span[&span].children];
            if is_ready {
                let heaviest = relatives.map(|spans| {
                    spans.iter().filter_map(|other| Some((chains.get(other)?.weight, *other))).max()
                });
                let mut weight =
                    heaviest.iter().flatten().fold(0i64, |sum, &(weight, _)| sum.saturating_add(weight));
                tree.pieces[span.part].for_each(span.span, |phase, start, end| {
                    weight = weight.saturating_add(if phase == Phase::Running { end - start } else { 0 });
                });
                chains.insert(
                    span,
                    Chain { weight, through: heaviest.map(|best| best.map(|(_, other)| other)) },
                );
            } else if opened.insert(span) {
                pending.push((span, true));
                pending.extend(relatives.into_iter().flatten().map(|&other| (other, false)));
            }
        }
        let mut chain = Vec::new();
        let mut pending =
            Vec::from_iter(chains.keys().copied().max_by_key(|span| (chains[span].weight, *span)));
        while let Some(span) = pending.pop().filter(|_| chain.len() < 2 * chains.len()) {
            chain.push(span);
            pending.extend(chains[&span].through.into_iter().flatten());
        }
        chain.reverse();
        chain
    }
}

fn is_on_processor(tree: &Tree, span: SpanRef) -> bool {
    let (part, row) = span.in_parts(tree.parts);
    part.tracks.kind[part.tracks.containing(row)] == TrackKind::Processor
}

fn tasks_by_operation(tree: &Tree) -> BTreeMap<u64, SpanRef> {
    let of_part = |(number, part): (PartId, &Part)| {
        let tasks = part
            .tasking
            .launches
            .rows()
            .filter(|launch| matches!(part.kind_of(launch.span), Kind::Task | Kind::Overlay));
        tasks.map(|launch| (launch.operation, SpanRef::new(number, launch.span))).collect::<Vec<_>>()
    };
    numbered(tree.parts).flat_map(of_part).collect()
}

/// `starts`, and everything that `next` leads to from them.
fn reachable<T: Copy + Eq + std::hash::Hash, I: Iterator<Item = T>>(
    starts: impl Iterator<Item = T>,
    next: impl Fn(T) -> I,
) -> FxHashSet<T> {
    let mut found = FxHashSet::default();
    let mut pending = Vec::from_iter(starts);
    while let Some(item) = pending.pop() {
        if found.insert(item) {
            pending.extend(next(item));
        }
    }
    found
}
