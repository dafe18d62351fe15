//! Install from the packaged crate and from git, and check the dependencies.

use crate::workshop::Workshop;

pub fn run(_: &Workshop) -> anyhow::Result<()> {
    anyhow::bail!("this chore is not written yet")
}
