//! Times programs, and prints how their ratios stand against goals.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::workshop::{Workshop, files_below};

pub struct Bench<'a> {
    pub workshop: &'a Workshop,
    pub rounds: usize,
}

pub struct Entrant {
    title: String,
    command: Command,
    /// Removed before each round.
    leftovers: Vec<PathBuf>,
    /// A cache that loses its answers and graphs before each round, and keeps its snapshots.
    forgetful_cache: Option<PathBuf>,
    /// Gives the last argument anew for each round.
    last_argument: Option<fn(usize) -> String>,
    is_slow: bool,
    is_timing_itself: bool,
}

impl Entrant {
    pub fn new(title: &str, command: Command) -> Entrant {
        Entrant {
            title: title.into(),
            command,
            leftovers: Vec::new(),
            forgetful_cache: None,
            last_argument: None,
            is_slow: false,
            is_timing_itself: false,
        }
    }

    /// For a peer that takes a minute: it is timed once.
    pub fn once(self) -> Entrant {
        Entrant { is_slow: true, ..self }
    }

    /// For a program that prints the seconds of the part that counts.
    pub fn timing_itself(self) -> Entrant {
        Entrant { is_timing_itself: true, ..self }
    }

    pub fn without(mut self, leftover: PathBuf) -> Entrant {
        self.leftovers.push(leftover);
        self
    }

    pub fn ending_with(self, last_argument: fn(usize) -> String) -> Entrant {
        Entrant { last_argument: Some(last_argument), ..self }
    }

    fn run(&self, round: usize) -> Result<Cost> {
        let cached = self.forgetful_cache.iter().filter_map(|cache| files_below(cache).ok()).flatten();
        let answers = cached.filter(|file| file.extension().is_some_and(|extension| extension == "answer"));
        for leftover in answers.chain(self.leftovers.iter().filter(|path| path.exists()).cloned()) {
            if leftover.is_dir() {
                std::fs::remove_dir_all(leftover)
            } else {
                std::fs::remove_file(leftover)
            }?;
        }
        let mut command = Command::new(self.command.get_program());
        command.args(self.command.get_args()).args(self.last_argument.map(|of_round| of_round(round)));
        command.envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if !self.is_timing_itself {
            return cost_of(command.stdout(Stdio::null()));
        }
        let said = tempfile::NamedTempFile::new()?;
        let cost = cost_of(command.stdout(said.reopen()?))?;
        Ok(Cost { seconds: std::fs::read_to_string(said)?.trim().parse()?, ..cost })
    }
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub seconds: f64,
    pub peak_mib: f64,
}

pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

impl Bench<'_> {
    /// spanwise with an empty cache, which it has to fill.
    pub fn cold(&self, title: &str, subcommand: &str, input: &Path, flags: &[&str]) -> Entrant {
        let mut entrant = self.cached(title, subcommand, input, flags);
        entrant.command.env("SPANWISE_CACHE_DIR", self.workshop.scratch("empty-cache"));
        entrant.without(self.workshop.scratch("empty-cache"))
    }

    /// spanwise with its input cached, but no answer.
    pub fn first(&self, title: &str, subcommand: &str, input: &Path, flags: &[&str]) -> Entrant {
        self.forgetful(self.cached(title, subcommand, input, flags))
    }

    pub fn forgetful(&self, mut entrant: Entrant) -> Entrant {
        let cache = self.workshop.scratch("cache-of-snapshots");
        entrant.command.env("SPANWISE_CACHE_DIR", &cache);
        Entrant { forgetful_cache: Some(cache), ..entrant }
    }

    /// spanwise with the cache that its untimed first round left.
    pub fn cached(&self, title: &str, subcommand: &str, input: &Path, flags: &[&str]) -> Entrant {
        let mut command = self.workshop.spanwise(subcommand);
        command.arg(input).args(flags);
        Entrant::new(title, command)
    }

    /// Runs the entrants in turn, so that a busy moment hits them alike.
    pub fn time<const N: usize>(&self, entrants: [Entrant; N]) -> Result<[Cost; N]> {
        let mut costs = [(); N].map(|()| Vec::new());
        for round in 0..=self.rounds {
            for (entrant, costs) in
                entrants.iter().zip(&mut costs).filter(|(entrant, _)| round == 1 || !entrant.is_slow)
            {
                costs.extend(Some(entrant.run(round)?).filter(|_| round > 0));
            }
        }
        let medians = costs.map(|costs| Cost {
            seconds: median(&costs, |cost| cost.seconds),
            peak_mib: median(&costs, |cost| cost.peak_mib),
        });
        for (entrant, cost) in entrants.iter().zip(medians) {
            println!("  {:<58} {:>8.4} s {:>6.0} MiB", entrant.title, cost.seconds, cost.peak_mib);
        }
        Ok(medians)
    }

    pub fn judge(&self, title: &str, ratio: f64, goal: Goal) {
        self.judge_in("x", title, ratio, goal);
    }

    pub fn judge_in(&self, unit: &str, title: &str, figure: f64, goal: Goal) {
        let (is_met, goal) = match goal {
            Goal::AtLeast(least) => (figure >= least, format!("at least {least:.2}")),
            Goal::AtMost(most) => (figure <= most, format!("at most {most:.2}")),
        };
        println!("  {title:<58} {figure:>8.2} {unit:<3} {goal}: {}", if is_met { "met" } else { "MISSED" });
    }
}

fn median(costs: &[Cost], of: impl Fn(&Cost) -> f64) -> f64 {
    let mut values: Vec<f64> = costs.iter().map(of).collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

fn cost_of(command: &mut Command) -> Result<Cost> {
    // On Linux a child's peak starts from ours, which generating an input may have raised. This resets ours.
    let _ = std::fs::write("/proc/self/clear_refs", "5");
    let started = Instant::now();
    let child = command.stderr(Stdio::null()).spawn().with_context(|| format!("cannot run {command:?}"))?;
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and the child is ours and is not waited for elsewhere.
    let waited = unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) };
    let seconds = started.elapsed().as_secs_f64();
    ensure!(waited > 0 && status == 0, "{command:?} failed");
    Ok(Cost { seconds, peak_mib: usage.ru_maxrss as f64 / 1024.0 })
}
