//! Takes SQLite through the rows of a table.

use std::cmp::Ordering;
use std::ffi::{CStr, CString, c_int};
use std::ops::Range;

use rusqlite::types::ValueRef;
use rusqlite::vtab::{Context, Filters, VTabCursor, sqlite3_vtab_cursor};

use super::filter::Filter;
use super::index::count_while;
use super::parts::{Loaded, Parts, Scan};
use super::plan::{Order, Plan};
use crate::Result;
use crate::sql::schema::{Definition, Details, Get, Value, id_of};
use crate::state::{ArgsId, Maybe, SpanId};

#[repr(C)]
pub struct Cursor<'a> {
    base: sqlite3_vtab_cursor,
    table: &'static Definition,
    parts: &'a Parts,
    plan: Plan,
    /// Kept so that the plan is not parsed again for each row of a join.
    plan_text: CString,
    filter: Filter,
    unvisited: Range<usize>,
    /// The current one is last. It stays when it is done, since the next search is likely in the same part.
    scans: Vec<Scan>,
    row: Option<u32>,
}

impl<'a> Cursor<'a> {
    pub fn new(table: &'static Definition, parts: &'a Parts) -> Self {
        let (base, plan, plan_text, filter, scans) = Default::default();
        Cursor { base, table, parts, plan, plan_text, filter, unvisited: 0..0, scans, row: None }
    }

    fn next_part(&mut self) -> Option<usize> {
        self.unvisited.find(|&part| self.filter.admits(self.table, &self.parts.headers[part]))
    }

    fn start(&mut self, filter: Option<Filter>) -> Result<()> {
        self.unvisited =
            filter.as_ref().map_or(0..0, |filter| filter.parts(self.table, self.parts.headers.len()));
        self.filter = filter.unwrap_or_default();
        self.scans.truncate(1);
        for scan in &mut self.scans {
            scan.positions = 0..0;
        }
        if !self.plan.order.is_empty() {
            let mut sorted = Vec::new();
            while let Some(part) = self.next_part() {
                sorted.push(self.parts.load(part)?.filtered(self.table, &self.filter, &self.plan.order)?);
            }
            self.scans = if sorted.len() > 1 { self.merged(&sorted) } else { sorted };
        }
        self.advance()
    }

    /// Cuts sorted scans into runs of equal rows, and puts the run that comes first last.
    fn merged(&self, sorted: &[Scan]) -> Vec<Scan> {
        let compare = |a: &Scan, b: &Scan, row_of_b: u32| {
            let row_of_a = a.index.rows[a.positions.start];
            let mut orders = self.plan.order.iter().map(|&Order { column, descends }| {
                let field = self.table.field(column);
                field.value(&a.loaded.view, row_of_a).order(field.value(&b.loaded.view, row_of_b), descends)
            });
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        let mut runs = Vec::new();
        for scan in sorted {
            let mut first = 0;
            while first < scan.positions.end {
                let loaded = scan.loaded.clone();
                let index = scan.index.clone();
                let mut run = Scan { loaded, index, positions: first..first, ..*scan };
                first += count_while(&scan.index.rows[first..], |row| compare(&run, scan, row).is_eq());
                run.positions.end = first;
                runs.push(run);
            }
        }
        runs.sort_by(|a, b| compare(a, b, b.index.rows[b.positions.start]));
        runs.reverse();
        runs
    }

    fn advance(&mut self) -> Result<()> {
        loop {
            self.row =
                self.scans.last_mut().and_then(|scan| scan.index.take(&mut scan.positions, scan.least_end));
            if self.row.is_some() {
                if self.plan.used != 0 {
                    self.read_ahead();
                }
                return Ok(());
            } else if self.scans.len() > 1 {
                self.scans.pop();
            } else if let Some(part) = self.next_part() {
                let scan = self.parts.load(part)?.search(self.table, &self.filter)?;
                self.scans.clear();
                self.scans.push(scan);
            } else {
                return Ok(());
            }
        }
    }

    /// Sorted rows lie all over their columns. Touching many in one loop lets their cache misses overlap.
    fn read_ahead(&self) {
        const ROWS: usize = 128;
        let Some(scan) = self.scans.last().filter(|scan| scan.positions.start % ROWS == 0) else { return };
        let rows =
            &scan.index.rows[scan.positions.start..scan.positions.end.min(scan.positions.start + ROWS)];
        let used =
            self.table.fields.iter().enumerate().filter(|(column, _)| self.plan.used >> column & 1 == 1);
        for (_, field) in used {
            for &row in rows {
                field.touch(&scan.loaded.view, row);
            }
        }
    }

    fn current(&self) -> rusqlite::Result<(&Loaded, u32)> {
        self.scans.last().map(|scan| &*scan.loaded).zip(self.row).ok_or(rusqlite::Error::QueryReturnedNoRows)
    }
}

fn args_text(loaded: &Loaded, details: Details) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    let block_of = |record: Maybe<ArgsId>| record.get().map(|record| loaded.args(record)).transpose();
    let blocks = [block_of(details.records[0])?, block_of(details.records[1])?];
    let records =
        [0, 1].map(|at| blocks[at].as_ref().map_or(&[][..], |args| args.record(details.records[at])));
    loaded.view.write_args(records, details.span, &mut text)?;
    Ok(text)
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab_cursor`, as the trait requires.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, _: c_int, plan: Option<&CStr>, values: &Filters) -> rusqlite::Result<()> {
        if let Some(text) = plan.filter(|&text| *text != *self.plan_text) {
            self.plan = Plan::parse(text)?;
            self.plan_text = text.into();
        }
        let filter = Filter::new(self.table, self.plan.filter.iter().copied().zip(values.iter()));
        self.start(filter).map_err(|error| self.parts.fail(error))
    }

    fn next(&mut self) -> rusqlite::Result<()> {
        self.advance().map_err(|error| self.parts.fail(error))
    }

    fn eof(&self) -> bool {
        self.row.is_none()
    }

    fn column(&self, context: &mut Context, column: c_int) -> rusqlite::Result<()> {
        let (loaded, row) = self.current()?;
        let field = self.table.field(column as usize);
        if let Get::Args(details) = field.get {
            let text = args_text(loaded, details(&loaded.view, row as usize))
                .map_err(|error| self.parts.fail(error))?;
            return context.set_result(ValueRef::Text(&text));
        }
        if let Get::Member(slot) = field.get {
            return context.set_result(loaded.view.members[slot].get(SpanId::new(row as usize)));
        }
        context.set_result(match field.value(&loaded.view, row) {
            Value::Null => ValueRef::Null,
            Value::Integer(number) => ValueRef::Integer(number),
            Value::Real(number) => ValueRef::Real(number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
        })
    }

    fn rowid(&self) -> rusqlite::Result<i64> {
        self.current().map(|(loaded, row)| id_of(loaded.view.part_id, row as usize))
    }
}
