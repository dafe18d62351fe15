//! Sets of instants.

use crate::state::Window;

/// Sorted intervals that neither overlap nor touch.
#[derive(Default)]
pub struct Union(Vec<(i64, i64)>);

impl FromIterator<(i64, i64)> for Union {
    fn from_iter<I: IntoIterator<Item = (i64, i64)>>(intervals: I) -> Union {
        let mut intervals = Vec::from_iter(intervals);
        intervals.sort();
        intervals.dedup_by(|(start, end), (_, kept_end)| {
            let joins = start <= kept_end;
            if joins {
                *kept_end = (*kept_end).max(*end);
            }
            joins
        });
        Union(intervals)
    }
}

impl Union {
    pub fn into_intervals(self) -> impl Iterator<Item = (i64, i64)> {
        self.0.into_iter()
    }

    pub fn length(&self) -> i64 {
        self.0.iter().map(|(start, end)| end - start).sum()
    }

    pub fn length_in(&self, window: Window) -> i64 {
        let later = &self.0[self.0.partition_point(|&(_, end)| end <= window.from)..];
        let inside = later.iter().take_while(|&&(start, _)| start < window.to);
        inside.map(|&(start, end)| window.clamp(end) - window.clamp(start)).sum()
    }

    pub fn without(self, holes: &Union) -> Union {
        if holes.0.is_empty() {
            return self;
        }
        let mut rest = Vec::new();
        for (mut from, to) in self.0 {
            let later = &holes.0[holes.0.partition_point(|&(_, end)| end <= from)..];
            for &(start, end) in later.iter().take_while(|&&(start, _)| start < to) {
                rest.push((from, start));
                from = end;
            }
            rest.push((from, to));
        }
        rest.retain(|(from, to)| from < to);
        Union(rest)
    }

    /// The length of what both cover.
    pub fn shared_with(&self, other: &Union) -> i64 {
        self.length() - (self.0.iter().chain(&other.0).copied().collect::<Union>().length() - other.length())
    }
}
