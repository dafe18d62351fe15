//! Decimal text to integers, without passing through a float: at epoch times a float steps by 250 ns.

/// Microseconds as text to nanoseconds, rounding half away from zero.
#[inline]
pub fn micros_to_nanos(text: &[u8]) -> Option<i64> {
    plain_micros(text).or_else(|| scaled(text, 3)?.try_into().ok())
}

/// A whole number, also when written like `5.0` or `1e3`.
#[inline]
pub fn integer(text: &[u8]) -> Option<i128> {
    match digits(text) {
        (value, length @ 1..=19) if length == text.len() => Some(value.into()),
        _ => scaled(text, 0),
    }
}

/// The value and length of the digits at the start of `text`. The value wraps past 19 digits.
#[inline(always)]
fn digits(text: &[u8]) -> (u64, usize) {
    let mut value = 0u64;
    let mut taken = 0;
    while let Some(eight) = text[taken..].first_chunk().and_then(eight_digits) {
        value = value.wrapping_mul(100_000_000).wrapping_add(eight);
        taken += 8;
    }
    for (length, byte) in (taken..).zip(&text[taken..]) {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => value = value.wrapping_mul(10).wrapping_add(digit.into()),
            _ => return (value, length),
        }
    }
    (value, text.len())
}

/// Neighbouring digits are joined in pairs, then those in fours, and then the two halves.
#[inline(always)]
fn eight_digits(text: &[u8; 8]) -> Option<u64> {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let digits = u64::from_le_bytes(*text) ^ each(b'0');
    if (digits | digits.wrapping_add(each(6))) & each(0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

/// The usual case: no sign, no exponent, at most three decimals.
#[inline(always)]
fn plain_micros(text: &[u8]) -> Option<i64> {
    let (whole, length @ 1..=16) = digits(text) else { return None };
    let nanos = match &text[length..] {
        [] => 0,
        [b'.', decimals @ ..] => match digits(decimals) {
            (value, count @ 1..=3) if count == decimals.len() => value * [100, 10, 1][count - 1],
            _ => return None,
        },
        _ => return None,
    };
    (whole * 1000 + nanos).try_into().ok()
}

/// Any decimal, times ten to the power of `shift`, rounded.
#[cold]
pub fn scaled(text: &[u8], shift: i64) -> Option<i128> {
    let text = std::str::from_utf8(text).ok()?.trim();
    let (sign, text) =
        text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all_digits = || whole.bytes().chain(fraction.bytes());
    if all_digits().next().is_none() || !all_digits().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + shift + i64::from(exponent.parse::<i16>().ok()?);
    if kept < 0 {
        return Some(0);
    }
    let mut padded = all_digits().map(|byte| i128::from(byte - b'0')).chain(std::iter::repeat(0));
    let value = padded
        .by_ref()
        .take(kept as usize)
        .try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
    Some(sign * value.checked_add(i128::from(padded.next()? >= 5))?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn decimals_are_exact_in_every_spelling() {
        for (text, nanos) in [
            ("1712195495519689.047", Some(1_712_195_495_519_689_047)),
            ("9.9999999999999995e-07", Some(0)),
            ("4.9999999999999996", Some(5000)),
            ("0.0005", Some(1)),
            ("-1.5", Some(-1500)),
            ("1.7E+15", Some(1_700_000_000_000_000_000)),
            ("2.", Some(2000)),
            ("1e-9", Some(0)),
            ("9999999999999999", None),
            ("1e400", None),
            ("NaN", None),
            ("", None),
            ("1.2.3", None),
        ] {
            assert_eq!(micros_to_nanos(text.as_bytes()), nanos, "{text}");
        }
        assert_eq!(integer(b"18446744073709551615"), Some(u64::MAX.into()));
    }

    proptest! {
        #[test]
        fn any_time_survives_being_written(nanos in 0..i64::MAX) {
            for text in [format!("{}.{:03}", nanos / 1000, nanos % 1000), format!("{nanos}e-3")] {
                prop_assert_eq!(micros_to_nanos(text.as_bytes()), Some(nanos));
            }
        }
    }
}
