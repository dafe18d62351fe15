//! The data files of legion_prof's legacy tree, for the scripts and viewers that are built on them.

mod dependencies;
mod operations;
mod titles;
mod tracks;
mod tsv;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use dependencies::Relations;
use rayon::prelude::*;
use serde_json::json;
use tsv::Tsv;

use crate::analysis::pieces::Pieces;
use crate::analysis::utilization::{Pool, Resource, pools, resources};
use crate::link::State;
use crate::link::tasks::OperationTree;
use crate::ops::Timeline;
use crate::state::tasking::catalog::Catalog;
use crate::state::tasking::{Launch, LaunchIndex};
use crate::state::{EventKey, IdVec, Locator, Part, PartId, SpanId, SpanRef, TrackKind, numbered};
use crate::{Error, Result};

/// The order of processors and then memories in `utils.json`.
const CLASS_ORDER: &str = "External,GPU Device,GPU Host,CPU,Utility,IO,ProcGroup,ProcSet,OpenMP,Python,\
    NoMemKind,Global,System,Registered,Socket,Zero-Copy,Framebuffer,Disk,HDF5,File,L3Cache,L2Cache,L1Cache,GPUManaged,GPUDynamic";

/// Everything that rows are made from.
struct Tree<'a> {
    folder: &'a Path,
    parts: &'a [Part],
    operations: OperationTree<'a>,
    catalog: Catalog,
    pieces: IdVec<PartId, Pieces<'a>>,
    launches: IdVec<PartId, LaunchIndex>,
    first_uids: IdVec<PartId, u64>,
    instance_uids: BTreeMap<u64, u64>,
    relations: Relations,
}

pub fn write(timeline: &Timeline, folder: &Path) -> Result<()> {
    let state = timeline.spans.state();
    let parts = state.all_parts()?;
    let (resources, tree) = rayon::join(
        || resources(&parts, |part, track| part.tracks.is_resource(track), |label| !label.is_hidden()),
        || Tree::new(folder, &parts),
    );
    if resources.is_empty() && parts.iter().any(|part| !part.spans.is_empty()) {
        return Err(Error::usage("the legacy tree shows Legion's processors, and this run has none")
            .help("use --format chrome"));
    }
    let mut tree = tree?;
    let path = timeline.path.as_ref().map(|path| {
        let locator = Locator::of(&parts);
        Vec::from_iter(
            path.steps
                .iter()
                .filter(|step| !step.is_gap)
                .filter_map(|step| locator.find(path.span_of(step)?)),
        )
    });
    tree.relations = Relations::of(&tree, path.as_deref());
    ["tsv", "json"].iter().try_for_each(|name| fs::create_dir(folder.join(name)))?;
    let mut tracks = tracks::arrange(&tree, &resources);
    tracks.sort_by_key(|track| titles::order(track.resource));

    let (written, more) = rayon::join(
        || tracks.par_iter().try_for_each(|track| tracks::write(&tree, track)),
        || operations::write(&tree, &tracks).and_then(|()| write_utilization(folder, state, &resources)),
    );
    written.and(more)?;

    let mut index = Tsv::with_header("full_text text tsv levels");
    for track in &tracks {
        let (file, text) = titles::of_resource(track.resource, &tree.catalog);
        index.text(&track.resource.name).text(&text).text(&file).number(track.listed_levels()).end_row();
    }
    fs::write(folder.join("legion_prof_processor.tsv"), index.bytes)?;
    let start = state.window().map_or(0, |window| window.from.max(0));
    let end = parts.iter().filter_map(Part::last_end).max().unwrap_or(0);
    let max_level = 1 + tracks.iter().map(|track| track.listed_levels() + 1).sum::<u32>();
    let scale = json!({"start": start as f64 / 1000.0, "end": (end as f64 / 100.0 * 1.01).ceil() / 10.0, "stats_levels": 4, "max_level": max_level});
    fs::write(folder.join("json/scale.json"), scale.to_string())?;
    let triples: Vec<[u64; 3]> = tree.relations.path.iter().map(|&span| tree.triple(span)).collect();
    let links: Vec<_> = triples
        .iter()
        .enumerate()
        .map(|(at, triple)| json!({"tuple": triple, "obj": at.checked_sub(1).map(|at| triples[at])}))
        .collect();
    Ok(fs::write(folder.join("json/critical_path.json"), json!(links).to_string())?)
}

impl<'a> Tree<'a> {
    fn new(folder: &'a Path, parts: &'a [Part]) -> Result<Self> {
        let first_uids = parts
            .iter()
            .scan(1, |next, part| Some(std::mem::replace(next, *next + part.spans.len() as u64)))
            .collect();
        let mut tree = Tree {
            folder,
            parts,
            operations: OperationTree::of(parts),
            catalog: Catalog::of(parts)?,
            pieces: parts.iter().map(Pieces::of).collect(),
            launches: parts.iter().map(|part| LaunchIndex::of(&part.tasking)).collect(),
            first_uids,
            instance_uids: BTreeMap::new(),
            relations: Relations::default(),
        };
        for (id, part) in numbered(parts) {
            let instances = part.tracks.of_kind(TrackKind::Memory).flat_map(|track| part.tracks.spans(track));
            for span in instances.map(|span| SpanRef::new(id, span)) {
                if let Some(EventKey(key)) = tree.launch(span).and_then(|launch| launch.key.get()) {
                    tree.instance_uids.insert(key, tree.uid(span));
                }
            }
        }
        Ok(tree)
    }

    fn uid(&self, span: SpanRef) -> u64 {
        self.first_uids[span.part] + u64::from(span.span.number())
    }

    /// Node, processor and `prof_uid`.
    fn triple(&self, span: SpanRef) -> [u64; 3] {
        let (part, row) = span.in_parts(self.parts);
        let track = part.tracks.row(part.tracks.containing(row));
        [track.home.get().unwrap_or(0).into(), titles::processor_index(track.id as u64), self.uid(span)]
    }

    /// A cell of triples.
    fn list(&self, spans: &BTreeSet<SpanRef>) -> String {
        if spans.is_empty() {
            String::new()
        } else {
            json!(spans.iter().map(|&span| self.triple(span)).collect::<Vec<_>>()).to_string()
        }
    }

    fn launch(&self, span: SpanRef) -> Option<Launch> {
        let row = self.launches[span.part].row(span.span)?;
        Some(self.parts[span.part].tasking.launches.row(row))
    }
}

fn write_utilization(folder: &Path, state: &State, resources: &[Resource]) -> Result<()> {
    // A GPU's two sides are listed together, even if one of them is idle.
    let is_used =
        |member: &&Resource| resources.iter().any(|other| other.id == member.id && other.span_count > 0);
    let is_selected = |rank| state.selection().ranks.as_ref().is_none_or(|ranks| ranks.contains(Some(rank)));
    let mut pools = pools(resources);
    pools.retain(|pool| pool.members.iter().any(is_used) && pool.rank.is_none_or(is_selected));
    pools.sort_by_key(|pool| {
        CLASS_ORDER
            .split(',')
            .position(|class| class == pool.class.trim_end_matches(" Memory"))
            .unwrap_or(usize::MAX)
    });
    let node = |pool: &Pool| pool.rank.map_or("all".into(), |rank| rank.to_string());
    let title = |pool: &Pool| format!("{} ({})", node(pool), titles::file_safe(pool.class));
    pools.par_iter().try_for_each(|pool| {
        let mut table = Tsv::with_header("time count");
        for (time, fraction) in [(0, 0.0)].into_iter().chain(pool.fractions()) {
            table.micros(time).fraction(fraction).end_row();
        }
        fs::write(folder.join("tsv").join(format!("{}_util.tsv", title(pool))), table.bytes)
    })?;

    let mut nodes = resources
        .iter()
        .filter(|resource| resource.kind == TrackKind::Processor)
        .map(|resource| resource.ranks[0]);
    let has_several_nodes = nodes.next().is_some_and(|first| nodes.any(|other| other != first));
    let mut listed: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for pool in pools.iter().filter(|pool| pool.rank.is_some() || has_several_nodes) {
        listed.entry(node(pool)).or_default().push(title(pool));
    }
    Ok(fs::write(folder.join("json/utils.json"), json!(listed).to_string())?)
}

fn times(parts: &[Part], span: SpanRef) -> (i64, i64) {
    let (part, span) = span.in_parts(parts);
    (part.run_time(part.spans.start[span]), part.run_time(part.spans.end[span]))
}

fn is_response(part: &Part, span: SpanId) -> bool {
    part.meaning_of(span).is_profiling
}
