//! What a part says of itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ids::{ArgsId, IdVec, ProcessId};
use super::maybe::Maybe;
use super::notes::Note;
use super::select::{NameRule, Selection};
use super::tables::TIME_LIMIT;
use super::thread_trace::ThreadTrace;
use crate::thresholds::MOST_LOST_SHARE;
use crate::units::Unit;

/// What is known of a part without loading its tables.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// The input's file name, without its folder.
    pub source: String,
    /// The format or producer, for display only.
    pub format: String,
    pub unit: Unit,
    pub clock: Clock,
    pub processes: IdVec<ProcessId, Process>,
    /// Model names of the GPUs that did work, by device number.
    pub devices: Vec<(u32, String)>,
    /// How many ranks the run had, if the file says.
    pub rank_count: Option<u32>,
    /// The version of the format, if it has one.
    pub version: Option<u32>,
    /// Names that this part knows, each after the placeholder that other parts may use for it.
    pub known_names: Vec<(String, String)>,
    /// The args record that holds the part's `Catalog`, if it has one.
    #[serde(with = "stored_as_number")]
    pub catalog: Maybe<ArgsId>,
    pub has_messages: bool,
    pub thread_trace: Option<ThreadTrace>,
    /// How many records of each kind the file has, for formats that are made of such.
    pub record_counts: BTreeMap<String, u64>,
    pub notes: Vec<Note>,
    /// The revision of linking that worked out the part's linked edges, which is 0 before any has. `None` if the
    /// part lacks the facts to work them out from, so that it keeps the edges that it has.
    pub linked_by: Option<u32>,
    /// How many processes the job had, if the file says. A runtime that counts nodes has `rank_count`.
    pub job_size: Option<u32>,
    /// Its processes may have been recorded apart, each on a clock of its own.
    pub may_be_joined: bool,
    /// It was saved from a selection.
    pub is_piece: bool,
    /// That selection had a window.
    pub is_window: bool,
    /// The local times of the first and the last thing in it.
    pub extent: Option<[i64; 2]>,
    /// False in what the first release saved, which has no endpoints.
    pub has_endpoints: bool,
    /// The share of its launches or dispatches whose work has no record.
    pub lost_share: f64,
    /// A device's times contradict its host's, and no correction was found.
    pub has_broken_clock: bool,
    /// What the user calls the run, such as a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
    /// The rules that had been applied to its names when it was saved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub saved_rules: Vec<NameRule>,
    /// Devices of one of its processes take part in collectives as members of their own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_device_members: bool,
    /// It has every message since its program began, although no call shows that start.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_all_messages: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peaks: Option<StatedPeaks>,
    /// Machines that the file names, but not as those of its processes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_hosts: Vec<String>,
    /// How many spans of work were hidden, and so left out, when it was written.
    #[serde(skip_serializing_if = "is_zero")]
    pub removed_spans: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_window: Option<SavedWindow>,
}

/// The stretch that the critical path of a window covered in the whole run, in local time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedWindow {
    pub from: i64,
    pub to: i64,
    /// When the path left the span that has [`Flags::ENDS_PATH`](super::Flags::ENDS_PATH).
    pub last_work: i64,
    /// The reason of the time after that.
    pub last_gap: String,
}

impl SavedWindow {
    /// The one that several parts were cut to, if they were. A corrected clock may have moved some of them a little.
    pub fn common(windows: impl IntoIterator<Item = Option<SavedWindow>>) -> Option<SavedWindow> {
        let mut windows = windows.into_iter();
        let first = windows.next()??;
        windows.all(|own| own.is_some_and(|own| own.from < first.to && first.from < own.to)).then_some(first)
    }

    pub fn moved(&self, by: i64) -> SavedWindow {
        let [from, to, last_work] = [self.from, self.to, self.last_work]
            .map(|time| time.saturating_add(by).clamp(1 - TIME_LIMIT, TIME_LIMIT - 1));
        SavedWindow { from, to: to.max(from), last_work, last_gap: self.last_gap.clone() }
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// What the file says that one of its devices can do at most.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StatedPeaks {
    pub flops_per_second: f64,
    pub bytes_per_second: f64,
}

/// Which run it is of those that one command recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Repeat {
    /// The Unix nanoseconds at which that command began.
    pub series: i64,
    /// From 1. Two programs that took turns have the same numbers.
    pub number: u32,
}

impl Header {
    /// So much is lost that nothing can be concluded about its devices.
    pub fn lacks_device_work(&self) -> bool {
        self.lost_share > MOST_LOST_SHARE
    }

    /// Whether it is unsure what waited for what on its devices.
    pub fn has_unsure_links(&self) -> bool {
        self.lacks_device_work() || self.has_broken_clock || self.removed_spans > 0
    }

    /// A part without processes describes the whole run.
    pub fn is_of_selected_rank(&self, selection: &Selection) -> bool {
        self.processes.is_empty() || self.processes.iter().any(|process| selection.has_rank(process.rank))
    }
}

/// How a part's own times relate to those of other parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The local time at which the recording began.
    pub zero: i64,
    /// Unix nanoseconds at local time 0, if known.
    pub wall: Option<i64>,
    /// The producer has aligned its processes already, so the wall clock must not shift them.
    pub aligned: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub name: String,
    pub pid: Option<i64>,
    pub host: Option<String>,
    /// The recorded rank. Linking numbers the processes that have none.
    pub rank: Option<u32>,
    /// Linking gave the rank.
    #[serde(skip)]
    pub is_numbered: bool,
    /// It neither uses a device nor communicates.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_to_itself: bool,
    /// Linking found it to be no rank of the job, as a launcher or a server's front end is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_helper: bool,
    /// The groups of ranks that it is in, in the order in which they were made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub memberships: Vec<Membership>,
    /// A digest of its spans that is the same in every file that holds them, on whatever clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub communicator: String,
    pub member_count: u32,
    /// The process's own number within it.
    pub place: u32,
    /// Threads of its own run its collectives.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_workers: bool,
}

/// As in a column.
mod stored_as_number {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{ArgsId, Maybe};

    pub fn serialize<S: Serializer>(record: &Maybe<ArgsId>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(bytemuck::cast(*record))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Maybe<ArgsId>, D::Error> {
        u32::deserialize(deserializer).map(bytemuck::cast)
    }
}
