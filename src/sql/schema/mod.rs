//! A run as flat tables with names resolved. This one definition serves SQL, Parquet and the library's API.

mod field;
mod joined;
mod marks;
mod members;
mod spans;

mod view;
mod waves;

use std::cmp::Ordering;

pub(crate) use field::{Definition, Details, Field, Get, Hint, MEMBER_FIELDS};
pub(crate) use joined::{id_of, part_of};
pub(crate) use members::search_key;
pub(crate) use view::{Source, View};

use crate::units::Unit;

pub(crate) static DEFINITIONS: &[Definition] = &[
    spans::SPANS,
    spans::OVERLAYS,
    marks::TRACKS,
    spans::EDGES,
    spans::WAITS,
    marks::INSTANTS,
    marks::COUNTERS,
    waves::INSTRUCTIONS,
    waves::CODE,
    waves::WAVES,
];

/// What a table is called and what it holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Table {
    /// Its name in SQL, and that of its Parquet dataset.
    pub name: &'static str,
    /// What one row is.
    pub description: &'static str,
    /// In the order of `SELECT *`. Later releases may add more.
    pub columns: Vec<Column>,
}

/// One column of a [`Table`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Column {
    /// The name of a time ends in its unit: `_ns`, or in a thread trace `_cycles`.
    pub name: String,
    /// `INTEGER`, `REAL` or `TEXT`.
    pub sql_type: &'static str,
    /// What it holds.
    pub description: &'static str,
}

/// One cell. Values of one variant compare as they do in SQL.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Value<'a> {
    /// SQL's `NULL`.
    Null,
    /// A time, an id, a count, or a truth value as 0 or 1.
    Integer(i64),
    /// A counter's value, or what a query computed.
    Real(f64),
    /// A name, or JSON.
    Text(&'a str),
}

impl Value<'_> {
    pub(crate) fn order(self, other: Value, descends: bool) -> Ordering {
        let ascending = self.partial_cmp(&other).unwrap_or(Ordering::Equal);
        if descends { ascending.reverse() } else { ascending }
    }
}

/// The tables of a run that counts in `unit`.
pub fn tables(unit: Unit) -> Vec<Table> {
    DEFINITIONS.iter().map(|definition| definition.describe(unit)).collect()
}
