//! The copies of source files in a trace. The original paths are never opened.

use serde_json::Value;

use crate::json;
use crate::read::Folder;
use crate::state::builder::Builder;
use crate::state::notes::NoteKind;
use crate::state::thread_trace::{SourceFile, SourceFiles};

const MISSING_SOURCE: NoteKind = NoteKind::detail("missing-source", "copies of source files are missing");

/// `snapshots.json` has a level of objects for each part of a path, and then the name of the copy.
pub fn read(files: &Folder, builder: &mut Builder) -> SourceFiles {
    let tree = files.json("snapshots.json", &mut builder.notes);
    let mut pending = vec![(String::new(), &tree)];
    let mut found = Vec::new();
    let mut buffer = Vec::new();
    while let Some((path, node)) = pending.pop() {
        match node {
            Value::Object(children) => {
                let separator = if path.is_empty() || path.ends_with('/') { "" } else { "/" };
                pending
                    .extend(children.iter().map(|(name, child)| (format!("{path}{separator}{name}"), child)));
            }
            Value::String(copy) => match files.named(copy, &mut buffer) {
                Some(bytes) => {
                    let text = builder
                        .args
                        .push(|record| json::write_string(&String::from_utf8_lossy(bytes), record));
                    found.push(SourceFile { path: builder.strings.intern(&path), text });
                }
                None => builder.notes.add(&MISSING_SOURCE, || copy.clone()),
            },
            _ => {}
        }
    }
    SourceFiles::from_rows(&found)
}
