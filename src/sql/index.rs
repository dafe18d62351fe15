//! One part's rows of a table, sorted so that a filter finds its own by bisection.
//!
//! SQLite makes no indices for virtual tables, so without these every join would be quadratic.

use std::ops::Range;

use super::filter::Filter;
use crate::sql::schema::{Definition, Field, Hint, Value, View};

/// How many entries of one level of `ends` an entry of the next covers, as a power of two.
const FAN_BITS: usize = 5;

pub struct Index {
    pub rows: Vec<u32>,
    /// The end time at each position, and above that, level by level, the latest of each block.
    /// It finds what is open at some time, however long ago that started.
    ends: Vec<Vec<i64>>,
}

/// The index that serves a filter.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    table: &'static str,
    /// Rows are sorted by these columns...
    equal: Vec<usize>,
    /// ...and then by this one.
    ranged: Option<usize>,
    /// The column of end times, if it is bounded.
    end: Option<usize>,
}

impl Shape {
    pub fn of(table: &Definition, filter: &Filter) -> Shape {
        let bounded = |hint| {
            filter.ranges.iter().map(|&(column, _)| column).find(|&column| table.field(column).hint == hint)
        };
        let end = bounded(Hint::End);
        let ranged = match bounded(Hint::Start).or(end) {
            Some(_) => table.column_with(Hint::Start),
            None => filter.ranges.first().map(|&(column, _)| column),
        };
        Shape { table: table.name, equal: filter.equal().map(|(column, _)| column).collect(), ranged, end }
    }
}

impl Index {
    /// Rows that are only gone through.
    pub fn listing(rows: Vec<u32>) -> Index {
        Index { rows, ends: Vec::new() }
    }

    pub fn new(table: &Definition, view: &View, mut rows: Vec<u32>, shape: &Shape) -> Index {
        for &column in shape.equal.iter().chain(&shape.ranged).rev() {
            table.field(column).sort(view, &mut rows, false);
        }
        let ends_in = |field: &Field| {
            let time =
                |&row: &u32| if let Value::Integer(time) = field.value(view, row) { time } else { i64::MAX };
            rows.iter().map(time).collect::<Vec<_>>()
        };
        let above = |level: &Vec<i64>| {
            let latest = level.chunks(1 << FAN_BITS).filter_map(|block| block.iter().copied().max());
            (level.len() > 1).then(|| latest.collect())
        };
        let ends =
            std::iter::successors(shape.end.map(|column| ends_in(table.field(column))), above).collect();
        Index { rows, ends }
    }

    /// The positions that may pass the filter, and the least end time that does.
    pub fn find(
        &self,
        table: &Definition,
        view: &View,
        shape: &Shape,
        filter: &Filter,
    ) -> (Range<usize>, i64) {
        let range = filter.range(shape.ranged);
        let ends = filter.range(shape.end);
        // What ends by some time has started by then.
        let bounds = [*range.start(), *range.end().min(ends.end())];
        let [lowest, highest] =
            bounds.map(|bound| shape.ranged.map(|column| (column, Value::Integer(bound))));
        let compare = |row: u32, bound| {
            let terms = filter.equal().chain(bound);
            let values = terms.clone().map(|(column, _)| table.field(column).value(view, row));
            values.partial_cmp(terms.map(|(_, wanted)| wanted)).unwrap_or(std::cmp::Ordering::Equal)
        };
        let first = self.rows.partition_point(|&row| compare(row, lowest).is_lt());
        let count = count_while(&self.rows[first..], |row| compare(row, highest).is_le());
        (first..first + count, *ends.start())
    }

    /// Takes the next of `positions` that ends at `least_end` or later.
    #[inline]
    pub fn take(&self, positions: &mut Range<usize>, least_end: i64) -> Option<u32> {
        while positions.start < positions.end {
            let too_early =
                |&(level, ends): &(usize, &Vec<i64>)| ends[positions.start >> (level * FAN_BITS)] < least_end;
            match self.ends.iter().enumerate().take_while(too_early).last() {
                Some((level, _)) => positions.start = (positions.start | ((1 << (level * FAN_BITS)) - 1)) + 1,
                None => return positions.next().map(|position| self.rows[position]),
            }
        }
        None
    }
}

/// How many of the first rows pass a test that no later row passes. Few are counted quickly.
pub fn count_while(rows: &[u32], passes: impl Fn(u32) -> bool) -> usize {
    let mut reach = 1;
    while reach <= rows.len() && passes(rows[reach - 1]) {
        reach *= 2;
    }
    reach / 2 + rows[reach / 2..rows.len().min(reach - 1)].partition_point(|&row| passes(row))
}
