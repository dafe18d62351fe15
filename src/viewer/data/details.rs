//! What is shown of a selected span or instant, in one file for each leaf of tiles.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::arrangement::Arrangement;
use super::encoder::Encoder;
use super::peers::Peers;
use super::tree::LEAF_SIZE;
use crate::Result;
use crate::link::Crossing;
use crate::link::tasks::{Dependencies, OperationTree};
use crate::state::args::Args;
use crate::state::tasking::catalog::Catalog;
use crate::state::tasking::{Launch, LaunchIndex};
use crate::state::{
    ArgsId, EdgeKind, EventKey, Flags, Grouped, IdRange, Kind, Maybe, Part, PartId, SpanId, SpanRef, numbered,
};
use crate::viewer::files::Packer;

/// In each direction. A top-level task may have launched a million others.
const MOST_LINKS: usize = 100;

/// A span's facts are each a key with one of these, and then a value. A zero ends them.
#[derive(Clone, Copy)]
enum Sort {
    Number = 1,
    /// Its position among the file's texts.
    Text,
    /// From the span's start.
    Time,
    /// The members of a JSON object.
    Args,
    /// From the span's own number, as are the next two.
    Span,
    /// With the times at which it leaves and arrives.
    WaitedFor,
    Released,
}

#[derive(Clone, Copy)]
struct Link {
    from: u32,
    to: u32,
    leaves: i64,
    arrives: i64,
    kind: EdgeKind,
    is_inferred: bool,
}

struct Facts<'a> {
    parts: &'a [Part],
    arrangement: &'a Arrangement,
    peers: &'a Peers,
    operations: OperationTree<'a>,
    dependencies: Dependencies,
    catalog: Catalog,
    links: Vec<Link>,
    /// Positions in `links`, by the number of the span that they lead to, and of the one that they leave.
    arriving: Grouped<usize, u32>,
    leaving: Grouped<usize, u32>,
}

pub fn pack(
    parts: &[Part],
    crossings: &[Crossing],
    peers: &Peers,
    arrangement: &Arrangement,
    packer: &Packer,
) -> Result<()> {
    let (operations, dependencies) = rayon::join(|| OperationTree::of(parts), || Dependencies::of(parts));
    let mut links: Vec<Link> =
        numbered(parts).flat_map(|(id, _)| links(parts, id, arrangement, &dependencies)).collect();
    links.extend(crossings.iter().map(|crossing| Link {
        from: arrangement.number(crossing.from.span),
        to: arrangement.number(crossing.to.span),
        leaves: crossing.from.time,
        arrives: crossing.to.time,
        kind: crossing.kind,
        is_inferred: crossing.is_inferred,
    }));
    let span_count = parts.iter().map(|part| part.spans.len()).sum();
    let by = |end: fn(&Link) -> u32| {
        Grouped::new(span_count, &Vec::from_iter(links.iter().map(|link| end(link) as usize).zip(0..)))
    };
    let (arriving, leaving) = rayon::join(|| by(|link| link.to), || by(|link| link.from));
    let catalog = Catalog::of(parts)?;
    let facts =
        Facts { parts, arrangement, peers, operations, dependencies, catalog, links, arriving, leaving };
    for (id, part) in numbered(parts) {
        let launches = LaunchIndex::of(&part.tasking);
        let mut transfers = FxHashMap::<SpanId, Vec<[u64; 2]>>::default();
        for transfer in part.tasking.transfers.rows() {
            transfers.entry(transfer.span).or_default().push([transfer.source, transfer.target]);
        }
        // Each leaf is a job, so that a thread which comes late from other work still finds some.
        let firsts = (0..part.spans.len()).into_par_iter().step_by(LEAF_SIZE).with_max_len(1);
        firsts.try_for_each(|first| -> Result<()> {
            let spans = IdRange::of(first..part.spans.len().min(first + LEAF_SIZE));
            let leaf = facts.leaf(id, spans, &launches, &transfers)?;
            packer.add(format!("details/{}", arrangement.parts[id].first_span as usize + first), &leaf);
            Ok(())
        })?;
        for first in (0..part.instants.len()).step_by(LEAF_SIZE) {
            let leaf = leaf_of_instants(part, first..part.instants.len().min(first + LEAF_SIZE))?;
            packer.add(format!("details/{}", arrangement.parts[id].first_instant as usize + first), &leaf);
        }
    }
    Ok(())
}

fn leaf_of_instants(part: &Part, instants: Range<usize>) -> Result<Vec<u8>> {
    let mut page = Page::default();
    let args = Args::fetch(part, part.instants.args[instants.clone()].iter().copied())?;
    for instant in instants {
        page.args(&args, [part.instants.args[instant], Maybe::NONE]);
        page.out.unsigned(0u8);
    }
    Ok(page.finish())
}

/// Those that lead into one part.
fn links(parts: &[Part], id: PartId, arrangement: &Arrangement, dependencies: &Dependencies) -> Vec<Link> {
    let part = &parts[id];
    let first = arrangement.parts[id].first_span;
    let link = |from: Option<SpanRef>, leaves, to: SpanId, arrives, kind| {
        Some(Link {
            from: arrangement.number(from?),
            to: first + to.number(),
            leaves,
            arrives: part.run_time(arrives),
            kind,
            is_inferred: false,
        })
    };
    let of_launch = |launch: Launch| {
        let start = part.spans.start[launch.span];
        let awaited = dependencies
            .awaited(&launch)
            .and_then(|cause| link(cause.span, cause.time, launch.span, start, EdgeKind::Event));
        awaited.into_iter().chain(link(
            dependencies.creator(&launch),
            part.run_time(launch.created),
            launch.span,
            start,
            EdgeKind::Launch,
        ))
    };
    let mut links: Vec<Link> = (0..part.tasking.launches.len())
        .into_par_iter()
        .flat_map_iter(|row| of_launch(part.tasking.launches.row(row)))
        .collect();
    links.extend(part.waits.rows().filter_map(|wait| {
        let cause = dependencies.cause_of(wait.event)?;
        link(cause.span, cause.time, wait.span, wait.ready, EdgeKind::Sync)
    }));
    links.extend(part.edges.rows().filter(|edge| part.kind_of(edge.to) != Kind::Overlay).filter_map(
        |edge| {
            let from = Some(SpanRef::new(id, edge.from));
            let found = link(from, part.run_time(edge.leaves), edge.to, edge.arrives, edge.kind)?;
            Some(Link { is_inferred: edge.inferred, ..found })
        },
    ));
    links.retain(|link| link.from != link.to);
    links
}

#[derive(Default)]
struct Page<'a> {
    out: Encoder,
    texts: Encoder,
    members: Vec<u8>,
    numbers: FxHashMap<std::borrow::Cow<'a, str>, u32>,
}

impl<'a> Page<'a> {
    fn number(&mut self, text: impl Into<std::borrow::Cow<'a, str>>) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(text.into()).or_insert_with_key(|text| {
            self.texts.text(text.as_bytes());
            next
        })
    }

    fn fact(&mut self, key: &'a str, sort: Sort) -> &mut Encoder {
        let key = self.number(key);
        self.out.unsigned(u64::from(key) << 3 | sort as u64)
    }

    fn text(&mut self, key: &'a str, text: impl Into<std::borrow::Cow<'a, str>>) {
        let text = self.number(text);
        self.fact(key, Sort::Text).unsigned(text);
    }

    fn args(&mut self, args: &Args, records: [Maybe<ArgsId>; 2]) {
        if records != [Maybe::NONE; 2] {
            self.fact("args", Sort::Args);
            self.members.clear();
            args.write_members(records, &mut self.members);
            self.out.text(self.members.strip_suffix(b",").unwrap_or(&self.members));
        }
    }

    fn finish(self) -> Vec<u8> {
        let mut whole = Encoder::default();
        whole.unsigned(self.numbers.len() as u64).0.extend([self.texts.0, self.out.0].concat());
        whole.0
    }
}

impl<'a> Facts<'a> {
    fn leaf(
        &self,
        id: PartId,
        spans: IdRange<SpanId>,
        launches: &LaunchIndex,
        transfers: &FxHashMap<SpanId, Vec<[u64; 2]>>,
    ) -> Result<Vec<u8>> {
        let part = &self.parts[id];
        let first = self.arrangement.parts[id].first_span;
        let mut page = Page::default();
        let args_of = |span: SpanId| part.spans.records(span);
        let args = Args::fetch(part, spans.clone().flat_map(args_of))?;
        for span in spans.clone() {
            let label = part.label_of(span);
            let own = first + span.number();
            let start = part.run_time(part.spans.start[span]);
            if label.raw_name != label.name {
                page.text("recorded as", part.string(label.raw_name));
            }
            if part.spans.flags[span].has(Flags::UNCLOSED) {
                page.text("end", "not recorded");
            }
            page.args(&args, args_of(span));
            if let Some(launch) = launches.row(span) {
                self.add_launch(part, part.tasking.launches.row(launch), own, &mut page);
            }
            for (end, title) in ["Source", "Destination"].into_iter().enumerate() {
                let instances = transfers.get(&span).into_iter().flatten().map(|ends| ends[end]);
                self.add_instances(title, instances, own, &mut page);
            }
            for exchange in self.peers.exchanges_of(own).take(MOST_LINKS) {
                page.fact("exchange", Sort::Number).unsigned(exchange);
            }
            self.add_links(own, start, &mut page);
            page.out.unsigned(0u8);
        }
        Ok(page.finish())
    }

    fn add_launch(&self, part: &'a Part, launch: Launch, own: u32, page: &mut Page<'a>) {
        let span = launch.span;
        let operation = self.operations.get(launch.operation);
        for (key, number) in [("operation", launch.operation), ("bytes", part.spans.bytes[span])]
            .into_iter()
            .filter(|&(_, number)| number != 0)
        {
            page.fact(key, Sort::Number).unsigned(number);
        }
        if !operation.provenance.is_empty() {
            page.text("provenance", operation.provenance);
        }
        for (key, time) in [("created", launch.created), ("ready", launch.ready)]
            .into_iter()
            .filter(|&(_, time)| time != part.spans.start[span])
        {
            page.fact(key, Sort::Time).signed(time - part.spans.start[span]);
        }
        match part.kind_of(span) {
            Kind::Instance => {
                if let Some(label) =
                    launch.key.get().and_then(|EventKey(key)| self.catalog.instance_label(key))
                {
                    page.text("instance", label);
                }
            }
            // A copy has its own two ends, and its operation may have many more.
            Kind::Task | Kind::Partition => {
                self.add_instances("Instances used", self.operations.instances(launch.operation), own, page)
            }
            _ => {}
        }
    }

    fn add_instances(&self, title: &'a str, keys: impl Iterator<Item = u64>, own: u32, page: &mut Page<'a>) {
        let mut seen = Vec::new();
        for instance in keys.filter_map(|key| self.dependencies.span_of(EventKey::of(key))) {
            let number = self.arrangement.number(instance);
            if seen.len() == MOST_LINKS {
                return;
            } else if !seen.contains(&number) {
                seen.push(number);
                page.fact(title, Sort::Span).signed(i64::from(number) - i64::from(own));
            }
        }
    }

    fn add_links(&self, own: u32, start: i64, page: &mut Page<'a>) {
        for (positions, sort, more) in [
            (&self.arriving[own as usize], Sort::WaitedFor, "more that it waited for"),
            (&self.leaving[own as usize], Sort::Released, "more that waited for it"),
        ] {
            for link in positions.iter().take(MOST_LINKS).map(|&position| self.links[position as usize]) {
                let other = if link.from == own { link.to } else { link.from };
                let out = page.fact(link.kind.as_str(), sort).signed(i64::from(other) - i64::from(own));
                out.signed(link.leaves.saturating_sub(start))
                    .signed(link.arrives.saturating_sub(link.leaves))
                    .unsigned(link.is_inferred);
            }
            if positions.len() > MOST_LINKS {
                page.fact(more, Sort::Number).unsigned((positions.len() - MOST_LINKS) as u64);
            }
        }
    }
}
