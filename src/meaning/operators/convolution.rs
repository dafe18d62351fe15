//! Convolutions and their gradients. The input is the first tensor and the weight the second, unless a gradient leads.

use super::Cost;
use super::inputs::{Inputs, Tensor, total};

/// Where an operator has its parameters.
struct Positions {
    stride: usize,
    padding: usize,
    dilation: usize,
    /// For one that is transposed.
    output_padding: Option<usize>,
}

pub fn cost(operator: &str, inputs: &Inputs) -> Option<Cost> {
    let at =
        |stride, padding, dilation, output_padding| Positions { stride, padding, dilation, output_padding };
    let positions = match operator {
        "convolution" | "convolution_overrideable" => at(3, 4, 5, inputs.flag(6)?.then_some(7)),
        "cudnn_convolution" => at(3, 2, 4, None),
        "cudnn_convolution_relu" | "miopen_convolution_relu" => at(3, 4, 5, None),
        "miopen_convolution" | "miopen_depthwise_convolution" => at(4, 3, 5, None),
        "conv_depthwise2d" | "conv_depthwise3d" => at(4, 5, 6, None),
        "cudnn_convolution_transpose" => at(4, 2, 5, Some(3)),
        "miopen_convolution_transpose" => at(5, 3, 6, Some(4)),
        "convolution_backward" => return gradients(inputs),
        _ => return None,
    };
    let [input, weight] = [inputs.tensor(0)?, inputs.tensor(1)?];
    let output_count = output_count(&input, &weight, &positions, inputs)?;
    let swept_count = if positions.output_padding.is_some() { input.count() } else { output_count };
    Some(Cost {
        flops: Some(2.0 * swept_count * filter_count(&weight)),
        bytes: total([input.bytes(), weight.bytes(), input.bytes_of(output_count)]),
        precision: Some(input.precision),
    })
}

/// The weights that one element of the output takes, or in a transposed convolution one element of the input.
fn filter_count(weight: &Tensor) -> f64 {
    weight.sizes.iter().skip(1).product()
}

fn output_count(input: &Tensor, weight: &Tensor, positions: &Positions, inputs: &Inputs) -> Option<f64> {
    let ([batch, _, extents @ ..], [filters, depth, window @ ..]) = (&input.sizes[..], &weight.sizes[..])
    else {
        return None;
    };
    if extents.len() != window.len() {
        return None;
    }
    // One number may stand for all dimensions.
    let parameter = |position: usize, dimension: usize| {
        let numbers = inputs.numbers(position)?;
        numbers.get(dimension).or(numbers.first()).copied()
    };
    let channels = match positions.output_padding {
        None => *filters,
        Some(position) => depth * inputs.value(position.max(positions.dilation) + 1).parse::<f64>().ok()?,
    };
    let mut count = batch * channels;
    for (dimension, (extent, width)) in extents.iter().zip(window).enumerate() {
        let stride = parameter(positions.stride, dimension).filter(|&stride| stride >= 1.0)?;
        let margin = 2.0 * parameter(positions.padding, dimension)?;
        let reach = parameter(positions.dilation, dimension)? * (width - 1.0) + 1.0;
        let length = match positions.output_padding {
            None => ((extent + margin - reach) / stride).floor() + 1.0,
            Some(position) => (extent - 1.0) * stride - margin + reach + parameter(position, dimension)?,
        };
        count *= length.max(0.0);
    }
    Some(count)
}

/// The gradients of the input and of the weight each cost what the convolution did. A mask says which are wanted.
fn gradients(inputs: &Inputs) -> Option<Cost> {
    let [output, input, weight] = [inputs.tensor(0)?, inputs.tensor(1)?, inputs.tensor(2)?];
    let wanted_count = inputs.flags(10)?.iter().take(2).filter(|&&is_wanted| is_wanted).count() as f64;
    let swept = if inputs.flag(7)? { &input } else { &output };
    Some(Cost {
        flops: Some(wanted_count * 2.0 * swept.count() * filter_count(&weight)),
        bytes: total([&output, &input, &weight].map(Tensor::bytes)).map(|bytes| wanted_count * bytes),
        precision: Some(input.precision),
    })
}
