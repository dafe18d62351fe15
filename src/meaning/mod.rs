//! What vendors' names and categories mean. Beside the readers, this is the only place that knows them.
//!
//! Each file is a table from names to the [roles](crate::state::Role) of the model. They are looked up whenever a part
//! is loaded, so a snapshot that was saved long ago gets today's.

mod communication;
mod fold;
mod frameworks;
mod gpu;

use std::sync::Arc;

pub use fold::fold;
pub use frameworks::is_backward_thread;
use rayon::prelude::*;
use serde::Serialize;

use crate::state::{Class, Kind, LabelId, Meaning, Part, Pattern, Role, StepSign, StringId};

/// What the user adds to the tables.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Vocabulary {
    /// The name of a step. No other name is taken for one then.
    pub step: Option<String>,
    /// More names at which ranks meet.
    pub collectives: Vec<String>,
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
            vocabulary.amend(&mut meaning, names);
        }
        meaning
    };
    const LABELS_WORTH_A_TASK: usize = 1 << 12;
    let labels = recorded_names.par_iter().enumerate().with_min_len(LABELS_WORTH_A_TASK);
    part.meanings = Arc::new(labels.map(meaning_of).collect::<Vec<_>>().into());
}

impl Vocabulary {
    fn amend(&self, meaning: &mut Meaning, names: [&str; 2]) {
        if let Some(step) = &self.step {
            meaning.step = names.contains(&step.as_str()).then_some(StepSign::Certain);
        }
        if !meaning.role.is_collective() && self.collectives.iter().any(|name| names.contains(&name.as_str()))
        {
            meaning.role = Role::Collective { pattern: communication::pattern_of(names[1]), is_async: false };
            meaning.class = Class::Communication;
        }
    }
}

pub fn look_up(name: &str, kind: Kind, category: &str) -> Meaning {
    let role = match kind {
        Kind::Overlay => Role::Overlay,
        Kind::Instance => Role::Lifetime,
        Kind::Os => Role::Idle,
        Kind::Meta | Kind::Mapper | Kind::Runtime => Role::Runtime,
        _ if name == fold::STEP => Role::Step,
        _ => gpu::role_of(name, kind).or_else(|| communication::role_of(name, kind)).unwrap_or_default(),
    };
    let class = match kind {
        Kind::Copy => Class::Copy,
        _ if role.is_collective() => Class::Communication,
        _ => Class::Compute,
    };
    Meaning {
        role,
        class,
        step: frameworks::step_sign(name, kind),
        computes: frameworks::computes(name),
        is_backward: frameworks::is_backward(name, kind),
        runs_on_worker: communication::runs_on_worker(name, kind),
        is_profiling: frameworks::is_profiling(kind, category),
    }
}

const MEETING: Role = Role::Collective { pattern: Pattern::Meeting, is_async: false };
