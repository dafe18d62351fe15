//! Joins begins to ends, in time order, and places the instants.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::{Mark, MarkLink, SiteId, ThreadId};
use super::collect::Trace;
use super::dialect::Dialect;
use super::placement::{Placer, Use};
use crate::state::builder::{Builder, NewSpan};
use crate::state::notes::{UNCLOSED, UNMATCHED_END};
use crate::state::tables::Instant;
use crate::state::{Flags, IdVec, LabelId, SpanId, TrackId};

/// The marks among which an end looks for its begin.
#[derive(PartialEq, Eq, Hash)]
enum Family<'a> {
    Context { thread: ThreadId },
    Nestable { category: &'a str, id: u64 },
    Stepped { name: &'a str, id: u64 },
}

struct Open {
    span: SpanId,
    site: SiteId,
    /// For `S`: the step in progress, and where the next one would start.
    step: Option<SpanId>,
    step_start: i64,
}

pub fn pair_marks<'a>(trace: &'a Trace, dialect: Dialect, placer: &mut Placer<'a>, builder: &mut Builder) {
    // MXNet writes each operator twice: as `B` and `E`, and again as `b` and `e`.
    let begins = trace.marks.iter().filter(|mark| dialect == Dialect::Mxnet && mark.phase == b'B');
    let twinned: FxHashSet<&str> = begins.map(|mark| &*trace.site(mark.site).category).collect();
    // An end whose name no begin has must not search all the begins that such ends leave open.
    let mut is_begun = IdVec::zeroed(trace.sites.items.len());
    for mark in trace.marks.iter().filter(|mark| b"BbS(".contains(&mark.phase)) {
        is_begun[mark.site] = true;
    }
    let begun_names: FxHashSet<&str> =
        is_begun.ids().filter(|&site| is_begun[site]).map(|site| &*trace.site(site).name).collect();
    let is_hopeless =
        |end: &Mark, name: &str| !is_begun[end.site] && !name.is_empty() && !begun_names.contains(name);
    let mut pairer = Pairer {
        trace,
        dialect,
        placer,
        builder,
        on_thread: trace.threads.items.iter().map(|_| Vec::new()).collect(),
        in_family: FxHashMap::default(),
        async_labels: FxHashMap::default(),
    };
    for mark in &trace.marks {
        let site = trace.site(mark.site);
        let nestable = Family::Nestable { category: &site.category, id: mark.id };
        let stepped = Family::Stepped { name: &site.name, id: mark.id };
        match mark.phase {
            _ if let MarkLink::Opens(span) = mark.link => {
                pairer.on_thread[mark.thread].push(Open::new(span, mark))
            }
            _ if let MarkLink::Step(step) = mark.link => pairer.step(stepped, step, mark),
            b'E' | b'e' | b')' if is_hopeless(mark, &site.name) => pairer.close(None, mark),
            b'E' => pairer.end_on_thread(mark),
            b'b' | b'e' if twinned.contains(&*site.category) => {}
            b'b' => pairer.begin(nestable, mark),
            b'e' => pairer.end(nestable, mark),
            b'(' => pairer.begin(Family::Context { thread: mark.thread }, mark),
            b')' => pairer.end(Family::Context { thread: mark.thread }, mark),
            b'S' => pairer.begin(stepped, mark),

            b'F' => pairer.end(stepped, mark),
            _ => pairer.instant(mark),
        }
    }
    pairer.close_the_rest();
}

/// Equal times keep file order, which zero-length pairs depend on.
pub fn sort_by_time(marks: &mut [Mark]) {
    marks.par_sort_by_key(|mark| mark.time);
}

impl Open {
    fn new(span: SpanId, mark: &Mark) -> Open {
        Open { span, site: mark.site, step: None, step_start: mark.time }
    }
}

struct Pairer<'a, 'b> {
    trace: &'a Trace,
    dialect: Dialect,
    placer: &'b mut Placer<'a>,
    builder: &'b mut Builder,
    on_thread: IdVec<ThreadId, Vec<Open>>,
    in_family: FxHashMap<Family<'a>, Vec<Open>>,
    async_labels: FxHashMap<(SiteId, bool), LabelId>,
}

impl<'a> Pairer<'a, '_> {
    fn end_on_thread(&mut self, mark: &Mark) {
        let open = take_match(self.trace, &mut self.on_thread[mark.thread], mark);
        self.close(open, mark);
    }

    fn begin(&mut self, family: Family<'a>, mark: &Mark) {
        let span = self.open_span(mark);
        let nests = !matches!(family, Family::Stepped { .. });
        let open = self.in_family.entry(family).or_default();
        if nests && let Some(parent) = open.last() {
            self.builder.parents.push((span, parent.span));
        }
        open.push(Open::new(span, mark));
    }

    fn end(&mut self, family: Family<'a>, mark: &Mark) {
        let open = self.in_family.get_mut(&family).and_then(|open| take_match(self.trace, open, mark));
        self.close(open, mark);
    }

    /// `T` names the stretch after it, and `p` the stretch before it.
    fn step(&mut self, family: Family<'a>, site: SiteId, mark: &Mark) {
        let Some(mut open) = self.in_family.get_mut(&family).and_then(Vec::pop) else {
            return self.instant(mark);
        };
        if let Some(step) = open.step.take() {
            self.set_end(step, mark.time);
        }
        let start = if mark.phase == b'T' { mark.time } else { open.step_start };
        let track = self.builder.spans[open.span].track;
        let label = self.label(site, false);
        let step = self.builder.span(NewSpan {
            start,
            end: start,
            track,
            label,
            args: mark.args,
            flags: Flags::UNCLOSED,
        });
        self.builder.parents.push((step, open.span));
        match mark.phase {
            b'T' => open.step = Some(step),
            _ => self.set_end(step, mark.time),
        }
        self.in_family.entry(family).or_default().push(Open { step_start: mark.time, ..open });
    }

    fn label(&mut self, site: SiteId, is_context: bool) -> LabelId {
        let new_label = || self.dialect.async_label(self.trace.site(site), is_context, self.builder);
        *self.async_labels.entry((site, is_context)).or_insert_with(new_label)
    }

    fn open_span(&mut self, mark: &Mark) -> SpanId {
        let start = mark.time;
        let is_context = mark.phase == b'(';
        let label = self.label(mark.site, is_context);
        let track = match is_context && self.dialect != Dialect::Mxnet {
            true => self.placer.track(mark.thread, Use::of(self.builder.label_kind(label)), self.builder),
            false => self.async_track(mark),
        };
        self.builder.span(NewSpan {
            start,
            end: start,
            track,
            label,
            args: mark.args,
            flags: Flags::UNCLOSED,
        })
    }

    fn async_track(&mut self, mark: &Mark) -> TrackId {
        match self.dialect {
            // There the id is just the thread.
            Dialect::Mxnet => self.placer.calling_track(mark.thread, self.builder),
            _ => self.placer.async_track(mark.thread, &self.trace.site(mark.site).category, self.builder),
        }
    }

    fn close(&mut self, open: Option<Open>, mark: &Mark) {
        let Some(open) = open else {
            return self
                .builder
                .notes
                .add(&UNMATCHED_END, || format!("`{}`", self.trace.site(mark.site).name));
        };
        for span in open.step.into_iter().chain([open.span]) {
            self.set_end(span, mark.time);
        }
        if mark.args.is_some() {
            self.builder.end_args.push((open.span, mark.args));
        }
    }

    fn set_end(&mut self, span: SpanId, time: i64) {
        let span = &mut self.builder.spans[span];
        span.end = time;
        span.flags.set(Flags::UNCLOSED, false);
    }

    fn instant(&mut self, mark: &Mark) {
        let track = match (mark.phase, self.placer.main_track(mark.thread)) {
            (b'i', Some(track)) => track,
            (b'i', None) => self.placer.track(mark.thread, Use::Host, self.builder),
            _ => self.async_track(mark),
        };
        let label = self.placer.label(mark.site, self.builder);
        self.builder.instants.push(Instant {
            time: mark.time,
            track,
            label,
            args: mark.args,
            scope: mark.scope,
        });
    }

    fn close_the_rest(self) {
        let open = self.on_thread.iter().chain(self.in_family.values()).flatten();
        let mut unclosed: Vec<SpanId> =
            open.flat_map(|open| open.step.into_iter().chain([open.span])).collect();
        unclosed.sort_unstable();
        for span in unclosed {
            self.builder.spans[span].end = self.trace.extent.last;
            let name = self.builder.name_of(span).to_owned();
            self.builder.notes.add(&UNCLOSED, || format!("`{name}`"));
        }
    }
}

/// Removes the innermost open begin that an end can belong to. An end may lack a name or a category.
fn take_match(trace: &Trace, open: &mut Vec<Open>, end: &Mark) -> Option<Open> {
    let wanted = trace.site(end.site);
    let innermost = |fits: &dyn Fn(&super::batch::Site) -> bool| {
        open.iter().rposition(|open| fits(trace.site(open.site)))
    };
    let position = match wanted.name.as_str() {
        "" => open.len().checked_sub(1),
        name => innermost(&|site| {
            site.name == name && (site.category == wanted.category || wanted.category.is_empty())
        })
        .or_else(|| innermost(&|site| site.name == name)),
    };
    position.map(|position| open.remove(position))
}
