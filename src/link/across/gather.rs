//! Finds the calls of one part, and the span in which each is waited for.

use rustc_hash::FxHashMap;

use super::calls::{Call, CallId, Calls, Ending, Name, Place, Purpose};
use super::party::Party;
use super::requests::Requests;
use crate::meaning::{operation_of, pattern_of};
use crate::state::endpoints::{Action, Endpoint, endpoints_of};
use crate::state::{
    Completion, Delivery, IdVec, Kind, Nesting, Part, Pattern, ProcessId, Role, SpanId, StringId, ThreadKey,
    TrackId, TrackKind,
};
use crate::thresholds::{LONGEST_WAKE_NS, SHORTEST_WAIT_NS};

pub fn gather(part: &Part, calls: &mut Calls) {
    for process in &part.header.processes {
        calls.add_process(process);
    }
    if !part.has_role(Role::is_communication) {
        return;
    }
    if part.header.has_all_messages && !part.header.is_piece {
        calls.recorded_from_start.extend(part.header.processes.iter().filter_map(|process| process.rank));
    }
    let endpoints = part.facts.endpoints.sorted();
    let requests = Requests::of(part, &endpoints);
    let mut by_process = IdVec::<ProcessId, Vec<SpanId>>::filled(Vec::new(), part.header.processes.len());
    let mut threads = FxHashMap::<ThreadKey, Vec<TrackId>>::default();
    for track in part.tracks.ids() {
        let spans = part.tracks.spans(track);
        by_process[part.process_id(track)]
            .extend(spans.clone().filter(|&span| part.role_of(span).is_communication()));
        // Calls to the system are what a thread sleeps in between two polls.
        if part.tracks.nesting[track] == Nesting::Stack
            && spans.take(1).all(|span| part.kind_of(span) != Kind::Os)
        {
            threads.entry(part.thread_of(track)).or_default().push(track);
        }
    }
    let mut gatherer =
        Gatherer { part, calls, threads, operations: FxHashMap::default(), pending: Pending::default() };
    for mut spans in by_process {
        spans.sort_by_key(|&span| part.spans.start[span]);
        for span in spans {
            match endpoints_of(&endpoints, span) {
                [] => gatherer.add_span(span, requests.behind(span)),
                own => gatherer.add_span(span, own),
            }
        }
        gatherer.pending = Pending::default();
    }
}

/// The requests of one process.
#[derive(Default)]
struct Pending {
    /// By handle, until it is waited for.
    started: FxHashMap<u64, Option<CallId>>,
    prepared: FxHashMap<u64, Call>,
    /// The trace names no requests, so the next wait has to serve.
    unnamed: Vec<CallId>,
}

struct Gatherer<'a> {
    part: &'a Part,
    calls: &'a mut Calls,
    threads: FxHashMap<ThreadKey, Vec<TrackId>>,
    /// By the text that tells: each operation, and its pattern.
    operations: FxHashMap<StringId, (Name, Option<Pattern>)>,
    pending: Pending,
}

impl Gatherer<'_> {
    fn add_span(&mut self, span: SpanId, endpoints: &[Endpoint]) {
        let role = self.part.role_of(span);
        let bare = |action| Endpoint { span, action, ..Endpoint::default() };
        match (role, endpoints) {
            (Role::Startup, _) if self.part.header.is_piece => {}
            (Role::Startup, _) => _ = self.calls.recorded_from_start.insert(self.part.rank_of_span(span)),
            (Role::Collective(..), []) => self.add_endpoint(span, bare(Action::Join)),
            (Role::Send(..), []) => self.add_endpoint(span, bare(Action::Send)),
            (Role::Receive(_), []) => self.add_endpoint(span, bare(Action::Receive)),
            (Role::RequestWait, []) if !self.pending.unnamed.is_empty() => {
                for call in std::mem::take(&mut self.pending.unnamed) {
                    self.complete(call, span);
                }
            }
            (Role::RequestWait | Role::Exchange, []) => self.add_unknown_wait(span),
            (Role::Communication, []) if self.part.spans.duration(span) >= LONGEST_WAKE_NS => {
                self.calls.unlinked_calls.push(self.party(span));
            }
            _ => {
                for &endpoint in endpoints {
                    self.add_endpoint(span, endpoint);
                }
            }
        }
    }

    fn add_endpoint(&mut self, span: SpanId, endpoint: Endpoint) {
        let handle = endpoint.request.get();
        match endpoint.action {
            Action::Nothing => {}
            Action::Start => {
                if let Some(&prepared) = handle.and_then(|handle| self.pending.prepared.get(&handle)) {
                    self.start(Call { party: self.party(span), ..prepared }, handle);
                }
            }
            Action::Complete => match handle.and_then(|handle| self.pending.started.get_mut(&handle)) {
                // Open MPI gives one handle to all requests that are complete at once, so it may well be done already.
                Some(started) => {
                    if let Some(call) = started.take() {
                        self.complete(call, span);
                    }
                }
                None if self.calls.recorded_from_start.contains(&self.part.rank_of_span(span)) => {}
                None => self.add_unknown_wait(span),
            },
            Action::Join | Action::Send | Action::Receive => self.post(span, endpoint),
        }
    }

    fn post(&mut self, span: SpanId, endpoint: Endpoint) {
        let mut call = self.call(span, endpoint);
        let completion = match self.part.role_of(span) {
            Role::Collective(_, completion) | Role::Send(_, completion) | Role::Receive(completion) => {
                completion
            }
            _ if endpoint.request.is_some() => Completion::Later,
            _ => Completion::WithCall,
        };
        match (completion, endpoint.request.get()) {
            (Completion::Persistent, Some(handle)) => _ = self.pending.prepared.insert(handle, call),
            (Completion::Persistent, None) => {}
            (Completion::Later, handle) => self.start(call, handle),
            (Completion::WithOpenSpan, _) => {
                call.party.waits_from = self.last_act(span, self.part.spans.end[span]).max(call.party.posted);
                // The message may be under way before its span is opened.
                call.party.posted = self.part.run_time(self.part.spans.start[endpoint.span]);
                call.ending = Ending::Unmarked;
                self.calls.all.push(call);
            }
            (Completion::WithCall, _) => {
                if call.purpose == Purpose::Receive && call.place == Place::Thread {
                    call.quiet_since = self.last_act(span, self.part.spans.start[span]);
                }
                self.calls.all.push(call);
            }
        }
    }

    fn start(&mut self, call: Call, handle: Option<u64>) {
        let id = self.calls.all.add(Call { ending: Ending::Never, ..call });
        match handle {
            // A handle that is used again stands for the new request alone.
            Some(handle) => _ = self.pending.started.insert(handle, Some(id)),
            None => self.pending.unnamed.push(id),
        }
    }

    fn complete(&mut self, call: CallId, wait: SpanId) {
        let Party { completed, waits_from, completes, .. } = self.party(wait);
        let is_poll = self.part.role_of(wait) == Role::RequestTest;
        let quiet_since = if is_poll { self.last_act(wait, self.part.spans.start[wait]) } else { waits_from };
        let call = &mut self.calls.all[call];
        call.party = Party { completed, waits_from, completes, ..call.party };
        call.ending = if is_poll { Ending::Polled } else { Ending::Awaited };
        call.quiet_since = quiet_since;
    }

    fn add_unknown_wait(&mut self, span: SpanId) {
        if self.part.spans.duration(span) >= SHORTEST_WAIT_NS {
            self.calls.unknown_waits.push(self.party(span));
        }
    }

    fn party(&self, span: SpanId) -> Party {
        let part = self.part;
        let [posted, completed] = part.times(span);
        let stored = part.stored(span);
        let rank = part.rank_of_span(span);
        Party {
            posted,
            completed,
            waits_from: posted,
            rank,
            part: stored.part,
            posts: stored.span,
            completes: stored.span,
        }
    }

    fn call(&mut self, span: SpanId, endpoint: Endpoint) -> Call {
        let part = self.part;
        let role = part.role_of(span);
        let track = part.tracks.containing(span);
        let place = match part.tracks.kind[track] {
            TrackKind::Stream => Place::Stream(part.tracks.id[track]),
            _ if part.meaning_of(span).runs_on_worker => Place::Worker(part.tracks.id[track]),
            _ => Place::Thread,
        };
        // A kernel may be generic, or one that sends and receives for an all-to-all.
        let is_named_by_endpoint =
            endpoint.operation != StringId::EMPTY && part.kind_of(span) == Kind::Kernel;
        let telling = if is_named_by_endpoint { endpoint.operation } else { part.label_of(span).name };
        let (operation, pattern) = *self.operations.entry(telling).or_insert_with(|| {
            (self.calls.names.of(part.string(telling)), pattern_of(&operation_of(part.string(telling))))
        });
        let purpose = match (endpoint.action, role) {
            (Action::Send, Role::Send(delivery, _)) => Purpose::Send(delivery),
            (Action::Send, _) => Purpose::Send(Delivery::BufferedIfSmall),
            (Action::Receive, _) => Purpose::Receive,
            (_, Role::Collective(own, _)) if !is_named_by_endpoint => Purpose::Join(own),
            _ => Purpose::Join(pattern.unwrap_or(Pattern::Loose)),
        };
        let communicator = Some(part.string(endpoint.communicator)).filter(|name| !name.is_empty());
        let party = self.party(span);
        Call {
            party,
            purpose,
            place,
            ending: Ending::Blocks,
            operation,
            communicator: communicator.map(|name| self.calls.names.of(name)),
            member_count: endpoint.member_count,
            peer_place: endpoint.peer_place,
            peer_rank: endpoint.peer_rank,
            tag: endpoint.tag,
            sequence: endpoint.sequence,
            bytes: endpoint.bytes,
            device: endpoint.device,
            quiet_since: party.posted,
        }
    }

    /// When the thread of `span` last began or ended any span before the local time `time`. It is in run time.
    fn last_act(&self, span: SpanId, time: i64) -> i64 {
        /// Spans that overlap partly are no ancestors of each other, so some neighbours are looked at too.
        const NEIGHBOURS: usize = 8;
        let Part { spans, tracks, .. } = self.part;
        let of_track = |&track: &TrackId| {
            let started = spans.started_by(tracks.spans(track), time - 1);
            let ancestors = started.clone().last().into_iter().flat_map(|last| spans.lineage(last));
            let act = |other: SpanId| {
                if spans.end[other] <= time && other != span { spans.end[other] } else { spans.start[other] }
            };
            ancestors
                .chain(started.rev().take(NEIGHBOURS))
                .map(act)
                .filter(|&act| act < time || time == spans.start[span])
                .max()
        };
        let own = self.threads.get(&self.part.thread_of(tracks.containing(span)));
        self.part.run_time(own.into_iter().flatten().filter_map(of_track).max().unwrap_or(time))
    }
}
