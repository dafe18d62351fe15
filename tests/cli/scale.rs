//! Many ranks, awkward shapes and shards.

use serde_json::{Value, json};

use crate::support::*;

/// Rank `r` has `r + 1` times as many spans as rank 0.
fn ranks(count: i64) -> Desk {
    let desk = Desk::new();
    (0..count).for_each(|rank| _ = desk.trace(&format!("run/rank{rank}.json"), many_events(20 * (rank + 1))));
    desk
}

fn parsed(outcome: Outcome) -> Vec<String> {
    let said = outcome.ok().stderr;
    let misses = said.lines().filter(|line| line.contains("cache miss"));
    misses.map(|line| line.split(": ").nth(1).unwrap().to_owned()).collect()
}

#[test]
fn shards_divide_the_files_and_the_next_command_only_links_them() {
    let desk = ranks(6);
    let mut shares =
        ["0/3", "1/3", "2/3"].map(|shard| parsed(desk.run(&["convert", "-v", "--shard", shard, "run"])));
    shares.iter_mut().for_each(|share| share.sort());
    // By size, the largest goes with the smallest.
    assert_eq!(shares, [[0, 5], [1, 4], [2, 3]].map(|pair| pair.map(|rank| format!("run/rank{rank}.json"))));
    assert!(parsed(desk.run(&["convert", "-v", "--shard", "1/3", "run"])).is_empty());
    assert!(parsed(desk.run(&["convert", "-v", "run", "-o", "linked.spw"])).is_empty());
    desk.run(&["convert", "--no-cache", "--jobs", "1", "run", "-o", "alone.spw"]).ok();
    assert!(desk.read("linked.spw") == desk.read("alone.spw"));
}

#[test]
fn the_innermost_launcher_says_which_shard_this_is() {
    let desk = ranks(4);
    let under = |variables: &[(&str, &str)]| {
        Outcome::of(desk.command(&["convert", "--shard", "auto", "run"]).envs(variables.iter().copied()))
    };
    let slurm = [("SLURM_PROCID", "0"), ("SLURM_NTASKS", "2")];
    let mpi = [("OMPI_COMM_WORLD_RANK", "3"), ("OMPI_COMM_WORLD_SIZE", "4")];
    assert!(under(&slurm).ok().stderr.contains("shard 0/2: 2 converted"));
    assert!(under(&[slurm, mpi].concat()).ok().stderr.contains("shard 3/4"));
    assert!(under(&[("PMI_RANK", "8"), ("PMI_SIZE", "9")]).ok().stderr.contains("shard 8/9: 0 converted"));
    under(&[]).fails(2, "mpirun or srun");
    under(&[("PMI_RANK", "1")]).fails(2, "PMI_SIZE");
}

#[test]
fn a_shard_that_cannot_fill_the_cache_fails() {
    let desk = ranks(2);
    desk.run(&["convert", "--shard", "2/2", "run"]).fails(2, "from 0");
    desk.run(&["convert", "--shard", "0/2", "run", "-o", "x.spw"]).fails(2, "cannot be used with");
    desk.run(&["convert", "--shard", "0/2", "run", "--no-cache"]).fails(2, "needs one");
    desk.run(&["convert", "--shard", "0/1", "-"]).fails(2, "stream");
    desk.write(".cache", "a file").run(&["convert", "--shard", "0/2", "run"]).fails(3, "could not be cached");
}

#[test]
fn a_full_cache_keeps_what_other_shards_wrote() {
    let desk = ranks(4);
    let capped = |arguments: &[&str]| Outcome::of(desk.command(arguments).env("SPANWISE_CACHE_SIZE", "1K"));
    for shard in ["0/2", "1/2"] {
        capped(&["convert", "--shard", shard, "run"]).ok();
    }
    assert!(parsed(capped(&["summarize", "-v", "run"])).is_empty());
}

#[test]
fn more_ranks_than_open_files_work_and_a_touched_one_is_read_alone() {
    let desk = Desk::new();
    (0..150).for_each(|rank| _ = desk.trace(&format!("run/rank{rank}.json"), [slice("work", 0, rank + 1)]));
    let limited = |arguments: &[&str]| {
        let words =
            [&["-c", r#"ulimit -n 32 && exec "$@""#, "sh", BINARY, "--jobs", "4"], arguments].concat();
        Outcome::of(&mut desk.command_of("sh", &words))
    };
    for flags in [&["--no-cache"][..], &[]] {
        let summary = limited(&[&["summarize", "run", "--format", "json"], flags].concat()).json();
        assert_eq!(times_of(&summary), micros([("work", 150, 150 * 151 / 2, 150 * 151 / 2)]));
    }
    desk.trace("run/rank7.json", [slice("work", 0, 500)]);
    assert_eq!(parsed(limited(&["critical-path", "-v", "run"])), ["run/rank7.json"]);
    limited(&["serve-static", "run", "-o", "site"]).ok();
}

#[test]
fn percentiles_over_many_ranks_are_exact() {
    let desk = Desk::new();
    // Together the ranks have each duration from 1 to 12,000 microseconds twice.
    for rank in 0..8 {
        let durations = (1..=12_000).filter(|duration| duration % 4 == rank % 4);
        desk.trace(
            &format!("run/rank{rank}.json"),
            durations.map(|length| slice("work", length * 20_000, length)),
        );
    }
    let summary = desk.json(&["summarize", "run"]);
    let figures =
        ["count", "min_ns", "median_ns", "p90_ns", "p99_ns", "max_ns"].map(|key| &row(&summary, "work")[key]);
    assert_eq!(figures, [24_000, 1000, 6_000_500, 10_800_000, 11_880_000, 12_000_000]);
}

#[test]
fn a_wait_for_the_device_is_linked_to_new_work_only_however_many_streams_there_are() {
    let round = |i: i64| {
        [
            cuda_call("cudaLaunchKernel", 1000 * i, 10, 2 * i + 1),
            kernel("k", i, 1000 * i + 20, 500, 2 * i + 1),
            cuda_call("cudaDeviceSynchronize", 1000 * i + 30, 500, 2 * i + 2),
        ]
    };
    let desk = Desk::new();
    desk.trace("t.json", (0..400).flat_map(round));
    assert!(rows(&desk.json(&["info", "t.json"]))[0]["edges"].as_i64().unwrap() <= 3 * 400);
    assert_eq!(row(&desk.json(&["critical-path", "t.json"]), "k")["on_path_ns"], 400 * 500_000);
}

#[test]
fn nested_operators_each_own_the_launches_inside_them() {
    let launches = (0..1000).flat_map(|i| {
        [cuda_call("cudaLaunchKernel", 10 * i, 5, i + 1), kernel("k", 7, 10 * i + 6, 2, i + 1)]
    });
    // The last call that starts in `cut` ends after it.
    let operators = [("all", 0, 10_000), ("inner", 1000, 8000), ("cut", 2000, 5672)];
    let operators: [Value; 3] = operators.map(|(name, ts, dur)| torch("cpu_op", name, ts, dur));
    let desk = Desk::new();
    desk.trace("t.json", operators.into_iter().chain(launches));
    let summary = desk.json(&["summarize", "t.json"]);
    let launched = |name| json!([row(&summary, name)["gpu_ns"], row(&summary, name)["gpu_projected_ns"]]);
    for (name, count) in [("all", 1000), ("inner", 800), ("cut", 567)] {
        assert_eq!(launched(name), json!([2000 * count, 10_000 * count - 8000]), "{name}");
    }
}
