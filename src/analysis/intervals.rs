//! Sets of instants.

/// Sorted intervals that neither overlap nor touch.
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

    /// The length of what both cover.
    pub fn shared_with(&self, other: &Union) -> i64 {
        self.length() - (self.0.iter().chain(&other.0).copied().collect::<Union>().length() - other.length())
    }
}
