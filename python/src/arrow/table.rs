//! A whole table, whose columns Arrow takes over as the library makes them.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, LargeStringArray, RecordBatch};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;
use spanwise::Column;
use spanwise::internal::{Batches, Texts, Values, Workers};

use super::Stream;

pub fn of_table(mut batches: Batches, workers: Workers) -> Stream {
    let schema = Arc::new(Schema::new(Vec::from_iter(batches.columns.iter().map(field))));
    let own_schema = schema.clone();
    let next = move || workers.pool.install(|| next_batch(&mut batches, &own_schema).transpose());
    Stream { schema, next: Box::new(next) }
}

fn field(column: &Column) -> Field {
    let data_type = match column.sql_type {
        "INTEGER" => DataType::Int64,
        "REAL" => DataType::Float64,
        // Views of strings would spare a copy, but pyarrow cannot compute with them in every release.
        _ => DataType::LargeUtf8,
    };
    Field::new(&column.name, data_type, true)
}

fn next_batch(batches: &mut Batches, schema: &SchemaRef) -> Result<Option<RecordBatch>, ArrowError> {
    // The text of a failure is passed on as a C string.
    let failure =
        |error: spanwise::Error| ArrowError::ExternalError(error.to_string().replace('\0', " ").into());
    let Some(columns) = batches.next_batch().map_err(failure)? else { return Ok(None) };
    let arrays = columns.into_par_iter().map(array).collect::<Result<_, _>>()?;
    RecordBatch::try_new(schema.clone(), arrays).map(Some)
}

fn array(values: Values) -> Result<ArrayRef, ArrowError> {
    Ok(match values {
        Values::Integers(numbers) => Arc::new(Int64Array::from(numbers)),
        Values::Optional(numbers) => Arc::new(Int64Array::from(numbers)),
        Values::Reals(numbers) => Arc::new(Float64Array::from(numbers)),
        Values::Texts(Texts { bytes, offsets }) => Arc::new(LargeStringArray::try_new(
            OffsetBuffer::new(offsets.into()),
            Buffer::from_vec(bytes),
            None,
        )?),
    })
}
