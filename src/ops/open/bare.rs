//! Parsing without the cache, the file system or any analysis, for the fuzzer.

use crate::Result;
use crate::read::parse_in_memory;
use crate::state::check;

/// The outer error is that of reading. The inner one says that a reader made tables which do not fit together.
pub fn parse_and_check(files: &[(String, &[u8])]) -> Result<Result<()>> {
    Ok(parse_in_memory(files)?.iter().try_for_each(check))
}
