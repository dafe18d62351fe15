//! The text around events: containers, top-level keys, and what is skipped after damage.

use memchr::memmem;

use super::batch::{Batch, BatchWriter};
use super::damaged::DamagedText;
use super::event::{self, Event, Habits};
use crate::json::{Scan, Scanner, Stop};
use crate::state::notes::BROKEN_EVENT;
use crate::state::notes::{NoteKind, TRUNCATED};

/// Where files were joined with `cat`, the byte-order mark of each later one stands between two documents.
const ZERO_WIDTH_SPACE: &[u8] = "\u{feff}".as_bytes();

const STRAY_TEXT: NoteKind = NoteKind::damage("stray-text", "lines of text outside the JSON were skipped");
const BROKEN_KEY: NoteKind =
    NoteKind::damage("broken-key", "text beside the events is not JSON and was skipped");
const BARE_QUOTES: NoteKind = NoteKind::notice(
    "bare-quotes",
    "the names of Python frames hold quotes that are not escaped, and were read with them",
);
const SYSTEM_TRACE: NoteKind =
    NoteKind::notice("system-trace", "the ftrace text in `systemTraceEvents` is not read");

/// The top-level keys that are used. Others may hold paths or logs, and never enter a snapshot.
const USED_KEYS: [&str; 10] = [
    "traceEvents",
    "baseTimeNanoseconds",
    "beginningOfTime",
    "deviceProperties",
    "distributedInfo",
    "host_name",
    "schemaVersion",
    "samples",
    "stackFrames",
    "spanwise",
];

/// Where in the document a piece of text starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Place {
    /// Before or after a document. Events may stand here too, one to a line.
    #[default]
    Outside,
    /// Between the keys of the top-level object.
    Object,
    /// Between the events of the top-level array.
    BareList,
    /// Between the events of `traceEvents`.
    ObjectList,
}

pub struct Parsed {
    pub batch: Batch,
    pub place: Place,
    /// The text from here on needs what follows it.
    pub used: usize,
}

/// Parses `text`, which starts at `offset` in the file and at `place` in the document.
pub fn parse(text: &[u8], offset: u64, place: Place, is_last: bool) -> Parsed {
    let writer = BatchWriter::new(text.len());
    let mut parser = Parser {
        scanner: Scanner::new(text),
        writer,
        event: Event::default(),
        habits: Habits::default(),
        offset,
        place,
        is_last,
        sound_until: 0,
    };
    let mut used = 0;
    let ran_out = loop {
        let Ok(next) = parser.scanner.peek() else {
            used = text.len();
            break false;
        };
        used = used.max(parser.scanner.at);
        let step = match parser.place {
            Place::Outside => parser.outside(next),
            Place::Object => parser.member(next),
            Place::BareList | Place::ObjectList => parser.list_item(next),
        };
        if step.is_err() {
            break true;
        }
    };
    if is_last && (ran_out || parser.place != Place::Outside) {
        parser.note(&TRUNCATED, used);
    }
    Parsed { batch: parser.writer.finish(), place: parser.place, used }
}

/// Each step takes one item, or fails if it needs more text.
struct Parser<'a> {
    scanner: Scanner<'a>,
    writer: BatchWriter<'a>,
    event: Event<'a>,
    habits: Habits,
    offset: u64,
    place: Place,
    is_last: bool,
    /// The end of the last line that was found to be no broken event. Each is searched only once.
    sound_until: usize,
}

impl Parser<'_> {
    fn note(&mut self, kind: &NoteKind, at: usize) {
        self.writer.batch.notes.add(kind, || format!("byte {}", self.offset + at as u64));
    }

    fn damaged(&self) -> DamagedText<'_> {
        DamagedText { text: self.scanner.text, is_last: self.is_last }
    }

    fn enter(&mut self, place: Place) -> Scan<()> {
        self.scanner.at += 1;
        self.place = place;
        self.writer.batch.saw_event_list |= matches!(place, Place::BareList | Place::ObjectList);
        Ok(())
    }

    fn outside(&mut self, next: u8) -> Scan<()> {
        let Scanner { text, at } = self.scanner;
        if text[at..].starts_with(ZERO_WIDTH_SPACE) {
            self.scanner.at += ZERO_WIDTH_SPACE.len();
            return Ok(());
        }
        match (next, Scanner { text, at: at + 1 }.peek()) {
            (b',', _) => return self.enter(Place::Outside),
            (b'[', Err(_)) if self.is_last => return self.enter(Place::BareList),
            (b'[' | b'{', Err(stop)) => return Err(stop),
            (b'[', Ok(b'{' | b']' | b',')) => return self.enter(Place::BareList),
            (b'{', Ok(b'"' | b'}')) => return self.event_or_object(),
            _ => {}
        }
        self.skip_line(&STRAY_TEXT)
    }

    fn event_or_object(&mut self) -> Scan<()> {
        let mut after = self.scanner.clone();
        match self.event.scan(&mut after, &mut self.habits) {
            Ok(()) if !self.event.phase.is_empty() => {
                self.writer.add(&self.event, self.offset + self.scanner.at as u64);
                self.scanner = after;
                Ok(())
            }
            Err(Stop::Incomplete) if !self.is_last => Err(Stop::Incomplete),
            _ => self.object_or_broken_line(),
        }
    }

    /// An object that is no whole event is a document, unless it is one line that tried to be an event.
    fn object_or_broken_line(&mut self) -> Scan<()> {
        if self.scanner.at < self.sound_until {
            return self.enter(Place::Object);
        }
        let rest = &self.scanner.text[self.scanner.at..];
        let line_end = memchr::memchr(b'\n', rest);
        let mentions =
            |key: &str| line_end.is_some_and(|end| memmem::find(&rest[..end], key.as_bytes()).is_some());
        if (mentions("\"ph\"") || mentions("\"name\"")) && !USED_KEYS.iter().any(|key| mentions(key)) {
            return self.skip_line(&BROKEN_EVENT);
        }
        self.sound_until = self.scanner.at + line_end.unwrap_or(rest.len());
        self.enter(Place::Object)
    }

    fn skip_line(&mut self, kind: &NoteKind) -> Scan<()> {
        let Scanner { text, at } = self.scanner;
        let length = memchr::memchr(b'\n', &text[at..]).or(self.is_last.then_some(text.len() - at));
        self.scanner.at += length.ok_or(Stop::Incomplete)?;
        self.note(kind, at);
        Ok(())
    }

    fn member(&mut self, next: u8) -> Scan<()> {
        let start = self.scanner.at;
        let taken = match next {
            b',' => self.enter(Place::Object),
            b'}' => self.enter(Place::Outside),
            b'"' => self.key_and_value(),
            _ => Err(Stop::Malformed),
        };
        if taken != Err(Stop::Malformed) {
            return taken;
        }
        if let Some(at) = self.damaged().next_lone_event(start, is_used_key)? {
            (self.scanner.at, self.place) = (at, Place::Outside);
            self.note(&BROKEN_EVENT, start);
            return Ok(());
        }
        self.skip_to_used_key(start + 1)?;
        self.note(&BROKEN_KEY, start);
        Ok(())
    }

    fn key_and_value(&mut self) -> Scan<()> {
        let key = self.scanner.string()?;
        self.scanner.expect(b':')?;
        if key == b"traceEvents" && self.scanner.peek()? == b'[' {
            return self.enter(Place::ObjectList);
        }
        let start = self.scanner.at;
        let value = self.scanner.value()?;
        // A line that is cut after a key takes some or all of the next for its value.
        let has_run_on = match self.scanner.clone().peek() {
            Err(stop) if !self.is_last => return Err(stop),
            Ok(b',' | b'}') => false,
            _ => value.ends_with(b"{\"") || event::starts_at(value, 0) == Ok(true),
        };
        if has_run_on {
            return Err(Stop::Malformed);
        }
        if let Some(key) = USED_KEYS.iter().find(|used| used.as_bytes() == key) {
            self.writer.batch.keys.push((key.to_string(), value.into()));
        } else if key == b"systemTraceEvents" && value.len() > "null".len() {
            self.note(&SYSTEM_TRACE, start);
        }
        Ok(())
    }

    /// Moves to the next key that matters, or failing that to the end of the document.
    fn skip_to_used_key(&mut self, from: usize) -> Scan<()> {
        let text = self.scanner.text;
        let mut quotes = memchr::memchr_iter(b'"', &text[from..]).map(|distance| from + distance);
        (self.scanner.at, self.place) = match quotes.find(|&at| is_used_key(&text[at..])) {
            Some(at) => (at, Place::Object),
            None if self.is_last && matches!(text.trim_ascii_end(), [.., b'}' | b']']) => {
                (text.len(), Place::Outside)
            }
            None => return Err(Stop::Incomplete),
        };
        Ok(())
    }

    #[inline]
    fn list_item(&mut self, next: u8) -> Scan<()> {
        let start = self.scanner.at;
        match next {
            b',' => self.scanner.at += 1,
            b']' if !self.events_follow()? => {
                return self.enter(if self.place == Place::ObjectList {
                    Place::Object
                } else {
                    Place::Outside
                });
            }
            _ => match self.event.scan(&mut self.scanner, &mut self.habits) {
                Ok(()) => self.writer.add(&self.event, self.offset + start as u64),
                Err(Stop::Incomplete) if !self.damaged().has_swallowed_events(start) => {
                    return Err(Stop::Incomplete);
                }
                Err(_) => return self.skip_broken_event(start),
            },
        }
        Ok(())
    }

    /// Whether the bracket at the scanner is damage rather than the end of the list.
    #[cold]
    fn events_follow(&self) -> Scan<bool> {
        let mut after = Scanner { at: self.scanner.at + 1, ..self.scanner };
        let mut next = after.peek();
        if next == Ok(b',') {
            after.at += 1;
            next = after.peek().map(|byte| if byte == b'{' { b'"' } else { b',' });
        }
        match next {
            Err(_) if self.is_last => Ok(false),
            next => Ok(next? == b'"'),
        }
    }

    #[cold]
    fn skip_broken_event(&mut self, start: usize) -> Scan<()> {
        let next = self.damaged().next_event(start)?;
        let mut again = Scanner { at: start, ..self.scanner };
        if (next.is_some() || self.is_last)
            && self.event.scan_with_bare_quotes(&mut again, &mut self.habits).is_ok()
            && self.event.category == b"python_function"
        {
            self.scanner.at = again.at;
            self.writer.add(&self.event, self.offset + start as u64);
            self.note(&BARE_QUOTES, start);
            return Ok(());
        }
        match next {
            Some(at) => self.scanner.at = at,
            None if self.is_last => self.skip_to_used_key(start + 1)?,
            None => return Err(Stop::Incomplete),
        }
        self.note(&BROKEN_EVENT, start);
        Ok(())
    }
}

fn is_used_key(text: &[u8]) -> bool {
    let Some(rest) = text.strip_prefix(b"\"") else { return false };
    USED_KEYS.iter().any(|key| rest.strip_prefix(key.as_bytes()).is_some_and(|rest| rest.starts_with(b"\"")))
}
