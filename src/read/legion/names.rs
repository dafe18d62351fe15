//! The log's name tables. Names may be given after their use, so spans first get a number for their `Subject`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::record::{Fields, Record};
use crate::state::builder::Builder;
use crate::state::ids::Id;
use crate::state::{IdVec, Kind, LabelId, StringId};

const PARTITION_NAMES: [&str; 16] = [
    "Union",
    "Unions",
    "Union Reduction",
    "Intersection",
    "Intersections",
    "Intersection Reduction",
    "Difference",
    "Differences",
    "Equal Partition",
    "Partition by Field",
    "Partition by Image",
    "Partition by Image Range",
    "Partition by Preimage",
    "Partition by Preimage Range",
    "Create Association",
    "Partition by Weights",
];

/// The implicit task that stands for a thread outside the runtime. It spans the run and is no work.
const EXTERNAL_THREAD: &str = "External Thread";

/// What a span is an instance of, by the log's own ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Task { task: u32, variant: u32, is_implicit: bool },
    Kernel { task: u32, variant: u32 },
    Meta(u32),
    Response,
    Mapper { call: u32, mapper: u32, processor: u64 },
    Runtime(u32),
    Range(u64),
    Effect(u64),
    Partition(u32),
    Labelled(LabelId),
}

/// Gives keys provisional ids, in order of first use. Neighbouring records mostly share theirs.
pub struct Numbered<K, I> {
    pub keys: IdVec<I, K>,
    numbers: FxHashMap<K, I>,
    last: I,
}

impl<K, I: Default> Default for Numbered<K, I> {
    fn default() -> Self {
        Numbered { keys: IdVec::default(), numbers: FxHashMap::default(), last: I::default() }
    }
}

impl<K: Copy + Eq + std::hash::Hash, I: Id> Numbered<K, I> {
    #[inline(always)]
    pub fn number(&mut self, key: K) -> I {
        if self.keys.get(self.last) != Some(&key) {
            self.last = *self.numbers.entry(key).or_insert_with(|| self.keys.add(key));
        }
        self.last
    }
}

#[derive(Default)]
pub struct Names {
    pub subjects: Numbered<Subject, LabelId>,
    pub operation_kinds: Numbered<u64, StringId>,
    pub provenances: Numbered<u64, StringId>,
    pub index_tasks: Numbered<u64, StringId>,
    /// By the record that gave the name, and its ids.
    texts: BTreeMap<(u8, u64, u64), String>,
    /// The meta tasks that handle messages which may arrive in any order.
    pub unordered_messages: Vec<bool>,
}

impl Names {
    pub fn accept(&mut self, record: Record, fields: &Fields) {
        let [id, second, third] = fields.first();
        let has_two_ids = matches!(record, Record::TaskVariant | Record::MapperName);
        let key = (record as u8, id, if has_two_ids { second } else { 0 });
        if record == Record::TaskKind && second != 0 {
            self.texts.remove(&key);
        }
        if record == Record::MetaDesc && second != 0 && third == 0 && id < 1 << 16 {
            self.unordered_messages.resize(self.unordered_messages.len().max(id as usize + 1), false);
            self.unordered_messages[id as usize] = true;
        }
        self.texts.entry(key).or_insert_with(|| fields.name());
    }

    fn text(&self, record: Record, id: impl Into<u64>, second: u64) -> Option<&str> {
        self.texts.get(&(record as u8, id.into(), second)).map(String::as_str)
    }

    fn text_or(&self, record: Record, id: impl Into<u64> + Copy, unknown: &str) -> String {
        self.text(record, id, 0).map_or_else(|| format!("{unknown}{}", id.into()), String::from)
    }

    /// The placeholder is Legion's own, so that another node's name can replace either.
    fn task_name(&self, task: impl Into<u64> + Copy) -> String {
        self.text_or(Record::TaskKind, task, "unnamed_task_")
    }

    fn label(&self, subject: Subject, builder: &mut Builder) -> LabelId {
        let variant_of = |task: u32, variant: u32| {
            self.text(Record::TaskVariant, task, variant.into()).unwrap_or_default()
        };
        let (name, domain, kind, category) = match subject {
            Subject::Task { task, variant, is_implicit } => {
                let name = self.task_name(task);
                let kind = if is_implicit && name == EXTERNAL_THREAD { Kind::Overlay } else { Kind::Task };
                (name, variant_of(task, variant), kind, if is_implicit { "implicit_task" } else { "task" })
            }
            Subject::Kernel { task, variant } => {
                (self.task_name(task), variant_of(task, variant), Kind::Kernel, "gpu_kernel")
            }
            Subject::Meta(kind) => {
                (self.text_or(Record::MetaDesc, kind, "meta task "), "", Kind::Meta, "meta_task")
            }
            Subject::Response => {
                return builder.label_named("Profiler Response", "ProfTask", "", Kind::Meta, "profiler");
            }
            Subject::Mapper { call, mapper, processor } => {
                let mapper = self.text(Record::MapperName, mapper, processor).unwrap_or_default();
                (
                    self.text_or(Record::MapperCallDesc, call, "mapper call "),
                    mapper,
                    Kind::Mapper,
                    "mapper_call",
                )
            }
            Subject::Runtime(kind) => (
                self.text_or(Record::RuntimeCallDesc, kind, "runtime call "),
                "",
                Kind::Runtime,
                "runtime_call",
            ),
            Subject::Range(id) => {
                (self.text_or(Record::Provenance, id, "range "), "", Kind::Range, "application_call")
            }
            Subject::Effect(id) => {
                (self.text_or(Record::Provenance, id, "effect "), "", Kind::Range, "async_effect")
            }
            Subject::Partition(kind) => {
                let name = PARTITION_NAMES
                    .get(kind as usize)
                    .map_or_else(|| format!("Partition {kind}"), |&name| name.into());
                (name, "", Kind::Partition, "partition")
            }
            Subject::Labelled(label) => return label,
        };
        builder.label_named(&name, &name, domain, kind, category)
    }

    /// Replaces every number that stood for a name.
    pub fn resolve(&self, builder: &mut Builder) {
        let labels: IdVec<LabelId, LabelId> =
            self.subjects.keys.iter().map(|&subject| self.label(subject, builder)).collect();
        for span in builder.spans.iter_mut() {
            span.label = labels[span.label];
        }

        let mut replace =
            |numbers: &mut [StringId], keys: &Numbered<u64, StringId>, text: &dyn Fn(u64) -> String| {
                let strings: IdVec<StringId, StringId> =
                    keys.keys.iter().map(|&key| builder.strings.intern(&text(key))).collect();
                for number in numbers {
                    *number = strings[*number];
                }
            };
        let text_of = |record| move |id| self.text(record, id, 0).unwrap_or_default().to_owned();
        replace(&mut builder.tasking.operations.kind, &self.operation_kinds, &text_of(Record::OpDesc));
        replace(&mut builder.tasking.operations.provenance, &self.provenances, &text_of(Record::Provenance));
        replace(&mut builder.tasking.index_launches.task, &self.index_tasks, &|task| self.task_name(task));

        let tasks = self.texts.iter().filter(|&(&(record, ..), _)| record == Record::TaskKind as u8);
        let named = tasks.map(|((_, task, _), name)| (format!("unnamed_task_{task}"), name.clone()));
        builder.header.known_names = named.filter(|(placeholder, name)| placeholder != name).collect();
    }
}
