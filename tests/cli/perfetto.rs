//! The protobuf, replayed by Perfetto's rules. `cargo xtask corpus` has Perfetto itself read it.

use std::collections::HashMap;

use prost::Message;
use serde_json::{Value, json};

use crate::support::*;

/// From `perfetto_trace.proto`.
mod schema {
    use super::Message;

    #[derive(Message)]
    pub struct Trace {
        #[prost(message, repeated, tag = 1)]
        pub packets: Vec<Packet>,
    }

    #[derive(Message)]
    pub struct Packet {
        #[prost(uint64, tag = 8)]
        pub time: u64,
        #[prost(message, tag = 11)]
        pub event: Option<Event>,
        #[prost(message, required, tag = 12)]
        pub interned: Interned,
        #[prost(uint32, tag = 13)]
        pub flags: u32,
    }

    #[derive(Message)]
    pub struct Event {
        #[prost(message, repeated, tag = 4)]
        pub args: Vec<Annotation>,
        #[prost(uint32, tag = 9)]
        pub sort: u32,
        #[prost(uint64, tag = 10)]
        pub name: u64,
        #[prost(uint64, tag = 11)]
        pub track: u64,
        #[prost(fixed64, repeated, tag = 47)]
        pub flows: Vec<u64>,
        #[prost(fixed64, repeated, tag = 48)]
        pub last_flows: Vec<u64>,
    }

    #[derive(Message)]
    pub struct Annotation {
        #[prost(uint64, tag = 1)]
        pub name: u64,
        #[prost(bool, optional, tag = 2)]
        pub truth: Option<bool>,
        #[prost(uint64, optional, tag = 3)]
        pub unsigned: Option<u64>,
        #[prost(int64, optional, tag = 4)]
        pub integer: Option<i64>,
        #[prost(double, optional, tag = 5)]
        pub real: Option<f64>,
        #[prost(message, repeated, tag = 11)]
        pub members: Vec<Annotation>,
        #[prost(message, repeated, tag = 12)]
        pub elements: Vec<Annotation>,
        #[prost(uint64, optional, tag = 17)]
        pub text: Option<u64>,
    }

    #[derive(Message)]
    pub struct Interned {
        #[prost(message, repeated, tag = 2)]
        pub names: Vec<Entry>,
        #[prost(message, repeated, tag = 3)]
        pub keys: Vec<Entry>,
        #[prost(message, repeated, tag = 29)]
        pub texts: Vec<Entry>,
    }

    #[derive(Message)]
    pub struct Entry {
        #[prost(uint64, tag = 1)]
        pub iid: u64,
        #[prost(string, tag = 2)]
        pub text: String,
    }
}

#[derive(Default)]
struct Loaded {
    /// Name, start and duration, sorted. Instants are among them.
    slices: Vec<(String, u64, u64)>,
    args: HashMap<String, Value>,
    /// The names at both ends.
    flows: Vec<[String; 2]>,
    samples: usize,
}

type Strings = HashMap<(&'static str, u64), String>;

fn object(members: &[schema::Annotation], strings: &Strings) -> Value {
    members.iter().map(|member| (strings[&("key", member.name)].clone(), value(member, strings))).collect()
}

fn value(arg: &schema::Annotation, strings: &Strings) -> Value {
    let text = arg.text.map(|iid| &strings[&("text", iid)]);
    let scalars = [json!(arg.truth), json!(arg.unsigned), json!(arg.integer), json!(arg.real), json!(text)];
    scalars.into_iter().find(|scalar| !scalar.is_null()).unwrap_or_else(|| match &arg.elements[..] {
        [] => object(&arg.members, strings),
        elements => elements.iter().map(|element| value(element, strings)).collect(),
    })
}

fn load(desk: &Desk, arguments: &[&str]) -> Loaded {
    let bytes = desk.run(&[&["trace", "--format", "perfetto"], arguments].concat()).ok().bytes;
    let (mut loaded, mut strings, mut events) = (Loaded::default(), Strings::new(), Vec::new());
    for packet in schema::Trace::decode(&*bytes).unwrap().packets {
        if packet.flags & 1 != 0 {
            strings.clear();
        }
        let schema::Interned { names, keys, texts } = packet.interned;
        for (table, entries) in [("name", names), ("key", keys), ("text", texts)] {
            strings.extend(entries.into_iter().map(|entry| ((table, entry.iid), entry.text)));
        }
        let Some(event) = packet.event else { continue };
        let name = (packet.flags & 2 != 0).then(|| strings[&("name", event.name)].clone());
        loaded.args.extend(name.clone().map(|name| (name, object(&event.args, &strings))));
        events.push((packet.time, name, event));
    }
    events.sort_by_key(|event| event.0);
    let (mut open, mut sources) = (HashMap::<u64, Vec<(String, u64)>>::new(), HashMap::new());
    for (time, name, event) in events {
        let stack = open.entry(event.track).or_default();
        stack.extend(name.map(|name| (name, time)));
        if event.sort == 4 {
            loaded.samples += 1;
            continue;
        }
        let (name, start) = if event.sort == 1 { stack.last().cloned() } else { stack.pop() }.unwrap();
        for id in event.flows {
            loaded.flows.extend(sources.insert(id, name.clone()).map(|source| [source, name.clone()]));
        }
        loaded.flows.extend(event.last_flows.iter().map(|id| [sources[id].clone(), name.clone()]));
        loaded.slices.extend((event.sort != 1).then_some((name, start, time - start)));
    }
    assert!(open.values().all(Vec::is_empty));
    loaded.slices.sort();
    loaded
}

#[test]
fn the_protobuf_shows_what_the_json_shows() {
    let desk = Desk::new();
    let overlapping = (0..300).map(|i| slice(&format!("wide{i}"), i * 37 % 101, i * 53 % 59));
    desk.trace("t.json", overlapping.chain(many_events(20_000)));
    let fixtures =
        ["mxnet/symbolic.json.gz", "pytorch/gloo", "nsight/features.sqlite.gz", "legion/two_nodes"];
    for run in fixtures.map(fixture).iter().map(String::as_str).chain(["t.json"]) {
        let arguments = [run, "--critical-path"];
        let (loaded, trace) = (load(&desk, &arguments), desk.run(&["trace", run, "--critical-path"]).json());
        let with_phase = |phases: &'static str| {
            let events = trace["traceEvents"].as_array().unwrap().iter();
            events.filter(move |event| phases.contains(event["ph"].as_str().unwrap()))
        };
        let nanos = |time: &Value| (time.as_f64().unwrap_or(0.0) * 1000.0).round() as u64;
        let mut slices: Vec<_> = with_phase("Xi")
            .map(|event| {
                (event["name"].as_str().unwrap().to_owned(), nanos(&event["ts"]), nanos(&event["dur"]))
            })
            .collect();
        slices.sort();
        assert!(loaded.slices == slices, "{run}");
        assert_eq!(
            [loaded.flows.len(), loaded.samples],
            ["s", "C"].map(|phase| with_phase(phase).count()),
            "{run}"
        );
    }
}

#[test]
fn args_keep_their_types_and_nesting() {
    let (desk, long) = (Desk::new(), "é".repeat(20_000));
    let kept = json!({"yes": true, "less": -3, "huge": u64::MAX, "half": 0.5, "long": long, "deep": {"a": [[1], "\n"]}});
    let [given, shown] =
        [json!({"none": null, "dims": [[], [2]]}), json!({"none": "null", "dims": ["[]", [2]]})]
            .map(|empties| with(kept.clone(), empties));
    desk.trace("t.json", [with(slice("a", 0, 1), json!({"args": given}))]);
    assert_eq!(load(&desk, &["t.json"]).args["a"], with(shown, json!({"spanwise": {"kind": "op"}})));
}

#[test]
fn a_flow_into_a_call_that_began_earlier_is_kept() {
    let desk = Desk::new();
    let events = [
        cuda_call("cudaLaunchKernel", 0, 2, 1),
        cuda_call("cudaDeviceSynchronize", 3, 20, 2),
        kernel("k", 7, 10, 10, 1),
    ];
    desk.trace("t.json", events);
    assert_eq!(load(&desk, &["t.json"]).flows, [["cudaDeviceSynchronize", "k"], ["cudaLaunchKernel", "k"]]);
    assert_eq!(load(&desk, &["t.json", "--match", "Launch|^k"]).flows, [["cudaLaunchKernel", "k"]]);
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_threads() {
    let desk = Desk::new();
    desk.trace("t.json", many_events(40_000));
    let [one, many] =
        ["1", "5"].map(|jobs| desk.run(&["trace", "t.json", "--format", "perfetto", "-j", jobs]).ok().bytes);
    assert!(one == many && one.len() < desk.read("t.json").len());
}

/// The names at both ends of each flow.
pub fn flows(desk: &Desk, run: &str) -> Vec<[String; 2]> {
    load(desk, &[run]).flows
}
