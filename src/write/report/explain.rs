use std::collections::BTreeMap;

use serde::Serialize;

use crate::analysis::bound::Bound;
use crate::analysis::explain::{Explanation, Finding, SteadySteps, share};
use crate::units::{Unit, counted};
use crate::write::print::{Block, Report};

/// Unless more are asked for, findings are added while all fits so many lines.
const SCREEN_LINES: usize = 24;

impl Report for Explanation {
    type Row = Finding;

    fn document(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<'a> {
            bound: Bound,
            shares: &'a BTreeMap<Bound, f64>,
            straggler: Option<u32>,
            start_ns: i64,
            end_ns: i64,
            length_ns: i64,
            headline: &'a str,
            context: &'a [String],
            steps: &'a Option<SteadySteps>,
            next: &'a str,
            rows: &'a [Finding],
        }
        let Explanation { bound, straggler, start_ns, end_ns, length_ns, .. } = *self;
        let Explanation { shares, headline, context, steps, next, rows, .. } = self;
        Document {
            bound,
            shares,
            straggler,
            start_ns,
            end_ns,
            length_ns,
            headline,
            context,
            steps,
            next,
            rows,
        }
    }

    fn rows(&self) -> &[Finding] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> Finding {
        Finding::default()
    }

    fn unit(&self) -> Unit {
        self.unit
    }

    fn default_blocks(&self) -> Vec<Block> {
        // Each finding has an empty line before it, and so has the line on those that are left out.
        let fits = |&top: &usize| self.blocks(top).len() + top < SCREEN_LINES;
        self.blocks((1..=self.rows.len()).rev().find(fits).unwrap_or(1))
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        let mut blocks = vec![Block::Title(self.headline.clone())];
        blocks.extend(self.context.iter().cloned().map(Block::Line));
        for (number, finding) in (1..).zip(self.rows.iter().take(top)) {
            blocks.push(Block::Title(format!("{number}. {}", finding.message)));
            let lines =
                finding.evidence.iter().cloned().chain([finding.advice.clone(), gain_text(self, finding)]);
            blocks.extend(lines.filter(|line| !line.is_empty()).map(Block::Indented));
            blocks.push(Block::Command(finding.next.clone()));
        }
        if self.rows.is_empty() {
            blocks.push(Block::Title("No common fault stands out. This shows where the time goes:".into()));
            blocks.push(Block::Command(self.next.clone()));
        } else if let Some(rest) = self.rows.get(top..).filter(|rest| !rest.is_empty()) {
            let codes = Vec::from_iter(rest.iter().map(|finding| &*finding.code)).join(", ");
            let more = counted(rest.len() as u64, "more finding");
            blocks.push(Block::Title(format!("--top all shows {more}: {codes}.")));
        }
        blocks
    }
}

/// A range is shown only if its ends are a percent of the whole apart.
pub fn gain_text(explanation: &Explanation, finding: &Finding) -> String {
    let (Some(gain), Some(low), Some(high)) = (finding.gain_ns, finding.gain_low_ns, finding.gain_high_ns)
    else {
        return String::new();
    };
    let unit = explanation.unit;
    let percent = explanation.length_ns / 100;
    let amount = |time: i64| format!("{} ({})", unit.time(time), share(time, explanation.length_ns));
    let figure = if high - low <= percent {
        amount(gain)
    } else if low > percent || high - gain > percent {
        format!("{}, or anything from {} to {},", amount(gain), unit.time(low), unit.time(high))
    } else {
        format!("up to {}", amount(gain))
    };
    format!("Gain: {figure} {}.", finding.assumption)
}
