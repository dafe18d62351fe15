//! Flags that several subcommands share, for their inputs and for standard output.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};
use spanwise::Result;
use spanwise::flags::parse_top;
use spanwise::ops::Note;
use spanwise::write::{self, Format, Report};

use crate::commands::activity::Foreground;

#[derive(Args)]
pub struct RunFlags {
    /// Profiles, folders or snapshots that together are one run; - is standard input
    #[arg(value_name = "RUN", required = true, value_hint = ValueHint::AnyPath)]
    pub inputs: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum TableFormat {
    Text,
    Csv,
    Json,
    Markdown,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct TableFlags {
    /// Text and Markdown are rounded for reading; CSV and JSON are exact
    #[arg(long, value_enum, default_value = "text")]
    format: TableFormat,

    /// Show the first N rows, or `all` [default: a screenful in text and Markdown, all in CSV and JSON]
    #[arg(long, value_name = "N", value_parser = parse_top)]
    top: Option<usize>,
}

impl TableFlags {
    pub fn options(&self) -> write::Options {
        let format = match self.format {
            TableFormat::Text => Format::Text,
            TableFormat::Csv => Format::Csv,
            TableFormat::Json => Format::Json,
            TableFormat::Markdown => Format::Markdown,
        };
        let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width =
            terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into()).or(columns);
        write::Options { format, top: self.top, width }
    }

    pub fn print(&self, report: impl Report, notes: &[Note]) -> Result<()> {
        self.print_with(|options, out| write::report(report, notes, options, out))
    }

    pub fn print_with(
        &self,
        print: impl FnOnce(&write::Options, &mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let options = self.options();
        // Only text has colours to strip. In the exact formats every byte is data.
        let stdout: Box<dyn Write> = match options.format {
            Format::Text => Box::new(anstream::stdout()),
            _ if std::io::IsTerminal::is_terminal(&std::io::stdout()) => {
                Box::new(write::Spelt::new(std::io::stdout()))
            }
            _ => Box::new(std::io::stdout()),
        };
        write::write_to(&mut Foreground(stdout), "stdout", |out| {
            let mut out = BufWriter::with_capacity(64 << 10, out);
            print(&options, &mut out)?;
            Ok(out.flush()?)
        })
    }
}

/// Prints bytes and a new line, without the panic of `println!` on a closed pipe.
pub fn print_line(text: impl AsRef<[u8]>) -> Result<()> {
    write::write_to(&mut std::io::stdout(), "stdout", |out| {
        Ok(out.write_all(&[text.as_ref(), b"\n"].concat())?)
    })
}
