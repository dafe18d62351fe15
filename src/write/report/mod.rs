//! How each result is laid out as a table.

mod cache;
mod devices;
mod diff;
mod fold;
mod info;
mod kernel;
mod lists;
mod path;
mod ranks;
mod summary;
pub(crate) mod titles;
mod utilization;

pub use cache::CacheReport;
pub use diff::DiffReport;
pub use kernel::KernelReport;
pub use lists::ListReport;
pub use summary::SummaryReport;
