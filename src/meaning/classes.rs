//! What sort of arithmetic an operator or a kernel does, by the words in its name.

use super::operators::is_elementwise;
use crate::state::columnar::coded_enum;

coded_enum! {
    WorkClass {
        Gemm = "gemm",
        Convolution = "convolution",
        Attention = "attention",
        Normalisation = "normalisation",
        Elementwise = "elementwise",
        Reduction = "reduction",
        Communication = "communication",
        Copy = "copy",
        /// No name tells.
        #[default]
        Other = "other",
    }
}

impl WorkClass {
    /// Whether it does little arithmetic for each byte, so that fusing it with its neighbours saves time.
    pub fn is_light(self) -> bool {
        matches!(self, WorkClass::Normalisation | WorkClass::Elementwise | WorkClass::Reduction)
    }
}

/// Parts of the names of kernels and of custom operators. The first class with a match decides, since a convolution
/// may be an "implicit GEMM", and a norm may be fused with an addition.
#[rustfmt::skip]
const FRAGMENTS: [(WorkClass, &[&str]); 8] = [
    // Changes of layout and of caches, which libraries name after the work that they serve.
    (WorkClass::Elementwise, &["nchwtonhwc", "nhwctonchw", "batched_transpose", "and_cache", "im2col", "col2im"]),
    (WorkClass::Attention, &["attention", "attn", "fmha", "flash_fwd", "flash_bwd", "sdpa", "batchprefill", "batchdecode"]),
    (WorkClass::Convolution, &[
        "convol", "conv1d", "conv2d", "conv3d", "conv_", "_conv_", "miopenconv", "sp3asmconv", "fprop", "dgrad", "wgrad",
        "winograd", "implicit_gemm", "igemm_fwd", "igemm_bwd", "igemm_wrw", "scudnn", "8cudnn_", "4cudnn_",
    ]),
    (WorkClass::Gemm, &["gemm", "gemv", "matmul", "mul_mat", "cijk_", "nvjet", "splitkreduce", "_mm_", "bmm_", "wvsplitk"]),
    (WorkClass::Normalisation, &[
        "batch_norm", "batchnorm", "layer_norm", "layernorm", "rms_norm", "rmsnorm", "group_norm", "groupnorm",
        "instance_norm", "bn_fw", "bn_bw", "softmax",
    ]),
    (WorkClass::Elementwise, &["triton_poi_"]),
    (WorkClass::Reduction, &["reduce", "reduction", "triton_red_", "triton_per_", "pool2d", "pool3d", "pooling", "argmax"]),
    (WorkClass::Elementwise, &[
        "elementwise", "pointwise", "multi_tensor_apply", "catarraybatchedcopy", "act_and_mul", "silu", "gelu", "rotary",
    ]),
];

/// PyTorch's own operators that no fragment finds.
#[rustfmt::skip]
const OPERATORS: [(WorkClass, &[&str]); 3] = [
    (WorkClass::Gemm, &[
        "mm", "addmm", "bmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "linear", "scaled_mm", "int_mm", "grouped_mm",
        "scaled_grouped_mm", "addmm_activation",
    ]),
    (WorkClass::Reduction, &[
        "sum", "mean", "prod", "max", "min", "amax", "amin", "argmin", "all", "any", "var", "std", "var_mean", "norm",
        "linalg_vector_norm", "cumsum", "logsumexp", "foreach_norm", "mse_loss", "nll_loss_forward",
    ]),
    (WorkClass::Elementwise, &["cat", "arange", "fused_adam", "fused_adamw", "fused_sgd", "native_dropout"]),
];

/// `None` if the name does not tell. That of a kernel is given without its template arguments.
pub fn class_of(name: &str) -> Option<WorkClass> {
    if let Some(operator) = name.strip_prefix("aten::").map(|operator| operator.trim_matches('_')) {
        let listed = OPERATORS.iter().find(|(_, names)| names.contains(&operator));
        if let Some(&(class, _)) = listed {
            return Some(class);
        }
        if is_elementwise(operator) || operator.starts_with("foreach_") {
            return Some(WorkClass::Elementwise);
        }
    }
    let lower = name.to_ascii_lowercase();
    // Inductor names a kernel after all the operators that it stands next to, but begins with what it is.
    let telling = match lower.get(.."triton_poi_".len()) {
        Some(start @ ("triton_poi_" | "triton_red_" | "triton_per_")) => start,
        _ => &lower,
    };
    let found = FRAGMENTS.iter().find(|(_, words)| words.iter().any(|word| telling.contains(word)));
    found.map(|&(class, _)| class)
}

/// A generic wrapper, such as CUTLASS's `Kernel<...>`, says what it is only in its template arguments.
pub fn class_of_kernel(signature: &str) -> WorkClass {
    let is_heavy = |class: &WorkClass| !class.is_light();
    let in_arguments = || class_of(signature).filter(is_heavy);
    class_of(&super::titles::function_of(signature)).or_else(in_arguments).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::WorkClass::*;
    use super::*;

    #[test]
    fn a_kernel_goes_by_its_own_function_before_its_arguments() {
        for (name, class) in [
            ("sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n", Gemm),
            ("sm80_xmma_fprop_implicit_gemm_f16f16", Convolution),
            ("volta_scudnn_128x64_relu_interior_nn_v1", Convolution),
            ("void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64_16x6_nt_align4>(Params)", Gemm),
            ("void at::native::elementwise_kernel<128, 4, softmax_helper>(int)", Elementwise),
            ("void at::native::reduce_kernel<512, 1>(int)", Reduction),
            ("triton_poi_fused_convolution_relu_3", Elementwise),
            ("void convert_indices(int*)", Other),
        ] {
            assert_eq!(class_of_kernel(name), class, "{name}");
        }
    }

    #[test]
    fn an_operator_that_works_in_place_is_of_the_same_class() {
        assert_eq!(["aten::add", "aten::add_", "aten::_foreach_add_"].map(class_of), [Some(Elementwise); 3]);
        assert_eq!(class_of("aten::_scaled_mm"), Some(Gemm));
        assert_eq!(class_of("aten::index_select"), None);
    }
}
