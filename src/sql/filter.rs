//! A plan's comparisons together with their values.

use std::ops::{Range, RangeInclusive};

use rusqlite::types::ValueRef;

use super::plan::Comparison;
use crate::sql::schema::{Definition, Get, Hint, Value, View, part_of, search_key};
use crate::state::Header;

const ANY: RangeInclusive<i64> = i64::MIN..=i64::MAX;

#[derive(Clone, Default)]
pub struct Filter {
    /// Columns and what they must equal.
    equal: Vec<(usize, Wanted)>,
    /// Columns and where they must lie.
    pub ranges: Vec<(usize, RangeInclusive<i64>)>,
}

#[derive(Clone)]
enum Wanted {
    Integer(i64),
    Text(String),
}

impl Filter {
    /// `None` if no row can pass.
    pub fn new<'a>(
        table: &Definition,
        terms: impl Iterator<Item = ((usize, Comparison), ValueRef<'a>)>,
    ) -> Option<Filter> {
        let mut filter = Filter::default();
        for ((column, comparison), value) in terms {
            if let Get::Member(_) = table.field(column).get {
                let wanted = match search_key(value) {
                    Value::Integer(number) => Wanted::Integer(number),
                    Value::Text(text) => Wanted::Text(text.into()),
                    _ => return None,
                };
                filter.equal.push((column, wanted));
                continue;
            }
            // The nearest integers that are not above the value, and not below it.
            let (floor, ceiling) = match (value, matches!(table.field(column).get, Get::Text(_))) {
                (ValueRef::Null, _) => return None,
                (ValueRef::Text(text), true) => {
                    filter.equal.push((column, Wanted::Text(str::from_utf8(text).ok()?.into())));
                    continue;
                }
                (ValueRef::Integer(number), false) => (number, number),
                (ValueRef::Real(number), false) if number.abs() < 9e18 => {
                    (number.floor() as i64, number.ceil() as i64)
                }
                // SQLite has rules of its own for mixed types.
                _ => continue,
            };
            match comparison {
                Comparison::Equal => filter.equal.push((column, Wanted::Integer(floor))),
                Comparison::Above => filter.ranges.push((column, floor.checked_add(1)?..=i64::MAX)),
                Comparison::AtLeast => filter.ranges.push((column, ceiling..=i64::MAX)),
                Comparison::Below => filter.ranges.push((column, i64::MIN..=ceiling.checked_sub(1)?)),
                Comparison::AtMost => filter.ranges.push((column, i64::MIN..=floor)),
            }
        }
        Some(filter)
    }

    pub fn equal(&self) -> impl Iterator<Item = (usize, Value<'_>)> + Clone {
        self.equal.iter().map(|(column, wanted)| match wanted {
            Wanted::Integer(number) => (*column, Value::Integer(*number)),
            Wanted::Text(text) => (*column, Value::Text(text)),
        })
    }

    /// What all ranges of a column have in common.
    pub fn range(&self, column: Option<usize>) -> RangeInclusive<i64> {
        let ranges = self.ranges.iter().filter(|(bounded, _)| Some(*bounded) == column);
        ranges.fold(ANY, |all, (_, range)| *all.start().max(range.start())..=*all.end().min(range.end()))
    }

    /// The integer that a column with one of these roles must equal.
    fn required(&self, table: &Definition, roles: &[Hint]) -> Option<i64> {
        self.equal.iter().find_map(|(column, wanted)| match wanted {
            Wanted::Integer(number) if roles.contains(&table.field(*column).hint) => Some(*number),
            _ => None,
        })
    }

    /// The parts that may have rows, going by ids.
    pub fn parts(&self, table: &Definition, count: usize) -> Range<usize> {
        match self.required(table, &[Hint::Id, Hint::Link]).map(|id| usize::try_from(part_of(id))) {
            None => 0..count,
            Some(Ok(part)) => part..count.min(part + 1),
            Some(Err(_)) => 0..0,
        }
    }

    /// Whether a part may have rows, going by its ranks.
    pub fn admits(&self, table: &Definition, header: &Header) -> bool {
        let mut ranks = header.processes.iter().map(|process| i64::from(process.rank.unwrap_or(0)));
        self.required(table, &[Hint::Rank])
            .is_none_or(|wanted| ranks.len() == 0 || ranks.any(|rank| rank == wanted))
    }

    /// Keeps the rows that pass.
    pub fn apply(&self, table: &Definition, view: &View, rows: &mut Vec<u32>) {
        for (column, wanted) in self.equal() {
            table.field(column).retain(view, rows, |value| value == wanted);
        }
        for (column, range) in &self.ranges {
            let is_inside = |value: Value| matches!(value, Value::Integer(number) if range.contains(&number));
            table.field(*column).retain(view, rows, is_inside);
        }
    }
}
