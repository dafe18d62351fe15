//! Fuzzes the parsers.

use crate::workshop::Workshop;

#[derive(clap::Args)]
pub struct Flags {}

pub fn run(_: &Workshop, _: Flags) -> anyhow::Result<()> {
    anyhow::bail!("this chore is not written yet")
}
