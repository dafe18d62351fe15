//! Convert under `mpirun`, with one process killed.

use crate::workshop::Workshop;

pub fn run(_: &Workshop) -> anyhow::Result<()> {
    anyhow::bail!("this chore is not written yet")
}
