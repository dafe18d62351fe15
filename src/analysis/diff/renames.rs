//! Names that went, paired with similar ones that came.

use rustc_hash::FxHashMap;

use super::result::{Rename, Row, Status};
use crate::analysis::stack::Stack;

/// Of the letter pairs in two names, the share that they have in common.
const LEAST_SIMILARITY: f64 = 0.6;
/// Names whose numbers of calls differ by more than this factor do other things.
const MOST_COUNT_RATIO: f64 = 10.0;
/// Only this many of the largest rows of each sort are paired, since every pair is tried.
const MOST_CANDIDATES: usize = 40;

/// `rows` come most important first.
pub fn likely(rows: &[Row]) -> Vec<Rename> {
    let candidates = |status| rows.iter().filter(move |row| row.status == status).take(MOST_CANDIDATES);
    let counts = |from: &Row, to: &Row| [from.ends()[0].count, to.ends()[1].count];
    let may_be_one = |(from, to): &(&Row, &Row)| {
        let [before, after] = counts(from, to);
        from.key.kind.is_some()
            && from.key.kind == to.key.kind
            && from.key.name != to.key.name
            && before.max(after) <= MOST_COUNT_RATIO * before.min(after)
    };
    let pairs =
        candidates(Status::Removed).flat_map(|from| candidates(Status::Added).map(move |to| (from, to)));
    let mut pairs: Vec<(f64, &str, &str)> = pairs
        .filter(may_be_one)
        .map(|(from, to)| (similarity(&from.key.name, &to.key.name), &*from.key.name, &*to.key.name))
        .filter(|&(similarity, ..)| similarity >= LEAST_SIMILARITY)
        .collect();
    pairs.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));
    let mut renames: Vec<Rename> = Vec::new();
    for (similarity, from, to) in pairs {
        if renames.iter().all(|known| known.from != from && known.to != to) {
            renames.push(Rename { from: from.into(), to: to.into(), similarity });
        }
    }
    renames
}

/// The places of each removed row and of the added one that `renames` turn it into, callers included.
pub fn pairs(rows: &[Row], renames: &[Rename]) -> Vec<[usize; 2]> {
    let renamed = |name: &str| {
        renames.iter().find(|rename| rename.from == name).map_or(name, |rename| &rename.to).to_owned()
    };
    let of =
        |status| rows.iter().enumerate().filter(move |(_, row)| row.status == status && !renames.is_empty());
    let mut added: FxHashMap<_, usize> = of(Status::Added)
        .rev()
        .map(|(place, Row { key, .. })| ((key.name.clone(), key.kind, key.stack.clone()), place))
        .collect();
    let pair = |(place, Row { key, .. }): (usize, &Row)| {
        let stack = key.stack.as_ref().map(|stack| {
            Stack::new(None, Vec::from_iter(stack.to_string().split(';').map(renamed)).join(";"))
        });
        let new = Some((renamed(&key.name), key.kind, stack))
            .filter(|(name, _, stack)| *name != key.name || *stack != key.stack)?;
        Some([place, added.remove(&new)?])
    };
    of(Status::Removed).filter_map(pair).collect()
}

/// A namespace that two names share does not make them alike.
fn similarity(a: &str, b: &str) -> f64 {
    let shared =
        a.split_inclusive("::").zip(b.split_inclusive("::")).take_while(|(a, b)| a == b && !a.contains('<'));
    let start: usize = shared.map(|(namespace, _)| namespace.len()).sum();
    strsim::sorensen_dice(&a[start..].to_lowercase(), &b[start..].to_lowercase())
}
