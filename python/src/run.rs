//! An opened run.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;

use crate::answer::{Answer, Warning, warnings_of};
use crate::call::{Jobs, borrowed, call};
use crate::site::Site;
use crate::tables::{Rows, Table};

#[pyclass(frozen, module = "spanwise._native")]
pub struct Run {
    run: Arc<spanwise::Run>,
    jobs: Jobs,
}

impl Run {
    fn ask<T: Send + 'static>(
        &self,
        py: Python,
        flags: Vec<String>,
        question: fn(&spanwise::Run, &[&str]) -> spanwise::Result<T>,
    ) -> PyResult<T> {
        let run = self.run.clone();
        call(py, self.jobs, move || question(&run, &borrowed(&flags)))
    }
}

#[pymethods]
impl Run {
    #[new]
    fn open(py: Python, paths: Vec<PathBuf>, flags: Vec<String>, jobs: Jobs) -> PyResult<Run> {
        let run = call(py, jobs, move || spanwise::Run::open_with(paths, &borrowed(&flags)))?;
        Ok(Run { run: Arc::new(run), jobs })
    }

    fn reselect(&self, py: Python, flags: Vec<String>) -> PyResult<Run> {
        Ok(Run { run: Arc::new(self.ask(py, flags, spanwise::Run::reselect)?), jobs: self.jobs })
    }

    fn warnings(&self) -> Vec<Warning> {
        warnings_of(&[self.run.notes(), &self.run.troubles()].concat())
    }

    fn explain(&self, py: Python, flags: Vec<String>) -> PyResult<Answer> {
        self.ask(py, flags, spanwise::Run::explain).map(Answer::from)
    }

    fn summarize(&self, py: Python, flags: Vec<String>) -> PyResult<Answer> {
        self.ask(py, flags, spanwise::Run::summarize).map(Answer::from)
    }

    fn critical_path(&self, py: Python, flags: Vec<String>) -> PyResult<Answer> {
        self.ask(py, flags, spanwise::Run::critical_path).map(Answer::from)
    }

    fn info(&self, py: Python, flags: Vec<String>) -> PyResult<Answer> {
        self.ask(py, flags, spanwise::Run::info).map(Answer::from)
    }

    fn site(&self, py: Python, flags: Vec<String>) -> PyResult<Site> {
        self.ask(py, flags, spanwise::Run::site).map(Site::from)
    }

    fn query(&self, py: Python, sql: String) -> PyResult<Rows> {
        Rows::of(py, self.run.clone(), self.jobs, sql)
    }

    /// Each table's name, with the names of its columns.
    fn tables(&self) -> Vec<(&'static str, Vec<String>)> {
        let names = |table: spanwise::Table| table.columns.into_iter().map(|column| column.name).collect();
        self.run.tables().into_iter().map(|table| (table.name, names(table))).collect()
    }

    fn table(&self, py: Python, name: String, columns: Option<Vec<String>>) -> PyResult<Table> {
        Table::of(py, self.run.clone(), self.jobs, name, columns)
    }
}
