use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use clap::ValueHint;
use spanwise::Result;
use spanwise::flags::{CollectiveFlags, PeakFlags, SelectionFlags, StepFlags};
use spanwise::viewer::{Server, SiteRequest};
use spanwise::write::{Output, OutputFolder};

use crate::commands::flags::print_line;
use crate::commands::session::Session;
use crate::commands::shown_runs::ShownRuns;

/// Open a run in the timeline viewer, or write that as plain files to share
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise serve-static trace.json.gz --open
  spanwise serve-static after.sqlite --base before.sqlite
  spanwise serve-static --head branch/*.spw --base main/*.spw
  spanwise serve-static --history nightly/2026-*/
  spanwise serve-static ranks/ -o site
  spanwise serve-static trace.json.gz --single-file -o trace.html")]
pub struct Flags {
    #[command(flatten)]
    runs: ShownRuns,

    /// Write the site to this folder and exit; a name that ends in .html means --single-file
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    output: Option<PathBuf>,

    /// Write one HTML file that opens from disk, for up to 64 MiB of data [default name: spanwise.html]
    #[arg(long)]
    single_file: bool,

    /// Replace the output if it exists
    #[arg(short, long)]
    force: bool,

    /// Open the page in a browser
    #[arg(long, conflicts_with_all = ["output", "single_file"])]
    open: bool,

    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1", conflicts_with_all = ["output", "single_file"])]
    host: String,

    /// The port to listen on; 0 takes any [default: the first free one from 8740]
    #[arg(long, conflicts_with_all = ["output", "single_file"])]
    port: Option<u16>,

    /// For a thread trace: where to find the source files that it has no copy of
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    source_root: Option<PathBuf>,

    #[command(flatten)]
    step: StepFlags,
    #[command(flatten)]
    collectives: CollectiveFlags,
    #[command(flatten)]
    peaks: PeakFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let focus = flags.selection.focus(flags.collectives.vocabulary(flags.step.step));
    let request =
        SiteRequest { focus: &focus, peaks: flags.peaks.into(), source_root: flags.source_root.as_deref() };
    let make_site = || flags.runs.site(request, session);
    match flags.output.as_deref() {
        path if flags.single_file || path.is_some_and(is_page) => {
            let output = Output::new(path.unwrap_or(Path::new("spanwise.html")), flags.force)?;
            let (site, inputs) = make_site()?;
            output.check_is_not_among(&inputs)?;
            output.stream(|out| site.write_single_file(out))?;
            if path.is_none() {
                print_line("spanwise.html")?;
            }
        }
        Some(path) => {
            let output = OutputFolder::new(path, flags.force)?;
            let (site, inputs) = make_site()?;
            output.write(&inputs, |folder| site.write_folder(folder))?;
        }
        None => {
            let server = Server::bind(&flags.host, flags.port, machine_name())?;
            let (site, _) = make_site()?;
            let is_private = server.address.ip().is_loopback();
            let address = server.local_address();
            session.tidy_cache();
            server.serve(site, || announce(address, is_private, flags.open, session))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("html"))
}

fn machine_name() -> Option<String> {
    let name = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"));
    name.ok().map(|name| name.trim().into())
}

fn announce(address: std::net::SocketAddr, is_private: bool, opens: bool, session: &Session) -> Result<()> {
    if !is_private {
        crate::commands::terminal::warning(
            "this address is not loopback, so anyone who can reach it can read the run",
        );
    }
    // It holds the addresses and ports of the client and then of this machine.
    if let [_, _, machine, port] =
        Vec::from_iter(std::env::var("SSH_CONNECTION").unwrap_or_default().split(' '))[..]
    {
        let user = std::env::var("USER").map(|user| user + "@").unwrap_or_default();
        let port = if port == "22" { String::new() } else { format!(" -p {port}") };
        session.say(&format!(
            "on your own machine, first run: ssh -L {}:{address}{port} {user}{machine}",
            address.port()
        ));
    }
    let url = format!("http://{address}/");
    print_line(&url)?;
    session.say("serving until Ctrl-C");
    if opens {
        let browser = std::env::var_os("BROWSER")
            .unwrap_or(if cfg!(target_os = "macos") { "open" } else { "xdg-open" }.into());
        let started = Command::new(&browser).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).spawn();
        if let Err(error) = started {
            crate::commands::terminal::warning(&format!("cannot start {}: {error}", browser.display()));
        }
    }
    Ok(())
}
