//! MPI's calls, with their peers, requests and communicators.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::capture::{Capture, ThreadTrack, process_key};
use crate::Result;
use crate::meaning::look_up;
use crate::read::sqlite::Value;
use crate::state::builder::NewSpan;
use crate::state::endpoints::{Action, Endpoint};
use crate::state::{Flags, Kind, LabelId, Membership, Role, SpanId, StringId, TrackId};

const TABLES: [&str; 4] =
    ["MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"];

/// The `commUid` of `MPI_COMM_WORLD`.
const WORLD: i64 = 1;

pub fn read(capture: &mut Capture) -> Result<()> {
    let mut reader = Reader::default();
    reader.read_communicators(capture)?;
    TABLES.into_iter().try_for_each(|table| reader.read_calls(capture, table))?;
    capture.memberships = reader.memberships;
    Ok(())
}

#[derive(Default)]
struct Reader {
    /// By rank.
    memberships: FxHashMap<u32, Vec<Membership>>,
    /// By rank and handle: when it came to stand for which communicator, in order.
    handles: FxHashMap<(u32, i64), Vec<(i64, Membership)>>,
    /// By process key.
    ranks: FxHashMap<i64, u32>,
    roles: FxHashMap<LabelId, Role>,
    names: FxHashMap<i64, StringId>,
}

fn count(value: Value) -> Option<u32> {
    value.integer()?.try_into().ok()
}

impl Reader {
    fn read_communicators(&mut self, capture: &mut Capture) -> Result<()> {
        capture.database.scan("MPI_RANKS", ["globalTid", "rank"], |&[thread, rank]| {
            if let Some((thread, rank)) = thread.integer().zip(count(rank)) {
                self.ranks.insert(process_key(thread), rank);
            }
        })?;
        let columns = [
            "timestamp",
            "rank",
            "commHandle",
            "parentHandle",
            "localRank",
            "size",
            "commUid",
            "groupRoot",
            "groupRootUid",
        ];
        let mut rows = Vec::new();
        capture.database.scan("MPI_COMMUNICATORS", columns, |row| rows.push(row.map(Value::integer)))?;
        rows.sort();
        for [time, rank, handle, parent, place, size, uid, root, root_uid] in rows {
            let number = |value: Option<i64>| u32::try_from(value?).ok();
            let Some((rank, handle)) = number(rank).zip(handle) else { continue };
            let is_world = uid == Some(WORLD) || uid.is_none() && root.is_none() && parent.unwrap_or(0) == 0;
            let time = time.unwrap_or(i64::MIN);
            let parent = parent.and_then(|parent| self.behind_handle(rank, parent, time));
            // A duplicate has its parent's members.
            let inherited = parent.map(|parent| (parent.place, parent.member_count));
            let Some((place, member_count)) = number(place).zip(number(size)).or(inherited) else { continue };
            let communicator = match (uid, root.zip(root_uid), parent) {
                (Some(uid), ..) => uid.to_string(),
                _ if is_world => WORLD.to_string(),
                (None, Some((root, number)), _) => format!("{number} of rank {root}"),
                (None, None, parent) => {
                    format!("copy of {}", parent.map_or("", |parent| &parent.communicator))
                }
            };
            if is_world {
                capture.builder.header.job_size = Some(member_count);
            }
            let membership = Membership { communicator, member_count, place, has_workers: false };
            self.memberships.entry(rank).or_default().push(membership.clone());
            self.handles.entry((rank, handle)).or_default().push((time, membership));
        }
        for memberships in self.memberships.values_mut() {
            memberships.dedup();
        }
        Ok(())
    }

    fn behind_handle(&self, rank: u32, handle: i64, time: i64) -> Option<&Membership> {
        let uses = self.handles.get(&(rank, handle))?;
        let (_, membership) = &uses[uses.partition_point(|&(made, _)| made <= time).saturating_sub(1)];
        Some(membership)
    }

    fn read_calls(&mut self, capture: &mut Capture, table: &str) -> Result<()> {
        const DETAILS: [&str; 5] = ["size", "tag", "remoteRank", "rootRank", "commHandle"];
        let [size, tag, peer, root, handle] = DETAILS;
        let columns = [
            "start",
            "end",
            "globalTid",
            "textId",
            "commUid",
            "requestHandle",
            size,
            tag,
            peer,
            root,
            handle,
        ];
        let mut latest = FxHashMap::<TrackId, SpanId>::default();
        // An exchange has only one row if its two directions are alike in peer, tag and size.
        let mut other_directions = BTreeMap::<SpanId, Endpoint>::new();
        capture.database.scan(
            table,
            columns,
            |&[raw_start, end, thread, name, uid, request, details @ ..]| {
                let Some((start, end)) = capture.interval(table, raw_start, end) else { return };
                let track = capture.track(thread, ThreadTrack::Mpi);
                let label = capture.label(name, Kind::Mpi, "mpi");
                let role = *(self.roles.entry(label))
                    .or_insert_with(|| look_up(capture.builder.label_name(label), Kind::Mpi, "").role);
                // `MPI_Waitall` has a row for each request. `MPI_Sendrecv` has one of no length to send, and one to receive.
                let same_call = latest.get(&track).copied().filter(|&span| {
                    let known = capture.builder.spans[span];
                    (known.start, known.label) == (start, label)
                        && (known.end == end || role == Role::Exchange)
                });
                let span = same_call.unwrap_or_else(|| {
                    capture.builder.span(NewSpan {
                        start,
                        end,
                        track,
                        label,
                        flags: Flags::NONE,
                        ..NewSpan::default()
                    })
                });
                latest.insert(track, span);
                if same_call.is_none() || end > capture.builder.spans[span].end {
                    capture.builder.spans[span].end = end;
                    capture.builder.spans[span].args = capture.args(DETAILS.into_iter().zip(details));
                }

                let [size, tag, peer, root, handle] = details;
                let action = match role {
                    Role::Collective(..) => Action::Join,
                    Role::Send(..) => Action::Send,
                    Role::Receive(_) => Action::Receive,
                    Role::Exchange if end == start => Action::Send,
                    Role::Exchange => Action::Receive,
                    Role::RequestWait | Role::RequestTest => Action::Complete,
                    _ if request != Value::Null => Action::Start,
                    _ => return,
                };
                let (communicator, is_world) = self.communicator(capture, [thread, raw_start, uid, handle]);
                // A wildcard is negative. With `MPI_PROC_NULL` there is no peer, and no message.
                let peer_place = count(if action == Action::Join { root } else { peer });
                let goes_nowhere = match action {
                    Action::Send => peer_place.is_none(),
                    Action::Receive => peer == Value::Null,
                    _ => false,
                };
                let endpoint = Endpoint {
                    span,
                    action: if goes_nowhere { Action::Nothing } else { action },
                    communicator,
                    peer_place: peer_place.into(),
                    peer_rank: peer_place.filter(|_| is_world).into(),
                    tag: count(tag).map(u64::from).into(),
                    request: request.integer().map(|handle| handle as u64).into(),
                    bytes: size.integer().unwrap_or(0).max(0) as u64,
                    ..Endpoint::default()
                };
                capture.builder.endpoints.push(endpoint);
                if role == Role::Exchange && same_call.is_some() {
                    other_directions.remove(&span);
                } else if role == Role::Exchange && endpoint.action == Action::Receive {
                    other_directions.insert(span, Endpoint { action: Action::Send, ..endpoint });
                }
            },
        )?;
        for endpoint in other_directions.into_values() {
            capture.builder.endpoints.push(endpoint);
        }
        Ok(())
    }

    /// Its name, and whether it is the world.
    fn communicator(
        &mut self,
        capture: &mut Capture,
        [thread, start, uid, handle]: [Value; 4],
    ) -> (StringId, bool) {
        let strings = &mut capture.builder.strings;
        if let Some(uid) = uid.integer() {
            return (
                *self.names.entry(uid).or_insert_with(|| strings.intern(&uid.to_string())),
                uid == WORLD,
            );
        }
        let named = || {
            let rank = *self.ranks.get(&process_key(thread.integer()?))?;
            self.behind_handle(rank, handle.integer()?, start.integer()?)
        };
        (named().map_or(StringId::EMPTY, |known| strings.intern(&known.communicator)), false)
    }
}
