//! A type for each thing that is referred to by number, so that one cannot be taken for another.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range};

/// A position in a list. The lists that nothing refers to go by `usize`.
pub trait Id: Copy + Ord + Send + Sync + 'static {
    fn at(index: usize) -> Self;
    fn position(self) -> usize;
}

impl Id for usize {
    #[inline(always)]
    fn at(index: usize) -> Self {
        index
    }

    #[inline(always)]
    fn position(self) -> usize {
        self
    }
}

/// Defines ids of 32 bits.
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(bytemuck::Pod, bytemuck::Zeroable, serde::Serialize, serde::Deserialize)]
        #[repr(transparent)]
        pub struct $name(u32);

        #[allow(dead_code, reason = "not every id needs every operation")]
        impl $name {
            pub const FIRST: Self = Self(0);

            #[inline(always)]
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline(always)]
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            /// For formats that write ids as numbers.
            #[inline(always)]
            pub const fn number(self) -> u32 {
                self.0
            }
        }

        impl $crate::state::ids::Id for $name {
            #[inline(always)]
            fn at(index: usize) -> Self {
                Self::new(index)
            }

            #[inline(always)]
            fn position(self) -> usize {
                self.index()
            }
        }

        impl std::ops::Add<usize> for $name {
            type Output = Self;

            #[inline(always)]
            fn add(self, steps: usize) -> Self {
                Self::new(self.index() + steps)
            }
        }

        impl std::ops::Sub<usize> for $name {
            type Output = Self;

            #[inline(always)]
            fn sub(self, steps: usize) -> Self {
                Self::new(self.index() - steps)
            }
        }

        impl std::ops::Sub for $name {
            type Output = usize;

            #[inline(always)]
            fn sub(self, earlier: Self) -> usize {
                self.index() - earlier.index()
            }
        }
    )+};
}
pub(crate) use ids;

ids! {
    /// A part's position in a run. All the other ids hold within one part.
    PartId,
    ProcessId,
    GroupId,
    TrackId,
    LabelId,
    SpanId,
    CounterId,
    /// A record of args.
    ArgsId,
    StringId,
}

impl StringId {
    /// The empty string, in every part.
    pub const EMPTY: StringId = StringId::FIRST;
}

/// Consecutive ids. Stable Rust cannot step through a `Range` of our own type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IdRange<I> {
    pub start: I,
    pub end: I,
}

impl<I: Id> IdRange<I> {
    #[inline]
    pub fn new(start: I, end: I) -> Self {
        IdRange { start, end }
    }

    /// The ids of a list of this length.
    #[inline]
    pub fn below(count: usize) -> Self {
        IdRange::new(I::at(0), I::at(count))
    }

    #[inline]
    pub fn of(positions: Range<usize>) -> Self {
        IdRange::new(I::at(positions.start), I::at(positions.end))
    }

    #[inline]
    pub fn only(id: I) -> Self {
        IdRange::new(id, I::at(id.position() + 1))
    }

    /// The run that item `index` owns, in a list that stores where each run ends.
    #[inline]
    pub fn run_of(ends: &[I], index: usize) -> Self {
        IdRange::new(if index == 0 { I::at(0) } else { ends[index - 1] }, ends[index])
    }

    #[inline]
    pub fn positions(&self) -> Range<usize> {
        self.start.position()..self.end.position()
    }

    pub fn is_empty(&self) -> bool {
        self.start >= self.end
    }

    #[inline]
    pub fn contains(&self, id: I) -> bool {
        self.start <= id && id < self.end
    }

    /// The ids at its start for which `holds`, which must hold for none after them.
    #[inline]
    pub fn prefix(&self, holds: impl Fn(I) -> bool) -> Self {
        let Range { mut start, mut end } = self.positions();
        while start < end {
            let middle = start + (end - start) / 2;
            if holds(I::at(middle)) { start = middle + 1 } else { end = middle }
        }
        IdRange::new(self.start, I::at(start))
    }
}

impl<I: Id> Iterator for IdRange<I> {
    type Item = I;

    #[inline(always)]
    fn next(&mut self) -> Option<I> {
        let first = self.start;
        if first >= self.end {
            return None;
        }
        self.start = I::at(first.position() + 1);
        Some(first)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.positions().size_hint()
    }

    #[inline]
    fn last(mut self) -> Option<I> {
        self.next_back()
    }
}

impl<I: Id> DoubleEndedIterator for IdRange<I> {
    #[inline]
    fn next_back(&mut self) -> Option<I> {
        if self.start >= self.end {
            return None;
        }
        self.end = I::at(self.end.position() - 1);
        Some(self.end)
    }
}

impl<I: Id> ExactSizeIterator for IdRange<I> {}

/// A `Vec` that is indexed by one type of id.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct IdVec<I, T> {
    items: Vec<T>,
    #[serde(skip)]
    _index: PhantomData<I>,
}

impl<I: Id, T> IdVec<I, T> {
    pub fn filled(value: T, count: usize) -> Self
    where
        T: Clone,
    {
        vec![value; count].into()
    }

    /// Like `filled`, but the pages that are never written take no memory.
    pub fn zeroed(count: usize) -> Self
    where
        T: bytemuck::Zeroable,
    {
        bytemuck::zeroed_vec(count).into()
    }

    /// Appends an item, and returns its id.
    #[inline]
    pub fn add(&mut self, item: T) -> I {
        self.items.push(item);
        I::at(self.items.len() - 1)
    }

    #[inline]
    pub fn next_id(&self) -> I {
        I::at(self.items.len())
    }

    #[inline]
    pub fn ids(&self) -> IdRange<I> {
        IdRange::below(self.items.len())
    }

    #[inline]
    pub fn get(&self, id: I) -> Option<&T> {
        self.items.get(id.position())
    }

    pub fn with_ids(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + Clone {
        self.ids().zip(&self.items)
    }

    pub fn into_vec(self) -> Vec<T> {
        self.items
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for IdVec<I, T> {
    fn from(items: Vec<T>) -> Self {
        IdVec { items, _index: PhantomData }
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<I, T> IntoIterator for IdVec<I, T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.into_iter()
    }
}

impl<'a, I, T> IntoIterator for &'a IdVec<I, T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.iter()
    }
}

impl<I, T> Deref for IdVec<I, T> {
    type Target = Vec<T>;

    #[inline(always)]
    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<I, T> DerefMut for IdVec<I, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: I) -> &T {
        &self.items[id.position()]
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.position()]
    }
}

impl<I: Id, T> Index<IdRange<I>> for IdVec<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, ids: IdRange<I>) -> &[T] {
        &self.items[ids.positions()]
    }
}

impl<I: Id, T> IndexMut<IdRange<I>> for IdVec<I, T> {
    #[inline]
    fn index_mut(&mut self, ids: IdRange<I>) -> &mut [T] {
        &mut self.items[ids.positions()]
    }
}
