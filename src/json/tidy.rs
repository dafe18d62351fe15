//! Rewrites loose JSON as strict, compact JSON. Numbers keep their digits.

use super::scan::{MAX_DEPTH, Scan, Scanner, Stop};
use super::text::{unescape, write_string};

/// Appends the members of all objects in `records`, each followed by a comma. Of equal keys the last
/// wins, and a value that is not an object becomes the member `value`.
pub fn write_members(records: &[&[u8]], out: &mut Vec<u8>) {
    let written = out.len();
    if let [record, later @ ..] = records
        && later.iter().all(|record| record.is_empty())
        && write_lone_object(record, out).is_ok()
    {
        return;
    }
    out.truncate(written);
    let mut members: Vec<(&[u8], &[u8])> = Vec::new();
    for record in records {
        let mut scanner = Scanner::new(record);
        while let Ok(first) = scanner.peek() {
            let earlier = members.len();
            let mut add = |key, value| match members[..earlier].iter_mut().find(|(known, _)| *known == key) {
                Some((_, overridden)) => *overridden = value,
                None => members.push((key, value)),
            };
            let scanned = match first {
                b'{' => scanner.object(|scanner, key| scanner.value().map(|value| add(key, value))),
                _ => scanner.value().map(|value| add(b"value", value)),
            };
            if scanned.is_err() {
                break;
            }
        }
    }
    for (key, value) in members {
        write_raw_string(key, out);
        out.push(b':');
        match value.first() {
            Some(b'{' | b'[' | b'"') => {
                write_value(&mut Scanner::new(value), 0, out).expect("it was scanned above")
            }
            _ => write_atom(value, out),
        }
        out.push(b',');
    }
}

/// The usual record, in which nothing overrides anything, takes one pass.
fn write_lone_object(record: &[u8], out: &mut Vec<u8>) -> Scan<()> {
    let mut scanner = Scanner::new(record);
    scanner.object(|scanner, key| write_member(scanner, key, 0, out))?;
    if scanner.peek().is_ok() { Err(Stop::Malformed) } else { Ok(()) }
}

#[inline(always)]
fn write_member(scanner: &mut Scanner, key: &[u8], depth: u32, out: &mut Vec<u8>) -> Scan<()> {
    write_raw_string(key, out);
    out.push(b':');
    write_value(scanner, depth, out).map(|()| out.push(b','))
}

#[inline(always)]
fn write_value(scanner: &mut Scanner, depth: u32, out: &mut Vec<u8>) -> Scan<()> {
    match scanner.peek()? {
        b'"' => write_raw_string(scanner.string()?, out),
        b'{' | b'[' => write_container(scanner, depth, out)?,
        _ => write_atom(scanner.value()?, out),
    }
    Ok(())
}

fn write_container(scanner: &mut Scanner, depth: u32, out: &mut Vec<u8>) -> Scan<()> {
    let open = scanner.peek()?;
    out.push(open);
    match open {
        _ if depth >= MAX_DEPTH => return Err(Stop::Malformed),
        b'{' => scanner.object(|scanner, key| write_member(scanner, key, depth + 1, out))?,
        _ => scanner.array(|scanner| write_value(scanner, depth + 1, out).map(|()| out.push(b',')))?,
    }
    out.pop_if(|last| *last == b',');
    out.push(if open == b'{' { b'}' } else { b']' });
    Ok(())
}

#[inline]
fn write_raw_string(raw: &[u8], out: &mut Vec<u8>) {
    if raw.iter().fold(true, |plain, &byte| plain & (b' '..=b'~').contains(&byte) & (byte != b'\\')) {
        out.push(b'"');
        out.extend_from_slice(raw);
        out.push(b'"');
    } else {
        write_string(&unescape(raw), out);
    }
}

/// Words that JSON lacks, such as `NaN`, become strings.
#[inline]
fn write_atom(atom: &[u8], out: &mut Vec<u8>) {
    let is_small_integer =
        matches!(atom, [b'1'..=b'9', ..] | b"0") && atom.len() < 19 && atom.iter().all(u8::is_ascii_digit);
    if is_small_integer
        || matches!(atom, b"true" | b"false" | b"null")
        || serde_json::from_slice::<f64>(atom).is_ok()
    {
        out.extend_from_slice(atom);
    } else {
        write_raw_string(atom, out);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Map, Value, json};

    use super::*;

    fn tidied(records: &[&[u8]]) -> Value {
        let mut out = b"{".to_vec();
        write_members(records, &mut out);
        out.pop_if(|last| *last == b',');
        out.push(b'}');
        serde_json::from_slice(&out).unwrap()
    }

    #[test]
    fn loose_values_become_strict_and_later_members_win() {
        let begin = br#"{"a": NaN, "b": [1, -Infinity,], "path": "C:\dir"} {"tts": 007}"#;
        let expected = json!({"a": 2, "b": [1, "-Infinity"], "path": r"C:\dir", "tts": "007", "value": 5});
        assert_eq!(tidied(&[begin, br#"{"a": 2} 5 "#]), expected);
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (-999i32..999).prop_map(|eighths| Value::from(f64::from(eighths) / 8.0)),
            any::<String>().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((any::<String>(), inner), 0..4)
                    .prop_map(|pairs| Map::from_iter(pairs).into()),
            ]
        })
    }

    proptest! {
        #[test]
        fn strict_json_keeps_its_meaning(value in any_value()) {
            let object = json!({"key": value});
            prop_assert_eq!(tidied(&[&serde_json::to_vec_pretty(&object).unwrap()]), object);
        }

        #[test]
        fn every_prefix_is_incomplete_not_malformed(value in any_value()) {
            let text = serde_json::to_vec(&json!([value])).unwrap();
            for cut in 0..text.len() {
                prop_assert_eq!(Scanner::new(&text[..cut]).value(), Err(crate::json::Stop::Incomplete));
            }
        }
    }
}
