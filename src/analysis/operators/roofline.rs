//! The least time in which a device could do an operator's work.

use std::str::FromStr;

use serde::Serialize;

use super::result::{Limit, Roof};
use crate::meaning::{Cost, Peaks};
use crate::state::StatedPeaks;

/// What the user says of the device, in place of its published peaks.
#[derive(Clone, Copy, Default, Serialize)]
pub struct GivenPeaks {
    pub flops: Option<Rate>,
    pub bandwidth: Option<Rate>,
}

impl GivenPeaks {
    /// What the user leaves open is taken from the file.
    pub fn or(self, stated: Option<StatedPeaks>) -> GivenPeaks {
        GivenPeaks {
            flops: self.flops.or(stated.map(|peaks| Rate(peaks.flops_per_second))),
            bandwidth: self.bandwidth.or(stated.map(|peaks| Rate(peaks.bytes_per_second))),
        }
    }
}

/// So many a second, written like `989T` or `3.35e12`.
#[derive(Clone, Copy, Serialize)]
pub struct Rate(pub f64);

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let prefixes = [('G', 1e9), ('T', 1e12), ('P', 1e15)];
        let prefixed = prefixes.iter().find_map(|&(prefix, size)| Some((text.strip_suffix(prefix)?, size)));
        let (number, size) = prefixed.unwrap_or((text, 1.0));
        // No device is as slow as a bare `989` would say.
        let rate = number.parse::<f64>().ok().map(|number| number * size);
        rate.filter(|rate| (1e6..1e30).contains(rate))
            .map(Rate)
            .ok_or("expected so many a second, with G, T or P, such as 989T or 3350G")
    }
}

/// The peaks that hold for a call. `kernels` are the names of those that did its work.
pub fn roof_of<'a>(
    cost: Cost,
    published: Option<Peaks>,
    given: GivenPeaks,
    kernels: impl Iterator<Item = &'a str>,
) -> Roof {
    let of_precision = |precision| {
        given.flops.map(|rate| rate.0).or_else(|| published?.flops_per_second(precision, kernels))
    };
    Roof {
        flops_per_second: cost.precision.and_then(of_precision),
        bytes_per_second: given
            .bandwidth
            .map(|rate| rate.0)
            .or(published.map(|peaks| peaks.bytes_per_second)),
    }
}

/// In nanoseconds, with the peak that decides it.
pub fn least_time(cost: Cost, roof: Roof) -> Option<(f64, Limit)> {
    let moving = cost.bytes.zip(roof.bytes_per_second).map(|(bytes, rate)| 1e9 * bytes / rate);
    if cost.precision.is_none() {
        return Some((moving?, Limit::Memory));
    }
    let computing = 1e9 * cost.flops? / roof.flops_per_second?;
    Some(match moving {
        Some(moving) if moving > computing => (moving, Limit::Memory),
        _ => (computing, Limit::Compute),
    })
}
