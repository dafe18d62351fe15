//! The ranks of the processes in a file that someone joined from several traces. It tells the rank of one of them at
//! most, so the others follow from their marks, from their GPUs, or from their order.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::pids::split_mark;
use super::roster::Roster;
use crate::meaning::look_up;
use crate::state::builder::Builder;
use crate::state::notes::NoteKind;
use crate::state::{GroupId, IdVec, ProcessId, Role};

const GUESSED_RANKS: NoteKind = NoteKind::notice(
    "guessed-ranks",
    "the file joins several processes without saying which rank each is, so their numbers are a guess; `info` shows their \
     pids, and the ranks' own files have the true numbers",
);
const SHARED_DEVICE_IDS: NoteKind = NoteKind::notice(
    "shared-device-ids",
    "some processes of this joined file launch work but have no device, so theirs may have gone to a process whose GPU has \
     the same number; give the ranks' own files",
);

/// What a process has.
#[derive(Clone, Copy, Default)]
pub struct Member {
    pub lowest_device: Option<u32>,
    launches: bool,
    communicates: bool,
}

/// What the file's header says.
#[derive(Clone, Copy)]
pub struct Job {
    pub rank: Option<u32>,
    pub size: Option<u32>,
}

pub fn ranks(
    roster: &Roster,
    job: Job,
    mut members: IdVec<ProcessId, Member>,
    owner_of_group: &IdVec<GroupId, ProcessId>,
    builder: &mut Builder,
) -> IdVec<ProcessId, Option<u32>> {
    add_roles(&mut members, owner_of_group, builder);
    if members.iter().any(|member| member.lowest_device.is_some()) {
        let deprived = members.iter().filter(|member| member.launches && member.lowest_device.is_none());
        builder.notes.add_many(&SHARED_DEVICE_IDS, deprived.count() as u64, String::new);
    }

    let marks: IdVec<ProcessId, Vec<u32>> = roster.processes.iter().map(|pid| numbers_in_mark(pid)).collect();
    if marks.iter().all(|numbers| numbers.len() == 1) && are_distinct(marks.iter()) {
        return marks.iter().map(|numbers| Some(numbers[0])).collect();
    }
    let mut ranks = IdVec::filled(None, members.len());
    if job.rank.is_none() && marks.iter().all(Vec::is_empty) {
        return ranks;
    }

    let takes_part =
        |member: Member| member.lowest_device.is_some() || member.launches || member.communicates;
    let mut order = Vec::from_iter(members.ids().filter(|&process| takes_part(members[process])));
    if order.is_empty() {
        order.extend(members.ids());
    }
    let devices = Vec::from_iter(order.iter().filter_map(|&process| members[process].lowest_device));
    let have_own_devices = devices.len() == order.len() && are_distinct(devices.iter());
    if have_own_devices {
        order.sort_by_key(|&process| members[process].lowest_device);
    } else {
        let positions = roster.owners.positions_in_file();
        order.sort_by_key(|&process| (positions.get(&process), &marks[process]));
    }
    let count = order.len() as u32;
    if !have_own_devices || job.size.is_some_and(|size| size != count) {
        builder.notes.add(&GUESSED_RANKS, String::new);
    }
    let leaves_room = |first: &u32| job.size.is_some_and(|size| first.saturating_add(count) <= size);
    for (rank, process) in (job.rank.filter(leaves_room).unwrap_or(0)..).zip(order) {
        ranks[process] = Some(rank);
    }
    ranks
}

fn add_roles(
    members: &mut IdVec<ProcessId, Member>,
    owner_of_group: &IdVec<GroupId, ProcessId>,
    builder: &Builder,
) {
    let mut roles = FxHashMap::default();
    for span in builder.spans.iter() {
        let role_of_label =
            || look_up(builder.label_name(span.label), builder.label_kind(span.label), "").role;
        let role: Role = *roles.entry(span.label).or_insert_with(role_of_label);
        let member = &mut members[owner_of_group[builder.group_of(span.track)]];
        member.launches |= matches!(role, Role::Launch(_));
        member.communicates |= role.is_communication();
    }
}

/// A pid such as `[TP01-PP00] 4711` has 1 and 0.
fn numbers_in_mark(pid: &str) -> Vec<u32> {
    let (mark, _) = split_mark(pid);
    mark.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

fn are_distinct<T: Ord>(items: impl ExactSizeIterator<Item = T>) -> bool {
    items.len() == BTreeSet::from_iter(items).len()
}
