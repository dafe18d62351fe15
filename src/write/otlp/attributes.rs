//! Args as attributes.

use rustc_hash::FxHashSet;

use super::schema::{AnyValue, ArrayValue, KeyValue, KeyValueList, Typed};
use crate::json::{members, unescape};
use crate::write::timeline::Value;

/// How many attributes, events and links a span keeps, as in OpenTelemetry's SDKs.
const MOST_OF_EACH: usize = 128;

/// What nests deeper stays JSON text, since protobuf parsers refuse 100 levels, and an object takes three.
const MOST_DEPTH: u32 = 16;

pub fn attribute(key: &str, value: Typed) -> KeyValue {
    KeyValue { key: key.into(), value: AnyValue(Some(value)) }
}

/// `None` if it is empty.
pub fn text(key: &str, text: &str) -> Option<KeyValue> {
    (!text.is_empty()).then(|| attribute(key, Typed::Text(text.into())))
}

/// `own`, and then the members of a JSON object.
pub fn with_args(mut own: Vec<KeyValue>, object: &[u8]) -> (Vec<KeyValue>, u32) {
    own.extend(of_members(members(object), 0));
    limited(unique(own))
}

/// Of equal keys the first stays.
pub fn unique(mut attributes: Vec<KeyValue>) -> Vec<KeyValue> {
    let mut keys = FxHashSet::default();
    attributes.retain(|attribute| keys.insert(attribute.key.clone()));
    attributes
}

/// Those that are kept, and how many are not.
pub fn limited<T>(all: impl IntoIterator<Item = T>) -> (Vec<T>, u32) {
    let mut all = all.into_iter().fuse();
    (all.by_ref().take(MOST_OF_EACH).collect(), all.count() as u32)
}

fn of_members(members: Vec<(&[u8], &[u8])>, depth: u32) -> Vec<KeyValue> {
    members.into_iter().map(|(key, value)| attribute(&unescape(key), typed(value, depth))).collect()
}

fn typed(json: &[u8], depth: u32) -> Typed {
    match Value::of(json) {
        Value::Bool(truth) => Typed::Bool(truth),
        Value::Integer(number) => Typed::Integer(number),
        Value::Real(number) => Typed::Real(number),
        Value::Text(text) => Typed::Text(text.into()),
        Value::List(elements) if depth < MOST_DEPTH => {
            let values = elements.into_iter().map(|element| AnyValue(Some(typed(element, depth + 1))));
            Typed::List(ArrayValue { values: values.collect() })
        }
        Value::Object(members) if depth < MOST_DEPTH => {
            Typed::Object(KeyValueList { values: unique(of_members(members, depth + 1)) })
        }
        Value::Unsigned(_) | Value::List(_) | Value::Object(_) => {
            Typed::Text(String::from_utf8_lossy(json).into())
        }
    }
}
