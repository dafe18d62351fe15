//! What all findings are worked out from, and the phrases that they share.

use std::sync::OnceLock;

use super::commands::Commands;
use super::steady::{Scope, Steady};
use crate::analysis::origins::Origins;
use crate::analysis::path::{NameId, Reason, Study};
use crate::link::State;
use crate::meaning::{Code, title};
use crate::state::{Part, PartId, Role, SpanId, SpanRef, Window};
use crate::units;

/// What takes less of the explained time than this is not worth a reader's attention.
const LEAST_PERCENT: i64 = 5;

pub struct Case<'a> {
    pub state: &'a State,
    pub study: &'a Study<'a>,
    pub steady: Option<Steady>,
    /// How much of the selected run is left out, as warm-up or start-up.
    pub outside: i64,
    /// As much of that as lies after the last work.
    pub tail: i64,
    pub lead: i64,
    pub commands: Commands,
    origins: Vec<OnceLock<Origins<'a>>>,
}

impl<'a> Case<'a> {
    pub fn new(state: &'a State, study: &'a Study<'a>, scope: Scope, commands: Commands) -> Self {
        let origins = study.parts().iter().map(|_| OnceLock::new()).collect();
        Case {
            state,
            study,
            steady: scope.steady,
            outside: scope.outside,
            tail: scope.tail,
            lead: scope.lead,
            commands,
            origins,
        }
    }

    pub fn parts(&self) -> &'a [Part] {
        self.study.parts()
    }

    pub fn window(&self) -> Window {
        self.study.window()
    }

    pub fn length(&self) -> i64 {
        self.study.path.recorded_ns()
    }

    pub fn origins(&self, part: PartId) -> &Origins<'a> {
        self.origins[part.index()].get_or_init(|| Origins::of(&self.parts()[part]))
    }

    pub fn rank_of(&self, span: SpanRef) -> u32 {
        self.parts()[span.part].rank_of_span(span.span)
    }

    pub fn has_tasks(&self) -> bool {
        self.parts().iter().any(|part| part.tasking.has_tasks())
    }

    /// Whether a span starts in the window.
    pub fn includes(&self, part: &Part, span: SpanId) -> bool {
        let [start, _] = part.times(span);
        self.window().touches(start, start)
    }

    /// Whether the stretch may hold what a program does only once.
    pub fn has_start_up(&self) -> bool {
        self.steady.is_none() && self.state.window().is_none()
    }

    pub fn matters(&self, time: i64) -> bool {
        time > 0 && time / LEAST_PERCENT >= self.length() / 100
    }

    pub fn time(&self, time: impl Into<i128>) -> String {
        self.state.unit().time(time)
    }

    /// Such as `11.9 ms (63%)`.
    pub fn amount(&self, time: i64) -> String {
        format!("{} ({})", self.time(time), share(time, self.length()))
    }

    /// Such as `3 times a step`.
    pub fn how_often(&self, count: u64) -> String {
        let times = |count: u64| match count {
            1 => "once".into(),
            2 => "twice".into(),
            _ => format!("{} times", units::count(count)),
        };
        match self.steady.as_ref().map(|steady| steady.summary.count).filter(|&steps| steps > 1) {
            Some(steps) if count.is_multiple_of(steps) => format!("{} a step", times(count / steps)),
            Some(steps) => format!("{} in {steps} steps", times(count)),
            None => times(count),
        }
    }

    pub fn title(&self, name: NameId) -> String {
        let row = &self.study.path.names[name];
        match row.kind {
            Some(_) => title(&row.name, &row.domain, row.kind),
            None if name == Reason::Unexplained.into() => "untraced code".into(),
            None => row.name.clone(),
        }
    }

    /// Such as `Most of it: a 5 ms, b 3 ms.` Names with little of the time are left out.
    pub fn leading(&self, lead: &str, times: &[(NameId, i64)]) -> String {
        const MOST_NAMED: usize = 3;
        let largest = times.first().map_or(0, |&(_, time)| time);
        let named = times.iter().take(MOST_NAMED).filter(|&&(_, time)| time >= largest / 20);
        let named =
            Vec::from_iter(named.map(|&(name, time)| format!("{} {}", self.title(name), self.time(time))));
        format!("{lead}: {}.", named.join(", "))
    }

    /// The last few callers of a span and the span itself, without the frames of libraries between them.
    pub fn stack_text(&self, SpanRef { part, span }: SpanRef) -> String {
        const MOST_FRAMES: usize = 4;
        let origins = self.origins(part);
        let part = origins.part;
        let outermost_operator = origins.outermost_operator(span);
        let is_telling = |&frame: &SpanId| match origins.code(frame) {
            _ if frame == span || Some(frame) == outermost_operator => true,
            Code::Library | Code::Other => false,
            _ => part.role_of(frame) != Role::Step && !part.meaning_of(frame).computes,
        };
        let frames = origins.stack(span).filter(is_telling).take(MOST_FRAMES);
        let mut names = Vec::from_iter(frames.map(|frame| short_title(origins, frame)));
        names.dedup();
        names.reverse();
        names.join(" > ")
    }
}

/// A frame goes without the folders of its file.
pub fn short_title(origins: &Origins, span: SpanId) -> String {
    let part = origins.part;
    let name = part.name_of(span);
    match origins.code(span) {
        Code::Own { path, .. } => name.replacen(path, path.rsplit(['/', '\\']).next().unwrap_or(path), 1),
        _ => title(name, part.string(part.label_of(span).domain), Some(part.kind_of(span))),
    }
}

/// In whole percent, but never rounded to all or nothing.
pub fn share(part: i64, whole: i64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        percent if percent > 0.0 && percent < 0.5 => "under 1%".into(),
        percent if (99.5..99.95).contains(&percent) => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}
