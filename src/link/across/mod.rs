//! The links between the ranks of a run.
//!
//! `gather` and `requests` find each rank's `calls`. `collectives` and `messages` match them by their order, and
//! `coincidence` and `peerless` by their timing. `offsets` corrects the clocks, and `linker` runs all that in turn.
//! `waits` and `silences` then say who had to wait for whom, and `account` what is left over.

mod account;
mod alignment;
mod calls;
mod causality;
mod coincidence;
mod collectives;
mod crossings;
mod cycles;
mod demands;
mod exchanges;
mod gather;
mod linker;
mod messages;
mod offsets;
mod party;
mod peerless;
mod pools;
mod requests;
mod series;
mod silences;
mod waits;

use std::collections::BTreeMap;

pub use account::{ANY_SOURCE, CommunicatorUse, INFERRED_PEERS, UNMATCHED_COLLECTIVES, UNMATCHED_MESSAGES};
pub use crossings::{Crossing, crossings};
pub use exchanges::{Exchange, exchanges};
pub use offsets::{Basis, ClockOffset};
pub use party::{Cause, Need, Party};
use serde::{Deserialize, Serialize};
pub use waits::Meeting;

use self::account::INFERRED_WAITS;
use self::linker::Linker;
use self::waits::Waits;
use super::tasks::SpyCheck;
use crate::Result;
use crate::meaning::{Missing, Profiler};
use crate::state::notes::{MIXED_RUNS, NoteKind};
use crate::state::{Note, Part, PartId, Role};

pub const CUT_RUN: NoteKind = NoteKind::notice(
    "cut-run",
    "this snapshot holds a window of a longer run, so its ranks were linked without the calls outside it; for the true \
     links, give the whole run with --from and --to",
);

/// They are of the whole run, whatever is selected, and their times are on its corrected clock.
#[derive(Default, Serialize, Deserialize)]
pub struct Links {
    pub meetings: Vec<Meeting>,
    pub needs: Vec<Need>,
    /// Calls that may have waited for something that is not in the input.
    pub open_ends: Vec<Party>,
    pub clock_offsets: Vec<ClockOffset>,
    pub communicators: Vec<CommunicatorUse>,
    /// In order: each rank and part that communicates, with the start of its first span.
    pub starts: Vec<(u32, PartId, i64)>,
    /// What every answer about the run should say.
    pub notes: Vec<Note>,
    /// What answers that follow the links should say besides.
    pub gaps: Vec<Note>,
    /// A log of a task runtime's dependencies is of another run.
    pub has_foreign_log: bool,
}

impl Links {
    /// Needs only one part at a time.
    pub fn of(parts: impl Iterator<Item = Result<Part>>) -> Result<Links> {
        let mut linker = Linker::default();
        let mut spy_check = SpyCheck::default();
        let mut starts = Vec::new();
        let mut is_cut = false;
        let mut profiler = Profiler::Other;
        for part in parts {
            let part = part?;
            linker.add(&part);
            spy_check.add(&part);
            let communicates = part.has_role(Role::is_communication);
            if communicates {
                profiler = Profiler::of(&part.header);
            }
            is_cut |= communicates && part.header.is_window;
            for track in part.tracks.ids().filter(|_| communicates) {
                if let Some(first) =
                    part.tracks.spans(track).find(|&span| part.role_of(span) != Role::Overlay)
                {
                    starts.push((
                        part.rank_of(track),
                        part.stored_as,
                        part.run_time(part.spans.start[first]),
                    ));
                }
            }
        }
        starts.sort_unstable();
        starts.dedup_by_key(|&mut (rank, part, _)| (rank, part));
        let mut matches = linker.finish();
        let Waits { meetings, mut needs, .. } =
            Waits::of(&mut matches.calls, &matches.instances, &matches.pairs);
        let mut account = matches.account();
        let lacks_peers =
            |note: &&mut Note| [UNMATCHED_MESSAGES.code, INFERRED_PEERS.code].contains(&&*note.code);
        for note in account.gaps.iter_mut().filter(lacks_peers) {
            note.message = profiler.advise(&note.message, Missing::Peers);
        }
        let foreign_log = spy_check.foreign_log();
        let has_foreign_log = foreign_log.is_some();
        account.notes.extend(
            foreign_log.map(|log| MIXED_RUNS.note(1, Some(format!("{log} lacks the tasks that were timed")))),
        );
        let shifts = matches.correction.shifts();
        let shift_of = |rank: u32| shifts.get(&rank).copied().unwrap_or(0);
        for (rank, _, start) in &mut starts {
            *start = start.saturating_add(shift_of(*rank));
        }
        let in_silence = std::mem::take(&mut matches.silences).into_needs(&needs, shift_of);
        if !in_silence.is_empty() {
            account.gaps.push(INFERRED_WAITS.note(in_silence.len() as u64, None));
        }
        needs.extend(in_silence);
        if is_cut {
            account.gaps.push(CUT_RUN.note(1, None));
        }
        Ok(Links {
            meetings,
            needs,
            starts,
            open_ends: account.open_ends,
            communicators: matches.communicators(),
            clock_offsets: matches.correction.offsets,
            notes: account.notes,
            gaps: account.gaps,
            has_foreign_log,
        })
    }

    /// By rank: what is added to its times.
    pub fn shifts(&self) -> BTreeMap<u32, i64> {
        self.clock_offsets.iter().map(|offset| (offset.rank, offset.offset_ns)).collect()
    }

    /// With each meeting as the need of its members for the last of them.
    pub fn all_needs(&self) -> impl Iterator<Item = Need> {
        let of_meetings = self.meetings.iter().flat_map(|meeting| {
            let last = meeting.last_to_arrive();
            meeting.members.iter().filter(move |&party| party != last).map(|&waiter| Need {
                cause: Cause::posting(last),
                waiter,
                kind: meeting.kind,
                is_inferred: meeting.is_inferred,
            })
        });
        of_meetings.chain(self.needs.iter().copied())
    }
}
