//! A whole table, column by column, a batch of rows at a time. Data frames get it this way, without SQLite.

use std::sync::Arc;

use rayon::prelude::*;

use super::schema::{Column, DEFINITIONS, Definition, Details, Field, Get, Source, View};
use crate::link::State;
use crate::state::PartId;
use crate::state::args::Args;
use crate::state::ids::Id;
use crate::{Error, Result};

const ROWS_IN_BATCH: usize = 1 << 16;

/// One column of a batch.
pub enum Values {
    Integers(Vec<i64>),
    Optional(Vec<Option<i64>>),
    Reals(Vec<f64>),
    Texts(Texts),
}

/// Texts one after another in UTF-8, as Arrow lays them out.
pub struct Texts {
    pub bytes: Vec<u8>,
    /// Where each begins, and where the last ends.
    pub offsets: Vec<i64>,
}

/// It holds one part of the run at a time. The rows come in the order of `SELECT *`.
pub struct Batches {
    pub columns: Vec<Column>,
    table: &'static Definition,
    fields: Vec<&'static Field>,
    source: Arc<Source>,
    next_part: usize,
    current: Option<(View, std::vec::IntoIter<u32>)>,
}

impl Batches {
    /// Without `names`, it has all columns.
    pub(crate) fn of(state: &State, table: &str, names: Option<&[String]>) -> Result<Batches> {
        let table = DEFINITIONS.iter().find(|definition| definition.name == table).ok_or_else(|| {
            let known = Vec::from_iter(DEFINITIONS.iter().map(|definition| definition.name));
            Error::usage(format!("no such table: {table}"))
                .help(format!("the tables are {}", known.join(", ")))
        })?;
        let all = table.describe(state.unit()).columns;
        let position_of = |name: &String| {
            all.iter().position(|column| column.name == *name).ok_or_else(|| {
                let known = Vec::from_iter(all.iter().map(|column| &*column.name));
                Error::usage(format!("no such column: {name}")).help(format!(
                    "the columns of {} are {}",
                    table.name,
                    known.join(", ")
                ))
            })
        };
        let positions: Vec<usize> = match names {
            Some([]) => return Err(Error::usage("a table needs at least one column")),
            Some(names) => names.iter().map(position_of).collect::<Result<_>>()?,
            None => (0..all.len()).collect(),
        };
        Ok(Batches {
            columns: positions.iter().map(|&position| all[position].clone()).collect(),
            table,
            fields: positions.iter().map(|&position| &table.fields[position]).collect(),
            source: Source::new(state),
            next_part: 0,
            current: None,
        })
    }

    pub fn next_batch(&mut self) -> Result<Option<Vec<Values>>> {
        loop {
            if let Some((view, left)) = self.current.as_mut().filter(|(_, left)| left.len() > 0) {
                let rows = Vec::from_iter(left.take(ROWS_IN_BATCH));
                return self.fields.par_iter().map(|field| values(field, view, &rows).map(Some)).collect();
            }
            self.current = None;
            if self.next_part == self.source.state.part_count() {
                return Ok(None);
            }
            let view = self.source.view(PartId::at(self.next_part))?;
            // Args need the tasks joined, which must not begin in one of several jobs.
            if self.fields.iter().any(|field| matches!(field.get, Get::Args(_))) {
                view.join_tasks()?;
            }
            let rows = (self.table.rows)(&view)?;
            self.current = Some((view, rows.into_iter()));
            self.next_part += 1;
        }
    }
}

fn values(field: &Field, view: &View, rows: &[u32]) -> Result<Values> {
    let places = rows.iter().map(|&row| field.place(view, row));
    Ok(match field.get {
        Get::Integer(get) => Values::Integers(places.map(|place| get(view, place)).collect()),
        Get::Optional(get) => Values::Optional(places.map(|place| get(view, place)).collect()),
        Get::Real(get) => Values::Reals(places.map(|place| get(view, place)).collect()),
        Get::Text(get) => Values::Texts(joined(&Vec::from_iter(places.map(|place| get(view, place))))),
        Get::Args(get) => {
            Values::Texts(args_of(view, &Vec::from_iter(places.map(|place| get(view, place))))?)
        }
        Get::Member(_) => unreachable!("hidden columns are not among a table's fields"),
    })
}

fn joined(texts: &[&str]) -> Texts {
    let mut all = Texts::with_room(texts.len(), texts.iter().map(|text| text.len()).sum());
    for text in texts {
        all.bytes.extend_from_slice(text.as_bytes());
        all.end_one();
    }
    all
}

fn args_of(view: &View, rows: &[Details]) -> Result<Texts> {
    let args = Args::fetch(&view.part, rows.iter().flat_map(|details| details.records))?;
    let mut all = Texts::with_room(rows.len(), 0);
    for details in rows {
        view.write_args(details.records.map(|record| args.record(record)), details.span, &mut all.bytes)?;
        all.end_one();
    }
    Ok(all)
}

impl Texts {
    fn with_room(count: usize, bytes: usize) -> Texts {
        let mut offsets = Vec::with_capacity(count + 1);
        offsets.push(0);
        Texts { bytes: Vec::with_capacity(bytes), offsets }
    }

    fn end_one(&mut self) {
        self.offsets.push(self.bytes.len() as i64);
    }
}
