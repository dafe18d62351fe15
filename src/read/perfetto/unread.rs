//! The packets that hold no track events. They are counted by the field that they have instead.

use std::collections::BTreeMap;

use crate::state::Notes;
use crate::state::notes::{NoteKind, unread_tables};
use crate::{Error, Result};

const ABOUT_THE_RECORDING: NoteKind =
    NoteKind::detail("other-record", "packets about the recording itself were skipped");

/// Who wrote a packet and when. Any packet may have these.
const ENVELOPE: [u32; 10] = [3, 8, 10, 13, 41, 42, 58, 79, 87, 98];

/// The configuration and statistics of the recording, and what is known of the system and its processes.
#[rustfmt::skip]
const HOUSEKEEPING: [u32; 28] = [
    2, 4, 5, 33, 34, 35, 36, 45, 46, 47, 48, 51, 61, 64, 67, 69, 70, 72, 78, 82, 89, 90, 107, 109, 113, 124, 126, 128,
];

fn title(field: u32) -> Option<&'static str> {
    Some(match field {
        1 => "ftrace events",
        7 => "system statistics",
        9 => "process statistics",
        37 => "heap profiles",
        39 => "logs",
        52 => "GPU counters",
        53 => "GPU render stages",
        54 | 66 | 135 => "samples of stacks",
        _ => return None,
    })
}

/// Whether a field shows that its message is a packet.
pub fn is_telling(field: u32) -> bool {
    [6, 10, 11, 33, 36, 44, 50, 60, 133].contains(&field)
        || field != 7 && field != 9 && title(field).is_some()
}

#[derive(Default)]
pub struct Unread(BTreeMap<u32, u64>);

impl Unread {
    pub fn is_payload(field: u32) -> bool {
        !ENVELOPE.contains(&field)
    }

    pub fn add(&mut self, field: u32) {
        *self.0.entry(field).or_default() += 1;
    }

    /// A trace that has only what is not read is refused, rather than shown as an empty run.
    pub fn report(self, has_events: bool, notes: &mut Notes) -> Result<()> {
        let mut timed = Vec::new();
        for (field, count) in self.0 {
            match title(field) {
                _ if HOUSEKEEPING.contains(&field) => {
                    notes.add_many(&ABOUT_THE_RECORDING, count, String::new)
                }
                Some(title) => timed.push((title.into(), count)),
                None => timed.push((format!("packets with the field {field}"), count)),
            }
        }
        if let Some((first, _)) = timed.first().filter(|_| !has_events) {
            return Err(Error::new(format!(
                "this Perfetto trace holds no track events, but {first}, which are not read"
            ))
            .help("record the data source `track_event`, or open the trace in Perfetto"));
        }
        if let Some(note) = unread_tables(&timed) {
            notes.push(note);
        }
        Ok(())
    }
}
