//! The binary form: a preamble, an empty line, and then records up to the end of the file.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Mutex, PoisonError};

use super::log::{Log, Traits};
use super::preamble::Preamble;
use super::record::{Fields, Record};
use crate::read::Input;
use crate::read::limits::{RECORD_BYTES, too_long};
use crate::state::builder::Builder;
use crate::state::notes::{NoteKind, TRUNCATED};
use crate::{Error, Result};

const BLOCK_BYTES: usize = 512 << 10;
const MOST_PREAMBLE_BYTES: u64 = 1 << 20;

const UNDECLARED: NoteKind = NoteKind::damage(
    "undeclared-record",
    "a record of a kind that the preamble does not declare cannot be skipped, so the rest of the file is lost",
);

pub fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let mut source = BufReader::new(input);
    let text = read_preamble(&mut source)?;
    let preamble = Preamble::parse(&String::from_utf8_lossy(&text))?;
    builder.header.version = preamble.version;
    let traits = Traits {
        operations_have_parents: preamble.declares(Record::OperationInstance, "parent_id"),
        responses_name_their_subject: preamble.declares(Record::ProfTaskInfo, "completion"),
        has_message_records: preamble.declares(Record::MessageInfo, "spawn"),
        marks_shutdown: preamble.declares(Record::CalibrationErr, "calibration_err"),
    };
    let log = Log::new(builder, traits);
    let counts = vec![0; preamble.declarations.len()];
    let mut parser = Parser {
        preamble,
        counts,
        log,
        unread: Vec::new(),
        offset: text.len(),
        dimensions: 0,
        is_lost: false,
    };
    alternate(source, &mut parser)?;
    if parser.unread.len() > RECORD_BYTES {
        return Err(too_long(format!("the record at byte {}", parser.offset), RECORD_BYTES));
    }
    if !parser.unread.is_empty() && !parser.is_lost {
        parser.log.builder.notes.add(&TRUNCATED, || format!("inside the record at byte {}", parser.offset));
    }
    let counted = parser.preamble.declarations.into_iter().zip(parser.counts).filter(|&(_, count)| count > 0);
    parser.log.builder.header.record_counts =
        counted.filter_map(|(declaration, count)| Some((declaration?.name, count))).collect();
    parser.log.finish()
}

fn read_preamble(source: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut source = source.take(MOST_PREAMBLE_BYTES);
    // The line that names the release may be empty too.
    let mut has_layout = false;
    while !(has_layout && text.ends_with(b"\n\n")) {
        let line_start = text.len();
        if source.read_until(b'\n', &mut text)? == 0 {
            return Err(Error::new(format!(
                "the log ends inside its preamble, at byte {}, and holds no records",
                text.len()
            ))
            .help("the run probably died while starting, or the file was cut or saved as text"));
        }
        has_layout |= text[line_start..].contains(&b'{');
    }
    Ok(text)
}

/// Records can only be parsed in order, so two threads take turns: one inflates a block while the other
/// parses the block before. Each takes the parser before it lets go of the source, which keeps the order.
fn alternate(source: impl Read + Send, parser: &mut Parser) -> io::Result<()> {
    let source = Mutex::new(source);
    let parser = Mutex::new(parser);
    let work = || {
        let mut block = vec![0; BLOCK_BYTES];
        loop {
            let mut source = source.lock().unwrap_or_else(PoisonError::into_inner);
            let length = crate::read::input::fill(&mut *source, &mut block)?;
            let mut parser = parser.lock().unwrap_or_else(PoisonError::into_inner);
            drop(source);
            if length == 0 || parser.is_lost || parser.unread.len() > RECORD_BYTES {
                return Ok(());
            }
            parser.feed(&block[..length]);
        }
    };
    let (first, second): (io::Result<()>, _) = rayon::join(work, work);
    first.and(second)
}

struct Parser<'a> {
    preamble: Preamble,
    /// Records by kind id.
    counts: Vec<u64>,
    log: Log<'a>,
    /// The start of a record that is not all there yet, and where that is in the file.
    unread: Vec<u8>,
    offset: usize,
    dimensions: usize,
    is_lost: bool,
}

impl Parser<'_> {
    fn feed(&mut self, mut block: &[u8]) {
        // Only as much is copied as it takes to complete the record that spans two blocks.
        let mut unread = std::mem::take(&mut self.unread);
        while !unread.is_empty() && !block.is_empty() && !self.is_lost {
            let carried = unread.len();
            let added = unread.len().max(256).min(block.len());
            unread.extend_from_slice(&block[..added]);
            let used = self.parse(&unread);
            block = &block[used.checked_sub(carried).unwrap_or(added)..];
            unread.drain(..if used >= carried { unread.len() } else { used });
        }
        if unread.is_empty() && !self.is_lost {
            let used = self.parse(block);
            unread.extend_from_slice(&block[used..]);
        }
        self.unread = unread;
    }

    /// Returns the length of the whole records at the start of `bytes`.
    fn parse(&mut self, bytes: &[u8]) -> usize {
        /// Legion's own limit.
        const MOST_DIMENSIONS: u64 = 9;
        let mut rest = bytes;
        let mut fields = Fields::default();
        while let Some((id, body)) = rest.split_first_chunk() {
            let id = u32::from_le_bytes(*id) as usize;
            let Some(Some(declaration)) = self.preamble.declarations.get(id) else {
                self.log
                    .builder
                    .notes
                    .add(&UNDECLARED, || format!("byte {}", self.offset + bytes.len() - rest.len()));
                self.is_lost = true;
                break;
            };
            let Some(length) = declaration.decode(body, self.dimensions, &mut fields) else { break };
            rest = &body[length..];
            self.counts[id] += 1;
            match declaration.record {
                Some(Record::MaxDimDesc) => self.dimensions = fields.numbers[0].min(MOST_DIMENSIONS) as usize,
                Some(record) => self.log.accept(record, &fields),
                None => {}
            }
        }
        self.offset += bytes.len() - rest.len();
        bytes.len() - rest.len()
    }
}
