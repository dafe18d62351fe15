//! `legion_prof_ops.tsv`: every operation that any record mentions.

use std::fs::File;
use std::io::Write;

use rayon::prelude::*;

use super::Tree;
use super::tracks::{Track, is_response, task_title};
use super::tsv::Tsv;
use crate::Result;
use crate::state::{Kind, Part, TrackKind};

pub fn write(tree: &Tree, tracks: &[Track]) -> Result<()> {
    let mut ids: Vec<u64> = tree.parts.iter().flat_map(mentioned).collect();
    ids.par_sort_unstable();
    ids.dedup();

    // Sorted: a task's operation, its track, and its position there.
    let mut tasks: Vec<(u64, usize, usize)> = Vec::new();
    for (number, track) in
        tracks.iter().enumerate().filter(|(_, track)| track.resource.kind == TrackKind::Processor)
    {
        for (position, &span) in track.spans.iter().enumerate() {
            let (part, row) = span.in_parts(tree.parts);
            if let Kind::Task | Kind::Overlay = part.kind_of(row) {
                tasks.extend(tree.launch(span).map(|launch| (launch.operation, number, position)));
            }
        }
    }
    tasks.par_sort_unstable();
    tasks.dedup_by_key(|task| task.0);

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
            match (tasks.next_if(|task| task.0 == id), operation.task, operation.kind) {
                (Some((_, track, position)), ..) => {
                    let (part, span) = tracks[track].spans[position].in_parts(tree.parts);
                    table
                        .text(&task_title(part, span, id))
                        .text(&processors[track])
                        .number(tracks[track].levels.0[position] + 2)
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
    let works_for = |(_, span): &(&u64, &u32)| {
        part.kind_of(**span as usize) != Kind::Range && !is_response(part, **span as usize)
    };
    let launched = part
        .launches
        .operation
        .iter()
        .zip(part.launches.span.iter())
        .filter(works_for)
        .map(|launch| launch.0);
    let columns = [
        &part.operations.id,
        &part.index_launches.operation,
        &part.slices.operation,
        &part.slices.owner,
        &part.uses.operation,
    ];
    columns.into_iter().flat_map(|column| column.iter()).chain(launched).copied()
}
