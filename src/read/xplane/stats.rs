//! The stats of an event: as its args, and as the few facts that the reader goes by.

use rustc_hash::FxHashMap;

use crate::json;
use crate::read::protobuf::Fields;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Real(f64),
    Unsigned(u64),
    Signed(i64),
    Text(&'a [u8]),
    /// Another message, or compressed text.
    Opaque(&'a [u8]),
}

impl<'a> Value<'a> {
    /// One id may be signed in one event and unsigned in another.
    pub fn bits(self) -> Option<u64> {
        match self {
            Value::Unsigned(number) => Some(number),
            Value::Signed(number) => Some(number as u64),
            _ => None,
        }
    }

    pub fn real(self) -> Option<f64> {
        if let Value::Real(number) = self { Some(number) } else { self.bits().map(|number| number as f64) }
    }

    pub fn text(self) -> &'a [u8] {
        if let Value::Text(text) = self { text } else { &[] }
    }
}

/// The stats that mean something to the reader.
#[derive(Clone, Copy, PartialEq)]
enum Key {
    Correlation,
    ProducerKind,
    Producer,
    ConsumerKind,
    Consumer,
    Operator,
    Program,
    ProgramId,
    Category,
    SourcePath,
    Device,
    Step,
    Name,
    CopyDetails,
    Allocator,
    MemoryIndex,
    Allocated,
    Other,
}

impl Key {
    fn of(name: &[u8]) -> Key {
        match name {
            b"correlation_id" => Key::Correlation,
            b"_pt" => Key::ProducerKind,
            b"_p" => Key::Producer,
            b"_ct" => Key::ConsumerKind,
            b"_c" => Key::Consumer,
            b"hlo_op" => Key::Operator,
            b"hlo_module" => Key::Program,
            b"program_id" => Key::ProgramId,
            b"hlo_category" => Key::Category,
            b"tf_op" => Key::SourcePath,
            b"device_ordinal" => Key::Device,
            b"step_num" => Key::Step,
            b"name" => Key::Name,
            b"memcpy_details" | b"memset_details" => Key::CopyDetails,
            b"allocator_name" => Key::Allocator,
            b"index_on_host" => Key::MemoryIndex,
            b"bytes_allocated" => Key::Allocated,
            _ => Key::Other,
        }
    }
}

struct StatName<'a> {
    text: &'a [u8],
    key: Key,
    /// As the start of a member in JSON. It is empty for plumbing, whose names start with an underscore.
    member: Vec<u8>,
}

#[derive(Default)]
pub struct StatNames<'a>(FxHashMap<u64, StatName<'a>>);

#[derive(Clone, Copy)]
pub struct Stat<'a, 'n> {
    id: u64,
    /// A cut file has lost it.
    name: Option<&'n StatName<'a>>,
    pub value: Value<'a>,
}

impl<'a> StatNames<'a> {
    pub fn add(&mut self, id: u64, text: &'a [u8]) {
        let mut member = Vec::new();
        if !text.starts_with(b"_") {
            json::write_string(&String::from_utf8_lossy(text), &mut member);
            member.push(b':');
        }
        self.0.insert(id, StatName { text, key: Key::of(text), member });
    }

    #[inline(always)]
    pub fn decode(&self, stat: &'a [u8]) -> Stat<'a, '_> {
        let (mut id, mut value) = (0, Value::Signed(0));
        for field in Fields::of(stat) {
            match field.number {
                1 => id = field.value,
                2 => value = Value::Real(f64::from_bits(field.value)),
                3 => value = Value::Unsigned(field.value),
                4 => value = Value::Signed(field.value as i64),
                5 => value = Value::Text(field.bytes),
                6 | 8 => value = Value::Opaque(field.bytes),
                7 => value = Value::Text(self.0.get(&field.value).map_or(&[], |name| name.text)),
                _ => {}
            }
        }
        Stat { id, name: self.0.get(&id), value }
    }

    pub fn find(&self, stats: &[&'a [u8]], name: &str) -> Option<Value<'a>> {
        let mut stats = stats.iter().map(|stat| self.decode(stat));
        stats.find(|stat| stat.name.is_some_and(|own| own.text == name.as_bytes())).map(|stat| stat.value)
    }
}

impl Stat<'_, '_> {
    /// Appends it as a member of a JSON object, with a comma after it.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        match self.name {
            Some(name) if name.member.is_empty() => return,
            Some(name) => out.extend_from_slice(&name.member),
            None => out.extend(format!("\"stat {}\":", self.id).bytes()),
        }
        match self.value {
            Value::Real(number) => json::write_real(number, out),
            Value::Unsigned(number) => json::write_integer(number, out),
            Value::Signed(number) => json::write_integer(number, out),
            Value::Text(text) => json::write_string(&String::from_utf8_lossy(text), out),
            Value::Opaque(bytes) => out.extend(format!("\"({} bytes)\"", bytes.len()).bytes()),
        }
        out.push(b',');
    }
}

/// The two ends of a hand-off have the same kind and id.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context {
    pub kind: u64,
    pub id: u64,
}

/// The kind that leads from the call that enqueues a program to its run on a TPU, and to the end of that.
pub const PROGRAM_RUN: u64 = 12;
/// The kind by which a task is given to a thread pool.
pub const POOL: u64 = 15;

/// What decides an event's label, beside its metadata.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Traits<'a> {
    /// They are `None` rather than empty, since comparing two empty slices is slow on some processors.
    pub operator: Option<&'a [u8]>,
    pub program: Option<&'a [u8]>,
    pub program_id: u64,
    pub has_correlation: bool,
    pub is_copy: bool,
    pub is_step: bool,
}

/// What differs from event to event.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Particulars<'a> {
    pub correlation: Option<u64>,
    pub produces: Option<Context>,
    pub consumes: Option<Context>,
    pub device: Option<u32>,
    pub name: &'a [u8],
    pub copy_details: &'a [u8],
    pub allocator: &'a [u8],
    pub memory_index: Option<u32>,
    pub allocated: Option<f64>,
}

#[derive(Clone, Copy, Default)]
pub struct Facts<'a> {
    pub traits: Traits<'a>,
    pub particulars: Particulars<'a>,
    pub has_particulars: bool,
    /// A TPU's operations have these two in their metadata.
    pub category: &'a [u8],
    pub source_path: &'a [u8],
}

impl<'a> Facts<'a> {
    #[inline(always)]
    pub fn note(&mut self, Stat { name, value, .. }: Stat<'a, '_>) {
        let bits = value.bits().unwrap_or(0);
        let small = || value.bits()?.try_into().ok();
        match name.map_or(Key::Other, |name| name.key) {
            Key::Other => {}
            Key::Operator => self.traits.operator = Some(value.text()).filter(|text| !text.is_empty()),
            Key::Program => self.traits.program = Some(value.text()).filter(|text| !text.is_empty()),
            Key::ProgramId => self.traits.program_id = bits,
            Key::Step => self.traits.is_step = true,
            Key::Category => self.category = value.text(),
            Key::SourcePath => self.source_path = value.text(),
            Key::Correlation => {
                self.traits.has_correlation = true;
                self.particulars().correlation = Some(bits);
            }
            Key::CopyDetails => {
                self.traits.is_copy = true;
                self.particulars().copy_details = value.text();
            }
            Key::ProducerKind => self.particulars().produces.get_or_insert_default().kind = bits,
            Key::Producer => self.particulars().produces.get_or_insert_default().id = bits,
            Key::ConsumerKind => self.particulars().consumes.get_or_insert_default().kind = bits,
            Key::Consumer => self.particulars().consumes.get_or_insert_default().id = bits,
            Key::Device => self.particulars().device = small(),
            Key::Name => self.particulars().name = value.text(),
            Key::Allocator => self.particulars().allocator = value.text(),
            Key::MemoryIndex => self.particulars().memory_index = small(),
            Key::Allocated => self.particulars().allocated = value.real().filter(|bytes| bytes.is_finite()),
        }
    }

    fn particulars(&mut self) -> &mut Particulars<'a> {
        self.has_particulars = true;
        &mut self.particulars
    }
}
