use std::process::ExitCode;

use spanwise::{Error, Result};

use crate::session::Session;

/// Ask a run anything in SQL
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Flags {}

pub fn run(_: Flags, _: &Session) -> Result<ExitCode> {
    Err(Error::usage("this command is not written yet"))
}
