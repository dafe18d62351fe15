//! Strings in and out of JSON.

use std::borrow::Cow;

/// The text of a string's contents. A bad escape, as in `C:\dir`, stays as it was written.
pub fn unescape(raw: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(raw);
    if !raw.contains(&b'\\') {
        return text;
    }
    let mut out = String::with_capacity(text.len());
    let mut rest = &*text;
    while let Some((before, after)) = rest.split_once('\\') {
        let (character, length) = escape(after).unwrap_or(('\\', 0));
        out.push_str(before);
        out.push(character);
        rest = &after[length..];
    }
    (out + rest).into()
}

/// The character that follows a backslash, and how many bytes it takes.
fn escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits =
            text.get(at..at + 4).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        u16::from_str_radix(digits, 16).ok()
    };
    let character = match text.bytes().next()? {
        byte @ (b'"' | b'\\' | b'/') => byte.into(),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => {
            let second = text.get(5..7).filter(|&next| next == "\\u").and_then(|_| unit(7));
            let decoded = char::decode_utf16([unit(1)?].into_iter().chain(second)).next()?;
            let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16() - 1));
        }
        _ => return None,
    };
    Some((character, 1))
}

pub fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing to a vector cannot fail");
}

/// Numbers that are not finite become `null`.
pub fn write_real(number: f64, out: &mut Vec<u8>) {
    serde_json::to_writer(out, &number).expect("writing to a vector cannot fail");
}

#[inline]
pub fn write_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Ends an object or an array whose members each have a comma after them.
#[inline]
pub fn close(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn loose_strings_keep_their_text() {
        assert_eq!(unescape(br"C:\dir\u12"), r"C:\dir\u12");
        assert_eq!(unescape(br"\ud83d\ude00\u00e9\u0041 \ud83d!"), "😀éA \u{fffd}!");
        assert_eq!(unescape(b"caf\xe9\tx"), "caf\u{fffd}\tx");
    }

    proptest! {
        #[test]
        fn agrees_with_serde_json(text in any::<String>(), control in "[\\x00-\\x1f\"\\\\]{0,4}") {
            let text = text + &control;
            let json = serde_json::to_vec(&text).unwrap();
            prop_assert_eq!(unescape(&json[1..json.len() - 1]), text);
        }
    }
}
