//! How each result is laid out as a table.

mod cache;
mod diff;
mod info;
mod summary;

pub use cache::CacheReport;
pub use diff::DiffReport;

/// A row's name for people, with its domain in front as Nsight Systems writes it.
fn title(name: &str, domain: &str) -> String {
    let name = if name.is_empty() { "(no name)" } else { name };
    if domain.is_empty() { name.into() } else { format!("{domain}:{name}") }
}
