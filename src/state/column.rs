//! A shared array that is either built in memory or a view of a snapshot.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Deref, Index, Range};
use std::sync::Arc;

use bytemuck::{CheckedBitPattern, NoUninit, Zeroable};
use memmap2::MmapMut;

use super::ids::{
    ArgsId, CounterId, GroupId, Id, IdRange, IdVec, LabelId, ProcessId, SpanId, StringId, TrackId,
};
use super::maybe::{Maybe, Nullable};

/// What can be a column's element.
pub trait Cell: NoUninit + CheckedBitPattern + Zeroable + PartialEq + Send + Sync {
    /// The type's name in a `.npy` header.
    const NUMPY_TYPE: &'static str;
}

macro_rules! cells {
    ($name:literal: $($cell:ty),+) => {
        $(impl $crate::state::column::Cell for $cell { const NUMPY_TYPE: &'static str = $name; })+
    };
}
pub(crate) use cells;

cells!("|u1": u8);
cells!("<u4": u32, ArgsId, CounterId, GroupId, LabelId, ProcessId, SpanId, StringId, TrackId);
cells!("<u8": u64);
cells!("<i8": i64);
cells!("<f8": f64);

impl Cell for bool {
    const NUMPY_TYPE: &'static str = u8::NUMPY_TYPE;
}

impl<T: Nullable<Stored: Cell>> Cell for Maybe<T> {
    const NUMPY_TYPE: &'static str = T::Stored::NUMPY_TYPE;
}

#[cfg(target_endian = "big")]
compile_error!("snapshots are mapped as little-endian");

/// A slice that is indexed by `I`, together with whatever keeps it alive. Cloning shares the data.
#[derive(Clone)]
pub struct Column<I, T> {
    start: *const T,
    len: usize,
    known_zero: bool,
    owner: Arc<dyn Any + Send + Sync>,
    _index: PhantomData<I>,
}

// SAFETY: a column is a read-only view of `Send + Sync` data that `owner` keeps alive.
unsafe impl<I: Id, T: Cell> Send for Column<I, T> {}
// SAFETY: as for `Send`; only `to_mut` writes, and it needs the one reference.
unsafe impl<I: Id, T: Cell> Sync for Column<I, T> {}

impl<I: Id, T: Cell> Column<I, T> {
    /// A column that was never filled. Its pages stay untouched, and snapshots leave it out.
    pub fn zeros(len: usize) -> Self {
        /// The allocator may clear a block by writing to all of it, which a new mapping never needs.
        const WORTH_A_MAPPING: usize = 256 << 10;
        let bytes = len.saturating_mul(size_of::<T>());
        let mapping = (bytes >= WORTH_A_MAPPING).then(|| MmapMut::map_anon(bytes).ok()).flatten();
        let zeros = match mapping {
            Some(mapping) => {
                // SAFETY: the mapping starts on a page and holds `len` cells of zeros, which is a valid `T`.
                let cells = unsafe { std::slice::from_raw_parts(mapping.as_ptr().cast(), len) };
                Self::borrowed(cells, Arc::new(mapping))
            }
            None => bytemuck::zeroed_vec(len).into(),
        };
        Column { known_zero: true, ..zeros }
    }

    /// Views `range` of `owner` in place. `None` if it holds a code that stands for nothing.
    pub fn view<B>(owner: &Arc<B>, range: Range<usize>) -> Option<Self>
    where
        B: AsRef<[u8]> + Send + Sync + 'static,
    {
        let bytes = &B::as_ref(owner)[range];
        if let Ok(cells) = bytemuck::checked::try_cast_slice(bytes) {
            return Some(Self::borrowed(cells, owner.clone()));
        }
        // A snapshot that was zipped anew is misaligned.
        let cells = bytes.chunks_exact(size_of::<T>());
        cells.map(|cell| bytemuck::checked::try_pod_read_unaligned(cell).ok()).collect()
    }

    /// `cells` belong to `owner`.
    fn borrowed(cells: &[T], owner: Arc<dyn Any + Send + Sync>) -> Self {
        Column { start: cells.as_ptr(), len: cells.len(), known_zero: false, owner, _index: PhantomData }
    }

    /// It is copied first if it is mapped or shared.
    #[inline]
    pub fn to_mut(&mut self) -> &mut [T] {
        if Arc::strong_count(&self.owner) > 1 || !self.owner.is::<Vec<T>>() {
            *self = self.to_vec().into();
        }
        let cells: &mut Vec<T> =
            Arc::get_mut(&mut self.owner).and_then(|owner| owner.downcast_mut()).expect("it was just copied");
        self.known_zero = false;
        self.start = cells.as_ptr();
        cells
    }

    pub fn is_all_zero(&self) -> bool {
        // Stopping only between blocks lets the compiler use vector instructions.
        let is_zero = |block: &[u8]| block.iter().fold(0, |all, byte| all | byte) == 0;
        self.known_zero || self.bytes().chunks(1024).all(is_zero)
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    #[inline]
    pub fn get(&self, id: I) -> Option<T> {
        self.deref().get(id.position()).copied()
    }

    /// The elements at `rows`, in that order.
    pub fn gather(&self, rows: &[I]) -> Self {
        if self.known_zero {
            return Self::zeros(rows.len());
        }
        rows.iter().map(|&row| self[row]).collect()
    }

    /// A column of what `change` makes of each element.
    pub fn map(&self, change: impl FnMut(T) -> T) -> Self {
        self.iter().copied().map(change).collect()
    }
}

impl<I, T> Deref for Column<I, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `start` and `len` came from a slice borrowed from `owner`, which is behind an `Arc`,
        // so it has not moved, and which nothing can borrow mutably while this column shares it.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl<I: Id, T> Index<I> for Column<I, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: I) -> &T {
        &self.deref()[id.position()]
    }
}

impl<I: Id, T> Index<IdRange<I>> for Column<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, ids: IdRange<I>) -> &[T] {
        &self.deref()[ids.positions()]
    }
}

impl<T> Index<Range<usize>> for Column<usize, T> {
    type Output = [T];

    #[inline]
    fn index(&self, rows: Range<usize>) -> &[T] {
        &self.deref()[rows]
    }
}

impl<I: Id, T: Cell> From<Vec<T>> for Column<I, T> {
    fn from(cells: Vec<T>) -> Self {
        let owner = Arc::new(cells);
        Self::borrowed(&owner, owner.clone())
    }
}

impl<I: Id, T: Cell> From<IdVec<I, T>> for Column<I, T> {
    fn from(cells: IdVec<I, T>) -> Self {
        cells.into_vec().into()
    }
}

impl<I: Id, T: Cell> FromIterator<T> for Column<I, T> {
    fn from_iter<Cells: IntoIterator<Item = T>>(cells: Cells) -> Self {
        Vec::from_iter(cells).into()
    }
}

impl<I: Id, T: Cell> Default for Column<I, T> {
    fn default() -> Self {
        Self::zeros(0)
    }
}
