use serde::Serialize;

use crate::snapshot::CacheEntry;
use crate::units::{bytes, counted};
use crate::write::print::{Block, Grid, Heading, Report, left_out};

#[derive(Serialize)]
pub struct CacheReport {
    pub folder: String,
    pub size_cap_bytes: u64,
    pub rows: Vec<CacheEntry>,
}

impl Report for CacheReport {
    type Row = CacheEntry;

    fn document(&self) -> impl Serialize {
        self
    }

    fn rows(&self) -> &[CacheEntry] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> CacheEntry {
        CacheEntry::default()
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        let snapshots = counted(self.rows.len() as u64, "snapshot");
        let used = self.rows.iter().map(|row| row.bytes).sum();
        let head = Block::Line(format!(
            "{snapshots} in {}, using {} of {}",
            self.folder,
            bytes(used),
            bytes(self.size_cap_bytes)
        ));
        let cells = |row: &CacheEntry| {
            let age = match row.idle_seconds {
                seconds @ 0..120 => counted(seconds, "second"),
                seconds @ 120..7200 => counted(seconds / 60, "minute"),
                seconds @ 7200..172_800 => counted(seconds / 3600, "hour"),
                seconds => counted(seconds / 86_400, "day"),
            };
            let source = if row.source.is_empty() { "(several inputs, or a selection)" } else { &row.source };
            vec![bytes(row.bytes).into(), format!("{age} ago").into(), source.into()]
        };
        let headings = vec![Heading::number("Size"), Heading::number("Last used"), Heading::text("Input")];
        let grid = Grid { headings, rows: self.rows.iter().take(top).map(cells).collect() };
        let grid = Some(Block::Grid(grid)).filter(|_| !self.rows.is_empty());
        [head].into_iter().chain(grid).chain(left_out(self.rows.len(), top)).collect()
    }
}
