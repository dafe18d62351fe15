//! The call tree of a summary, as folded stacks and as a flame graph.

mod svg;

use std::cmp::Reverse;
use std::io::Write;

use rustc_hash::FxHashMap;

use super::print::for_terminal;
use crate::Result;
use crate::analysis::Total;
use crate::analysis::stack::Digest;
use crate::analysis::summary::Summary;
use crate::state::Kind;
use crate::units::Unit;

/// Rows whose names and callers' names are the same are one frame.
#[derive(Default)]
struct Frame<'a> {
    name: &'a str,
    caller: usize,
    callees: Vec<usize>,
    /// `None` for a frame that has no row of its own.
    kind: Option<Kind>,
    count: u64,
    own: Total,
    /// Its own time and that of all below it.
    total: Total,
}

/// A frame where it is drawn.
struct Placed<'a> {
    frame: &'a Frame<'a>,
    depth: usize,
    start: Total,
}

pub struct Flames<'a> {
    unit: Unit,
    /// Callers come before their callees, and the first frame holds all.
    frames: Vec<Frame<'a>>,
}

impl<'a> Flames<'a> {
    /// `summary` is by stack.
    pub fn of(summary: &'a Summary) -> Self {
        let mut frames = vec![Frame { name: "all", ..Frame::default() }];
        let mut by_name = FxHashMap::default();
        let mut by_stack = FxHashMap::<Digest, usize>::default();
        for row in &summary.rows {
            let mut callee = |caller: usize, name: &'a str| {
                *by_name.entry((caller, name)).or_insert_with(|| {
                    frames.push(Frame { name, caller, ..Frame::default() });
                    frames.len() - 1
                })
            };
            // Names may hold semicolons, so only the callers that are hidden, and have no row, are split at them.
            let split = row
                .stack
                .as_ref()
                .map(|stack| stack.split_at_caller(&row.name, |caller| by_stack.contains_key(&caller)));
            let (shown, hidden) = split.unwrap_or_default();
            let caller = hidden.into_iter().fold(shown.map_or(0, |shown| by_stack[&shown]), &mut callee);
            let number = callee(caller, &row.name);
            by_stack.extend(row.stack.as_ref().map(|stack| (stack.digest(), number)));
            let frame = &mut frames[number];
            frame.kind.get_or_insert(row.kind);
            frame.count += row.count;
            frame.own += row.exclusive_ns;
        }
        for number in (0..frames.len()).rev() {
            let mut callees = std::mem::take(&mut frames[number].callees);
            callees.sort_by_key(|&callee| (Reverse(frames[callee].total), frames[callee].name));
            let total =
                frames[number].own + callees.iter().map(|&callee| frames[callee].total).sum::<Total>();
            frames[number].callees = callees;
            frames[number].total = total;
            if number > 0 && total > 0 {
                let caller = frames[number].caller;
                frames[caller].callees.push(number);
            }
        }
        Flames { unit: summary.unit, frames }
    }

    /// The frames that took any time, each followed by all below it, widest first.
    fn placed(&self) -> impl Iterator<Item = Placed<'_>> {
        let mut pending = vec![Placed { frame: &self.frames[0], depth: 0, start: 0 }];
        std::iter::from_fn(move || {
            let placed = pending.pop()?;
            let mut start = placed.start + placed.frame.total - placed.frame.own;
            for frame in placed.frame.callees.iter().rev().map(|&callee| &self.frames[callee]) {
                start -= frame.total;
                pending.push(Placed { frame, depth: placed.depth + 1, start });
            }
            Some(placed)
        })
    }

    /// A line for each stack: names joined by semicolons, a space, and its exclusive time.
    pub fn write_folded(&self, out: &mut dyn Write) -> Result<()> {
        let mut names = Vec::new();
        for Placed { frame, depth, .. } in self.placed().skip(1) {
            names.truncate(depth - 1);
            names.push(frame.title().replace(';', ":"));
            if frame.own > 0 {
                writeln!(out, "{} {}", names.join(";"), frame.own)?;
            }
        }
        Ok(())
    }
}

impl Frame<'_> {
    fn title(&self) -> std::borrow::Cow<'_, str> {
        for_terminal(if self.name.is_empty() { super::NO_NAME } else { self.name })
    }
}
