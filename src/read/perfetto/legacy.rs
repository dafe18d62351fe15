//! Events that have one of the phases of Chrome's JSON in place of a type.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::sequence::Sequence;
use super::trace::{Detail, FlowRole, Lane, Phase, Site, Trace};
use crate::json::{Fields, unescape};
use crate::read::protobuf::Field;

pub struct Context<'a> {
    /// Where a plain event would be.
    pub own: Lane,
    /// Its annotations, each with a comma after it.
    pub members: &'a [u8],
    pub sequence: &'a Sequence,
}

#[derive(Default)]
struct Legacy<'a> {
    phase: u8,
    duration_us: Option<i64>,
    id: u64,
    /// The id holds within its process only.
    is_local: bool,
    scope: &'a [u8],
    bind_id: u64,
    binds_to_enclosing: bool,
    flow_direction: u64,
    pid: Option<i64>,
    tid: Option<i64>,
}

/// `None` for an event that is no mark. Its values go to `sample`.
pub fn place(
    message: Field,
    Context { own, members, sequence }: Context,
    site: &mut Site,
    trace: &mut Trace,
    sample: impl Fn(Lane, f64, &mut Trace),
) -> Option<(Lane, Phase)> {
    let mut event = Legacy::default();
    for field in message.fields() {
        match field.number {
            1 => site.name = sequence.names.get(&field.value).copied().unwrap_or(site.name),
            2 => event.phase = field.value as u8,
            3 => event.duration_us = Some(field.value as i64),
            6 | 10 | 11 => (event.id, event.is_local) = (field.value, field.number == 10),
            7 => event.scope = field.bytes,
            8 => event.bind_id = field.value,
            12 => event.binds_to_enclosing = field.value != 0,
            13 => event.flow_direction = field.value,
            18 => event.pid = Some(field.value as i64),
            19 => event.tid = Some(field.value as i64),
            _ => {}
        }
    }
    let (own_pid, own_tid) = ids_of(own, sequence, trace);
    let pid = event.pid.or(own_pid).unwrap_or(0);
    let tid = event.tid.or(own_tid).unwrap_or(pid);
    let thread = if event.pid.or(event.tid).is_some() { Lane::Thread { pid, tid } } else { own };
    let id = xxh3_64_with_seed(
        event.scope,
        event.id ^ if event.is_local { (pid as u64).rotate_left(40) } else { 0 },
    );
    let of_async = Lane::Async { pid, category: site.category, id };
    let mut flow = |id: u64, role| trace.details.push(Detail::Flow { id, role, offset: 0 });
    match event.flow_direction {
        1 => flow(event.bind_id, FlowRole::Ends),
        2 => flow(event.bind_id, FlowRole::Starts),
        3 => flow(event.bind_id, FlowRole::Step),
        _ => {}
    }
    let flow_id = xxh3_64_with_seed(bytemuck::bytes_of(&[site.category, site.name]), id);
    Some(match event.phase {
        b'B' => (thread, Phase::Begin),
        b'E' => (thread, Phase::End),
        b'X' if let Some(duration) = event.duration_us.filter(|&duration| duration >= 0) => {
            trace.details.push(Detail::Duration(duration.saturating_mul(1000)));
            (thread, Phase::Whole)
        }
        b'b' | b'S' => (of_async, Phase::Begin),
        b'e' | b'F' => (of_async, Phase::End),
        b'n' | b'T' | b'p' => (of_async, Phase::Instant),
        b's' | b't' => {
            flow(flow_id, if event.phase == b's' { FlowRole::Starts } else { FlowRole::Step });
            (thread, Phase::Flow)
        }
        b'f' => {
            flow(flow_id, FlowRole::Ends);
            (thread, if event.binds_to_enclosing { Phase::Flow } else { Phase::FlowToNext })
        }
        b'C' => {
            for (key, value) in Fields::of(&object(members)).0 {
                let name = format!("{} {}", trace.texts.get(site.name), unescape(key));
                let lane = Lane::Counter { pid, name: trace.texts.intern(&name) };
                sample(lane, String::from_utf8_lossy(value).parse().unwrap_or(f64::NAN), trace);
            }
            return None;
        }
        b'M' => {
            let name = Fields::of(&object(members)).text("name").into_owned();
            match trace.texts.get(site.name) {
                "process_name" => _ = trace.descriptors.process_names.insert(pid, name),
                "thread_name" => _ = trace.descriptors.thread_names.insert((pid, tid), name),
                _ => {}
            }
            return None;
        }
        _ => (thread, Phase::Instant),
    })
}

fn object(members: &[u8]) -> Vec<u8> {
    let mut object = [b"{", members].concat();
    crate::json::close(b'}', &mut object);
    object
}

/// The pid and the tid of the thread that wrote an event.
fn ids_of(own: Lane, sequence: &Sequence, trace: &Trace) -> (Option<i64>, Option<i64>) {
    let of_track = |uuid: u64| {
        let mut lineage = trace.descriptors.lineage(uuid);
        lineage.find(|descriptor| descriptor.pid.is_some()).map(|descriptor| (descriptor.pid, descriptor.tid))
    };
    match own {
        Lane::Thread { pid, tid } => (Some(pid), Some(tid)),
        Lane::Track(uuid) => {
            of_track(uuid).or_else(|| of_track(sequence.defaults.track?)).unwrap_or_default()
        }
        _ => (None, None),
    }
}
