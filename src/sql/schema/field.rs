//! How a table is defined: which rows of a part it has, and where each column finds its values.

use super::members::search_key;
use super::view::View;
use super::{Column, Table, Value};
use crate::Result;
use crate::state::ids::Id;
use crate::state::{ArgsId, Grouped, Maybe, SpanId};
use crate::units::Unit;

pub struct Definition {
    pub name: &'static str,
    pub about: &'static str,
    /// A guess, by which SQLite orders the tables of a join.
    pub usual_rows: f64,
    /// The rows of one part that the selection shows.
    pub rows: fn(&View) -> Result<Vec<u32>>,
    pub fields: &'static [Field],
}

pub struct Field {
    pub name: &'static str,
    pub about: &'static str,
    pub get: Get,
    /// With a key, `get` takes the row's key in place of the row.
    pub key: Option<Key>,
    pub hint: Hint,
}

/// Searches and sorts count the rows of any table in plain numbers, and the macros below give a column its typed id.
#[derive(Clone, Copy)]
pub enum Get {
    Integer(fn(&View, usize) -> i64),
    Optional(fn(&View, usize) -> Option<i64>),
    Real(fn(&View, usize) -> f64),
    Text(fn(&View, usize) -> &str),
    Args(fn(&View, usize) -> Details),
    /// One of the members of a span's args that the query has named.
    Member(usize),
}

/// What a row's args are made of.
pub struct Details {
    pub records: [Maybe<ArgsId>; 2],
    /// The span whose launch adds to them.
    pub span: Option<SpanId>,
}

/// Something that many rows share, such as a label or a track. Filters and sorts look at each only once.
#[derive(Clone, Copy)]
pub struct Key {
    pub count: fn(&View) -> usize,
    pub of_row: fn(&View, usize) -> usize,
}

/// What a search may assume of a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    Plain,
    /// The row's own id.
    Id,
    /// The id of something in the same part.
    Link,
    /// The id of something in any part.
    Reference,
    Rank,
    Start,
    /// Never before the start.
    End,
}

pub const fn field(name: &'static str, about: &'static str, get: Get) -> Field {
    Field { name, about, get, key: None, hint: Hint::Plain }
}

#[inline(always)]
pub fn with_id<'a, I: Id, T>(get: impl Fn(&'a View, I) -> T, view: &'a View, row: usize) -> T {
    get(view, I::at(row))
}

macro_rules! getters {
    ($($name:ident => $variant:ident,)+) => {$(
        macro_rules! $name {
            ($get:expr) => {
                super::field::Get::$variant(|view, row| super::field::with_id($get, view, row))
            };
        }
        pub(super) use $name;
    )+};
}

getters! {
    integer => Integer,
    optional => Optional,
    real => Real,
    text => Text,
    args => Args,
}

macro_rules! rank {
    ($get:expr) => {
        field("rank", "the rank, process or Legion node", integer!($get)).hint(Hint::Rank)
    };
}
pub(super) use rank;

/// The key whose values are the rows of a table of the part.
macro_rules! key {
    ($($table:ident).+, $of_row:expr) => {
        Key {
            count: |view| view.part.$($table).+.len(),
            of_row: |view, row| super::field::with_id($of_row, view, row).index(),
        }
    };
}
pub(super) use key;

/// The rows below `count` that pass a test.
pub fn rows_where<I: Id>(count: usize, is_shown: impl Fn(I) -> bool) -> Result<Vec<u32>> {
    Ok((0..count as u32).filter(|&row| is_shown(I::at(row as usize))).collect())
}

/// Neither SQLite nor most readers of Parquet have unsigned integers.
pub fn amount(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// The hidden columns, which follow those of a table of spans.
pub static MEMBER_FIELDS: [Field; 4] = [
    field("member_of_args_0", "", Get::Member(0)),
    field("member_of_args_1", "", Get::Member(1)),
    field("member_of_args_2", "", Get::Member(2)),
    field("member_of_args_3", "", Get::Member(3)),
];

impl Definition {
    #[inline]
    pub fn field(&self, column: usize) -> &'static Field {
        self.fields.get(column).unwrap_or_else(|| &MEMBER_FIELDS[column - self.fields.len()])
    }

    pub fn is_of_spans(&self) -> bool {
        matches!(self.name, "spans" | "overlays")
    }

    pub fn describe(&self, unit: Unit) -> Table {
        let describe = |field: &Field| {
            let sql_type = match field.get {
                Get::Integer(_) | Get::Optional(_) => "INTEGER",
                Get::Real(_) => "REAL",
                Get::Text(_) | Get::Args(_) | Get::Member(_) => "TEXT",
            };
            Column { name: unit.key(field.name), sql_type, description: field.about }
        };
        Table {
            name: self.name,
            description: self.about,
            columns: self.fields.iter().map(describe).collect(),
        }
    }

    pub fn column_with(&self, hint: Hint) -> Option<usize> {
        self.fields.iter().position(|field| field.hint == hint)
    }
}

impl Field {
    pub const fn by(self, key: Key) -> Field {
        Field { key: Some(key), ..self }
    }

    pub const fn hint(self, hint: Hint) -> Field {
        Field { hint, ..self }
    }

    /// What `get` takes for a row.
    #[inline]
    pub fn place(&self, view: &View, row: u32) -> usize {
        self.key.map_or(row as usize, |key| (key.of_row)(view, row as usize))
    }

    /// Args have to be fetched, so here they are null. Their members are given as they are searched.
    #[inline]
    pub fn value<'a>(&self, view: &'a View, row: u32) -> Value<'a> {
        self.value_at(view, self.place(view, row))
    }

    #[inline]
    fn value_at<'a>(&self, view: &'a View, place: usize) -> Value<'a> {
        match self.get {
            Get::Integer(get) => Value::Integer(get(view, place)),
            Get::Optional(get) => get(view, place).map_or(Value::Null, Value::Integer),
            Get::Real(get) => Value::Real(get(view, place)),
            Get::Text(get) => Value::Text(get(view, place)),
            Get::Args(_) => Value::Null,
            Get::Member(slot) => search_key(view.members[slot].get(SpanId::new(place))),
        }
    }

    /// Brings what the row's value is made from into the processor's cache.
    #[inline]
    pub fn touch(&self, view: &View, row: u32) {
        match self.key {
            Some(_) => _ = std::hint::black_box(self.place(view, row)),
            None => _ = std::hint::black_box(self.value(view, row)),
        }
    }

    /// Keeps the rows whose value passes a test.
    pub fn retain(&self, view: &View, rows: &mut Vec<u32>, passes: impl Fn(Value) -> bool) {
        let Some(key) = self.key else { return rows.retain(|&row| passes(self.value(view, row))) };
        let passed: Vec<bool> =
            (0..(key.count)(view)).map(|place| passes(self.value_at(view, place))).collect();
        rows.retain(|&row| passed[self.place(view, row)]);
    }

    /// Rows of equal value keep their order.
    pub fn sort(&self, view: &View, rows: &mut Vec<u32>, descends: bool) {
        let compare = |a: Value, b: Value| a.order(b, descends);
        let Some(key) = self.key else {
            return rows.sort_by(|&a, &b| compare(self.value(view, a), self.value(view, b)));
        };
        let mut values: Vec<_> =
            (0..(key.count)(view)).map(|place| (self.value_at(view, place), place)).collect();
        values.sort_unstable_by(|&(a, _), &(b, _)| compare(a, b));
        let mut positions = vec![0; values.len()];
        for (position, equal) in values.chunk_by(|(a, _), (b, _)| a == b).enumerate() {
            for &(_, place) in equal {
                positions[place] = position;
            }
        }
        if positions.iter().any(|&position| position > 0) {
            let pairs: Vec<_> = rows.iter().map(|&row| (positions[self.place(view, row)], row)).collect();
            *rows = Grouped::new(values.len(), &pairs).values;
        }
    }
}
