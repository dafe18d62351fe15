//! Chores, run as `cargo xtask CHORE`.

mod bench;
mod browser;
mod corpus;
mod gate;
mod peers;
mod workshop;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Compare spanwise's answers with reference answers on real profiles
    Corpus {
        /// Run only the checks whose name contains this
        filter: Option<String>,
    },
    /// Drive the viewer in Chromium
    Browser,
    /// Record one program many times, and count how often diff's gate is wrong
    Gate,
    /// Race spanwise against peer tools, and print the ratios
    Bench {
        /// Run only the races whose name contains this
        filter: Option<String>,
        /// How often each program is timed
        #[arg(long, default_value_t = 7)]
        rounds: usize,
    },
}

fn main() -> anyhow::Result<()> {
    let chore = Chore::parse();
    let workshop = workshop::Workshop::open(!matches!(chore, Chore::Browser))?;
    match chore {
        Chore::Corpus { filter } => corpus::run(&workshop, &filter.unwrap_or_default()),
        Chore::Browser => browser::run(&workshop),
        Chore::Gate => gate::run(&workshop),
        Chore::Bench { filter, rounds } => bench::run(&workshop, &filter.unwrap_or_default(), rounds),
    }
}
