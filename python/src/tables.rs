//! The rows of a query, and a whole table.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use spanwise::internal::{Kept, Workers};
use spanwise::write::{Shown, json_of_rows};

use crate::arrow;
use crate::call::{Jobs, call, exception};

/// They are held whole, since a column's type shows only in all of its values.
#[pyclass(frozen, module = "spanwise._native")]
pub struct Rows {
    run: Arc<spanwise::Run>,
    jobs: Jobs,
    rows: Arc<Kept>,
}

impl Rows {
    pub fn of(py: Python, run: Arc<spanwise::Run>, jobs: Jobs, sql: String) -> PyResult<Rows> {
        let asked = run.clone();
        Ok(Rows { rows: Arc::new(call(py, jobs, move || asked.all_rows(&sql))?), run, jobs })
    }
}

#[pymethods]
impl Rows {
    fn count(&self) -> usize {
        self.rows.row_count()
    }

    fn json(&self, py: Python) -> PyResult<String> {
        let (run, rows) = (self.run.clone(), self.rows.clone());
        call(py, self.jobs, move || json_of_rows(&rows, run.notes()))
    }

    fn text(&self, top: usize) -> PyResult<String> {
        Shown::of_rows(&self.rows, top).and_then(|shown| shown.text()).map_err(exception)
    }

    fn html(&self, top: usize) -> PyResult<String> {
        Ok(Shown::of_rows(&self.rows, top).map_err(exception)?.html())
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let rows = self.rows.clone();
        arrow::capsule(py, call(py, self.jobs, move || Ok(arrow::of_query(rows)))?)
    }
}

/// It is read anew for each stream, and never held whole.
#[pyclass(frozen, module = "spanwise._native")]
pub struct Table {
    run: Arc<spanwise::Run>,
    jobs: Jobs,
    name: String,
    columns: Vec<String>,
}

impl Table {
    pub fn of(
        py: Python,
        run: Arc<spanwise::Run>,
        jobs: Jobs,
        name: String,
        columns: Option<Vec<String>>,
    ) -> PyResult<Table> {
        call(py, jobs, move || {
            let columns = run.batches(&name, columns.as_deref())?.columns;
            Ok(Table { run, jobs, name, columns: columns.into_iter().map(|column| column.name).collect() })
        })
    }
}

#[pymethods]
impl Table {
    fn columns(&self) -> Vec<String> {
        self.columns.clone()
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (run, name, columns) = (self.run.clone(), self.name.clone(), self.columns.clone());
        let batches = call(py, self.jobs, move || run.batches(&name, Some(&columns)))?;
        arrow::capsule(py, arrow::of_table(batches, Workers::start(self.jobs).map_err(exception)?))
    }
}
