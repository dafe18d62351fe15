//! The lines of a Legion Spy log that say what depends on what.

use crate::state::builder::Builder;
use crate::state::notes::NoteKind;
use crate::state::tasking::{SpyLink, SpyLinkKind};

const NO_DEPENDENCIES: NoteKind = NoteKind::notice(
    "spy-without-events",
    "this Spy log has no dependencies; those need a Legion that was built with Spy (-DLegion_SPY=ON)",
);

/// A link between the values at two positions of a line.
type Link = (SpyLinkKind, usize, usize);

/// A title, and the links that its line makes.
const LINES: &[(&str, &[Link])] = {
    use SpyLinkKind::*;
    &[
        ("Event Event ", &[(EventToEvent, 0, 1)]),
        ("Operation Events ", &[(EventToOperation, 1, 0), (OperationToEvent, 0, 2)]),
        ("Copy Events ", &[(EventToEvent, 4, 5)]),
        ("Fill Events ", &[(EventToEvent, 4, 5)]),
        ("Indirect Events ", &[(EventToEvent, 3, 4)]),
        ("Deppart Events ", &[(EventToEvent, 2, 3)]),
        ("Top Task ", &[(ParentToChild, 1, 2)]),
        ("Individual Task ", &[(ParentToChild, 0, 2)]),
        ("Index Task ", &[(ParentToChild, 0, 2)]),
        ("Index Slice ", &[(ParentToChild, 0, 1)]),
        ("Slice Slice ", &[(ParentToChild, 0, 1)]),
        ("Slice Point ", &[(ParentToChild, 0, 1)]),
        ("Point Point ", &[(ParentToChild, 0, 1)]),
        ("Index Point ", &[(ParentToChild, 0, 1)]),
    ]
};

#[derive(Default)]
pub struct SpyLog {
    has_lines: bool,
    has_events: bool,
}

impl SpyLog {
    /// `None` if the line is broken.
    pub fn read_line(&mut self, message: &[u8], builder: &mut Builder) -> Option<()> {
        self.has_lines = true;
        let Some((title, links)) = LINES.iter().find(|(title, _)| message.starts_with(title.as_bytes()))
        else {
            return Some(());
        };
        let words: Vec<&[u8]> = message[title.len()..].split(|&byte| byte == b' ').collect();
        for &(kind, from, to) in *links {
            // Events are hexadecimal and operations decimal.
            let (from_radix, to_radix) = match kind {
                SpyLinkKind::EventToEvent => (16, 16),
                SpyLinkKind::EventToOperation => (16, 10),
                SpyLinkKind::OperationToEvent => (10, 16),
                SpyLinkKind::ParentToChild => (10, 10),
            };
            let value =
                |at: usize, radix| u64::from_str_radix(std::str::from_utf8(words.get(at)?).ok()?, radix).ok();
            let from = value(from, from_radix)?;
            let to = value(to, to_radix)?;
            if from != 0 && to != 0 {
                self.has_events |= kind != SpyLinkKind::ParentToChild;
                builder.tasking.spy_links.push(SpyLink { from, to, kind });
            }
        }
        Some(())
    }

    /// Returns whether there were any Spy lines.
    pub fn finish(self, builder: &mut Builder) -> bool {
        builder.notes.add_many(&NO_DEPENDENCIES, (self.has_lines && !self.has_events).into(), String::new);
        self.has_lines
    }
}
