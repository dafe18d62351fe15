//! What the events of one sort become.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::collectives::members_in_instruction;
use super::events::{Sort, write_object};
use super::lines::{Site, Use};
use super::plane::{Metadata, Plane};
use super::programs::{Programs, split_title};
use super::purpose::{Members, Purpose};
use crate::meaning::{self, tensorflow, xla};
use crate::read::labels::Labelling;
use crate::read::limits;
use crate::state::builder::Builder;
use crate::state::{ArgsId, Input, Kind, LabelId, Maybe};
use crate::{Result, json};

#[derive(Clone, Copy)]
pub struct Placing {
    pub label: LabelId,
    pub kind: Kind,
    pub purpose: Purpose,
    /// The stats of its metadata.
    pub shared_args: Maybe<ArgsId>,
}

/// For one plane.
pub struct Labeller<'p, 'a> {
    plane: &'p Plane<'a>,
    known: FxHashMap<(Use, Sort<'a>), Placing>,
    /// A TPU's operations have only the id of their program.
    program_names: FxHashMap<u64, &'p str>,
}

impl<'p, 'a> Labeller<'p, 'a> {
    pub fn new(plane: &'p Plane<'a>) -> Self {
        let titles = plane.metadata.values().filter(|_| matches!(plane.site, Site::Tpu(_)));
        let programs = titles.filter_map(|metadata| split_title(&metadata.name));
        let program_names = programs.map(|(name, id)| (id, name)).collect();
        Labeller { plane, known: FxHashMap::default(), program_names }
    }

    pub fn placing(
        &mut self,
        usage: Use,
        sort: Sort<'a>,
        programs: &mut Programs,
        builder: &mut Builder,
    ) -> Result<Placing> {
        if let Some(&known) = self.known.get(&(usage, sort)) {
            return Ok(known);
        }
        let unnamed = Metadata { name: format!("(unnamed {})", sort.metadata).into(), ..Metadata::default() };
        let metadata = self.plane.metadata.get(&sort.metadata).unwrap_or(&unnamed);
        let mut members = Vec::new();
        for stat in &metadata.stats {
            self.plane.stat_names.decode(stat).write(&mut members);
            if members.len() > limits::RECORD_BYTES {
                return Err(limits::too_long("the stats of one name", limits::RECORD_BYTES));
            }
        }
        let (label, purpose) = match (usage, &self.plane.site) {
            (Use::Thread, _) => of_host(metadata, sort, programs, &mut members, builder),
            (Use::DeviceWork, Site::Tpu(_)) => self.of_tpu(metadata, sort, &mut members, builder),
            (Use::DeviceWork, _) => of_gpu(metadata, sort, builder),
            _ => (builder.label(shown_name(metadata), "", Kind::Overlay, ""), Purpose::Plain),
        };
        let shared_args = if members.is_empty() {
            Maybe::NONE
        } else {
            builder.args.push(|out| write_object(&members, out))
        };
        let placing = Placing { label, kind: builder.label_kind(label), purpose, shared_args };
        self.known.insert((usage, sort), placing);
        Ok(placing)
    }

    /// Its name is the whole text of its instruction.
    fn of_tpu(
        &self,
        metadata: &Metadata,
        sort: Sort,
        members: &mut Vec<u8>,
        builder: &mut Builder,
    ) -> (LabelId, Purpose) {
        let name = shown_name(metadata);
        if name != metadata.name {
            add_member("instruction", &metadata.name, members);
        }
        let facts = metadata.facts.as_deref().copied().unwrap_or_default();
        let category = xla::category_on_tpu(&text(facts.category), &text(facts.source_path));
        let kind = xla::kind_on_tpu(&category);
        let label = builder.label(name, "", kind, &category);
        if kind == Kind::Overlay {
            return (label, Purpose::Plain);
        }
        let program = self.program_names.get(&sort.traits.program_id).copied().unwrap_or_default();
        let is_collective = meaning::look_up(name, kind, &category).role.is_collective();
        let purpose = if is_collective {
            Purpose::Collective(members_in_instruction(&metadata.name))
        } else {
            Purpose::Plain
        };
        (builder.with_operator(label, name, program), purpose)
    }
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

fn add_member(key: &str, value: &str, members: &mut Vec<u8>) {
    json::write_string(key, members);
    members.push(b':');
    json::write_string(value, members);
    members.push(b',');
}

fn shown_name<'m>(metadata: &'m Metadata) -> &'m str {
    if metadata.display_name.is_empty() { &metadata.name } else { &metadata.display_name }
}

fn of_gpu(metadata: &Metadata, Sort { traits, .. }: Sort, builder: &mut Builder) -> (LabelId, Purpose) {
    let name = &*metadata.name;
    let is_copy = traits.is_copy || ["Memcpy", "Memset"].iter().any(|start| name.starts_with(start));
    let kind = if is_copy { Kind::Copy } else { Kind::Kernel };
    let is_collective = meaning::look_up(name, kind, "").role.is_collective();
    let purpose = if is_collective { Purpose::Collective(Members::Unknown) } else { Purpose::Plain };
    let Some(operator) = traits.operator else { return (builder.label(name, "", kind, ""), purpose) };
    let label = builder.label(name, "", kind, &xla::category(""));
    (builder.with_operator(label, &text(operator), &text(traits.program.unwrap_or_default())), purpose)
}

fn of_host(
    metadata: &Metadata,
    Sort { traits, .. }: Sort,
    programs: &mut Programs,
    members: &mut Vec<u8>,
    builder: &mut Builder,
) -> (LabelId, Purpose) {
    let name = &*metadata.name;
    if let Some(operator) = traits.operator.filter(|_| !traits.has_correlation) {
        let [operator, program] = [operator, traits.program.unwrap_or_default()].map(text);
        let instruction = programs.instruction(&program, traits.program_id, &operator);
        if let Some(instruction) = instruction.filter(|instruction| !instruction.source_path.is_empty()) {
            add_member("name", &instruction.source_path, members);
        }
        let category = xla::category(instruction.map_or("", |instruction| &instruction.opcode));
        let label = builder.label(name, "", Kind::Op, &category);
        return (builder.with_operator(label, &operator, &program), Purpose::HostOperation);
    }
    let (kind, category, purpose) = match name {
        _ if traits.has_correlation => (Kind::Api, xla::LAUNCH, Purpose::Plain),
        "DoEnqueueProgram" => (Kind::Api, xla::LAUNCH, Purpose::Plain),
        _ if traits.is_step => (Kind::Range, xla::STEP, Purpose::Plain),
        _ if name.starts_with('$') => (Kind::Op, "python_function", Purpose::Plain),
        _ if name.starts_with("end: ") => (Kind::Overlay, "", Purpose::OperationEnd),
        _ if xla::is_completion(name) => (Kind::Op, "", Purpose::Completion),
        _ if tensorflow::runs_function(name) => (Kind::Op, "", Purpose::FunctionCall),
        tensorflow::EXECUTOR_TASK => (Kind::Op, "", Purpose::FunctionTask),
        tensorflow::EXECUTOR_DONE => (Kind::Op, "", Purpose::FunctionEnd),
        tensorflow::ASYNC_DONE => (Kind::Op, "", Purpose::AsyncEnd),
        _ if tensorflow::input(name) == Some(Input::Own) => (Kind::Op, "", Purpose::InputCall),
        "Rendezvous" => (Kind::Op, "", Purpose::Rendezvous),
        "ThreadpoolListener::StopRegion" => (Kind::Op, "", Purpose::TaskEnd),
        _ => (Kind::Op, "", Purpose::Plain),
    };
    // TensorFlow's operations are called `node:Type`, and shown by their type.
    (builder.label_named(&meaning::fold(shown_name(metadata), kind), name, "", kind, category), purpose)
}
