//! The median, in exact integers.

/// The middle value, or the mean of the middle two rounded up; zero if there are none. Reorders `values`.
pub fn median(values: &mut [i64]) -> i64 {
    let count = values.len();
    if count == 0 {
        return 0;
    }
    let (below, &mut upper, _) = values.select_nth_unstable(count / 2);
    let lower = if count % 2 == 1 { upper } else { below.iter().copied().max().unwrap_or(upper) };
    upper - (upper.abs_diff(lower) / 2) as i64
}
