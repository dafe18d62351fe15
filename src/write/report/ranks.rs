use serde::Serialize;

use crate::analysis::Total;
use crate::analysis::ranks::straggler::{Basis, Straggler};
use crate::analysis::ranks::{NameSpread, Rank, Ranks};
use crate::meaning::title;
use crate::units::{Unit, count, counted};
use crate::write::print::{Block, Cell, Grid, Heading, Report, Tone, bar, left_out};

/// What the links lack is told among the notes.
#[derive(Serialize)]
struct Document<'a> {
    unit: Unit,
    duration_ns: i64,
    straggler: Option<Straggler>,
    names: &'a [NameSpread],
    rows: &'a [Rank],
    helpers: &'a [u32],
}

impl Report for Ranks {
    type Row = Rank;

    fn document(&self) -> impl Serialize {
        let Ranks { unit, duration_ns, straggler, names, rows, helpers, gaps: _ } = self;
        Document { unit: *unit, duration_ns: *duration_ns, straggler: *straggler, names, rows, helpers }
    }

    fn rows(&self) -> &[Rank] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> Rank {
        Rank::default()
    }

    fn unit(&self) -> Unit {
        self.unit
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        if self.rows.is_empty() {
            return vec![Block::Line("No ranges or other spans to summarize.".into())];
        }
        let finding = match self.straggler {
            Some(Straggler { rank, basis: Basis::Work, margin_ns }) => format!(
                "The straggler is rank {rank}: it ends last, and has {} more work than the median of the others.",
                self.unit.time(margin_ns)
            ),
            Some(Straggler { rank, margin_ns, .. }) => format!(
                "The straggler is rank {rank}: the others wait {} for it on average.",
                self.unit.time(margin_ns)
            ),
            None => "No rank stands out.".into(),
        };
        let head = Block::Line(format!("{}. {finding}", counted(self.rows.len() as u64, "rank")));
        let mut blocks = vec![head, Block::Grid(ranks_grid(self, top))];
        blocks.extend(left_out(self.rows.len(), top));
        if !self.helpers.is_empty() {
            let numbers = Vec::from_iter(self.helpers.iter().map(u32::to_string)).join(",");
            blocks.push(Block::Line(format!(
                "Other processes are no ranks of the job; --rank {numbers} shows them."
            )));
        }
        if !self.names.is_empty() {
            blocks.extend([
                Block::Title("Exclusive time that differs most between ranks".into()),
                Block::Grid(names_grid(self, top.min(12))),
            ]);
        }
        blocks
    }
}

fn ranks_grid(ranks: &Ranks, top: usize) -> Grid {
    let most_work = ranks.rows.iter().map(|row| row.work_ns).fold(1, Total::max);
    let time = |time: Total| if time == 0 { Cell::default() } else { ranks.unit.time(time).into() };
    let cells = |row: &Rank| {
        vec![
            row.rank.to_string().into(),
            ranks.unit.time(row.start_ns).into(),
            ranks.unit.time(row.end_ns).into(),
            count(row.count).into(),
            time(row.collective_ns),
            time(row.waiting_ns.into()),
            time(row.waited_for_ns.into()),
            time(row.gpu_busy_ns),
            time(row.work_ns),
            bar(row.work_ns as f64 / most_work as f64),
            Cell::toned(if row.is_straggler { "straggler" } else { "" }, Tone::Worse),
        ]
    };
    let headings = vec![
        Heading::number("Rank"),
        Heading::number("Start").optional(1),
        Heading::number("End"),
        Heading::number("Spans").optional(2),
        Heading::number("Collectives"),
        Heading::number("Waits").optional(1),
        Heading::number("Waited for"),
        Heading::number("GPU busy"),
        Heading::number("Work"),
        Heading::text("").optional(3),
        Heading::text(""),
    ];
    Grid { headings, rows: ranks.rows.iter().take(top).map(cells).collect() }
}

fn names_grid(ranks: &Ranks, top: usize) -> Grid {
    let cells = |row: &NameSpread| {
        let times = [row.min_ns, row.median_ns, row.max_ns].map(|time| ranks.unit.time(time).into());
        let rest = [
            row.max_rank.to_string().into(),
            Cell::toned(row.kind.as_str(), Tone::Faint),
            title(&row.name, &row.domain, Some(row.kind)).into(),
        ];
        times.into_iter().chain(rest).collect()
    };
    let numbers = ["Min", "Median", "Max", "On rank"].map(Heading::number);
    let headings =
        numbers.into_iter().chain([Heading::text("Kind").optional(1), Heading::text("Name")]).collect();
    Grid { headings, rows: ranks.names.iter().take(top).map(cells).collect() }
}
