//! Cuts down a kernel's listing and its source files. Rows keep their places, since instructions refer to them.

use rustc_hash::FxHashSet;

use super::NOT_SELECTED;
use crate::state::strings::Interner;
use crate::state::thread_trace::{CodeId, CodeRow, SourceFile, SourceFiles};
use crate::state::{Part, Selection, StringId};

/// Blanks the rows that no wave ran in the window, and those that a redacting selection hides.
pub fn cut_listing(part: &mut Part, selection: &Selection) {
    let trace = &part.thread_trace;
    if trace.code.is_empty() {
        return;
    }
    let pattern = selection.pattern.as_ref().filter(|_| selection.redacts);
    let is_matched = |text: StringId| pattern.is_none_or(|pattern| pattern.is_match(part.string(text)));
    let is_kept = |code: CodeId, row: CodeRow| {
        (!selection.has_window() || trace.is_in_window(code))
            && (is_matched(row.text) || is_matched(row.source))
    };
    let mut strings = Interner::continuing(part.strings.ids().map(|id| part.string(id)));
    let blank = strings.intern(NOT_SELECTED);
    let (texts, sources): (Vec<_>, Vec<_>) = (trace.code.with_ids())
        .map(|(code, row)| if is_kept(code, row) { (row.text, row.source) } else { (blank, StringId::EMPTY) })
        .unzip();

    let frames = sources.iter().flat_map(|&source| part.string(source).split(" -> "));
    let paths = FxHashSet::from_iter(frames.filter_map(|frame| Some(frame.rsplit_once(':')?.0)));
    // A whole source file says far more than the lines that ran, and no rule could redact it.
    let is_shared = |file: &SourceFile| !selection.redacts && paths.contains(part.string(file.path));
    let files = Vec::from_iter(trace.source_files.rows().filter(is_shared));

    part.thread_trace.source_files = SourceFiles::from_rows(&files);
    part.thread_trace.code.text = texts.into();
    part.thread_trace.code.source = sources.into();
    (part.strings, part.text) = strings.finish();
}
