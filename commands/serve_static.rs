use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use clap::ValueHint;
use spanwise::analysis::diff::{self, Diff, Gate, Sampling, SortBy, UnitsPerSecond};
use spanwise::snapshot::Run;
use spanwise::state::Selection;
use spanwise::viewer::{self, Files, Server, Side, Site};
use spanwise::write::{Output, OutputFolder};
use spanwise::{Error, Result, analysis};

use crate::flags::{CollectiveFlags, RunFlags, SelectionFlags, print_line};
use crate::session::Session;

/// Open a run in the timeline viewer, or write that as plain files to share
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise serve-static trace.json.gz --open
  spanwise serve-static after.sqlite --base before.sqlite
  spanwise serve-static ranks/ -o site
  spanwise serve-static trace.json.gz --single-file -o trace.html")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,

    /// Compare with this run
    #[arg(long, value_name = "RUN", value_hint = ValueHint::AnyPath)]
    base: Option<PathBuf>,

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
    collectives: CollectiveFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let maker = Maker {
        session,
        inputs: &flags.run.inputs,
        base: flags.base.as_ref(),
        source_root: flags.source_root.as_deref(),
        collectives: &flags.collectives.collective,
        selection: flags.selection.into(),
        keeps_files: flags.output.is_none() && !flags.single_file,
    };
    match flags.output.as_deref() {
        path if flags.single_file || path.is_some_and(is_page) => {
            let output = Output::new(path.unwrap_or(Path::new("spanwise.html")), flags.force)?;
            let (site, inputs) = maker.site()?;
            output.check_is_not_among(&inputs)?;
            output.stream(|out| site.write_single_file(out))?;
            path.is_none().then(|| print_line("spanwise.html")).transpose()?;
        }
        Some(path) => {
            let output = OutputFolder::new(path, flags.force)?;
            let (site, inputs) = maker.site()?;
            output.write(&inputs, |folder| site.write_folder(folder))?;
        }
        None => {
            let server = Server::bind(&flags.host, flags.port, machine_name())?;
            let site = maker.site()?.0;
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

struct Maker<'a> {
    session: &'a Session,
    inputs: &'a [PathBuf],
    base: Option<&'a PathBuf>,
    source_root: Option<&'a Path>,
    collectives: &'a [String],
    selection: Selection,
    /// In the cache, so that serving the run again starts at once.
    keeps_files: bool,
}

impl Maker<'_> {
    /// With the files that were read.
    fn site(&self) -> Result<(Site, Vec<PathBuf>)> {
        let run = self.session.open(self.inputs)?;
        let Some(base_inputs) = self.base.map(std::slice::from_ref) else {
            return Ok((Site::new(self.side(&run, self.inputs)?, None)?, run.inputs));
        };
        let base = self.session.open(base_inputs)?;
        if base.state.unit() != run.state.unit() {
            return Err(Error::usage("--base: one run counts cycles, and the other nanoseconds"));
        }
        let comparison = (self.side(&base, base_inputs)?, self.compare([&base, &run])?);
        Ok((Site::new(self.side(&run, self.inputs)?, Some(comparison))?, [run.inputs, base.inputs].concat()))
    }

    fn side(&self, run: &Run, inputs: &[PathBuf]) -> Result<Side> {
        let state = run.state.select(&self.selection)?;
        let notes = self.session.notes(run)?;
        self.session.show(&notes);
        let sources = viewer::source_files(&state, self.source_root)?;
        let pack = |file: &File| viewer::pack_run(&state, self.collectives, file);
        let question = format!(
            "site {} {} {:?} {:?}",
            viewer::REVISION,
            analysis::REVISION,
            self.collectives,
            self.selection
        );
        let kept = self.keeps_files.then(|| run.remembered_file(&question, pack)).flatten();
        let files = kept.map_or_else(|| Files::temporary(pack), Files::in_pack)?;
        Ok(Side {
            name: name_of(inputs),
            notes: notes.into_iter().map(without_folders).collect(),
            files,
            sources,
        })
    }

    fn compare(&self, runs: [&Run; 2]) -> Result<Diff> {
        let sampling = Sampling::default();
        let side = |run: &Run| {
            let sample = self.session.answer(run, &self.selection, &format!("{sampling:?}"), |state| {
                diff::sample(state, &sampling)
            });
            sample.map(|sample| (String::new(), vec![sample]))
        };
        Ok(diff::compare(
            &mut [side(runs[0])?, side(runs[1])?],
            SortBy::Delta,
            UnitsPerSecond::default(),
            Gate::default(),
        ))
    }
}

/// A site is shared, so it holds no folders of this machine.
fn name_of(inputs: &[PathBuf]) -> String {
    let first = inputs[0].canonicalize().unwrap_or_else(|_| inputs[0].clone());
    let more = if inputs.len() > 1 { format!(" and {} more", inputs.len() - 1) } else { String::new() };
    format!("{}{more}", first.file_name().unwrap_or_default().display())
}

fn without_folders(mut note: spanwise::state::Note) -> spanwise::state::Note {
    if let Some(path) = note.first.as_mut().filter(|path| path.contains('/') && Path::new(path).exists()) {
        *path = Path::new(path).file_name().unwrap_or_default().display().to_string();
    }
    note
}

fn machine_name() -> Option<String> {
    let name = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"));
    name.ok().map(|name| name.trim().into())
}

fn announce(address: std::net::SocketAddr, is_private: bool, opens: bool, session: &Session) -> Result<()> {
    if !is_private {
        crate::terminal::warning("this address is not loopback, so anyone who can reach it can read the run");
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
        started.err().inspect(|error| {
            crate::terminal::warning(&format!("cannot start {}: {error}", browser.display()))
        });
    }
    Ok(())
}
