//! Correlation ids, and the edges of both versions of flow events.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::batch::{LAUNCH_FLOWS, Mark, MarkLink};
use super::collect::Trace;
use super::dialect::Dialect;
use super::placement::Placer;
use crate::state::builder::{Anchor, Builder, NewEdge};
use crate::state::endpoints::Correlation;
use crate::state::notes::NoteKind;
use crate::state::{EdgeKind, IdVec, Kind, LabelId};

const UNPAIRED_FLOW: NoteKind =
    NoteKind::detail("unpaired-flow", "flow events without a partner were skipped");

pub fn link(trace: &Trace, dialect: Dialect, placer: &mut Placer, builder: &mut Builder) {
    if dialect.is_framework() {
        record_correlations(trace, builder);
    }
    // Correlation ids are preferred to launch flows, which some traces lack.
    let is_launch_site: IdVec<_, bool> = trace
        .sites
        .items
        .iter()
        .map(|site| dialect == Dialect::Kineto && LAUNCH_FLOWS.contains(&&*site.category))
        .collect();
    let is_launch = |flow: &Mark| is_launch_site[flow.site];
    let mut ids_of_calls = Vec::new();
    if trace.flows.iter().any(is_launch) {
        let calls = builder.correlations.iter().filter(|row| builder.kind_of(row.span) == Kind::Api);
        ids_of_calls.extend(calls.map(|call| call.id as u64));
        ids_of_calls.sort();
    }
    let is_linked = |flow: &Mark| ids_of_calls.binary_search(&flow.id).is_ok();
    let mut flows: Vec<&Mark> =
        trace.flows.iter().filter(|flow| !(is_launch(flow) && is_linked(flow))).collect();
    // In a framework's trace, ids count per process.
    let identity = |flow: &Mark| (flow.id, flow.site, placer.owner_of(flow.thread));
    flows.par_sort_by_key(|flow| (identity(flow), flow.time, flow.phase != b's', flow.phase == b'f'));
    let chains = Vec::from_iter(flows.chunk_by_mut(|a, b| identity(a) == identity(b)));
    for chain in chains {
        let kind = match dialect {
            Dialect::Export => EdgeKind::from_name(&trace.site(chain[0].site).category).unwrap_or_default(),
            _ if is_launch(chain[0]) => EdgeKind::Launch,
            _ => EdgeKind::Flow,
        };
        let is_named = kind == EdgeKind::Flow && trace.site(chain[0].site).name != kind.as_str();
        let label = is_named.then(|| placer.label(chain[0].site, builder));
        let known = builder.edges.len();
        link_chain(chain, kind, label, placer, builder);
        let is_inferred =
            dialect == Dialect::Export && trace.site(chain[0].site).name.ends_with("(inferred)");
        for edge in &mut builder.edges[known..] {
            edge.is_inferred = is_inferred;
        }
    }
    link_bindings(trace, builder);
}

fn record_correlations(trace: &Trace, builder: &mut Builder) {
    let is_call_or_effect = |row: &Correlation| {
        matches!(builder.kind_of(row.span), Kind::Api | Kind::Kernel | Kind::Copy | Kind::Overlay)
    };
    builder.correlations = trace.correlations.iter().copied().filter(is_call_or_effect).collect();
    builder.event_waits.clone_from(&trace.event_waits);

    builder.leave_waits_to_linking();
}

/// `chain` holds the events of one id in time order. An id may be used again after its flow has ended.
fn link_chain(
    chain: &mut [&Mark],
    kind: EdgeKind,
    label: Option<LabelId>,
    placer: &Placer,
    builder: &mut Builder,
) {
    // With skewed clocks, a flow may arrive before it starts.
    if chain.iter().filter(|flow| flow.phase == b's').count() == 1 {
        chain.sort_by_key(|flow| flow.phase != b's');
    }
    let anchor = |flow: &Mark| {
        if let MarkLink::Numbered(number) = flow.link
            && let Some(&span) = placer.numbered.get(&number.into())
        {
            return Some(Anchor::At(span, flow.time));
        }
        let track = placer.main_track(flow.thread)?;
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
            let args = if pair[0].args.is_none() { pair[1].args } else { pair[0].args };
            builder.edges.push(NewEdge { label: label.into(), args, ..NewEdge::new(kind, from, to) });
            unpaired -= if last_linked == Some(position) { 1 } else { 2 };
            last_linked = Some(position + 1);
        }
    }
    builder.notes.add_many(&UNPAIRED_FLOW, unpaired as u64, String::new);
}

fn link_bindings(trace: &Trace, builder: &mut Builder) {
    let mut bindings: Vec<_> = trace.bindings.iter().collect();
    bindings.sort_by_key(|binding| (builder.spans[binding.span].start, binding.flows_in));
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
