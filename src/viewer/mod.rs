//! The viewer: a site of plain files. `assets/` is the page, and `data/` writes what it loads.
//! `docs/viewer.md` describes those files.

mod data;
mod files;
mod server;
mod site;
mod sources;

pub use data::{REVISION, pack_run};
pub use files::Files;
pub use server::Server;
pub use site::{Side, Site};
pub use sources::source_files;
