//! The model: a run is a list of parts, and a part is columns of integers with interned strings.
//!
//! `tables` has what every format fills, `endpoints` the facts that dependencies are made from, and `roles` what
//! labels are for. `tasking` and `thread_trace` are extensions, which the common tables know nothing of.

pub mod args;
mod assemble;
pub mod builder;
mod clip;
pub mod column;
pub mod columnar;
pub mod compact;
pub mod endpoints;
pub mod export;
mod grouped;
mod header;
pub mod ids;
mod kinds;
mod locator;
pub mod maybe;
mod nest;
pub mod notes;
pub mod numbering;
mod part;
mod relabel;
mod roles;
mod select;
mod shift;
mod stored;
pub mod strings;
pub mod tables;
pub mod tasking;
pub mod thread_trace;
mod validate;

pub use clip::{Hidden, clip};
pub use grouped::Grouped;
pub use header::{Clock, Header, Membership, Process, Repeat, SavedWindow, StatedPeaks};
pub use ids::{
    ArgsId, CounterId, GroupId, IdRange, IdVec, LabelId, PartId, ProcessId, SpanId, StringId, TrackId,
};
pub use kinds::{EdgeKind, Flags, Kind, Nesting, Scope, TrackKind, Traffic};
pub use locator::Locator;
pub use maybe::Maybe;
pub use notes::{Note, Notes, Severity};
pub use part::{
    ArgsFilter, Backing, Part, SpanRef, StoredSpan, ThreadKey, numbered, one_by_one, saved_window,
};
pub use relabel::{fill_in_names, relabel};
pub use roles::{
    Awaited, Class, Completion, Delivery, Input, Launched, Meaning, Pattern, Role, Signal, StepSign, Until,
};
pub use select::{NamePattern, NameRule, RankSet, Rename, Selection, Window, Within, parse_time};
pub use shift::{shift, shift_tracks};
pub use stored::{PartSource, StoredPart};
pub use tables::{EventKey, TIME_LIMIT};
pub use validate::check;
