//! The device work that a stretch of the host launched, which may run long after it.

use crate::state::notes::NoteKind;
use crate::state::{IdVec, Note, Part, PartId, SpanId, ThreadKey, Window};
use crate::units::{Unit, percent};

pub const LAUNCHED_OUTSIDE: NoteKind = NoteKind::notice(
    "launched-outside",
    "kernels and copies in the window were launched outside it, so no range or operator has their GPU time",
);

/// The middle half of a call. Its ends may stick out of its operator, since another library takes their times.
pub fn core_of(part: &Part, call: SpanId) -> [i64; 2] {
    let margin = part.spans.duration(call) / 4;
    [part.spans.start[call] + margin, part.spans.end[call] - margin]
}

/// A stretch of the host.
#[derive(Clone, Copy)]
pub struct Launcher {
    pub window: Window,
    /// The only thread of its process that counts. Without one, others work for it, as that of a backward pass does.
    pub thread: Option<(PartId, ThreadKey)>,
}

impl Launcher {
    /// By span: whether it is device work that was launched here.
    pub fn launched(&self, part: &Part) -> IdVec<SpanId, bool> {
        let mut is_launched = IdVec::zeroed(part.spans.len());
        for (call, work) in part.launched_work() {
            let [from, to] = core_of(part, call).map(|time| part.run_time(time));
            let is_bystander = self.thread.is_some_and(|(stored_as, thread)| {
                let own = part.thread_of(part.tracks.containing(call));
                stored_as == part.stored_as && own.group == thread.group && own != thread
            });
            is_launched[work] = self.window.from <= from && to <= self.window.to && !is_bystander;
        }
        is_launched
    }
}

/// How the device work in a window differs from what was launched in it.
#[derive(Default)]
pub struct Mismatch {
    inside_ns: i128,
    launched_ns: i128,
    both_ns: i128,
    count: u64,
}

impl Mismatch {
    pub fn add(&mut self, part: &Part, window: Window) {
        if part.launched_work().next().is_none() {
            return;
        }
        let is_launched = Launcher { window, thread: None }.launched(part);
        for work in part.spans.ids().filter(|&span| part.kind_of(span).is_device_work()) {
            let [start, end] = part.times(work);
            let inside = i128::from(window.clamp(end) - window.clamp(start));
            self.inside_ns += inside;
            if is_launched[work] {
                self.launched_ns += i128::from(end - start);
                self.both_ns += inside;
            }
            self.count += u64::from(is_launched[work] != window.touches(start, end));
        }
    }

    /// If the two differ by more than a fifth.
    pub fn note(&self) -> Option<Note> {
        let Mismatch { inside_ns, launched_ns, both_ns, count } = *self;
        let late = (launched_ns > both_ns).then(|| {
            format!(
                "{} of the device work that the window launched ran after it",
                percent(launched_ns - both_ns, launched_ns)
            )
        });
        let foreign = (inside_ns > both_ns).then(|| {
            format!(
                "{} of device work in the window was launched before it",
                Unit::Nanoseconds.time(inside_ns - both_ns)
            )
        });
        let facts = Vec::from_iter(foreign.into_iter().chain(late)).join(", and ");
        let message =
            format!("{facts}; --follow-launches takes just what the span launched, whenever that ran");
        (both_ns * 5 < inside_ns.max(launched_ns) * 4).then(|| LAUNCHED_OUTSIDE.worded(count.max(1), message))
    }
}
