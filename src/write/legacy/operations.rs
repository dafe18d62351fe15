//! `legion_prof_ops.tsv`: every operation that any record mentions.

use std::fs::File;
use std::io::Write;

use rayon::prelude::*;

use super::tracks::{Track, task_title};
use super::tsv::Tsv;
use super::{Tree, is_response};
use crate::Result;
use crate::state::tasking::Launch;
use crate::state::{Kind, Part, TrackKind};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    operation: u64,
    track: usize,
    /// Among the track's spans.
    position: usize,
}

pub fn write(tree: &Tree, tracks: &[Track]) -> Result<()> {
    let mut ids: Vec<u64> = tree.parts.iter().flat_map(mentioned).collect();
    ids.par_sort_unstable();
    ids.dedup();

    let mut tasks = Vec::new();
    for (number, track) in
        tracks.iter().enumerate().filter(|(_, track)| track.resource.kind == TrackKind::Processor)
    {
        for (position, &span) in track.spans.iter().enumerate() {
            let (part, row) = span.in_parts(tree.parts);
            if let Kind::Task | Kind::Overlay = part.kind_of(row) {
                tasks.extend(tree.launch(span).map(|launch| Task {
                    operation: launch.operation,
                    track: number,
                    position,
                }));
            }
        }
    }
    tasks.par_sort_unstable();
    tasks.dedup_by_key(|task| task.operation);

    let processors: Vec<String> =
        tracks.iter().map(|track| track.resource.name.replace("GPU Host", "GPU")).collect();
    let mut file = File::create(tree.folder.join("legion_prof_ops.tsv"))?;
    let mut table = Tsv::with_header("op_id parent_id desc proc level provenance");
    let mut tasks = tasks.into_iter().peekable();
    for ids in ids.chunks(1 << 13) {
        for &id in ids {
            let operation = tree.operations.get(id);
            let mut digits = itoa::Buffer::new();
            table.number(id).optional(operation.parent);
            match (tasks.next_if(|task| task.operation == id), operation.task, operation.kind) {
                (Some(Task { track, position, .. }), ..) => {
                    let (part, span) = tracks[track].spans[position].in_parts(tree.parts);
                    table
                        .text(&task_title(part, span, id))
                        .text(&processors[track])
                        .number(tracks[track].levels.of_interval[position] + 2)
                }
                (_, Some(task), _) => table.joined(&[task, " <", digits.format(id), ">"]).cells("\t\t"),
                (.., "") => table.joined(&["Operation <", digits.format(id), ">"]).cells("\t\t"),
                (.., kind) => table.joined(&[kind, " Operation <", digits.format(id), ">"]).cells("\t\t"),
            }
            .text(operation.provenance)
            .end_row();
        }
        file.write_all(&table.bytes)?;
        table.bytes.clear();
    }
    Ok(file.write_all(&table.bytes)?)
}

fn mentioned(part: &Part) -> impl Iterator<Item = u64> {
    let works_for =
        |launch: &Launch| part.kind_of(launch.span) != Kind::Range && !is_response(part, launch.span);
    let launched = part.tasking.launches.rows().filter(works_for).map(|launch| launch.operation);
    let columns = [
        &part.tasking.operations.id,
        &part.tasking.index_launches.operation,
        &part.tasking.slices.operation,
        &part.tasking.slices.owner,
        &part.tasking.uses.operation,
    ];
    columns.into_iter().flat_map(|column| column.iter()).copied().chain(launched)
}
