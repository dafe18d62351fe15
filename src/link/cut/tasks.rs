//! Cuts down what a task runtime says of its operations and its data. One node may describe what another runs, so what
//! stays in a part depends on all of them.

use rustc_hash::FxHashSet;

use super::redaction::Redaction;
use crate::Result;
use crate::state::tasking::catalog::Catalog;
use crate::state::{EventKey, Part};

/// What the selected spans refer to, by the runtime's ids.
#[derive(Default)]
pub struct Mentions {
    operations: FxHashSet<u64>,
    names: FxHashSet<String>,
    /// The keys of the spans themselves, among which are the instances.
    keys: FxHashSet<u64>,
    spaces: FxHashSet<u64>,
    field_spaces: FxHashSet<u64>,
    fields: FxHashSet<(u64, u64)>,
    trees: FxHashSet<u64>,
}

impl Mentions {
    /// `parts` have just the selected spans and their labels.
    pub fn of(parts: &[Part]) -> Result<Mentions> {
        let mut mentions = Mentions::default();
        for part in parts {
            let launches = &part.tasking.launches;
            mentions.operations.extend(launches.operation.iter());
            mentions.keys.extend(launches.key.iter().filter_map(|key| key.get()).map(|EventKey(key)| key));
            mentions.names.extend(part.labels.raw_name.iter().map(|&name| part.string(name).into()));
        }
        let catalog = Catalog::of(parts)?;
        for (_, instance) in catalog.instances.iter().filter(|(key, _)| mentions.keys.contains(key)) {
            for &(space, field_space) in &instance.regions {
                mentions.spaces.extend([space, catalog.whole_space(space)]);
                mentions.field_spaces.insert(field_space);
            }
            mentions.field_spaces.extend(instance.fields.iter().map(|&(space, ..)| space));
            mentions.fields.extend(instance.fields.iter().map(|&(space, field, _)| (space, field)));
            mentions.trees.extend(instance.tree);
        }
        Ok(mentions)
    }

    pub fn drop_other_operations(&self, part: &mut Part) {
        let mentioned = |operations: &[u64]| {
            Vec::from_iter((0..operations.len()).filter(|&row| self.operations.contains(&operations[row])))
        };
        // The runtime may prepare a launch in the window whose tasks run outside it.
        let mut index_launches = mentioned(&part.tasking.index_launches.operation);
        index_launches.retain(|&row| self.names.contains(part.string(part.tasking.index_launches.task[row])));
        let tasking = &mut part.tasking;
        tasking.index_launches = tasking.index_launches.gather(&index_launches);
        tasking.operations = tasking.operations.gather(&mentioned(&tasking.operations.id));
        tasking.slices = tasking.slices.gather(&mentioned(&tasking.slices.operation));
        tasking.uses = tasking.uses.gather(&mentioned(&tasking.uses.operation));
    }

    /// The memories stay, since they describe the machine.
    pub fn drop_other_data(&self, catalog: &mut Catalog) {
        catalog.instances.retain(|key, _| self.keys.contains(key));
        catalog.spaces.retain(|id, _| self.spaces.contains(id));
        catalog.partitions.retain(|_, whole| self.spaces.contains(whole));
        catalog.trees.retain(|id, _| self.trees.contains(id));
        catalog.field_spaces.retain(|id, _| self.field_spaces.contains(id));
        for (&id, space) in &mut catalog.field_spaces {
            space.fields.retain(|&field, _| self.fields.contains(&(id, field)));
        }
    }
}

pub fn redact_names(catalog: &mut Catalog, redaction: &Redaction) {
    let of_spaces = catalog.spaces.values_mut().filter_map(|space| space.name.as_mut());
    let of_fields = catalog
        .field_spaces
        .values_mut()
        .flat_map(|space| space.name.iter_mut().chain(space.fields.values_mut()));
    for name in of_spaces.chain(of_fields).chain(catalog.trees.values_mut()) {
        *name = redaction.text(name);
    }
}
