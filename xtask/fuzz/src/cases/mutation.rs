//! The mutations that random bytes seldom make: numbers at the ends of their ranges, and equal ids.

const EXTREMES: [i128; 8] = [0, 1 << 8, 1 << 31, 1 << 32, 1 << 59, 1 << 62, 1 << 63, 1 << 64];

/// One change, chosen by `seed`.
pub fn mutated(case: &[u8], mut seed: u64) -> Vec<u8> {
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % limit.max(1)
    };
    // Microseconds reach the same ends with a thousandth.
    let extreme = (EXTREMES[below(EXTREMES.len())] / [1, 1, 1000][below(3)] - [0, 1, 1, 999][below(4)])
        * [1, 1, -1][below(3)];
    let [at, other] = [below(case.len()), below(case.len())];
    let run_from = |from: usize, belongs: fn(&u8) -> bool| {
        let start = from + case[from..].iter().take_while(|byte| !belongs(byte)).count();
        start..start + case[start..].iter().take_while(|byte| belongs(byte)).count()
    };
    let word = |at: usize| at..case.len().min(at + 8);
    let is_text = case[word(at)].iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    let (place, bytes) = match (is_text, below(8)) {
        (_, 0) => (at..case.len().min(at + 1), vec![below(256) as u8]),
        (true, 1..=4) => (run_from(at, u8::is_ascii_digit), extreme.to_string().into()),
        (true, 5) => (run_from(at, u8::is_ascii_digit), case[run_from(other, u8::is_ascii_digit)].into()),
        (true, 6) => {
            (run_from(at, u8::is_ascii_alphabetic), case[run_from(other, u8::is_ascii_alphabetic)].into())
        }
        (true, _) => (at..at, case[other..case.len().min(other + below(200))].into()),
        (false, choice) => {
            // A number starts where zeros end, if it is small and little-endian.
            let place = word(if choice < 4 {
                run_from(run_from(at, |&byte| byte == 0).end, |&byte| byte != 0).start
            } else {
                at
            });
            let bytes =
                if choice < 6 { (extreme as u64).to_le_bytes() } else { (extreme as u64).to_be_bytes() };
            (place.clone(), bytes[..place.len()].into())
        }
    };
    [&case[..place.start], &bytes, &case[place.end..]].concat()
}
