//! The tables that a query can read, with one row for each column.

use serde::Serialize;

use super::{Block, Grid, Heading, Report};
use crate::sql::schema;
use crate::units::Unit;

#[derive(Serialize)]
pub struct SchemaReport {
    rows: Vec<Entry>,
}

#[derive(Default, Serialize)]
pub struct Entry {
    table: &'static str,
    column: String,
    r#type: &'static str,
    description: &'static str,
    #[serde(skip)]
    table_description: &'static str,
}

impl SchemaReport {
    pub fn new(unit: Unit) -> SchemaReport {
        let rows = schema::tables(unit).into_iter().flat_map(|table| {
            table.columns.into_iter().map(move |column| Entry {
                table: table.name,
                column: column.name,
                r#type: column.sql_type,
                description: column.description,
                table_description: table.description,
            })
        });
        SchemaReport { rows: rows.collect() }
    }
}

impl Report for SchemaReport {
    type Row = Entry;

    fn document(&self) -> impl Serialize {
        self
    }

    fn rows(&self) -> &[Entry] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> Entry {
        Entry::default()
    }

    fn default_blocks(&self) -> Vec<Block> {
        self.blocks(usize::MAX)
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        let cells = |entry: &Entry| [&entry.column, entry.r#type, entry.description].map(Into::into).into();
        let describe = |entries: &[Entry]| {
            let headings = ["Column", "Type", "Holds"].map(Heading::text).into();
            [
                Block::Title(format!("{}: each row is {}", entries[0].table, entries[0].table_description)),
                Block::Grid(Grid { headings, rows: entries.iter().map(cells).collect() }),
            ]
        };
        let tables = self.rows[..top.min(self.rows.len())].chunk_by(|a, b| a.table == b.table);
        tables.flat_map(describe).chain(super::left_out(self.rows.len(), top)).collect()
    }
}
