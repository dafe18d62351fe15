//! The last stop of bytes that leave as they are made.

use std::io::{self, Write};
use std::path::Path;

use crate::Result;
use crate::memory::check_mapped_inputs;

/// Lets `fill` write to `sink`. A failure is given the sink's name only if the sink has failed, since what is
/// written is often still being worked out.
pub fn write_to(
    sink: &mut dyn Write,
    name: impl AsRef<Path>,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut outlet = Outlet { sink, has_failed: false };
    let outcome = fill(&mut outlet);
    check_mapped_inputs()?;
    outcome.map_err(|error| if outlet.has_failed && !error.is_usage() { error.in_file(name) } else { error })
}

struct Outlet<'a> {
    sink: &'a mut dyn Write,
    has_failed: bool,
}

impl Write for Outlet<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_mapped_inputs().map_err(io::Error::other)?;
        self.sink.write(bytes).inspect_err(|_| self.has_failed = true)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush().inspect_err(|_| self.has_failed = true)
    }
}
