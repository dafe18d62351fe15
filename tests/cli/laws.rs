//! What holds for every run, tried on random programs whose truth a simulator knows.

mod capture;
mod simulator;

use serde_json::{Value, json};

use self::capture::Capture;
use self::simulator::{Execution, PHASES, Program, Random};
use crate::support::*;

/// A replay lets each call begin a nanosecond before it can be held up.
const ROUNDING_NS: i64 = 200;

struct Case {
    seed: u64,
    random: Random,
    program: Program,
    run: Execution,
    desk: Desk,
}

/// Each has its ranks on one clock in the folder `plain`.
fn cases() -> impl Iterator<Item = Case> {
    let count = std::env::var("SPANWISE_TEST_SEEDS").map_or(24, |count| count.parse().unwrap());
    (0..count).map(|seed| {
        let mut random = Random(seed);
        let program = Program::random(&mut random);
        let case = Case { seed, random, run: program.run("", 1.0), program, desk: Desk::new() };
        case.write("plain", case.ranks(), |_| Capture::default());
        case
    })
}

impl Case {
    fn ranks(&self) -> &[usize] {
        &self.program.groups[0]
    }

    fn write(&self, folder: &str, order: &[usize], capture_of: impl Fn(usize) -> Capture) {
        for (file, &rank) in order.iter().enumerate() {
            capture_of(rank).write(
                &self.desk,
                &format!("{folder}/{file}.sqlite"),
                &self.program,
                &self.run,
                &[rank],
            );
        }
    }

    fn conclusions(&self, run: &str) -> Value {
        let path = self.desk.json(&["critical-path", run, "--what-if", "solve=0.5"]);
        let of_phases = PHASES.map(|phase| ["on_path_ns", "gain_ns"].map(|key| of_row(&path, phase, key)));
        let straggler = self.desk.json(&["summarize", run, "--by", "rank"])["straggler"].take();
        json!([of_phases, path["reasons"], path["predicted_ns"], straggler])
    }
}

fn of_row(path: &Value, name: &str, key: &str) -> i64 {
    rows(path).iter().find(|row| row["name"] == name).map_or(0, |row| row[key].as_i64().unwrap())
}

#[test]
fn the_path_and_the_counts_are_those_of_the_simulator() {
    for Case { seed, run, desk, .. } in cases() {
        let path = desk.json(&["critical-path", "plain"]);
        for phase in PHASES {
            let truth = run.end().path.get(phase).copied().unwrap_or(0);
            assert_eq!(of_row(&path, phase, "on_path_ns"), truth, "seed {seed}: {phase}");
        }
        assert_eq!((&path["reasons"]["unexplained"], notes(&path)), (&json!(0), vec![]), "seed {seed}");

        let info = desk.json(&["info", "plain"]);
        let groups = info["communicators"].as_array().unwrap();
        let messages: i64 = groups.iter().map(|group| group["messages"].as_i64().unwrap()).sum();
        let by_name = groups.iter().flat_map(|group| group["collectives"].as_object().unwrap().values());
        let collectives: i64 = by_name.map(|count| count.as_i64().unwrap()).sum();
        assert_eq!([messages, collectives], [run.message_count, run.collective_count], "seed {seed}");
    }
}

#[test]
fn the_same_run_gives_the_same_conclusions() {
    for mut case in cases() {
        let order = case.random.shuffled(case.program.groups[0].len());
        case.write("reordered", &order, |rank| Capture { first_pid: 7 * rank, ..Capture::default() });
        case.write("idle", case.ranks(), |_| Capture { has_idle_thread: true, ..Capture::default() });
        Capture::default().write(&case.desk, "joined.sqlite", &case.program, &case.run, &order);
        case.desk.run(&["convert", "plain", "-o", "saved.spw"]).ok();
        let expected = case.conclusions("plain");
        for run in ["reordered", "idle", "joined.sqlite", "saved.spw"] {
            assert_eq!(case.conclusions(run), expected, "seed {}: {run}", case.seed);
        }
    }
}

#[test]
fn only_clocks_that_are_wrong_move() {
    for mut case in cases() {
        let mut errors = vec![0];
        for _ in 1..case.ranks().len() {
            errors.push([0, 1, -1][case.random.below(3)] * (200_000 + case.random.below(90_000_000) as i64));
        }
        case.write("skewed", case.ranks(), |rank| Capture {
            clock_error: errors[rank],
            ..Capture::default()
        });
        let offsets = |run: &str| {
            let path = case.desk.json(&["critical-path", run]);
            let offsets = path["clock_offsets"].as_array().unwrap();
            Vec::from_iter(offsets.iter().map(|offset| json!([offset["rank"], offset["offset_ns"]])))
        };
        let wrong = errors.iter().enumerate().filter(|&(_, &error)| error != 0);
        assert!(offsets("plain").is_empty(), "seed {}", case.seed);
        assert_eq!(
            offsets("skewed"),
            Vec::from_iter(wrong.map(|(rank, error)| json!([rank, -error]))),
            "seed {}",
            case.seed
        );
        assert_eq!(case.conclusions("skewed"), case.conclusions("plain"), "seed {}", case.seed);
    }
}

#[test]
fn a_gain_is_that_of_a_rerun_and_at_most_the_time_on_the_path() {
    for Case { seed, program, run, desk, .. } in cases() {
        let phase = PHASES[seed as usize % PHASES.len()];
        let mut earlier_gain = i64::MIN;
        for factor in [2.0, 1.0, 0.5, 0.125, 0.0] {
            let path = desk.json(&["critical-path", "plain", "--what-if", &format!("{phase}={factor}")]);
            let predicted = path["predicted_ns"].as_i64().unwrap();
            let rerun = program.run(phase, factor).end().now;
            assert!(
                (predicted - rerun).abs() <= ROUNDING_NS,
                "seed {seed}, factor {factor}: {predicted} for {rerun}"
            );
            assert_eq!(
                [&path["predicted_low_ns"], &path["predicted_high_ns"]],
                [predicted; 2],
                "seed {seed}"
            );

            let gain = run.end().now - predicted;
            assert!(
                (earlier_gain..=of_row(&path, phase, "on_path_ns")).contains(&gain),
                "seed {seed}: {gain}"
            );
            assert!(factor != 1.0 || gain == 0, "seed {seed}");
            assert!(factor != 0.0 || gain == of_row(&path, phase, "gain_ns"), "seed {seed}");
            earlier_gain = gain;
        }
    }
}
