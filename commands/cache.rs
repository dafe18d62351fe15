use std::process::ExitCode;

use spanwise::Result;
use spanwise::ops::Cache;
use spanwise::write::{CacheReport, bytes, counted};

use crate::commands::flags::{TableFlags, print_line};
use crate::commands::session::Session;

/// List, empty or locate the cache of snapshots
#[derive(clap::Args)]
#[command(after_help = "\
SPANWISE_CACHE_DIR moves the cache, and SPANWISE_CACHE_SIZE caps it (default 10G).

Examples:
  spanwise cache list
  du -sh \"$(spanwise cache dir)\"")]
pub struct Flags {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the cached snapshots, most recently used first
    List(TableFlags),
    /// Remove everything that spanwise has put in the cache
    Clean,
    /// Print the cache's folder
    Dir,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let cache = Cache::from_environment()?;
    match flags.action {
        Action::List(table) => {
            let folder = cache.folder().display().to_string();
            table
                .print(CacheReport { folder, size_cap_bytes: cache.size_cap(), rows: cache.list()? }, &[])?;
        }
        Action::Clean => {
            let (files, size) = cache.clean()?;
            session.say(&format!("removed {}, {}", counted(files as u64, "file"), bytes(size)));
        }
        Action::Dir => print_line(cache.folder().as_os_str().as_encoded_bytes())?,
    }
    Ok(ExitCode::SUCCESS)
}
