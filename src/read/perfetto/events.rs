//! Turns a track event into a mark on its lane, or into samples.

use super::annotations::write_member;
use super::clocks::MONOTONIC;
use super::scan::Packet;
use super::sequence::{Sequence, Stamp};
use super::trace::{Detail, Extra, FlowRole, Lane, Mark, Phase, RawSample, Site, Trace};
use super::{amd, legacy};
use crate::read::protobuf::{Field, Fields};
use crate::state::export::extension;
use crate::state::notes::{BROKEN_EVENT, NoteKind};
use crate::state::{EdgeKind, Maybe, Scope, StringId};
use crate::{Result, json};

const BAD_SAMPLE: NoteKind =
    NoteKind::detail("counter-not-numeric", "counter values that are not numbers were skipped");

/// The start of the annotation in which our own export has a slice's origin.
const ORIGIN: &[u8] = b"\"spanwise\":";

/// What an event's packet says of it.
pub struct Occasion<'a> {
    pub stamp: Option<Stamp>,
    /// Among these are the fields that our own export adds.
    pub extension: Fields<'a>,
}

#[derive(Default)]
struct Event<'a> {
    site: Site,
    value: f64,
    legacy: Option<Field<'a>>,
    has_extra_values: bool,
}

#[derive(Default)]
pub struct EventDecoder {
    /// The annotations of the event at hand, each with a comma after it.
    members: Vec<u8>,
    /// Of all events so far.
    pub args_bytes: u64,
}

impl EventDecoder {
    #[inline(always)]
    pub fn add(
        &mut self,
        packet: &Packet,
        mut occasion: Occasion,
        sequence: &mut Sequence,
        trace: &mut Trace,
    ) -> Result<()> {
        let first_detail = trace.details.len();
        let message = packet.payload();
        let scanned = packet.event;
        let mut event = Event::default();
        event.site.name =
            scanned.name_iid.map_or(StringId::EMPTY, |iid| interned(&sequence.names, iid, trace));
        self.members.clear();
        if scanned.has_more {
            self.decode_the_rest(message, &mut event, &mut occasion, sequence, trace)?;
        }
        let Some((stamp, clock)) = occasion.stamp.and_then(|stamp| Some((stamp, trace.clock_number(stamp)?)))
        else {
            trace.details.truncate(first_detail);
            trace.notes.add(&BROKEN_EVENT, || "an event without a time".into());
            return Ok(());
        };
        let time = stamp.nanoseconds;
        let sample = |lane: Lane, value: f64, trace: &mut Trace| {
            let sample =
                RawSample { time, value, lane: trace.lane(lane), generation: sequence.generation, clock };
            if value.is_finite() {
                trace.samples.push(sample)
            } else {
                trace.notes.add(&BAD_SAMPLE, String::new)
            }
        };
        if event.has_extra_values {
            for (uuid, value) in extra_values(message, sequence) {
                sample(Lane::Track(uuid), value, trace);
            }
        }
        let thread = sequence.old_thread.map(|thread| Lane::Thread { pid: thread.pid, tid: thread.tid });
        let own =
            scanned.track.or(sequence.defaults.track).map(Lane::Track).or(thread).unwrap_or(Lane::Track(0));
        let placed = match (scanned.sort, event.legacy) {
            (1, _) => Some((own, Phase::Begin)),
            (2, _) => Some((own, Phase::End)),
            (3, _) | (0, None) => Some((own, Phase::Instant)),
            (4, _) => {
                sample(own, event.value, trace);
                None
            }
            (_, Some(fields)) => {
                let context = legacy::Context { own, members: &self.members, sequence };
                legacy::place(fields, context, &mut event.site, trace, sample)
            }
            (_, None) => Some((own, Phase::Instant)),
        };
        let Some((mut lane, phase)) = placed else {
            trace.details.truncate(first_detail);
            return Ok(());
        };

        let mut args = Maybe::NONE;
        if !self.members.is_empty() {
            self.args_bytes += self.members.len() as u64;
            self.members.insert(0, b'{');
            json::close(b'}', &mut self.members);
            amd::note_details(&mut event.site, &self.members, trace);
            args = trace.args.push(|out| out.extend_from_slice(&self.members));
        }
        add_own_details(occasion.extension, &mut lane, &mut trace.details);
        let extra = (args.is_some() || trace.details.len() > first_detail).then(|| {
            trace.extras.push(Extra { args, details_end: trace.details.len() as u32 });
            trace.extras.len() as u32 - 1
        });
        let named = if phase == Phase::End { Site::default() } else { event.site };
        let site = trace.site(Site { phase, clock, ..named });
        let lane = trace.lane(lane);
        trace.marks[lane].push(Mark { time, site, extra: extra.into() });
        Ok(())
    }

    /// Its flows go among the trace's details.
    #[inline(never)]
    fn decode_the_rest<'a>(
        &mut self,
        message: Field<'a>,
        event: &mut Event<'a>,
        occasion: &mut Occasion,
        sequence: &mut Sequence,
        trace: &mut Trace,
    ) -> Result<()> {
        // Our own export says more of its edges than their flows do.
        let has_flows = trace.origin.is_none();
        let flow = |role| move |id| Detail::Flow { id, role, offset: 0 };
        let [step, ends] = [FlowRole::Step, FlowRole::Ends].map(flow);
        for field in message.fields() {
            match field.number {
                23 => event.site.name = trace.texts.intern(&field.text()),
                3 => field.for_each_varint(|iid| {
                    let category = interned(&sequence.categories, iid, trace);
                    add_category(&mut event.site, category, trace);
                }),
                22 => add_category(&mut event.site, trace.texts.intern(&field.text()), trace),
                4 => {
                    let start = self.members.len();
                    write_member(field, sequence, 0, &mut self.members)?;
                    if let Some([origin @ .., b',']) = self.members[start..].strip_prefix(ORIGIN) {
                        event.site.origin = trace.texts.intern(&String::from_utf8_lossy(origin));
                        self.members.truncate(start);
                    }
                }
                30 => event.value = field.value as i64 as f64,
                44 => event.value = f64::from_bits(field.value),
                12 | 46 => event.has_extra_values = true,
                47 if has_flows => field.for_each_fixed(|id| trace.details.push(step(id))),
                48 if has_flows => field.for_each_fixed(|id| trace.details.push(ends(id))),
                36 => field.for_each_varint(|id| trace.details.push(step(id))),
                42 => field.for_each_varint(|id| trace.details.push(ends(id))),
                6 => event.legacy = Some(field),
                1 | 16 => {
                    let mut microseconds = field.value as i64;
                    if let Some(thread) = sequence.old_thread.as_mut().filter(|_| field.number == 1) {
                        microseconds = microseconds.saturating_add(thread.microseconds);
                        thread.microseconds = microseconds;
                    }
                    occasion.stamp = Some(Stamp {
                        clock: Some(MONOTONIC),
                        nanoseconds: microseconds.saturating_mul(1000),
                    });
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[inline]
fn interned(table: &rustc_hash::FxHashMap<u64, StringId>, iid: u64, trace: &mut Trace) -> StringId {
    table.get(&iid).copied().unwrap_or_else(|| trace.texts.intern(&format!("(unnamed {iid})")))
}

#[inline]
fn add_category(site: &mut Site, category: StringId, trace: &mut Trace) {
    /// Real events have two or three short ones.
    const MOST_BYTES: usize = 1 << 10;
    let [known, new] = [site.category, category].map(|text| trace.texts.get(text));
    if known.is_empty() {
        site.category = category;
    } else if known.len() + new.len() < MOST_BYTES {
        site.category = trace.texts.intern(&format!("{known},{new}"));
    }
}

/// The values that ride on an event, each with its track. They go by position.
fn extra_values(event: Field, sequence: &Sequence) -> Vec<(u64, f64)> {
    let [mut values, mut tracks]: [[Vec<u64>; 2]; 2] = Default::default();
    for field in event.fields() {
        match field.number {
            12 => field.for_each_varint(|value| values[0].push((value as i64 as f64).to_bits())),
            46 => field.for_each_fixed(|bits| values[1].push(bits)),
            31 => field.for_each_varint(|uuid| tracks[0].push(uuid)),
            45 => field.for_each_varint(|uuid| tracks[1].push(uuid)),
            _ => {}
        }
    }
    let of_sort = |sort: usize| {
        let tracks =
            if tracks[sort].is_empty() { &sequence.defaults.extra_tracks[sort] } else { &tracks[sort] };
        tracks.iter().zip(&values[sort]).map(|(&uuid, &bits)| (uuid, f64::from_bits(bits)))
    };
    of_sort(0).chain(of_sort(1)).collect()
}

#[inline]
fn add_own_details(packet: Fields, lane: &mut Lane, details: &mut Vec<Detail>) {
    for field in packet {
        details.extend(match field.number {
            extension::ORIGIN => serde_json::from_slice(field.bytes).ok().map(Detail::Origin),
            extension::DERIVED => Some(Detail::Derived),
            extension::BYTES => Some(Detail::Bytes(field.value)),
            extension::EDGE_END => Some(edge_end(field)),
            extension::HOME => Some(Detail::Scope(match std::mem::replace(lane, Lane::Track(field.value)) {
                Lane::Track(0) => Scope::Global,
                _ => Scope::Process,
            })),
            _ => None,
        });
    }
}

fn edge_end(message: Field) -> Detail {
    let value = |number| message.fields().numbered(number).next().map_or(0, |field| field.value);
    let kind = EdgeKind::ALL.get(value(extension::KIND) as usize).copied().unwrap_or_default();
    let role = match value(extension::ARRIVES) {
        0 => FlowRole::Leaves,
        _ => FlowRole::Arrives { kind, is_inferred: value(extension::IS_INFERRED) != 0 },
    };
    Detail::Flow { id: value(extension::EDGE_ID), role, offset: value(extension::OFFSET) as i64 }
}
