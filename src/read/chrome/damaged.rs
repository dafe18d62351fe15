//! Finds where the events go on after damage.

use memchr::memmem;

use super::event;
use crate::json::{Scan, Scanner};
use crate::read::limits::JSON_VALUE_BYTES;

pub struct DamagedText<'a> {
    pub text: &'a [u8],
    /// The file ends with it.
    pub is_last: bool,
}

impl DamagedText<'_> {
    /// The next sound event, or the next text that begins as the broken one does, which is then counted too.
    pub fn next_event(&self, broken: usize) -> Scan<Option<usize>> {
        let text = self.text;
        let opening = opening_of(&text[broken..]);
        for at in memchr::memchr_iter(b'{', &text[broken + 1..]).map(|distance| broken + 1 + distance) {
            let follows_comma = || text[..at].trim_ascii_end().ends_with(b",");
            match event::starts_at(text, at) {
                Ok(true) => return Ok(Some(at)),
                Err(stop) if !self.is_last => return Err(stop),
                _ if opening.is_some_and(|opening| text[at..].starts_with(opening)) && follows_comma() => {
                    return Ok(Some(at));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// An event with no comma after it, before any key that matters. It is in no list, so what seemed to be a document
    /// was a cut line among events that stand one to a line.
    pub fn next_lone_event(&self, from: usize, is_used_key: fn(&[u8]) -> bool) -> Scan<Option<usize>> {
        let text = self.text;
        for at in memchr::memchr2_iter(b'{', b'"', &text[from..]).map(|distance| from + distance) {
            if at > from && is_used_key(&text[at..]) {
                break;
            }
            if text[at] == b'{' && (at == from || begins_line(text, at)) {
                let after = event::end_of(text, at).map(|end| end.map(|at| Scanner { text, at }.peek()));
                match after {
                    Err(stop) | Ok(Some(Err(stop))) if !self.is_last => return Err(stop),
                    Ok(Some(Ok(b',' | b']' | b'}')) | None) | Err(_) => {}
                    Ok(Some(_)) => return Ok(Some(at)),
                }
            }
        }
        Ok(None)
    }

    /// An event that is cut inside a list takes all later ones for its items, and never ends. They give themselves away
    /// by beginning their lines as it begins.
    #[cold]
    pub fn has_swallowed_events(&self, start: usize) -> bool {
        /// Less may just be a long event, of which more is to come.
        const SUSPECT_BYTES: usize = JSON_VALUE_BYTES / 4;
        let text = self.text;
        let Some(opening) = opening_of(&text[start..]) else { return false };
        let mut alike = memmem::find_iter(&text[start + 1..], opening).map(|distance| start + 1 + distance);
        (self.is_last || text.len() - start > SUSPECT_BYTES)
            && alike.any(|at| begins_line(text, at) && event::starts_at(text, at) == Ok(true))
    }
}

/// An event's text up to the colon after its first key.
fn opening_of(event: &[u8]) -> Option<&[u8]> {
    event.iter().take(64).position(|&byte| byte == b':').map(|end| &event[..=end])
}

fn begins_line(text: &[u8], at: usize) -> bool {
    text[..at].iter().rfind(|byte| !matches!(byte, b' ' | b'\t')) == Some(&b'\n')
}
