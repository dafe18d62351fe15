//! Whether the profiles in a folder are the ranks of one run, or repeats of a program. It reads names and headers only.

use std::collections::{BTreeMap, BTreeSet};

use super::numbering::{are_apart, wall_extent};
use crate::state::Header;

const WORDS_FOR_RANKS: [&str; 9] =
    ["rank", "node", "host", "worker", "gpu", "device", "proc", "process", "stage"];
const WORDS_FOR_REPEATS: [&str; 6] = ["run", "repeat", "rep", "trial", "attempt", "try"];

/// A clock that reads more than this at the start is the machine's, and did not begin with the program.
const LEAST_UPTIME_NS: i64 = 100_000_000_000;

/// A file of the folder, or a folder in it.
pub struct Member {
    pub name: String,
    pub headers: Vec<Header>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contents {
    OneRun,
    Repeats,
    /// They ran one after another, as repeats do, but also the programs of a script, or the captures of one process.
    Successive,
    Unclear,
}

/// The stem and the number of a name such as `run-2.spw`, which is how `record` numbers its runs.
pub fn numbered_snapshot(name: &str) -> Option<(&str, u32)> {
    let (stem, number) = name[..name.rfind(".spw")?].rsplit_once('-')?;
    Some((stem, number.parse().ok()?))
}

/// The words that are followed by a number which is not the same in all names.
fn counted_words(names: &[&str]) -> Vec<String> {
    let mut numbers = BTreeMap::<String, BTreeSet<&[u8]>>::new();
    for name in names {
        let pieces = name.as_bytes().chunk_by(|a, b| {
            a.is_ascii_digit() && b.is_ascii_digit() || a.is_ascii_alphabetic() && b.is_ascii_alphabetic()
        });
        let pieces = Vec::from_iter(pieces.filter(|piece| piece[0].is_ascii_alphanumeric()));
        for pair in pieces.windows(2).filter(|pair| pair[1][0].is_ascii_digit()) {
            numbers.entry(String::from_utf8_lossy(pair[0]).to_lowercase()).or_default().insert(pair[1]);
        }
    }
    numbers.into_iter().filter(|(_, numbers)| numbers.len() > 1).map(|(word, _)| word).collect()
}

pub fn contents(members: &[Member]) -> Contents {
    let names = Vec::from_iter(members.iter().map(|member| &*member.name));
    let words = counted_words(&names);
    let counts = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    let turns = |member: &Member| {
        BTreeSet::from_iter(member.headers.iter().filter_map(|header| Some(header.repeat?.number)))
    };
    let are_numbered_runs = names.iter().all(|name| {
        numbered_snapshot(name)
            .zip(numbered_snapshot(names[0]))
            .is_some_and(|(own, first)| own.0 == first.0 && own.1 > 0)
    });
    let names_ranks = counts(&WORDS_FOR_RANKS);
    let names_repeats = counts(&WORDS_FOR_REPEATS)
        || are_numbered_runs && !names_ranks
        || BTreeSet::from_iter(members.iter().flat_map(turns)).len() > 1;
    if members.len() < 2 {
        return Contents::OneRun;
    }
    if names_ranks && names_repeats || members.iter().any(|member| turns(member).len() > 1) {
        return Contents::Unclear;
    }
    by_ranks(members, names_repeats).unwrap_or_else(|| match (names_ranks, names_repeats) {
        // `gpu_1` and `gpu_2` may as well be two tries on a GPU.
        (true, _) if !counts(&["rank"]) && follow_each_other(&wall_extents(members)) => Contents::Unclear,
        (true, _) => Contents::OneRun,
        (_, true) => Contents::Repeats,
        _ => by_times(members),
    })
}

/// By the members that have one rank: its pid there, and when it was recorded.
type Holders = BTreeMap<usize, (Option<i64>, Option<[i64; 2]>)>;

/// `None` if fewer than two record any rank.
fn by_ranks(members: &[Member], names_repeats: bool) -> Option<Contents> {
    let mut holders = BTreeMap::<u32, Holders>::new();
    for (position, member) in members.iter().enumerate() {
        for header in &member.headers {
            for (rank, process) in
                header.processes.iter().filter_map(|process| Some((process.rank?, process)))
            {
                holders.entry(rank).or_default().insert(position, (process.pid, wall_extent(header)));
            }
        }
    }
    let ranked = BTreeSet::from_iter(holders.values().flat_map(BTreeMap::keys));
    if ranked.len() < 2 {
        return None;
    }
    // A profiler may write a file for each of its cycles in one process.
    let is_one_process = |files: &Holders| {
        let (pids, times): (BTreeSet<_>, Vec<_>) = files.values().copied().unzip();
        files.len() == 1
            || !names_repeats && pids.len() == 1 && !pids.contains(&None) && follow_each_other(&times)
    };
    Some(if holders.values().all(is_one_process) {
        if holders.len() == 1 { Contents::Successive } else { Contents::OneRun }
    } else if holders.values().all(|files| files.len() == members.len()) {
        Contents::Repeats
    } else {
        Contents::Unclear
    })
}

fn wall_extents(members: &[Member]) -> Vec<Option<[i64; 2]>> {
    members.iter().map(|member| wall_extent(member.headers.first()?)).collect()
}

fn follow_each_other(times: &[Option<[i64; 2]>]) -> bool {
    let Some(mut times) = times.iter().copied().collect::<Option<Vec<_>>>() else { return false };
    times.sort_unstable();
    times.windows(2).all(|pair| are_apart(pair[0], pair[1]))
}

fn by_times(members: &[Member]) -> Contents {
    let extent = |member: &Member| {
        let of_header = |header: &Header| {
            wall_extent(header).or(header.extent.filter(|&[first, _]| first > LEAST_UPTIME_NS))
        };
        member
            .headers
            .iter()
            .filter_map(of_header)
            .reduce(|one, other| [one[0].min(other[0]), one[1].max(other[1])])
    };
    let times = Vec::from_iter(members.iter().map(extent));
    let processes = || members.iter().filter_map(|member| member.headers.first()?.processes.first());
    let identities = BTreeSet::from_iter(processes().map(|process| (&process.host, process.pid)));
    let host_count = BTreeSet::from_iter(processes().map(|process| &process.host)).len();
    let shared =
        times.iter().flatten().copied().reduce(|one, other| [one[0].max(other[0]), one[1].min(other[1])]);
    let run_at_once = !times.contains(&None) && shared.is_some_and(|[from, to]| from <= to);
    match follow_each_other(&times) {
        true if identities.len() == 1 && processes().all(|process| process.pid.is_some()) => {
            Contents::Successive
        }
        true if identities.len() == members.len() && host_count == 1 => Contents::Successive,
        false if identities.len() == members.len() && run_at_once => Contents::OneRun,
        _ => Contents::Unclear,
    }
}
