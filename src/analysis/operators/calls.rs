//! Groups a part's device work by the call of an operator, or the range, that launched it.

use rustc_hash::FxHashSet;

use super::result::Basis;
use crate::analysis::origins::{Origins, UNLAUNCHED, gpu_work};
use crate::meaning::{Code, WorkClass, class_of, class_of_kernel};
use crate::state::{Class, IdVec, Kind, LabelId, Maybe, SpanId, StepSign};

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
    let launch = |work: SpanId| match innermost[work].get() {
        Some(owner) if origins.code(owner) == Code::Range => Launch { owner, work, basis: Basis::Range },
        Some(owner) => Launch { owner, work, basis: Basis::Operator },
        None if has_owners && origins.caller(work).is_none() => {
            Launch { owner: work, work, basis: Basis::Unlaunched }
        }
        None => Launch { owner: work, work, basis: Basis::Kernel },
    };
    let mut launches = Vec::from_iter(gpu_work(part).map(launch));
    launches.sort_by_key(|launch| launch.owner);
    launches
}

impl Launch {
    /// What its row is called.
    pub fn name<'a>(self, origins: &Origins<'a>) -> &'a str {
        match (self.basis, origins.code(self.owner)) {
            (Basis::Unlaunched, _) => UNLAUNCHED,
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
            Code::Operator(name) => class_of(name),
            _ => (part.kind_of(span) == Kind::Kernel).then(|| class_of_kernel(part.name_of(span))),
        })
    }

    /// The helpers of an operator, such as a memset before a GEMM, are of its class. `computes` says that the call has
    /// more than copies.
    pub fn of(&mut self, launch: Launch, computes: bool) -> WorkClass {
        let of_operator = self.by_name(launch.owner).filter(|_| launch.basis == Basis::Operator && computes);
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
