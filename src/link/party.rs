//! One rank's side of something that ranks do together.

use serde::{Deserialize, Serialize};

use crate::state::{Part, PartId, SpanId, StoredSpan};

/// Its times are in run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Party {
    /// When the rank joined.
    pub posted: i64,
    /// When it went on.
    pub completed: i64,
    /// When it began to wait for the others, which is later than `posted` if it did something else meanwhile.
    pub waits_from: i64,
    pub rank: u32,
    pub part: PartId,
    posts: SpanId,
    completes: SpanId,
}

impl Party {
    /// The rank joins in the span `posts`, and waits in `completes`.
    pub fn new(part: &Part, posts: SpanId, completes: SpanId) -> Party {
        let [waits_from, completed] = part.times(completes);
        Party {
            posted: part.times(posts)[0],
            completed,
            waits_from,
            rank: part.rank_of_span(posts),
            part: part.stored_as,
            posts: part.stored(posts).span,
            completes: part.stored(completes).span,
        }
    }

    pub fn posts(&self) -> StoredSpan {
        StoredSpan { part: self.part, span: self.posts }
    }

    pub fn completes(&self) -> StoredSpan {
        StoredSpan { part: self.part, span: self.completes }
    }

    pub fn shift(&mut self, by: i64) {
        for time in [&mut self.posted, &mut self.waits_from, &mut self.completed] {
            *time = time.saturating_add(by);
        }
    }
}
