//! Record MXNet and an NVTX program.

use crate::workshop::Workshop;

pub fn run(_: &Workshop) -> anyhow::Result<()> {
    anyhow::bail!("this chore is not written yet")
}
