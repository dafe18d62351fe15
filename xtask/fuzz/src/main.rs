//! The libFuzzer program behind `cargo xtask fuzz`. `$FUZZ_FOLDER` is a folder that is named after the target,
//! for its corpus and findings. Without that variable it lists the targets.
//!
//! `cargo test` runs the same cases on a few seeded mutations, in `tests/cli/limits/mutations.rs`.

#![no_main]

mod cases;

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::{fs, panic};

use cases::{TARGETS, Target};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("FUZZ_FOLDER").map(PathBuf::from).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(0)
    })
});
static TARGET: LazyLock<&Target> =
    LazyLock::new(|| TARGETS.iter().find(|target| FOLDER.ends_with(target.name)).expect("a known target"));

/// The place of the first panic of this case, and its message.
static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);

fn start() {
    // On one thread, a case always takes the same path.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(FOLDER.join(format!("corpus/seed-{number}")), seed).unwrap();
    }
    panic::set_hook(Box::new(|info| {
        let mut first = PANIC.lock().unwrap();
        let place = info.location().map(|place| place.to_string()).unwrap_or_default();
        let name = place.rsplit("src/").next().unwrap_or_default().replace(['/', ':'], "-");
        let is_known = FOLDER.join("findings").join(&name).exists();
        let trace =
            if is_known { String::new() } else { std::backtrace::Backtrace::force_capture().to_string() };
        first.get_or_insert((name, format!("{info}\n{trace}")));
    }));
}

// A panic does not end the run: one case is kept for each place, and the search goes on.
fuzz_target!(init: start(), |case: &[u8]| {
    // All commands together take far longer than the parser. The case picks one, so a finding can be repeated.
    let choice = case.iter().map(|&byte| usize::from(byte)).sum();
    let _ = panic::catch_unwind(|| TARGET.run(case, Some(choice)));
    if let Some((name, message)) = PANIC.lock().unwrap().take() {
        let path = FOLDER.join("findings").join(&name);
        if !path.exists() {
            fs::write(path, case).unwrap();
            fs::write(FOLDER.join(format!("findings/{name}.txt")), message).unwrap();
        }
    }
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    if seed.is_multiple_of(2) {
        return fuzzer_mutate(buffer, size, most);
    }
    let mutated = cases::mutated(&buffer[..size], seed.into());
    let size = mutated.len().min(most);
    buffer[..size].copy_from_slice(&mutated[..size]);
    size
});
