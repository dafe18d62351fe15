//! A run of packets with interned strings of its own, so that runs can be made side by side.

use rustc_hash::FxHashMap;

use super::extension::Extension;
use super::schema::{annotation, event, interned, packet, trace, track};
use super::wire::Wire;
use crate::json::{members, unescape};
use crate::write::timeline::{FIRST_TID, Value};

const SEQUENCE: u8 = 1;

#[derive(Clone, Copy)]
pub enum Track {
    Global,
    Process(u32),
    Thread(u32),
    /// Holds the critical path, in the process that has this pid.
    Path(u32),
    Counter(u32),
}

impl Track {
    /// Every event has one, so they are kept small.
    fn uuid(self) -> u64 {
        let (number, sort) = match self {
            Track::Global => return 0,
            Track::Thread(tid) => (tid - FIRST_TID, 1),
            Track::Process(pid) => (pid, 2),
            Track::Path(pid) => (pid, 3),
            Track::Counter(number) => (number, 4),
        };
        u64::from(number) * 4 + sort
    }
}

pub struct Caption<'a> {
    pub name: &'a str,
    pub category: &'a str,
    /// A JSON object, or nothing.
    pub args: &'a [u8],
}

/// A flow's id on a slice. Perfetto joins the two that have it, from the one that starts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FlowMark {
    pub terminates: bool,
    pub id: u64,
}

pub struct Packets {
    wire: Wire,
    strings: Strings,
    extension: Vec<u8>,
}

impl Packets {
    pub fn new() -> Packets {
        let mut packets =
            Packets { wire: Wire::default(), strings: Strings::default(), extension: Vec::new() };
        packets
            .packet(|wire, _| _ = wire.number(packet::SEQUENCE_FLAGS, packet::SEQ_INCREMENTAL_STATE_CLEARED));
        packets
    }

    pub fn finish(self) -> Vec<u8> {
        self.wire.0
    }

    /// Adds our own fields to the next packet.
    pub fn extend_next(&mut self, extension: &Extension) -> &mut Self {
        self.extension.extend_from_slice(&extension.0.0);
        self
    }

    /// A packet that has nothing but those.
    pub fn empty(&mut self) {
        self.packet(|_, _| {});
    }

    pub fn process(&mut self, pid: u32, name: &str) {
        self.descriptor(Track::Process(pid), |wire| {
            wire.message(track::PROCESS, |wire| {
                _ = wire.number(track::PID, pid).bytes(track::PROCESS_NAME, name)
            });
        });
    }

    pub fn thread(&mut self, track: Track, pid: u32, tid: u32, name: &str) {
        self.descriptor(track, |wire| {
            wire.message(track::THREAD, |wire| {
                wire.number(track::PID, pid).number(track::TID, tid).bytes(track::THREAD_NAME, name);
            });
        });
    }

    pub fn counter(&mut self, track: Track, pid: u32, name: &str) {
        self.descriptor(track, |wire| {
            wire.number(track::PARENT_UUID, Track::Process(pid).uuid());
            wire.bytes(track::NAME, name).bytes(track::COUNTER, []);
        });
    }

    /// Perfetto sorts packets by time and keeps the order of equal ones. So a slice's end can follow its begin at
    /// once, as long as the slices of a track come in order of start, outermost first.
    pub fn slice(&mut self, track: Track, [start, end]: [i64; 2], caption: Caption, flows: &[FlowMark]) {
        self.event(event::TYPE_SLICE_BEGIN, track, start, |wire, strings| {
            strings.write_caption(caption, wire);
            for flow in flows {
                wire.fixed(
                    if flow.terminates { event::TERMINATING_FLOW_IDS } else { event::FLOW_IDS },
                    flow.id,
                );
            }
        });
        self.event(event::TYPE_SLICE_END, track, end, |_, _| {});
    }

    /// It belongs to the thread `home`, wherever it is shown.
    pub fn instant(&mut self, track: Track, home: Track, time: i64, caption: Caption) {
        if track.uuid() != home.uuid() {
            self.extend_next(&Extension::home(home.uuid()));
        }
        self.event(event::TYPE_INSTANT, track, time, |wire, strings| strings.write_caption(caption, wire));
    }

    pub fn sample(&mut self, track: Track, time: i64, value: f64) {
        self.event(event::TYPE_COUNTER, track, time, |wire, _| {
            if value as u32 as f64 == value {
                wire.number(event::COUNTER_VALUE, value as u32);
            } else {
                wire.fixed(event::DOUBLE_COUNTER_VALUE, value.to_bits());
            }
        });
    }

    fn descriptor(&mut self, track: Track, fill: impl FnOnce(&mut Wire)) {
        self.packet(|wire, _| {
            wire.message(packet::TRACK_DESCRIPTOR, |wire| fill(wire.number(track::UUID, track.uuid())));
        });
    }

    fn event(&mut self, sort: u8, track: Track, time: i64, fill: impl FnOnce(&mut Wire, &mut Strings)) {
        self.packet(|wire, strings| {
            wire.number(packet::TIMESTAMP, time.max(0) as u64).message(packet::TRACK_EVENT, |wire| {
                fill(wire.number(event::TYPE, sort).number(event::TRACK_UUID, track.uuid()), strings);
            });
            if matches!(sort, event::TYPE_SLICE_BEGIN | event::TYPE_INSTANT) {
                wire.number(packet::SEQUENCE_FLAGS, packet::SEQ_NEEDS_INCREMENTAL_STATE);
            }
            if !strings.new_entries.0.is_empty() {
                wire.bytes(packet::INTERNED_DATA, std::mem::take(&mut strings.new_entries.0));
            }
        });
    }

    fn packet(&mut self, fill: impl FnOnce(&mut Wire, &mut Strings)) {
        self.wire.message(trace::PACKET, |wire| {
            fill(wire.number(packet::TRUSTED_PACKET_SEQUENCE_ID, SEQUENCE), &mut self.strings);
            wire.0.append(&mut self.extension);
        });
    }
}

#[derive(Default)]
struct Strings {
    /// By table and text.
    iids: FxHashMap<u32, FxHashMap<Box<str>, u32>>,
    /// Those that the packet under construction has to define.
    new_entries: Wire,
}

impl Strings {
    fn iid(&mut self, table: u32, text: &str) -> u32 {
        let iids = self.iids.entry(table).or_default();
        iids.get(text).copied().unwrap_or_else(|| {
            let iid = iids.len() as u32 + 1;
            iids.insert(text.into(), iid);
            self.new_entries
                .message(table, |wire| _ = wire.number(interned::IID, iid).bytes(interned::TEXT, text));
            iid
        })
    }

    fn write_caption(&mut self, caption: Caption, wire: &mut Wire) {
        wire.number(event::NAME_IID, self.iid(interned::EVENT_NAMES, caption.name));
        if !caption.category.is_empty() {
            wire.number(event::CATEGORY_IIDS, self.iid(interned::EVENT_CATEGORIES, caption.category));
        }
        self.write_members(event::DEBUG_ANNOTATIONS, members(caption.args), wire);
    }

    fn write_members(&mut self, field: u32, members: Vec<(&[u8], &[u8])>, wire: &mut Wire) {
        for (key, value) in members {
            wire.message(field, |wire| {
                wire.number(annotation::NAME_IID, self.iid(interned::DEBUG_ANNOTATION_NAMES, &unescape(key)));
                self.write_value(value, wire);
            });
        }
    }

    /// The scanner has bounded the depth.
    fn write_value(&mut self, json: &[u8], wire: &mut Wire) {
        match Value::of(json) {
            Value::Bool(truth) => _ = wire.number(annotation::BOOL_VALUE, truth),
            Value::Integer(number) => _ = wire.number(annotation::INT_VALUE, number as u64),
            Value::Unsigned(number) => _ = wire.number(annotation::UINT_VALUE, number),
            Value::Real(number) => _ = wire.fixed(annotation::DOUBLE_VALUE, number.to_bits()),
            Value::Text(text) => {
                let iid = self.iid(interned::DEBUG_ANNOTATION_STRING_VALUES, &text);
                wire.number(annotation::STRING_VALUE_IID, iid);
            }
            Value::List(elements) => {
                for element in elements {
                    wire.message(annotation::ARRAY_VALUES, |wire| self.write_value(element, wire));
                }
            }
            Value::Object(members) => self.write_members(annotation::DICT_ENTRIES, members, wire),
        }
    }
}
