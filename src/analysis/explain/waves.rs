//! Explains one kernel from its thread trace. Times are the cycles of an average wave.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::case::share;
use super::commands::Commands;
use super::result::{Explanation, Finding};
use crate::analysis::bound::Bound;
use crate::analysis::intervals::Union;
use crate::analysis::thread_trace::{Cost, Instruction, Profile};
use crate::state::thread_trace::{InstructionClass, without_folders};
use crate::units::{Unit, count, counted};

/// A stall is a finding from this percentage of a wave's time, and so many are.
const LEAST_PERCENT: i64 = 3;
const MOST_STALLS: usize = 3;
/// With fewer waves on a SIMD, a stall of one is seldom hidden by another.
const FEWEST_RESIDENT: f64 = 2.5;

struct Kernel<'a> {
    profile: &'a Profile,
    commands: &'a Commands,
    wave_count: u64,
    /// Of all waves together.
    cycles: u64,
}

pub fn explain(profile: &Profile, commands: &Commands) -> Explanation {
    let overview = &profile.overview;
    let totals = overview.totals;
    let cycles = totals.latency_cycles.saturating_add(totals.idle_cycles);
    let kernel = Kernel { profile, commands, wave_count: overview.waves.max(1), cycles };
    let length_ns = kernel.per_wave(cycles);
    let mut context = Vec::new();
    let (bound, headline, mut rows) = if overview.trace.is_sampled && totals.heat() > 0 {
        let stalled = share(totals.stalled_samples as i64, totals.heat() as i64);
        let headline =
            format!("Bound by the device: {stalled} of {} are stalled.", counted(totals.heat(), "sample"));
        (Bound::Device, headline, kernel.sampled_stalls())
    } else if cycles == 0 {
        (Bound::Unknown, "The bound is unknown: no wave was traced.".into(), vec![kernel.no_waves()])
    } else {
        let stalled = kernel.share(totals.stall_cycles);
        let headline = format!(
            "Bound by the device: a wave takes {} cycles, and is stalled for {stalled} of them{}.",
            count(length_ns as u64),
            kernel.main_stall()
        );
        let resident = kernel.resident_waves();
        context.extend(resident.map(|waves| {
            format!("{} traced, {waves:.1} at a time on a SIMD.", counted(overview.waves, "wave"))
        }));
        context.push(
            "Other waves may hide a stall, so a wave's gain is the most that the kernel can gain.".into(),
        );
        let others =
            [kernel.barriers(), kernel.matrix_use(), resident.and_then(|waves| kernel.occupancy(waves))];
        (Bound::Device, headline, kernel.stalls().into_iter().chain(others.into_iter().flatten()).collect())
    };
    rows.sort_by_key(|row| Reverse(row.gain_ns));
    Explanation {
        unit: Unit::Cycles,
        bound,
        shares: Bound::ALL.iter().map(|&own| (own, f64::from(own == bound))).collect(),
        end_ns: overview.duration_cycles,
        length_ns,
        headline,
        context,
        next: commands.summarize_by("instruction"),
        rows,
        ..Explanation::default()
    }
}

fn place_of(row: &Instruction) -> String {
    let source =
        if row.source.is_empty() { String::new() } else { format!(", {}", without_folders(&row.source)) };
    format!("{} (line {}{source})", row.instruction, row.line)
}

impl Kernel<'_> {
    fn per_wave(&self, cycles: u64) -> i64 {
        (cycles / self.wave_count).try_into().unwrap_or(i64::MAX)
    }

    fn share(&self, cycles: u64) -> String {
        share(self.per_wave(cycles), self.per_wave(self.cycles))
    }

    fn amount(&self, cycles: u64) -> String {
        format!("{} cycles a wave ({})", count(self.per_wave(cycles) as u64), self.share(cycles))
    }

    fn matters(&self, cycles: u64) -> bool {
        cycles > 0 && cycles as f64 * 100.0 >= self.cycles as f64 * LEAST_PERCENT as f64
    }

    fn finding(&self, code: &str, cycles: u64) -> Finding {
        Finding {
            code: code.into(),
            time_ns: self.per_wave(cycles),
            ranks: vec![0],
            end_ns: self.profile.overview.duration_cycles,
            next: self.commands.summarize_by("instruction"),
            ..Finding::default()
        }
    }

    /// A wave runs its instructions one after another, so without the stall it would be just that much shorter.
    fn stall(&self, code: &str, cycles: u64) -> Finding {
        let gain = Some(self.per_wave(cycles));
        Finding {
            gain_ns: gain,
            gain_low_ns: Some(0),
            gain_high_ns: gain,
            assumption: "if it never stalled".into(),
            ..self.finding(code, cycles)
        }
    }

    fn main_stall(&self) -> String {
        let classes = self.profile.overview.classes.iter().filter(|(_, cost)| cost.stall_cycles > 0);
        classes.max_by_key(|(_, cost)| cost.stall_cycles).map_or(String::new(), |(class, cost)| {
            format!(", most of all in {class} instructions ({})", self.share(cost.stall_cycles))
        })
    }

    fn by_stall(&self, is_wanted: impl Fn(InstructionClass) -> bool) -> Vec<&Instruction> {
        let mut rows = Vec::from_iter(self.profile.instructions.iter().filter(|row| is_wanted(row.class)));
        rows.sort_by_key(|row| Reverse((row.cost.stall_cycles, row.cost.stalled_samples)));
        rows
    }

    /// The costliest of each class. Unrolled code spreads one cause over many instructions, so those are taken together.
    fn stalls(&self) -> Vec<Finding> {
        use InstructionClass::{Barrier, Matrix, Wait};
        let classes = self.profile.overview.classes.iter();
        let mut classes =
            Vec::from_iter(classes.filter(|&(class, cost)| {
                ![Barrier, Matrix].contains(class) && self.matters(cost.stall_cycles)
            }));
        classes.sort_by_key(|(_, cost)| Reverse(cost.stall_cycles));
        let describe = |(&class, cost): (&InstructionClass, &Cost)| {
            let mut rows = self.by_stall(|own| own == class);
            let large_count = rows.iter().take_while(|row| row.cost.stall_cycles > self.cycles / 100).count();
            rows.truncate(large_count.clamp(1, MOST_STALLS));
            let (message, advice) = match class {
                Wait => (
                    "Waits for memory",
                    "Issue those accesses earlier, so that other work lies between them and the wait.",
                ),
                InstructionClass::SharedMemory => (
                    "Accesses to shared memory",
                    "Avoid bank conflicts, with padding or a swizzle, or use wider accesses.",
                ),
                InstructionClass::VectorMemory | InstructionClass::ScalarMemory => (
                    "Accesses to memory that cannot be issued yet",
                    "Use fewer, wider and coalesced accesses.",
                ),
                _ => (
                    "Instructions that wait for their unit or their operands",
                    "Interleave independent instructions, or do less arithmetic.",
                ),
            };
            Finding {
                message: format!("{message} stall for {}.", self.amount(cost.stall_cycles)),
                names: rows.iter().map(|row| row.instruction.clone()).collect(),
                evidence: rows.iter().map(|row| self.describe_stall(row)).collect(),
                advice: advice.into(),
                ..self.stall("stall", cost.stall_cycles)
            }
        };
        classes.into_iter().take(MOST_STALLS).map(describe).collect()
    }

    fn describe_stall(&self, row: &Instruction) -> String {
        let wait = self.profile.overview.waits.iter().find(|wait| wait.line == row.line);
        let mut lines_by_access = BTreeMap::<&str, Vec<u64>>::new();
        for access in wait.iter().flat_map(|wait| &wait.accesses) {
            let operation = access.instruction.split(' ').next().unwrap_or_default();
            lines_by_access.entry(operation).or_default().push(access.line);
        }
        let accesses =
            Vec::from_iter(lines_by_access.into_iter().map(|(operation, lines)| match lines[..] {
                [first, .., last] => format!("{} x {operation} (lines {first} to {last})", lines.len()),
                _ => format!("{operation} (line {})", lines[0]),
            }));
        let cause =
            if accesses.is_empty() { String::new() } else { format!(", for {}", accesses.join(" and ")) };
        format!("{} at {}{cause}", self.share(row.cost.stall_cycles), place_of(row))
    }

    fn barriers(&self) -> Option<Finding> {
        let cost = self.profile.overview.classes.get(&InstructionClass::Barrier)?;
        let longest = *self.by_stall(|class| class == InstructionClass::Barrier).first()?;
        self.matters(cost.stall_cycles).then(|| Finding {
            message: format!("Waves wait for each other at barriers for {}.", self.amount(cost.stall_cycles)),
            names: vec![longest.instruction.clone()],
            evidence: vec![self.describe_stall(longest)],
            advice:
                "Give the waves of a group equal work between barriers, or need fewer with a second buffer."
                    .into(),
            ..self.stall("barriers", cost.stall_cycles)
        })
    }

    /// The unit works on after an instruction is issued, which the trace does not show, so this has no gain.
    fn matrix_use(&self) -> Option<Finding> {
        let cost =
            self.profile.overview.classes.get(&InstructionClass::Matrix).filter(|cost| cost.hits > 0)?;
        let longest = *self.by_stall(|class| class == InstructionClass::Matrix).first()?;
        Some(Finding {
            message: format!("Matrix instructions take {}.", self.amount(cost.latency_cycles)),
            names: vec![longest.instruction.clone()],
            evidence: vec![format!(
                "A wave issues {}, one every {} cycles, and waits for the unit or for operands for {} of its time.",
                count(self.per_wave(cost.hits) as u64),
                count(self.cycles / cost.hits),
                self.share(cost.stall_cycles)
            )],
            ..self.finding("matrix-use", cost.latency_cycles)
        })
    }

    /// On the traced SIMDs, while they have any.
    fn resident_waves(&self) -> Option<f64> {
        let mut by_simd = BTreeMap::<_, Vec<(i64, i64)>>::new();
        for wave in &self.profile.waves {
            let times = (wave.start_cycles, wave.start_cycles.saturating_add(wave.duration_cycles));
            by_simd.entry((wave.engine, wave.cu, wave.simd)).or_default().push(times);
        }
        let lives: f64 = self.profile.waves.iter().map(|wave| wave.duration_cycles as f64).sum();
        let occupied: f64 = by_simd.into_values().map(|times| Union::from_iter(times).length() as f64).sum();
        (occupied > 0.0).then(|| lives / occupied)
    }

    fn occupancy(&self, resident: f64) -> Option<Finding> {
        let stalled = self.profile.overview.totals.stall_cycles;
        (resident < FEWEST_RESIDENT && stalled > self.cycles / 4).then(|| Finding {
            message: format!(
                "Occupancy is low: a SIMD holds {resident:.1} waves, so little can run while one is stalled."
            ),
            advice: "Launch more workgroups, or use fewer registers and less shared memory for each.".into(),
            next: self.commands.summarize_by("wave"),
            ..self.finding("occupancy", stalled)
        })
    }

    /// Samples have no time, so these have no gain.
    fn sampled_stalls(&self) -> Vec<Finding> {
        let overview = &self.profile.overview;
        let of_all = |samples: u64| share(samples as i64, overview.totals.heat() as i64);
        let mut classes = Vec::from_iter(&overview.classes);
        classes.retain(|(_, cost)| {
            cost.stalled_samples as i64 / LEAST_PERCENT > overview.totals.heat() as i64 / 100
        });
        classes.sort_by_key(|(_, cost)| Reverse(cost.stalled_samples));
        let describe = |(&class, cost): (&InstructionClass, &Cost)| {
            let mut rows = self.by_stall(|own| own == class);
            rows.truncate(MOST_STALLS);
            let evidence =
                rows.iter().map(|row| format!("{} at {}", of_all(row.cost.stalled_samples), place_of(row)));
            Finding {
                message: format!(
                    "{} of the samples are stalled in {class} instructions.",
                    of_all(cost.stalled_samples)
                ),
                names: rows.iter().map(|row| row.instruction.clone()).collect(),
                evidence: evidence.collect(),
                ..self.finding(if class == InstructionClass::Barrier { "barriers" } else { "stall" }, 0)
            }
        };
        classes.into_iter().take(MOST_STALLS).map(describe).collect()
    }

    fn no_waves(&self) -> Finding {
        Finding {
            message: "No wave ran on the traced compute unit, or none is selected.".into(),
            advice: "Launch more workgroups, or trace another unit with --att-target-cu.".into(),
            next: self.commands.of_whole("info", ""),
            ..self.finding("unknown", 0)
        }
    }
}
