//! GPU time by the operator that launched it, and by its class.
//!
//! `calls` finds who launched each piece of work, `roofline` what the device could do, and `table` adds it all up.

mod calls;
mod result;
mod roofline;
mod table;

use std::cmp::Reverse;

pub(super) use calls::{Classes, Launch, launches};
pub use result::{Basis, ClassTime, Limit, Operator, Operators};
pub use roofline::{GivenPeaks, Rate};
pub use table::Table;

use super::origins::Origins;
use crate::Result;
use crate::link::State;

pub fn by_operator(state: &State, given: GivenPeaks) -> Result<Operators> {
    let mut table = Table::new(given);
    let mut is_on_host = false;
    // Work in a window may have been launched before it.
    for part in state.without_window().parts() {
        let part = part?;
        is_on_host |= calls::compiled_for_host(&part).next().is_some();
        table.add(&Origins::of(&part), state.time_selected(&part), |_, _, _| {})?;
    }
    let notes = table.notes();
    let roofs = table.roofs.clone();
    let (mut rows, mut classes) = table.finish();
    rows.sort_by(|a, b| (Reverse(a.gpu_ns), &a.name).cmp(&(Reverse(b.gpu_ns), &b.name)));
    classes.sort_by_key(|class| Reverse(class.gpu_ns));
    Ok(Operators {
        unit: state.unit(),
        gpu_ns: rows.iter().map(|row| row.gpu_ns).sum(),
        is_on_host,
        rows,
        classes,
        roofs,
        notes,
    })
}
