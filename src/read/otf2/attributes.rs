//! Attributes and parameters, as the members of a JSON object. Each has a comma after it.

use super::definitions::Definitions;
use super::local::{Local, Table};
use super::records::Cursor;
use crate::json;
use crate::read::limits;

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub definitions: &'a Definitions,
    pub local: &'a Local,
}

pub fn write_key(key: &str, out: &mut Vec<u8>) {
    json::write_string(key, out);
    out.push(b':');
}

impl<'a> Names<'a> {
    pub fn text(self, local_id: u32) -> &'a str {
        self.definitions.text(self.local.global(Table::String, local_id))
    }

    /// It stops at the limit of a record, which only many references to a long text can reach.
    pub fn write_attributes(self, mut body: Cursor, out: &mut Vec<u8>) {
        for _ in 0..body.small() {
            if body.is_done() || out.len() > limits::RECORD_BYTES {
                break;
            }
            let id = self.local.global(Table::Attribute, body.small());
            write_key(
                &self.definitions.name_or(self.definitions.attributes.get(&id).copied(), "attribute", id),
                out,
            );
            self.write_typed(&mut body, out);
            out.push(b',');
        }
    }

    fn write_typed(self, body: &mut Cursor, out: &mut Vec<u8>) {
        match body.byte() {
            1 => json::write_integer(body.byte(), out),
            2 => json::write_integer(body.plain(2), out),
            4 | 13 => json::write_integer(body.number(), out),
            5 => json::write_integer(body.byte() as i8, out),
            6 => json::write_integer(body.plain(2) as i16, out),
            7 => json::write_integer(body.small() as i32, out),
            8 => json::write_integer(body.number() as i64, out),
            9 => json::write_real(f32::from_bits(body.plain(4) as u32).into(), out),
            10 => json::write_real(f64::from_bits(body.whole()), out),
            11 => json::write_string(self.text(body.small()), out),
            _ => json::write_integer(body.small(), out),
        }
    }

    pub fn parameter(self, local_id: u32) -> std::borrow::Cow<'a, str> {
        let id = self.local.global(Table::Parameter, local_id);
        self.definitions.name_or(self.definitions.parameters.get(&id).copied(), "parameter", id)
    }
}
