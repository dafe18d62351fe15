//! Takes the packets in file order, each in the state of its sequence.

use std::io::Read;

use rustc_hash::FxHashMap;

use super::events::{EventDecoder, Occasion};
use super::sequence::{OldThread, Sequence};
use super::trace::Trace;
use super::unread::Unread;
use crate::Result;
use crate::read::limits;
use crate::read::protobuf::{Ending, Field, Fields, Framing};
use crate::state::export::extension;
use crate::state::notes::{BROKEN_EVENT, LOST_RECORDS, TRUNCATED};

const FRAMING: Framing =
    Framing { noun: "packet", highest_field: 1, most_bytes: limits::PACKET_BYTES, batch_bytes: 256 << 10 };

const STATE_CLEARED: u64 = 1;
const NEEDS_STATE: u64 = 2;

/// The fields come in any order, and are taken in this one.
#[derive(Default)]
struct Packet<'a> {
    sequence: u64,
    flags: u64,
    follows_loss: bool,
    timestamp: Option<u64>,
    clock: Option<u32>,
    defaults: Option<&'a [u8]>,
    interned: Option<&'a [u8]>,
    /// What the packet is for.
    payload: Option<Field<'a>>,
    unknown_payload: Option<u32>,
    has_extension: bool,
}

impl<'a> Packet<'a> {
    #[inline(always)]
    fn of(bytes: &'a [u8]) -> Option<Packet<'a>> {
        let mut packet = Packet::default();
        let mut fields = Fields::of(bytes);
        for field in fields.by_ref() {
            match field.number {
                8 => packet.timestamp = Some(field.value),
                10 => packet.sequence = field.value,
                13 => packet.flags |= field.value,
                41 if field.value != 0 => packet.flags |= STATE_CLEARED,
                42 => packet.follows_loss = field.value != 0,
                58 => packet.clock = Some(field.value as u32),
                59 => packet.defaults = Some(field.bytes),
                12 => packet.interned = Some(field.bytes),
                6 | 11 | 43 | 44 | 50 | 60 | 133 => packet.payload = Some(field),
                extension::ORIGIN..=extension::BYTES => packet.has_extension = true,
                other if Unread::is_payload(other) => packet.unknown_payload = Some(other),
                _ => {}
            }
        }
        fields.is_done().then_some(packet)
    }
}

#[derive(Default)]
pub struct Decoder {
    trace: Trace,
    sequences: FxHashMap<u64, Sequence>,
    generations: u32,
    events: EventDecoder,
    unread: Unread,
    /// How often packets were lost, and how many could not be read without those.
    gaps: u64,
    orphans: u64,
    /// Where the batch at hand begins and ends in the file, and how much has been inflated so far.
    position: u64,
    file_bytes: u64,
    inflated_bytes: u64,
}

impl Decoder {
    pub fn read(file: &mut dyn Read) -> Result<Trace> {
        let mut decoder = Decoder::default();
        let ending = FRAMING.for_each_batch(file, |batch, position| {
            (decoder.position, decoder.file_bytes) = (position, position + batch.len() as u64);
            decoder.add_batch(batch, 0)
        })?;
        let Decoder { mut trace, unread, gaps, orphans, file_bytes, .. } = decoder;
        match ending {
            Ending::Whole => {}
            Ending::Cut(_) => trace.notes.add(&TRUNCATED, || format!("byte {file_bytes}")),
            Ending::Damaged(position) => {
                trace.notes.add(&TRUNCATED, || format!("byte {position}, where no packet follows"))
            }
        }
        if gaps + orphans > 0 {
            let message = format!(
                "the recording lost packets in {gaps} places, and {orphans} more could not be read without them; record with a larger buffer"
            );
            trace.notes.push(LOST_RECORDS.worded(gaps + orphans, message));
        }
        unread.report(trace.has_events(), &mut trace.notes)?;
        Ok(trace)
    }

    /// `depth` counts the compressed packets around it.
    fn add_batch(&mut self, batch: &[u8], depth: usize) -> Result<()> {
        let mut packets = Fields::of(batch);
        while let Some(field) = packets.next_after_zeros() {
            let position =
                self.position + if depth == 0 { (batch.len() - packets.rest.len()) as u64 } else { 0 };
            match Packet::of(field.bytes) {
                Some(packet) => self.add_packet(packet, field.bytes, depth)?,
                None => self.trace.notes.add(&BROKEN_EVENT, || format!("the packet before byte {position}")),
            }
            if self.events.args_bytes > limits::most_unpacked(self.file_bytes) {
                return Err(limits::args_expand_too_much());
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_packet(&mut self, packet: Packet, bytes: &[u8], depth: usize) -> Result<()> {
        let trace = &mut self.trace;
        let mut next_generation = || {
            self.generations = self.generations.wrapping_add(1);
            self.generations
        };
        let sequence = self.sequences.entry(packet.sequence).or_default();
        // A sequence's first packet always says that it follows a loss.
        if !std::mem::replace(&mut sequence.has_packets, true) {
            sequence.generation = next_generation();
        } else if packet.follows_loss {
            sequence.is_valid = false;
            self.gaps += 1;
        }
        if packet.flags & STATE_CLEARED != 0 {
            sequence.clear(next_generation());
        }
        if packet.flags & NEEDS_STATE != 0 && !sequence.is_valid {
            self.orphans += 1;
            return Ok(());
        }
        if let Some(defaults) = packet.defaults {
            sequence.set_defaults(Fields::of(defaults));
        }
        if let Some(interned) = packet.interned {
            sequence.intern(Fields::of(interned), &mut trace.texts);
        }
        if let Some(snapshot @ Field { number: 6, .. }) = packet.payload {
            let readings = trace.clocks.add_snapshot(snapshot);
            sequence.set_clocks(&readings, trace.clocks.primary());
        }
        let stamp = packet.timestamp.and_then(|time| sequence.stamp(time, packet.clock, &trace.clocks));
        let extension = Fields::of(if packet.has_extension { bytes } else { &[] });
        let origin = || extension.clone().numbered(extension::ORIGIN).next().map(|field| field.bytes);
        let Some(payload) = packet.payload else {
            if let Some(origin) = origin().filter(|_| trace.origin.is_none()) {
                trace.origin = serde_json::from_slice(origin).ok();
            }
            packet.unknown_payload.into_iter().for_each(|field| self.unread.add(field));
            return Ok(());
        };
        match payload.number {
            11 => self.events.add(payload, Occasion { stamp, extension }, sequence, trace)?,
            60 => {
                let descriptor = trace.descriptors.add_track(payload);
                descriptor.origin = origin().unwrap_or_default().into();
                descriptor.is_derived = extension.numbered(extension::DERIVED).next().is_some();
            }
            43 => _ = trace.descriptors.add_process(payload),
            44 => {
                let (pid, tid) = trace.descriptors.add_thread(payload);
                let microseconds = payload.fields().numbered(6).next().map_or(0, |field| field.value as i64);
                sequence.old_thread = Some(OldThread { pid, tid, microseconds });
            }
            50 => self.add_compressed(&mut flate2::bufread::ZlibDecoder::new(payload.bytes), depth + 1)?,
            133 => self.add_compressed(&mut zstd::Decoder::with_buffer(payload.bytes)?, depth + 1)?,
            _ => {}
        }
        Ok(())
    }

    #[cold]
    fn add_compressed(&mut self, packets: &mut dyn Read, depth: usize) -> Result<()> {
        if depth > limits::COMPRESSION_LEVELS {
            return Err(limits::too_deep("compressed packets", limits::COMPRESSION_LEVELS));
        }
        let mut source = UntilDamage { source: packets, is_damaged: false };
        let ending = FRAMING.for_each_batch(&mut source, |batch, _| {
            self.inflated_bytes += batch.len() as u64;
            if self.inflated_bytes > limits::most_unpacked(self.file_bytes) {
                return Err(limits::expands_too_much());
            }
            self.add_batch(batch, depth)
        })?;
        if source.is_damaged || !matches!(ending, Ending::Whole) {
            self.trace
                .notes
                .add(&BROKEN_EVENT, || format!("compressed packets after byte {}", self.position));
        }
        Ok(())
    }
}

/// Damage costs the rest of one compressed packet, and not the file.
struct UntilDamage<'a> {
    source: &'a mut dyn Read,
    is_damaged: bool,
}

impl Read for UntilDamage<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = if self.is_damaged { None } else { self.source.read(buffer).ok() };
        self.is_damaged = count.is_none();
        Ok(count.unwrap_or(0))
    }
}
