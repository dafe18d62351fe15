//! Many short lists in one allocation.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use super::ids::Id;

/// A list of values for each id.
pub struct Grouped<I, T> {
    pub values: Vec<T>,
    ends: Vec<u32>,
    _index: PhantomData<I>,
}

impl<I: Id, T: Copy + Default> Grouped<I, T> {
    /// Sorts values into `count` groups, keeping their order.
    pub fn new(count: usize, pairs: &[(I, T)]) -> Self {
        let mut next = vec![0u32; count];
        for (group, _) in pairs {
            next[group.position()] += 1;
        }
        let mut start = 0;
        for size in &mut next {
            start += std::mem::replace(size, start);
        }
        let mut values = vec![T::default(); pairs.len()];
        for &(group, value) in pairs {
            let place = &mut next[group.position()];
            values[*place as usize] = value;
            *place += 1;
        }
        Grouped { values, ends: next, _index: PhantomData }
    }
}

impl<I: Id, T> Grouped<I, T> {
    /// Where each group ends among the values, and those.
    pub fn into_columns(self) -> (Vec<u32>, Vec<T>) {
        (self.ends, self.values)
    }

    /// Where a group is in `values`.
    #[inline]
    pub fn range(&self, group: I) -> Range<usize> {
        let group = group.position();
        let start = if group == 0 { 0 } else { self.ends[group - 1] };
        start as usize..self.ends[group] as usize
    }

    /// The group of the value at a position, or one past the last.
    pub fn containing(&self, position: usize) -> I {
        I::at(self.ends.partition_point(|&end| end as usize <= position))
    }
}

impl<I: Id, T> Index<I> for Grouped<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, group: I) -> &[T] {
        &self.values[self.range(group)]
    }
}

impl<I: Id, T> IndexMut<I> for Grouped<I, T> {
    #[inline]
    fn index_mut(&mut self, group: I) -> &mut [T] {
        let range = self.range(group);
        &mut self.values[range]
    }
}
