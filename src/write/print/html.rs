//! What people are shown, as HTML for a notebook.

use super::Block;
use super::escape::{for_markup, for_terminal};

/// Notebooks would otherwise set the text between two dollar signs as a formula.
const NO_FORMULAS: &str = "tex2jax_ignore mathjax_ignore";

pub fn page_of(blocks: &[Block]) -> String {
    let mut html = format!("<div class=\"spanwise {NO_FORMULAS}\">\n");
    for block in blocks {
        html += &match block {
            Block::Title(text) => format!("<p><strong>{}</strong></p>\n", as_text(text)),
            Block::Line(text) => format!("<p>{}</p>\n", as_text(text)),
            Block::Indented(text) => format!("<div style=\"margin-left: 2em\">{}</div>\n", as_text(text)),
            Block::Command(text) => {
                format!("<div style=\"margin: 0 0 1em 2em\"><code>{}</code></div>\n", as_text(text))
            }
            Block::Grid(grid) => grid.to_html(),
        };
    }
    html + "</div>\n"
}

fn as_text(text: &str) -> String {
    for_markup(&for_terminal(text))
}
