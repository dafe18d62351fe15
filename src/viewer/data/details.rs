//! What is shown of a selected span, in one file for each leaf of spans.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::encoder::Encoder;
use super::layout::Layout;
use super::tree::LEAF_SIZE;
use crate::Result;
use crate::analysis::events::{Dependencies, SpanRef};
use crate::analysis::operations::OperationTree;
use crate::analysis::{group_range, grouped};
use crate::state::args::Args;
use crate::state::catalog::Catalog;
use crate::state::tasking::Launch;
use crate::state::{EdgeKind, Kind, Part, flag, one_by_one};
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
    layout: &'a Layout,
    operations: OperationTree<'a>,
    dependencies: Dependencies,
    catalog: Catalog,
    links: Vec<Link>,
    /// Positions in `links` by the span that they lead to, and by the one that they leave; and where each span's end.
    sides: [(Vec<u32>, Vec<u32>); 2],
}

pub fn pack(parts: &[Part], layout: &Layout, packer: &Packer) -> Result<()> {
    let (operations, dependencies) = rayon::join(|| OperationTree::of(parts), || Dependencies::of(parts));
    let links: Vec<Link> = one_by_one(parts)
        .enumerate()
        .flat_map(|(number, _)| links(parts, number, layout, &dependencies))
        .collect();
    let span_count = parts.iter().map(|part| part.spans.len()).sum();
    let side =
        |end: fn(&Link) -> u32| grouped(span_count, &links.iter().map(end).zip(0..).collect::<Vec<_>>());
    let sides = rayon::join(|| side(|link| link.to), || side(|link| link.from)).into();
    let facts = Facts { parts, layout, operations, dependencies, catalog: Catalog::of(parts)?, links, sides };
    one_by_one(parts).enumerate().try_for_each(|(number, part)| {
        let launches = if part.launches.is_empty() { Vec::new() } else { part.launch_rows() };
        (0..part.spans.len()).into_par_iter().step_by(LEAF_SIZE).try_for_each(|first| {
            let leaf = facts.leaf(number, first..part.spans.len().min(first + LEAF_SIZE), &launches)?;
            packer.add(format!("details/{}", layout.parts[number].first_span as usize + first), &leaf);
            Ok(())
        })
    })
}

/// Those that lead into one part.
fn links(parts: &[Part], number: usize, layout: &Layout, dependencies: &Dependencies) -> Vec<Link> {
    let part = &parts[number];
    let first = layout.parts[number].first_span;
    let link = |from: Option<SpanRef>, leaves, to: u32, arrives, kind| {
        Some(Link {
            from: layout.number(from?),
            to: first + to,
            leaves,
            arrives: part.run_time(arrives),
            kind,
            is_inferred: false,
        })
    };
    let of_launch = |launch: Launch| {
        let start = part.spans.start[launch.span as usize];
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
    let mut links: Vec<Link> = (0..part.launches.len())
        .into_par_iter()
        .flat_map_iter(|row| of_launch(part.launches.row(row)))
        .collect();
    links.extend(part.waits.rows().filter_map(|wait| {
        let cause = dependencies.cause_of(wait.event)?;
        link(cause.span, cause.time, wait.span, wait.ready, EdgeKind::Sync)
    }));
    links.extend(
        part.edges.rows().filter(|edge| part.kind_of(edge.to as usize) != Kind::Overlay).filter_map(|edge| {
            let from = Some(SpanRef::new(number, edge.from as usize));
            let found = link(
                from,
                part.run_time(edge.leaves),
                edge.to,
                edge.arrives,
                EdgeKind::from_code(edge.kind),
            )?;
            Some(Link { is_inferred: edge.inferred != 0, ..found })
        }),
    );
    links.retain(|link| link.from != link.to);
    links
}

#[derive(Default)]
struct Page<'a> {
    out: Encoder,
    texts: Encoder,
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
}

impl<'a> Facts<'a> {
    fn leaf(&self, number: usize, spans: Range<usize>, launches: &[Option<u32>]) -> Result<Vec<u8>> {
        let part = &self.parts[number];
        let first = self.layout.parts[number].first_span;
        let mut page = Page::default();
        let mut members = Vec::new();
        let args_of = |span: usize| [part.spans.args[span], part.spans.end_args[span]];
        let args = Args::fetch(part, spans.clone().flat_map(args_of))?;
        for span in spans.clone() {
            let label = part.labels.row(part.spans.label[span] as usize);
            let own = first + span as u32;
            let start = part.run_time(part.spans.start[span]);
            if label.raw_name != label.name {
                page.text("recorded as", part.string(label.raw_name));
            }
            if part.spans.flags[span] & flag::UNCLOSED != 0 {
                page.text("end", "not recorded");
            }
            if args_of(span) != [0; 2] {
                members.clear();
                args.write_members(args_of(span), &mut members);
                page.fact("args", Sort::Args).text(members.strip_suffix(b",").unwrap_or(&members));
            }
            if let Some(&Some(launch)) = launches.get(span) {
                self.add_launch(part, part.launches.row(launch as usize), own, &mut page);
            }
            self.add_links(own, start, &mut page);
            page.out.unsigned(0u8);
        }
        let mut whole = Encoder::default();
        whole.unsigned(page.numbers.len() as u64).0.extend([page.texts.0, page.out.0].concat());
        Ok(whole.0)
    }

    fn add_launch(&self, part: &'a Part, launch: Launch, own: u32, page: &mut Page<'a>) {
        let span = launch.span as usize;
        let operation = self.operations.get(launch.operation);
        for (key, number) in [("operation", launch.operation), ("bytes", part.spans.bytes[span])]
            .into_iter()
            .filter(|fact| fact.1 != 0)
        {
            page.fact(key, Sort::Number).unsigned(number);
        }
        if !operation.provenance.is_empty() {
            page.text("provenance", operation.provenance);
        }
        for (key, time) in [("created", launch.created), ("ready", launch.ready)]
            .into_iter()
            .filter(|fact| fact.1 != part.spans.start[span])
        {
            page.fact(key, Sort::Time).signed(time - part.spans.start[span]);
        }
        match part.kind_of(span) {
            Kind::Instance => self
                .catalog
                .instance_label(launch.key)
                .into_iter()
                .for_each(|label| page.text("instance", label)),
            Kind::Task | Kind::Copy | Kind::Partition => {
                for instance in self
                    .operations
                    .instances(launch.operation)
                    .filter_map(|key| self.dependencies.span_of(key))
                    .take(MOST_LINKS)
                {
                    page.fact("Instances used", Sort::Span)
                        .signed(i64::from(self.layout.number(instance)) - i64::from(own));
                }
            }
            _ => {}
        }
    }

    fn add_links(&self, own: u32, start: i64, page: &mut Page<'a>) {
        for ((positions, ends), (sort, more)) in self
            .sides
            .iter()
            .zip([(Sort::WaitedFor, "more that it waited for"), (Sort::Released, "more that waited for it")])
        {
            let positions = &positions[group_range(ends, own as usize)];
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
