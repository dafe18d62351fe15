//! The inputs of an operator, as PyTorch records them with `record_shapes=True`.

use serde_json::Value;

use crate::json::{Fields, elements};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Double,
    Single,
    /// Both 16-bit types.
    Half,
    Float8,
    /// Types for which no peak is listed.
    Other,
}

pub struct Inputs {
    /// One list of sizes for each input, or a list of those for a list of tensors.
    pub shapes: Vec<Value>,
    /// Empty if they are not recorded.
    pub types: Vec<String>,
    strides: Vec<Value>,
    /// Those of scalars and of lists of them, as Python prints them.
    values: Vec<String>,
}

/// Numbers are floats, since a product of sizes from a damaged trace must not overflow.
#[derive(Clone)]
pub struct Tensor {
    pub sizes: Vec<f64>,
    /// Fewer than its elements, if it repeats along a dimension.
    stored_count: f64,
    pub element_bytes: Option<f64>,
    pub precision: Precision,
    /// How many numbers one element holds.
    pub packing: f64,
}

/// Under Nsight Systems, PyTorch puts the shapes into the name of the operator's range.
const SIZES: &str = ", sizes = ";

pub fn without_sizes(name: &str) -> &str {
    name.split_once(SIZES).map_or(name, |(operator, _)| operator)
}

impl Inputs {
    /// As much of the args as `of` reads. Calls with the same name and the same key have the same inputs.
    pub fn key(args: &[u8]) -> [&[u8]; 4] {
        let args = Fields::of(args);
        // The traces of 2021 spell it in lower case.
        let dims = Some(args.raw("Input Dims")).filter(|dims| !dims.is_empty());
        let dims = dims.unwrap_or_else(|| args.raw("Input dims"));
        [dims, args.raw("Input type"), args.raw("Input Strides"), args.raw("Concrete Inputs")]
    }

    /// `None` if no shapes are recorded.
    pub fn of(name: &str, args: &[u8]) -> Option<Inputs> {
        let [dims, types, strides, values] = Inputs::key(args);
        let dims = name.split_once(SIZES).map_or(dims, |(_, sizes)| sizes.as_bytes());
        // In a name, more follows the list.
        let shapes = serde_json::Deserializer::from_slice(dims).into_iter().next()?.ok()?;
        let texts = |list: &[u8]| {
            Vec::from_iter(elements(list).iter().map(|text| serde_json::from_slice(text).unwrap_or_default()))
        };
        let strides = serde_json::from_slice(strides).unwrap_or_default();
        Some(Inputs { shapes, types: texts(types), strides, values: texts(values) })
    }

    /// `None` for an input that is no tensor, or that was left out.
    pub(super) fn tensor(&self, position: usize) -> Option<Tensor> {
        let name = self.types.get(position).map(|name| name.trim_start_matches("c10::"));
        let tensor = Tensor::new(self.shapes.get(position)?, self.strides.get(position), name)?;
        (!tensor.sizes.is_empty() || tensor.element_bytes.is_some()).then_some(tensor)
    }

    pub(super) fn tensors(&self) -> impl Iterator<Item = Tensor> {
        (0..self.shapes.len()).filter_map(|position| self.tensor(position))
    }

    /// The size of the first input, if that is a tensor.
    pub fn first_bytes(&self) -> Option<u64> {
        let first = self.tensor(0)?;
        Some(first.bytes_of(first.count())? as u64)
    }

    /// Empty if it is not recorded, or was `None`.
    pub(super) fn value(&self, position: usize) -> &str {
        self.values.get(position).map_or("", String::as_str)
    }

    pub(super) fn flag(&self, position: usize) -> Option<bool> {
        match self.value(position) {
            "True" | "1" => Some(true),
            "False" | "0" => Some(false),
            _ => None,
        }
    }

    pub(super) fn numbers(&self, position: usize) -> Option<Vec<f64>> {
        serde_json::from_str(self.value(position)).ok()
    }

    pub(super) fn flags(&self, position: usize) -> Option<Vec<bool>> {
        serde_json::from_str(&self.value(position).to_ascii_lowercase()).ok()
    }
}

impl Tensor {
    fn new(shape: &Value, strides: Option<&Value>, type_name: Option<&str>) -> Option<Tensor> {
        let sizes: Vec<f64> =
            shape.as_array()?.iter().map(|size| Some(size.as_u64()? as f64)).collect::<Option<_>>()?;
        let repeats = |dimension: usize| strides.is_some_and(|strides| strides[dimension] == 0);
        let stored =
            sizes.iter().enumerate().filter(|&(dimension, &size)| size == 0.0 || !repeats(dimension));
        let stored_count = stored.map(|(_, size)| size).product();
        let type_name = type_name.unwrap_or_default();
        let (element_bytes, precision) = match type_name {
            "double" => (Some(8.0), Precision::Double),
            "float" => (Some(4.0), Precision::Single),
            "Half" | "BFloat16" => (Some(2.0), Precision::Half),
            _ if type_name.starts_with("Float8") => (Some(1.0), Precision::Float8),
            "long int" | "long" | "long long" | "__int64" => (Some(8.0), Precision::Other),
            "int" | "unsigned int" => (Some(4.0), Precision::Other),
            "short int" | "short" => (Some(2.0), Precision::Other),
            "bool" | "signed char" | "unsigned char" | "Float4_e2m1fn_x2" => (Some(1.0), Precision::Other),
            // A complex number takes more operations too, which no model here counts.
            _ if type_name.starts_with("complex") => return None,
            _ => (None, Precision::Other),
        };
        let packing = if type_name.ends_with("_x2") { 2.0 } else { 1.0 };
        Some(Tensor { sizes, stored_count, element_bytes, precision, packing })
    }

    pub fn count(&self) -> f64 {
        self.sizes.iter().product()
    }

    pub fn bytes(&self) -> Option<f64> {
        self.bytes_of(self.stored_count)
    }

    /// The size of so many elements of its type.
    pub fn bytes_of(&self, count: f64) -> Option<f64> {
        Some(self.element_bytes? * count)
    }
}

/// `None` if any is unknown.
pub(super) fn total(sizes: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    sizes.into_iter().sum()
}
