//! Groups a part's device work by the call of an operator, or the range, that launched it.

use rustc_hash::FxHashSet;

use super::result::Basis;
use crate::analysis::origins::{Origins, UNLAUNCHED, gpu_work};
use crate::meaning::{Code, WorkClass, class_of, class_of_kernel, xla};
use crate::state::{Class, IdVec, Kind, LabelId, Maybe, Part, SpanId, StepSign, StringId};

#[derive(Clone, Copy)]
pub struct Launch {
    /// The operator or the range, or else the work itself.
    pub owner: SpanId,
    pub work: SpanId,
    pub basis: Basis,
}

/// By owner.
pub fn launches(origins: &Origins) -> Vec<Launch> {
    let part = origins.part;
    let innermost = origins.inherit(Maybe::<SpanId>::NONE, |span, above| {
        let is_in_operator =
            above.get().is_some_and(|above| matches!(origins.code(above), Code::Operator(_)));
        // A profiler's mark of a step surrounds everything, and so says nothing.
        let is_step = part.meaning_of(span).step >= Some(StepSign::Certain);
        match origins.code(span) {
            Code::Operator(_) if !is_step => span.into(),
            Code::Range if !is_step && !is_in_operator => span.into(),
            _ => above,
        }
    });
    let has_owners = gpu_work(part).any(|work| innermost[work].is_some());
    let mut execution: Option<SpanId> = None;
    let launch = |work: SpanId| match innermost[work].get() {
        _ if is_compiled(part, work) => {
            let first = execution.filter(|&first| continues(part, first, work)).unwrap_or(work);
            Launch { owner: *execution.insert(first), work, basis: Basis::Operator }
        }
        Some(owner) if origins.code(owner) == Code::Range => Launch { owner, work, basis: Basis::Range },
        Some(owner) => Launch { owner, work, basis: Basis::Operator },
        None if has_owners && origins.caller(work).is_none() => {
            Launch { owner: work, work, basis: Basis::Unlaunched }
        }
        None => Launch { owner: work, work, basis: Basis::Kernel },
    };
    let mut launches = Vec::from_iter(gpu_work(part).chain(compiled_for_host(part)).map(launch));
    launches.sort_by_key(|launch| launch.owner);
    launches
}

/// Whether the profiler names the operation that a piece of work carries out.
pub fn is_compiled(part: &Part, work: SpanId) -> bool {
    part.labels.operator[part.spans.label[work]] != StringId::EMPTY
}

/// One execution of an operation may take several kernels, and the next begins with the first of them again.
fn continues(part: &Part, first: SpanId, work: SpanId) -> bool {
    let [own, other] = [first, work].map(|span| part.label_of(span));
    (own.operator, own.program) == (other.operator, other.program)
        && own.name != other.name
        && part.tracks.containing(first) == part.tracks.containing(work)
}

/// Where a compiled program ran without a device: its operations, but for loops and calls, which hold others.
pub fn compiled_for_host(part: &Part) -> impl Iterator<Item = SpanId> {
    let mut operations = Vec::new();
    if part.meanings.iter().any(|meaning| meaning.is_compiled) && gpu_work(part).next().is_none() {
        operations.extend(part.spans.ids().filter(|&span| is_compiled(part, span)));
    }
    let holder = |&span: &SpanId| part.spans.lineage(span).skip(1).find(|&outer| is_compiled(part, outer));
    let holders = FxHashSet::from_iter(operations.iter().filter_map(holder));
    operations.into_iter().filter(move |span| !holders.contains(span))
}

impl Launch {
    /// What its row is called.
    pub fn name<'a>(self, origins: &Origins<'a>) -> &'a str {
        match (self.basis, origins.code(self.owner)) {
            (Basis::Unlaunched, _) => UNLAUNCHED,
            _ if is_compiled(origins.part, self.owner) => {
                origins.part.string(origins.part.label_of(self.owner).operator)
            }
            (Basis::Operator, Code::Operator(name)) => name,
            _ => origins.part.name_of(self.owner),
        }
    }
}

pub struct Classes<'a> {
    origins: &'a Origins<'a>,
    /// Worked out as they are needed, since most labels are neither kernels nor launch any.
    of_label: IdVec<LabelId, Option<Option<WorkClass>>>,
}

impl<'a> Classes<'a> {
    pub fn new(origins: &'a Origins<'a>) -> Self {
        Classes { origins, of_label: IdVec::filled(None, origins.part.labels.len()) }
    }

    fn by_name(&mut self, span: SpanId) -> Option<WorkClass> {
        let part = self.origins.part;
        *self.of_label[part.spans.label[span]].get_or_insert_with(|| match self.origins.code(span) {
            _ if is_compiled(part, span) => {
                let label = part.label_of(span);
                let of_kernel = || (label.kind == Kind::Kernel).then(|| class_of_kernel(part.name_of(span)));
                xla::class_of_operation(part.string(label.operator), part.string(label.category))
                    .or_else(of_kernel)
            }
            Code::Operator(name) => class_of(name),
            _ => (part.kind_of(span) == Kind::Kernel).then(|| class_of_kernel(part.name_of(span))),
        })
    }

    /// The helpers of an operator, such as a memset before a GEMM, are of its class. `computes` says that the call has
    /// more than copies.
    pub fn of(&mut self, launch: Launch, computes: bool) -> WorkClass {
        let is_telling =
            launch.basis == Basis::Operator && computes && !is_compiled(self.origins.part, launch.owner);
        let of_operator = self.by_name(launch.owner).filter(|_| is_telling);
        match self.origins.part.meaning_of(launch.work).class {
            Class::Communication => WorkClass::Communication,
            Class::Copy => of_operator.unwrap_or(WorkClass::Copy),
            Class::Compute => of_operator.or_else(|| self.by_name(launch.work)).unwrap_or_default(),
        }
    }

    /// The operators that leave their arithmetic to another of their class, so that theirs are only its helpers.
    pub fn delegating(&mut self, launches: &[Launch]) -> FxHashSet<SpanId> {
        let origins = self.origins;
        let mut delegating = FxHashSet::default();
        for call in
            launches.chunk_by(|a, b| a.owner == b.owner).filter(|call| call[0].basis == Basis::Operator)
        {
            let Some(class) = self.by_name(call[0].owner).filter(|class| !class.is_light()) else { continue };
            let callers = origins.stack(call[0].owner).skip(1);
            let operators = callers.take_while(|&caller| matches!(origins.code(caller), Code::Operator(_)));
            delegating.extend(operators.filter(|&caller| self.by_name(caller) == Some(class)));
        }
        delegating
    }
}
