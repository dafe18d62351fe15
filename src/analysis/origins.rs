//! Where in the program each span comes from: its callers, and for a backward pass the forward code that it mirrors.

use rustc_hash::FxHashMap;

use super::callers;
use super::passes::Passes;
use crate::link::Threads;
use crate::meaning::Code;
use crate::state::{EdgeKind, IdVec, Kind, LabelId, Maybe, Part, Role, SpanId, TrackKind};

pub struct Origins<'a> {
    pub part: &'a Part,
    callers: IdVec<SpanId, Maybe<SpanId>>,
    /// Each span comes after its caller.
    order: Vec<SpanId>,
    codes: IdVec<LabelId, Code<'a>>,
}

impl<'a> Origins<'a> {
    pub fn of(part: &'a Part) -> Origins<'a> {
        let mut callers = IdVec::zeroed(part.spans.len());
        let mut order = Vec::with_capacity(part.spans.len());
        callers::from_the_top(part, |span, caller| {
            callers[span] = caller.into();
            order.push(span);
        });
        let labels = part.labels.rows();
        let codes =
            labels.map(|label| Code::of(part.string(label.name), label.kind, part.string(label.category)));
        Origins { part, callers, order, codes: codes.collect() }
    }

    #[inline]
    pub fn caller(&self, span: SpanId) -> Option<SpanId> {
        self.callers[span].get()
    }

    /// A span, its caller, and so on.
    pub fn stack(&self, span: SpanId) -> impl Iterator<Item = SpanId> {
        std::iter::successors(Some(span), |&span| self.caller(span))
    }

    #[inline]
    pub fn code(&self, span: SpanId) -> Code<'a> {
        self.codes[self.part.spans.label[span]]
    }

    pub fn has_code(&self, test: impl Fn(Code) -> bool) -> bool {
        self.codes.iter().any(|&code| test(code))
    }

    /// The innermost function of the user's around a span.
    pub fn own_frame(&self, span: SpanId) -> Option<SpanId> {
        self.stack(span).find(|&frame| matches!(self.code(frame), Code::Own { .. }))
    }

    /// The operator that the program itself called, which then called the span.
    pub fn outermost_operator(&self, span: SpanId) -> Option<SpanId> {
        self.stack(span).filter(|&caller| self.part.meaning_of(caller).computes).last()
    }

    /// Gives each span a value from its caller's.
    pub fn inherit<T: Copy>(&self, root: T, mut of_span: impl FnMut(SpanId, T) -> T) -> IdVec<SpanId, T> {
        let mut values = IdVec::filled(root, self.callers.len());
        for &span in &self.order {
            values[span] = of_span(span, self.caller(span).map_or(root, |caller| values[caller]));
        }
        values
    }

    /// The same, but a backward pass starts from the values of the forward code. `of_span` is told whether a span is in
    /// such a pass, and so is the caller of this function.
    pub fn inherit_from_forward<T: Copy>(
        &self,
        root: T,
        mut of_span: impl FnMut(SpanId, T, bool) -> T,
    ) -> IdVec<SpanId, (T, bool)> {
        let mirrored = self.mirrored();
        let mut values = self.inherit((root, false), |span, (above, is_backward)| {
            let is_backward = is_backward || mirrored.contains_key(&span);
            (if is_backward { above } else { of_span(span, above, false) }, is_backward)
        });
        for &span in &self.order {
            if values[span].1 {
                let source = mirrored.get(&span).copied().or(self.caller(span));
                values[span].0 = of_span(span, source.map_or(root, |source| values[source].0), true);
            }
        }
        values
    }

    /// By the spans that begin a piece of a backward pass: the forward operator, or else what waits for the pass.
    fn mirrored(&self) -> FxHashMap<SpanId, SpanId> {
        let part = self.part;
        let mut mirrored = FxHashMap::default();
        let is_backward = |span: SpanId| part.meaning_of(span).is_backward;
        for edge in part.edges.rows().filter(|edge| edge.kind == EdgeKind::Flow && is_backward(edge.to)) {
            let wrapper = self.caller(edge.to).filter(|&wrapper| is_backward(wrapper));
            mirrored.insert(wrapper.unwrap_or(edge.to), edge.from);
        }
        let passes = Passes::of(part);
        if passes.all().next().is_none() {
            return mirrored;
        }
        let threads = Threads::of(part);
        for track in part.tracks.of_kind(TrackKind::Thread) {
            for root in part.tracks.spans(track).filter(|&span| self.caller(span).is_none()) {
                let pass = passes.around(part.thread_of(track), part.spans.start[root]);
                if let Some(waiting) =
                    pass.and_then(|pass| threads.innermost(pass.caller, pass.from, pass.to))
                {
                    mirrored.entry(root).or_insert(waiting);
                }
            }
        }
        mirrored
    }
}

/// The kernels, graphs and copies that GPUs ran. A task runtime's copies are on channels, and no GPU's.
pub fn gpu_work(part: &Part) -> impl Iterator<Item = SpanId> {
    part.tracks.ids().flat_map(move |track| {
        let is_stream = part.tracks.kind[track] == TrackKind::Stream;
        part.tracks.spans(track).filter(move |&span| match part.kind_of(span) {
            _ if part.role_of(span) == Role::Standstill => false,
            Kind::Kernel => true,
            kind => is_stream && kind.is_device_work(),
        })
    })
}

/// What the row is called that has the device work whose launch is not in the input.
pub const UNLAUNCHED: &str = "(no recorded launch)";
