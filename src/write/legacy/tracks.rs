//! One file for each processor, channel and memory, with a row for each piece of each span.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fs::File;
use std::io::Write;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::dependencies::Relatives;
use super::tsv::Tsv;
use super::{Tree, is_response, times, titles};
use crate::Result;
use crate::analysis::pieces::{Levels, Phase, stack_into_levels};
use crate::analysis::utilization::Resource;
use crate::state::tasking::{Launch, Transfer};
use crate::state::{EventKey, Kind, Part, PartId, SpanId, SpanRef, TrackId, TrackKind, Traffic};

const COLUMNS: &str = "level level_ready ready start end color opacity title initiation in out children parents prof_uid op_id instances";

/// Later releases of legion_prof no longer stack spans a second time, from when they were ready.
const LAST_VERSION_WITH_READY_LEVELS: u32 = 1006;

pub struct Track<'a> {
    pub resource: &'a Resource,
    /// In order of start.
    pub spans: Vec<SpanRef>,
    pub levels: Levels,
    ready_levels: Option<Levels>,
}

impl Track<'_> {
    pub fn listed_levels(&self) -> u32 {
        self.levels.count.max(if self.resource.kind == TrackKind::Processor { 1 } else { 3 })
    }
}

/// The tracks that have anything on them. A GPU keeps both of its sides.
pub fn arrange<'a>(tree: &Tree, resources: &'a [Resource]) -> Vec<Track<'a>> {
    let is_twin = |a: &Resource, b: &Resource| a.kind == TrackKind::Processor && a.id == b.id;
    let is_used = |resource: &&Resource| {
        resource.span_count > 0
            || resources.iter().any(|other| is_twin(resource, other) && other.span_count > 0)
    };
    let arrange_one = |resource: &'a Resource| {
        let shown = |&(number, track): &(PartId, TrackId)| {
            let part = &tree.parts[number];

            part.tracks
                .spans(track)
                .filter(|&span| part.is_shown(span))
                .map(move |span| SpanRef::new(number, span))
        };
        let mut spans: Vec<SpanRef> = resource.tracks.iter().flat_map(shown).collect();
        if resource.tracks.len() > 1 {
            spans.sort_by_key(|&span| {
                let (start, end) = times(tree.parts, span);
                (start, Reverse(end))
            });
        }
        let (first_part, _) = resource.tracks[0];
        let version = tree.parts[first_part].header.version.unwrap_or(0);
        let has_ready_levels =
            resource.kind == TrackKind::Processor && version <= LAST_VERSION_WITH_READY_LEVELS;
        let levels = stack_into_levels(spans.iter().map(|&span| times(tree.parts, span)));
        Track { resource, levels, ready_levels: has_ready_levels.then(|| ready_levels(tree, &spans)), spans }
    };
    resources.par_iter().filter(is_used).map(arrange_one).collect()
}

fn ready_levels(tree: &Tree, spans: &[SpanRef]) -> Levels {
    const LONG_NS: i64 = 10_000;
    let interval = |(position, &span): (usize, &SpanRef)| {
        let (part, row) = span.in_parts(tree.parts);
        let (start, end) = times(tree.parts, span);
        let was_queued =
            matches!(part.kind_of(row), Kind::Task | Kind::Meta | Kind::Overlay) && !is_response(part, row);
        match tree.launch(span).filter(|_| was_queued && end - start > LONG_NS) {
            Some(launch) => (part.run_time(launch.ready), start, position, end),
            None => (start, i64::MAX.saturating_sub(end), position, end),
        }
    };
    let mut intervals: Vec<_> = spans.iter().enumerate().map(interval).collect();
    intervals.sort();
    let stacked = stack_into_levels(intervals.iter().map(|&(start, _, _, end)| (start, end)));
    let mut of_interval = vec![0; spans.len()];
    for (&(_, _, position, _), level) in intervals.iter().zip(stacked.of_interval) {
        of_interval[position] = level;
    }
    Levels { of_interval, count: stacked.count }
}

/// What all rows of one span share.
#[derive(Default)]
struct Entry<'a> {
    title: Cow<'a, str>,
    initiation: Option<u64>,
    operation: Option<u64>,
    instances: Option<Vec<u64>>,
}

pub fn write(tree: &Tree, track: &Track) -> Result<()> {
    const SPANS_AT_ONCE: usize = 4096;
    let (file_name, _) = titles::of_resource(track.resource, &tree.catalog);
    let mut file = File::create(tree.folder.join(file_name))?;
    file.write_all(&Tsv::with_header(COLUMNS).bytes)?;
    let mut transfers: FxHashMap<SpanRef, Vec<Transfer>> = FxHashMap::default();
    for &(number, index) in track.resource.tracks.iter().filter(|_| track.resource.kind == TrackKind::Channel)
    {
        let part = &tree.parts[number];
        let spans = tree.parts[number].tracks.spans(index);
        for transfer in part.tasking.transfers.rows().filter(|transfer| spans.contains(transfer.span)) {
            transfers.entry(SpanRef::new(number, transfer.span)).or_default().push(transfer);
        }
    }
    let mut rows = Tsv::default();
    let mut tail = Tsv::default();
    for (position, &span) in track.spans.iter().enumerate() {
        write_span(tree, track, position, entry(tree, span, &transfers), &mut rows, &mut tail);
        if position % SPANS_AT_ONCE == SPANS_AT_ONCE - 1 {
            file.write_all(&rows.bytes)?;
            rows.bytes.clear();
        }
    }
    Ok(file.write_all(&rows.bytes)?)
}

fn write_span(tree: &Tree, track: &Track, position: usize, entry: Entry, rows: &mut Tsv, tail: &mut Tsv) {
    let span = track.spans[position];
    let (part, row) = span.in_parts(tree.parts);
    let (start, end) = times(tree.parts, span);
    let launch = tree.launch(span);
    tail.bytes.clear();
    tail.number(tree.uid(span)).optional(entry.operation);
    match entry.instances {
        Some(keys) => tail.text(&instance_list(tree, keys)),
        None => tail.cells("\t"),
    }
    .end_row();

    let level = track.listed_levels() - track.levels.of_interval[position];
    let ready_level =
        track.ready_levels.as_ref().map_or(level, |levels| levels.count - levels.of_interval[position]);
    let ready_level = (track.resource.kind == TrackKind::Processor).then_some(ready_level);
    let colour = colour_of(part.name_of(row));
    let mut relatives = tree.relations.of_span.get(&span);
    let mut write_row = |ready: Option<i64>, start, end, opacity: &str, suffix: &str| {
        rows.number(level).optional(ready_level);
        match ready {
            Some(ready) => rows.micros(ready),
            None => rows.cells("\t"),
        };
        rows.micros(start)
            .micros(end)
            .cells(colour)
            .cells(opacity)
            .joined(&[&entry.title, suffix])
            .optional(entry.initiation);
        // The viewer's `in` lists what comes after. Only a span's first row has these.
        match relatives.take() {
            Some(Relatives { after, before, children, parents }) => [after, before, children, parents]
                .into_iter()
                .fold(&mut *rows, |rows, spans| rows.text(&tree.list(spans))),
            None => rows.cells("\t\t\t\t"),
        }
        .cells(&tail.bytes);
    };
    let [created, ready] =
        launch.map_or([start; 2], |launch| [launch.created, launch.ready].map(|time| part.run_time(time)));
    let pieces = &tree.pieces[span.part];
    match part.kind_of(row) {
        Kind::Instance => {
            write_row(None, created, start, "0.45\t", " (deferred)");
            write_row(None, start, end, "1.0\t", "");
        }
        Kind::Partition => write_row(None, start, end, "1.0\t", ""),
        _ if !pieces.is_cut(row) => write_row(Some(ready), start, end, "1.0\t", ""),
        _ => pieces.for_each(row, |phase, start, end| {
            let opacity = match phase {
                Phase::Running => "1.0\t",
                Phase::Waiting => "0.15\t",
                Phase::Ready => "0.45\t",
            };
            write_row(
                Some(part.run_time(start)),
                part.run_time(start),
                part.run_time(end),
                opacity,
                phase.suffix(),
            );
        }),
    }
}

pub fn task_title(part: &Part, span: SpanId, operation: u64) -> String {
    let name = part.name_of(span);
    let variant = part.string(part.labels.domain[part.spans.label[span]]);
    let mut digits = itoa::Buffer::new();
    let variant = if variant == name || variant.is_empty() { [""; 3] } else { [" [", variant, "]"] };
    [name, variant[0], variant[1], variant[2], " <", digits.format(operation), ">"].concat()
}

/// The operation that a meta task or a call works for. A call works for whatever its task does.
fn worked_for(tree: &Tree, span: SpanRef) -> Option<u64> {
    let (part, row) = span.in_parts(tree.parts);
    let root = part.spans.lineage(row).last()?;
    let operation = tree.launch(SpanRef::new(span.part, root))?.operation;
    (operation != 0 || part.kind_of(root) == Kind::Meta).then_some(operation)
}

fn entry<'a>(tree: &'a Tree, span: SpanRef, transfers: &FxHashMap<SpanRef, Vec<Transfer>>) -> Entry<'a> {
    let (part, row) = span.in_parts(tree.parts);
    let name = part.name_of(row);
    let launch = tree.launch(span);
    let Launch { operation, key, .. } = launch.unwrap_or_default();
    let of_task = |title: String, initiation| {
        let instances = Some(tree.operations.instances(operation).collect());
        Entry { title: title.into(), initiation, operation: Some(operation), instances }
    };
    let plain = |title: Cow<'a, str>, initiation| Entry { title, initiation, ..Entry::default() };
    match part.kind_of(row) {
        Kind::Task | Kind::Overlay => {
            of_task(task_title(part, row, operation), tree.operations.get(operation).parent)
        }
        Kind::Kernel => of_task(format!("GPU Kernel(s) for {}", task_title(part, row, operation)), None),
        Kind::Meta if is_response(part, row) => {
            Entry { operation: Some(operation), ..plain(format!("ProfTask <{operation}>").into(), None) }
        }
        Kind::Meta | Kind::Partition => plain(name.into(), Some(operation)),
        Kind::Mapper => match worked_for(tree, span) {
            Some(operation) => plain(format!("Mapper Call {name} for {operation}").into(), Some(operation)),
            None => plain(format!("Mapper Call {name}").into(), Some(0)),
        },
        Kind::Copy => {
            let transfers = transfers.get(&span).map_or(&[][..], Vec::as_slice);
            let is_fill = part.tracks.traffic[part.tracks.containing(row)] == Traffic::Fill;
            let title = titles::of_movement(name, is_fill, part.spans.bytes[row], transfers, &tree.catalog);
            let instances =
                Some(transfers.iter().flat_map(|transfer| [transfer.source, transfer.target]).collect());
            Entry { instances, ..plain(title.into(), Some(operation)) }
        }
        Kind::Instance => {
            let title = key
                .get()
                .and_then(|EventKey(key)| tree.catalog.instances.get(&key))
                .map(|instance| titles::of_instance(instance, part.spans.bytes[row], &tree.catalog));
            plain(title.map_or(name.into(), Cow::Owned), Some(operation))
        }
        _ => plain(name.into(), worked_for(tree, span)),
    }
}

/// JSON: the address and `prof_uid` of each instance.
fn instance_list(tree: &Tree, keys: Vec<u64>) -> Cow<'static, str> {
    if keys.is_empty() {
        return "[]".into();
    }
    let known = |key: &u64| Some((*tree.instance_uids.get(key)?, tree.catalog.instances.get(key)?.address));
    let instances: std::collections::BTreeSet<(u64, u64)> = keys.iter().filter_map(known).collect();
    let pairs: Vec<String> =
        instances.iter().map(|(uid, address)| format!("[\"{address:#x}\",{uid}]")).collect();
    format!("[{}]", pairs.join(",")).into()
}

/// A cell with a saturated colour that depends on the name alone.
fn colour_of(name: &str) -> [u8; 8] {
    let hash = xxh3_64(name.as_bytes());
    let mut channels = [255, hash as u8, 0];
    channels.swap(0, (hash >> 8) as usize & 1);
    channels.rotate_left((hash >> 16) as usize % 3);
    let digit = |at: usize| b"0123456789abcdef"[usize::from(channels[at / 2] >> (4 - at % 2 * 4) & 15)];
    [b'#', digit(0), digit(1), digit(2), digit(3), digit(4), digit(5), b'\t']
}
