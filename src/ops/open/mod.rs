//! From paths to parts: each input is taken from the cache, or else parsed, linked and put there.

mod bare;
mod loader;
mod shard;
mod side_by_side;
mod survey;

pub use bare::parse_and_check;
pub use loader::Loader;
pub use shard::{Shard, Share};
pub(super) use side_by_side::side_by_side;
