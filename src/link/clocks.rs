//! Puts the parts on one clock, as far as their own clocks tell.

use crate::state::notes::NoteKind;
use crate::state::{Header, Notes};

const NO_SHARED_CLOCK: NoteKind = NoteKind::notice(
    "no-shared-clock",
    "files without a wall clock keep their own timestamps, so their order in time is not certain",
);

/// Returns each part's offset, and the Unix time of the run's zero if any part knows it.
pub fn as_recorded(headers: &[&Header], notes: &mut Notes) -> (Vec<i64>, Option<i64>) {
    let clocks = || headers.iter().map(|header| header.clock);
    let wall_zero = clocks().filter_map(|clock| Some(clock.wall?.saturating_add(clock.zero))).min();
    let floating = |header: &&&Header| header.clock.wall.is_none() && !header.clock.aligned;
    let floating_zero = headers.iter().filter(floating).map(|header| header.clock.zero).min().unwrap_or(0);
    if headers.len() > 1 {
        for header in headers.iter().filter(floating) {
            notes.add(&NO_SHARED_CLOCK, || header.source.clone());
        }
    }
    let offsets = clocks().map(|clock| match (clock.wall, wall_zero) {
        _ if clock.aligned => clock.zero.saturating_neg(),
        (Some(wall), Some(wall_zero)) => wall.saturating_sub(wall_zero),
        _ => floating_zero.saturating_neg(),
    });
    (offsets.collect(), wall_zero)
}
