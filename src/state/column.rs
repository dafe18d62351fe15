//! A shared, immutable array that is either built in memory or a view of a snapshot.

use std::any::Any;
use std::ops::{Deref, Range};
use std::sync::Arc;

/// A number that can be a column's element.
pub trait Cell: bytemuck::Pod + PartialEq + Send + Sync {
    /// The type's name in a `.npy` header.
    const NUMPY_TYPE: &'static str;
}

macro_rules! cells {
    ($($number:ty => $name:literal),*) => {
        $(impl Cell for $number { const NUMPY_TYPE: &'static str = $name; })*
    };
}
cells!(u8 => "|u1", u32 => "<u4", u64 => "<u8", i64 => "<i8", f64 => "<f8");

#[cfg(target_endian = "big")]
compile_error!("snapshots are mapped as little-endian");

/// A slice together with whatever keeps it alive. Cloning shares the data.
#[derive(Clone)]
pub struct Column<T> {
    start: *const T,
    len: usize,
    known_zero: bool,
    _owner: Arc<dyn Any + Send + Sync>,
}

// SAFETY: a column is a read-only view of `Send + Sync` data that `_owner` keeps alive.
unsafe impl<T: Cell> Send for Column<T> {}
// SAFETY: as for `Send`; nothing is ever written through `start`.
unsafe impl<T: Cell> Sync for Column<T> {}

impl<T: Cell> Column<T> {
    /// A column that was never filled. Its pages stay untouched, and snapshots leave it out.
    pub(crate) fn zeros(len: usize) -> Self {
        Column { known_zero: true, ..bytemuck::zeroed_vec(len).into() }
    }

    /// Views `range` of `owner` in place, or copies it if it is misaligned (a re-zipped snapshot).
    pub(crate) fn view<B>(owner: &Arc<B>, range: Range<usize>) -> Self
    where
        B: AsRef<[u8]> + Send + Sync + 'static,
    {
        let bytes = &B::as_ref(owner)[range];
        match bytemuck::try_cast_slice::<u8, T>(bytes) {
            Ok(cells) => {
                Column { start: cells.as_ptr(), len: cells.len(), known_zero: false, _owner: owner.clone() }
            }
            Err(_) => bytemuck::pod_collect_to_vec(bytes).into(),
        }
    }

    pub(crate) fn is_all_zero(&self) -> bool {
        self.known_zero || self.bytes().iter().all(|&byte| byte == 0)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    /// The elements at `rows`, in that order.
    pub(crate) fn gather(&self, rows: &[u32]) -> Self {
        if self.known_zero {
            return Self::zeros(rows.len());
        }
        rows.iter().map(|&row| self[row as usize]).collect()
    }
}

impl<T> Deref for Column<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: `start` and `len` came from a slice borrowed from `_owner`, which is behind an `Arc`,
        // so it has not moved, and which nothing can borrow mutably while this column shares it.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl<T: Cell> From<Vec<T>> for Column<T> {
    fn from(cells: Vec<T>) -> Self {
        let owner = Arc::new(cells);
        Column { start: owner.as_ptr(), len: owner.len(), known_zero: false, _owner: owner }
    }
}

impl<T: Cell> FromIterator<T> for Column<T> {
    fn from_iter<I: IntoIterator<Item = T>>(cells: I) -> Self {
        Vec::from_iter(cells).into()
    }
}

impl<T: Cell> Default for Column<T> {
    fn default() -> Self {
        Self::zeros(0)
    }
}
