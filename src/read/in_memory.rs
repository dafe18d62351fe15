//! Reads files that are already in memory, without the cost of an archive around them.

use std::path::Path;

use super::format::Neighbours;
use super::parse::parse_piece;
use super::{Input, formats, parse_input};
use crate::Result;
use crate::state::Part;

struct InMemory<'a>(&'a [(String, &'a [u8])]);

impl<'a> InMemory<'a> {
    fn bytes_of(&self, name: &Path) -> Option<&'a [u8]> {
        self.0.iter().find(|(own, _)| own.as_str() == name.as_os_str()).map(|&(_, bytes)| bytes)
    }
}

impl Neighbours for InMemory<'_> {
    fn has(&self, name: &Path) -> bool {
        self.bytes_of(name).is_some()
    }

    fn open(&self, name: &Path) -> Result<Input<'_>> {
        Input::new(name, Box::new(self.bytes_of(name).unwrap_or_default()), false)
    }
}

/// The first file is the profile. If it is an index, the others are its neighbours.
pub fn parse_in_memory(files: &[(String, &[u8])]) -> Result<Vec<Part>> {
    let neighbours = InMemory(files);
    let input = neighbours.open(Path::new(files.first().map_or("", |(name, _)| name)))?;
    let indexed = formats::format_of(input.head()).and_then(|format| Some((format, format.index.as_ref()?)));
    let Some((format, index)) = indexed else { return parse_input(input, None, &|_| {}) };
    let pieces = (index.divide)(&input, &neighbours)?;
    pieces.iter().map(|piece| parse_piece(&**piece, input.path(), format, &neighbours)).collect()
}
