//! All the rows of a query, held for the cache or for a program that goes through them more than once.

use serde::{Deserialize, Serialize};

use super::schema::Value;

#[derive(Default, Serialize, Deserialize)]
pub struct Kept {
    pub columns: Vec<String>,
    cells: Vec<Cell>,
    /// That of all the cells.
    text: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Cell {
    Null,
    Integer(i64),
    /// As bits, since JSON has no infinity.
    Real(u64),
    /// Its start and its length. SQLite has no text of 2 GB.
    Text(usize, u32),
}

impl Kept {
    pub(super) fn new(columns: Vec<String>) -> Kept {
        Kept { columns, ..Kept::default() }
    }

    pub(super) fn push(&mut self, row: &[Value]) {
        for &value in row {
            self.cells.push(match value {
                Value::Null => Cell::Null,
                Value::Integer(number) => Cell::Integer(number),
                Value::Real(number) => Cell::Real(number.to_bits()),
                Value::Text(text) => {
                    self.text.push_str(text);
                    Cell::Text(self.text.len() - text.len(), text.len() as u32)
                }
            });
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.cells[..]) + self.text.len()
    }

    pub fn row_count(&self) -> usize {
        self.cells.len().checked_div(self.columns.len()).unwrap_or(0)
    }

    pub fn value(&self, row: usize, column: usize) -> Value<'_> {
        match self.cells[row * self.columns.len() + column] {
            Cell::Null => Value::Null,
            Cell::Integer(number) => Value::Integer(number),
            Cell::Real(bits) => Value::Real(f64::from_bits(bits)),
            Cell::Text(start, length) => {
                let text = self.text.get(start..).and_then(|rest| rest.get(..length as usize));
                text.map_or(Value::Null, Value::Text)
            }
        }
    }
}
