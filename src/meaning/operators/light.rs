//! Operators that are bound by memory: elementwise ones and normalisations. Their operations are nominal.

use super::Cost;
use super::inputs::{Inputs, Tensor, total};

/// Each with how many of its first inputs it reads. A later tensor is where the result goes.
#[rustfmt::skip]
const ELEMENTWISE: [(usize, &[&str]); 4] = [
    (0, &["fill", "zero"]),
    (1, &[
        "abs", "neg", "exp", "log", "log1p", "sqrt", "rsqrt", "reciprocal", "sin", "cos", "tanh", "sigmoid", "erf", "relu",
        "gelu", "silu", "elu", "leaky_relu", "hardtanh", "hardswish", "hardsigmoid", "mish", "softplus", "threshold",
        "floor", "ceil", "round", "sign", "bitwise_not", "logical_not",
    ]),
    (2, &[
        "add", "sub", "rsub", "mul", "div", "pow", "remainder", "maximum", "minimum", "clamp_min", "clamp_max",
        "bitwise_and", "bitwise_or", "masked_fill", "copy", "eq", "ne", "lt", "le", "gt", "ge", "threshold_backward",
        "gelu_backward", "silu_backward", "sigmoid_backward", "tanh_backward", "hardtanh_backward", "hardswish_backward",
        "leaky_relu_backward", "native_dropout_backward",
    ]),
    (3, &["where", "clamp", "lerp", "addcmul", "addcdiv"]),
];

/// Each with its operations for an element, and how many tensors of the input's size it reads and writes.
const NORMALISATIONS: [(f64, f64, &[&str]); 3] = [
    (
        5.0,
        2.0,
        &[
            "native_layer_norm",
            "native_group_norm",
            "native_batch_norm",
            "native_batch_norm_legit",
            "cudnn_batch_norm",
            "miopen_batch_norm",
            "fused_rms_norm",
            "softmax",
            "log_softmax",
        ],
    ),
    (
        9.0,
        3.0,
        &[
            "native_layer_norm_backward",
            "native_group_norm_backward",
            "native_batch_norm_backward",
            "cudnn_batch_norm_backward",
            "miopen_batch_norm_backward",
            "fused_rms_norm_backward",
        ],
    ),
    (4.0, 3.0, &["softmax_backward_data", "log_softmax_backward_data"]),
];

fn operand_count(operator: &str) -> Option<usize> {
    ELEMENTWISE.iter().find(|(_, names)| names.contains(&operator)).map(|&(count, _)| count)
}

/// `operator` is without its namespace, and without underscores at its ends.
pub fn is_elementwise(operator: &str) -> bool {
    operand_count(operator).is_some()
}

pub fn cost(operator: &str, inputs: &Inputs) -> Option<Cost> {
    if let Some(count) = operand_count(operator) {
        return elementwise(operator, inputs, count);
    }
    let &(operations, passes, _) = NORMALISATIONS.iter().find(|(.., names)| names.contains(&operator))?;
    let input = inputs.tensor(0)?;
    Some(Cost {
        flops: Some(operations * input.count()),
        bytes: input.bytes_of(passes * input.count()),
        precision: None,
    })
}

fn elementwise(operator: &str, inputs: &Inputs, operand_count: usize) -> Option<Cost> {
    let first = inputs.tensors().next()?;
    let operands = Vec::from_iter((0..operand_count).filter_map(|position| inputs.tensor(position)));
    let count = if operands.is_empty() { first.count() } else { broadcast_count(&operands) };
    // A tensor without dimensions does not widen the result.
    let with_dimensions = operands.iter().filter(|operand| !operand.sizes.is_empty());
    let widest = with_dimensions.filter_map(|operand| operand.element_bytes).reduce(f64::max);
    let (read, result_element_bytes) = match operator {
        "copy" => (operands.get(1..)?, first.element_bytes),
        "eq" | "ne" | "lt" | "le" | "gt" | "ge" => (&operands[..], Some(1.0)),
        _ => (&operands[..], widest.or(first.element_bytes)),
    };
    let written = result_element_bytes.map(|bytes| bytes * count);
    Some(Cost {
        flops: Some(count),
        bytes: total(read.iter().map(Tensor::bytes).chain([written])),
        precision: None,
    })
}

/// Shapes are aligned at their last dimensions, and a size of one stretches.
fn broadcast_count(operands: &[Tensor]) -> f64 {
    let dimension_count = operands.iter().map(|operand| operand.sizes.len()).max().unwrap_or(0);
    let size_of = |from_end: usize| {
        let mut sizes =
            operands.iter().filter_map(|operand| operand.sizes.iter().rev().nth(from_end).copied());
        sizes.find(|&size| size != 1.0).unwrap_or(1.0)
    };
    (0..dimension_count).map(size_of).product()
}
