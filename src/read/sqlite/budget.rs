//! Bounds the work of a scan by the size of the file. A view is a program, and need not end.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use rusqlite::Connection;
use rusqlite::limits::Limit;

use crate::read::limits::RECORD_BYTES;

/// Work is steps of SQLite's machine and bytes of text. A real table takes a few for each of its bytes.
const FREE_WORK: i64 = 20_000_000;
const WORK_PER_BYTE: i64 = 100;
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

pub struct Budget {
    left: Arc<AtomicI64>,
    whole: i64,
}

impl Budget {
    /// From now on, a statement is interrupted when the budget is spent.
    pub fn watch(connection: &mut Connection) -> rusqlite::Result<Budget> {
        let query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let whole =
            FREE_WORK + WORK_PER_BYTE * connection.query_row(query, [], |row| row.get::<_, i64>(0))?;
        let budget = Budget { left: Arc::new(AtomicI64::new(whole)), whole };
        let left = budget.left.clone();
        let is_spent = move || left.fetch_sub(STEPS_BETWEEN_CHECKS.into(), Ordering::Relaxed) < 0;
        connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(is_spent))?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, RECORD_BYTES as i32)?;
        Ok(budget)
    }

    pub fn renew(&self) {
        self.left.store(self.whole, Ordering::Relaxed);
    }

    /// Returns whether there was that much left.
    pub fn spend(&self, work: usize) -> bool {
        self.left.fetch_sub(work as i64, Ordering::Relaxed) >= work as i64
    }
}
