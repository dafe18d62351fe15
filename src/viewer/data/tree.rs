//! Levels of detail. A list of spans or samples is cut into leaves that are exact. Each node above has a coarse picture
//! of all below it, which serves as long as its grain is finer than a pixel.

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use crate::viewer::files::Packer;

pub const LEAF_SIZE: usize = 4096;
const FAN_OUT: usize = 8;
/// A picture divides the time in which its items start into this many grains.
const GRAINS: i64 = 2048;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bounds {
    pub start: i64,
    pub last_start: i64,
    pub end: i64,
    pub first_row: u32,
    pub last_row: u32,
}

impl Bounds {
    pub fn joined(self, other: Bounds) -> Bounds {
        Bounds {
            start: self.start.min(other.start),
            last_start: self.last_start.max(other.last_start),
            end: self.end.max(other.end),
            first_row: self.first_row.min(other.first_row),
            last_row: self.last_row.max(other.last_row),
        }
    }
}

#[derive(Serialize)]
pub struct Node {
    /// The number of its first item, and how many it has.
    first: usize,
    count: usize,
    #[serde(flatten)]
    bounds: Bounds,
    /// 0 for a leaf.
    grain: i64,
    /// `None` where a picture would be too large to help.
    file: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node>,
}

pub trait Items: Sync {
    fn bounds(&self, item: usize) -> Bounds;

    /// With a grain of 0 it is exact, and never `None`.
    fn encode(&self, items: Range<usize>, grain: i64) -> Option<Vec<u8>>;
}

/// `range` is not empty. Files are named after `folder` and their items, which are numbered from `first`.
pub fn build(items: &impl Items, range: Range<usize>, first: usize, folder: &str, packer: &Packer) -> Node {
    let mut sizes = std::iter::successors(Some(LEAF_SIZE), |size| Some(size * FAN_OUT))
        .take_while(|&size| size < range.len());
    let children: Vec<Node> = match sizes.by_ref().last() {
        Some(size) => range
            .clone()
            .into_par_iter()
            .step_by(size)
            .map(|start| build(items, start..range.end.min(start + size), first, folder, packer))
            .collect(),
        None => Default::default(),
    };
    let (bounds, grain) = match children.iter().map(|child| child.bounds).reduce(Bounds::joined) {
        Some(bounds) => (bounds, bounds.last_start.saturating_sub(bounds.start) / GRAINS + 1),
        None => {
            (range.clone().map(|item| items.bounds(item)).fold(items.bounds(range.start), Bounds::joined), 0)
        }
    };
    let name = format!("{folder}/{}-{}", first + range.start, range.len());
    let file = items.encode(range.clone(), grain).map(|data| {
        packer.add(&name, &data);
        name
    });
    Node { first: first + range.start, count: range.len(), bounds, grain, file, children }
}
