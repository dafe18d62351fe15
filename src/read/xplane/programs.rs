//! The compiled programs in the plane `/host:metadata`. They tell what an operation on a CPU is, and where it comes from.

use rustc_hash::FxHashMap;

use super::plane::Plane;
use super::stats::Value;
use crate::read::protobuf::{Field, Fields};

#[derive(Default)]
pub struct Instruction {
    pub opcode: String,
    /// Such as `jit(step)/encoder/dot_general`.
    pub source_path: String,
}

/// They can be large and are seldom needed, so each is decoded when it is first asked for.
#[derive(Default)]
pub struct Programs {
    bytes: Vec<u8>,
    /// By `NAME(ID)`.
    encoded: FxHashMap<String, std::ops::Range<usize>>,
    decoded: FxHashMap<String, FxHashMap<String, Instruction>>,
}

impl Programs {
    pub fn add(&mut self, plane: &Plane) {
        for metadata in plane.metadata.values() {
            if let Some(Value::Opaque(bytes)) = plane.stat_names.find(&metadata.stats, "Hlo Proto") {
                self.encoded
                    .insert(metadata.name.to_string(), self.bytes.len()..self.bytes.len() + bytes.len());
                self.bytes.extend_from_slice(bytes);
            }
        }
    }

    pub fn instruction(&mut self, program: &str, id: u64, name: &str) -> Option<&Instruction> {
        let title = format!("{program}({id})");
        let range = self.encoded.get(&title)?.clone();
        self.decoded.entry(title).or_insert_with(|| instructions(&self.bytes[range])).get(name)
    }
}

fn instructions(proto: &[u8]) -> FxHashMap<String, Instruction> {
    let modules = Fields::of(proto).numbered(1);
    let computations = modules.flat_map(|module| module.fields().numbered(3));
    let all = computations.flat_map(|computation| computation.fields().numbered(2));
    let member = |message: Field, number| {
        message.fields().numbered(number).next().map_or(String::new(), |field| field.text().into())
    };
    let described = |instruction: Field| {
        let source_path = instruction.fields().numbered(7).next().map(|metadata| member(metadata, 2));
        let own =
            Instruction { opcode: member(instruction, 2), source_path: source_path.unwrap_or_default() };
        (member(instruction, 1), own)
    };
    all.map(described).collect()
}

/// The name and the id in a title such as `jit_step(6)`.
pub fn split_title(title: &str) -> Option<(&str, u64)> {
    let (name, id) = title.strip_suffix(')')?.rsplit_once('(')?;
    Some((name, id.parse::<i128>().ok()? as u64))
}
