//! The tree of a model's modules, or else of the ranges that the user nested.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Sides, for_each_part};
use crate::Result;
use crate::analysis::Total;
use crate::analysis::origins::{Origins, UNLAUNCHED, gpu_work};
use crate::link::State;
use crate::meaning::{Code, title};
use crate::state::{Kind, Part, Role, SpanId};
use crate::units::Unit;

const OUTSIDE: &str = "(outside)";

/// Recursion that goes deeper shares one row, since the text of all paths would grow with its square.
const DEEPEST: u32 = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Modules {
    pub unit: Unit,
    pub gpu_ns: Total,
    /// Each before those inside it, and the largest first.
    pub rows: Vec<Module>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Module {
    /// The names of those around it and its own, joined by slashes.
    pub name: String,
    pub module: String,
    pub depth: u32,
    /// These three are of its calls in the forward direction, on the host.
    pub count: u64,
    pub inclusive_ns: Total,
    pub exclusive_ns: Total,
    /// The device work that it launched, with those inside it and with its backward pass.
    pub gpu_ns: Total,
    /// As much of that as no module inside it launched, and as much as the backward pass did.
    pub gpu_exclusive_ns: Total,
    pub gpu_backward_ns: Total,
}

#[derive(Default)]
pub(in crate::analysis) struct Tree {
    /// A parent comes before its children.
    rows: Vec<(Module, Option<usize>)>,
    children: FxHashMap<(Option<usize>, String), usize>,
    /// The first row of each name.
    firsts: FxHashMap<String, usize>,
    is_shown: Vec<bool>,
}

pub fn by_module(state: &State) -> Result<Modules> {
    let mut tree = Tree::default();
    for_each_part(state, |part, sides| tree.add(part, sides, state, |_, _| {}))?;
    let gpu_ns = tree.rows.iter().map(|(row, _)| row.gpu_exclusive_ns).sum();
    Ok(Modules { unit: state.unit(), gpu_ns, rows: tree.into_rows() })
}

impl Tree {
    fn child(&mut self, parent: Option<usize>, name: &str, is_shown: bool) -> usize {
        let parent =
            parent.and_then(|row| if self.rows[row].0.depth < DEEPEST { parent } else { self.rows[row].1 });
        let row = *self.children.entry((parent, name.into())).or_insert(self.rows.len());
        if row == self.rows.len() {
            let above = parent.map(|parent| &self.rows[parent].0);
            let module = Module {
                name: above.map_or(name.into(), |above| format!("{}/{name}", above.name)),
                module: name.into(),
                depth: above.map_or(0, |above| above.depth + 1),
                ..Module::default()
            };
            self.rows.push((module, parent));
            self.is_shown.push(is_shown);
            self.firsts.entry(name.into()).or_insert(row);
        }
        row
    }

    /// The selected device work of a part that was loaded without the window, each with its row.
    pub fn place_work(&mut self, part: &Part, state: &State) -> Vec<(SpanId, usize)> {
        let mut placed = Vec::new();
        self.add(part, Sides { host: false, device: true }, state, |work, row| placed.push((work, row)));
        placed.retain(|&(_, row)| self.is_shown[row]);
        placed
    }

    /// The name of a row, and those of the rows around it.
    pub fn names(&self, row: usize) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(row), |&row| self.rows[row].1).map(|row| &*self.rows[row].0.name)
    }

    fn add(&mut self, part: &Part, sides: Sides, state: &State, mut visit: impl FnMut(SpanId, usize)) {
        let origins = Origins::of(part);
        let has_modules = origins.has_code(|code| matches!(code, Code::Module(_)));
        let name_of = |span: SpanId| match origins.code(span) {
            Code::Module(name) => Some(name.into()),
            Code::Range if !has_modules && part.role_of(span) != Role::Step => {
                Some(title(part.name_of(span), part.string(part.label_of(span).domain), Some(Kind::Range)))
            }
            _ => None,
        };
        let places = origins.inherit_from_forward(None, |span, above, is_backward| {
            let Some(name) = name_of(span) else { return above };
            // A module that is run again for a checkpoint keeps its place.
            if let Some(&first) = self.firsts.get(&name).filter(|_| is_backward && has_modules) {
                return Some(first);
            }
            let row = self.child(above, &name, part.is_shown(span));
            if sides.host {
                self.add_call(row, part.spans.duration(span).into(), is_backward);
            }
            Some(row)
        });
        let time_of = state.time_selected(part);
        for work in gpu_work(part).filter(|_| sides.device) {
            let Some(time) = time_of(work).map(Total::from) else { continue };
            let (place, is_backward) = places[work];
            let elsewhere = if origins.caller(work).is_some() { OUTSIDE } else { UNLAUNCHED };
            let row =
                place.unwrap_or_else(|| self.child(None, elsewhere, state.selection().pattern.is_none()));
            visit(work, row);
            let row = &mut self.rows[row].0;
            row.gpu_ns += time;
            row.gpu_exclusive_ns += time;
            row.gpu_backward_ns += if is_backward { time } else { 0 };
        }
    }

    fn add_call(&mut self, row: usize, time: Total, is_backward: bool) {
        let (own, parent) = &mut self.rows[row];
        own.count += 1;
        own.inclusive_ns += time;
        own.exclusive_ns += time;
        if let Some(parent) = parent.filter(|_| !is_backward) {
            self.rows[parent].0.exclusive_ns -= time;
        }
    }

    fn into_rows(mut self) -> Vec<Module> {
        let mut children = vec![Vec::new(); self.rows.len()];
        let mut pending = Vec::new();
        for row in (0..self.rows.len()).rev() {
            let (Module { gpu_ns, gpu_backward_ns, .. }, parent) = self.rows[row];
            match parent {
                None => pending.push(row),
                Some(parent) => {
                    self.rows[parent].0.gpu_ns += gpu_ns;
                    self.rows[parent].0.gpu_backward_ns += gpu_backward_ns;
                    children[parent].push(row);
                }
            }
        }
        // Lightest first, since they come off a stack.
        for siblings in children.iter_mut().chain([&mut pending]) {
            siblings
                .sort_by_key(|&row| (self.rows[row].0.gpu_ns, self.rows[row].0.inclusive_ns, Reverse(row)));
        }
        let mut rows = Vec::new();
        while let Some(position) = pending.pop() {
            let row = std::mem::take(&mut self.rows[position].0);
            if self.is_shown[position] && (row.count > 0 || row.gpu_ns > 0) {
                rows.push(Module { exclusive_ns: row.exclusive_ns.max(0), ..row });
            }
            pending.extend(&children[position]);
        }
        rows
    }
}
