//! Finds the first byte of a kind among sixteen, without a branch for each. Tokens are short, and their lengths would
//! otherwise be mispredicted one after another.

pub const WIDTH: usize = 16;

#[cfg(target_arch = "x86_64")]
mod sse2 {
    use std::arch::x86_64::*;

    use super::WIDTH;

    #[inline(always)]
    pub fn quote_or_backslash(bytes: &[u8; WIDTH]) -> usize {
        let bytes: __m128i = bytemuck::cast(*bytes);
        // SAFETY: every x86-64 processor has SSE2.
        let hits = unsafe {
            let is = |byte: u8| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8));
            _mm_movemask_epi8(_mm_or_si128(is(b'"'), is(b'\\')))
        };
        (hits | 1 << WIDTH).trailing_zeros() as usize
    }

    #[inline(always)]
    pub fn end_of_decimal(bytes: &[u8; WIDTH]) -> usize {
        let bytes: __m128i = bytemuck::cast(*bytes);
        // SAFETY: every x86-64 processor has SSE2.
        let inside = unsafe {
            let digits = _mm_and_si128(
                _mm_cmpgt_epi8(bytes, _mm_set1_epi8(b'0' as i8 - 1)),
                _mm_cmplt_epi8(bytes, _mm_set1_epi8(b'9' as i8 + 1)),
            );
            _mm_movemask_epi8(_mm_or_si128(digits, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'.' as i8))))
        };
        inside.trailing_ones() as usize
    }

    #[inline(always)]
    pub fn end_of_space(bytes: &[u8; WIDTH]) -> usize {
        let bytes: __m128i = bytemuck::cast(*bytes);
        // SAFETY: every x86-64 processor has SSE2.
        let inside = unsafe {
            _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(b' ' as i8)), bytes))
        };
        inside.trailing_ones() as usize
    }
}

#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable {
    use super::WIDTH;

    #[inline(always)]
    pub fn quote_or_backslash(bytes: &[u8; WIDTH]) -> usize {
        const ONES: u128 = u128::from_le_bytes([1; WIDTH]);
        let word = u128::from_le_bytes(*bytes);
        let zero_bytes = |word: u128| word.wrapping_sub(ONES) & !word & (ONES << 7);
        let hits =
            zero_bytes(word ^ (ONES * u128::from(b'"'))) | zero_bytes(word ^ (ONES * u128::from(b'\\')));
        hits.trailing_zeros() as usize / 8
    }

    #[inline(always)]
    pub fn end_of_decimal(bytes: &[u8; WIDTH]) -> usize {
        bytes.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.').count()
    }

    #[inline(always)]
    pub fn end_of_space(bytes: &[u8; WIDTH]) -> usize {
        bytes.iter().take_while(|&&byte| byte <= b' ').count()
    }
}

// Each gives `WIDTH` if there is no such byte.
#[cfg(not(target_arch = "x86_64"))]
pub use portable::{end_of_decimal, end_of_space, quote_or_backslash};
#[cfg(target_arch = "x86_64")]
pub use sse2::{end_of_decimal, end_of_space, quote_or_backslash};

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_search_finds_what_a_loop_does(filler in prop::sample::select(&b"a7 "[..]), other in any::<u8>(), at in 0..=WIDTH) {
            let bytes = std::array::from_fn(|position| if position == at { other } else { filler });
            let expected = bytes.iter().take_while(|&&byte| byte != b'"' && byte != b'\\').count();
            prop_assert_eq!([quote_or_backslash(&bytes), portable::quote_or_backslash(&bytes)], [expected; 2]);
            prop_assert_eq!(end_of_decimal(&bytes), portable::end_of_decimal(&bytes));
            prop_assert_eq!(end_of_space(&bytes), portable::end_of_space(&bytes));
        }
    }
}
