//! One process's share of converting a run. The processes never talk: each works out the same division.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::PathBuf;
use std::str::FromStr;

use super::loader::Loader;
use super::side_by_side::side_by_side;
use crate::link::notes_of;
use crate::read::{self, Unit};
use crate::state::{Note, Notes};
use crate::{Error, Result};

/// Where launchers put a process's number and the count of all. An MPI launcher comes before Slurm, because
/// its processes inherit the variables of the batch job that it runs in.
const LAUNCHERS: [[&str; 2]; 6] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"],
    ["FLUX_TASK_RANK", "FLUX_JOB_SIZE"],
    ["SLURM_PROCID", "SLURM_NTASKS"],
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

/// `I/N`, or `auto` for what the launcher says.
impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let of = |index: &str, count: &str| {
            let index = index.trim().parse().ok()?;
            let count = count.trim().parse().ok()?;
            (index < count).then_some(Shard { index, count })
        };
        if text != "auto" {
            let shard = text.split_once('/').and_then(|(index, count)| of(index, count));
            return shard.ok_or("expected `auto`, or I/N with I from 0 to N - 1, such as 0/4".into());
        }
        let found = LAUNCHERS.iter().find_map(|names| Some((names, std::env::var(names[0]).ok()?)));
        let ([index_name, count_name], index) =
            found.ok_or("no launcher started this process; run it under mpirun or srun, or give I/N")?;
        of(&index, &std::env::var(count_name).unwrap_or_default())
            .ok_or(format!("{index_name} and {count_name} give no number and count; give I/N"))
    }
}

impl Shard {
    /// The positions that fall to this shard, when each size, from the largest, goes to the shard with the least.
    fn share(self, sizes: &[u64]) -> Vec<usize> {
        let mut order: Vec<usize> = (0..sizes.len()).collect();
        order.sort_by_key(|&position| Reverse(sizes[position]));
        let mut loads: BinaryHeap<_> =
            (0..self.count).take(sizes.len()).map(|index| Reverse((0, index))).collect();
        order.retain(|&position| {
            loads.peek_mut().is_some_and(|mut least| {
                let Reverse((load, index)) = &mut *least;
                *load += sizes[position];
                *index == self.index
            })
        });
        order
    }
}

/// What a shard did.
#[derive(Default)]
pub struct Share {
    pub converted: usize,
    /// Cached before, or snapshots already.
    pub ready: usize,
    /// In all shards.
    pub total: usize,
    pub notes: Vec<Note>,
}

impl Loader {
    /// Puts a shard's share of a run into the cache. A file that fails does not stop the others.
    pub fn convert_share(&self, paths: &[PathBuf], shard: Shard) -> Result<Share> {
        let cache =
            self.0.cache.as_ref().ok_or_else(|| Error::usage("--shard fills the cache, so it needs one"))?;
        let mut of_folder = Notes::default();
        let units = read::find(paths, self.0.dispatch, &mut of_folder)?;
        if let Some(stream) = units.iter().find(|unit| unit.is_stream()) {
            return Err(
                Error::usage("--shard needs files, since a stream is not cached").in_file(&stream.path)
            );
        }
        let stamps = units.iter().map(|unit| self.stamp(unit)).collect::<Result<Vec<_>>>()?;
        // What the other shards write is in use too.
        for stamp in &stamps {
            self.use_entry(&cache.entry_path(stamp));
        }
        let sizes: Vec<u64> = stamps.iter().map(|stamp| stamp.size()).collect();
        let own: Vec<_> = shard.share(&sizes).into_iter().map(|position| &units[position]).collect();
        let convert = |unit: &&Unit| match self.load(unit, false) {
            Err(error) if unit.was_found && error.is_unrecognised() => Ok(None),
            Ok(loaded) if loaded.was_parsed && loaded.entry.is_none() => {
                Err(Error::new("it was read, but could not be cached").in_file(&unit.path).help(
                    "check that the file is finished, and that every node can write to SPANWISE_CACHE_DIR",
                ))
            }
            loaded => loaded.map(|loaded| {
                let notes = notes_of(loaded.parts.iter().map(|part| &part.header));
                Some((loaded.was_parsed, notes))
            }),
        };
        // Every shard finds the same, and one says so.
        let notes = if shard.index == 0 { of_folder.into_vec() } else { Vec::new() };
        let mut share = Share { total: units.len(), notes, ..Share::default() };
        for outcome in side_by_side(&own, |unit| &unit.path, convert) {
            let Some((was_parsed, notes)) = outcome? else { continue };
            *if was_parsed { &mut share.converted } else { &mut share.ready } += 1;
            share.notes.extend(notes);
        }
        Ok(share)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn shares_cover_each_file_once_and_are_balanced(sizes in prop::collection::vec(0..1000u64, 0..40), count in 1..9u32) {
            let shares: Vec<Vec<usize>> = (0..count).map(|index| Shard { index, count }.share(&sizes)).collect();
            let mut all = shares.concat();
            all.sort();
            prop_assert!(all.into_iter().eq(0..sizes.len()));
            let loads = || shares.iter().map(|share| share.iter().map(|&position| sizes[position]).sum::<u64>());
            prop_assert!(loads().max().unwrap() - loads().min().unwrap() <= sizes.iter().copied().max().unwrap_or(0));
        }
    }
}
