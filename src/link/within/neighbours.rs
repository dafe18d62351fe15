//! Which of a process's threads to ask about a moment. With very many, asking all about every moment would be quadratic.

use crate::state::{IdRange, Part, SpanId};

/// So many threads are all asked. It covers one for each GPU of a machine.
const FEW: usize = 20;
/// Of more, those are asked that have one of so many starts and ends to either side of the moment.
const REACH: usize = 8;

pub struct Neighbours<'a> {
    threads: &'a [&'a IdRange<SpanId>],
    /// The starts and ends of all spans in order, each with its thread's position. Empty if the threads are few.
    acts: Vec<(i64, u32)>,
}

impl<'a> Neighbours<'a> {
    pub fn of(part: &Part, threads: &'a [&'a IdRange<SpanId>]) -> Self {
        let mut acts = Vec::new();
        for (&spans, position) in threads.iter().zip(0..).filter(|_| threads.len() > FEW) {
            acts.extend(
                spans
                    .clone()
                    .flat_map(|span| [(part.spans.start[span], position), (part.spans.end[span], position)]),
            );
        }
        acts.sort_unstable();
        Neighbours { threads, acts }
    }

    /// The last thread is always among them.
    pub fn around(&self, times: &[i64]) -> Vec<&'a IdRange<SpanId>> {
        if self.acts.is_empty() {
            return self.threads.to_vec();
        }
        let mut positions = vec![self.threads.len() as u32 - 1];
        for &time in times {
            let next = self.acts.partition_point(|&(other, _)| other <= time);
            let near = &self.acts[next.saturating_sub(REACH)..self.acts.len().min(next + REACH)];
            positions.extend(near.iter().map(|&(_, position)| position));
        }
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().map(|position| self.threads[position as usize]).collect()
    }
}
