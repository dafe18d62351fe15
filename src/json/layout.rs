//! Takes objects by how the ones before them were laid out.
//!
//! A producer writes the same keys in the same order, with the same spaces. So the text between two values is expected,
//! and one comparison stands for finding, reading and looking up a key. Anything unexpected is scanned, and learnt.

use super::scan::{Scan, Scanner, Stop};

/// A longer gap is always scanned.
const WINDOW: usize = 32;
const MOST_GAPS: usize = 128;
const SUCCESSORS: usize = 4;

/// The positions of two gaps that stand for none in the text, and match none.
const BEFORE_OBJECT: u8 = 0;
const UNLEARNT: u8 = 1;

/// `K` is what a key means to the caller.
pub struct Layouts<K> {
    gaps: Vec<Gap<K>>,
}

/// The text from the end of a value, or from before an object, to the next value or past the object's end.
#[derive(Clone, Copy)]
struct Gap<K> {
    text: [u64; WINDOW / 8],
    mask: [u64; WINDOW / 8],
    /// `None` if it ends the object.
    meaning: Option<K>,
    length: u32,
    key_start: u32,
    key_end: u32,
    /// Those that have followed it, the latest first.
    successors: [u8; SUCCESSORS],
}

impl<K: Copy> Default for Layouts<K> {
    fn default() -> Self {
        let impossible = Gap {
            text: [1; _],
            mask: [0; _],
            meaning: None,
            length: 0,
            key_start: 0,
            key_end: 0,
            successors: [UNLEARNT; _],
        };
        Layouts { gaps: vec![impossible; 2] }
    }
}

impl<K: Copy> Layouts<K> {
    /// As [`Scanner::object`], but `member` also gets what `meaning_of` says of the key.
    #[inline(always)]
    pub fn object<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        meaning_of: fn(&[u8]) -> K,
        mut member: impl FnMut(&mut Scanner<'a>, K, &'a [u8]) -> Scan<()>,
    ) -> Scan<()> {
        let mut previous = BEFORE_OBJECT;
        loop {
            let rest = &scanner.text[scanner.at..];
            previous = match self.expected(previous, rest) {
                Some(gap) => gap,
                None => self.learn(previous, scanner.clone(), meaning_of)?,
            };
            let gap = &self.gaps[usize::from(previous)];
            scanner.at += gap.length as usize;
            let Some(meaning) = gap.meaning else { return Ok(()) };
            member(
                scanner,
                meaning,
                rest.get(gap.key_start as usize..gap.key_end as usize).unwrap_or_default(),
            )?;
        }
    }

    #[inline(always)]
    fn expected(&self, previous: u8, rest: &[u8]) -> Option<u8> {
        let ahead: [u64; WINDOW / 8] = bytemuck::cast(*rest.first_chunk::<WINDOW>()?);
        self.gaps[usize::from(previous)].successors.into_iter().find(|&candidate| {
            let gap = &self.gaps[usize::from(candidate)];
            (0..ahead.len())
                .fold(0, |differs, word| differs | (ahead[word] & gap.mask[word]) ^ gap.text[word])
                == 0
        })
    }

    #[cold]
    fn learn(&mut self, previous: u8, mut scanner: Scanner, meaning_of: fn(&[u8]) -> K) -> Scan<u8> {
        let start = scanner.at;
        let key = scan_gap(&mut scanner, previous == BEFORE_OBJECT)?;
        let text = &scanner.text[start..scanner.at];
        let key_start = memchr::memchr(b'"', text).map_or(0, |quote| quote + 1);
        let gap = Gap {
            meaning: key.map(meaning_of),
            length: text.len() as u32,
            key_start: key_start as u32,
            key_end: (key_start + key.map_or(0, <[u8]>::len)) as u32,
            ..self.gaps[usize::from(UNLEARNT)]
        };
        let mut position = usize::from(UNLEARNT);
        if text.len() <= WINDOW {
            let [mut bytes, mut mask] = [[0u8; WINDOW]; 2];
            bytes[..text.len()].copy_from_slice(text);
            mask[..text.len()].fill(u8::MAX);
            let [bytes, mask] = [bytes, mask].map(bytemuck::cast);
            position = self
                .gaps
                .iter()
                .position(|known| known.text == bytes && known.mask == mask)
                .unwrap_or(self.gaps.len());
            if position == MOST_GAPS {
                position = usize::from(UNLEARNT);
            } else if position == self.gaps.len() {
                self.gaps.push(Gap { text: bytes, mask, successors: [UNLEARNT; _], ..gap });
            }
        }
        if position == usize::from(UNLEARNT) {
            self.gaps[position] = gap;
        } else {
            let successors = &mut self.gaps[usize::from(previous)].successors;
            successors.rotate_right(1);
            successors[0] = position as u8;
        }
        Ok(position as u8)
    }
}

/// Returns the key, or `None` at the object's end.
fn scan_gap<'a>(scanner: &mut Scanner<'a>, is_first: bool) -> Scan<Option<&'a [u8]>> {
    if is_first || scanner.peek()? != b'}' {
        scanner.expect(if is_first { b'{' } else { b',' })?;
    }
    match scanner.peek()? {
        b'}' => scanner.expect(b'}').map(|()| None),
        b'"' => {
            let key = scanner.string()?;
            scanner.expect(b':')?;
            scanner.peek().map(|_| Some(key))
        }
        _ => Err(Stop::Malformed),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Few enough spellings that most gaps are expected, and many are nearly so.
    fn objects() -> impl Strategy<Value = Vec<String>> {
        let member = r#" ?"(a|ab|a key that is too long to be learnt|k[0-9]{2})" ?:  ?(1|"x"|\[\])[,,,,,} ]"#;
        let object = prop::collection::vec(member, 0..5)
            .prop_map(|members| format!("{{{}}}{:32}", members.concat(), ""));
        prop::collection::vec(object, 1..150)
    }

    proptest! {
        #[test]
        fn what_is_expected_changes_nothing_that_is_read(objects in objects(), cut in 0..200usize) {
            let mut layouts = Layouts::default();
            for object in &objects {
                let text = &object.as_bytes()[..object.len().min(cut)];
                let (mut plain, mut quick) = (Scanner::new(text), Scanner::new(text));
                let (mut expected, mut found) = (Vec::new(), Vec::new());
                let scanned = plain.object(|scanner, key| scanner.value().map(|value| expected.push((key.len(), key, value))));
                let taken = layouts.object(&mut quick, <[u8]>::len, |scanner, length, key| {
                    scanner.value().map(|value| found.push((length, key, value)))
                });
                prop_assert_eq!((taken.map(|()| quick.at), found), (scanned.map(|()| plain.at), expected));
            }
        }
    }
}
