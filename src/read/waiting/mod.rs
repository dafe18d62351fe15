//! Who waited for whom in a GPU program, worked out from what its calls mean. It serves every format that
//! records CUDA or HIP calls or PyTorch's threads, and runs once a part's spans are in order.

mod calls;
mod queues;
mod streams;
mod threads;

use crate::state::builder::SyncRecord;
use crate::state::part::{Edge, Edges};
use crate::state::{EdgeKind, Part, flag};

/// `records` name spans by their rows.
pub fn add_edges(part: &mut Part, records: &[SyncRecord]) {
    let (mut found, of_threads) = rayon::join(|| streams::edges(part, records), || threads::edges(part));
    found.extend(of_threads);
    if !found.is_empty() {
        part.edges = Edges::from_rows(&part.edges.rows().chain(found).collect::<Vec<_>>());
    }
    let blocks = calls::blocking_labels(part);
    if blocks.contains(&true) {
        let spans = part.spans.flags.iter().zip(part.spans.label.iter());
        part.spans.flags =
            spans.map(|(flags, &label)| flags | (u8::from(blocks[label as usize]) * flag::BLOCKS)).collect();
    }
}

fn edge(
    kind: EdgeKind,
    (from, leaves): (usize, i64),
    (to, arrives): (usize, i64),
    is_inferred: bool,
) -> Edge {
    Edge {
        from: from as u32,
        to: to as u32,
        leaves,
        arrives,
        kind: kind as u8,
        inferred: is_inferred.into(),
        ..Edge::default()
    }
}

/// For each label, what `classify` makes of its name and kind.
fn by_label<T>(part: &Part, classify: impl Fn(&str, crate::state::Kind) -> T) -> Vec<T> {
    part.labels
        .rows()
        .map(|label| classify(part.string(label.name), crate::state::Kind::from_code(label.kind)))
        .collect()
}
