//! A library's call often has the peer and the communicator, while a kernel or another span does the communicating.
//! This finds the calls behind such spans.

use rustc_hash::FxHashMap;

use crate::meaning::operation_of;
use crate::state::endpoints::{Action, Endpoint};
use crate::state::{EdgeKind, Kind, Part, Pattern, ProcessId, Role, SpanId, ThreadKey};

/// By the span that communicates.
pub struct Requests(FxHashMap<SpanId, Vec<Endpoint>>);

impl Requests {
    pub fn of(part: &Part, endpoints: &[Endpoint]) -> Requests {
        let mut asked = Vec::from_iter(
            endpoints.iter().copied().filter(|row| !part.role_of(row.span).is_communication()),
        );
        let mut requests = Requests(FxHashMap::default());
        if asked.is_empty() {
            return requests;
        }
        asked.sort_by_key(|row| part.spans.start[row.span]);
        let mut by_thread = FxHashMap::<ThreadKey, Vec<Endpoint>>::default();
        for &request in &asked {
            by_thread.entry(thread_of(part, request.span)).or_default().push(request);
        }
        requests.add_kernels(part, &by_thread);
        requests.add_host_spans(part, &asked, &by_thread);
        requests
    }

    pub fn behind(&self, span: SpanId) -> &[Endpoint] {
        self.0.get(&span).map_or(&[], Vec::as_slice)
    }

    /// A kernel serves the request that it was launched in. The calls of a group are all served by its one launch.
    fn add_kernels(&mut self, part: &Part, by_thread: &FxHashMap<ThreadKey, Vec<Endpoint>>) {
        let spans = &part.spans;
        let launches = part
            .edges
            .rows()
            .filter(|edge| edge.kind == EdgeKind::Launch && part.role_of(edge.to).is_communication());
        let mut launches = Vec::from_iter(launches.map(|edge| (spans.start[edge.from], edge.from, edge.to)));
        launches.sort_unstable();
        let mut served = FxHashMap::<ThreadKey, usize>::default();
        for (launched, call, kernel) in launches {
            let thread = thread_of(part, call);
            let Some(requests) = by_thread.get(&thread) else { continue };
            let made = requests.partition_point(|request| spans.start[request.span] <= launched);
            let pending = &requests[served.insert(thread, made).unwrap_or(0)..made];
            // An operator and the library's call inside it are one request, of which the library's says more.
            let has_communicator = |request: &&Endpoint| !part.string(request.communicator).is_empty();
            let is_detailed = pending.iter().any(|request| has_communicator(&request));
            let mut pending = Vec::from_iter(
                pending.iter().filter(|request| has_communicator(request) == is_detailed).copied(),
            );
            match pending.iter().rfind(|request| spans.end[request.span] >= launched) {
                Some(&around) => pending = vec![around],
                None if pending.iter().all(|request| request.action != Action::Join) => {}
                None => {
                    pending =
                        Vec::from_iter(pending.into_iter().rfind(|request| request.action == Action::Join))
                }
            }
            self.0.insert(kernel, pending);
        }
    }

    /// A message's span starts inside its request. A collective's starts later, on a worker.
    fn add_host_spans(
        &mut self,
        part: &Part,
        asked: &[Endpoint],
        by_thread: &FxHashMap<ThreadKey, Vec<Endpoint>>,
    ) {
        let spans = &part.spans;
        let process_of = |span| part.process_id(part.tracks.containing(span));
        let mut by_operation = FxHashMap::<(ProcessId, &str), Vec<Endpoint>>::default();
        for &request in asked.iter().filter(|request| request.action == Action::Join) {
            by_operation
                .entry((process_of(request.span), part.string(request.operation)))
                .or_default()
                .push(request);
        }
        for span in spans.ids() {
            let latest = |requests: &Vec<Endpoint>| {
                let made = requests.partition_point(|request| spans.start[request.span] <= spans.start[span]);
                requests[..made].last().copied()
            };
            let request = match part.role_of(span) {
                Role::Send(..) | Role::Receive(_) => (by_thread.get(&thread_of(part, span)).and_then(latest))
                    .filter(|request| {
                        request.action != Action::Join && spans.end[request.span] >= spans.start[span]
                    }),
                Role::Collective(Pattern::FromRoot | Pattern::ToRoot, _)
                    if part.kind_of(span) != Kind::Kernel =>
                {
                    by_operation.get(&(process_of(span), &*operation_of(part.name_of(span)))).and_then(latest)
                }
                _ => None,
            };
            if let Some(request) = request {
                self.0.insert(span, vec![request]);
            }
        }
    }
}

fn thread_of(part: &Part, span: SpanId) -> ThreadKey {
    part.thread_of(part.tracks.containing(span))
}
