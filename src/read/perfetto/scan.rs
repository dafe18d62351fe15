//! The first look at a packet, which needs no state. It runs ahead of the decoding, on another thread.

use super::unread::Unread;
use crate::read::protobuf::{Field, Fields};
use crate::state::export::extension;

pub const STATE_CLEARED: u8 = 1;
pub const NEEDS_STATE: u8 = 2;

pub const TRACK_EVENT: u32 = 11;

/// The fields that most events have. `has_more` says that it has others.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub track: Option<u64>,
    pub name_iid: Option<u64>,
    pub sort: u8,
    pub has_more: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Packet<'a> {
    pub bytes: &'a [u8],
    /// The field that the packet is for, or 0, and its contents.
    pub payload_number: u32,
    pub payload: &'a [u8],
    pub event: Event,
    pub timestamp: Option<u64>,
    pub sequence: u32,
    pub clock: Option<u32>,
    pub flags: u8,
    pub follows_loss: bool,
    /// It has defaults or interned data.
    pub has_state: bool,
    pub has_extension: bool,
    pub is_broken: bool,
}

impl<'a> Packet<'a> {
    #[inline(always)]
    pub fn of(bytes: &'a [u8]) -> Packet<'a> {
        let mut packet = Packet { bytes, ..Packet::default() };
        let mut fields = Fields::of(bytes);
        for field in fields.by_ref() {
            match field.number {
                8 => packet.timestamp = Some(field.value),
                10 => packet.sequence = field.value as u32,
                13 => packet.flags |= field.value as u8,
                41 if field.value != 0 => packet.flags |= STATE_CLEARED,
                42 => packet.follows_loss = field.value != 0,
                58 => packet.clock = Some(field.value as u32),
                12 | 59 => packet.has_state = true,
                6 | TRACK_EVENT | 43 | 44 | 50 | 60 | 133 => {
                    (packet.payload_number, packet.payload) = (field.number, field.bytes)
                }
                extension::ORIGIN..=extension::HOME => packet.has_extension = true,
                other if packet.payload_number == 0 && Unread::is_payload(other) => {
                    packet.payload_number = other
                }
                _ => {}
            }
        }
        packet.is_broken = !fields.is_done() || packet.payload_number == TRACK_EVENT && !packet.scan_event();
        packet
    }

    /// Returns whether all of it could be read.
    #[inline(always)]
    fn scan_event(&mut self) -> bool {
        let mut fields = Fields::of(self.payload);
        for field in fields.by_ref() {
            match field.number {
                9 => self.event.sort = field.value as u8,
                10 => self.event.name_iid = Some(field.value),
                11 => self.event.track = Some(field.value),
                _ => self.event.has_more = true,
            }
        }
        fields.is_done()
    }

    pub fn payload(&self) -> Field<'a> {
        Field { number: self.payload_number, value: 0, bytes: self.payload, is_delimited: true }
    }
}
