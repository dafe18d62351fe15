//! The viewer: a site of plain files. `assets/` is the page, and `data/` writes what it loads.
//! `docs/viewer.md` describes those files.

mod data;
mod files;
mod names;
mod request;
mod server;
mod site;
mod sources;

pub use request::{SiteBuilder, SiteRequest, Subject};
pub use server::{Server, Serving};
pub use site::Site;
