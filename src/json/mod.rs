//! JSON as profilers really write it: exact decimals, bare `NaN`, bad escapes, and text cut at any byte.

mod decimal;
mod fields;
mod layout;
mod scan;
mod stream;
mod text;
mod tidy;
mod vector;

pub use decimal::{integer, micros_to_nanos, scaled};
pub use fields::{Fields, elements};
pub use layout::Layouts;
pub use scan::{Scan, Scanner, Stop, members, unquote};
pub use stream::Stream;
pub use text::{close, unescape, write_integer, write_real, write_string};
pub use tidy::write_members;
