//! The one way to say "none" in a column or a long list: an `Option` that takes no more room than its value.

use std::fmt::{self, Debug};
use std::hash::Hash;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::ids::{ArgsId, LabelId, SpanId};

/// A value that gives up one of its bit patterns to stand for none.
pub trait Nullable: Copy + Eq + Hash + Send + Sync + 'static {
    type Stored: Pod + Eq + Hash + Send + Sync;
    const NONE: Self::Stored;

    fn store(self) -> Self::Stored;

    /// `stored` is not `NONE`.
    fn restore(stored: Self::Stored) -> Self;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Maybe<T: Nullable>(T::Stored);

// SAFETY: it is a transparent wrapper of a `Pod` type, and every bit pattern of that stands for something.
unsafe impl<T: Nullable> Zeroable for Maybe<T> {}
// SAFETY: as for `Zeroable`.
unsafe impl<T: Nullable> Pod for Maybe<T> {}

impl<T: Nullable> Maybe<T> {
    pub const NONE: Self = Maybe(T::NONE);

    #[inline(always)]
    pub fn get(self) -> Option<T> {
        if self.is_none() { None } else { Some(T::restore(self.0)) }
    }

    #[inline(always)]
    pub fn is_none(self) -> bool {
        self.0 == T::NONE
    }

    #[inline(always)]
    pub fn is_some(self) -> bool {
        !self.is_none()
    }
}

impl<T: Nullable> Default for Maybe<T> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<T: Nullable> From<T> for Maybe<T> {
    #[inline(always)]
    fn from(value: T) -> Self {
        Maybe(value.store())
    }
}

impl<T: Nullable> From<Option<T>> for Maybe<T> {
    #[inline(always)]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NONE, Self::from)
    }
}

impl<T: Nullable + Debug> Debug for Maybe<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// Stores ids plus one, so that a list of zeros is a list of nones.
macro_rules! nullable_ids {
    ($($name:ty),+) => {$(
        impl $crate::state::maybe::Nullable for $name {
            type Stored = u32;
            const NONE: u32 = 0;

            #[inline(always)]
            fn store(self) -> u32 {
                self.number() + 1
            }

            #[inline(always)]
            fn restore(stored: u32) -> Self {
                Self::new(stored as usize - 1)
            }
        }
    )+};
}
pub(crate) use nullable_ids;

nullable_ids!(ArgsId, LabelId, SpanId);

/// A small number, such as a rank or a GPU's.
impl Nullable for u32 {
    type Stored = u32;
    const NONE: u32 = 0;

    #[inline(always)]
    fn store(self) -> u32 {
        self.saturating_add(1)
    }

    #[inline(always)]
    fn restore(stored: u32) -> u32 {
        stored - 1
    }
}

/// A producer's own number, which may well be 0.
impl Nullable for u64 {
    type Stored = u64;
    const NONE: u64 = u64::MAX;

    #[inline(always)]
    fn store(self) -> u64 {
        self
    }

    #[inline(always)]
    fn restore(stored: u64) -> u64 {
        stored
    }
}

impl<T: Nullable + Serialize> Serialize for Maybe<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

impl<'de, T: Nullable + Deserialize<'de>> Deserialize<'de> for Maybe<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::<T>::deserialize(deserializer).map(Maybe::from)
    }
}
