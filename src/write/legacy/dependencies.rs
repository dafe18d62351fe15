//! The tree's dependency columns and `critical_path.json`.
//!
//! With a Spy log they are legion_prof's: its path is the heaviest chain of running time, in which a parent comes
//! after its children. Otherwise they are ours, if a path is given.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Tree;
use super::tracks::is_response;
use crate::analysis::events::{Dependencies, SpanRef};
use crate::analysis::pieces::Phase;
use crate::state::tasking::SpyLinkKind;
use crate::state::{Kind, TrackKind};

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
        let links = || tree.parts.iter().flat_map(|part| part.spy_links.rows());
        let mut relations = Relations::default();
        if links().any(|link| link.kind != SpyLinkKind::ParentToChild as u8) {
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
            tree.operations
                .get(operation)
                .parent
                .and_then(|parent| tasks.get(&parent))
                .inspect(|&&parent| self.adopt(parent, task));
        }
    }

    fn add_from_spy(&mut self, tree: &Tree) {
        let tasks = tasks_by_operation(tree);
        // By kind, and by the end that a link leads to.
        let mut sources: FxHashMap<(u8, u64), Vec<u64>> = FxHashMap::default();
        for link in tree.parts.iter().flat_map(|part| part.spy_links.rows()) {
            sources.entry((link.kind, link.to)).or_default().push(link.from);
        }
        let sources =
            |kind: SpyLinkKind, to: u64| sources.get(&(kind as u8, to)).into_iter().flatten().copied();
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
            ancestors
                .iter()
                .filter_map(|ancestor| tasks.get(ancestor))
                .for_each(|&parent| self.adopt(parent, task));
        }
        for (&task, direct) in &earlier {
            let implied =
                reachable(direct.iter().flat_map(|other| earlier[other].iter().copied()), |other| {
                    earlier[&other].iter().copied()
                });
            direct.iter().filter(|other| !implied.contains(other)).for_each(|&other| self.order(other, task));
        }
        for (number, part) in tree.parts.iter().enumerate() {
            let is_helper = |&span: &usize| {
                matches!(part.kind_of(span), Kind::Meta | Kind::Mapper) && !is_response(part, span)
            };
            for helper in (0..part.spans.len()).filter(is_helper).map(|span| SpanRef::new(number, span)) {
                let Some(&task) = tree.launch(helper).and_then(|launch| tasks.get(&launch.operation)) else {
                    continue;
                };
                let [helper_end, task_end] =
                    [helper, task].map(|span| super::tracks::times(tree.parts, span).1);
                if helper_end < task_end { self.order(helper, task) } else { self.order(task, helper) }
            }
        }
    }

    fn heaviest_chain(&self, tree: &Tree) -> Vec<SpanRef> {
        // Each span's score, best predecessor and best child. A span that is still open scores nothing.
        let mut scores: FxHashMap<SpanRef, (i64, [Option<SpanRef>; 2])> = FxHashMap::default();
        let mut pending: Vec<(SpanRef, bool)> = self.of_span.keys().map(|&span| (span, false)).collect();
        let mut opened = FxHashSet::default();
        while let Some((span, is_ready)) = pending.pop() {
            let relatives = [&self.of_span[&span].before, &self.of_span[&span].children];
            if is_ready {
                let best = relatives
                    .map(|spans| spans.iter().filter_map(|other| Some((scores.get(other)?.0, *other))).max());
                let mut score = best.iter().flatten().fold(0i64, |sum, best| sum.saturating_add(best.0));
                tree.pieces[span.part as usize].for_each(span.span as usize, |phase, start, end| {
                    score = score.saturating_add(if phase == Phase::Running { end - start } else { 0 });
                });
                scores.insert(span, (score, best.map(|best| best.map(|best| best.1))));
            } else if opened.insert(span) {
                pending.push((span, true));
                pending.extend(relatives.into_iter().flatten().map(|&other| (other, false)));
            }
        }
        let mut chain = Vec::new();
        let mut pending =
            Vec::from_iter(scores.iter().map(|(&span, score)| (score.0, span)).max().map(|top| top.1));
        while let Some(span) = pending.pop().filter(|_| chain.len() < 2 * scores.len()) {
            chain.push(span);
            pending.extend(scores[&span].1.into_iter().flatten());
        }
        chain.reverse();
        chain
    }
}

fn is_on_processor(tree: &Tree, span: SpanRef) -> bool {
    let (part, row) = span.in_parts(tree.parts);
    part.tracks.kind[part.tracks.containing(row)] == TrackKind::Processor as u8
}

fn tasks_by_operation(tree: &Tree) -> BTreeMap<u64, SpanRef> {
    let of_part = |(number, part): (usize, &crate::state::Part)| {
        let tasks = part
            .launches
            .rows()
            .filter(|launch| matches!(part.kind_of(launch.span as usize), Kind::Task | Kind::Overlay));
        tasks.map(|launch| (launch.operation, SpanRef::new(number, launch.span as usize))).collect::<Vec<_>>()
    };
    tree.parts.iter().enumerate().flat_map(of_part).collect()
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
