//! Bounds the work of a scan by the size of the file. A view is a program, and need not end.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI64, Ordering};

use rusqlite::{Connection, ffi};

use crate::read::limits::RECORD_BYTES;

/// Work is steps of SQLite's machine and bytes of text. A real table takes a few for each of its bytes.
const FREE_WORK: i64 = 20_000_000;
const WORK_PER_BYTE: i64 = 100;
const STEPS_BETWEEN_CHECKS: c_int = 10_000;

#[derive(Default)]
pub struct Budget {
    /// Boxed, because SQLite keeps its address.
    left: Box<AtomicI64>,
    whole: i64,
}

impl Budget {
    /// # Safety
    /// The connection must be closed before the budget is dropped.
    pub unsafe fn watch(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        unsafe extern "C" fn check(left: *mut c_void) -> c_int {
            // SAFETY: this is the address of `Budget::left`, which outlives the connection.
            let left = unsafe { &*left.cast::<AtomicI64>() };
            (left.fetch_sub(STEPS_BETWEEN_CHECKS.into(), Ordering::Relaxed) < 0).into()
        }
        let query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.whole =
            FREE_WORK + WORK_PER_BYTE * connection.query_row(query, [], |row| row.get::<_, i64>(0))?;
        self.renew();
        // SAFETY: the handle is that of an open connection, and the caller keeps `left` alive for as long.
        unsafe {
            ffi::sqlite3_limit(connection.handle(), ffi::SQLITE_LIMIT_LENGTH, RECORD_BYTES as c_int);
            let left = std::ptr::from_ref(&*self.left).cast_mut().cast();
            ffi::sqlite3_progress_handler(connection.handle(), STEPS_BETWEEN_CHECKS, Some(check), left);
        }
        Ok(())
    }

    pub fn renew(&self) {
        self.left.store(self.whole, Ordering::Relaxed);
    }

    /// Returns whether there was that much left.
    pub fn spend(&self, work: usize) -> bool {
        self.left.fetch_sub(work as i64, Ordering::Relaxed) >= work as i64
    }
}
