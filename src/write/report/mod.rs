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
pub use path::path_detail;
pub use summary::KIND_ORDER;
use summary::SummaryReport;
use thread_trace::ThreadTraceReport;

use super::print::{Options, write};
use crate::Result;
use crate::ops::Summarized;
use crate::state::Note;

pub fn write_summary(
    answer: Summarized,
    notes: &[Note],
    options: &Options,
    out: &mut dyn Write,
) -> Result<()> {
    match answer {
        Summarized::Rows(summary, grouping) => {
            write(SummaryReport { summary, grouping, notes }, notes, options, out)
        }
        Summarized::Ranks(ranks) => write(ranks, notes, options, out),
        Summarized::Tracks(utilization) => write(utilization, notes, options, out),
        Summarized::Devices(summary) => write(ListReport::of_devices(summary), notes, options, out),
        Summarized::Steps(summary, _) => write(ListReport::of_steps(summary), notes, options, out),
        Summarized::Counters(summary) => write(ListReport::of_counters(summary), notes, options, out),
        Summarized::Operators(found) => write(operators::by_operator(found), notes, options, out),
        Summarized::Classes(found) => write(operators::by_class(found), notes, options, out),
        Summarized::Modules(found, order) => {
            write(places::by_module(found, order.is_none()), notes, options, out)
        }
        Summarized::Places(found) => write(places::by_source(found), notes, options, out),
        Summarized::Collectives(found) => write(collectives::report(found), notes, options, out),
        Summarized::Memories(found) => write(memory::report(found), notes, options, out),
        Summarized::Kernel(profile, summary) => {
            write(ThreadTraceReport::overview(profile, *summary), notes, options, out)
        }
        Summarized::Instructions(profile) => {
            write(ThreadTraceReport::by_instruction(profile), notes, options, out)
        }
        Summarized::Sources(profile) => write(ThreadTraceReport::by_source(profile), notes, options, out),
        Summarized::Waves(profile) => write(ThreadTraceReport::by_wave(profile), notes, options, out),
    }
}
