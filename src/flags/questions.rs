//! What `summarize` and `critical-path` ask of one run.

use clap::Args;

use super::hints::PeakFlags;
use crate::ops::{PathDetail, PathRequest, SummarizeBy, SummaryOrder, SummaryRequest, WhatIf, Within};

#[derive(Args)]
pub struct SummaryFlags {
    /// What a row is
    #[arg(long, value_enum, default_value = "name")]
    by: SummarizeBy,
    /// What orders the rows [default: the view's own order]
    #[arg(long, value_enum)]
    sort: Option<SummaryOrder>,
}

impl SummaryFlags {
    pub fn request(self, peaks: PeakFlags) -> SummaryRequest {
        SummaryRequest { by: self.by, order: self.sort, peaks: peaks.into() }
    }
}

#[derive(Args)]
pub struct PathFlags {
    /// Predict the length with that name's own time scaled by FACTOR; may be repeated
    #[arg(long, value_name = "NAME=FACTOR")]
    what_if: Vec<WhatIf>,

    /// End the path with this span's Nth instance, counted from 0, to see what held that up
    #[arg(long, value_name = "NAME[:N]")]
    to_span: Option<String>,
}

impl PathFlags {
    pub fn request(self, detail: PathDetail) -> PathRequest {
        PathRequest {
            what_ifs: self.what_if,
            has_gains: true,
            to_span: self.to_span.map(Within),
            detail,
            ..PathRequest::default()
        }
    }
}
