//! The fuzzer's cases, on mutations that are the same in every run. `cargo xtask fuzz` searches further.

#[path = "../../../xtask/fuzz/src/cases/mod.rs"]
pub mod cases;

use rayon::prelude::*;

#[test]
fn every_seed_is_read_and_no_mutation_of_it_panics() {
    /// Of each seed, in bytes: small seeds are quick, and get more.
    const EFFORT: usize = 40_000;
    cases::TARGETS.par_iter().for_each(|target| {
        for (number, seed) in (target.seeds)().iter().enumerate() {
            assert!(target.run(seed, None), "seed {number} of {} was refused", target.name);
            for round in 0..(EFFORT / seed.len()).min(12) as u64 {
                let case =
                    (0..3).fold(seed.clone(), |case, change| cases::mutated(&case, round * 3 + change));
                let outcome = std::panic::catch_unwind(|| target.run(&case, None));
                assert!(outcome.is_ok(), "round {round} on seed {number} of {}", target.name);
            }
        }
    });
}
