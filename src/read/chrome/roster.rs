//! Which pids of a framework's trace are processes. The others are devices, lanes or mistakes, and belong to one of
//! those. A trace is of one process, unless someone has joined several into one file.

use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::{SiteId, Slice, ThreadId};
use super::collect::Trace;
use super::dialect::Dialect;
use super::lines::{Line, NamedLine, named_lines};
use super::metadata::Descriptions;
use super::owners::Owners;
use super::pids::{host_in, pid_number, split_mark};
use crate::json;
use crate::state::{IdVec, Kind};

/// What a pid or a tid has on it.
#[derive(Clone, Copy, Default, PartialEq)]
struct Contents {
    operators: bool,
    calls: bool,
    /// Host spans that are neither of those, nor Python's frames.
    ranges: bool,
    frames: bool,
    device_work: bool,
}

impl Contents {
    fn add(&mut self, other: Contents) {
        self.operators |= other.operators;
        self.calls |= other.calls;
        self.ranges |= other.ranges;
        self.frames |= other.frames;
        self.device_work |= other.device_work;
    }
}

#[derive(Default)]
pub struct Roster<'a> {
    /// Their pids, in order.
    pub processes: Vec<&'a str>,
    pub owners: Owners<'a>,
    pub lines: IdVec<ThreadId, NamedLine>,
    pub device_pids: FxHashSet<&'a str>,
}

impl<'a> Roster<'a> {
    pub fn of(trace: &'a Trace, slices: &[Slice], dialect: Dialect, descriptions: &Descriptions) -> Self {
        let mut lines = named_lines(trace, descriptions);
        let of_thread = contents_of_threads(trace, slices, dialect, &lines);
        let mut of_pid = FxHashMap::<&str, Contents>::default();
        for (thread, &contents) in of_thread.with_ids() {
            of_pid.entry(trace.pid_of(thread)).or_default().add(contents);
        }
        let processes = match dialect {
            Dialect::Xla => hosts(&of_pid, descriptions),
            _ => runners(&of_pid),
        };
        let device_pids: FxHashSet<&str> =
            of_pid.iter().filter(|(_, contents)| contents.device_work).map(|(&pid, _)| pid).collect();
        let is_process = FxHashSet::from_iter(processes.iter().copied());
        for (thread, contents) in of_thread.with_ids() {
            // MTIA draws the host's waits once more on the device.
            let pid = trace.pid_of(thread);
            let has_only_calls = *contents == Contents { calls: true, ..Contents::default() };
            if has_only_calls && device_pids.contains(pid) && !is_process.contains(pid) {
                lines[thread].line = Line::Restatement;
            }
        }
        let owners = Owners::of(trace, slices, dialect, &processes, descriptions);
        Roster { processes, owners, lines, device_pids }
    }
}

fn contents_of_threads(
    trace: &Trace,
    slices: &[Slice],
    dialect: Dialect,
    lines: &IdVec<ThreadId, NamedLine>,
) -> IdVec<ThreadId, Contents> {
    let none = Contents::default();
    let of_sites = trace.sites.items.iter().map(|site| match (dialect.kind(site), &*site.category) {
        (_, "cpu_op" | "Operator") => Contents { operators: true, ..none },
        (_, "python_function") => Contents { frames: true, ..none },
        (Kind::Api, _) => Contents { calls: true, ..none },
        (Kind::Overlay, _) => none,
        (kind, _) if kind.is_device_work() => Contents { device_work: true, ..none },
        _ => Contents { ranges: true, ..none },
    });
    let of_site: IdVec<SiteId, Contents> = of_sites.collect();
    let mut of_thread = IdVec::filled(none, lines.len());
    for slice in slices {
        of_thread[slice.track].add(of_site[slice.label]);
    }
    for (contents, named) in of_thread.iter_mut().zip(lines) {
        if named.line != Line::AsItsCategorySays {
            *contents = Contents { device_work: named.line == Line::DeviceWork, ..none };
        }
    }
    of_thread
}

/// The pids that run operators or call a device. Without any such, lesser signs have to do.
fn runners<'a>(of_pid: &FxHashMap<&'a str, Contents>) -> Vec<&'a str> {
    let signs: [fn(&Contents) -> bool; 3] = [
        |has| has.operators || has.calls && !has.device_work,
        |has| has.calls || has.ranges,
        |has| has.frames,
    ];
    let with =
        |sign: fn(&Contents) -> bool| Vec::from_iter(of_pid.keys().copied().filter(|pid| sign(&of_pid[pid])));
    let mut pids = signs.into_iter().map(with).find(|pids| !pids.is_empty()).unwrap_or_default();
    // PyTorch gives the pid 0 to Python threads that it knows nothing else of.
    if pids.len() > 1 {
        pids.retain(|pid| pid_number(pid) != Some(0) || of_pid[pid].operators || of_pid[pid].ranges);
    }
    pids.sort_by_key(|pid| {
        let (mark, original) = split_mark(pid);
        (mark, json::integer(original.as_bytes()).unwrap_or(i128::MAX), original)
    });
    pids
}

/// For each host, the first pid that has its threads.
fn hosts<'a>(of_pid: &FxHashMap<&'a str, Contents>, descriptions: &Descriptions) -> Vec<&'a str> {
    let mut pids = Vec::from_iter(of_pid.keys().copied().filter(|pid| of_pid[pid].ranges));
    let host = |pid: &str| host_in(&descriptions.pid(pid).name);
    if pids.iter().any(|pid| !host(pid).is_empty()) {
        pids.retain(|pid| !host(pid).is_empty());
    }
    pids.sort_by_key(|&pid| (host(pid), pid_number(pid), pid));
    pids.dedup_by_key(|pid| host(pid));
    pids
}
