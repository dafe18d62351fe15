//! What the spelling of a pid, or of its name, tells.

use super::batch::number_of;

/// A pid such as `[TP01] 4711`, which a tool that joins traces has marked, as its mark and the original.
pub fn split_mark(pid: &str) -> (&str, &str) {
    pid.strip_prefix('[').and_then(|rest| rest.split_once("] ")).unwrap_or(("", pid))
}

pub fn pid_number(pid: &str) -> Option<i64> {
    let (_, original) = split_mark(pid);
    number_of(original.as_bytes())
}

/// What stands before the device in the name of one of XLA's pids: a host's name, or a job and a task.
pub fn host_in(process_name: &str) -> &str {
    let at = process_name.find("/device:").or(process_name.find("/host:"));
    process_name[..at.unwrap_or(0)].trim()
}
