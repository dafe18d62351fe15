//! One rank's side of something that ranks do together, and what it needs of another.

use serde::{Deserialize, Serialize};

use crate::state::{EdgeKind, PartId, SpanId, StoredSpan};

/// Its times are in run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Party {
    /// When the rank joined, sent, or asked to receive.
    pub posted: i64,
    /// When it went on.
    pub completed: i64,
    /// When it began to wait for the others, which is later than `posted` if it did something else meanwhile.
    pub waits_from: i64,
    pub rank: u32,
    pub part: PartId,
    pub(super) posts: SpanId,
    /// The span in which it waits.
    pub(super) completes: SpanId,
}

/// A rank could not go on before another had reached a point.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Need {
    pub cause: Cause,
    pub waiter: Party,
    pub kind: EdgeKind,
    pub is_inferred: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cause {
    pub span: StoredSpan,
    /// In run time.
    pub time: i64,
    pub rank: u32,
}

impl Cause {
    pub fn posting(party: &Party) -> Cause {
        Cause { span: party.posts(), time: party.posted, rank: party.rank }
    }
}

impl Party {
    pub fn posts(&self) -> StoredSpan {
        StoredSpan { part: self.part, span: self.posts }
    }

    pub fn completes(&self) -> StoredSpan {
        StoredSpan { part: self.part, span: self.completes }
    }

    pub(super) fn shift(&mut self, by: i64) {
        for time in [&mut self.posted, &mut self.waits_from, &mut self.completed] {
            *time = time.saturating_add(by);
        }
    }
}
