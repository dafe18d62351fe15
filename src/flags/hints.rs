//! What users know of a run that its profile does not say.

use clap::Args;

use crate::ops::{GivenPeaks, NamePattern, Rate, Vocabulary};

#[derive(Args, Clone)]
pub struct CollectiveFlags {
    /// Ranks meet in spans of this name, as they do in NCCL, gloo and MPI collectives; may be repeated
    #[arg(long, value_name = "NAME")]
    collective: Vec<String>,

    /// Device work whose name matches is communication, as that of NCCL is
    #[arg(long, value_name = "REGEX")]
    communication: Option<NamePattern>,
}

impl CollectiveFlags {
    pub fn vocabulary(self, step: Option<String>) -> Vocabulary {
        Vocabulary { step, collectives: self.collective, communication: self.communication }
    }
}

#[derive(Args)]
pub struct StepFlags {
    /// The span that is one step [default: ProfilerStep*, or a name that ends in step, iteration or epoch]
    #[arg(long, value_name = "NAME")]
    pub step: Option<String>,
}

#[derive(Args)]
pub struct PeakFlags {
    /// The GPU's peak FLOP/s in the type that it computes in, such as 989T [default: the published one]
    #[arg(long, value_name = "RATE")]
    peak_flops: Option<Rate>,

    /// The peak bytes a second of the GPU's memory, such as 3350G [default: the published one]
    #[arg(long, value_name = "RATE")]
    peak_bandwidth: Option<Rate>,
}

impl From<PeakFlags> for GivenPeaks {
    fn from(flags: PeakFlags) -> GivenPeaks {
        GivenPeaks { flops: flags.peak_flops, bandwidth: flags.peak_bandwidth }
    }
}
