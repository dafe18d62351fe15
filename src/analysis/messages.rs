//! What messages between nodes reveal: clocks that disagree, and a slow network.

use std::collections::BTreeMap;

use crate::Result;
use crate::link::State;
use crate::state::notes::NoteKind;
use crate::state::{Note, Part};
use crate::units::{duration, percent};

const SKEW: NoteKind = NoteKind::notice("clock-skew", "");
const SLOW_MESSAGES: NoteKind = NoteKind::notice("slow-messages", "");

/// There is a warning when `percentage` of all messages take `threshold_ns` or longer.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct LatencyLimit {
    pub threshold_ns: i64,
    pub percentage: f64,
}

/// The messages that seem to have arrived before they were sent.
#[derive(Default)]
struct Skew {
    count: u64,
    sum: i128,
}

impl Skew {
    fn mean(&self) -> i64 {
        (self.sum / i128::from(self.count)) as i64
    }
}

/// By sender.
fn skews(part: &Part) -> BTreeMap<Option<u32>, Skew> {
    let mut skews: BTreeMap<_, Skew> = BTreeMap::new();
    for message in part.tasking.messages.rows().filter(|message| message.sent > message.received) {
        let skew = skews.entry(message.sender.get()).or_default();
        skew.count += 1;
        skew.sum += i128::from(message.sent - message.received);
    }
    skews
}

pub fn check(state: &State, limit: LatencyLimit) -> Result<Vec<Note>> {
    let mut notes = Vec::new();
    let mut total = 0;
    let mut slow = 0;
    let mut longest = 0;
    for part in state.parts() {
        let part = part?;
        let skews = skews(&part);
        let receiver = part.header.processes.first().and_then(|process| process.rank).unwrap_or(0);
        for (sender, skew) in &skews {
            let count = skew.count;
            let sender = sender.map_or("an unknown node".into(), |rank| format!("node {rank}"));
            let message = format!(
                "{count} messages from {sender} reached node {receiver} before they were sent, by {} on average, so times on different nodes are off by about that much",
                duration(skew.mean())
            );
            notes.push(Note { file: Some(part.header.source.clone()), ..SKEW.worded(count, message) });
        }
        total += part.tasking.messages.len() as u64;
        // Without the sender, its clock cannot be allowed for.
        for message in part.tasking.messages.rows().filter(|message| message.sender.is_some()) {
            let latency = (message.received - message.sent)
                .saturating_add(skews.get(&message.sender.get()).map_or(0, Skew::mean));
            slow += u64::from(latency >= limit.threshold_ns);
            longest = longest.max(latency);
        }
    }
    if slow > 0 && 100.0 * slow as f64 >= limit.percentage * total as f64 {
        let share = percent(slow.into(), total.into());
        let threshold = duration(limit.threshold_ns);
        let longest = duration(longest);
        let message = format!(
            "{slow} of {total} messages ({share}) took {threshold} or longer, up to {longest}; the network may have been congested"
        );
        notes.push(SLOW_MESSAGES.worded(slow, message));
    }
    Ok(notes)
}
