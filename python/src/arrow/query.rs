//! The rows of a query. SQLite gives each value a type, and Arrow each column, so a column takes the widest of its values'.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, LargeStringArray, NullArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use spanwise::Value;
use spanwise::internal::Kept;

use super::{ROWS_IN_BATCH, Stream};

/// Each can hold the values of those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Type {
    Null,
    Integer,
    Real,
    Text,
}

pub fn of_query(rows: Arc<Kept>) -> Stream {
    let count = rows.row_count();
    let mut types = vec![Type::Null; rows.columns.len()];
    for row in 0..count {
        for (column, widest) in types.iter_mut().enumerate() {
            *widest = Type::of(rows.value(row, column)).max(*widest);
        }
    }
    let fields =
        rows.columns.iter().zip(&types).map(|(name, widest)| Field::new(name, widest.in_arrow(), true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let mut starts = (0..count).step_by(ROWS_IN_BATCH);
    let own_schema = schema.clone();
    let next = move || {
        let start = starts.next()?;
        let range = start..count.min(start + ROWS_IN_BATCH);
        let arrays =
            types.iter().enumerate().map(|(column, widest)| widest.array(&rows, column, range.clone()));
        Some(RecordBatch::try_new(own_schema.clone(), arrays.collect()))
    };
    Stream { schema, next: Box::new(next) }
}

impl Type {
    fn of(value: Value) -> Type {
        match value {
            Value::Null => Type::Null,
            Value::Integer(_) => Type::Integer,
            Value::Real(_) => Type::Real,
            Value::Text(_) => Type::Text,
        }
    }

    fn in_arrow(self) -> DataType {
        match self {
            Type::Null => DataType::Null,
            Type::Integer => DataType::Int64,
            Type::Real => DataType::Float64,
            Type::Text => DataType::LargeUtf8,
        }
    }

    fn array(self, rows: &Kept, column: usize, range: Range<usize>) -> ArrayRef {
        let values = range.map(|row| rows.value(row, column));
        match self {
            Type::Null => Arc::new(NullArray::new(values.len())),
            Type::Integer => Arc::new(Int64Array::from_iter(values.map(as_integer))),
            Type::Real => Arc::new(Float64Array::from_iter(values.map(as_real))),
            Type::Text => Arc::new(LargeStringArray::from_iter(values.map(as_text))),
        }
    }
}

fn as_integer(value: Value) -> Option<i64> {
    if let Value::Integer(number) = value { Some(number) } else { None }
}

fn as_real(value: Value) -> Option<f64> {
    if let Value::Real(number) = value { Some(number) } else { as_integer(value).map(|number| number as f64) }
}

fn as_text(value: Value<'_>) -> Option<Cow<'_, str>> {
    match value {
        Value::Null => None,
        Value::Integer(number) => Some(number.to_string().into()),
        Value::Real(number) => Some(format!("{number:?}").into()),
        Value::Text(text) => Some(text.into()),
    }
}
