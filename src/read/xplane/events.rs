//! Decodes one stretch of a line. It needs nothing but the plane's names, so stretches are decoded in parallel.

use rustc_hash::FxHashMap;

use super::plane::{EVENTS, Line, Plane};
use super::stats::{Facts, Particulars, Traits};
use crate::read::limits;
use crate::read::protobuf::Fields;
use crate::state::args::{OpenBlock, SealedBlock};
use crate::state::{ArgsId, Maybe, TIME_LIMIT};
use crate::{Result, json};

/// Events of one sort have one label.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sort<'a> {
    pub metadata: u64,
    pub traits: Traits<'a>,
}

#[derive(Clone, Copy)]
pub struct Event {
    pub start: i64,
    pub end: i64,
    /// Its position in the stretch's `sorts`.
    pub sort: u32,
    /// Its own stats, in the stretch's `args`.
    pub args: Maybe<ArgsId>,
    /// It lasts no picosecond.
    pub is_instant: bool,
    /// The next of the stretch's `particulars` are its own.
    pub has_particulars: bool,
}

#[derive(Default)]
pub struct Stretch<'a> {
    pub events: Vec<Event>,
    pub sorts: Vec<Sort<'a>>,
    pub particulars: Vec<Particulars<'a>>,
    pub args: SealedBlock,
    pub broken_count: u64,
    /// Of events that are sums, without a place in time.
    pub sum_count: u64,
}

/// What is known of the events that have one key of metadata.
struct Known<'p, 'a> {
    facts: Option<&'p Facts<'a>>,
    last_sort: Option<u32>,
}

#[derive(Default)]
struct Raw {
    metadata: u64,
    offset_ps: i64,
    duration_ps: i64,
    is_sum: bool,
}

impl Raw {
    /// Both ends are rounded down, which keeps the nesting.
    fn times(&self, line: &Line) -> Option<[i64; 2]> {
        let end_ps = self.offset_ps.checked_add(self.duration_ps).filter(|_| self.duration_ps >= 0)?;
        let time = |ps: i64| {
            line.timestamp_ns
                .checked_add(ps.div_euclid(1000))
                .filter(|time| (1 - TIME_LIMIT..TIME_LIMIT).contains(time))
        };
        Some([time(self.offset_ps)?, time(end_ps)?])
    }
}

pub fn decode<'a>(plane: &Plane<'a>, line: &Line, bytes: &'a [u8]) -> Result<Stretch<'a>> {
    /// Few events are shorter.
    const EVENT_BYTES: usize = 16;
    let mut stretch = Stretch { events: Vec::with_capacity(bytes.len() / EVENT_BYTES), ..Stretch::default() };
    let mut sorts = FxHashMap::default();
    let mut by_metadata = FxHashMap::default();
    let mut block = OpenBlock::default();
    let mut room = limits::most_unpacked(bytes.len() as u64) as usize;
    let (mut stats, mut members) = (Vec::new(), Vec::new());
    for event in Fields::of(bytes).numbered(EVENTS) {
        let mut raw = Raw::default();
        let mut fields = event.fields();
        stats.clear();
        for field in fields.by_ref() {
            match field.number {
                1 => raw.metadata = field.value,
                2 => raw.offset_ps = field.value as i64,
                3 => raw.duration_ps = field.value as i64,
                4 => stats.push(field.bytes),
                5 => raw.is_sum = true,
                _ => {}
            }
        }
        let Some([start, end]) = raw.times(line).filter(|_| fields.is_done() && !raw.is_sum) else {
            *if raw.is_sum { &mut stretch.sum_count } else { &mut stretch.broken_count } += 1;
            continue;
        };

        let known = by_metadata.entry(raw.metadata).or_insert_with(|| Known {
            facts: plane.metadata.get(&raw.metadata).and_then(|metadata| metadata.facts.as_deref()),
            last_sort: None,
        });
        let mut facts = known.facts.copied().unwrap_or_default();
        members.clear();
        for stat in stats.iter().map(|stat| plane.stat_names.decode(stat)) {
            facts.note(stat);
            stat.write(&mut members);
            if members.len() > room {
                return Err(limits::args_expand_too_much());
            }
        }
        room -= members.len();
        let sort = Sort { metadata: raw.metadata, traits: facts.traits };
        let sort = match known.last_sort.filter(|&last| stretch.sorts[last as usize] == sort) {
            Some(last) => last,
            None => *sorts.entry(sort).or_insert_with(|| {
                stretch.sorts.push(sort);
                stretch.sorts.len() as u32 - 1
            }),
        };
        known.last_sort = Some(sort);
        let args =
            if members.is_empty() { Maybe::NONE } else { block.push(|out| write_object(&members, out)) };
        let has_particulars = facts.has_particulars;
        stretch.particulars.extend(has_particulars.then_some(facts.particulars));
        stretch.events.push(Event {
            start,
            end,
            sort,
            args,
            is_instant: raw.duration_ps == 0,
            has_particulars,
        });
    }
    stretch.args = block.seal();
    Ok(stretch)
}

/// Each of `members` has a comma after it.
pub fn write_object(members: &[u8], out: &mut Vec<u8>) {
    out.push(b'{');
    out.extend_from_slice(members);
    json::close(b'}', out);
}
