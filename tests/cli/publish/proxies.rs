//! Which proxy is asked. Every proxy and receiver here is a mock on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Sender, channel};

use super::mock::{Mock, reply};
use super::nested;
use crate::support::*;

/// The URL of a proxy that reports its name when it is asked, and refuses.
fn proxy(name: &'static str, asked: Sender<&'static str>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            asked.send(name).unwrap();
            stream.write_all(&reply("403 Forbidden", "")).unwrap();
        }
    });
    url
}

#[test]
fn the_proxy_follows_the_scheme_of_the_endpoint() {
    let (desk, mock, (sender, asked)) = (nested(), Mock::taking_all(), channel());
    // This spelling of loopback is not exempt from proxies.
    let place = mock.url.replace("http://127.0.0.1", "127.1");
    for (scheme, names, exempt, expected) in [
        ("http", &["HTTPS_PROXY"][..], "", None),
        ("http", &["HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY"], "", Some("HTTP_PROXY")),
        ("http", &["HTTP_PROXY", "http_proxy"], "", Some("http_proxy")),
        ("http", &["HTTPS_PROXY", "ALL_PROXY"], "", Some("ALL_PROXY")),
        ("http", &["HTTP_PROXY"], "127.1", None),
        ("https", &["HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY"], "", Some("HTTPS_PROXY")),
    ] {
        let mut command = desk.command(&["publish", "t.json", "--endpoint", &format!("{scheme}://{place}")]);
        command.envs(names.iter().map(|&name| (name, proxy(name, sender.clone())))).env("NO_PROXY", exempt);
        let outcome = Outcome::of(&mut command);
        assert_eq!(asked.try_iter().last(), expected, "{}", outcome.stderr);
        assert_eq!(outcome.code, if expected.is_some() { 3 } else { 0 }, "{}", outcome.stderr);
    }
    assert_eq!(mock.requests().len(), 2);

    let mut command = desk.command(&["publish", "t.json", "--endpoint", &format!("http://{place}")]);
    let outcome = Outcome::of(command.env("HTTP_PROXY", "socks5://me:hunter2@127.0.0.1")).ok();
    assert!(outcome.stderr.contains("HTTP_PROXY is not the URL of an HTTP proxy"), "{}", outcome.stderr);
    assert_eq!(mock.requests().len(), 3);
    assert!(!outcome.stderr.contains("hunter2"));
}
