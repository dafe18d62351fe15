//! The one error type: which file, what went wrong, and what to try.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

/// A result whose failure is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, worded for the person who ran the command.
#[derive(Debug, Clone)]
pub struct Error {
    cause: Cause,
    file: Option<String>,
    message: String,
    help: Option<String>,
    choices: Box<[Choice]>,
}

/// One of the recordings among which the user has to choose.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Choice {
    pub number: Option<u64>,
    pub folder: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// The request itself is wrong.
    Usage,
    /// An input or output failed.
    Data,
    /// A file is in no known format; inside a directory that is no failure.
    Unrecognised,
    /// Whoever read our output has stopped.
    ClosedPipe,
}

#[doc(hidden)]
impl Error {
    pub const OVERWRITTEN: &str = "the file was overwritten while it was being read";
    pub const OVERWRITTEN_HELP: &str =
        "run the command again; to replace a file that is in use, rename another over it";

    pub(crate) fn overwritten() -> Self {
        Self::new(Self::OVERWRITTEN).help(Self::OVERWRITTEN_HELP)
    }

    fn with_cause(cause: Cause, message: impl Display) -> Self {
        Error { cause, file: None, message: message.to_string(), help: None, choices: Box::default() }
    }

    pub fn new(message: impl Display) -> Self {
        Self::with_cause(Cause::Data, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::with_cause(Cause::Usage, message)
    }

    /// `flag` was given a name that the run does not have.
    pub(crate) fn no_such_span(flag: &str, name: &str) -> Self {
        Self::usage(format!("{flag}: no span is named `{name}`"))
            .help("give a name as `spanwise summarize` prints it; it is not a pattern")
    }

    pub(crate) fn unrecognised(message: impl Display) -> Self {
        Self::with_cause(Cause::Unrecognised, message)
    }

    pub fn help(mut self, help: impl Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    /// Names the file at fault, unless a more exact place has named one already.
    pub fn in_file(mut self, path: impl AsRef<Path>) -> Self {
        self.file.get_or_insert_with(|| path.as_ref().display().to_string());
        self
    }

    pub(crate) fn with_choices(self, choices: impl Iterator<Item = Choice>) -> Self {
        Error { choices: choices.collect(), ..self }
    }

    pub(crate) fn choices(&self) -> &[Choice] {
        &self.choices
    }

    pub fn advice(&self) -> Option<&str> {
        self.help.as_deref()
    }

    pub fn is_usage(&self) -> bool {
        self.cause == Cause::Usage
    }

    pub fn is_closed_pipe(&self) -> bool {
        self.cause == Cause::ClosedPipe
    }

    pub(crate) fn is_unrecognised(&self) -> bool {
        self.cause == Cause::Unrecognised
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let cause = if error.kind() == io::ErrorKind::BrokenPipe { Cause::ClosedPipe } else { Cause::Data };
        let text = error.to_string();
        Self::with_cause(cause, text.split(" (os error").next().unwrap_or(&text))
    }
}

/// Attaches a file name to a failure.
pub(crate) trait InFile<T> {
    fn in_file(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Error>> InFile<T> for Result<T, E> {
    fn in_file(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| error.into().in_file(path))
    }
}
