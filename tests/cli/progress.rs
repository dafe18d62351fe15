//! What a terminal shows while a command works.

use std::fs::File;
use std::io::{BufReader, Read};
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};
use std::time::Duration;

use crate::support::*;

/// The end that a person reads, and the one that a program writes to.
fn terminal() -> (File, File) {
    let [mut screen, mut program] = [0; 2];
    // SAFETY: the call fills in two new descriptors, which nothing else owns.
    unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut program, null_mut(), null(), null()), 0);
        (File::from_raw_fd(screen), File::from_raw_fd(program))
    }
}

#[test]
fn a_query_that_goes_on_says_so_on_a_terminal() {
    let desk = Desk::new();
    desk.trace("t.json", [slice("a", 0, 1)]);
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
    let (screen, program) = terminal();
    let mut query =
        desk.command(&["query", endless, "t.json"]).env("TERM", "xterm").stderr(program).spawn().unwrap();
    let (found, is_found) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut shown = Vec::new();
        let mut bytes = BufReader::new(screen).bytes().map_while(Result::ok);
        found.send(bytes.any(|byte| {
            shown.push(byte);
            shown.ends_with(b"running the query, ")
        }))
    });
    let was_shown = is_found.recv_timeout(Duration::from_secs(60));
    query.kill().unwrap();
    query.wait().unwrap();
    assert_eq!(was_shown, Ok(true));
}
