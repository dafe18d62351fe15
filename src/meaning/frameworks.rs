//! What frameworks and task runtimes call their steps, operators and threads.

use crate::state::{Kind, StepSign};

/// By the word that a name ends in, the surest first.
const STEP_WORDS: [(StepSign, &[&str]); 3] = [
    (StepSign::Certain, &["ProfilerStep", "ProfileStep"]),
    (StepSign::Iteration, &["step", "iteration", "iter"]),
    (StepSign::Epoch, &["epoch"]),
];

pub fn step_sign(name: &str, kind: Kind) -> Option<StepSign> {
    if !matches!(kind, Kind::Range | Kind::Op | Kind::Task) {
        return None;
    }
    if super::serving::ServingStep::of(name).is_some() {
        return Some(StepSign::Serving);
    }
    let name = name.trim_end_matches(|last: char| !last.is_alphabetic()).as_bytes();
    let ends_in = |word: &&str| {
        name.len() >= word.len() && name[name.len() - word.len()..].eq_ignore_ascii_case(word.as_bytes())
    };
    STEP_WORDS.iter().find(|(_, words)| words.iter().any(ends_in)).map(|&(sign, _)| sign)
}

pub fn computes(name: &str) -> bool {
    name.starts_with("aten::")
}

pub fn is_backward(name: &str, kind: Kind) -> bool {
    // In PyTorch's traces of 2021 the operators of the backward pass have no common wrapper.
    matches!(kind, Kind::Op | Kind::Range)
        && (name.starts_with("autograd::engine::evaluate_function") || name.contains("Backward"))
}

pub fn is_backward_thread(track_name: &str) -> bool {
    track_name.contains("pt_autograd")
}

pub fn is_profiling(kind: Kind, category: &str) -> bool {
    kind == Kind::Meta && category == "profiler"
}
