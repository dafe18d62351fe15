//! How each result is laid out as a table.

mod cache;
mod diff;
mod fold;
mod info;
mod path;
mod summary;
mod utilization;

pub use cache::CacheReport;
pub use diff::DiffReport;

use crate::state::Kind;

/// A row's name for people. An NVTX domain goes in front, as in Nsight Systems, and a variant or mapper behind.
fn title(name: &str, domain: &str, kind: Kind) -> String {
    let name = if name.is_empty() { "(no name)" } else { name };
    match kind {
        _ if domain.is_empty() => name.into(),
        Kind::Range => format!("{domain}:{name}"),
        _ if domain == name => name.into(),
        _ => format!("{name} [{domain}]"),
    }
}
