//! Appends JSON events to a buffer.

use super::threads::Threads;
use crate::json::write_string;
use crate::state::Part;

/// The text of events under construction.
#[derive(Default)]
pub struct Text(pub Vec<u8>);

impl Text {
    pub fn raw(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    pub fn number(&mut self, key: &str, value: impl itoa::Integer) -> &mut Self {
        self.raw(",\"").raw(key).raw("\":").raw(itoa::Buffer::new().format(value))
    }

    /// Microseconds with exact decimals. Times are never negative here.
    pub fn micros(&mut self, key: &str, nanos: i64) -> &mut Self {
        let nanos = nanos.max(0);
        let digit = |place: i64| b'0' + (nanos / place % 10) as u8;
        self.number(key, nanos / 1000);
        if nanos % 1000 == 0 { self } else { self.raw([b'.', digit(100), digit(10), digit(1)]) }
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        write_string(text, &mut self.0);
        self
    }

    pub fn begin(&mut self, phase: &str, pid: u32, tid: u32, time: i64) -> &mut Self {
        self.raw(",\n{\"ph\":\"")
            .raw(phase)
            .raw("\"")
            .number("pid", pid)
            .number("tid", tid)
            .micros("ts", time)
    }

    /// A member inside `args`, with a comma after it.
    pub fn member(&mut self, key: &str, value: &impl serde::Serialize) -> &mut Self {
        self.raw("\"").raw(key).raw("\":");
        serde_json::to_writer(&mut self.0, value).expect("plain values can be written to a vector");
        self.raw(",")
    }

    /// Both ends of a flow. `more` is members for each, and starts with a comma.
    pub fn flow(&mut self, id: u64, from: FlowEnd, to: FlowEnd, more: &[u8]) {
        // Perfetto takes the ends in time order.
        let leaves = from.inside(from.time.min(to.inside(to.time)));
        for (phase, end, time) in [("s", from, leaves), ("f", to, to.inside(to.time.max(leaves)))] {
            self.begin(phase, end.pid, end.tid, time).number("id", id).raw(more);
            if let Some(span) = end.span {
                self.number("span", span);
            }
            self.raw(if phase == "f" { ",\"bp\":\"e\"}" } else { "}" });
        }
    }
}

/// In run time.
#[derive(Clone, Copy)]
pub struct FlowEnd {
    pid: u32,
    tid: u32,
    start: i64,
    end: i64,
    time: i64,
    /// The span's number, where the time alone would not tell it from another.
    pub span: Option<u64>,
}

impl FlowEnd {
    pub fn new(part: &Part, threads: &Threads, span: usize, time: i64) -> FlowEnd {
        let (pid, tid) = threads.place(part, span);
        FlowEnd {
            pid,
            tid,
            start: part.run_time(part.spans.start[span]),
            end: part.run_time(part.spans.end[span]),
            time,
            span: None,
        }
    }

    /// A flow binds to the slice that is open at its time, which a slice is not at its very end.
    fn inside(&self, time: i64) -> i64 {
        time.min(self.end.saturating_sub(1)).max(self.start)
    }
}
