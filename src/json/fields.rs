//! A lenient view of one object, for formats whose records are few or small. What is absent reads as empty.

use std::borrow::Cow;

use super::{Scan, Scanner, integer, members, unescape, unquote};

#[derive(Clone, Default)]
pub struct Fields<'a>(pub Vec<(&'a [u8], &'a [u8])>);

impl<'a> Fields<'a> {
    pub fn of(object: &'a [u8]) -> Self {
        Fields::scan(&mut Scanner::new(object)).unwrap_or_else(|_| Fields(members(object)))
    }

    /// Takes the value at the scanner.
    pub fn scan(scanner: &mut Scanner<'a>) -> Scan<Self> {
        const USUAL_MEMBERS: usize = 16;
        if scanner.peek()? != b'{' {
            return scanner.value().map(|_| Fields::default());
        }
        let mut members = Vec::with_capacity(USUAL_MEMBERS);
        scanner.object(|scanner, key| scanner.value().map(|value| members.push((key, value))))?;
        Ok(Fields(members))
    }

    #[inline]
    pub fn raw(&self, key: &str) -> &'a [u8] {
        self.0.iter().rfind(|member| member.0 == key.as_bytes()).map_or(&[], |member| member.1)
    }

    pub fn text(&self, key: &str) -> Cow<'a, str> {
        unescape(unquote(self.raw(key)))
    }

    /// It may be quoted.
    #[inline]
    pub fn number(&self, key: &str) -> Option<i64> {
        integer(unquote(self.raw(key)))?.try_into().ok()
    }

    pub fn object(&self, key: &str) -> Fields<'a> {
        Fields::of(self.raw(key))
    }

    pub fn objects(&self, key: &str) -> Vec<Fields<'a>> {
        elements(self.raw(key)).into_iter().map(Fields::of).collect()
    }

    pub fn texts(&self, key: &str) -> Vec<Cow<'a, str>> {
        elements(self.raw(key)).into_iter().map(|text| unescape(unquote(text))).collect()
    }
}

/// The elements of a raw array.
pub fn elements(array: &[u8]) -> Vec<&[u8]> {
    let mut found = Vec::new();
    let _ = Scanner::new(array).array(|scanner| scanner.value().map(|value| found.push(value)));
    found
}
