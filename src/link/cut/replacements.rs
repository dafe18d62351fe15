//! Replaces many literal texts in one pass. There may be thousands of long ones, which no regular expression would take.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub struct Replacements {
    /// By first byte, the longest first.
    pairs: Vec<Vec<(String, String)>>,
    /// Whether a text counts inside a longer word.
    reaches_into_words: bool,
}

impl Replacements {
    pub fn anywhere(pairs: BTreeMap<String, String>) -> Replacements {
        let mut by_first_byte = vec![Vec::new(); 256];
        for (old, new) in pairs {
            if let Some(first) = old.bytes().next() {
                by_first_byte[usize::from(first)].push((old, new));
            }
        }
        for alike in &mut by_first_byte {
            alike.sort_by_key(|(old, _)| Reverse(old.len()));
        }
        Replacements { pairs: by_first_byte, reaches_into_words: true }
    }

    pub fn of_words(pairs: BTreeMap<String, String>) -> Replacements {
        Replacements { reaches_into_words: false, ..Replacements::anywhere(pairs) }
    }

    pub fn apply<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        let bytes = text.as_bytes();
        let is_in_word =
            |at: usize| !self.reaches_into_words && bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        let mut replaced = String::new();
        let mut copied = 0;
        for (at, &first) in bytes.iter().enumerate() {
            let is_here = |(old, _): &&(String, String)| {
                at >= copied
                    && bytes[at..].starts_with(old.as_bytes())
                    && !is_in_word(at.wrapping_sub(1))
                    && !is_in_word(at + old.len())
            };
            if let Some((old, new)) = self.pairs[usize::from(first)].iter().find(is_here) {
                replaced.extend([&text[copied..at], new]);
                copied = at + old.len();
            }
        }
        if copied == 0 { text } else { (replaced + &text[copied..]).into() }
    }
}
