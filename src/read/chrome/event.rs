//! One event, as slices of the text.

use memchr::memmem;

use crate::json::{Layouts, Scan, Scanner, Stop, unquote};

/// It bounds the search in a file that is one line.
const LONGEST_BARE_NAME: usize = 4096;

/// Every field is raw JSON text, and empty if the key was absent.
#[derive(Default)]
pub struct Event<'a> {
    pub phase: &'a [u8],
    pub name: &'a [u8],
    pub category: &'a [u8],
    pub pid: &'a [u8],
    pub tid: &'a [u8],
    pub ts: &'a [u8],
    pub dur: &'a [u8],
    pub id: &'a [u8],
    pub args: &'a [u8],
    /// Members of `args` that the model has a place for.
    pub correlation: &'a [u8],
    pub bytes: &'a [u8],
    /// The stream and the correlation of the call that recorded an awaited event.
    pub awaited: [&'a [u8]; 2],
    /// The args tell of communication between ranks.
    pub communicates: bool,
    /// What our own export recorded about the span.
    pub origin: &'a [u8],
    pub binds_to_enclosing: bool,
    /// Keys that few events have, with their values.
    pub rare: Vec<(&'a [u8], &'a [u8])>,
}

/// How the events so far were laid out.
#[derive(Default)]
pub struct Habits {
    events: Layouts<Key>,
    args: Layouts<ArgsKey>,
}

#[derive(Clone, Copy)]
enum Key {
    Phase,
    Name,
    Category,
    Pid,
    Tid,
    Ts,
    Dur,
    Id,
    Args,
    BindingPoint,
    Events,
    Rare,
}

fn key_of(key: &[u8]) -> Key {
    match key {
        b"ph" => Key::Phase,
        b"name" => Key::Name,
        b"cat" => Key::Category,
        b"pid" => Key::Pid,
        b"tid" => Key::Tid,
        b"ts" => Key::Ts,
        b"dur" => Key::Dur,
        b"id" => Key::Id,
        b"args" => Key::Args,
        b"bp" => Key::BindingPoint,
        b"traceEvents" => Key::Events,
        _ => Key::Rare,
    }
}

#[derive(Clone, Copy)]
enum ArgsKey {
    Correlation,
    Bytes,
    AwaitedStream,
    AwaitedCall,
    Communication,
    Origin,
    Other,
}

fn args_key_of(key: &[u8]) -> ArgsKey {
    match key {
        b"correlation" | b"correlation_id" | b"correlation id" => ArgsKey::Correlation,
        b"bytes" => ArgsKey::Bytes,
        b"wait_on_stream" => ArgsKey::AwaitedStream,
        b"wait_on_cuda_event_record_corr_id" => ArgsKey::AwaitedCall,
        b"Collective name" | b"Process Group Ranks" | b"Process Group Name" => ArgsKey::Communication,
        b"spanwise" => ArgsKey::Origin,
        _ => ArgsKey::Other,
    }
}

impl<'a> Event<'a> {
    /// Reads the object at the scanner into this event, whose allocation is reused.
    #[inline(always)]
    pub fn scan(&mut self, scanner: &mut Scanner<'a>, habits: &mut Habits) -> Scan<()> {
        self.scan_with(scanner, habits, Scanner::value)
    }

    /// Kineto writes the names of Python's frames without escaping their quotes, and the pid right after them.
    #[cold]
    pub fn scan_with_bare_quotes(&mut self, scanner: &mut Scanner<'a>, habits: &mut Habits) -> Scan<()> {
        self.scan_with(scanner, habits, |scanner| {
            scanner.expect(b'"')?;
            let start = scanner.at - 1;
            let rest = &scanner.text[scanner.at..scanner.text.len().min(scanner.at + LONGEST_BARE_NAME)];
            let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
            let length = memmem::find(line, b"\", \"pid\":").ok_or(Stop::Malformed)?;
            // Where the end of an event is lost, what follows the name is the next event.
            if memmem::find(&line[..length], b"\"ph\":").is_some() {
                return Err(Stop::Malformed);
            }
            scanner.at += length + 1;
            Ok(&scanner.text[start..scanner.at])
        })
    }

    #[inline(always)]
    fn scan_with(
        &mut self,
        scanner: &mut Scanner<'a>,
        habits: &mut Habits,
        name: impl Fn(&mut Scanner<'a>) -> Scan<&'a [u8]>,
    ) -> Scan<()> {
        let mut rare = std::mem::take(&mut self.rare);
        rare.clear();
        *self = Event { rare, ..Event::default() };
        habits.events.object(
            scanner,
            key_of,
            #[inline(always)]
            |scanner, meaning, key| {
                let field = match meaning {
                    Key::Phase => &mut self.phase,
                    Key::Name => return name(scanner).map(|value| self.name = text_of(value)),
                    Key::Category => &mut self.category,
                    Key::Pid => &mut self.pid,
                    Key::Tid => &mut self.tid,
                    Key::Ts => &mut self.ts,
                    Key::Dur => &mut self.dur,
                    Key::Id => &mut self.id,
                    Key::Args => return self.scan_args(scanner, &mut habits.args),
                    Key::BindingPoint => {
                        return scanner.value().map(|value| self.binds_to_enclosing = value == b"\"e\"");
                    }
                    // This is a whole document, which must not be scanned as one value.
                    Key::Events => return Err(Stop::Malformed),
                    Key::Rare => return scanner.value().map(|value| self.rare.push((key, value))),
                };
                *field = text_of(scanner.value()?);
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn scan_args(&mut self, scanner: &mut Scanner<'a>, layouts: &mut Layouts<ArgsKey>) -> Scan<()> {
        if scanner.peek()? != b'{' {
            return scanner.value().map(|value| self.args = if value == b"null" { &[] } else { value });
        }
        let start = scanner.at;
        let mut kept_members = 0;
        layouts.object(
            scanner,
            args_key_of,
            #[inline(always)]
            |scanner, meaning, _| {
                let value = scanner.value()?;
                kept_members += 1;
                match meaning {
                    ArgsKey::Correlation => self.correlation = unquote(value),
                    ArgsKey::Bytes => self.bytes = unquote(value),
                    ArgsKey::AwaitedStream => self.awaited[0] = value,
                    ArgsKey::AwaitedCall => self.awaited[1] = value,
                    ArgsKey::Communication => self.communicates = true,
                    ArgsKey::Origin => (self.origin, kept_members) = (value, kept_members - 1),
                    ArgsKey::Other => {}
                }
                Ok(())
            },
        )?;
        if kept_members > 0 {
            self.args = &scanner.text[start..scanner.at];
        }
        Ok(())
    }

    /// The raw value of a key that has no field.
    pub fn get(&self, key: &[u8]) -> Option<&'a [u8]> {
        self.rare.iter().find(|(name, _)| *name == key).map(|&(_, value)| value)
    }
}

#[inline(always)]
fn text_of(value: &[u8]) -> &[u8] {
    if value == b"null" { &[] } else { unquote(value) }
}

/// Whether a whole event with a phase starts at `at`.
pub fn starts_at(text: &[u8], at: usize) -> Scan<bool> {
    Ok(end_of(text, at)?.is_some())
}

/// Where that event ends, if one does.
pub fn end_of(text: &[u8], at: usize) -> Scan<Option<usize>> {
    let mut event = Event::default();
    let mut scanner = Scanner { text, at };
    match event.scan(&mut scanner, &mut Habits::default()) {
        Ok(()) => Ok((!event.phase.is_empty()).then_some(scanner.at)),
        Err(Stop::Malformed) => Ok(None),
        Err(Stop::Incomplete) => Err(Stop::Incomplete),
    }
}
