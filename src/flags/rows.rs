//! Flags that `diff` and `history` share.

use clap::{Args, ValueEnum};

use crate::ops::{GpuGrouping, Grouping, Sampling};

#[derive(Args)]
pub struct RowFlags {
    /// What a row is
    #[arg(long, value_enum, default_value = "name")]
    pub by: By,

    /// Divide by the number of spans of this name, for captures of different length
    #[arg(long, value_name = "NAME")]
    per: Option<String>,

    /// Judge each row against the shift that all rows share, for machines whose speed varies
    #[arg(long)]
    pub normalize: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum By {
    /// For thread traces, by instruction
    #[value(alias = "instruction")]
    Name,
    /// For thread traces, by class of instruction
    Kind,
    Rank,
    Stack,
    /// For thread traces only
    Source,
    /// GPU time by the operator that launched it
    Op,
    /// GPU time by class, such as GEMM or attention
    Class,
    /// GPU time by module, or by nested ranges
    Module,
}

impl RowFlags {
    pub fn sampling(&self) -> Sampling {
        Sampling {
            grouping: match self.by {
                By::Kind => Grouping::Kind,
                By::Rank => Grouping::Rank,
                By::Stack => Grouping::Stack,
                _ => Grouping::Name,
            },
            gpu_grouping: match self.by {
                By::Op => Some(GpuGrouping::Operator),
                By::Class => Some(GpuGrouping::Class),
                By::Module => Some(GpuGrouping::Module),
                _ => None,
            },
            by_source: self.by == By::Source,
            per: self.per.clone(),
            ..Sampling::default()
        }
    }
}

/// A bare 0.05 could mean 5% or 0.05%, so it is refused.
pub fn parse_share(text: &str) -> Result<f64, &'static str> {
    let number = text
        .trim_end_matches('%')
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite() && *number >= 0.0);
    let number = number.filter(|&number| text.ends_with('%') || number >= 1.0 || number == 0.0);
    number.map(|percent| percent / 100.0).ok_or("expected a percentage, such as 5% or 0.5%")
}
