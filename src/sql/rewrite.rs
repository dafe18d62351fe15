//! Finds where a statement takes a member out of `args`, and puts a hidden column there.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::schema::MEMBER_FIELDS;

/// Quotes and comments are matched too, so that nothing inside them is.
static EXTRACTION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?isx)
        '[^']*' | "[^"]*" | `[^`]*` | \[[^\]]*\] | --[^\n]* | /\*.*?\*/
        | (?<operator> (?:[+~|>.]|-(?:\s|\b)) \s*)? \b (?<table> \w+ \s* \. \s*)? args \s* ->> \s* (?<key> (?:'[^']*')+)
        | \b json_extract \s* \( \s* (?<of> \w+ \s* \. \s*)? args \s* , \s* (?<path> (?:'[^']*')+) \s* \)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub struct Rewritten {
    pub sql: String,
    /// The expression behind each hidden column, with `?1` for the args.
    pub members: Vec<String>,
}

/// `None` if there is nothing to replace.
pub fn with_member_columns(sql: &str) -> Option<Rewritten> {
    let lower = sql.to_ascii_lowercase();
    // What `json_extract` gives is still JSON to other such functions, and a column's value is not.
    if !lower.contains("args") || lower.matches("json").count() > lower.matches("json_extract").count() {
        return None;
    }
    let mut members = Vec::new();
    let sql = EXTRACTION.replace_all(sql, |found: &Captures| {
        let text = |group| found.name(group).map(|found| found.as_str());
        let (table, expression) = match (text("operator"), text("key"), text("path")) {
            // An operator before it may take `args` first.
            (None, Some(key), _) => (text("table"), format!("?1 ->> {key}")),
            (None, _, Some(path)) => (text("of"), format!("json_extract(?1, {path})")),
            _ => return found[0].to_owned(),
        };
        let slot = members.iter().position(|known| *known == expression).unwrap_or(members.len());
        let Some(field) = MEMBER_FIELDS.get(slot) else { return found[0].to_owned() };
        if slot == members.len() {
            members.push(expression);
        }
        format!("{}{} ", table.unwrap_or_default(), field.name)
    });
    (!members.is_empty()).then(|| Rewritten { sql: sql.into(), members })
}
