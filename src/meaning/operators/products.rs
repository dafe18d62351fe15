//! Products of matrices and vectors.

use super::Cost;
use super::inputs::{Inputs, Tensor, total};

pub fn cost(operator: &str, inputs: &Inputs) -> Option<Cost> {
    // The positions of the first factor, and of what is added to the product.
    let (first, addend) = match operator {
        "mm" | "bmm" | "mv" | "dot" | "int_mm" | "scaled_mm_v2" => (0, None),
        "addmm" | "baddbmm" | "addmv" | "addmm_activation" => (1, Some(0)),
        "scaled_mm" => (0, Some(4)),
        _ => return None,
    };
    let [left, right] = [inputs.tensor(first)?, inputs.tensor(first + 1)?];
    let (&depth, rows) = left.sizes.split_last()?;
    let (right_depth, columns) = match right.sizes[..] {
        [depth] => (depth, 1.0),
        [.., depth, columns] => (depth, columns),
        [] => return None,
    };
    if depth != right_depth {
        return None;
    }
    let result_count = rows.iter().product::<f64>() * columns;
    let addend = addend.and_then(|position| inputs.tensor(position));
    let additions = if addend.is_some() { result_count } else { 0.0 };
    let read = [&left, &right].into_iter().chain(&addend).map(Tensor::bytes);
    let written = result_element_bytes(operator, inputs, &left).map(|bytes| bytes * result_count);
    Some(Cost {
        flops: Some(2.0 * result_count * depth * left.packing + additions),
        bytes: total(read.chain([written])),
        precision: Some(left.precision),
    })
}

fn result_element_bytes(operator: &str, inputs: &Inputs, left: &Tensor) -> Option<f64> {
    match operator {
        "int_mm" => Some(4.0),
        // Its `out_dtype` is recorded as the number of a `ScalarType`.
        "scaled_mm" => match inputs.value(6) {
            "5" | "15" => Some(2.0),
            "6" => Some(4.0),
            "23" | "24" | "25" | "26" => Some(1.0),
            _ => None,
        },
        "scaled_mm_v2" => None,
        _ => left.element_bytes,
    }
}
