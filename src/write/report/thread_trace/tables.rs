use rustc_hash::FxHashMap;

use crate::analysis::thread_trace::{Cost, Instruction, Loop, Profile, Source, Wave};
use crate::state::thread_trace::{InstructionClass, without_folders};
use crate::units::{count, percent};
use crate::write::print::{Block, Cell, Grid, Heading, Tone, bar, left_out};

/// Blank for zero, so that a column which the trace does not fill is not drawn.
pub fn number(value: u64) -> Cell {
    if value == 0 { Cell::default() } else { count(value).into() }
}

pub fn cost_headings() -> Vec<Heading> {
    vec![
        Heading::number("Latency"),
        Heading::number("Issued"),
        Heading::number("Stalled"),
        Heading::number("Share").optional(1),
        Heading::text("").optional(5),
        Heading::number("Stall"),
        Heading::number("Idle").optional(3),
        Heading::number("Hits"),
    ]
}

pub fn cost_cells(cost: Cost, whole: Cost) -> Vec<Cell> {
    let mut cells = Vec::from([cost.latency_cycles, cost.issued_samples, cost.stalled_samples].map(number));
    cells.extend([
        percent(cost.heat().into(), whole.heat().into()).into(),
        bar(cost.heat() as f64 / whole.heat() as f64),
    ]);
    cells.extend([cost.stall_cycles, cost.idle_cycles, cost.hits].map(number));
    cells
}

/// `text` gives the last column.
pub fn instruction_grid<'a>(
    rows: impl Iterator<Item = &'a Instruction>,
    whole: Cost,
    text: impl Fn(&Instruction) -> String,
) -> Grid {
    let cells = |row: &Instruction| {
        let names = [
            row.line.to_string().into(),
            Cell::toned(without_folders(&row.source), Tone::Faint),
            text(row).into(),
        ];
        cost_cells(row.cost, whole).into_iter().chain(names).collect()
    };
    let names = [Heading::number("Line"), Heading::text("Source").optional(4), Heading::text("Instruction")];
    Grid { headings: cost_headings().into_iter().chain(names).collect(), rows: rows.map(cells).collect() }
}

/// The `top` hottest of the instructions that ran, in the order of the code, with loops and waits marked.
pub fn listing(profile: &Profile, top: usize) -> Vec<Block> {
    let overview = &profile.overview;
    let mut rows: Vec<&Instruction> =
        profile.instructions.iter().filter(|row| row.cost.hits > 0 || row.cost.heat() > 0).collect();
    let ran = rows.len();
    let total = profile.instructions.iter().filter(|row| row.class != InstructionClass::Label).count();
    rows.truncate(top);
    rows.sort_by_key(|row| row.line);
    let waits: FxHashMap<u64, _> = overview.waits.iter().map(|wait| (wait.line, wait)).collect();
    let annotated = |row: &Instruction| {
        let around =
            || overview.loops.iter().filter(|found| (found.first_line..=found.last_line).contains(&row.line));
        let edge = |found: &Loop| {
            if row.line == found.first_line {
                "┌ "
            } else if row.line == found.last_line {
                "└ "
            } else {
                "│ "
            }
        };
        let mut text = around().map(edge).collect::<String>() + &row.instruction;
        text.extend(
            around()
                .filter(|found| found.first_line == row.line)
                .map(|found| format!("  ; loop, {} times per entry", per_entry(found))),
        );
        text.extend(
            waits
                .get(&row.line)
                .map(|wait| format!("  ; on {}, {} in flight", lines_of(wait), wait.most_in_flight)),
        );
        text
    };
    let mut blocks = Vec::from_iter(
        (ran > 0).then(|| Block::Grid(instruction_grid(rows.into_iter(), overview.totals, annotated))),
    );
    blocks.extend(left_out(ran, top));
    if ran < total {
        blocks.push(Block::Line(format!(
            "{} more never ran; CSV and JSON have them.",
            count((total - ran) as u64)
        )));
    }
    blocks
}

pub fn per_entry(found: &Loop) -> String {
    format!("{:.1}", found.iterations as f64 / found.entries.max(1) as f64).trim_end_matches(".0").into()
}

/// The lines of a wait's accesses.
pub fn lines_of(wait: &crate::analysis::thread_trace::Wait) -> String {
    const MOST_LISTED: usize = 4;
    match &wait.accesses[..] {
        [first, .., last] if wait.accesses.len() > MOST_LISTED => {
            format!("{} of {} to {}", wait.accesses.len(), first.line, last.line)
        }
        few => few.iter().map(|access| access.line.to_string()).collect::<Vec<_>>().join(" "),
    }
}

pub fn sources(profile: &Profile, top: usize) -> Vec<Block> {
    if profile.sources.iter().all(|row| row.source.is_empty()) {
        return vec![Block::Line(
            "The trace has no source lines; build the kernel with -g or -gline-tables-only.".into(),
        )];
    }
    let cells = |row: &Source| {
        let place = if row.source.is_empty() { "(no source)".into() } else { without_folders(&row.source) };
        let names = [count(row.instructions).into(), place.into(), row.text.as_str().into()];
        cost_cells(row.cost, profile.overview.totals).into_iter().chain(names).collect()
    };
    let names = [Heading::number("Instructions").optional(4), Heading::text("Source"), Heading::text("Text")];
    let grid = Grid {
        headings: cost_headings().into_iter().chain(names).collect(),
        rows: profile.sources.iter().take(top).map(cells).collect(),
    };
    [Block::Grid(grid)].into_iter().chain(left_out(profile.sources.len(), top)).collect()
}

pub fn waves(profile: &Profile, top: usize) -> Vec<Block> {
    let titles = ["SE", "CU", "SIMD", "Slot", "Start", "Duration", "Latency", "Stall", "Idle", "Hits"];
    // In a narrow terminal, the classes that stall least go first.
    let stall_of =
        |class: &InstructionClass| profile.overview.classes.get(class).map_or(0, |cost| cost.stall_cycles);
    let classes = Wave::zero().hits_by_class.into_keys().map(|class| {
        let costlier = InstructionClass::ALL.iter().filter(|other| stall_of(other) > stall_of(&class));
        Heading::number(class.as_str()).optional(1 + costlier.count() as u8)
    });
    let headings =
        titles.map(Heading::number).into_iter().chain(classes).chain([Heading::text("")]).collect();
    let cells = |wave: &Wave| {
        let place = [Some(wave.engine), wave.cu, Some(wave.simd), Some(wave.slot)]
            .map(|id| id.map(|id| id.to_string()).unwrap_or_default().into());
        let times =
            [wave.start_cycles, wave.duration_cycles].map(|cycles| count(cycles.max(0) as u64).into());
        let counts = [wave.latency_cycles, wave.stall_cycles, wave.idle_cycles, wave.hits];
        let by_class =
            wave.hits_by_class.values().zip(wave.stall_cycles_by_class.values()).map(|(&hits, &stall)| {
                if hits == 0 { Cell::default() } else { format!("{} / {}", count(hits), count(stall)).into() }
            });
        place
            .into_iter()
            .chain(times)
            .chain(counts.map(number))
            .chain(by_class)
            .chain([if wave.is_missing { "missing" } else { "" }.into()])
            .collect()
    };
    let grid = (!profile.waves.is_empty())
        .then(|| Block::Grid(Grid { headings, rows: profile.waves.iter().take(top).map(cells).collect() }));
    let legend = grid.is_some().then(|| Block::Line("Each class has its hits / its stalled cycles.".into()));
    grid.into_iter().chain(legend).chain(left_out(profile.waves.len(), top)).collect()
}
