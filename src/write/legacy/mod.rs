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

use crate::analysis::events::SpanRef;
use crate::analysis::operations::OperationTree;
use crate::analysis::path::CriticalPath;
use crate::analysis::pieces::Pieces;
use crate::analysis::utilization::{Pool, Resource, pools, resources};
use crate::state::catalog::Catalog;
use crate::state::{Part, State, TrackKind};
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
    /// By part.
    pieces: Vec<Pieces<'a>>,
    launch_rows: Vec<Vec<Option<u32>>>,
    first_uids: Vec<u64>,
    instance_uids: BTreeMap<u64, u64>,
    relations: Relations,
}

/// `path` must be of the same state.
pub fn write(state: &State, path: Option<&CriticalPath>, folder: &Path) -> Result<()> {
    let parts = state.all_parts()?;
    let (resources, tree) = rayon::join(
        || resources(&parts, |part, track| part.tracks.class[track] != 0, |label| !label.is_hidden()),
        || Tree::new(folder, &parts),
    );
    if resources.is_empty() && parts.iter().any(|part| !part.spans.is_empty()) {
        return Err(Error::usage("the legacy tree shows Legion's processors, and this run has none")
            .help("use --format chrome"));
    }
    let mut tree = tree?;
    let path = path.map(|path| path.in_parts(&parts));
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
            launch_rows: parts.iter().map(Part::launch_rows).collect(),
            first_uids,
            instance_uids: BTreeMap::new(),
            relations: Relations::default(),
        };
        for (number, part) in parts.iter().enumerate() {
            let memories =
                (0..part.tracks.len()).filter(|&track| part.tracks.kind[track] == TrackKind::Memory as u8);
            for span in
                memories.flat_map(|track| part.tracks.spans(track)).map(|span| SpanRef::new(number, span))
            {
                tree.instance_uids.extend(tree.launch(span).map(|launch| (launch.key, tree.uid(span))));
            }
        }
        Ok(tree)
    }

    fn uid(&self, span: SpanRef) -> u64 {
        self.first_uids[span.part as usize] + u64::from(span.span)
    }

    /// Node, processor and `prof_uid`.
    fn triple(&self, span: SpanRef) -> [u64; 3] {
        let (part, row) = span.in_parts(self.parts);
        let track = part.tracks.row(part.tracks.containing(row));
        [track.home.saturating_sub(1).into(), titles::processor_index(track.id as u64), self.uid(span)]
    }

    /// A cell of triples.
    fn list(&self, spans: &BTreeSet<SpanRef>) -> String {
        if spans.is_empty() {
            String::new()
        } else {
            json!(spans.iter().map(|&span| self.triple(span)).collect::<Vec<_>>()).to_string()
        }
    }

    fn launch(&self, span: SpanRef) -> Option<crate::state::tasking::Launch> {
        let row = self.launch_rows[span.part as usize][span.span as usize]?;
        Some(self.parts[span.part as usize].launches.row(row as usize))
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
