//! Gives each process a rank. It reads headers only.

use std::collections::{BTreeMap, BTreeSet};

use crate::state::notes::NoteKind;
use crate::state::{Header, Notes};

const REPEATED_RANK: NoteKind = NoteKind::notice(
    "repeated-rank",
    "several files record the same rank and were read as one run; to compare runs, use `spanwise diff`",
);

const MISSING_RANK: NoteKind =
    NoteKind::notice("missing-node", "the run had more nodes than there are files for");

/// Processes without a recorded rank take the lowest free ones, in the order given.
pub fn assign(headers: &mut [&mut Header], notes: &mut Notes) {
    let mut recorded_by = BTreeMap::new();
    for (part, header) in headers.iter().enumerate() {
        let ranks: BTreeSet<u32> = header.processes.iter().filter_map(|process| process.rank).collect();
        for rank in ranks {
            let first = &headers[*recorded_by.entry(rank).or_insert(part)];
            if recorded_by[&rank] != part {
                notes
                    .add(&REPEATED_RANK, || format!("rank {rank} in {} and {}", first.source, header.source));
            }
        }
    }
    let rank_count = headers.iter().filter_map(|header| header.rank_count).max().unwrap_or(0);
    let mut missing = (0..rank_count).filter(|rank| !recorded_by.contains_key(rank));
    let missing_count = rank_count as usize - recorded_by.range(..rank_count).count();
    notes.add_many(&MISSING_RANK, missing_count as u64, || {
        format!("node {} of {rank_count}", missing.next().unwrap_or(0))
    });
    let mut free = (0..).filter(|rank| !recorded_by.contains_key(rank));
    for process in headers.iter_mut().flat_map(|header| header.processes.iter_mut()) {
        process.is_numbered = process.rank.is_none();
        process.rank = process.rank.or_else(|| free.next());
    }
}

/// Orders `rank2` before `rank10`.
pub fn natural_key(name: &str) -> Vec<(usize, &[u8])> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| match run[0] {
        b'0'..=b'9' => {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            // Between the bytes that sort before digits and those that sort after them.
            ((usize::from(b'0') << 16) + digits.len(), digits)
        }
        other => (usize::from(other) << 16, run),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = ["rank10.json", "rank2.json", "rank.json", "rank02a.json", "rankx.json"];
        names.sort_by_key(|name| natural_key(name));
        assert_eq!(names, ["rank.json", "rank2.json", "rank02a.json", "rank10.json", "rankx.json"]);
    }
}
