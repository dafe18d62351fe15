//! Gives each wait the stack of the code that waited. The log has those in records of their own.

use rustc_hash::FxHashMap;

use super::record::Fields;
use crate::state::builder::Builder;
use crate::state::strings::Interner;
use crate::state::{EventKey, IdVec, Maybe, StringId};

#[derive(Default)]
pub struct Backtraces {
    texts: FxHashMap<u64, StringId>,
    /// By the key of the task that waited, and the event that it waited for.
    uses: FxHashMap<[Maybe<EventKey>; 2], u64>,
}

impl Backtraces {
    pub fn describe(&mut self, id: u64, fields: &Fields, strings: &mut Interner) {
        self.texts.insert(id, strings.intern(&anstream::adapter::strip_str(&fields.name()).to_string()));
    }

    pub fn add_use(&mut self, task: u64, event: u64, id: u64) {
        self.uses.insert([task, event].map(EventKey::of), id);
    }

    /// The waits must still be their tasks', and not yet those of the calls inside them.
    pub fn add_to_waits(self, builder: &mut Builder) {
        if self.uses.is_empty() {
            return;
        }
        let launches = &builder.tasking.launches;
        let mut keys = IdVec::zeroed(builder.spans.len());
        for (&span, &key) in launches.span.iter().zip(&launches.key) {
            keys[span] = key;
        }
        for wait in &mut builder.waits {
            let id = self.uses.get(&[keys[wait.span], wait.event]);
            wait.backtrace = id.and_then(|id| self.texts.get(id)).copied().unwrap_or_default();
        }
    }
}
