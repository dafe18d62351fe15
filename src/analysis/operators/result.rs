//! The rows of operators and of classes, as plain data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::analysis::Total;
use crate::meaning::WorkClass;
use crate::state::{Note, StoredSpan};
use crate::units::Unit;

#[derive(Default, Serialize, Deserialize)]
pub struct Operators {
    pub unit: Unit,
    /// The sum of all rows.
    pub gpu_ns: Total,
    /// The rows are the operations of a program that was compiled for the CPU.
    pub is_on_host: bool,
    /// Most GPU time first.
    pub rows: Vec<Operator>,
    pub classes: Vec<ClassTime>,
    /// Those that any call was set against, each once.
    pub roofs: Vec<Roof>,
    pub notes: Vec<Note>,
}

/// A device's peaks for one type of arithmetic.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Roof {
    pub flops_per_second: Option<f64>,
    pub bytes_per_second: Option<f64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Operator {
    pub name: String,
    /// As they were recorded.
    pub shapes: Option<Vec<Value>>,
    pub dtypes: Option<Vec<String>>,
    /// The one with most of its time.
    pub class: WorkClass,
    /// Of calls that launched anything, or of kernels where those are the row.
    pub count: u64,
    pub gpu_ns: Total,
    /// Totals, if they are known for every call.
    pub flops: Option<u128>,
    pub bytes: Option<u128>,
    pub flops_per_second: Option<u128>,
    pub bytes_per_second: Option<u128>,
    /// The least time that the device's peaks allow, as a share of the time taken.
    pub peak_share: Option<f64>,
    /// Longest first.
    pub kernels: Vec<String>,
    pub basis: Basis,
    pub domain: String,
    /// The peak that `peak_share` is of.
    pub limit: Option<Limit>,
    /// These four are for a row that is a kernel.
    pub grid: Option<Vec<u64>>,
    pub block: Option<Vec<u64>>,
    pub registers: Option<u64>,
    pub counters: Option<BTreeMap<String, f64>>,
    /// The call with the most device time. The cache does not keep it.
    #[serde(skip)]
    pub longest: Option<StoredSpan>,
}

impl Operator {
    /// Those of its tensors, such as `[8x16, 16x4]`. It is empty if there are none.
    pub fn shapes_text(&self) -> String {
        const MOST_SHOWN: usize = 4;
        let lists = self.shapes.iter().flatten().filter_map(Value::as_array);
        let tensors = lists.flat_map(|list| match list.first() {
            Some(Value::Array(_)) => list.iter().filter_map(Value::as_array).collect(),
            Some(_) => vec![list],
            None => Vec::new(),
        });
        let mut texts =
            Vec::from_iter(tensors.map(|sizes| Vec::from_iter(sizes.iter().map(Value::to_string)).join("x")));
        if texts.len() > MOST_SHOWN {
            texts.splice(MOST_SHOWN.., ["…".into()]);
        }
        if texts.is_empty() { String::new() } else { format!("[{}]", texts.join(", ")) }
    }
}

/// What a row goes by.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    #[default]
    Operator,
    Range,
    Kernel,
    Unlaunched,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Compute,
    Memory,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ClassTime {
    pub name: WorkClass,
    pub class: WorkClass,
    /// Of kernels and copies.
    pub count: u64,
    pub gpu_ns: Total,
    pub share: f64,
    /// Totals, if they are known for all of its work.
    pub flops: Option<u128>,
    pub bytes: Option<u128>,
    /// The rows of `--by op` that have most of its time.
    pub operators: Vec<String>,
}
