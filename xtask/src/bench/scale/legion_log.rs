//! Makes a Legion log of version 1012 longer, by repeating its records with later times and fresh ids.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::gzip_file;
use crate::workshop::contents;

const EVENTS: &str = "creator critical fevent wait_event result precondition pre0 pre1 pre2 pre3 inst_uid src_inst dst_inst external previous next";

#[derive(Clone, Copy, PartialEq)]
enum Shift {
    Time,
    Operation,
    Event,
}

/// An offset, and what is there.
type Place = (usize, Shift);

/// Each field's name, type and size, by the id of its record.
type Layouts<'a> = HashMap<u32, Vec<(&'a str, &'a str, usize)>>;

pub fn repeat(seed: &Path, copies: u64, output: &Path) -> Result<()> {
    let log = contents(seed)?;
    let start = log.windows(2).position(|pair| pair == b"\n\n").context("the preamble has no end")? + 2;
    let layouts = layouts(std::str::from_utf8(&log[..start])?).context("the preamble is not understood")?;
    let (mut timed, places) = timed_records(&log[start..], &layouts).context("a record is not understood")?;
    let times = places.iter().filter(|place| place.1 == Shift::Time).map(|place| word(&timed, place.0));
    let period = times.filter(|&time| time < 1 << 60).max().unwrap_or(0) + 1_000_000;
    let mut out = gzip_file(output)?;
    out.write_all(&log)?;
    for _ in 1..copies {
        for &(at, shift) in &places {
            let step = match shift {
                Shift::Time => period,
                Shift::Operation => 1 << 32,
                // Within the index bits of Realm's events and barriers.
                Shift::Event => 1 << 40,
            };
            let value = word(&timed, at);
            if ![0, u64::MAX].contains(&value) {
                timed[at..at + 8].copy_from_slice(&value.wrapping_add(step).to_le_bytes());
            }
        }
        out.write_all(&timed)?;
    }
    Ok(out.finish().map(drop)?)
}

fn word(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].first_chunk().copied().map_or(0, u64::from_le_bytes)
}

fn layouts(preamble: &str) -> Option<Layouts<'_>> {
    let bodies = preamble.lines().filter_map(|line| line.split_once("{id:")?.1.strip_suffix('}'));
    let layout = bodies.map(|body| {
        let mut items = body.split(", ");
        let id = items.next()?.parse().ok()?;
        let fields = items.map(|item| {
            let [name, kind, size] = Vec::from_iter(item.split(':'))[..] else { return None };
            Some((name, kind, size.parse().unwrap_or(0)))
        });
        Some((id, fields.collect::<Option<_>>()?))
    });
    layout.collect()
}

/// The records that are no descriptions, and where their times and ids are.
fn timed_records(mut rest: &[u8], layouts: &Layouts) -> Option<(Vec<u8>, Vec<Place>)> {
    const REDUCE: u8 = 4;
    let (mut timed, mut places, mut dimensions) = (Vec::new(), Vec::new(), 0);
    while let Some(id) = rest.first_chunk() {
        let (fields, known) = (layouts.get(&u32::from_le_bytes(*id))?, places.len());
        let (mut length, mut previous) = (4, 0);
        for &(name, kind, size) in fields {
            let shift = match name {
                _ if kind == "timestamp_t" => Some(Shift::Time),
                "op_id" | "parent_id" if fields.iter().any(|field| field.0 == "op_id") => {
                    Some(Shift::Operation)
                }
                _ => EVENTS.split(' ').any(|event| event == name).then_some(Shift::Event),
            };
            places.extend(shift.map(|shift| (timed.len() + length, shift)));
            let size = match kind {
                "string" => rest[length..].iter().position(|&byte| byte == 0)? + 1,
                "point" => 8 * dimensions,
                "array" => 16 * dimensions,
                "uuid" => usize::from(previous),
                _ if name == "redop" && previous != REDUCE => 0,
                _ => size,
            };
            previous = rest.get(length).copied().unwrap_or(0);
            dimensions = if name == "max_dim" { previous.into() } else { dimensions };
            length += size;
        }
        let record = rest.split_off(..length)?;
        timed.extend_from_slice(if places.len() > known { record } else { &[] });
    }
    Some((timed, places))
}
