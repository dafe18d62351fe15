//! Appends JSON events to a buffer.

use crate::json::write_string;
use crate::write::timeline::{Flow, Place};

/// Marks an event that only redraws what others say, so our reader skips it.
pub const DERIVED: &str = ",\"spanwise_derived\":1";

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

    pub fn begin(&mut self, phase: &str, Place { pid, tid }: Place, time: i64) -> &mut Self {
        self.raw(",\n{\"ph\":\"")
            .raw(phase)
            .raw("\"")
            .number("pid", pid)
            .number("tid", tid)
            .micros("ts", time)
    }

    /// Metadata about something that is not in the model.
    pub fn derived_metadata(&mut self, name: &str, place: Place, args: serde_json::Value) {
        self.begin("M", place, 0).raw(DERIVED).raw(",\"name\":").string(name);
        self.raw(",\"args\":").raw(args.to_string()).raw("}");
    }

    /// The members that name a flow by its kind, each after a comma.
    pub fn flow_title(&mut self, flow: Flow) -> &mut Self {
        let kind = flow.kind.as_str();
        let suffix = if flow.is_inferred { " (inferred)" } else { "" };
        self.raw(",\"cat\":").string(kind).raw(",\"name\":\"").raw(kind).raw(suffix).raw("\"")
    }

    /// Both ends of a flow. `more` is members for each, and starts with a comma.
    pub fn flow(&mut self, id: u64, flow: Flow, [from, to]: [FlowEnd; 2], more: &[u8]) {
        for (phase, end, time) in [("s", from, flow.leaves), ("f", to, flow.arrives)] {
            self.begin(phase, end.place, time).number("id", id).raw(more);
            if let Some(span) = end.span {
                self.number("span", span);
            }
            if end.moved_by != 0 {
                self.number("spanwise_moved", end.moved_by);
            }
            self.raw(if phase == "f" { ",\"bp\":\"e\"}" } else { "}" });
        }
    }
}

pub struct FlowEnd {
    pub place: Place,
    /// The span's number, where the time alone would not tell it from another.
    pub span: Option<u64>,
    /// How much earlier it is drawn than it was, in nanoseconds. Such an end has its span's number.
    pub moved_by: i64,
}
