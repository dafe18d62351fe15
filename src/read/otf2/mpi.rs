//! MPI's records as endpoints: messages, requests and collectives, with their communicators.

use rustc_hash::FxHashMap;

use super::definitions::{Definitions, Group};
use super::records::Cursor;
use crate::meaning::look_up;
use crate::state::builder::Builder;
use crate::state::endpoints::{Action, Endpoint};
use crate::state::notes::NoteKind;
use crate::state::{Flags, IdVec, Kind, LabelId, Membership, ProcessId, Role, SpanId, StringId};
use crate::thresholds::SHORTEST_WAIT_NS;

const NEVER_COMPLETED: NoteKind = NoteKind::notice(
    "unmatched-messages",
    "the trace does not say when these receives completed or who sent their messages, so it is unknown what the waits were for",
);

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Send,
    Receive,
    Join,
    /// A receive or a collective is asked for. The rest of it is told when it completes.
    Posted,
    SendCompleted,
    Cancelled,
}

#[derive(Clone, Copy)]
pub struct Record {
    /// The call that it lies in.
    pub span: SpanId,
    pub step: Step,
    pub communicator: u32,
    /// The peer or the root, by its place in the communicator.
    pub peer: u32,
    /// For a collective, its operation.
    pub tag: u32,
    pub sent: u64,
    pub received: u64,
    pub request: Option<u64>,
}

impl Record {
    /// `None` for an event that is none of MPI's. The communicator is still the location's own id.
    pub fn of(event: u8, mut body: Cursor) -> Option<Record> {
        let step = match event {
            14 | 15 => Step::Send,
            18 | 19 => Step::Receive,
            23 | 86 => Step::Join,
            17 | 85 => Step::Posted,
            16 => Step::SendCompleted,
            21 => Step::Cancelled,
            _ => return None,
        };
        let span = SpanId::FIRST;
        let mut record =
            Record { span, step, communicator: 0, peer: 0, tag: 0, sent: 0, received: 0, request: None };
        match step {
            Step::Send | Step::Receive => {
                (record.peer, record.communicator, record.tag) = (body.small(), body.small(), body.small());
                record.sent = body.number();
            }
            Step::Join => {
                (record.tag, record.communicator, record.peer) =
                    (body.byte().into(), body.small(), body.small());
                (record.sent, record.received) = (body.number(), body.number());
            }
            _ => {}
        }
        record.request = (!matches!(event, 14 | 18 | 23)).then(|| body.number());
        Some(record)
    }

    /// As [`Volume`](crate::meaning::Volume) takes it: the whole array, but for an all-reduce or a broadcast once for each member.
    fn collective_bytes(self, member_count: u64, counts_every_peer: bool) -> u64 {
        let for_all = |bytes: u64| bytes.saturating_mul(member_count);
        match self.tag {
            // A broadcast, and an all-reduce. In place, Score-P leaves out what a rank would send to itself.
            1 => for_all(self.received),
            11 if !counts_every_peer => for_all(self.sent),
            11 if member_count > 1 && !self.sent.is_multiple_of(member_count) => {
                for_all(self.sent / (member_count - 1))
            }
            11 | 12 => self.sent,
            _ if counts_every_peer => self.sent.max(self.received),
            _ => 0,
        }
    }
}

/// A communicator as one process sees it.
#[derive(Clone, Copy)]
struct Known<'a> {
    name: StringId,
    /// The group in which peers and roots are counted.
    peers: Option<&'a Group>,
    member_count: u32,
    collective_count: u64,
}

pub struct Linker<'a> {
    pub definitions: &'a Definitions,
    /// Whether only one communicator has a name.
    pub is_unique_name: &'a dyn Fn(&str) -> bool,
    pub rank: Option<u32>,
    /// Its sizes count the bytes to and from every member, as Score-P's do.
    pub counts_every_peer: bool,
}

impl<'a> Linker<'a> {
    /// `records` are those of one process, each location's in order. Returns whether they tell of all its messages.
    pub fn add_endpoints(&self, mut records: Vec<Record>, builder: &mut Builder) -> bool {
        records.sort_by_key(|record| builder.spans[record.span].start);
        let (calls, unfinished) = calls(&records);
        builder.notes.add_many(&NEVER_COMPLETED, unfinished, String::new);
        let mut communicators = FxHashMap::default();
        let roles: IdVec<_, Role> = builder.label_ids().map(|label| role_of(label, builder)).collect();
        for (action, record) in calls {
            let action = if has_null_peer(record, builder) { Action::Nothing } else { action };
            let request = record.request.into();
            let mut endpoint = Endpoint { span: record.span, action, request, ..Endpoint::default() };
            if matches!(action, Action::Send | Action::Receive | Action::Join) {
                let known = communicators
                    .entry(record.communicator)
                    .or_insert_with(|| self.look_up(record.communicator, builder));
                self.describe(&mut endpoint, record, known);
            }
            // Score-P has collectives in the calls that make or free a communicator, too.
            let role = roles[builder.spans[record.span].label];
            if endpoint.action != Action::Join || role.is_collective() || record.request.is_some() {
                builder.endpoints.push(endpoint);
            }
        }
        add_unrecorded(&records, &roles, builder) && unfinished == 0
    }

    fn describe(&self, endpoint: &mut Endpoint, record: Record, known: &mut Known) {
        let world_rank = |peers: &Group| match peers {
            Group { is_self: true, .. } => self.rank,
            Group { has_world_ranks: true, .. } => Some(record.peer).filter(|&rank| rank != u32::MAX),
            Group { members, .. } => u32::try_from(*members.get(record.peer as usize)?).ok(),
        };
        endpoint.communicator = known.name;
        endpoint.peer_rank = known.peers.and_then(world_rank).into();
        if endpoint.action == Action::Join {
            endpoint.member_count = known.member_count;
            endpoint.sequence = known.collective_count.into();
            endpoint.bytes = record.collective_bytes(known.member_count.into(), self.counts_every_peer);
            known.collective_count += 1;
        } else {
            endpoint.peer_place = Some(record.peer).filter(|_| endpoint.peer_rank.is_some()).into();
            endpoint.tag = u64::from(record.tag).into();
            endpoint.bytes = record.sent;
        }
    }

    fn look_up(&self, id: u32, builder: &mut Builder) -> Known<'a> {
        let definitions = self.definitions;
        let communicator = definitions.communicators.get(&id);
        let name = match communicator.map_or("", |communicator| definitions.text(communicator.name)) {
            "" => format!("communicator {id}"),
            name if (self.is_unique_name)(name) => name.into(),
            name => format!("{name} ({id})"),
        };
        let ids = communicator.map(|communicator| communicator.groups);
        let [first, second] = [0, 1].map(|side| definitions.groups.get(&ids?[side]));
        let place_in = |group: Option<&Group>| {
            group?.members.iter().position(|&member| Some(member) == self.rank.map(u64::from))
        };
        let size = |group: Option<&Group>| {
            group.map_or(0, |group| if group.is_self { 1 } else { group.members.len() as u32 })
        };
        let is_between_groups = ids.is_some_and(|[first, second]| first != second);
        let member_count = size(first) + if is_between_groups { size(second) } else { 0 };
        if let Some(place) = place_in(first).filter(|_| !is_between_groups) {
            let membership = Membership {
                communicator: name.clone(),
                member_count,
                place: place as u32,
                has_workers: false,
            };
            builder.header.processes[ProcessId::FIRST].memberships.push(membership);
        }
        let peers = if place_in(first).is_some() { second } else { first };
        Known { name: builder.strings.intern(&name), peers, member_count, collective_count: 0 }
    }
}

/// What each call does. A request gets what its completion tells, and keeps its own place in the order.
/// Also returns how many were asked for and never completed.
fn calls(records: &[Record]) -> (Vec<(Action, Record)>, u64) {
    let mut calls = Vec::<(Action, Record)>::with_capacity(records.len());
    let mut pending = FxHashMap::<u64, usize>::default();
    let mut unfinished = 0;
    for &record in records {
        let action = match record.step {
            Step::Send => Action::Send,
            Step::Receive => Action::Receive,
            Step::Join => Action::Join,
            Step::SendCompleted => Action::Complete,
            Step::Posted | Step::Cancelled => Action::Nothing,
        };
        let posting = match (record.step, record.request) {
            (Step::Posted | Step::Send, Some(request)) => {
                pending.insert(request, calls.len());
                unfinished += u64::from(record.step == Step::Posted);
                None
            }
            (_, request) => request.and_then(|request| pending.remove(&request)),
        };
        match posting.map(|position| &mut calls[position]) {
            Some((own, posted)) if action != Action::Complete => {
                unfinished -= u64::from(posted.step == Step::Posted);
                (*own, *posted) = (action, Record { span: posted.span, ..record });
                calls.push((if action == Action::Nothing { action } else { Action::Complete }, record));
            }
            // It was posted before the recording, so the call that completes it stands for all of it.
            None if matches!(record.step, Step::Receive | Step::Join) => {
                calls.push((action, Record { request: None, ..record }))
            }
            _ => calls.push((action, record)),
        }
    }
    (calls, unfinished)
}

/// EZTrace records calls to `MPI_PROC_NULL` like any other. Libraries number it -1 or -2, and the other means any source.
fn has_null_peer(record: Record, builder: &Builder) -> bool {
    let call = builder.spans[record.span];
    let returns_at_once = record.request.is_none() && call.end - call.start < SHORTEST_WAIT_NS;
    record.peer >= u32::MAX - 1
        && (record.step == Step::Send || record.step == Step::Receive && returns_at_once)
}

/// A call that has no record, where others of its sort do, had `MPI_PROC_NULL` for its peer. Returns whether that accounts
/// for all such calls.
fn add_unrecorded(records: &[Record], roles: &IdVec<LabelId, Role>, builder: &mut Builder) -> bool {
    let is_message = |role: Role| matches!(role, Role::Send(..) | Role::Receive(_) | Role::Exchange);
    if !roles.iter().any(|&role| is_message(role)) {
        return true;
    }
    // EZTrace records nothing for any call that both sends and receives.
    let sort_of = |call: SpanId| usize::from(roles[builder.spans[call].label] == Role::Exchange);
    let mut is_sort_recorded = [false; 2];
    let mut has_record = IdVec::<SpanId, bool>::zeroed(builder.spans.len());
    for record in records {
        has_record[record.span] = true;
        is_sort_recorded[sort_of(record.span)] |= matches!(record.step, Step::Send | Step::Receive);
    }
    let bare = builder.spans.with_ids().filter(|&(span, call)| {
        !has_record[span] && is_message(roles[call.label]) && !call.flags.has(Flags::UNCLOSED)
    });
    let (null, unknown): (Vec<_>, Vec<_>) =
        bare.map(|(span, _)| span).partition(|&span| is_sort_recorded[sort_of(span)]);
    builder.endpoints.extend(null.into_iter().map(|span| Endpoint {
        span,
        action: Action::Nothing,
        ..Endpoint::default()
    }));
    unknown.is_empty()
}

fn role_of(label: LabelId, builder: &Builder) -> Role {
    let kind = builder.label_kind(label);
    if kind == Kind::Mpi { look_up(builder.label_name(label), kind, "").role } else { Role::Work }
}
