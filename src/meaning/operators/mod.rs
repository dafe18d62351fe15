//! The arithmetic and the memory traffic that one call of a PyTorch operator needs, from its recorded inputs.
//!
//! A multiplication and an addition are two operations. Bytes are the least that must move: each input read once, and
//! each output written once. Where an input that matters is not recorded, there is no figure.

mod attention;
mod convolution;
mod inputs;
mod light;
mod products;

pub use inputs::{Inputs, Precision, without_sizes};
pub use light::is_elementwise;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub flops: Option<f64>,
    pub bytes: Option<f64>,
    /// The type that the matrix units work in, for an operator that can use them.
    pub precision: Option<Precision>,
}

pub fn cost_of(name: &str, inputs: &Inputs) -> Cost {
    let operator = name.strip_prefix("aten::").map_or(name, |operator| operator.trim_matches('_'));
    let models = [products::cost, convolution::cost, attention::cost, light::cost];
    models.iter().find_map(|model| model(operator, inputs)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cost(name: &str, dims: Value, values: Value) -> (Option<f64>, Option<f64>) {
        let is_tensor = |dims: &Value| if *dims == json!([]) { "Scalar" } else { "c10::Half" };
        let types = Vec::from_iter(dims.as_array().unwrap().iter().map(is_tensor));
        let args = json!({"Input Dims": dims, "Input type": types, "Concrete Inputs": values}).to_string();
        let cost = cost_of(name, &Inputs::of(name, args.as_bytes()).unwrap());
        (cost.flops, cost.bytes)
    }

    #[test]
    fn a_product_counts_its_batch_and_its_bias() {
        assert_eq!(cost("aten::mm", json!([[2, 3], [3, 5]]), json!([])), (Some(60.0), Some(62.0)));
        assert_eq!(cost("aten::bmm", json!([[7, 2, 3], [7, 3, 5]]), json!([])), (Some(420.0), Some(434.0)));
        assert_eq!(cost("aten::addmm", json!([[5], [2, 3], [3, 5]]), json!([])), (Some(70.0), Some(72.0)));
        assert_eq!(cost("aten::mm", json!([[2, 3], [4, 5]]), json!([])), (None, None));
    }

    #[test]
    fn a_convolution_needs_its_stride_and_padding() {
        let dims = json!([[1, 4, 9, 9], [6, 2, 3, 3], [], [], [], []]);
        // Two groups, and an output of 1 x 6 x 5 x 5.
        let values = json!(["", "", "[1, 1]", "[2, 2]", "[1, 1]", "2"]);
        assert_eq!(cost("aten::cudnn_convolution", dims.clone(), values).0, Some(2.0 * 150.0 * 18.0));
        assert_eq!(cost("aten::cudnn_convolution", dims, json!([])), (None, None));
    }

    #[test]
    fn attention_is_halved_by_a_causal_mask_and_unknown_for_packed_sequences() {
        let flash = |lengths: Value, is_causal: &str| {
            let dims = json!([[2, 8, 4, 16], [2, 8, 1, 16], [2, 8, 1, 16], lengths, lengths, [], [], [], []]);
            cost(
                "aten::_flash_attention_forward",
                dims,
                json!(["", "", "", "", "", "8", "8", "0.", is_causal]),
            )
            .0
        };
        assert_eq!(flash(json!([]), "False"), Some(4.0 * 2.0 * 4.0 * 64.0 * 16.0));
        assert_eq!(flash(json!([]), "True"), Some(2.0 * 2.0 * 4.0 * 64.0 * 16.0));
        assert_eq!([flash(json!([]), ""), flash(json!([3]), "False")], [None, None]);
    }

    #[test]
    fn an_elementwise_operator_broadcasts() {
        assert_eq!(cost("aten::mul", json!([[4, 1], [3]]), json!([])), (Some(12.0), Some(38.0)));
        assert_eq!(cost("aten::fill_", json!([[4, 3], []]), json!([])), (Some(12.0), Some(24.0)));
        assert_eq!(cost("aten::index", json!([[4, 3]]), json!([])), (None, None));
    }
}
