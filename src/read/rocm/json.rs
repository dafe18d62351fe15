//! rocprofv3's own JSON, which is no Chrome trace.

use std::io::{self, Read};

use super::json_records::{COUNTERS, KERNELS, TABLES, Tables};
use super::recorder::Recorder;
use crate::json::{Fields, Scan, Scanner, Stop, Stream};
use crate::read::{Format, Input};
use crate::state::builder::Builder;
use crate::state::notes::{NoteKind, TRUNCATED};
use crate::{Error, Result};

const ROOT: &[u8] = b"rocprofiler-sdk-tool";

pub const FORMAT: Format = Format {
    // It is looked into again if there are thread traces beside it.
    stands_alone: |_, _| false,
    ..Format::new(
        "rocprofv3 JSON",
        |head| start_of(head).is_some(),
        |inputs, builder| read(&mut inputs[0], builder),
    )
};

const BROKEN: NoteKind =
    NoteKind::damage("truncated", "the JSON is broken; every whole record before that place was read");

/// One process, as far as it has been read.
#[derive(Default)]
struct Tool {
    members: Vec<(&'static str, Vec<u8>)>,
    tables: Option<Tables>,
    has_kernel_trace: bool,
    /// Records that depend on what comes later, as text after the name of their list.
    waiting: Vec<(Vec<u8>, Vec<u8>)>,
}

/// Where the document begins. Lines of a log may come first.
fn start_of(text: &[u8]) -> Option<usize> {
    memchr::memmem::find_iter(text, ROOT).find_map(|at| {
        let before = text[..at].strip_suffix(b"\"")?.trim_ascii_end().strip_suffix(b"{")?;
        // Inside another document, it would be a value.
        (!matches!(before.trim_ascii_end(), [.., b'"', b':'])).then_some(before.len())
    })
}

fn open<'a, 'b>(input: &'a mut Input<'b>) -> io::Result<Stream<&'a mut Input<'b>>> {
    let start = start_of(input.head()).unwrap_or(0) as u64;
    io::copy(&mut input.take(start), &mut io::sink())?;
    Ok(Stream::new(input, start))
}

/// Visits the object of each process.
fn for_each_tool<R: Read>(
    stream: &mut Stream<R>,
    mut visit: impl FnMut(&mut Stream<R>) -> Scan<()>,
) -> Scan<()> {
    stream.object(|stream, key| if key == ROOT { stream.array(&mut visit) } else { stream.skip() })
}

fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let mut stream = open(input)?;
    let mut recorder = Recorder::new(builder);
    let mut has_tools = false;
    let scanned = for_each_tool(&mut stream, |stream| {
        has_tools = true;
        let mut tool = Tool::default();
        let scanned = stream.object(|stream, key| tool.take_member(key, stream, &mut recorder));
        tool.finish(&mut recorder);
        scanned
    });
    let place = format!("byte {}", stream.position());
    match (stream.failure, scanned) {
        (Some(failure), _) => return Err(failure.into()),
        (_, Err(_)) if !has_tools => return Err(Error::new(format!("the JSON is broken at {place}"))),
        (_, Err(stop)) => {
            recorder.builder.notes.add(if stop == Stop::Incomplete { &TRUNCATED } else { &BROKEN }, || place)
        }
        (_, Ok(())) => {}
    }
    recorder.finish();
    // The checksum of compressed data comes after the document's end.
    Ok(io::copy(input, &mut io::sink()).map(drop)?)
}

pub fn has_kernels(input: &mut Input) -> bool {
    let mut found = false;
    let mut search = |stream: &mut Stream<&mut Input>| {
        stream.object(|stream, list| {
            if stream.peek()? != b'[' || ![KERNELS, COUNTERS].contains(&list) {
                return stream.skip();
            }
            // A failure is the way to stop.
            stream.array(|_| {
                found = true;
                Err(Stop::Incomplete)
            })
        })
    };
    if let Ok(mut stream) = open(input) {
        let _ = for_each_tool(&mut stream, |stream| {
            stream.object(|stream, key| if holds_records(key) { search(stream) } else { stream.skip() })
        });
    }
    found
}

fn holds_records(key: &[u8]) -> bool {
    key == b"buffer_records" || key == b"callback_records"
}

impl Tool {
    fn take_member(
        &mut self,
        key: &[u8],
        stream: &mut Stream<impl Read>,
        recorder: &mut Recorder,
    ) -> Scan<()> {
        if let Some(name) = TABLES.into_iter().find(|name| name.as_bytes() == key) {
            self.members.push((name, stream.take(|scanner| scanner.value().map(Vec::from))?));
            return Ok(());
        }
        if !holds_records(key) {
            return stream.skip();
        }
        if self.tables.is_none() && self.members.len() >= TABLES.len() {
            self.tables = Some(self.read_tables(recorder));
        }
        stream.object(|stream, list| match stream.peek()? {
            b'[' => self.take_list(list, stream, recorder),
            _ => stream.skip(),
        })
    }

    fn take_list(
        &mut self,
        list: &[u8],
        stream: &mut Stream<impl Read>,
        recorder: &mut Recorder,
    ) -> Scan<()> {
        let (_, waiting) = self.waiting.push_mut((list.into(), Vec::new()));
        stream.array(|stream| {
            stream.take(|scanner| match &self.tables {
                Some(tables) if list != COUNTERS => {
                    Fields::scan(scanner).map(|record| tables.add(list, &record, true, recorder))
                }
                _ => scanner.value().map(|record| waiting.extend(record.iter().chain(b" "))),
            })?;
            self.has_kernel_trace |= list == KERNELS;
            Ok(())
        })
    }

    fn read_tables(&self, recorder: &mut Recorder) -> Tables {
        Tables::of(
            &Fields(self.members.iter().map(|(name, text)| (name.as_bytes(), &**text)).collect()),
            recorder,
        )
    }

    fn finish(mut self, recorder: &mut Recorder) {
        let tables = self.tables.take().unwrap_or_else(|| self.read_tables(recorder));
        for (list, text) in &self.waiting {
            let mut scanner = Scanner::new(text);
            while let Ok(record) = Fields::scan(&mut scanner) {
                tables.add(list, &record, self.has_kernel_trace, recorder);
            }
        }
    }
}
