//! A view that is one table, with a few lines above it.

use serde::Serialize;

use crate::analysis::Total;
use crate::units::Unit;
use crate::write::print::{Block, Cell, Grid, Heading, Report, left_out};

pub struct TableReport<T> {
    pub unit: Unit,
    pub rows: Vec<T>,
    /// What its rows add up to, if they are of device work.
    pub gpu_ns: Option<Total>,
    /// That work is the compiled operations of a CPU.
    pub is_on_host: bool,
    pub head: Vec<String>,
    pub if_empty: &'static str,
    /// Draws the first so many rows.
    pub draw: fn(&TableReport<T>, usize) -> Grid,
}

impl<T: Serialize + Default> Report for TableReport<T> {
    type Row = T;

    fn document(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<'a, T> {
            #[serde(skip_serializing_if = "Option::is_none")]
            gpu_ns: Option<Total>,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            is_on_host: bool,
            rows: &'a [T],
        }
        Document { gpu_ns: self.gpu_ns, is_on_host: self.is_on_host, rows: &self.rows }
    }

    fn rows(&self) -> &[T] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> T {
        T::default()
    }

    fn unit(&self) -> Unit {
        self.unit
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        if self.rows.is_empty() {
            return vec![Block::Line(self.if_empty.into())];
        }
        let head = self.head.iter().cloned().map(Block::Line);
        head.chain([Block::Grid((self.draw)(self, top))]).chain(left_out(self.rows.len(), top)).collect()
    }
}

impl<T> TableReport<T> {
    pub fn grid<const N: usize>(
        &self,
        top: usize,
        headings: [Heading; N],
        cells: impl Fn(&T) -> [Cell; N],
    ) -> Grid {
        Grid {
            headings: headings.into(),
            rows: self.rows.iter().take(top).map(|row| cells(row).into()).collect(),
        }
    }

    /// Blank where there is none of it, so that a column without any is not drawn.
    pub fn time(&self, time: impl Into<Total>) -> Cell {
        let time: Total = time.into();
        optional((time != 0).then(|| self.unit.time(time)))
    }
}

pub fn optional(text: Option<String>) -> Cell {
    text.unwrap_or_default().into()
}
