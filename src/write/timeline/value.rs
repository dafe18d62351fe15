//! JSON args, for formats whose values have types.

use std::borrow::Cow;

use crate::json::{elements, members, unescape, unquote};

/// One level of a value; what it holds is still JSON.
pub enum Value<'a> {
    Bool(bool),
    Integer(i64),
    /// Too large to be signed.
    Unsigned(u64),
    Real(f64),
    Text(Cow<'a, str>),
    List(Vec<&'a [u8]>),
    Object(Vec<(&'a [u8], &'a [u8])>),
}

impl<'a> Value<'a> {
    /// `json` is strict and compact. What receivers would drop or round stays text: `null`, `[]`, `{}` and
    /// integers beyond 64 bits.
    pub fn of(json: &'a [u8]) -> Self {
        match json {
            [b'"', ..] => Value::Text(unescape(unquote(json))),
            [b'[', _, _, ..] => Value::List(elements(json)),
            [b'{', _, _, ..] => Value::Object(members(json)),
            b"true" | b"false" => Value::Bool(json == b"true"),
            _ => {
                let text = String::from_utf8_lossy(json);
                let number = text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Unsigned));
                let real = || text.parse().ok().filter(|_| text.contains(['.', 'e', 'E'])).map(Value::Real);
                number.ok().or_else(real).unwrap_or(Value::Text(text))
            }
        }
    }
}
