//! Debug annotations, as JSON.

use super::sequence::Sequence;
use crate::read::limits;
use crate::read::protobuf::Field;
use crate::{Result, json};

/// Appends an annotation as a member of an object, with a comma after it.
pub fn write_member(annotation: Field, sequence: &Sequence, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    match annotation.fields().find(|field| matches!(field.number, 1 | 10)) {
        Some(name @ Field { number: 10, .. }) => json::write_string(&name.text(), out),
        name => {
            let interned = name.and_then(|name| sequence.annotation_names.get(&name.value));
            out.extend_from_slice(interned.map_or(b"\"\"", Vec::as_slice));
        }
    }
    out.push(b':');
    write_value(annotation, sequence, depth, out)
}

fn write_value(annotation: Field, sequence: &Sequence, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    check_limits(depth, out)?;
    let value = annotation.fields().find(|field| matches!(field.number, 2..=9 | 11 | 12 | 17));
    let Some(field) = value else {
        out.extend_from_slice(b"null,");
        return Ok(());
    };
    match field.number {
        2 => write_truth(field, out),
        3 => json::write_integer(field.value, out),
        4 => json::write_integer(field.value as i64, out),
        5 => json::write_real(f64::from_bits(field.value), out),
        7 => json::write_string(&format!("{:#x}", field.value), out),
        8 => return write_nested(field, depth + 1, out),
        9 if serde_json::from_slice::<serde_json::Value>(field.bytes).is_ok() && depth == 0 => {
            out.extend_from_slice(field.bytes)
        }
        11 => {
            out.push(b'{');
            for member in annotation.fields().numbered(11) {
                write_member(member, sequence, depth + 1, out)?;
            }
            json::close(b'}', out);
        }
        12 => {
            out.push(b'[');
            for element in annotation.fields().numbered(12) {
                write_value(element, sequence, depth + 1, out)?;
            }
            json::close(b']', out);
        }
        17 => {
            out.extend_from_slice(sequence.annotation_texts.get(&field.value).map_or(b"null", Vec::as_slice))
        }
        _ => json::write_string(&field.text(), out),
    }
    out.push(b',');
    Ok(())
}

/// The older form of a value that holds others.
fn write_nested(nested: Field, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    check_limits(depth, out)?;
    let all = |number| nested.fields().numbered(number);
    match (all(1).next().map(|sort| sort.value), nested.fields().find(|field| field.number >= 5)) {
        (Some(1), _) => {
            out.push(b'{');
            for (key, value) in all(2).zip(all(3)) {
                json::write_string(&key.text(), out);
                out.push(b':');
                write_nested(value, depth + 1, out)?;
            }
            json::close(b'}', out);
        }
        (Some(2), _) => {
            out.push(b'[');
            all(4).try_for_each(|element| write_nested(element, depth + 1, out))?;
            json::close(b']', out);
        }
        (_, Some(field @ Field { number: 5, .. })) => json::write_integer(field.value as i64, out),
        (_, Some(field @ Field { number: 6, .. })) => json::write_real(f64::from_bits(field.value), out),
        (_, Some(field @ Field { number: 7, .. })) => write_truth(field, out),
        (_, Some(field)) => json::write_string(&field.text(), out),
        (_, None) => out.extend_from_slice(b"null"),
    }
    out.push(b',');
    Ok(())
}

fn write_truth(field: Field, out: &mut Vec<u8>) {
    out.extend_from_slice(if field.value != 0 { b"true" } else { b"false" });
}

fn check_limits(depth: usize, out: &[u8]) -> Result<()> {
    if depth > limits::ANNOTATION_LEVELS {
        Err(limits::too_deep("debug annotations", limits::ANNOTATION_LEVELS))
    } else if out.len() > limits::JSON_VALUE_BYTES {
        Err(limits::too_long("the text of an event's annotations", limits::JSON_VALUE_BYTES))
    } else {
        Ok(())
    }
}
