//! How spans get there, and what is said when they do not.

use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use serde_json::json;

use super::mock::{Mock, reply};
use super::{NOON, ids, nested, publish};
use crate::support::*;

const IN_PAIRS: (&str, &str) = ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "2");
/// An empty variable counts as unset.
const AS_PROTOBUF: (&str, &str) = ("OTEL_EXPORTER_OTLP_PROTOCOL", "");

/// A protobuf field of fewer than 128 bytes.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, bytes.len() as u8], bytes].concat()
}

#[test]
fn protobuf_is_the_default_and_variables_for_traces_win() {
    let (desk, mock) = (nested(), Mock::taking_all());
    let variables = [
        AS_PROTOBUF,
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "loser=1"),
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "x-team = a%20b==,x-id=0,"),
    ];
    publish(&desk, &mock, &variables, &["t.json"]).ok();
    let request = &mock.requests()[0];
    let headers = ["content-type", "content-encoding", "x-team", "x-id"].map(|key| &request.headers[key]);
    assert!(
        headers == ["application/x-protobuf", "gzip", "a b==", "0"] && !request.headers.contains_key("loser")
    );
    // The name, the kind, and the start as a fixed 64-bit number.
    let inner =
        [&field(5, b"inner")[..], &[6 << 3, 1, 7 << 3 | 1], &((NOON + 2) * 1000).to_le_bytes()].concat();
    assert!(request.body.windows(inner.len()).any(|bytes| bytes == inner));
}

#[test]
fn only_the_endpoint_for_traces_is_used_as_it_is() {
    let (desk, mock) = (nested(), Mock::taking_all());
    let [base, whole] = ["/otlp/", "/v1/traces"].map(|path| mock.url.clone() + path);
    let exact = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*base);
    publish(&desk, &mock, &[("OTEL_EXPORTER_OTLP_ENDPOINT", &base)], &["t.json"]).ok();
    publish(&desk, &mock, &[exact], &["t.json"]).ok();
    publish(&desk, &mock, &[exact], &["t.json", "--endpoint", &mock.url]).ok();
    publish(&desk, &mock, &[], &["t.json", "--endpoint", &whole]).ok();
    let paths = Vec::from_iter(mock.requests().into_iter().map(|request| request.path));
    assert_eq!(paths, ["/otlp/v1/traces", "/otlp/", "/v1/traces", "/v1/traces"]);
}

#[test]
fn wrong_settings_are_refused_before_anything_is_sent() {
    let (desk, mock) = (nested(), Mock::taking_all());
    for (name, value, code, words) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", 2, "does not speak gRPC"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "zip", 2, "none or gzip"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "5s", 2, "milliseconds"),
        ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "0", 2, "1 or more"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=1,Bearer hunter2", 2, "entry 2"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=hunter2%0A", 2, "entry 1"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &mock.url.replace("http://", "me:hunter2@"), 2, "not an http"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("{}/hunter2@x", mock.url), 2, "percent-encode"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "t.json", 3, "no certificates"),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", "hunter2", 2, "set both"),
    ] {
        let outcome = publish(&desk, &mock, &[(name, value)], &["t.json"]);
        outcome.fails(code, words);
        assert!(outcome.stderr.contains(name) && !outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn passing_trouble_is_retried_with_the_same_request_after_the_pause_asked_for() {
    let mock = Mock::new(|number, _| match number {
        0 => Vec::new(),
        1 => reply("502 Bad Gateway", ""),
        2 => reply("429 Too Many Requests\r\nretry-after: 2", ""),
        3 => reply("503 Service Unavailable\r\nretry-after: Sun, 06 Nov 1994 08:49:37 GMT", ""),
        4 => reply("504 Gateway Timeout\r\nretry-after: 0", ""),
        _ => reply("200 OK", ""),
    });
    let outcome = publish(&nested(), &mock, &[], &["t.json"]).ok();
    let requests = mock.requests();
    assert!(requests.len() == 6 && requests.iter().all(|request| request.body == requests[0].body));
    assert!(requests[3].time - requests[2].time >= Duration::from_secs(2));
    assert!(outcome.stderr.contains("Unavailable; trying again in 0.0 s"), "{}", outcome.stderr);
}

#[test]
fn a_failure_says_how_many_spans_arrived() {
    for (refusal, requests, words) in [
        (reply("503 Service Unavailable\r\nretry-after: 0", "busy"), 7, "503 Service Unavailable: busy"),
        (reply("429 Too Many Requests\r\nretry-after: 86400", ""), 2, "try again in 86400 s"),
        (
            reply("500 Internal Server Error", r#"{"code": 13, "message": "disk full"}"#),
            2,
            "Error: disk full",
        ),
        (
            reply("400 Bad Request\r\ncontent-type: application/x-protobuf", field(2, b"bad\x1b[2Jid")),
            2,
            r"Request: bad\u{1b}[2Jid",
        ),
        (reply("307 Temporary Redirect\r\nlocation: /elsewhere", ""), 2, "307"),
        (
            reply("200 OK\r\ncontent-type: text/html", "<!doctype html><title>Jaeger UI</title>"),
            2,
            "a web page",
        ),
    ] {
        let mock =
            Mock::new(move |number, _| if number == 0 { reply("200 OK", "{}") } else { refusal.clone() });
        let outcome = publish(&nested(), &mock, &[IN_PAIRS], &["t.json"]);
        outcome.fails(3, "2 of 4 spans arrived");
        outcome.fails(3, words);
        assert_eq!(mock.requests().len(), requests, "{words}");
    }
}

#[test]
fn a_receiver_that_never_answers_is_given_up() {
    let silent = Mock::new(|_, _| {
        loop {
            std::thread::park()
        }
    });
    let outcome = publish(&nested(), &silent, &[("OTEL_EXPORTER_OTLP_TIMEOUT", "50")], &["t.json"]);
    outcome.fails(3, "0 of 4 spans arrived");
    outcome.fails(3, "OTEL_EXPORTER_OTLP_TIMEOUT");
}

#[test]
fn a_batch_that_is_too_large_is_split() {
    let desk = Desk::new();
    let giant = with(slice("giant", 7, 1), json!({"args": {"text": "x".repeat(50_000)}}));
    desk.trace("t.json", many_events(1500).chain([giant]));
    let limited = |most: usize| {
        Mock::new(move |_, request| {
            reply(if request.body.len() > most { "413 Too Large" } else { "200 OK" }, "")
        })
    };
    let (arguments, [roomy, tight, closed]) =
        (["t.json", "--start-time", "1"], [60_000, 30_000, 0].map(limited));
    publish(&desk, &roomy, &[], &arguments).ok();
    assert_eq!([roomy.spans().len(), ids(&roomy.spans()).len()], [1502; 2]);
    publish(&desk, &tight, &[], &arguments).fails(3, "1,501 of 1,502 spans arrived");
    assert_eq!(tight.spans().len(), 1501);
    publish(&desk, &closed, &[], &arguments).fails(3, "0 of 1,502 spans arrived");
    assert!(closed.requests().len() < 30);
}

#[test]
fn partial_success_is_reported_and_not_retried() {
    let as_json = json!({"partialSuccess": {"rejectedSpans": "1", "errorMessage": "too old"}}).to_string();
    let as_protobuf = field(1, &[&[1 << 3, 1], &field(2, b"too old")[..]].concat());
    for (body, variables) in
        [(as_json.into_bytes(), &[IN_PAIRS][..]), (as_protobuf, &[IN_PAIRS, AS_PROTOBUF])]
    {
        let mock = Mock::new(move |number, _| reply("200 OK", if number == 0 { &body[..] } else { b"" }));
        publish(&nested(), &mock, variables, &["t.json"])
            .fails(3, "3 of 4 spans arrived; the receiver rejected 1: too old");
        assert_eq!(mock.requests().len(), 2);
    }
    let warning = Mock::new(|_, _| reply("200 OK", field(1, &field(2, b"slow down"))));
    let outcome = publish(&nested(), &warning, &[IN_PAIRS, AS_PROTOBUF], &["t.json"]).ok();
    assert_eq!(outcome.stderr.matches("slow down").count(), 1);
}

#[test]
fn a_reply_is_decoded_as_its_content_type_says() {
    let as_json = json!({"partialSuccess": {"rejectedSpans": "1", "errorMessage": "too old"}}).to_string();
    for (head, body, words) in [
        (
            "200 OK\r\ncontent-type: Application/JSON; charset=utf-8",
            as_json.as_bytes(),
            "rejected 1: too old",
        ),
        ("200 OK\r\ncontent-type: text/html", b"Please log in", "a web page"),
        ("200 OK\r\ncontent-type: application/x-protobuf", &field(1, &[1 << 3, 1])[..3], "Content-Type"),
        ("200 OK\r\ncontent-type: application/json", &as_json.as_bytes()[..9], "Content-Type"),
        ("400 Bad Request\r\ncontent-type: text/plain", b"<tenant> is unknown", "<tenant> is unknown"),
    ] {
        let answer = reply(head, body);
        let mock = Mock::new(move |_, _| answer.clone());
        publish(&nested(), &mock, &[AS_PROTOBUF], &["t.json", "--endpoint", &mock.url]).fails(3, words);
    }
}

#[test]
fn secrets_reach_the_receiver_but_no_message_even_if_it_repeats_them() {
    let mock = Mock::new(|number, request| {
        let head = if number == 0 { "503 Busy\r\nretry-after: 0" } else { "401 Unauthorized" };
        reply(
            head,
            json!([request.headers["authorization"], request.headers["x-key"], "hunter2", request.path])
                .to_string(),
        )
    });
    let endpoint = mock.url.replace("//", "//alice:hunter%32@") + "?token=opensesame";
    let variables = [("OTEL_EXPORTER_OTLP_HEADERS", "x-key=sword%22fish")];
    let outcome = publish(&nested(), &mock, &variables, &["t.json", "-v", "--endpoint", &endpoint]);
    outcome.fails(3, "401 Unauthorized");
    // From `printf alice:hunter2 | base64`.
    let (basic, request) = ("YWxpY2U6aHVudGVyMg==", &mock.requests()[0]);
    assert_eq!(request.headers["authorization"], format!("Basic {basic}"));
    assert_eq!(request.path, "/v1/traces?token=opensesame");
    for secret in ["alice", "hunter", "opensesame", "sword", basic] {
        assert!(!outcome.stderr.contains(secret), "{}", outcome.stderr);
    }
}

#[test]
#[allow(deprecated, reason = "these builders take the only provider that is built")]
fn tls_checks_the_receiver_and_presents_a_client_certificate() {
    let [server, client] =
        ["127.0.0.1", "client"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let desk = nested();
    desk.write("server.pem", server.cert.pem()).write("client.pem", client.cert.pem());
    desk.write("server.key", server.signing_key.serialize_pem())
        .write("client.key", client.signing_key.serialize_pem());
    let mut clients = rustls::RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    let key = PrivateKeyDer::Pkcs8(server.signing_key.serialize_der().into());
    let config = rustls::ServerConfig::builder()
        .with_client_cert_verifier(WebPkiClientVerifier::builder(Arc::new(clients)).build().unwrap())
        .with_single_cert(vec![server.cert.der().clone()], key);
    let mock = Mock::with_tls(Some(config.unwrap()), |_, _| reply("200 OK", ""));
    let with = |trust: (&str, &str), key: &str| {
        let identity =
            [("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", "client.pem"), ("OTEL_EXPORTER_OTLP_CLIENT_KEY", key)];
        publish(&desk, &mock, &[trust, identity[0], identity[1]], &["t.json"])
    };
    let trusting = |file| ("OTEL_EXPORTER_OTLP_CERTIFICATE", file);
    let distrusted = with(trusting(""), "client.key");
    distrusted.fails(3, "invalid peer certificate");
    assert!(!distrusted.stderr.contains("trying again"));
    with(trusting("server.pem"), "server.key").fails(3, "does not fit");
    assert!(mock.requests().is_empty());
    with(trusting("server.pem"), "client.key").ok();
    with(("SSL_CERT_FILE", "server.pem"), "client.key").ok();
    assert_eq!(mock.spans().len(), 8);
}
