//! Takes out of a part the labels, strings and args that none of its rows refers to.

use super::args::{Args, ArgsWriter};
use super::ids::{ArgsId, IdVec, LabelId, StringId};
use super::maybe::Maybe;
use super::part::Part;
use super::strings::Interner;
use crate::Result;

/// What a column of strings holds.
#[derive(Clone, Copy, PartialEq)]
pub enum TextUse {
    /// A label's name, to which the rules for names have been applied.
    Name,
    /// Something that is shown in place of a name, so that it must not be empty.
    Title,
    Detail,
}

/// Replaces the id in every cell that holds a string. A column that is not listed here would lose its text, and leak none.
fn map_strings(part: &mut Part, mut change: impl FnMut(StringId, TextUse) -> StringId) {
    let Part { groups, tracks, labels, waits, counters, facts, tasking, thread_trace, .. } = part;
    // A raw name that is the name must stay so.
    labels.raw_name = (labels.raw_name.iter().zip(labels.name.iter()))
        .map(|(&raw, &name)| change(raw, if raw == name { TextUse::Name } else { TextUse::Title }))
        .collect();
    macro_rules! map {
        ($text_use:ident: $($column:expr),+) => { $($column = $column.map(|id| change(id, TextUse::$text_use));)+ };
    }
    map!(Name: labels.name);
    map!(Title: labels.operator, thread_trace.code.text, tasking.index_launches.task);
    map!(Detail: labels.domain, labels.category, labels.program, waits.backtrace);
    map!(Detail: groups.name, tracks.name, tracks.role, tracks.class);
    map!(Detail: counters.name, counters.id, counters.series);
    map!(Detail: facts.endpoints.communicator, facts.endpoints.operation);
    map!(Detail: tasking.operations.kind, tasking.operations.provenance);
    map!(Detail: thread_trace.code.source, thread_trace.stall_reasons.reason, thread_trace.source_files.path);
}

/// By string: whether any row refers to it.
pub fn strings_in_use(part: &Part) -> IdVec<StringId, bool> {
    let mut is_used = IdVec::zeroed(part.strings.len());
    map_strings(&mut part.clone(), |id, _| {
        is_used[id] = true;
        id
    });
    is_used
}

/// Makes the table of strings anew, of just what `text_of` gives for those that rows refer to.
pub fn rewrite_strings(part: &mut Part, text_of: impl Fn(StringId, &str, TextUse) -> String) {
    let old = part.clone();
    let mut strings = Interner::default();
    let mut new_ids = IdVec::<StringId, [Option<StringId>; 3]>::filled([None; 3], old.strings.len());
    map_strings(part, |id, text_use| {
        *new_ids[id][text_use as usize]
            .get_or_insert_with(|| strings.intern(&text_of(id, old.string(id), text_use)))
    });
    (part.strings, part.text) = strings.finish();
}

pub fn drop_unused_labels(part: &mut Part) {
    let mut is_used = IdVec::<LabelId, bool>::zeroed(part.labels.len());
    let of_edges = part.edges.label.iter().filter_map(|label| label.get());
    for label in part.spans.label.iter().chain(part.instants.label.iter()).copied().chain(of_edges) {
        is_used[label] = true;
    }
    let kept = Vec::from_iter(is_used.ids().filter(|&label| is_used[label]));
    if kept.len() == part.labels.len() {
        return;
    }
    let mut new_ids = IdVec::<LabelId, LabelId>::zeroed(part.labels.len());
    for (position, &label) in kept.iter().enumerate() {
        new_ids[label] = LabelId::new(position);
    }
    part.spans.label = part.spans.label.map(|label| new_ids[label]);
    part.instants.label = part.instants.label.map(|label| new_ids[label]);
    part.edges.label = part.edges.label.map(|label| label.get().map(|label| new_ids[label]).into());
    part.meanings = IdVec::from_iter(kept.iter().map(|&label| part.meanings[label])).into();
    part.labels = part.labels.gather(&kept);
}

/// Replaces the id in every cell that holds a record of args.
fn map_records(part: &mut Part, mut change: impl FnMut(Maybe<ArgsId>) -> Maybe<ArgsId>) {
    let Part { spans, instants, edges, thread_trace, header, .. } = part;
    macro_rules! map {
        ($($column:expr),+) => { $($column = $column.map(&mut change);)+ };
    }
    map!(spans.args, spans.end_args, instants.args, edges.args, thread_trace.source_files.text);
    header.catalog = change(header.catalog);
}

/// Compresses the args anew, with just the records that rows refer to, as the part's filter leaves them. `catalog`
/// becomes the part's catalog.
pub fn repack_args(part: &mut Part, catalog: Option<&[u8]>) -> Result<()> {
    /// Bounds the text that is inflated at a time.
    const RECORDS_AT_ONCE: usize = 1 << 15;
    if catalog.is_some() {
        part.header.catalog = Maybe::NONE;
    }
    let mut kept = Vec::new();
    map_records(&mut part.clone(), |record| {
        kept.extend(record.get());
        record
    });
    kept.sort_unstable();
    kept.dedup();
    let mut writer = ArgsWriter::default();
    for batch in kept.chunks(RECORDS_AT_ONCE) {
        let args = Args::fetch(part, batch.iter().map(|&record| record.into()))?;
        for &record in batch {
            writer.push(|out| out.extend_from_slice(args.record(record.into())));
        }
    }
    map_records(part, |record| {
        record.get().map(|record| ArgsId::new(kept.partition_point(|&other| other < record))).into()
    });
    if let Some(catalog) = catalog {
        part.header.catalog = writer.push(|out| out.extend_from_slice(catalog));
    }
    (part.arg_blocks, part.arg_data) = writer.finish();
    part.args_filter = None;
    Ok(())
}
