//! The durations of one row. Exact percentiles need them all, so in a large run they are kept as counts of values.

use super::spread::Spread;

#[derive(Clone, Default)]
pub struct Durations {
    recent: Vec<i64>,
    packed: Option<Box<Packed>>,
}

/// In rising order, each value's step from the last and its count, in seven bits to a byte.
#[derive(Clone, Default)]
struct Packed {
    bytes: Vec<u8>,
    last: i64,
    count: u64,
}

impl Durations {
    #[inline]
    pub fn push(&mut self, duration: i64) {
        self.recent.push(duration);
    }

    pub fn absorb(&mut self, mut other: Durations) {
        if self.recent.len() < other.recent.len() {
            std::mem::swap(&mut self.recent, &mut other.recent);
        }
        self.recent.extend(other.recent);
        self.packed = match (self.packed.take(), other.packed) {
            (Some(own), Some(other)) => Some(Box::new(own.merged(other.values()))),
            (own, other) => own.or(other),
        };
    }

    pub fn count(&self) -> u64 {
        self.recent.len() as u64 + self.packed.as_ref().map_or(0, |packed| packed.count)
    }

    /// Packs when that is worth its time, which grows with what is packed already.
    #[inline]
    pub fn shrink(&mut self) {
        const FEWEST: usize = 4096;
        if self.recent.len() >= FEWEST.max(self.packed.as_ref().map_or(0, |packed| packed.bytes.len() / 8)) {
            self.pack();
        }
    }

    fn pack(&mut self) -> &Packed {
        let mut recent = std::mem::take(&mut self.recent);
        let old = self.packed.take().unwrap_or_default();
        recent.sort_unstable();
        let counted = recent.chunk_by(|a, b| a == b).map(|equal| (equal[0], equal.len() as u64));
        self.packed.insert(Box::new(old.merged(counted)))
    }

    pub fn spread(mut self) -> Spread {
        if self.packed.is_none() {
            return Spread::of(&mut self.recent);
        }
        let packed = self.pack();
        Spread::of_counted(packed.values(), packed.count)
    }
}

impl Packed {
    /// `others` are in rising order.
    fn merged(&self, others: impl Iterator<Item = (i64, u64)>) -> Packed {
        let mut own = self.values().peekable();
        let mut merged = Packed::default();
        for (other, other_count) in others {
            while let Some((value, count)) = own.next_if(|&(value, _)| value < other) {
                merged.push(value, count);
            }
            let known = own.next_if(|&(value, _)| value == other).map_or(0, |(_, count)| count);
            merged.push(other, other_count + known);
        }
        for (value, count) in own {
            merged.push(value, count);
        }
        merged
    }

    fn push(&mut self, value: i64, count: u64) {
        for number in [value.abs_diff(self.last), count] {
            prost::encoding::encode_varint(number, &mut self.bytes);
        }
        self.last = value;
        self.count += count;
    }

    fn values(&self) -> impl Iterator<Item = (i64, u64)> + Clone {
        let mut rest = self.bytes.as_slice();
        let mut value = 0;
        std::iter::from_fn(move || {
            let mut number = || prost::encoding::decode_varint(&mut rest).ok();
            value += number()? as i64;
            Some((value, number()?))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn packing_changes_no_figure(parts in prop::collection::vec(prop::collection::vec(prop_oneof![0..9i64, 0..1i64 << 40], 1..60), 1..5)) {
            let mut durations = Durations::default();
            for part in &parts {
                let mut own = Durations::default();
                for &duration in part { own.pack(); own.push(duration); }
                durations.absorb(own);
            }
            prop_assert_eq!(durations.count(), parts.concat().len() as u64);
            prop_assert_eq!(durations.spread(), Spread::of(&mut parts.concat()));
        }
    }
}
