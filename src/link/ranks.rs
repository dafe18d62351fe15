//! Who is who among the files of a run. It reads headers only.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::numbering::{are_apart, number_the_rest, wall_extent};

use crate::state::notes::{MIXED_RUNS, NoteKind, SECOND_COPY};
use crate::state::{Header, Notes, Process, ProcessId, Severity, StoredPart};

const REPEATED_RANK: NoteKind = NoteKind::notice(
    "repeated-rank",
    "several files record the same rank and were read as one run; to compare runs, use `spanwise diff`",
);

const MISSING_NODE: NoteKind =
    NoteKind::notice("missing-node", "the run had more nodes than there are files for");

const MISSING_RANK: NoteKind = NoteKind::notice(
    "missing-rank",
    "the job had more ranks than there are files for, and the others may have been waiting for those",
);

/// Drops each file that joins the processes of other files.
pub fn drop_joined_copies(parts: &mut Vec<StoredPart>, notes: &mut Notes) {
    let apart = parts.iter().filter(|part| part.header.processes.len() == 1);
    let digests: FxHashSet<u64> = apart.filter_map(|part| part.header.processes.first()?.digest).collect();
    parts.retain(|StoredPart { header, .. }| {
        let is_there = |process: &Process| process.digest.is_some_and(|digest| digests.contains(&digest));
        let is_copy = header.processes.len() > 1 && header.processes.iter().all(is_there);
        notes.add_many(&SECOND_COPY, is_copy.into(), || header.source.clone());
        !is_copy
    });
}

/// Gives each process a rank, and notes what does not fit one whole job.
pub fn assign(headers: &mut [&mut Header], notes: &mut Notes) {
    let recorded = recorded_ranks(headers, notes);
    let node_count = headers.iter().filter_map(|header| header.rank_count).max().unwrap_or(0);
    note_missing(&MISSING_NODE, "node", node_count, &recorded, notes);
    let job_sizes = BTreeSet::from_iter(headers.iter().filter_map(|header| header.job_size));
    let job_size = job_sizes.last().copied().unwrap_or(0);
    if job_sizes.len() > 1 {
        notes.add(&MIXED_RUNS, || {
            format!("jobs of {} and of {job_size} ranks", job_sizes.first().unwrap_or(&0))
        });
    }
    let repeats = Vec::from_iter(BTreeSet::from_iter(headers.iter().filter_map(|header| header.repeat)));
    if let Some(pair) = repeats.windows(2).find(|pair| pair[0].series == pair[1].series) {
        notes.add(&MIXED_RUNS, || {
            format!("repeats {} and {} of one recording", pair[0].number, pair[1].number)
        });
    }
    note_other_runs(headers, notes);
    if recorded.is_empty() {
        note_later_recording(headers, notes);
    }
    // Whoever gives one file knows that it is not all.
    let severity = if recorded.len() > 1 { Severity::Notice } else { Severity::Detail };
    note_missing(&NoteKind { severity, ..MISSING_RANK }, "rank", job_size, &recorded, notes);

    number_the_rest(headers, &recorded, job_size);
}

/// The nodes of a task runtime start together, and agree on their number and their version.
fn note_other_runs(headers: &[&mut Header], notes: &mut Notes) {
    /// They pass a barrier within milliseconds. It is a judgement.
    const LARGEST_START_GAP_NS: u64 = 1_000_000_000;
    let mut nodes = headers.iter().filter(|header| header.rank_count.is_some());
    let Some(first) = nodes.next() else { return };
    let host = |header: &Header| header.processes.first().and_then(|process| process.host.clone());
    for other in nodes {
        let start_gap = first.clock.wall.zip(other.clock.wall).map_or(0, |(one, other)| one.abs_diff(other));
        let is_earlier_or_later =
            wall_extent(first).zip(wall_extent(other)).is_some_and(|(one, other)| are_apart(one, other));
        let difference = if first.rank_count != other.rank_count {
            "count different numbers of nodes"
        } else if first.version != other.version {
            "are of different versions"
        } else if start_gap > LARGEST_START_GAP_NS && (is_earlier_or_later || host(first) == host(other)) {
            "began at different times"
        } else {
            continue;
        };
        notes.add(&MIXED_RUNS, || format!("{} and {} {difference}", first.source, other.source));
    }
}

/// Where no ranks are recorded, only their times tell whether processes ran together.
fn note_later_recording(headers: &[&mut Header], notes: &mut Notes) {
    let mut extents = BTreeMap::<_, ([i64; 2], &str)>::new();
    for header in headers.iter().filter(|header| header.processes.len() == 1) {
        let Process { host, pid, .. } = &header.processes[ProcessId::FIRST];
        let Some(([from, to], pid)) = wall_extent(header).zip(*pid) else { return };
        let ([first, last], _) = extents.entry((host, pid)).or_insert(([from, to], &header.source));
        (*first, *last) = (from.min(*first), to.max(*last));
    }
    let mut extents = Vec::from_iter(extents.into_values());
    extents.sort_unstable();
    if extents.len() > 1 && extents.is_sorted_by(|(earlier, _), (later, _)| are_apart(*earlier, *later)) {
        notes.add(&MIXED_RUNS, || format!("{} had ended before {} began", extents[0].1, extents[1].1));
    }
}

fn recorded_ranks(headers: &[&mut Header], notes: &mut Notes) -> BTreeSet<u32> {
    let mut first_files = BTreeMap::new();
    for (file, header) in headers.iter().enumerate() {
        let ranks = BTreeMap::from_iter(
            header.processes.iter().filter_map(|process| Some((process.rank?, process.pid))),
        );
        for (rank, pid) in ranks {
            let (first_file, first_pid) = *first_files.entry(rank).or_insert((file, pid));
            let first = &headers[first_file];
            let is_later_cycle = pid.is_some()
                && pid == first_pid
                && wall_extent(first)
                    .zip(wall_extent(header))
                    .is_some_and(|(one, other)| are_apart(one, other));
            if first_file != file && !is_later_cycle {
                let place = || format!("rank {rank} in {} and {}", first.source, header.source);
                notes.add(&REPEATED_RANK, place);
                notes.add_many(&MIXED_RUNS, (pid != first_pid).into(), place);
            }
        }
    }
    first_files.into_keys().collect()
}

fn note_missing(kind: &NoteKind, word: &str, count: u32, recorded: &BTreeSet<u32>, notes: &mut Notes) {
    let missing_count = count as usize - recorded.range(..count).count();
    notes.add_many(kind, if recorded.is_empty() { 0 } else { missing_count as u64 }, || {
        format!("{word} {} of {count}", (0..count).find(|rank| !recorded.contains(rank)).unwrap_or(0))
    });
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
