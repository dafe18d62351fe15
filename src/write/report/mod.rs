//! How each result is laid out as a table.

mod cache;
mod collectives;
mod devices;
mod diff;
mod explain;
mod history;
mod info;
mod lists;
mod memory;
mod operators;
mod path;
mod places;
mod ranks;
mod summary;
mod table;
mod thread_trace;
mod utilization;

use std::io::Write;

pub use cache::CacheReport;
pub use diff::{DiffReport, ShownRow};
pub use explain::gain_text;
use lists::ListReport;
pub use path::{full_path_detail, path_detail};
pub use summary::KIND_ORDER;
use summary::SummaryReport;
use thread_trace::ThreadTraceReport;

use super::print::{Destination, Options, Print};
use crate::Result;
use crate::ops::Summarized;
use crate::state::Note;

pub fn write_summary(
    answer: Summarized,
    notes: &[Note],
    options: &Options,
    out: &mut dyn Write,
) -> Result<()> {
    report_summary(answer, notes, Print(options, out))
}

pub fn report_summary<D: Destination>(answer: Summarized, notes: &[Note], to: D) -> Result<D::Outcome> {
    match answer {
        Summarized::Rows(summary, grouping) => to.take(SummaryReport { summary, grouping, notes }, notes),
        Summarized::Ranks(ranks) => to.take(ranks, notes),
        Summarized::Tracks(utilization) => to.take(utilization, notes),
        Summarized::Devices(summary) => to.take(ListReport::of_devices(summary), notes),
        Summarized::Steps(summary, _) => to.take(ListReport::of_steps(summary), notes),
        Summarized::Counters(summary) => to.take(ListReport::of_counters(summary), notes),
        Summarized::Operators(found) => to.take(operators::by_operator(found), notes),
        Summarized::Classes(found) => to.take(operators::by_class(found), notes),
        Summarized::Modules(found, order) => to.take(places::by_module(found, order.is_none()), notes),
        Summarized::Places(found) => to.take(places::by_source(found), notes),
        Summarized::Collectives(found) => to.take(collectives::report(found), notes),
        Summarized::Memories(found) => to.take(memory::report(found), notes),
        Summarized::Kernel(profile, summary) => {
            to.take(ThreadTraceReport::overview(profile, *summary), notes)
        }
        Summarized::Instructions(profile) => to.take(ThreadTraceReport::by_instruction(profile), notes),
        Summarized::Sources(profile) => to.take(ThreadTraceReport::by_source(profile), notes),
        Summarized::Waves(profile) => to.take(ThreadTraceReport::by_wave(profile), notes),
    }
}
