//! What is published. `cargo xtask publish` has a real receiver read the protobuf.

pub mod mock;
mod proxies;
mod transport;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::mock::Mock;
use crate::support::*;

/// Unix microseconds.
const NOON: i64 = 1_740_830_400_000_000;

/// Publishes as JSON, to the mock.
fn publish(desk: &Desk, mock: &Mock, variables: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let mut command = desk.command(&[&["publish"], arguments].concat());
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &mock.url).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    Outcome::of(command.envs(variables.iter().copied()))
}

fn published(desk: &Desk, arguments: &[&str]) -> Vec<Value> {
    let mock = Mock::taking_all();
    publish(desk, &mock, &[], arguments).ok();
    mock.spans()
}

fn nested() -> Desk {
    let desk = Desk::new();
    let inner = with(slice("inner", NOON + 2, 3), json!({"cat": "math"}));
    desk.trace("t.json", [slice("outer", NOON, 10), slice("middle", NOON + 1, 8), inner]);
    desk
}

#[track_caller]
fn named<'a>(spans: &'a [Value], name: &str) -> &'a Value {
    spans.iter().find(|span| span["name"] == name).unwrap()
}

fn attributes(owner: &Value) -> Value {
    let list = owner["attributes"].as_array().unwrap();
    let object: Value =
        list.iter().map(|pair| (pair["key"].as_str().unwrap(), pair["value"].clone())).collect();
    assert_eq!(object.as_object().unwrap().len(), list.len(), "keys repeat");
    object
}

fn times(span: &Value) -> [i64; 2] {
    ["startTimeUnixNano", "endTimeUnixNano"].map(|key| span[key].as_str().unwrap().parse().unwrap())
}

fn ids(spans: &[Value]) -> BTreeSet<&str> {
    spans.iter().map(|span| span["spanId"].as_str().unwrap()).collect()
}

#[test]
fn spans_have_their_parents_and_wall_clock_times_under_one_root() {
    let (desk, mock) = (nested(), Mock::taking_all());
    let outcome = publish(&desk, &mock, &[], &["t.json"]).ok();
    let spans = mock.spans();
    assert_eq!(column(&spans, "name"), json!(["t.json", "outer", "middle", "inner"]));
    assert!(spans[0].get("parentSpanId").is_none());
    assert_eq!(column(&spans[1..], "parentSpanId"), column(&spans[..3], "spanId"));
    let expected = [[0, 10], [0, 10], [1, 9], [2, 5]].map(|times| times.map(|time| (NOON + time) * 1000));
    assert_eq!(Vec::from_iter(spans.iter().map(times)), expected);
    assert!(spans.iter().all(|span| span["traceId"] == outcome.stdout.trim()) && outcome.stdout.len() == 33);
    assert_eq!(attributes(&spans[3])["spanwise.category"], json!({"stringValue": "math"}));
    assert!(outcome.stderr.contains("sent 4 spans in 1 request"), "{}", outcome.stderr);

    let spans = published(&desk, &["t.json", "--match", "outer|inner"]);
    assert_eq!(
        (spans.len(), &named(&spans, "inner")["parentSpanId"]),
        (3, &named(&spans, "outer")["spanId"])
    );
}

#[test]
fn a_callers_span_takes_the_place_of_the_root() {
    let (trace, caller) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let spans = published(&nested(), &["t.json", "--traceparent", &format!("00-{trace}-{caller}-01")]);
    assert_eq!(column(&spans, "traceId"), json!([trace, trace, trace]));
    assert_eq!(named(&spans, "outer")["parentSpanId"], caller);
}

#[test]
fn ids_are_the_same_for_the_same_run_and_differ_for_another() {
    let (desk, run) = (nested(), fixture("legion/two_nodes"));
    desk.run(&["convert", &run, "-o", "run.spw"]).ok();
    let first = published(&desk, &[&run]);
    assert!(first == published(&desk, &["run.spw", "-j", "1"]));
    assert_eq!(ids(&first).len(), first.len());
    let links: Vec<Value> = first.iter().flat_map(|span| span["links"].as_array().unwrap().clone()).collect();
    assert!(!links.is_empty() && ids(&links).is_subset(&ids(&first)));

    let [whole, cut] = [&["t.json"][..], &["t.json", "--to", "4us"]].map(|flags| published(&desk, flags));
    assert!(ids(&whole).is_disjoint(&ids(&cut)) && whole[0]["traceId"] != cut[0]["traceId"]);
}

#[test]
fn a_run_without_a_wall_clock_needs_a_start_time() {
    let (desk, mock) = (Desk::new(), Mock::taking_all());
    desk.trace("t.json", [slice("a", 500, 1), slice("b", 507, 1)]);
    publish(&desk, &mock, &[], &["t.json"]).fails(2, "--start-time");
    assert!(mock.requests().is_empty());
    let spans = published(&desk, &["t.json", "--start-time", "2025-03-01T13:00:00+01:00"]);
    assert_eq!(times(named(&spans, "b")), [NOON * 1000 + 7000, NOON * 1000 + 8000]);
}

#[test]
fn args_become_attributes_flows_links_and_instants_events() {
    let desk = Desk::new();
    let args =
        json!({"n": -3, "half": 0.5, "dims": [true], "in": {"a": "b"}, "huge": u64::MAX, "thread.id": 9});
    let crowd: Value = (0..200).map(|i| (format!("key{i}"), i)).collect();
    let events = [
        with(slice("typed", 0, 1), json!({"args": args})),
        with(slice("crowded", 1, 1), json!({"args": crowd})),
        cuda_call("cudaLaunchKernel", 3, 2, 1),
        with(mark("i", "note", 4), json!({"args": {"x": 1}})),
        kernel("k", 7, 10, 10, 1),
    ];
    let spans = published(desk.trace("t.json", events), &["t.json", "--start-time", "1"]);
    let (typed, crowded, launch) =
        (attributes(named(&spans, "typed")), named(&spans, "crowded"), named(&spans, "cudaLaunchKernel"));
    let expected = json!([
        {"intValue": "-3"},
        {"doubleValue": 0.5},
        {"arrayValue": {"values": [{"boolValue": true}]}},
        {"kvlistValue": {"values": [{"key": "a", "value": {"stringValue": "b"}}]}},
        {"stringValue": "18446744073709551615"},
        {"intValue": "1"},
    ]);
    assert_eq!(json!(["n", "half", "dims", "in", "huge", "thread.id"].map(|key| &typed[key])), expected);
    let kept = attributes(crowded).as_object().unwrap().keys().filter(|key| key.starts_with("key")).count();
    assert_eq!(crowded["attributes"].as_array().unwrap().len(), 128);
    assert_eq!(crowded["droppedAttributesCount"], 200 - kept);
    assert_eq!(named(&spans, "k")["links"][0]["spanId"], launch["spanId"]);
    let event = &launch["events"][0];
    assert_eq!(
        [&event["name"], &event["timeUnixNano"], &attributes(event)["x"]["intValue"]],
        ["note", "1000004000", "1"]
    );
}

#[test]
fn each_rank_is_a_resource_that_the_environment_adds_to() {
    let (desk, mock) = (Desk::new(), Mock::taking_all());
    let variables =
        [("OTEL_SERVICE_NAME", "train"), ("OTEL_RESOURCE_ATTRIBUTES", "service.name=other, team = a%2Cb")];
    publish(&desk, &mock, &variables, &[&fixture("pytorch/gloo")]).ok();
    let described = mock.requests().into_iter().map(|request| {
        let resource = attributes(&request.json()["resourceSpans"][0]["resource"]);
        assert_eq!(["service.name", "team"].map(|key| &resource[key]["stringValue"]), ["train", "a,b"]);
        resource["spanwise.rank"]["intValue"].as_str().unwrap().to_owned()
    });
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(described)), ["0", "1"]);
}

#[test]
fn a_dry_run_sends_nothing_and_foretells_the_real_one() {
    let (desk, mock, variables) = (nested(), Mock::taking_all(), [("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "3")]);
    let dry = publish(&desk, &mock, &variables, &["t.json", "--dry-run"]).ok();
    assert!(mock.requests().is_empty() && dry.stderr.contains("would send 4 spans in 2 requests"));
    assert_eq!(publish(&desk, &mock, &variables, &["t.json"]).ok().stdout, dry.stdout);
    assert_eq!(Vec::from_iter(mock.requests().iter().map(|request| request.spans().len())), [3, 1]);
}

#[test]
fn times_beyond_64_bits_are_refused_and_not_clamped() {
    let (desk, mock) = (Desk::new(), Mock::taking_all());
    let trace = json!({"baseTimeNanoseconds": i64::MAX - 1000, "traceEvents": [slice("a", 0, 5)]});
    desk.write("t.json", trace.to_string());
    publish(&desk, &mock, &[], &["t.json"]).fails(2, "--start-time");
    assert!(mock.requests().is_empty());
}
