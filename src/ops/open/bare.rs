//! Parsing without the cache, the file system or any analysis, for the fuzzer.

use std::path::Path;

use crate::Result;
use crate::read::{self, Input};
use crate::state::check;

/// The outer error is that of reading. The inner one says that a reader made tables which do not fit together.
pub fn parse_and_check(bytes: &[u8]) -> Result<Result<()>> {
    let input = Input::new(Path::new("input"), Box::new(bytes), false)?;
    Ok(read::parse_input(input, None, &|_| {})?.iter().try_for_each(check))
}
