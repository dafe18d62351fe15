//! The `rows` of a report's JSON, with its lists and objects as Arrow's own.
//!
//! arrow-json is not used, because it finds no type for a list of objects and nulls, which the rows of `diff` have.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeListArray, LargeStringArray, NullArray,
    RecordBatch, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Field, Fields, Schema};
use serde::Deserialize;
use serde_json::Value;
use spanwise::write::Rendered;
use spanwise::{Error, Result};

use super::{ROWS_IN_BATCH, Stream};

#[derive(Deserialize)]
struct Document {
    rows: Vec<Value>,
}

pub fn of_report(report: &Rendered) -> Result<Stream> {
    let Document { rows } = serde_json::from_str(&report.json).map_err(Error::new)?;
    let model: Value = serde_json::from_str(&report.model_row).map_err(Error::new)?;
    let schema = Arc::new(Schema::new(fields_of(&Vec::from_iter([&model].into_iter().chain(&rows)))));
    let mut starts = (0..rows.len()).step_by(ROWS_IN_BATCH);
    let own_schema = schema.clone();
    let next = move || {
        let batch = Vec::from_iter(rows[starts.next()?..].iter().take(ROWS_IN_BATCH));
        let columns = columns(&own_schema.fields, &batch);
        Some(columns.and_then(|columns| RecordBatch::try_new(own_schema.clone(), columns)))
    };
    Ok(Stream { schema, next: Box::new(next) })
}

/// An object that lacks the key gives null.
fn members<'a>(objects: &[&'a Value], key: &str) -> Vec<&'a Value> {
    objects.iter().map(|&object| &object[key]).collect()
}

fn items<'a>(lists: &[&'a Value]) -> Vec<&'a Value> {
    lists.iter().filter_map(|list| list.as_array()).flatten().collect()
}

/// One for each key of any of the objects.
fn fields_of(objects: &[&Value]) -> Fields {
    let mut keys = Vec::new();
    for key in objects.iter().filter_map(|object| object.as_object()).flat_map(|object| object.keys()) {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    keys.into_iter().map(|key| Field::new(key, type_of(&members(objects, key)), true)).collect()
}

/// The narrowest that holds all the values.
fn type_of(values: &[&Value]) -> DataType {
    let are_all = |fits: fn(&Value) -> bool| values.iter().all(|value| value.is_null() || fits(value));
    if are_all(Value::is_null) {
        DataType::Null
    } else if are_all(Value::is_boolean) {
        DataType::Boolean
    } else if are_all(Value::is_i64) {
        DataType::Int64
    } else if are_all(Value::is_number) {
        DataType::Float64
    } else if are_all(Value::is_array) {
        DataType::new_large_list(type_of(&items(values)), true)
    } else if are_all(Value::is_object) {
        DataType::Struct(fields_of(values))
    } else {
        DataType::LargeUtf8
    }
}

fn columns(fields: &Fields, objects: &[&Value]) -> Result<Vec<ArrayRef>, ArrowError> {
    fields.iter().map(|field| array(field.data_type(), &members(objects, field.name()))).collect()
}

fn array(data_type: &DataType, values: &[&Value]) -> Result<ArrayRef, ArrowError> {
    let each = values.iter().copied();
    let present = || Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    Ok(match data_type {
        DataType::Null => Arc::new(NullArray::new(values.len())),
        DataType::Boolean => Arc::new(BooleanArray::from_iter(each.map(Value::as_bool))),
        DataType::Int64 => Arc::new(Int64Array::from_iter(each.map(Value::as_i64))),
        DataType::Float64 => Arc::new(Float64Array::from_iter(each.map(Value::as_f64))),
        DataType::LargeList(item) => {
            let offsets = OffsetBuffer::from_lengths(each.map(|list| list.as_array().map_or(0, Vec::len)));
            let items = array(item.data_type(), &items(values))?;
            Arc::new(LargeListArray::try_new(item.clone(), offsets, items, present())?)
        }
        DataType::Struct(fields) => {
            let columns = columns(fields, values)?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, present(), values.len())?)
        }
        _ => Arc::new(LargeStringArray::from_iter(each.map(as_text))),
    })
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
