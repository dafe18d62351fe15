//! Rows as streams of Arrow's batches, which any data frame library can take over.

mod query;
mod report;
mod table;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, ThreadId};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
pub use query::of_query;
pub use report::of_report;
pub use table::of_table;

const ROWS_IN_BATCH: usize = 1 << 16;

type Next = Option<Result<RecordBatch, ArrowError>>;

pub struct Stream {
    schema: SchemaRef,
    next: Box<dyn FnMut() -> Next + Send>,
}

/// The capsule of `__arrow_c_stream__`. If no one takes the stream out of it, dropping it releases the stream.
pub fn capsule(py: Python<'_>, Stream { schema, mut next }: Stream) -> PyResult<Bound<'_, PyCapsule>> {
    let caller = thread::current().id();
    let batches = std::iter::from_fn(move || {
        // A panic must not unwind into the reader, which is not Rust.
        let guarded =
            || catch_unwind(AssertUnwindSafe(&mut next)).unwrap_or_else(|_| failure("spanwise failed"));
        politely(caller, guarded)
    });
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}

fn failure(message: &str) -> Next {
    Some(Err(ArrowError::ExternalError(message.into())))
}

/// Lets other threads run meanwhile, and heeds Ctrl-C. A thread of the reader's own must not ask for the GIL, since
/// the caller may hold it while it waits for that thread.
fn politely(caller: ThreadId, next: impl FnOnce() -> Next + Send) -> Next {
    if thread::current().id() != caller {
        return next();
    }
    Python::attach(|py| {
        if py.check_signals().is_ok() {
            return py.detach(next);
        }
        // A stream can only fail with a text. So the interrupt is made again, for when the reader has returned.
        let _ = py.import("_thread").and_then(|module| module.call_method0("interrupt_main"));
        failure("interrupted")
    })
}
