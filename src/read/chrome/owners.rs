//! Whose devices are whose, in a file that holds several processes. A device belongs to the process that launches on it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::{SiteId, Slice, ThreadId};
use super::collect::Trace;
use super::dialect::Dialect;
use super::metadata::Descriptions;
use super::pids::{host_in, pid_number, split_mark};
use crate::state::{IdVec, Kind, ProcessId};

/// The first process owns whatever is not listed.
#[derive(Default)]
pub struct Owners<'a> {
    of_pid: FxHashMap<&'a str, ProcessId>,
    of_thread: IdVec<ThreadId, ProcessId>,
    /// If one trace follows the other in the file: the first slice of each. Then each may have a GPU 0 of its own.
    blocks: Vec<(usize, ProcessId)>,
}

/// A call, or a piece of device work, that has a correlation id.
struct Correlated<'a> {
    position: usize,
    pid: &'a str,
    id: i64,
    start: i64,
}

impl<'a> Owners<'a> {
    pub fn of(
        trace: &'a Trace,
        slices: &[Slice],
        dialect: Dialect,
        processes: &[&'a str],
        descriptions: &Descriptions,
    ) -> Self {
        let mut owners = Owners::default();
        if processes.len() < 2 {
            return owners;
        }
        let numbered = || processes.iter().enumerate().map(|(index, &pid)| (pid, ProcessId::new(index)));
        owners.of_pid = numbered().collect();
        let mark_of = |pid: &'a str| match split_mark(pid) {
            _ if dialect == Dialect::Xla => host_in(&descriptions.pid(pid).name),
            (mark, _) => mark,
        };
        let by_mark: FxHashMap<&str, ProcessId> = numbered().map(|(pid, id)| (mark_of(pid), id)).collect();
        if by_mark.len() == processes.len() {
            for pid in trace.threads.items.iter().map(|thread| &*thread.pid) {
                if let Some(&owner) = by_mark.get(mark_of(pid)) {
                    owners.of_pid.insert(pid, owner);
                }
            }
        } else {
            owners.follow_launches(trace, slices, dialect);
        }
        owners.of_thread = trace.threads.items.iter().map(|thread| owners.of_pid(&thread.pid)).collect();
        owners
    }

    pub fn of_pid(&self, pid: &str) -> ProcessId {
        self.of_pid.get(pid).copied().unwrap_or_default()
    }

    #[inline]
    pub fn of_thread(&self, thread: ThreadId) -> ProcessId {
        self.of_thread.get(thread).copied().unwrap_or_default()
    }

    #[inline]
    pub fn of_slice(&self, position: usize, thread: ThreadId) -> ProcessId {
        if self.blocks.is_empty() {
            return self.of_thread(thread);
        }
        let (_, owner) =
            self.blocks[self.blocks.partition_point(|&(first, _)| first <= position).saturating_sub(1)];
        owner
    }

    /// Empty unless one trace follows the other in the file.
    pub fn positions_in_file(&self) -> FxHashMap<ProcessId, usize> {
        self.blocks.iter().enumerate().rev().map(|(position, &(_, owner))| (owner, position)).collect()
    }

    fn follow_launches(&mut self, trace: &'a Trace, slices: &[Slice], dialect: Dialect) {
        let kinds: IdVec<_, Kind> = trace.sites.items.iter().map(|site| dialect.kind(site)).collect();
        let correlated = |is_wanted: fn(Kind) -> bool| {
            let rows = trace.correlations.iter().map(|row| (row, slices[row.span.index()]));
            Vec::from_iter(rows.filter(|(_, slice)| is_wanted(kinds[slice.label])).map(|(row, slice)| {
                Correlated {
                    position: row.span.index(),
                    pid: trace.pid_of(slice.track),
                    id: row.id,
                    start: slice.start,
                }
            }))
        };
        let calls = correlated(|kind| kind == Kind::Api);
        let work = correlated(Kind::is_device_work);
        self.blocks = self.stretches_of_host_work(trace, slices, &kinds);
        let is_one_each = self.blocks.len() == self.of_pid.len();
        if !is_one_each || !self.blocks_fit(slices, &calls, &work) {
            self.blocks = Vec::new();
        }
        self.vote(&calls, &work);
    }

    /// Each place in the file at which another process's host slices begin.
    fn stretches_of_host_work(
        &self,
        trace: &Trace,
        slices: &[Slice],
        kinds: &IdVec<SiteId, Kind>,
    ) -> Vec<(usize, ProcessId)> {
        let process_of_thread: IdVec<ThreadId, Option<ProcessId>> =
            trace.threads.items.iter().map(|thread| self.of_pid.get(&*thread.pid).copied()).collect();
        let mut stretches = Vec::new();
        for (position, slice) in slices.iter().enumerate() {
            let kind = kinds[slice.label];
            if let Some(process) = process_of_thread[slice.track]
                && !kind.is_device_work()
                && kind != Kind::Overlay
                && stretches.last().is_none_or(|&(_, previous)| previous != process)
            {
                stretches.push((position, process));
            }
        }
        stretches
    }

    /// Whether each process that has calls finds work with their ids in its own block.
    fn blocks_fit(&self, slices: &[Slice], calls: &[Correlated], work: &[Correlated]) -> bool {
        let key = |row: &Correlated| (self.of_slice(row.position, slices[row.position].track), row.id);
        let done: FxHashSet<_> = work.iter().map(key).collect();
        let callers: FxHashSet<ProcessId> = calls.iter().map(key).map(|(process, _)| process).collect();
        let served: FxHashSet<ProcessId> =
            calls.iter().map(key).filter(|call| done.contains(call)).map(|(process, _)| process).collect();
        served == callers
    }

    /// Gives each device to the process whose calls explain most of its work. Ranks of one program use the same ids, so
    /// in a tie it goes to one that has no device yet, and then to the one whose launches it follows soonest.
    fn vote(&mut self, calls: &[Correlated], work: &[Correlated<'a>]) {
        /// So much of a device's work is enough to tell.
        const SAMPLE: usize = 256;
        let mut by_id = FxHashMap::<i64, Vec<(ProcessId, i64)>>::default();
        for call in calls {
            by_id.entry(call.id).or_default().push((self.of_pid(call.pid), call.start));
        }
        let mut by_device = BTreeMap::<_, Vec<&Correlated>>::new();
        for row in work {
            by_device.entry((pid_number(row.pid), row.pid)).or_default().push(row);
        }
        let mut has_device = FxHashSet::default();
        for ((_, pid), work) in by_device {
            let mut latencies = BTreeMap::<ProcessId, Vec<i64>>::new();
            for row in work.iter().step_by(work.len().div_ceil(SAMPLE)) {
                for &(process, launched) in by_id.get(&row.id).into_iter().flatten().take(SAMPLE) {
                    if launched <= row.start {
                        latencies.entry(process).or_default().push(row.start - launched);
                    }
                }
            }
            let claim = |(process, latencies): &(ProcessId, Vec<i64>)| {
                (Reverse(latencies.len()), has_device.contains(process), latencies.iter().copied().min())
            };
            if let Some((owner, _)) = latencies.into_iter().min_by_key(claim) {
                has_device.insert(owner);
                self.of_pid.entry(pid).or_insert(owner);
            }
        }
    }
}
