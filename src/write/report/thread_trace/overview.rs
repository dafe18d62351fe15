use std::cmp::Reverse;

use super::tables::{cost_cells, cost_headings, instruction_grid, lines_of, number, per_entry};
use crate::analysis::thread_trace::{Loop, Overview, Profile, Wait};
use crate::meaning::title;
use crate::units::{count, counted, percent};
use crate::write::print::{Block, Cell, Grid, Heading, bar};

const SECTION_ROWS: usize = 5;

pub fn head(overview: &Overview) -> Vec<Block> {
    let Overview { trace, totals, waves, .. } = overview;
    let title = Block::Title(title(&trace.kernel, "", None));
    if trace.is_sampled {
        return vec![
            title,
            Block::Line(format!("{} of the program counter", counted(totals.heat(), "sample"))),
        ];
    }
    let clock = trace.hertz.map(|hertz| format!(" at {:.0} MHz", hertz as f64 / 1e6)).unwrap_or_default();
    let traced = counted(*waves, "wave");
    let length = count(overview.duration_cycles.max(0) as u64);
    let launched =
        if trace.launches > 0 { format!(" of {} launched", count(trace.launches)) } else { String::new() };
    let mut lines = vec![format!("{traced} traced{launched}, in {length} cycles{clock}")];
    if *waves > 0 {
        let [hits, latency, stall, idle] =
            [totals.hits, totals.latency_cycles, totals.stall_cycles, totals.idle_cycles]
                .map(|total| count((total as f64 / *waves as f64).round() as u64));
        lines.push(format!(
            "Per wave: {hits} instructions, {latency} cycles of latency ({stall} stalled), {idle} idle"
        ));
    }
    [title].into_iter().chain(lines.into_iter().map(Block::Line)).collect()
}

pub fn blocks(profile: &Profile, top: usize) -> Vec<Block> {
    let overview = &profile.overview;
    let hottest = profile.instructions.iter().take(top).filter(|row| row.cost.heat() > 0);
    let states = overview.state_cycles.iter().map(|(state, &cycles)| (state.as_str(), cycles));
    let sections = [
        ("Hottest instructions", instruction_grid(hottest, overview.totals, |row| row.instruction.clone())),
        ("By class", classes(overview)),
        ("Waits", waits(overview)),
        ("Loops", loops(overview)),
        ("Wave states", shares("Cycles", "State", states.collect())),
        (
            "Stalled samples",
            shares(
                "Samples",
                "Reason",
                overview.stall_reasons.iter().map(|(name, &samples)| (&**name, samples)).collect(),
            ),
        ),
        ("Occupancy, in resident waves", occupancy(overview)),
        ("Performance counters", performance_counters(overview)),
    ];
    sections
        .into_iter()
        .filter(|(_, grid)| !grid.rows.is_empty())
        .flat_map(|(title, grid)| [Block::Title(title.into()), Block::Grid(grid)])
        .collect()
}

fn headings<const N: usize>(numbers: [&str; N], name: &str) -> Vec<Heading> {
    numbers.map(Heading::number).into_iter().chain([Heading::text(name)]).collect()
}

fn classes(overview: &Overview) -> Grid {
    let mut classes: Vec<_> = overview.classes.iter().collect();
    classes.sort_by_key(|(_, tally)| Reverse(tally.heat()));
    let rows = classes.into_iter().map(|(class, &cost)| {
        cost_cells(cost, overview.totals)
            .into_iter()
            .chain([number(cost.issue_cycles), class.as_str().into()])
            .collect()
    });
    Grid {
        headings: cost_headings().into_iter().chain(headings(["Issue"], "Class")).collect(),
        rows: rows.collect(),
    }
}

fn waits(overview: &Overview) -> Grid {
    let cells = |wait: &Wait| {
        let mut operations: Vec<&str> =
            wait.accesses.iter().filter_map(|access| access.instruction.split(' ').next()).collect();
        operations.sort_unstable();
        operations.dedup();
        let in_flight = format!("{:.1}", wait.mean_in_flight);
        let accesses = format!("{}: {}", lines_of(wait), operations.join(", "));
        vec![
            number(wait.stall_cycles),
            in_flight.into(),
            wait.line.to_string().into(),
            wait.instruction.as_str().into(),
            accesses.into(),
        ]
    };
    let headings = headings(["Stall", "In flight", "Line"], "Wait")
        .into_iter()
        .chain([Heading::text("On lines")])
        .collect();
    Grid { headings, rows: overview.waits.iter().take(SECTION_ROWS).map(cells).collect() }
}

fn loops(overview: &Overview) -> Grid {
    let mut loops: Vec<&Loop> = overview.loops.iter().collect();
    loops.sort_by_key(|found| Reverse(found.latency_cycles));
    let cells = |found: &Loop| {
        let share = percent(found.latency_cycles.into(), overview.totals.latency_cycles.into());
        let lines = format!("{} to {}", found.first_line, found.last_line);
        vec![
            number(found.latency_cycles),
            share.into(),
            number(found.iterations),
            number(found.entries),
            per_entry(found).into(),
            lines.into(),
        ]
    };
    Grid {
        headings: headings(["Latency", "Share", "Iterations", "Entries", "Per entry"], "Lines"),
        rows: loops.into_iter().take(SECTION_ROWS).map(cells).collect(),
    }
}

fn shares(amount: &str, name: &str, mut parts: Vec<(&str, u64)>) -> Grid {
    parts.sort_by_key(|&(_, cycles)| Reverse(cycles));
    let whole: i128 = parts.iter().map(|&(_, cycles)| i128::from(cycles)).sum();
    let cells = |(name, part): (&str, u64)| {
        vec![number(part), percent(part.into(), whole).into(), bar(part as f64 / whole as f64), name.into()]
    };
    let headings =
        vec![Heading::number(amount), Heading::number("Share"), Heading::text(""), Heading::text(name)];
    Grid { headings, rows: parts.into_iter().filter(|&(_, cycles)| cycles > 0).map(cells).collect() }
}

fn occupancy(overview: &Overview) -> Grid {
    let units_each = overview.trace.compute_units as f64 / overview.occupancy.len() as f64;
    let rows = overview.occupancy.iter().map(|engine| {
        let per_unit = if units_each > 1.0 {
            format!("{:.1}", engine.mean_waves / units_each).into()
        } else {
            Cell::default()
        };
        vec![
            format!("{:.1}", engine.mean_waves).into(),
            count(engine.peak_waves).into(),
            per_unit,
            engine.engine.as_str().into(),
        ]
    });
    Grid { headings: headings(["Mean", "Peak", "Mean per CU"], "Engine"), rows: rows.collect() }
}

fn performance_counters(overview: &Overview) -> Grid {
    let busy = overview.performance_counters.get("SQ_BUSY_CU_CYCLES").copied().unwrap_or(0.0);
    let rows = overview.performance_counters.iter().map(|(name, &sum)| {
        vec![count(sum as u64).into(), percent(sum as i128, busy as i128).into(), name.as_str().into()]
    });
    Grid { headings: headings(["Sum", "Of busy cycles"], "Counter"), rows: rows.collect() }
}
