//! Shortens a path's steps for reading: short neighbours are joined, and repeats are folded.
//!
//! Steps that are too short ever to get a line are summed up as they come, so a few thousand pieces stand for any path.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::result::{Line, NameId, PathTrack, PathTrackId, Reason, Step};
use crate::state::IdVec;

const LONGEST_CYCLE: usize = 12;
/// A step of less than this part of the path is short.
const FINEST_PART: i64 = 2000;

type Tracks = IdVec<PathTrackId, PathTrack>;

/// Takes the steps from the last to the first.
pub struct Folder {
    most_lines: usize,
    short: i64,
    /// Each step by itself, as long as all could have a line.
    few: Option<Vec<(Step, Option<u32>)>>,
    /// From the last to the first.
    pieces: Vec<Piece>,
}

/// One step, or a run of short ones.
#[derive(Default)]
struct Piece {
    start_ns: i64,
    end_ns: i64,
    count: usize,
    longest_ns: i64,
    is_inferred: bool,
    /// The time of each name, with its longest step.
    by_name: FxHashMap<NameId, (i64, Step)>,
    by_reason: [i64; Reason::ALL.len()],
    by_rank: BTreeMap<Option<u32>, i64>,
}

impl Piece {
    #[inline]
    fn add_earlier(&mut self, step: Step, rank: Option<u32>) {
        if self.count == 0 {
            self.end_ns = step.end_ns;
        }
        self.start_ns = step.start_ns;
        self.count += 1;
        self.longest_ns = self.longest_ns.max(step.length());
        self.is_inferred |= step.is_inferred;
        add_time(&mut self.by_name, step.length(), step);
        self.by_reason[step.reason as usize] += step.length();
        *self.by_rank.entry(rank).or_default() += step.length();
    }
}

/// `step` is earlier than those that were added before.
#[inline]
fn add_time(by_name: &mut FxHashMap<NameId, (i64, Step)>, time: i64, step: Step) {
    let (total, longest) = by_name.entry(step.name()).or_insert((0, step));
    *total += time;
    if step.length() > longest.length() {
        *longest = step;
    }
}

impl Folder {
    pub fn new(length: i64, most_lines: usize) -> Folder {
        Folder { most_lines, short: length / FINEST_PART + 1, few: Some(Vec::new()), pieces: Vec::new() }
    }

    #[inline]
    pub fn add_earlier(&mut self, step: Step, rank: Option<u32>) {
        if let Some(few) = &mut self.few {
            few.push((step, rank));
        }
        self.few.take_if(|few| few.len() > self.most_lines);
        let joins = |piece: &&mut Piece| step.length().max(piece.longest_ns) < self.short;
        match self.pieces.last_mut().filter(joins) {
            Some(piece) => piece.add_earlier(step, rank),
            None => self.pieces.push_mut(Piece::default()).add_earlier(step, rank),
        }
    }

    /// What counts as short grows until there are at most `most_lines`.
    pub fn finish(self, tracks: &Tracks) -> Vec<Line> {
        let Folder { most_lines, mut short, few, mut pieces } = self;
        if let Some(few) = few {
            let alone = |&(step, rank): &(Step, Option<u32>)| {
                let mut piece = Piece::default();
                piece.add_earlier(step, rank);
                join(tracks, &[piece])
            };
            return fold_repeats(tracks, &Vec::from_iter(few.iter().rev().filter_map(alone)));
        }
        pieces.reverse();
        loop {
            let runs = pieces.chunk_by(|a, b| a.longest_ns.max(b.longest_ns) < short);
            let lines = fold_repeats(tracks, &Vec::from_iter(runs.filter_map(|run| join(tracks, run))));
            if lines.len() <= most_lines.max(1) {
                return lines;
            }
            short = short.saturating_add(short / 2 + 1);
        }
    }
}

fn rank_of(tracks: &Tracks, step: &Step) -> Option<u32> {
    step.track.get().map(|track| tracks[track].rank)
}

fn join(tracks: &Tracks, pieces: &[Piece]) -> Option<Line> {
    let mut by_name = FxHashMap::default();
    for &(time, step) in pieces.iter().rev().flat_map(|piece| piece.by_name.values()) {
        add_time(&mut by_name, time, step);
    }
    let (_, longest) =
        by_name.into_values().max_by_key(|&(time, step)| (time, step.length(), step.start_ns))?;
    let start_ns = pieces.first()?.start_ns;
    let time_ns = pieces.last()?.end_ns - start_ns;
    let leaves_much =
        |time_of: &dyn Fn(&Piece) -> i64| time_ns - pieces.iter().map(time_of).sum::<i64>() > time_ns / 4;
    Some(Line {
        is_mixed: leaves_much(&|piece| piece.by_reason[longest.reason as usize]),
        has_several_ranks: leaves_much(&|piece| {
            piece.by_rank.get(&rank_of(tracks, &longest)).copied().unwrap_or(0)
        }),
        start_ns,
        time_ns,
        longest,
        steps_each: pieces.iter().map(|piece| piece.count).sum(),
        is_inferred: pieces.iter().any(|piece| piece.is_inferred),
        repeats: 1,
        place_in_cycle: (0, 1),
    })
}

fn fold_repeats(tracks: &Tracks, mut lines: &[Line]) -> Vec<Line> {
    // Runs of short steps count as alike whatever is in them.
    let likeness = |line: &Line| {
        (line.steps_each == 1)
            .then(|| (line.longest.name(), line.longest.track.get().map(|track| tracks[track].part)))
    };
    let mut folded = Vec::new();
    while !lines.is_empty() {
        let repeats_of = |period: usize| {
            lines
                .chunks_exact(period)
                .take_while(|cycle| cycle.iter().map(likeness).eq(lines[..period].iter().map(likeness)))
                .count()
        };
        let cycles = (1..=LONGEST_CYCLE.min(lines.len())).map(|period| (period, repeats_of(period)));
        let (period, repeats) = cycles
            .max_by_key(|&(period, repeats)| (period * (repeats - 1), usize::MAX - period))
            .unwrap_or((1, 1));
        for place in 0..period {
            let alike = || lines[place..period * repeats].iter().step_by(period);
            let time_ns = alike().map(|line| line.time_ns).sum();
            let is_inferred = alike().any(|line| line.is_inferred);
            let longest =
                alike().max_by_key(|line| line.time_ns).map_or(lines[place].longest, |line| line.longest);
            let steps_each = alike().map(|line| line.steps_each).sum::<usize>().div_ceil(repeats);
            folded.push(Line {
                has_several_ranks: alike().any(|line| {
                    line.has_several_ranks || rank_of(tracks, &line.longest) != rank_of(tracks, &longest)
                }),
                is_mixed: alike().any(|line| line.is_mixed || line.longest.reason != longest.reason),
                time_ns,
                is_inferred,
                longest,
                steps_each,
                repeats,
                place_in_cycle: (place, period),
                ..lines[place]
            });
        }
        lines = &lines[period * repeats..];
    }
    folded
}
