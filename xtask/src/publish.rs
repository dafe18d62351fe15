//! Publish a run to MLflow's OTLP receiver.

use crate::workshop::Workshop;

pub fn run(_: &Workshop) -> anyhow::Result<()> {
    anyhow::bail!("this chore is not written yet")
}
