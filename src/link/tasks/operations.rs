//! The operation tree, joined across parts.

use rayon::prelude::*;

use super::paged::PagedMap;
use crate::state::{Part, PartId, numbered};

#[derive(Clone, Copy, Default)]
pub struct Operation<'a> {
    pub parent: Option<u64>,
    /// Empty if not recorded, as is `provenance`.
    pub kind: &'a str,
    pub provenance: &'a str,
    /// For an index launch or a slice of one.
    pub task: Option<&'a str>,
}

pub struct OperationTree<'a> {
    parts: &'a [Part],
    /// The parts and rows that describe each.
    operations: Index<Place>,
    index_launches: Index<Place>,
    /// The instances that each used.
    uses: Index<u64>,
}

/// A row of one part's table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    part: PartId,
    row: u32,
}

/// Values by operation.
struct Index<T> {
    sorted: Vec<(u64, T)>,
    /// The position of each operation's first value.
    firsts: PagedMap<u32>,
}

impl<T: Copy + Ord + Send> Index<T> {
    fn new(pairs: impl Iterator<Item = (u64, T)>) -> Self {
        let mut sorted = Vec::from_iter(pairs);
        let mut firsts = PagedMap::default();
        sorted.par_sort_unstable();
        sorted.dedup();
        for (&(operation, _), position) in sorted.iter().zip(0..) {
            firsts.get_or_insert_with(operation, || position);
        }
        Index { sorted, firsts }
    }

    fn get(&self, id: u64) -> impl Iterator<Item = T> {
        let from_first = self.firsts.get(id).map_or(&[][..], |first| &self.sorted[first as usize..]);
        from_first.iter().take_while(move |&&(operation, _)| operation == id).map(|&(_, value)| value)
    }
}

impl<'a> OperationTree<'a> {
    pub fn of(parts: &'a [Part]) -> Self {
        let index = |ids: fn(&Part) -> &[u64]| {
            Index::new(numbered(parts).flat_map(|(part_id, part)| {
                ids(part).iter().zip(0..).map(move |(&id, row)| (id, Place { part: part_id, row }))
            }))
        };
        OperationTree {
            parts,
            operations: index(|part| &part.tasking.operations.id),
            index_launches: index(|part| &part.tasking.index_launches.operation),
            uses: Index::new(
                parts
                    .iter()
                    .flat_map(|part| part.tasking.uses.rows().map(|row| (row.operation, row.instance))),
            ),
        }
    }

    fn rows<'s>(&'s self, index: &'s Index<Place>, id: u64) -> impl Iterator<Item = (&'a Part, usize)> + 's {
        index.get(id).map(|Place { part, row }| (&self.parts[part], row as usize))
    }

    /// Where several nodes describe one operation, each fact is taken from the first that has it.
    pub fn get(&self, id: u64) -> Operation<'a> {
        let task = self
            .rows(&self.index_launches, id)
            .next()
            .map(|(part, row)| part.string(part.tasking.index_launches.task[row]));
        self.rows(&self.operations, id).fold(
            Operation { task, ..Operation::default() },
            |known, (part, row)| {
                let row = part.tasking.operations.row(row);
                let or = |known: &'a str, id| if known.is_empty() { part.string(id) } else { known };
                let parent = known.parent.or(row.parent.get());
                Operation {
                    parent,
                    kind: or(known.kind, row.kind),
                    provenance: or(known.provenance, row.provenance),
                    task,
                }
            },
        )
    }

    /// The keys of the instances that an operation used.
    pub fn instances(&self, id: u64) -> impl Iterator<Item = u64> {
        self.uses.get(id)
    }
}
