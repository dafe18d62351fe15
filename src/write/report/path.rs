use serde::{Serialize, Serializer};

use crate::analysis::path::{CriticalPath, Detail, Line, Origin, Prediction, Reason, Row, Step, WhatIf};
use crate::link::ClockOffset;
use crate::meaning::{frames_of, title};
use crate::state::Kind;
use crate::units::{Unit, count, counted, percent};
use crate::write::print::{Block, Cell, Format, Grid, Heading, Options, Report, Tone, bar, left_out};

const USUAL_TOP: usize = 15;

/// As much of the steps as a report with these options shows.
pub fn path_detail(options: &Options) -> Detail {
    match options.format {
        Format::Text | Format::Markdown => Detail::Lines(most_lines(options.top)),
        Format::Csv => Detail::Totals,
        Format::Json => Detail::Steps,
    }
}

/// For a path that is [rendered](crate::write::Rendered) in every form.
pub fn full_path_detail(top: Option<usize>) -> Detail {
    Detail::StepsAndLines(most_lines(top))
}

fn most_lines(top: Option<usize>) -> usize {
    top.unwrap_or(USUAL_TOP).saturating_mul(2)
}

#[derive(Serialize)]
struct Document<'a> {
    start_ns: i64,
    end_ns: i64,
    unrecorded_ns: i64,
    #[serde(flatten)]
    prediction: Option<Prediction>,
    what_if: &'a [WhatIf],
    reasons: &'a std::collections::BTreeMap<Reason, i64>,
    clock_offsets: &'a [ClockOffset],
    rows: &'a [Row],
    steps: Steps<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_paths: Vec<Document<'a>>,
}

impl<'a> Document<'a> {
    fn of(path: &'a CriticalPath) -> Self {
        Document {
            start_ns: path.start_ns,
            end_ns: path.end_ns,
            unrecorded_ns: path.unrecorded_ns,
            prediction: path.prediction,
            what_if: &path.what_ifs,
            reasons: &path.reasons,
            clock_offsets: &path.clock_offsets,
            rows: &path.rows,
            steps: Steps(path),
            subject: path.subject.as_deref(),
            other_paths: path.others.iter().map(Document::of).collect(),
        }
    }
}

/// There may be millions, so they are spelled out one at a time.
struct Steps<'a>(&'a CriticalPath);

#[derive(Serialize)]
struct SpelledStep<'a> {
    start_ns: i64,
    end_ns: i64,
    name: &'a str,
    kind: &'a str,
    rank: u32,
    track: &'a str,
    reason: Reason,
    inferred: bool,
    /// For a step in which no span ran: the span that was held up.
    held_up: Option<&'a str>,
    /// These three are there if a task runtime recorded them.
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provenance: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    backtrace: Option<&'a str>,
}

impl Serialize for Steps<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            self.0.steps.iter().enumerate().map(|(position, step)| spell(self.0, step, position)),
        )
    }
}

fn spell<'a>(path: &'a CriticalPath, step: &Step, position: usize) -> SpelledStep<'a> {
    let Origin { operation, provenance, backtrace } = path.origins.get(position).copied().unwrap_or_default();
    let [provenance, backtrace] =
        [provenance, backtrace].map(|text| Some(path.origin_texts.get(text? as usize)?.as_str()));
    let name = &path.names[step.name()];
    let track = path.track_of(step);
    SpelledStep {
        start_ns: step.start_ns,
        end_ns: step.end_ns,
        name: &name.name,
        kind: name.kind_name(),
        rank: track.map_or(0, |track| track.rank),
        track: track.map_or("", |track| &track.name),
        reason: step.reason,
        inferred: step.is_inferred,
        held_up: (step.is_gap && track.is_some()).then(|| &*path.names[step.span_name].name),
        operation,
        provenance,
        backtrace,
    }
}

fn row_title(row: &Row) -> String {
    title(&row.name, &row.domain, row.kind)
}

impl Report for CriticalPath {
    type Row = Row;

    fn document(&self) -> impl Serialize {
        Document::of(self)
    }

    fn rows(&self) -> &[Row] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> Row {
        Row::default()
    }

    fn unit(&self) -> Unit {
        self.unit
    }

    fn default_blocks(&self) -> Vec<Block> {
        self.blocks(USUAL_TOP)
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        if self.totals.count == 0 {
            return vec![Block::Line("There is no work here for a path to go through.".into())];
        }
        let subject = self.subject.iter().map(|subject| Block::Title(format!("Following {subject}")));
        let mut blocks: Vec<Block> = subject.chain(head(self).into_iter().map(Block::Line)).collect();
        blocks.push(Block::Grid(names_grid(self, top)));
        blocks.extend(left_out(self.rows.len(), top));
        blocks.extend(shared_limit(self).map(Block::Line));
        blocks.push(Block::Grid(steps_grid(self)));
        if self.totals.has_inferred {
            blocks.push(Block::Line(
                "~ marks steps that were reached over a dependency that is inferred, not recorded.".into(),
            ));
        }
        blocks.extend(longest_wait(self));
        blocks.extend(self.others.iter().flat_map(|other| other.blocks(top)));
        blocks
    }
}

fn head(path: &CriticalPath) -> Vec<String> {
    let length = path.recorded_ns();
    let from = path.unit.time(path.start_ns);
    let to = path.unit.time(path.end_ns);
    let steps = counted(path.totals.count, "step");
    let mut reasons: Vec<_> =
        path.reasons.iter().filter(|(reason, time)| **time > 0 || **reason == Reason::Unexplained).collect();
    reasons.sort_by_key(|(_, time)| std::cmp::Reverse(**time));
    let shares: Vec<String> = reasons
        .iter()
        .map(|(reason, time)| format!("{reason} {}", percent((**time).into(), length.into())))
        .collect();
    let mut lines = vec![
        format!("Critical path: {} in {steps}, from {from} to {to}", path.unit.time(length)),
        format!("By reason: {}", shares.join(", ")),
    ];
    if path.unrecorded_ns > 0 {
        lines.push(format!(
            "Left out: {} between the files, in which nothing was recorded",
            path.unit.time(path.unrecorded_ns)
        ));
    }
    lines.extend(time_by_rank(path));
    lines.extend(work_by_place(path));
    if let Some(prediction) = path.prediction {
        let Prediction { predicted_ns, predicted_low_ns, predicted_high_ns } = prediction;
        let [predicted, low, high] =
            [predicted_ns, predicted_low_ns, predicted_high_ns].map(|time| time - path.unrecorded_ns);
        let asked: Vec<String> =
            path.what_ifs.iter().map(|what_if| format!("{} x{}", what_if.name, what_if.factor)).collect();
        let delta = i128::from(predicted) - i128::from(length);
        lines.push(format!(
            "What if {}: {} predicted ({}, {}{})",
            asked.join(", "),
            path.unit.time(predicted),
            path.unit.change(delta),
            if delta > 0 { "+" } else { "" },
            percent(delta, length.into())
        ));
        if path.unit.time(low) != path.unit.time(high) {
            lines.push(format!(
                "It may be anywhere from {} to {}, since some waits have no known cause.",
                path.unit.time(low),
                path.unit.time(high)
            ));
        }
    }
    if let Some(largest) = path.clock_offsets.iter().max_by_key(|offset| offset.offset_ns.unsigned_abs()) {
        let extent = if path.clock_offsets.len() > 1 {
            format!(", the most of {} ranks", path.clock_offsets.len())
        } else {
            String::new()
        };
        let ClockOffset { rank, offset_ns, basis, matches } = largest;
        lines.push(format!(
            "Clock offset: {} on rank {rank}{extent}, estimated from {matches} {basis}",
            path.unit.change(*offset_ns)
        ));
    }
    lines
}

/// The ranks that have most of the path, if it has several.
fn time_by_rank(path: &CriticalPath) -> Option<String> {
    const MOST_SHOWN: usize = 4;
    let mut times = Vec::from_iter(path.totals.by_rank.clone());
    times.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    let share =
        |&(rank, time): &(u32, i64)| format!("{} on {rank}", percent(time.into(), path.recorded_ns().into()));
    let shares = Vec::from_iter(times.iter().take(MOST_SHOWN).map(share));
    (times.len() > 1).then(|| format!("By rank: {}", shares.join(", ")))
}

/// Whether the device or the host bounds a run that has both.
fn work_by_place(path: &CriticalPath) -> Option<String> {
    let is_device = |row: &Row| row.kind.is_some_and(Kind::is_device_work);
    let has_kernels = path.names.iter().any(|row| is_device(row) && row.kind != Some(Kind::Copy));
    let [device, host] = [path.totals.on_device_ns, path.totals.on_host_ns]
        .map(|time| percent(time.into(), path.recorded_ns().into()));
    has_kernels.then(|| format!("Work: {device} on the GPU, {host} on the host"))
}

/// Equal gains look like a fault unless they are explained.
fn shared_limit(path: &CriticalPath) -> Option<String> {
    let most = path.rows.iter().filter_map(|row| row.gain_ns).max()?;
    let limited = path.rows.iter().filter(|row| row.gain_ns == Some(most) && row.on_path_ns > most);
    (limited.count() > 1).then(|| {
        format!(
            "Gains stop at {}: other work, not known to depend on these, would end last.",
            path.unit.time(most)
        )
    })
}

/// The backtrace of the longest line that is part of a wait.
fn longest_wait(path: &CriticalPath) -> Vec<Block> {
    const MOST_FRAMES: usize = 8;
    let lines = path
        .lines
        .iter()
        .enumerate()
        .map(|(position, line)| (line, spell(path, &line.longest, path.steps.len() + position)));
    let waits = lines
        .filter(|(line, _)| line.longest.is_gap)
        .filter_map(|(line, step)| Some((line, step.backtrace?, step)));
    let Some((line, backtrace, step)) = waits.max_by_key(|(line, ..)| line.time_ns) else {
        return Vec::new();
    };
    let name = title(step.held_up.unwrap_or(step.name), "", None);
    let heading =
        format!("Where {name} waited, at {}; JSON has every backtrace whole", path.unit.time(line.start_ns));
    let frames = frames_of(backtrace).take(MOST_FRAMES).map(Block::Indented);
    [Block::Title(heading)].into_iter().chain(frames).collect()
}

fn names_grid(path: &CriticalPath, top: usize) -> Grid {
    let length = path.recorded_ns();
    let headings = vec![
        Heading::number("On path"),
        Heading::number("Share"),
        Heading::text("").optional(3),
        Heading::number("Total").optional(1),
        Heading::number("Gain if free"),
        Heading::text("Kind").optional(2),
        Heading::text("Name"),
    ];
    let cells = |row: &Row| {
        vec![
            path.unit.time(row.on_path_ns).into(),
            percent(row.on_path_ns.into(), length.into()).into(),
            bar(row.on_path_ns as f64 / length as f64),
            row.total_ns.map(|time| path.unit.time(time)).unwrap_or_default().into(),
            row.gain_ns.map(|time| path.unit.time(time)).unwrap_or_default().into(),
            Cell::toned(if row.total_ns.is_some() { row.kind_name() } else { "" }, Tone::Faint),
            row_title(row).into(),
        ]
    };
    Grid { headings, rows: path.rows.iter().take(top).map(cells).collect() }
}

fn steps_grid(path: &CriticalPath) -> Grid {
    let lines = &path.lines;
    let has_repeats = lines.iter().any(|line| line.repeats > 1);
    let headings = vec![
        Heading::number(if has_repeats { "First at" } else { "Start" }),
        Heading::number(if has_repeats { "In all" } else { "Time" }),
        Heading::number("Repeats"),
        Heading::number("Rank"),
        Heading::text("Reason").optional(1),
        Heading::text("Track").optional(2),
        Heading::number("Op").optional(3),
        Heading::text("Provenance").optional(2),
        Heading::text("Step"),
    ];
    let cells = |(position, line): (usize, Line)| {
        let step = spell(path, &line.longest, path.steps.len() + position);
        let name = row_title(&path.names[line.longest.name()]);
        let what = match (line.steps_each, step.held_up) {
            (2.., _) => format!("{} short steps, led by {name}", count(line.steps_each as u64)),
            (_, Some(held_up)) => format!("{name} before {}", title(held_up, "", None)),
            _ => name,
        };
        let repeats = match line.place_in_cycle {
            _ if line.repeats == 1 => String::new(),
            (0, 1) => format!("{} x", line.repeats),
            (0, _) => format!("{} x ┐", line.repeats),
            (place, length) => if place + 1 == length { "┘" } else { "│" }.into(),
        };
        let rank = match (path.has_several_ranks, line.has_several_ranks) {
            (false, _) => String::new(),
            (true, false) => step.rank.to_string(),
            (true, true) => "mixed".into(),
        };
        vec![
            path.unit.time(line.start_ns).into(),
            path.unit.time(line.time_ns).into(),
            repeats.into(),
            rank.into(),
            format!(
                "{}{}",
                if line.is_mixed { "mixed" } else { step.reason.as_str() },
                if line.is_inferred { " ~" } else { "" }
            )
            .into(),
            Cell::toned(step.track, Tone::Faint),
            step.operation.map(|id| id.to_string()).unwrap_or_default().into(),
            step.provenance.unwrap_or_default().into(),
            what.into(),
        ]
    };
    Grid { headings, rows: lines.iter().copied().enumerate().map(cells).collect() }
}
