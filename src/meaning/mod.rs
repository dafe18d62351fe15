//! What vendors' names and categories mean. Beside the readers, this is the only place that knows them.
//!
//! Each file is a table from names to the [roles](crate::state::Role) of the model. They are looked up whenever a part
//! is loaded, so a snapshot that was saved long ago gets today's.

mod classes;
mod code;
mod communication;
mod events;
mod fold;
mod frameworks;
mod gpu;
mod kernels;
mod launches;
mod memory;
mod operators;
mod paths;
mod peaks;
mod profilers;
mod python;
mod serving;
pub mod tensorflow;
mod threads;
mod titles;
pub mod xla;

use std::sync::Arc;

pub use classes::{WorkClass, class_of, class_of_kernel};
pub use code::{Code, SAMPLE, frames_of, slows_the_host};
pub use communication::{Volume, is_shutdown, operation_of, pattern_of};
pub use events::{home_of_event, is_barrier};
pub use fold::fold;
pub use frameworks::is_backward_thread;
pub use gpu::HOST_FUNCTION;
pub use launches::{Geometry, allocates, is_pageable};
pub use memory::{ALLOCATED, MemoryEvent, RESERVED, memory_of_counter, xla_memory};
pub use operators::{Cost, Inputs, cost_of};
pub use paths::{host_in_file_name, is_file_name, names_a_host, without_folders};
pub use peaks::Peaks;
pub use profilers::{Missing, Profiler};
use rayon::prelude::*;
use serde::Serialize;
pub use serving::{Phase, ServingStep};
pub use tensorflow::is_input_thread;
pub use titles::{answers_to, is_abridged, is_called, is_in_full, split_digest, title};

use crate::state::{
    Class, Completion, Kind, LabelId, Meaning, NamePattern, Part, Pattern, Role, StepSign, StringId,
};

/// What the user adds to the tables.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Vocabulary {
    /// The name of a step. No other name is taken for one then.
    pub step: Option<String>,
    /// More names at which ranks meet.
    pub collectives: Vec<String>,
    /// More device work that is communication.
    pub communication: Option<NamePattern>,
}

/// Gives each label its meaning. `recorded_names` are those that the labels had before any renaming, which does not
/// change what a span is.
pub fn assign(part: &mut Part, recorded_names: &[StringId], vocabulary: &Vocabulary) {
    let meaning_of = |(index, &recorded): (usize, &StringId)| {
        let label = part.labels.row(LabelId::new(index));
        let category = part.string(label.category);
        let names = [part.string(recorded), part.string(label.name)];
        let mut meaning = look_up(names[0], label.kind, category);
        if label.name != recorded && meaning == Meaning::default() {
            meaning = look_up(names[1], label.kind, category);
        }
        if label.kind != Kind::Overlay {
            vocabulary.amend(&mut meaning, names, part.string(label.domain), label.kind);
        }
        meaning
    };
    const LABELS_WORTH_A_TASK: usize = 1 << 12;
    let labels = recorded_names.par_iter().enumerate().with_min_len(LABELS_WORTH_A_TASK);
    part.meanings = Arc::new(labels.map(meaning_of).collect::<Vec<_>>().into());
}

impl Vocabulary {
    pub fn adds_communication(&self) -> bool {
        !self.collectives.is_empty() || self.communication.is_some()
    }

    /// Whether `communication` takes in a span of this name.
    pub fn calls_communication(&self, name: &str, kind: Kind) -> bool {
        kind.is_device_work() && self.communication.as_ref().is_some_and(|pattern| pattern.is_match(name))
    }

    fn amend(&self, meaning: &mut Meaning, names: [&str; 2], domain: &str, kind: Kind) {
        if let Some(step) = &self.step {
            meaning.step =
                names.iter().any(|name| answers_to(name, domain, kind, step)).then_some(StepSign::Certain);
        }
        if meaning.role.is_collective() || !self.adds_communication() {
            return;
        }
        let is_collective = |name: &&str| {
            self.collectives
                .iter()
                .any(|asked| is_called(name, asked) || answers_to(name, domain, kind, asked))
        };
        let pattern = if let Some(name) = names.into_iter().find(is_collective) {
            // Nothing tells the root of a collective that is the user's own.
            match pattern_of(&operation_of(name)) {
                None | Some(Pattern::Meeting) => Pattern::Meeting,
                Some(_) => Pattern::Loose,
            }
        } else if let Some(name) = names.into_iter().find(|name| self.calls_communication(name, kind)) {
            pattern_of(&operation_of(name)).unwrap_or(Pattern::Loose)
        } else {
            return;
        };
        meaning.role = Role::Collective(pattern, Completion::WithCall);
        meaning.class = Class::Communication;
    }
}

pub fn look_up(name: &str, kind: Kind, category: &str) -> Meaning {
    let frame = if kind == Kind::Op { python::Frame::of(name) } else { None };
    let frame = frame.as_ref();
    let is_marked_step = kind == Kind::Range && category == xla::STEP;
    let role = match kind {
        Kind::Overlay => Role::Overlay,
        Kind::Instance => Role::Lifetime,
        _ if let Some(until) = threads::idle_until(name, kind, category, frame) => Role::Idle(until),
        Kind::Os if threads::may_read_pipe(name) => Role::Read,
        Kind::Os => Role::System,
        Kind::Meta | Kind::Mapper | Kind::Runtime => Role::Runtime,
        _ if fold::STEPS.contains(&name) || is_marked_step => Role::Step,
        _ => (xla::role_of_operation(category).or_else(|| xla::role_of(name, kind, category)))
            .or_else(|| tensorflow::role_of(name))
            .or_else(|| gpu::role_of(name, kind, category))
            .or_else(|| communication::role_of(name, kind))
            .unwrap_or_default(),
    };
    let class = match kind {
        Kind::Copy => Class::Copy,
        Kind::Kernel if gpu::is_transfer(name, category) => Class::Copy,
        Kind::Kernel if role.is_communication() => Class::Communication,
        _ if role.is_collective() => Class::Communication,
        _ => Class::Compute,
    };
    Meaning {
        role,
        class,
        step: if is_marked_step { Some(StepSign::Certain) } else { frameworks::step_sign(name, kind) },
        computes: frameworks::computes(name) || kind == Kind::Op && xla::is_compiled(category),
        is_compiled: kind != Kind::Overlay && xla::is_compiled(category),
        dispatches: xla::dispatches(name),
        compiles: xla::compiles(name),
        input: threads::input(name, kind, frame),
        signal: threads::signal(name, category, frame),
        awaits_result: threads::awaits_result(frame),
        is_thread_root: threads::is_thread_root(frame),
        is_backward: frameworks::is_backward(name, kind),
        runs_on_worker: communication::runs_on_worker(name, kind),
        requests_collective: communication::requests_collective(name, kind),
        is_profiling: frameworks::is_profiling(kind, category) || category == xla::PROFILING,
    }
}
