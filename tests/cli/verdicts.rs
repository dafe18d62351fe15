//! Situations in which plain totals would give a false verdict. Times are microseconds.

use serde_json::{Value, json};

use crate::support::*;

/// The exit code and the document of a comparison with a gate of 5%.
fn gate(desk: &Desk, arguments: &[&str]) -> (i32, Value) {
    let outcome = desk.run(&[&["diff"], arguments, &["--fail-above=5%", "--format=json"]].concat());
    (outcome.code, serde_json::from_str(&outcome.stdout).expect(&outcome.stderr))
}

fn has_note(document: &Value, code: &str) -> bool {
    notes(document).iter().any(|note| note.0 == code)
}

/// Ten steps in which each operator launches one kernel of that length. `is_kept` says which steps have their kernels.
fn gpu_steps(work: &[(&str, &str, i64)], is_kept: impl Fn(i64) -> bool) -> Vec<Value> {
    let (mut now, mut id, mut events) = (1_000_000, 0, Vec::new());
    for step in 0..10 {
        let start = now;
        let mut free = now + 10;
        for &(operator, name, time) in work {
            id += 1;
            events.extend([torch("cpu_op", operator, now, 8), cuda_call("cudaLaunchKernel", now + 1, 5, id)]);
            events.extend(is_kept(step).then(|| kernel(name, 7, free, time + step % 2, id)));
            free += time + step % 2;
            now += 8;
        }
        id += 1;
        events.push(cuda_call("cudaDeviceSynchronize", now, free + 5 - now, id));
        now = free + 10;
        events.push(torch("user_annotation", &format!("ProfilerStep#{step}"), start, now - start));
    }
    events
}

const OLD_KERNELS: [(&str, &str, i64); 2] =
    [("aten::mm", "ampere_sgemm_128x64", 1000), ("aten::relu", "clamp", 200)];

fn with_product(desk: &Desk, name: &str, time: i64) {
    desk.trace("a", gpu_steps(&OLD_KERNELS, |_| true));
    desk.trace("b", gpu_steps(&[("aten::mm", name, time), OLD_KERNELS[1]], |_| true));
}

#[test]
fn a_new_kernel_is_judged_against_the_one_that_its_operator_launched_before() {
    let desk = Desk::new();
    for (time, code, verdict) in [(500, 0, "faster"), (1000, 0, "unchanged"), (1500, 1, "slower")] {
        with_product(&desk, "cutlass_tensorop", time);
        let (found, diff) = gate(&desk, &["a", "b"]);
        assert_eq!((found, &diff["verdict"]), (code, &json!(verdict)), "{time}");
        let launcher = &diff["launchers"][0];
        assert_eq!([&launcher["name"], &row(&diff, "cutlass_tensorop")["launcher"]], ["aten::mm"; 2]);
        assert_eq!([&launcher["before_ns"], &launcher["after_ns"]], [10_005_000, time * 10_000 + 5000]);
    }
}

#[test]
fn a_faster_new_kernel_hides_no_slowdown_of_another_operator() {
    let desk = Desk::new();
    with_product(&desk, "cutlass_tensorop", 500);
    desk.trace(
        "b",
        gpu_steps(&[("aten::mm", "cutlass_tensorop", 500), ("aten::relu", "clamp", 400)], |_| true),
    );
    let (code, diff) = gate(&desk, &["a", "b"]);
    assert_eq!((code, &row(&diff, "clamp")["fails_gate"]), (1, &json!(true)));
}

#[test]
fn gpu_time_is_compared_by_operator_and_class_with_the_kernels_before_and_after() {
    let desk = Desk::new();
    with_product(&desk, "Cijk_Ailk_Bljk", 500);
    let diff = desk.json(&["diff", "a", "b", "--by", "op"]);
    let product = row(&diff, "aten::mm");
    assert_eq!([&product["delta_exclusive_ns"], &product["verdict"]], [&json!(-5_000_000), &json!("faster")]);
    assert_eq!(
        [&product["kernels_before"], &product["kernels_after"]],
        [&json!(["ampere_sgemm_128x64"]), &json!(["Cijk_Ailk_Bljk"])]
    );
    let by_class = desk.json(&["diff", "a", "b", "--by", "class"]);
    assert_eq!(column(rows(&by_class), "delta_exclusive_ns"), json!([-5_000_000, 0]));
    let text = desk.run(&["diff", "a", "b", "--by", "op"]).ok().stdout;
    let first = text.lines().next().unwrap();
    assert!(first.contains("aten::mm") && first.contains("the bound is still the device"), "{text}");
}

#[test]
fn gpu_time_is_compared_by_module() {
    let desk = Desk::new();
    for (name, time) in [("a", 1000), ("b", 1500)] {
        let mut events = gpu_steps(&[("aten::mm", "gemm", time), ("aten::mm", "gemm", 300)], |_| true);
        let operators = Vec::from_iter(events.iter().filter(|event| event["cat"] == "cpu_op").cloned());
        for (operator, module) in operators.into_iter().zip(["encoder", "decoder"].iter().cycle()) {
            events.insert(0, with(operator, json!({"name": module, "cat": "user_annotation"})));
        }
        desk.trace(name, events);
    }
    let diff = desk.json(&["diff", "a", "b", "--by", "module"]);
    let first = &rows(&diff)[0];
    assert!(first["name"].as_str().unwrap().ends_with("encoder"), "{first}");
    assert_eq!([&first["delta_exclusive_ns"], &rows(&diff)[1]["delta_exclusive_ns"]], [5_000_000, 0]);
}

#[test]
fn the_first_sentence_says_when_the_bound_has_moved() {
    let desk = Desk::new();
    desk.trace("a", gpu_steps(&OLD_KERNELS, |_| true));
    desk.trace("b", gpu_steps(&[("aten::mm", "ampere_sgemm_128x64", 1)], |_| true));
    let diff = desk.json(&["diff", "a", "b"]);
    assert_eq!(column(diff["runs"].as_array().unwrap(), "bound"), json!(["device", "host"]));
    assert!(diff["headline"].as_str().unwrap().contains("the bound moves from the device"));
}

#[test]
fn lost_kernel_records_are_no_speedup() {
    let desk = Desk::new();
    desk.trace("a", gpu_steps(&OLD_KERNELS, |_| true)).trace("b", gpu_steps(&OLD_KERNELS, |step| step < 5));
    for by in ["--by=name", "--by=op"] {
        let (code, diff) = gate(&desk, &["a", "b", by]);
        assert_eq!((code, &diff["verdict"]), (4, &json!("not-comparable")));
    }
}

#[test]
fn calls_of_unlike_size_are_not_taken_for_noise() {
    let desk = Desk::new();
    // Each rank has a size of its own, and no steps.
    for (side, percent) in [("a", 100), ("b", 150)] {
        for (rank, size) in [100, 1000, 30_000].into_iter().enumerate() {
            let calls = (0..4).map(|call| slice("work", call * 100_000, (size + call % 2) * percent / 100));
            desk.trace(&format!("{side}/rank{rank}.json"), calls);
        }
    }
    assert_eq!(
        [gate(&desk, &["a", "b"]).0, gate(&desk, &["b", "a"]).0, gate(&desk, &["a", "a"]).0],
        [1, 0, 0]
    );
}

#[test]
fn neither_a_first_call_nor_two_layer_sizes_hide_slower_operators() {
    let [before, after] = ["before", "after"].map(|side| fixture(&format!("mxnet/{side}.json.gz")));
    let diff = Desk::new().json(&["diff", &before, &after]);
    let leading = &rows(&diff)[..4];
    assert_eq!(
        column(leading, "name"),
        json!(["multi_sgd_update", "_backward_FullyConnected", "Dropout", "FullyConnected"])
    );
    assert_eq!(column(leading, "verdict"), json!(["slower", "slower", "slower", "slower"]));
}

/// Two ranks that work for these times, and then meet in a collective that takes `transfer` more.
fn ranks(desk: &Desk, folder: &str, work: [i64; 2], transfer: i64) {
    let period = work[0].max(work[1]) + transfer;
    for (rank, own) in work.into_iter().enumerate() {
        let step = |step: i64| {
            let [start, own] = [step * period, own - step % 2];
            [
                slice("step", start, period),
                slice("work", start, own),
                slice("MPI_Allreduce", start + own, period - own),
            ]
        };
        desk.trace(&format!("{folder}/rank{rank}.json"), (0..10).flat_map(step));
    }
}

#[test]
fn a_longer_wait_decides_nothing_and_its_cause_does() {
    let desk = Desk::new();
    ranks(&desk, "even", [1000, 1000], 100);
    ranks(&desk, "one_faster", [300, 1000], 100);
    ranks(&desk, "one_slower", [2000, 1000], 100);
    for (head, code, verdict) in [("one_faster", 0, "faster"), ("one_slower", 1, "slower")] {
        let (found, diff) = gate(&desk, &["even", head]);
        let wait = row(&diff, "MPI_Allreduce");
        assert_eq!(
            (found, &diff["verdict"], &rows(&diff)[0]["name"]),
            (code, &json!(verdict), &json!("work"))
        );
        assert_eq!([&wait["is_waiting"], &wait["fails_gate"]], [true, false]);
    }
}

#[test]
fn communication_that_alone_makes_a_run_longer_is_the_cause() {
    let desk = Desk::new();
    ranks(&desk, "a", [1000, 1000], 100);
    ranks(&desk, "b", [1000, 1000], 600);
    let (code, diff) = gate(&desk, &["a", "b"]);
    assert_eq!((code, &row(&diff, "MPI_Allreduce")["fails_gate"]), (1, &json!(true)));
}

#[test]
fn runs_with_other_numbers_of_steps_are_judged_step_for_step() {
    let desk = Desk::new();
    desk.trace("a", steps_of(&[("load", 5000), ("solve", 5000)], 20));
    for (time, count, code) in [(6000, 15, 1), (5000, 15, 0), (5000, 30, 0), (6000, 30, 1)] {
        desk.trace("b", steps_of(&[("load", 5000), ("solve", time)], count));
        let (found, diff) = gate(&desk, &["a", "b"]);
        assert_eq!((found, has_note(&diff, "step-counts-differ")), (code, true), "{time} {count}");
        assert_eq!(diff["verdict"], if code == 1 { "slower" } else { "unchanged" });
        let solve = row(&diff, "solve");
        // An odd number of steps has one more of the longer ones.
        assert_eq!(solve["delta_exclusive_ns"], (time * count + count % 2 * time / 100 - 100_000) * 1000);
        assert!((solve["adjusted"]["change"].as_f64().unwrap() - (time as f64 / 5000.0 - 1.0)).abs() < 0.005);
    }
}

/// Steps of one name, with these times.
fn uneven_steps(times: impl IntoIterator<Item = i64>) -> Vec<Value> {
    let mut now = 0;
    let step = |time| {
        now += time;
        [slice("step", now - time, time), slice("work", now - time, time)]
    };
    times.into_iter().flat_map(step).collect()
}

#[test]
fn steps_that_only_the_longer_run_has_neither_fail_it_nor_are_ignored() {
    let desk = Desk::new();
    desk.trace("short", uneven_steps([1000; 8]));
    desk.trace("long", uneven_steps([[1000; 8], [2000; 8], [2000; 8]].concat()));
    let (code, diff) = gate(&desk, &["short", "long"]);
    assert_eq!((code, &diff["verdict"]), (0, &json!("inconclusive")));
    // A first step that warms up weighs more in a shorter run.
    desk.trace("a", uneven_steps([&[9000][..], &[1000; 19]].concat()));
    desk.trace("b", uneven_steps([&[9000][..], &[1000; 9]].concat()));
    assert_eq!(gate(&desk, &["a", "b"]).1["verdict"], "unchanged");
}

#[test]
fn one_short_repeat_does_not_cut_the_others_down() {
    let desk = Desk::new();
    desk.trace("a", uneven_steps([1000; 8])).trace("short", uneven_steps([1001; 2]));
    desk.trace("b", uneven_steps([1000, 1600, 1600, 1600, 1600, 1600, 1600, 1000]));
    assert_eq!(gate(&desk, &["--base", "a", "a", "short", "--head", "b", "b", "b"]).0, 1);
}

#[test]
fn a_host_operator_that_replaces_others_is_no_regression_unless_it_takes_longer() {
    let desk = Desk::new();
    desk.trace("a", steps_of(&[("rest", 4000), ("bmm", 3000), ("softmax", 3000)], 10));
    for (time, code, verdict) in [(3000, 0, "faster"), (6000, 0, "unchanged"), (9000, 1, "slower")] {
        desk.trace("b", steps_of(&[("rest", 4000), ("attention", time)], 10));
        let (found, diff) = gate(&desk, &["a", "b"]);
        assert_eq!((found, &diff["verdict"]), (code, &json!(verdict)));
        assert_eq!(row(&diff, "attention")["is_replacement"], code == 0);
    }
}

#[test]
fn a_kernel_that_takes_over_the_work_of_other_operators_is_no_regression() {
    let desk = Desk::new();
    let steady = ("aten::sum", "reduce_kernel", 100);
    desk.trace(
        "a",
        gpu_steps(&[OLD_KERNELS[0], ("aten::add", "add_kernel", 200), OLD_KERNELS[1], steady], |_| true),
    );
    for operator in ["aten::mm", "aten::addmm"] {
        desk.trace("b", gpu_steps(&[(operator, "cutlass_gemm_bias_relu", 1150), steady], |_| true));
        for by in ["--by=name", "--by=op", "--by=class"] {
            let (code, diff) = gate(&desk, &["a", "b", by]);
            assert_eq!((code, &diff["verdict"]), (0, &json!("faster")), "{operator} {by}");
        }
    }
}

#[test]
fn a_capture_of_the_host_alone_is_no_speedup() {
    let desk = Desk::new();
    let events = gpu_steps(&OLD_KERNELS, |_| true);
    let of_host = events.iter().filter(|event| event["cat"] != "kernel" && event["cat"] != "cuda_runtime");
    desk.trace("a", events.clone()).trace("b", of_host.cloned());
    desk.run(&["diff", "a", "b", "--fail-above=5%"]).fails(4, "b has no record of GPU work");
    assert_ne!(desk.json(&["diff", "a", "b", "--kind=op,range"])["verdict"], "not-comparable");
}

#[test]
fn work_that_moved_to_one_rank_is_the_cause_and_not_the_collective() {
    let desk = Desk::new();
    ranks(&desk, "a", [1000, 1000], 100);
    ranks(&desk, "b", [500, 1500], 100);
    let (code, diff) = gate(&desk, &["a", "b"]);
    let work = row(&diff, "work");
    assert_eq!(
        (code, &work["is_uneven"], &work["adjusted"]["delta_ns"]),
        (1, &json!(true), &json!(5_000_000))
    );
    assert_eq!(row(&diff, "MPI_Allreduce")["fails_gate"], false);
}

#[test]
fn more_ranks_with_the_same_work_each_are_not_slower() {
    let desk = Desk::new();
    for (folder, count, time) in [("two", 2, 1000), ("four", 4, 1000), ("four_slow", 4, 1500)] {
        for rank in 0..count {
            desk.trace(&format!("{folder}/rank{rank}.json"), steps_of(&[("work", time)], 10));
        }
    }
    let (code, diff) = gate(&desk, &["two", "four"]);
    assert_eq!((code, has_note(&diff, "rank-counts-differ")), (0, true));
    assert_eq!(row(&gate(&desk, &["two", "four_slow"]).1, "work")["fails_gate"], true);
}

#[test]
fn a_baseline_that_was_saved_from_a_part_of_its_run_says_so() {
    let desk = Desk::new();
    ranks(&desk, "run", [1000, 1000], 100);
    for (flag, cause) in [("--from=3ms", "--from"), ("--rank=0", "--rank")] {
        desk.run(&["convert", "run", flag, "-f", "-o", "base.spw"]).ok();
        desk.run(&["diff", "base.spw", "run", "--fail-above=5%"]).fails(4, cause);
    }
}

#[test]
fn normalizing_does_not_blame_the_rows_that_were_left_alone() {
    let desk = Desk::new();
    let run = |time| steps_of(&[("a", time), ("b", time), ("c", time), ("d", 1000), ("e", 1000)], 10);
    desk.trace("a", run(2000)).trace("b", run(1000));
    let (code, diff) = gate(&desk, &["a", "b", "--normalize"]);
    assert_eq!((code, has_note(&diff, "no-common-shift")), (0, true));
}

#[test]
fn a_baseline_that_was_saved_with_other_names_says_so() {
    let desk = Desk::new();
    desk.trace("t.json", steps_of(&[("load", 5000), ("solve", 5000)], 10));
    desk.run(&["convert", "t.json", "--rename", "solve=compute", "-o", "base.spw"]).ok();
    desk.run(&["diff", "base.spw", "t.json", "--fail-above=5%"]).fails(4, "was saved with --rename");
    let (code, diff) = gate(&desk, &["base.spw", "t.json", "--rename", "solve=compute"]);
    assert_eq!((code, &diff["verdict"]), (0, &json!("unchanged")));
}

#[test]
fn a_tiny_row_that_tripled_is_said_to_be_too_small() {
    let desk = Desk::new();
    desk.trace("a", steps_of(&[("big", 90_000), ("tiny", 100)], 10));
    desk.trace("b", steps_of(&[("big", 90_000), ("tiny", 310)], 10));
    let text = desk.run(&["diff", "a", "b"]).ok().stdout;
    let line = text.lines().find(|line| line.contains("+210")).expect(&text);
    assert!(line.contains("too small") && !line.contains("unchanged"), "{text}");
}

#[test]
fn a_common_shift_is_named_and_fails_unless_rows_are_judged_against_it() {
    let desk = Desk::new();
    let run = |percent: i64, solve: i64| {
        steps_of(
            &[("a", 1000), ("b", 2000), ("c", 3000), ("d", 4000), ("solve", solve)]
                .map(|(name, time)| (name, time * percent / 100)),
            10,
        )
    };
    desk.trace("base", run(100, 2000)).trace("busy", run(130, 2000)).trace("idle_but_worse", run(70, 2800));
    let (code, diff) = gate(&desk, &["base", "busy"]);
    assert_eq!((code, has_note(&diff, "common-shift")), (1, true));
    assert!((diff["common_shift"].as_f64().unwrap() - 0.3).abs() < 0.001);
    assert_eq!(
        [gate(&desk, &["base", "busy", "--normalize"]).0, gate(&desk, &["base", "idle_but_worse"]).0],
        [0, 0]
    );
    let (code, diff) = gate(&desk, &["base", "idle_but_worse", "--normalize"]);
    assert_eq!((code, &rows(&diff)[0]["name"]), (1, &json!("solve")));
    assert!((rows(&diff)[0]["adjusted"]["change"].as_f64().unwrap() - 0.4).abs() < 0.001);
}

#[test]
fn one_comparison_writes_markdown_and_json_even_when_it_fails() {
    let desk = Desk::new();
    desk.trace("a", steps_of(&[("work", 1000)], 10)).trace("b", steps_of(&[("work", 2000)], 10));
    let plain = ["diff", "a", "b", "--fail-above=5%"];
    let with_files = [&plain[..], &["--markdown=diff.md", "--json=diff.json"]].concat();
    desk.run(&with_files).fails(1, "slower");
    for (file, format) in [("diff.md", "--format=markdown"), ("diff.json", "--format=json")] {
        assert_eq!(desk.read(file), desk.run(&[&plain[..], &[format]].concat()).bytes);
    }
    desk.run(&with_files).fails(3, "--force");
    desk.run(&["diff", "a", "b", "-f", "--json=b"]).fails(2, "overwrite an input");
}
