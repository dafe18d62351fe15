//! `serve-static`, short of a browser: its files, its server and its messages.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::support::*;

const HOSTILE: &str = "</script><img src=x onerror=alert(1)>";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.trace("t.json", [slice("outer", 0, 100), slice(HOSTILE, 10, 20)]);
    desk
}

fn inflated_json(desk: &Desk, path: &str) -> Value {
    serde_json::from_reader(flate2::read::GzDecoder::new(&desk.read(path)[..])).unwrap()
}

/// The runs of the site in that folder.
pub fn site_runs(desk: &Desk, site: &str) -> Vec<Value> {
    serde_json::from_value(inflated_json(desk, &format!("{site}/site.bin"))).unwrap()
}

/// A JSON file of its first run.
pub fn site_json(desk: &Desk, site: &str, name: &str) -> Value {
    let folder = site_runs(desk, site)[0]["folder"].clone();
    inflated_json(desk, &format!("{site}/{}/{name}.bin", folder.as_str().unwrap()))
}

pub struct Served {
    child: Option<Child>,
    address: String,
}

impl Served {
    pub fn start(command: &mut Command) -> Served {
        let (mut child, mut url) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        let address = url.strip_prefix("http://").and_then(|url| url.strip_suffix("/\n")).unwrap().into();
        Served { child: Some(child), address }
    }

    fn ask(&self, request: &str, host: &str) -> String {
        String::from_utf8_lossy(&self.answer(request, host)).into()
    }

    pub fn body_of(&self, path: &str) -> Vec<u8> {
        let answer = self.answer(&format!("GET /{path}"), "localhost");
        assert!(answer.starts_with(b"HTTP/1.1 200"), "{path}");
        answer[memchr::memmem::find(&answer, b"\r\n\r\n").unwrap() + 4..].into()
    }

    fn answer(&self, request: &str, host: &str) -> Vec<u8> {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_end(&mut answer).unwrap();
        answer
    }

    fn interrupt(mut self) -> Outcome {
        let child = self.child.take().unwrap();
        Outcome::of(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())])).ok();
        child.wait_with_output().unwrap().into()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.iter_mut().for_each(|child| drop(child.kill()));
    }
}

#[test]
fn the_server_serves_the_site_and_nothing_else() {
    let desk = desk();
    let server = Served::start(&mut desk.command(&["serve-static", "t.json", "--port", "0"]));
    assert!(server.address.starts_with("127.0.0.1:"));
    for (path, kind) in [
        ("/", "text/html"),
        ("/viewer/main.js", "text/javascript"),
        ("/viewer/style.css", "text/css"),
        ("/site.bin", "application/octet-stream"),
    ] {
        let answer = server.ask(&format!("GET {path}"), &server.address);
        assert!(
            answer.starts_with("HTTP/1.1 200") && answer.contains(&format!("content-type: {kind}")),
            "{path}"
        );
        assert!(answer.contains("cache-control: no-store"));
    }
    for (request, host, status) in [
        ("GET /", "localhost:1234", "200"),
        ("GET /", "elsewhere.example", "403"),
        ("GET /t.json", "localhost", "404"),
        ("GET /viewer/../../t.json", "localhost", "404"),
        ("POST /", "localhost", "405"),
    ] {
        assert_eq!(&server.ask(request, host)[9..12], status, "{request} on {host}");
    }
    assert!(!server.interrupt().ok().stderr.contains("warning"));
}

#[test]
fn a_taken_port_is_passed_over_unless_it_was_asked_for() {
    let (desk, _default) = (desk(), TcpListener::bind("127.0.0.1:8740"));
    let server = Served::start(&mut desk.command(&["serve-static", "t.json"]));
    let port = server.address.rsplit(':').next().unwrap();
    assert_ne!(port, "8740");
    let refused = desk.run(&["serve-static", "t.json", "--port", port]);
    assert!(refused.code != 0 && refused.stderr.contains("cannot listen"), "{}", refused.stderr);
}

#[test]
fn the_server_says_how_to_reach_it_and_who_else_can() {
    let desk = desk();
    let mut command = desk.command(&["serve-static", "t.json", "--host", "0.0.0.0", "--port", "0"]);
    let server =
        Served::start(command.env("SSH_CONNECTION", "192.0.2.1 5000 192.0.2.2 2222").env("USER", "me"));
    let tunnel = format!("ssh -L {}:{} -p 2222 me@192.0.2.2", &server.address[10..], server.address);
    let said = server.interrupt().ok().stderr;
    assert!(said.contains("not loopback") && said.contains(&tunnel), "{said}");
}

#[test]
fn a_folder_is_replaced_only_when_forced_and_keeps_nothing_of_the_earlier_run() {
    let desk = desk();
    let folders =
        || Vec::from_iter(desk.path("site/data").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    desk.run(&["serve-static", "t.json", "-o", "site"]).ok();
    let earlier = folders();
    desk.trace("u.json", [slice("outer", 0, 130)])
        .run(&["serve-static", "u.json", "-o", "site"])
        .fails(3, "--force");
    desk.run(&["serve-static", "u.json", "-o", "site", "--force"]).ok();
    assert!(folders().len() == 1 && folders() != earlier);

    desk.run(&["serve-static", "u.json", "--base", "t.json", "-o", "both"]).ok();
    assert_eq!(row(&site_json(&desk, "both", "diff"), "outer")["delta_inclusive_ns"], json!(30_000));
}

#[test]
fn a_single_file_refers_to_no_other_and_holds_no_text_of_the_trace() {
    let desk = desk();
    assert_eq!(desk.run(&["serve-static", "t.json", "--single-file"]).ok().stdout, "spanwise.html\n");
    let page = String::from_utf8(desk.read("spanwise.html")).unwrap();
    assert!(!page.contains("onerror") && !page.contains(" src=") && page.contains("id=\"site.bin\""));
    assert!(page.split("href=\"").skip(1).all(|link| link.starts_with("data:") || link.starts_with('#')));
}

/// Three repeats of a program that takes 1 ms a step, and three of one that takes 1.5 ms.
fn desk_with_repeats() -> Desk {
    let desk = Desk::new();
    for (side, time) in [("old", 1000), ("new", 1500)] {
        for (repeat, noise) in [0, -10, 10].into_iter().enumerate() {
            desk.trace(&format!("{side}/run{repeat}.json"), steps_of(&[("work", time + noise)], 10));
        }
    }
    desk
}

#[test]
fn the_paths_after_base_and_head_are_repeats() {
    let desk = desk_with_repeats();
    let old = ["old/run0.json", "old/run1.json", "old/run2.json"];
    let new = ["new/run0.json", "new/run1.json", "new/run2.json"];
    for (arguments, repeats) in [
        ([&[new[0], "--base"][..], &old].concat(), [1, 3]),
        ([&["--head"][..], &new, &["--base"], &old].concat(), [3, 3]),
        (vec!["--head", "new", "--base", "old"], [3, 3]),
        // The first release took this order too.
        (vec!["--base", old[0], new[0]], [1, 1]),
    ] {
        desk.run(&[&["serve-static", "-o", "site", "--force"][..], &arguments].concat()).ok();
        assert_eq!(column(&site_runs(&desk, "site"), "repeats"), json!(repeats), "{arguments:?}");
        let diff = site_json(&desk, "site", "diff");
        assert_eq!(row(&diff, "work")["delta_exclusive_ns"], 5_000_000, "{arguments:?}");
    }
    desk.run(&["serve-static", new[0], new[1], "--base", old[0], old[1], "-o", "other"]).fails(2, "--head");
    desk.run(&["serve-static", "--base", old[0], "-o", "other"]).fails(2, "no run to compare");
}

#[test]
fn one_side_of_a_comparison_can_come_from_standard_input() {
    let desk = desk_with_repeats();
    let head = desk.read("new/run0.json");
    desk.pipe(&head, &["serve-static", "-", "--base", "old/run0.json", "-o", "site"]).ok();
    assert_eq!(row(&site_json(&desk, "site", "diff"), "work")["delta_exclusive_ns"], 5_000_000);
    desk.run(&["serve-static", "-", "--base", "-", "-o", "other"]).fails(2, "only one run");
}

#[test]
fn a_history_shows_its_last_point_and_names_no_folder_of_the_machine() {
    let desk = Desk::new();
    let points = Vec::from_iter((0..8).map(|night| {
        let name = format!("private_folder/night{night}.json");
        desk.trace(&name, steps_of(&[("work", if night < 5 { 1000 } else { 1500 } + night % 2)], 10));
        desk.path(&name).display().to_string()
    }));
    let points = Vec::from_iter(points.iter().map(String::as_str));
    desk.run(&[&["serve-static", "-o", "site", "--base", points[0], "--history"][..], &points].concat()).ok();
    assert_eq!(row(&site_json(&desk, "site", "history"), "work")["index"], 5);
    assert_eq!(row(&site_json(&desk, "site", "summary"), "work")["exclusive_ns"], 15_010_000);
    let files = ["history", "diff", "explain"].map(|name| site_json(&desk, "site", name));
    let text = json!([site_runs(&desk, "site"), files]).to_string();
    assert!(text.contains("night7.json") && !text.contains("private_folder"), "{text}");
}

#[test]
fn a_server_outlives_the_snapshot_that_it_shows() {
    let desk = desk();
    desk.run(&["convert", "t.json", "-o", "t.spw"]).ok();
    let served = Served::start(&mut desk.command(&["serve-static", "t.spw", "--port", "0"]));
    desk.write("t.spw", "");
    assert!(served.ask("GET /site.bin", "localhost").starts_with("HTTP/1.1 200"));
    served.interrupt().ok();
}
