//! Fused attention. Only its products of matrices are counted, as is usual.

use super::Cost;
use super::inputs::{Inputs, Tensor, total};

#[derive(Clone, Copy)]
enum Layout {
    HeadsFirst,
    SequenceFirst,
}

/// A name, its layout, and the positions of its causal flag, of its packed sequences' offsets, and of its window.
type Signature = (&'static str, Layout, usize, Option<usize>, Option<usize>);

/// A backward operator has the gradient before the query, key and value.
#[rustfmt::skip]
const SIGNATURES: [Signature; 14] = {
    use Layout::*;
    [
        ("flash_attention_forward", SequenceFirst, 8, Some(3), Some(11)),
        ("flash_attention_backward", SequenceFirst, 11, Some(6), Some(15)),
        ("efficient_attention_forward", SequenceFirst, 9, Some(4), Some(13)),
        ("efficient_attention_backward", SequenceFirst, 14, Some(6), Some(18)),
        ("cudnn_attention_forward", HeadsFirst, 10, Some(4), None),
        ("cudnn_attention_backward", HeadsFirst, 14, Some(9), None),
        ("scaled_dot_product_flash_attention", HeadsFirst, 4, None, None),
        ("scaled_dot_product_flash_attention_backward", HeadsFirst, 11, Some(6), None),
        ("scaled_dot_product_efficient_attention", HeadsFirst, 6, None, None),
        ("scaled_dot_product_efficient_attention_backward", HeadsFirst, 11, None, None),
        ("scaled_dot_product_cudnn_attention", HeadsFirst, 6, None, None),
        ("scaled_dot_product_cudnn_attention_backward", HeadsFirst, 14, Some(9), None),
        ("flash_attn::_flash_attn_forward", SequenceFirst, 5, None, Some(6)),
        ("flash_attn::_flash_attn_backward", SequenceFirst, 11, None, Some(12)),
    ]
};

pub fn cost(operator: &str, inputs: &Inputs) -> Option<Cost> {
    let &(_, layout, causal, offsets, window) = SIGNATURES.iter().find(|(name, ..)| *name == operator)?;
    // How long packed sequences are is in a tensor, whose values are not recorded.
    let is_packed = offsets.and_then(|position| inputs.tensor(position)).is_some();
    let has_window =
        window.is_some_and(|position| inputs.value(position).parse().is_ok_and(|size: i64| size >= 0));
    if is_packed || has_window {
        return None;
    }
    let is_backward = operator.ends_with("backward");
    let first = usize::from(is_backward);
    let [query, key, value] = [inputs.tensor(first)?, inputs.tensor(first + 1)?, inputs.tensor(first + 2)?];
    let [batch, heads, query_length, key_width] = sizes_of(&query, layout)?;
    let [_, _, key_length, value_width] = sizes_of(&value, layout)?;
    let unmasked_share = match inputs.flag(causal).or((inputs.value(causal) == "2").then_some(true))? {
        false => 1.0,
        true if query_length == key_length => 0.5,
        // Which corner the mask is aligned to depends on the kernel.
        true => return None,
    };
    let pairs = batch * heads * query_length * key_length * unmasked_share;
    // The backward pass works out the scores again, and has two products for each of the forward's.
    let widths = if is_backward { 3.0 * key_width + 2.0 * value_width } else { key_width + value_width };
    let output_bytes = query.bytes_of(batch * heads * query_length * value_width);
    let bytes = total([query.bytes(), key.bytes(), value.bytes(), output_bytes]);
    Some(Cost {
        flops: Some(2.0 * pairs * widths),
        bytes: bytes.map(|bytes| if is_backward { 2.0 * bytes } else { bytes }),
        precision: Some(query.precision),
    })
}

/// The batch, the heads, the sequence's length and a head's width.
fn sizes_of(tensor: &Tensor, layout: Layout) -> Option<[f64; 4]> {
    match (layout, &tensor.sizes[..]) {
        (Layout::HeadsFirst, &[batch, heads, length, width])
        | (Layout::SequenceFirst, &[batch, length, heads, width]) => Some([batch, heads, length, width]),
        _ => None,
    }
}
