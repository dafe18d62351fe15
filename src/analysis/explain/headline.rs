//! The sentence that `explain` opens with, the lines that follow it, and what it says of time that it cannot explain.

use std::collections::BTreeMap;

use super::case::{Case, share};
use super::communication::Communication;
use super::kernels::Kernels;
use super::result::Finding;
use super::steady::Steady;
use super::topics::{Tally, longest_first};
use crate::analysis::bound::Bound;
use crate::analysis::devices::busy_time;
use crate::analysis::path::{UNLINKED_RANKS, hides_bounds, is_doubtful, tells_of_unknown_time};
use crate::meaning::slows_the_host;
use crate::state::notes::{IMPOSSIBLE_RECORD, LOST_RECORDS};
use crate::state::{Note, Part};
use crate::units::counted;

/// Such as `each 18.8 ms step`.
fn whole(case: &Case) -> String {
    match &case.steady {
        Some(steady) if steady.summary.count > 1 => {
            format!("each {} step", case.time(steady.summary.mean_period_ns))
        }
        Some(_) => format!("the {} step", case.time(case.length())),
        None if case.state.window().is_some() => format!("the {} window", case.time(case.length())),
        None => format!("the {} run", case.time(case.length())),
    }
}

pub struct Headline<'a> {
    pub bound: Bound,
    /// The path's time that has the bound, and its time that has no known cause.
    pub time: i64,
    pub unknown: i64,
    pub straggler: Option<u32>,
    pub kernels: &'a Kernels,
    pub communication: &'a Communication,
}

impl Headline<'_> {
    pub fn sentence(&self, case: &Case) -> String {
        let portion = format!("{} of {}", share(self.time, case.length()), whole(case));
        let opening = match self.bound {
            Bound::Device => {
                let leader = self.kernels.leader(case).map_or(String::new(), |leader| format!(", {leader}"));
                format!("Bound by the device: {portion} is GPU work{leader}.")
            }
            Bound::Copy => format!("Bound by copies: {portion} is spent moving data."),
            Bound::Communication => {
                let Communication { operations, exposed } = self.communication;
                let name = operations.first().filter(|&&(_, time)| time > self.time / 10 * 9);
                let name = name.map_or("communication", |(name, _)| name);
                match *exposed > self.time / 2 {
                    true => {
                        let portion = format!("{} of {}", share(*exposed, case.length()), whole(case));
                        format!("Bound by communication: {portion} is {name} that no compute hides.")
                    }
                    false => {
                        format!("Bound by communication: {portion} is {name} that later work waits for.")
                    }
                }
            }
            Bound::Host => {
                let gpu = busy_share(case)
                    .map_or(String::new(), |share| format!(", and the GPU is busy for {share}"));
                let work = if case.has_tasks() { "the tasks' own work" } else { "the host's own work" };
                format!("Bound by the host: {portion} is {work}{gpu}.")
            }
            Bound::Input => format!("Bound by input: {portion} goes to getting data."),
            Bound::Runtime => {
                format!("Bound by the runtime: {portion} is its own work, and the queues behind that.")
            }
            Bound::Unknown => format!("The bound is unknown: {portion} has no recorded cause."),
        };
        let straggler = self.straggler.map(|rank| format!(" The other ranks wait for rank {rank}."));
        let doubt = (self.bound != Bound::Unknown && self.unknown > self.time / 2).then(|| {
            format!(
                " That is not certain, since {} has no recorded cause.",
                share(self.unknown, case.length())
            )
        });
        let waiting =
            (self.bound == Bound::Communication && Communication::may_be_waiting(case)).then(|| {
                " That is not certain: calls whose partners are unknown may be waiting for a slow rank."
                    .into()
            });
        opening + &straggler.unwrap_or_default() + &doubt.or(waiting).unwrap_or_default()
    }
}

/// The mean over the GPUs that have work.
fn busy_share(case: &Case) -> Option<String> {
    let times = Vec::from_iter(case.parts().iter().flat_map(|part| busy_time(part, case.window())));
    let mean = times.iter().map(|&time| i128::from(time)).sum::<i128>().checked_div(times.len() as i128)?;
    Some(share(mean as i64, case.length()))
}

/// `notes` are those of reading and linking the run.
pub fn context(case: &Case, times: &BTreeMap<Bound, i64>, notes: &[Note]) -> Vec<String> {
    let mut lines = Vec::new();
    let shares = longest_first(times.clone()).into_iter().filter(|&(_, time)| time >= case.length() / 200);
    let shares = shares.map(|(bound, time)| {
        format!("{} {}", format!("{bound:?}").to_lowercase(), share(time, case.length()))
    });
    let window = case.window();
    let stretch = format!("from {} to {}", case.time(window.from), case.time(window.to));
    let subject = match &case.steady {
        Some(Steady { summary, .. }) => {
            format!("of {} ({}), {stretch}", counted(summary.count, "step"), summary.name)
        }
        None => stretch,
    };
    lines.push(format!("Critical path {subject}: {}.", Vec::from_iter(shares).join(", ")));
    lines.extend(left_out(case));
    lines.extend((case.tail > 0).then(|| format!("Left out: {} after the last work.", case.time(case.tail))));
    let is_traced = |part: &Part| part.labels.category.iter().any(|&id| slows_the_host(part.string(id)));
    if times.get(&Bound::Host).is_some_and(|&time| time > case.length() / 5)
        && case.parts().iter().any(is_traced)
    {
        lines.push(
            "Recording Python's stacks slows the host, so its share is smaller without the profiler.".into(),
        );
    }
    if is_doubtful(&case.study.path, notes)
        && times.get(&Bound::Unknown).is_none_or(|&time| time <= case.length() / 10)
    {
        lines.push(
            "Some dependencies are not in the input (see the notes), so a rerun may gain more or less."
                .into(),
        );
    }
    lines
}

fn left_out(case: &Case) -> Option<String> {
    let Some(Steady { summary, .. }) = &case.steady else {
        let uses_device = case.parts().iter().any(|part| part.launched_work().next().is_some());
        return match case.outside - case.tail {
            _ if case.lead > 0 => {
                Some(format!("Left out: {} before the last rank's recording began.", case.time(case.lead)))
            }
            1.. => {
                Some(format!("Left out: {} of starting and stopping communication.", case.time(case.outside)))
            }
            _ if case.has_start_up() && uses_device => Some(
                "No steps were found, so any start-up counts too; --step or --from leaves it out.".into(),
            ),
            _ => None,
        };
    };
    let warm_up = (summary.warm_up_count > 0).then(|| {
        format!("{} in {}", case.time(summary.warm_up_ns), counted(summary.warm_up_count, "warm-up step"))
    });
    let rest = Some(case.outside - summary.warm_up_ns).filter(|&time| time > case.length() / 4);
    let items = Vec::from_iter(
        warm_up.into_iter().chain(rest.map(|time| format!("{} outside the steps", case.time(time)))),
    );
    (!items.is_empty()).then(|| format!("Left out: {}.", items.join(", and ")))
}

/// For time on the path that has no cause.
pub fn unexplained(case: &Case) -> Finding {
    let mut tally = Tally::default();
    for piece in case.study.pieces().filter(|piece| piece.bound == Bound::Unknown) {
        tally.add(&piece, piece.span.map(|span| case.rank_of(span)));
    }
    let time_ns = case.study.path.bounds.times_in(case.window()).get(&Bound::Unknown).copied().unwrap_or(0);
    let place =
        tally.example().map(|span| format!("Its longest stretch is in or before {}.", case.stack_text(span)));
    let reason = case.study.path.notes.iter().find(|note| tells_of_unknown_time(note));
    let general =
        "Record all of the program's threads, processes and devices, from a point at which they are idle.";
    Finding {
        message: format!("Nothing in the input accounts for {}.", case.amount(time_ns)),
        time_ns,
        assumption: String::new(),
        evidence: Vec::from_iter(place),
        advice: reason.map_or(general.into(), |note| as_sentence(&note.message)),
        next: case.commands.of("critical-path", ""),
        ..tally.finding(case, "unknown")
    }
}

/// For a run whose path misses a whole side of it, or that has none.
pub fn untold(case: &Case, notes: &[Note]) -> Finding {
    let lacks = case.study.path.notes.iter().chain(notes).find(|note| hides_bounds(note));
    let (message, advice) = match lacks {
        Some(note) => note.message.split_once("; ").unwrap_or((&note.message, "")),
        None => ("no work was recorded, or none is selected", "record ranges, operators or device work"),
    };
    // What is lost, and how not to lose it, is known from reading.
    let of_reading = || {
        Some(
            &*notes
                .iter()
                .find(|note| [LOST_RECORDS.code, IMPOSSIBLE_RECORD.code].contains(&&*note.code))?
                .message,
        )
    };
    let lowest_rank =
        case.parts().iter().flat_map(|part| &part.header.processes).filter_map(|it| it.rank).min();
    let alone = lowest_rank.filter(|_| lacks.is_some_and(|note| note.code == UNLINKED_RANKS.code));
    Finding {
        code: "unknown".into(),
        message: as_sentence(message),
        time_ns: case.length(),
        start_ns: case.window().from,
        end_ns: case.window().to,
        advice: as_sentence(if advice.is_empty() { of_reading().unwrap_or_default() } else { advice }),
        next: match alone.filter(|_| case.state.selection().ranks.is_none()) {
            Some(rank) => case.commands.of_whole("explain", &format!(" --rank {rank}")),
            None => case.commands.of("summarize", ""),
        },
        ..Finding::default()
    }
}

fn as_sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map_or(String::new(), |first| format!("{}{}.", first.to_uppercase(), letters.as_str()))
}
