//! Takes the packets in file order, each in the state of its sequence.

use std::io::Read;

use rustc_hash::FxHashMap;

use super::events::{EventDecoder, Occasion};
use super::scan::{NEEDS_STATE, Packet, STATE_CLEARED, TRACK_EVENT};
use super::sequence::{OldThread, Sequence};
use super::trace::Trace;
use super::unread::Unread;
use crate::Result;
use crate::read::limits;
use crate::read::pipeline::in_two_stages;
use crate::read::protobuf::{Ending, Fields, Framing};
use crate::state::export::extension;
use crate::state::notes::{BROKEN_EVENT, LOST_RECORDS, TRUNCATED};

const FRAMING: Framing =
    Framing { noun: "packet", highest_field: 1, most_bytes: limits::PACKET_BYTES, batch_bytes: 4 << 20 };

#[derive(Default)]
pub struct Decoder {
    trace: Trace,
    sequences: Vec<Sequence>,
    /// By id: the position of each. A sequence writes many packets in a row, so the latest is kept at hand.
    positions: FxHashMap<u32, usize>,
    latest: Option<(u32, usize)>,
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
        const PACKETS_AT_ONCE: usize = 1 << 12;
        let mut rest = Fields::of(batch);
        let scan = |packets: &mut Vec<_>| {
            // A copy, since the other stage reads what lies beside `rest`.
            let mut fields = rest.clone();
            while packets.len() < PACKETS_AT_ONCE
                && let Some(field) = fields.next_after_zeros()
            {
                packets.push(Packet::of(field.bytes));
            }
            rest = fields;
        };
        in_two_stages(scan, |packet| self.add_packet(&packet, depth))
    }

    #[inline(always)]
    fn position_of(&mut self, sequence: u32) -> usize {
        let (_, position) = self.latest.filter(|&(id, _)| id == sequence).unwrap_or_else(|| {
            let position = *self.positions.entry(sequence).or_insert(self.sequences.len());
            self.sequences.resize_with(self.positions.len(), Sequence::default);
            *self.latest.insert((sequence, position))
        });
        position
    }

    #[inline(always)]
    fn add_packet(&mut self, packet: &Packet, depth: usize) -> Result<()> {
        if packet.is_broken {
            self.trace.notes.add(&BROKEN_EVENT, || format!("a packet after byte {}", self.position));
            return Ok(());
        }
        if self.events.args_bytes > limits::most_unpacked(self.file_bytes) {
            return Err(limits::args_expand_too_much());
        }
        let position = self.position_of(packet.sequence);
        let (sequence, trace) = (&mut self.sequences[position], &mut self.trace);
        let mut next_generation = || {
            self.generations = self.generations.wrapping_add(1);
            self.generations
        };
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
        if packet.has_state {
            let fields = Fields::of(packet.bytes);
            fields.clone().numbered(59).for_each(|defaults| sequence.set_defaults(defaults.fields()));
            fields.numbered(12).for_each(|interned| sequence.intern(interned.fields(), &mut trace.texts));
        }
        let payload = packet.payload();
        if payload.number == 6 {
            let readings = trace.clocks.add_snapshot(payload);
            sequence.set_clocks(&readings, trace.clocks.primary());
        }
        let stamp = packet.timestamp.and_then(|time| sequence.stamp(time, packet.clock, &trace.clocks));
        let extension = Fields::of(if packet.has_extension { packet.bytes } else { &[] });
        let origin = || extension.clone().numbered(extension::ORIGIN).next().map(|field| field.bytes);
        match payload.number {
            TRACK_EVENT => self.events.add(packet, Occasion { stamp, extension }, sequence, trace)?,
            0 if trace.origin.is_none() => {
                trace.origin = origin().and_then(|json| serde_json::from_slice(json).ok())
            }
            0 | 6 => {}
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
            other => self.unread.add(other),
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
