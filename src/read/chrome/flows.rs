//! Edges, from correlation ids and from both versions of flow events.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::batch::{LAUNCH_FLOWS, Mark};
use super::collect::Trace;
use super::dialect::Dialect;
use super::layout::Layout;
use crate::read::correlation::{Calls, Correlation};
use crate::state::args::NO_ARGS;
use crate::state::builder::{Anchor, Builder, LabelId, NewEdge, SpanId, SyncRecord};
use crate::state::notes::NoteKind;
use crate::state::{EdgeKind, Kind};

const UNPAIRED_FLOW: NoteKind =
    NoteKind::detail("unpaired-flow", "flow events without a partner were skipped");

pub fn link(trace: &Trace, dialect: Dialect, layout: &mut Layout, builder: &mut Builder) {
    let calls = link_correlations(trace, dialect, builder);
    let is_launch =
        |flow: &Mark| dialect == Dialect::Kineto && LAUNCH_FLOWS.contains(&&*trace.site(flow.site).category);
    let is_linked =
        |flow: &Mark| calls.all_with(Correlation { process: 0, id: flow.id as i64 }).next().is_some();
    let mut flows: Vec<&Mark> =
        trace.flows.iter().filter(|flow| !(is_launch(flow) && is_linked(flow))).collect();
    flows.par_sort_by_key(|flow| (flow.id, flow.site, flow.time, flow.phase != b's', flow.phase == b'f'));
    for chain in flows.chunk_by_mut(|a, b| (a.id, a.site) == (b.id, b.site)) {
        let kind = match dialect {
            Dialect::Export => EdgeKind::from_name(&trace.site(chain[0].site).category).unwrap_or_default(),
            _ if is_launch(chain[0]) => EdgeKind::Launch,
            _ => EdgeKind::Flow,
        };
        let is_named = kind == EdgeKind::Flow && trace.site(chain[0].site).name != kind.as_str();
        let label = is_named.then(|| layout.label(chain[0].site, builder));
        let known = builder.edges.len();
        link_chain(chain, kind, label, layout, builder);
        let is_inferred =
            dialect == Dialect::Export && trace.site(chain[0].site).name.ends_with("(inferred)");
        builder.edges[known..].iter_mut().for_each(|edge| edge.is_inferred = is_inferred);
    }
    link_bindings(trace, builder);
}

/// Correlation ids are preferred to launch flows, which some traces lack.
fn link_correlations(trace: &Trace, dialect: Dialect, builder: &mut Builder) -> Calls {
    let mut calls = Vec::new();
    let mut work = Vec::new();
    for &(span, id) in trace.correlations.iter().filter(|_| dialect == Dialect::Kineto) {
        match builder.label_kind(builder.spans[span as usize].label) {
            Kind::Api => calls.push((Correlation { process: 0, id }, span)),
            Kind::Kernel | Kind::Copy | Kind::Overlay => work.push((Correlation { process: 0, id }, span)),
            _ => {}
        }
    }
    let calls = Calls::new(calls);
    calls.link_launches(builder, &work);
    let spans = &builder.spans;
    let call_of = |id: i64, overlay: SpanId| {
        calls.cause(builder, Correlation { process: 0, id }, spans[overlay as usize].start)
    };
    let event_waits: FxHashMap<SpanId, (i64, i64)> = trace.event_waits.iter().copied().collect();
    let overlays =
        work.iter().filter(|&&(_, span)| builder.label_kind(spans[span as usize].label) == Kind::Overlay);
    let records = overlays.filter_map(|&(correlation, overlay)| {
        let (event_stream, event_call) = event_waits
            .get(&overlay)
            .map_or((None, None), |&(stream, id)| (Some(stream), call_of(id, overlay)));
        Some(SyncRecord { call: call_of(correlation.id, overlay)?, overlay, event_stream, event_call })
    });
    builder.sync_records = (dialect == Dialect::Kineto).then_some(records.collect());
    calls
}

/// `chain` holds the events of one id in time order. An id may be used again after its flow has ended.
fn link_chain(
    chain: &mut [&Mark],
    kind: EdgeKind,
    label: Option<LabelId>,
    layout: &Layout,
    builder: &mut Builder,
) {
    // With skewed clocks, a flow may arrive before it starts.
    if chain.iter().filter(|flow| flow.phase == b's').count() == 1 {
        chain.sort_by_key(|flow| flow.phase != b's');
    }
    let anchor = |flow: &Mark| {
        if let Some(&span) = flow.link.checked_sub(1).and_then(|number| layout.numbered.get(&number.into())) {
            return Some(Anchor::At(span, flow.time));
        }
        let track = layout.main_track(flow.thread)?;
        let binds_to_next = flow.phase == b'f' && !flow.binds_to_enclosing;
        Some(if binds_to_next { Anchor::Next(track, flow.time) } else { Anchor::Enclosing(track, flow.time) })
    };
    let mut unpaired = chain.len();
    let mut last_linked = None;
    for (position, pair) in chain.windows(2).enumerate() {
        if pair[0].phase != b'f'
            && pair[1].phase != b's'
            && let (Some(from), Some(to)) = (anchor(pair[0]), anchor(pair[1]))
        {
            let args = if pair[0].args == NO_ARGS { pair[1].args } else { pair[0].args };
            builder.edges.push(NewEdge { label, args, ..NewEdge::new(kind, from, to) });
            unpaired -= if last_linked == Some(position) { 1 } else { 2 };
            last_linked = Some(position + 1);
        }
    }
    builder.notes.add_many(&UNPAIRED_FLOW, unpaired as u64, String::new);
}

fn link_bindings(trace: &Trace, builder: &mut Builder) {
    let mut bindings: Vec<_> = trace.bindings.iter().collect();
    bindings.sort_by_key(|binding| (builder.spans[binding.span as usize].start, binding.flows_in));
    let mut sources = FxHashMap::default();
    for binding in bindings {
        match sources.get(&binding.id) {
            _ if !binding.flows_in => {}
            Some(&source) => builder.edges.push(NewEdge::new(
                EdgeKind::Flow,
                Anchor::StartOf(source),
                Anchor::StartOf(binding.span),
            )),
            None => builder.notes.add(&UNPAIRED_FLOW, String::new),
        }
        if binding.flows_out {
            sources.insert(binding.id, binding.span);
        }
    }
}
