//! The operation tree, joined across parts.

use rayon::prelude::*;

use crate::state::Part;
use crate::state::tasking::NO_PARENT;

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
    /// Sorted: an id, and the part and row that describe it.
    operations: Vec<(u64, u32, u32)>,
    index_launches: Vec<(u64, u32, u32)>,
    /// Sorted: an operation, and an instance that it used.
    uses: Vec<(u64, u64)>,
}

impl<'a> OperationTree<'a> {
    pub fn of(parts: &'a [Part]) -> Self {
        let index = |ids: fn(&Part) -> &[u64]| {
            let rows = (0..).zip(parts).flat_map(|(number, part)| {
                ids(part).iter().zip(0..).map(move |(&id, row)| (id, number, row))
            });
            let mut rows: Vec<(u64, u32, u32)> = rows.collect();
            rows.par_sort_unstable();
            rows
        };
        let mut uses: Vec<_> =
            parts.iter().flat_map(|part| part.uses.rows().map(|row| (row.operation, row.instance))).collect();
        uses.par_sort_unstable();
        uses.dedup();
        OperationTree {
            parts,
            operations: index(|part| &part.operations.id),
            index_launches: index(|part| &part.index_launches.operation),
            uses,
        }
    }

    fn rows<'s>(
        &'s self,
        index: &'s [(u64, u32, u32)],
        id: u64,
    ) -> impl Iterator<Item = (&'a Part, usize)> + 's {
        let found = index[index.partition_point(|entry| entry.0 < id)..]
            .iter()
            .take_while(move |entry| entry.0 == id);
        found.map(|&(_, part, row)| (&self.parts[part as usize], row as usize))
    }

    /// Where several nodes describe one operation, each fact is taken from the first that has it.
    pub fn get(&self, id: u64) -> Operation<'a> {
        let task = self
            .rows(&self.index_launches, id)
            .next()
            .map(|(part, row)| part.string(part.index_launches.task[row]));
        self.rows(&self.operations, id).fold(
            Operation { task, ..Operation::default() },
            |known, (part, row)| {
                let row = part.operations.row(row);
                let or = |known: &'a str, id| if known.is_empty() { part.string(id) } else { known };
                let parent = known.parent.or(Some(row.parent).filter(|&parent| parent != NO_PARENT));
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
        self.uses[self.uses.partition_point(|used| used.0 < id)..]
            .iter()
            .take_while(move |used| used.0 == id)
            .map(|used| used.1)
    }
}
