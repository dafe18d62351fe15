//! How often the gate is wrong on simulated runs. `cargo test --lib simulation -- --nocapture` prints the rates.

use statrs::distribution::{ContinuousCDF, Normal};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::sample::SampleRow;
use super::*;

const SEED: u64 = 1;
const COMPARISONS: u64 = 500;
const NAMES: u64 = 100;
/// Together they make 3%.
pub const NOISE_OF_A_RUN: f64 = 0.018;
const NOISE_OF_A_NAME: f64 = 0.024;

pub fn normal(place: [u64; 2]) -> f64 {
    let bits = xxh3_64_with_seed(bytemuck::bytes_of(&place), SEED) >> 11;
    Normal::standard().inverse_cdf((bits as f64 + 0.5) / (1u64 << 53) as f64)
}

/// A run of one second times `scale`. Name 0 has 5% of that, times `factor`, and the others have from 0.5% to 1.4% each.
pub fn run(number: u64, factor: f64, scale: f64) -> Sample {
    let row = |name: u64| {
        let share = if name == 0 { 0.05 * factor } else { 0.95 * (name + 50) as f64 / 9900.0 };
        let time = 1e9 * share * scale * (1.0 + NOISE_OF_A_NAME * normal([number, name]));
        let key = Key { name: name.to_string(), ..Key::default() };
        SampleRow { key, count: 1, exclusive: time as Total, ..SampleRow::default() }
    };
    let rows: Vec<SampleRow> = (0..NAMES).map(row).collect();
    let total = rows.iter().map(|row| row.exclusive).sum();
    Sample { duration: total, extent: total, exclusive: total, divisors: [1; 2], rows, ..Sample::default() }
}

/// A factor for a whole run, with that deviation.
pub fn scale(number: u64, noise: f64) -> f64 {
    (noise * normal([number, NAMES])).exp()
}

#[derive(Clone, Copy, Debug)]
struct Machine {
    noise_of_a_run: f64,
    /// What the head's times are multiplied by.
    of_head: f64,
}

const QUIET: Machine = Machine { noise_of_a_run: NOISE_OF_A_RUN, of_head: 1.0 };
const NOISY: Machine = Machine { noise_of_a_run: 0.2, of_head: 0.88 };

/// The shares of comparisons that fail a 5% gate, and that are called slower or faster.
fn rates(factor: f64, machine: Machine, normalize: bool) -> [f64; 2] {
    let outcome = |comparison: u64| {
        let side = |first: u64, factor, speed: f64| Repeats {
            name: String::new(),
            samples: (first..first + 5)
                .map(|number| run(number, factor, speed * scale(number, machine.noise_of_a_run)))
                .collect(),
        };
        let mut sides = [side(10 * comparison, 1.0, 1.0), side(10 * comparison + 5, factor, machine.of_head)];
        let gate = Gate { fail_above: Some(0.05), min_share: 0.01 };
        let diff = compare(&mut sides, Options { gate, normalize, ..Options::default() });
        [diff.fails_gate, diff.verdict >= Verdict::Faster]
    };
    let outcomes: Vec<[bool; 2]> = (0..COMPARISONS).into_par_iter().map(outcome).collect();
    let rates = [0, 1]
        .map(|which| outcomes.iter().filter(|outcome| outcome[which]).count() as f64 / COMPARISONS as f64);
    println!(
        "{machine:?}, normalize {normalize}, factor {factor}: {} fail the gate, {} are called",
        rates[0], rates[1]
    );
    rates
}

#[test]
fn equal_programs_seldom_fail() {
    let [failed, called] = rates(1.0, QUIET, false);
    // The second may pass its 5% by two standard errors of this simulation.
    assert!(failed <= 0.05 && called <= 0.07);
}

#[test]
fn a_real_regression_nearly_always_fails() {
    assert!(rates(1.25, QUIET, false)[0] >= 0.9);
}

#[test]
fn normalizing_sees_through_a_noisy_machine() {
    let [failed, called] = rates(1.0, NOISY, true);
    assert!(failed <= 0.05 && called <= 0.07);
    assert!(rates(1.25, NOISY, true)[0] >= 0.9);
    assert!(rates(1.25, NOISY, false)[0] < 0.2);
}
