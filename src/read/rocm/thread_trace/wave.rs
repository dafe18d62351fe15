//! One wave's file. Nearly all of it is rows of small integers, which are read without a JSON tree.

use super::code::Listing;
use super::{Origin, awaits};
use crate::json::{self, Scan, Scanner, Stop};
use crate::state::columnar::Writer;
use crate::state::thread_trace::{Awaits, Instruction, Instructions, StateRun, States, WaveState};
use crate::state::{Maybe, TIME_LIMIT};

#[derive(Default)]
pub struct Recording {
    pub start: i64,
    pub end: i64,
    pub unit: Maybe<u32>,
    pub instructions: Writer<Instructions>,
    pub states: Writer<States>,
    pub awaits: Writer<Awaits>,
}

/// `None` if the file is broken.
pub fn read(text: &[u8], listing: &Listing, origin: Origin) -> Option<Recording> {
    /// Fewer than any instruction takes up, with its share of the rest.
    const BYTES_PER_INSTRUCTION: usize = 24;
    let mut wave = Recording::default();
    let mut times = [None; 2];
    wave.instructions.reserve(text.len() / BYTES_PER_INSTRUCTION);
    let mut member = |scanner: &mut Scanner, key: &[u8]| match key {
        b"begin" | b"end" => {
            integer(scanner).and_then(checked_time).map(|time| times[usize::from(key == b"end")] = Some(time))
        }
        b"cu" => integer(scanner).map(|unit| wave.unit = u32::try_from(unit).ok().into()),
        b"instructions" => rows(scanner, |[time, _, stall, duration, line]| {
            // rocprofv2 has a delay in that place, which is no part of the duration.
            let duration = cycles(duration)?;
            let stall = if origin.is_rocprofv2 { 0 } else { cycles(stall)? };
            let code = listing.rows.get(&line).copied().into();
            wave.instructions.push(Instruction { time: checked_time(time)?, stall, duration, code });
            Ok(())
        }),
        b"timeline" => rows(scanner, |[state, length]| {
            let state = usize::try_from(state)
                .ok()
                .and_then(|code| WaveState::ALL.get(code).copied())
                .unwrap_or_default();
            cycles(length).map(|cycles| wave.states.push(StateRun { state, cycles }))
        }),
        _ => scanner.value().map(drop),
    };
    let document = Scanner::new(text).object(|scanner, key| {
        if key == b"wave" { scanner.object(&mut member) } else { scanner.value().map(drop) }
    });
    (wave.start, wave.end) = document.ok().and(times[0].zip(times[1])).filter(|(start, end)| start <= end)?;
    wave.awaits = awaits::replay(&wave.instructions.code, &listing.effects);
    Some(wave)
}

#[inline(always)]
fn cycles(number: i64) -> Scan<u32> {
    number.max(0).try_into().map_err(|_| Stop::Malformed)
}

#[inline(always)]
fn checked_time(time: i64) -> Scan<i64> {
    if time.unsigned_abs() < TIME_LIMIT as u64 / 8 { Ok(time) } else { Err(Stop::Malformed) }
}

/// Visits the first numbers of each row of a list, which may be null.
#[inline(always)]
fn rows<const N: usize>(scanner: &mut Scanner, mut visit: impl FnMut([i64; N]) -> Scan<()>) -> Scan<()> {
    if scanner.peek()? == b'n' {
        return scanner.value().map(drop);
    }
    scanner.array(
        #[inline(always)]
        |scanner| {
            let mut row = [0; N];
            for (position, cell) in row.iter_mut().enumerate() {
                scanner.expect(if position == 0 { b'[' } else { b',' })?;
                *cell = integer(scanner)?;
            }
            while scanner.peek()? == b',' {
                scanner.at += 1;
                scanner.value()?;
            }
            scanner.expect(b']').and_then(|()| visit(row))
        },
    )
}

#[inline(always)]
fn integer(scanner: &mut Scanner) -> Scan<i64> {
    const MOST_DIGITS: usize = 18;
    let mut number = 0i64;
    let mut at = scanner.at;
    while let Some(digit @ b'0'..=b'9') = scanner.text.get(at) {
        number = number.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
        at += 1;
    }
    if (1..=MOST_DIGITS).contains(&(at - scanner.at)) && matches!(scanner.text.get(at), Some(b',' | b']')) {
        scanner.at = at;
        return Ok(number);
    }
    any_integer(scanner)
}

#[inline(never)]
fn any_integer(scanner: &mut Scanner) -> Scan<i64> {
    json::integer(scanner.value()?).and_then(|number| number.try_into().ok()).ok_or(Stop::Malformed)
}
