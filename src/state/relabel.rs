//! Applies the parts of a selection that concern names: renames, and which rows are hidden.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::kinds::{Kind, Visibility};
use super::part::Part;
use super::select::{NamePattern, Selection};
use super::strings::Interner;
use super::tables::Labels;

impl Selection {
    pub fn shown_name<'a>(&self, folded: &'a str, raw: &'a str) -> Cow<'a, str> {
        let name = Cow::Borrowed(if self.raw_names { raw } else { folded });
        self.renames.iter().fold(name, |name, rule| {
            match rule.pattern.replace_all(&name, &rule.replacement) {
                Cow::Owned(renamed) => Cow::Owned(renamed),
                Cow::Borrowed(_) => name,
            }
        })
    }
}

/// Replaces placeholders by the names that other parts know.
pub fn fill_in_names(part: &mut Part, known: &FxHashMap<String, String>) {
    let strings = || part.strings.ids().map(|id| part.string(id));
    if !known.is_empty() && strings().any(|string| known.contains_key(string)) {
        let named = strings().map(|string| known.get(string).map_or(string, String::as_str));
        (part.strings, part.text) = Interner::continuing(named).finish();
    }
}

/// `is_meant` is asked whether a pattern's text, taken as it is, stands for a name with its domain and kind.
pub fn relabel(part: &mut Part, selection: &Selection, is_meant: impl Fn(&str, &str, Kind, &str) -> bool) {
    if !selection.changes_labels() {
        return;
    }
    // A rule such as `a=ab` must not be applied to its own results.
    let mut selection = selection.clone();
    selection.renames.retain(|rename| !part.header.saved_rules.contains(&rename.as_rule()));
    let mut strings = Interner::continuing(part.strings.ids().map(|id| part.string(id)));
    let mut labels: Vec<_> = part.labels.rows().collect();
    for label in &mut labels {
        let name = selection.shown_name(part.string(label.name), part.string(label.raw_name));
        let kind_is_chosen = selection.kinds.is_empty() || selection.kinds.contains(&label.kind);
        let is_match = |pattern: &NamePattern| {
            pattern.is_match(&name)
                || is_meant(&name, part.string(label.domain), label.kind, pattern.as_str())
        };
        if !kind_is_chosen || !selection.pattern.as_ref().is_none_or(is_match) {
            label.visibility = Visibility::Hidden;
        } else if !label.is_hidden() && !selection.kinds.is_empty() {
            label.visibility = Visibility::Chosen;
        }
        label.name = strings.intern(&name);
        // Exports show raw names, and a rename is meant for them too.
        if matches!(name, Cow::Owned(_)) {
            label.raw_name = label.name;
        }
    }
    part.labels = Labels::from_rows(&labels);
    (part.strings, part.text) = strings.finish();
}
