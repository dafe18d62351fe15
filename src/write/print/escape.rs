//! Keeps text from a trace from acting as anything but text.

use std::borrow::Cow;

/// Control characters, and the marks that reorder text on screen.
pub(super) fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn for_terminal(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let spell = |character: char| {
        if is_active(character) { character.escape_default().to_string() } else { character.into() }
    };
    text.chars().map(spell).collect::<String>().into()
}

pub fn for_markdown(text: &str) -> String {
    // At the start of a line, these would begin a list or a rule.
    let is_block = ["- ", "+ ", "--"].iter().any(|start| text.trim_start_matches(' ').starts_with(start));
    let (mut escaped, text) =
        if is_block { ("\\".into(), text.trim_start_matches(' ')) } else { (String::new(), text) };
    for character in for_terminal(text).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first.
pub fn for_spreadsheet(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) { format!("'{text}").into() } else { text }
}

/// For the content of an element of HTML or SVG. `text` has no control characters. XML forbids two more.
pub fn for_markup(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
