//! Dependencies between host calls and device work, for every format that has correlation ids.

use rayon::prelude::*;

use crate::state::EdgeKind;
use crate::state::builder::{Anchor, Builder, NewEdge, SpanId};

/// An id that joins a host call to what it caused. Ids repeat between processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Correlation {
    pub process: u32,
    pub id: i64,
}

/// Host calls, findable by correlation.
pub struct Calls(Vec<(Correlation, SpanId)>);

impl Calls {
    pub fn new(mut calls: Vec<(Correlation, SpanId)>) -> Self {
        calls.par_sort_by_key(|call| call.0);
        Calls(calls)
    }

    pub fn all_with(&self, correlation: Correlation) -> impl Iterator<Item = SpanId> {
        let first = self.0.partition_point(|call| call.0 < correlation);
        self.0[first..].iter().take_while(move |call| call.0 == correlation).map(|call| call.1)
    }

    /// The call behind something that began at `time`. Of several with one id, as in traces that were
    /// merged, it is the last to start before then.
    pub fn cause(&self, builder: &Builder, correlation: Correlation, time: i64) -> Option<SpanId> {
        self.all_with(correlation).min_by_key(|&call| {
            let start = builder.spans[call as usize].start;
            (start > time, start.abs_diff(time))
        })
    }

    /// Adds an edge to each piece of `work` from the call that launched it.
    pub fn link_launches(&self, builder: &mut Builder, work: &[(Correlation, SpanId)]) {
        let launches: Vec<_> = work
            .par_iter()
            .filter_map(|&(correlation, span)| {
                let call = self.cause(builder, correlation, builder.spans[span as usize].start)?;
                Some(NewEdge::new(EdgeKind::Launch, Anchor::StartOf(call), Anchor::StartOf(span)))
            })
            .collect();
        builder.edges.extend(launches);
    }
}
