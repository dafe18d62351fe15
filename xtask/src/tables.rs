//! Run the example plugins, and have a Dask cluster read the Parquet.

use crate::workshop::Workshop;

pub fn run(_: &Workshop) -> anyhow::Result<()> {
    anyhow::bail!("this chore is not written yet")
}
