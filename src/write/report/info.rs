use serde::Serialize;

use crate::analysis::info::{Info, ProcessInfo};
use crate::link::CommunicatorUse;
use crate::units::counted;
use crate::units::{Unit, count, date};
use crate::write::print::{Block, Grid, Heading, Report, left_out};

impl Report for Info {
    type Row = ProcessInfo;

    fn document(&self) -> impl Serialize {
        self
    }

    fn rows(&self) -> &[ProcessInfo] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> ProcessInfo {
        ProcessInfo::default()
    }

    fn unit(&self) -> Unit {
        self.unit
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        let distinct = |of: fn(&ProcessInfo) -> &str| {
            let values =
                self.rows.iter().flat_map(|row| of(row).split("; ")).filter(|value| !value.is_empty());
            Vec::from_iter(values.collect::<std::collections::BTreeSet<_>>()).join(", ")
        };
        let kinds: Vec<String> =
            self.spans_by_kind.iter().map(|(kind, &spans)| format!("{} {kind}", count(spans))).collect();
        let facts = [
            ("Format", distinct(|row| &row.format)),
            ("Started", self.wall_clock_origin_ns.map(date).unwrap_or_default()),
            ("Duration", self.unit.time(self.duration_ns)),
            ("Spans", if kinds.is_empty() { "none".into() } else { kinds.join(", ") }),
            ("Devices", distinct(|row| &row.devices)),
            ("Matched", matched(&self.communicators)),
        ];
        let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
        let mut blocks: Vec<Block> =
            facts.map(|(name, value)| Block::Line(format!("{:<10}{value}", format!("{name}:")))).collect();

        let headings = vec![
            Heading::number("Rank"),
            Heading::number("Starts at").optional(1),
            Heading::number("Tracks"),
            Heading::number("Spans"),
            Heading::number("Edges").optional(3),
            Heading::number("Instants").optional(4),
            Heading::number("Samples").optional(4),
            Heading::number("Pid").optional(2),
            Heading::text("Host").optional(2),
            Heading::text("Process").optional(2),
            Heading::text("File"),
        ];
        let cells = |row: &ProcessInfo| {
            let counts = [row.tracks, row.spans, row.edges, row.instants, row.counter_samples].map(count);
            let pid = row.pid.map(|pid| pid.to_string()).unwrap_or_default();
            let names = [pid, row.host.clone().unwrap_or_default(), row.name.clone(), row.file.clone()];
            [row.rank.to_string(), self.unit.time(row.start_ns)]
                .into_iter()
                .chain(counts)
                .chain(names)
                .map(Into::into)
                .collect()
        };
        if !self.rows.is_empty() {
            blocks
                .push(Block::Grid(Grid { headings, rows: self.rows.iter().take(top).map(cells).collect() }));
        }
        blocks.extend(left_out(self.rows.len(), top));
        blocks
    }
}

fn matched(communicators: &[CommunicatorUse]) -> String {
    if communicators.is_empty() {
        return String::new();
    }
    let messages = communicators.iter().map(|group| group.messages).sum();
    let collectives = communicators.iter().flat_map(|group| group.collectives.values()).sum();
    format!(
        "{} and {}, in {} of ranks",
        counted(messages, "message"),
        counted(collectives, "collective"),
        counted(communicators.len() as u64, "group")
    )
}
