//! How often a history is wrong on simulated runs. `cargo test --lib simulation -- --nocapture` prints the rates.

use super::*;
use crate::analysis::diff::simulation::{NOISE_OF_A_RUN, run, scale};

const HISTORIES: u64 = 200;
const POINTS: u64 = 30;
const REPEATS: u64 = 5;

/// The share of histories that pass a test. `factor` is that of name 0, by history and point. `nightly` is the noise that
/// all repeats of a point share.
fn rate(title: &str, nightly: f64, factor: fn(u64, u64) -> f64, test: fn(u64, &History) -> bool) -> f64 {
    let passes = |number: &u64| {
        let point = |index: u64| {
            let first = (number * POINTS + index) * REPEATS;
            let night = scale(u64::MAX - first, nightly);
            let runs = (first..first + REPEATS)
                .map(|id| run(id, factor(*number, index), night * scale(id, NOISE_OF_A_RUN)));
            Repeats { name: String::new(), samples: runs.collect() }
        };
        let options = Options { min_share: 0.01, min_change: 0.03, normalize: false };
        test(*number, &history(&Vec::from_iter((0..POINTS).map(point)), options).unwrap())
    };
    let rate = (0..HISTORIES).into_par_iter().filter(passes).count() as f64 / HISTORIES as f64;
    println!("{title}, with {nightly} between nights: {rate}");
    rate
}

fn has_anything(_: u64, history: &History) -> bool {
    !history.rows.is_empty() || !history.duration.is_empty()
}

#[test]
fn a_flat_history_has_no_changes() {
    for nightly in [0.0, 0.03] {
        assert!(rate("anything in a flat one", nightly, |_, _| 1.0, has_anything) <= 0.05);
    }
}

#[test]
fn a_step_is_placed_exactly_wherever_it_is() {
    let factor = |number, index| if index > number % (POINTS - 1) { 1.15 } else { 1.0 };
    let is_placed = |number: u64, history: &History| {
        let found = history.rows.iter().map(|row| (&*row.key.name, row.shape, row.index as u64));
        found.eq([("0", Shape::Step, 1 + number % (POINTS - 1))])
    };
    assert!(rate("a step placed", 0.0, factor, is_placed) >= 0.9);
}

#[test]
fn a_creep_is_found_with_its_rate() {
    let is_found = |_, history: &History| match &history.rows[..] {
        [row] => {
            row.key.name.parse() == Ok(0)
                && row.change_per_point.is_some_and(|rate| (rate - 0.01).abs() < 0.002)
        }
        _ => false,
    };
    assert!(rate("a creep found", 0.0, |_, index| 1.01f64.powi(index as i32), is_found) >= 0.9);
}
