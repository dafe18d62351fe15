//! Describes the processes of a trace, and the groups of tracks that belong to them.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::batch::number_of;
use super::collect::Trace;
use super::dialect::Dialect;
use super::joined::{self, Job, Member};
use super::metadata::{Description, Descriptions};
use super::pids::pid_number;
use super::roster::Roster;
use crate::json::{self, Fields};
use crate::state::builder::Builder;
use crate::state::export::GroupOrigin;
use crate::state::{GroupId, IdVec, Kind, Membership, Process, ProcessId};

/// What the tracks of one group have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GroupKey<'a> {
    pub owner: ProcessId,
    /// Empty for a device that has several pids.
    pub pid: &'a str,
    pub device: Option<u32>,
}

pub struct Groups<'a, 'b> {
    pub trace: &'a Trace,
    pub descriptions: &'b Descriptions<'a>,
    pub known: &'b FxHashMap<GroupKey<'a>, GroupId>,
}

impl<'a> Groups<'a, '_> {
    fn in_order(&self) -> impl Iterator<Item = (i64, GroupKey<'a>, GroupId)> {
        let mut groups = Vec::from_iter(self.known.iter().map(|(&key, &group)| (key, group)));
        groups.sort_by_key(|(key, _)| (pid_order(key.pid), key.pid, key.device, key.owner));
        (0..).zip(groups).map(|(position, (key, group))| (position, key, group))
    }

    /// For a trace in which every pid is a process, or in MXNet's case, none.
    pub fn describe_by_pid(&self, dialect: Dialect, builder: &mut Builder) {
        let mut restored = FxHashMap::default();
        for (position, GroupKey { pid, .. }, group) in self.in_order() {
            let described = self.descriptions.pid(pid);
            if let Some(Ok(origin)) = described.origin.map(serde_json::from_slice::<GroupOrigin>) {
                let process =
                    *restored.entry(origin.process_number).or_insert_with(|| builder.process(origin.process));
                builder.describe_group(group, process, &origin.name, origin.device, position);
                continue;
            }
            let is_process = dialect != Dialect::Mxnet;
            let process = Process {
                name: described.name.clone(),
                pid: number_of(pid.as_bytes()),
                ..Process::default()
            };
            let process = if is_process { builder.process(process) } else { ProcessId::FIRST };
            let name = group_name(pid, described, is_process);
            builder.describe_group(group, process, &name, None, described.order.unwrap_or(position));
        }
        if builder.header.processes.is_empty() && !self.known.is_empty() {
            builder.process(Process { name: "MXNet".into(), ..Process::default() });
        }
    }

    pub fn describe_by_roster(&self, roster: &Roster, builder: &mut Builder) {
        if self.known.is_empty() {
            return;
        }
        for &pid in &roster.processes {
            let name = self.descriptions.pid(pid).name.clone();
            builder.process(Process { name, pid: pid_number(pid), ..Process::default() });
        }
        if roster.processes.is_empty() {
            builder.process(Process::default());
        }
        let mut owner_of_group = IdVec::<GroupId, ProcessId>::zeroed(self.known.len());
        for (position, GroupKey { owner, pid, device }, group) in self.in_order() {
            let described = self.descriptions.pid(pid);
            let is_process = device.is_none() && roster.processes.get(owner.index()) == Some(&pid);
            let name = match device {
                Some(device) if pid.is_empty() || pid_number(pid).is_some() => format!("GPU {device}"),
                _ => group_name(pid, described, is_process),
            };
            let order = if is_process { -1 } else { described.order.unwrap_or(position) };
            builder.describe_group(group, owner, &name, device, order);
            owner_of_group[group] = owner;
        }
        self.describe_job(roster, &owner_of_group, builder);
        add_digests(&owner_of_group, builder);
    }

    /// From PyTorch's `distributedInfo`.
    fn describe_job(
        &self,
        roster: &Roster,
        owner_of_group: &IdVec<GroupId, ProcessId>,
        builder: &mut Builder,
    ) {
        let info = Fields::of(self.trace.key("distributedInfo").unwrap_or_default());
        let count = |key| info.number(key).and_then(|number| u32::try_from(number).ok());
        let job = Job { rank: count("rank"), size: count("world_size") };
        let is_joined = roster.processes.len() > 1;
        let ranks = if is_joined {
            joined::ranks(roster, job, self.members(roster), owner_of_group, builder).into_vec()
        } else {
            vec![job.rank]
        };
        let header = &mut builder.header;
        header.job_size = job.size;
        header.may_be_joined = is_joined;
        let groups = info.objects("pg_config");
        for (process, rank) in header.processes.iter_mut().zip(ranks) {
            process.rank = rank;
            process.memberships = groups.iter().filter_map(|group| membership(group, rank?)).collect();
        }
    }

    fn members(&self, roster: &Roster) -> IdVec<ProcessId, Member> {
        let mut members = IdVec::filled(Member::default(), roster.processes.len());
        for key in self.known.keys() {
            let lowest = &mut members[key.owner].lowest_device;
            *lowest = lowest.iter().copied().chain(key.device).min();
        }
        members
    }
}

fn membership(group: &Fields, rank: u32) -> Option<Membership> {
    let ranks = json::elements(group.raw("ranks"));
    // Some releases leave the list empty for a group of all.
    let place = if ranks.is_empty() {
        rank as usize
    } else {
        ranks.iter().position(|&other| number_of(other) == Some(rank))?
    };
    Some(Membership {
        communicator: group.text("pg_name").into(),
        member_count: group.number("pg_size").unwrap_or(ranks.len() as i64).try_into().ok()?,
        place: place as u32,
        has_workers: group.text("backend_config").contains("gloo"),
    })
}

fn add_digests(owner_of_group: &IdVec<GroupId, ProcessId>, builder: &mut Builder) {
    let mut sums = IdVec::<ProcessId, [u64; 2]>::zeroed(builder.header.processes.len());
    for span in builder.spans.iter().filter(|span| builder.label_kind(span.label) != Kind::Overlay) {
        let [count, time] = &mut sums[owner_of_group[builder.group_of(span.track)]];
        *count += 1;
        *time = time.wrapping_add(span.end.abs_diff(span.start));
    }
    for (process, [count, time]) in builder.header.processes.iter_mut().zip(sums) {
        let pid = process.pid.unwrap_or(0) as u64;
        process.digest = Some(xxh3_64(bytemuck::bytes_of(&[pid, count, time])));
    }
}

fn pid_order(pid: &str) -> i128 {
    json::integer(pid.as_bytes()).unwrap_or(i128::MAX)
}

fn group_name(pid: &str, described: &Description, is_process: bool) -> String {
    let Description { name, labels, .. } = described;
    let is_number = json::integer(pid.as_bytes()).is_some();
    let name = match name.as_str() {
        "" if is_number => format!("process {pid}"),
        "" if pid.is_empty() => "process".into(),
        "" => pid.into(),
        _ if is_process && is_number => format!("{name} (pid {pid})"),
        _ => name.clone(),
    };
    if labels.is_empty() { name } else { format!("{name}: {labels}") }
}
