//! Puts each piece of the run down to a topic.

use rustc_hash::FxHashSet;

use super::case::Case;
use super::kernels::Kernels;
use super::launches::Launches;
use super::straggler::Excess;
use super::topics::{Cause, Topic, longest_first};
use crate::Result;
use crate::analysis::bound::Bound;
use crate::analysis::origins::gpu_work;
use crate::analysis::path::{NameId, Piece, Reason};
use crate::meaning::{allocates, is_pageable};
use crate::state::args::Args;
use crate::state::{IdVec, Kind, Role, SpanId, SpanRef, numbered};

/// Smaller copies carry results, such as a loss. What they cost is the wait for the device, which pinning does not end.
const FEWEST_PAGEABLE_BYTES: u64 = 64 << 10;

/// Without a GPU, so many names may be findings, if each has so many percent of the path.
const MOST_HOT_SPOTS: usize = 3;
const HOT_PERCENT: i64 = 10;

pub struct Causes<'a, 'run> {
    case: &'a Case<'run>,
    pub excess: Option<Excess>,
    pub kernels: &'a Kernels,
    pub launches: Launches,
    /// The copies from or to pageable memory, and their calls.
    pub pageable: FxHashSet<SpanRef>,
    allocates: IdVec<NameId, bool>,
    /// The spans that compile, and all that those call.
    compiling: FxHashSet<SpanRef>,
    hot_spots: Vec<NameId>,
}

impl<'a, 'run> Causes<'a, 'run> {
    pub fn new(case: &'a Case<'run>, excess: Option<Excess>, kernels: &'a Kernels) -> Result<Self> {
        let names = &case.study.path.names;
        let is_hot = |&name: &NameId| {
            let row = &names[name];
            row.on_path_ns / HOT_PERCENT >= case.length() / 100
                && !excess.as_ref().is_some_and(|excess| excess.has(name))
                && matches!(row.kind, Some(Kind::Op | Kind::Range | Kind::Task | Kind::Api | Kind::Partition))
        };
        let hot = longest_first(names.ids().filter(is_hot).map(|name| (name, names[name].on_path_ns)));
        Ok(Causes {
            case,
            excess,
            kernels,
            launches: Launches::of(case),
            pageable: pageable_copies(case)?,
            allocates: names.iter().map(|row| row.kind == Some(Kind::Api) && allocates(&row.name)).collect(),
            compiling: compiling_spans(case),
            hot_spots: hot.into_iter().take(MOST_HOT_SPOTS).map(|(name, _)| name).collect(),
        })
    }

    #[inline]
    pub fn of(&self, piece: &Piece) -> Option<Cause> {
        if let Some(percent) = self.excess.as_ref().and_then(|excess| excess.percent_left(self.case, piece)) {
            return Some((Topic::Straggler, percent));
        }
        let is_pageable = || piece.span.is_some_and(|span| !piece.is_gap && self.pageable.contains(&span));
        let topic = match piece.bound {
            Bound::Unknown => return None,
            Bound::Device => return self.kernels.cause_of(self.case, piece),
            Bound::Input => Topic::Input,
            Bound::Runtime => Topic::Runtime,
            Bound::Communication => Topic::Communication,
            Bound::Copy | Bound::Host if is_pageable() => Topic::PageableCopies,
            Bound::Copy => Topic::Copies,
            Bound::Host if !piece.is_gap && piece.span.is_some_and(|span| self.compiling.contains(&span)) => {
                Topic::Compilation
            }
            Bound::Host if self.allocates[piece.name] => Topic::Allocation,
            Bound::Host if self.launches.are_any() => match piece.span {
                Some(span) if self.launches.are_dense(self.case.rank_of(span), piece.time) => Topic::Launches,
                _ => Topic::HostCode,
            },
            Bound::Host if self.is_untraced(piece) => Topic::Untraced,
            Bound::Host => Topic::HotSpot(*self.hot_spots.iter().find(|&&name| name == piece.name)?),
        };
        Some((topic, 0))
    }

    fn is_untraced(&self, piece: &Piece) -> bool {
        let marks_step = |span: SpanRef| self.case.parts()[span.part].role_of(span.span) == Role::Step;
        piece.reason == Reason::Unexplained || !piece.is_gap && piece.span.is_some_and(marks_step)
    }
}

fn compiling_spans(case: &Case) -> FxHashSet<SpanRef> {
    let mut found = FxHashSet::default();
    for (id, part) in numbered(case.parts()).filter(|(_, part)| part.meanings.iter().any(|it| it.compiles)) {
        // A parent comes before its children.
        for span in part.spans.ids() {
            let is_called =
                part.spans.parent(span).is_some_and(|parent| found.contains(&SpanRef::new(id, parent)));
            if is_called || part.meaning_of(span).compiles {
                found.insert(SpanRef::new(id, span));
            }
        }
    }
    found
}

fn pageable_copies(case: &Case) -> Result<FxHashSet<SpanRef>> {
    let mut found = FxHashSet::default();
    for (id, part) in numbered(case.parts()) {
        let is_large = |&copy: &SpanId| {
            part.kind_of(copy) == Kind::Copy && !(1..FEWEST_PAGEABLE_BYTES).contains(&part.spans.bytes[copy])
        };
        let copies = Vec::from_iter(gpu_work(part).filter(is_large));
        let args = Args::fetch(part, copies.iter().map(|&copy| part.spans.args[copy]))?;
        let is_one = |&copy: &SpanId| is_pageable(part.name_of(copy), args.record(part.spans.args[copy]));
        let own = FxHashSet::from_iter(copies.iter().copied().filter(is_one));
        let calls = part.launched_work().filter(|(_, work)| own.contains(work)).map(|(call, _)| call);
        found.extend(own.iter().copied().chain(calls).map(|span| SpanRef::new(id, span)));
    }
    Ok(found)
}
