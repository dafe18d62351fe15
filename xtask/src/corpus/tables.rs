//! Every profile's tables, read by `query`, DuckDB and Polars.

use std::path::PathBuf;

use super::Checks;
use crate::workshop::Workshop;

pub(super) fn add_checks<'a>(_: &'a Workshop, _: &[PathBuf], _: &mut Checks<'a>) -> anyhow::Result<()> {
    Ok(())
}
