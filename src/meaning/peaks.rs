//! The published peaks of GPUs. `docs/operators.md` has the same table, with its sources.

use super::operators::Precision;

/// In operations and bytes a second. Rates of arithmetic are those of dense matrices.
#[derive(Clone, Copy)]
pub struct Peaks {
    pub bytes_per_second: f64,
    /// In TFLOP/s, and zero where the device has no such units: fp64, fp32, tf32, 16 bits, fp8.
    teraflops: [f64; 5],
}

/// By the words that a device's name must have; the first that fits is taken. Bandwidth is in GB/s.
#[rustfmt::skip]
const MODELS: [(&[&str], f64, [f64; 5]); 16] = [
    (&["V100", "SXM2"],         900.0, [7.8, 15.7, 0.0, 125.0, 0.0]),
    (&["V100", "PCIE"],         900.0, [7.0, 14.0, 0.0, 112.0, 0.0]),
    (&["T4"],                   320.0, [0.0, 8.1, 0.0, 65.0, 0.0]),
    (&["A100", "40GB"],        1555.0, [19.5, 19.5, 156.0, 312.0, 0.0]),
    (&["A100", "80GB", "SXM4"], 2039.0, [19.5, 19.5, 156.0, 312.0, 0.0]),
    (&["A100", "80GB", "PCIE"], 1935.0, [19.5, 19.5, 156.0, 312.0, 0.0]),
    (&["L4"],                   300.0, [0.0, 30.3, 60.0, 121.0, 242.0]),
    (&["L40S"],                 864.0, [0.0, 91.6, 183.0, 362.0, 733.0]),
    (&["H100", "HBM3"],        3350.0, [67.0, 67.0, 494.7, 989.4, 1978.9]),
    (&["H100", "PCIE"],        2000.0, [51.0, 51.0, 378.0, 756.0, 1513.0]),
    (&["H200"],                4800.0, [67.0, 67.0, 494.7, 989.4, 1978.9]),
    (&["B200"],                7700.0, [37.0, 75.0, 1100.0, 2250.0, 4500.0]),
    (&["MI210"],               1638.0, [45.3, 45.3, 0.0, 181.0, 0.0]),
    (&["MI300X"],              5300.0, [163.4, 163.4, 653.7, 1307.4, 2614.9]),
    (&["MI325X"],              6000.0, [163.4, 163.4, 653.7, 1307.4, 2614.9]),
    (&["MI355X"],              8000.0, [78.6, 157.3, 0.0, 2516.6, 5033.2]),
];

/// A slice of a GPU, and boards that run the same chip at other rates.
const VARIANTS: [&str; 2] = ["MIG", "NVL"];

impl Peaks {
    pub fn of(model: &str) -> Option<Peaks> {
        let model = model.to_ascii_uppercase();
        let words = Vec::from_iter(model.split([' ', '-', '_']));
        if VARIANTS.iter().any(|variant| words.contains(variant)) {
            return None;
        }
        let fitting = MODELS.iter().find(|(needed, ..)| needed.iter().all(|word| words.contains(word)));
        fitting.map(|&(_, gigabytes, teraflops)| Peaks { bytes_per_second: gigabytes * 1e9, teraflops })
    }

    /// Whether 32-bit floats were rounded to TF32 shows only in the names of the `kernels`.
    pub fn flops_per_second<'a>(
        self,
        precision: Precision,
        mut kernels: impl Iterator<Item = &'a str>,
    ) -> Option<f64> {
        let is_tf32 = |kernel: &str| ["tf32", "xf32", "tensorop"].iter().any(|word| kernel.contains(word));
        let column = match precision {
            Precision::Double => 0,
            Precision::Single if kernels.any(is_tf32) => 2,
            Precision::Single => 1,
            Precision::Half => 3,
            Precision::Float8 => 4,
            Precision::Other => return None,
        };
        Some(self.teraflops[column] * 1e12).filter(|&rate| rate > 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_tell_the_very_board() {
        let bandwidth = |model| Peaks::of(model).map(|peaks| peaks.bytes_per_second / 1e9);
        assert_eq!(bandwidth("NVIDIA A100-SXM4-80GB"), Some(2039.0));
        assert_eq!(bandwidth("NVIDIA A100 80GB PCIe"), Some(1935.0));
        for model in ["", "NVIDIA GB200", "NVIDIA H200 NVL", "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "NVIDIA L40"]
        {
            assert_eq!(bandwidth(model), None, "{model}");
        }
    }

    #[test]
    fn the_manual_has_every_peak() {
        let manual = include_str!("../../docs/operators.md");
        for (words, bandwidth, teraflops) in MODELS {
            let cells = teraflops.map(|rate| if rate > 0.0 { format!(" {rate} |") } else { " |".into() });
            let row = format!("| {} | {bandwidth} |{}", words.join(" "), cells.concat());
            assert!(manual.contains(&row), "{row}");
        }
    }
}
