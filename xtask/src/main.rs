//! Chores, run as `cargo xtask CHORE`.

mod bench;
mod browser;
mod cluster;
mod corpus;
mod dependencies;
mod fuzz;
mod gate;
mod man;
mod package;
mod publish;
mod python;
mod record;
mod tables;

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
    /// Run the example plugins, and have a Dask cluster read the Parquet
    Tables,
    /// Publish a run to MLflow's OTLP receiver
    Publish,
    /// Record programs with the real PyTorch, MXNet, nsys and Legate
    Record {
        #[arg(value_enum, default_values = ["torch", "mxnet", "nsys", "legion"])]
        tools: Vec<record::Tool>,
    },
    /// Convert under `mpirun`, with one process killed
    Cluster,
    /// Install from the packaged crate and from git, and check the dependencies
    Package,
    /// Install the Python package from a wheel and from git, and test it
    Python,
    /// Write the man pages into target/man
    Man,
    /// Fuzz the parsers and the snapshot loader
    Fuzz(fuzz::Flags),
    /// Record one program many times, and count how often diff's gate is wrong
    Gate,
    /// Race spanwise against peer tools, and print the ratios
    Bench(bench::Flags),
}

fn main() -> anyhow::Result<()> {
    let chore = Chore::parse();
    let workshop =
        workshop::Workshop::open(matches!(chore, Chore::Corpus { .. } | Chore::Gate | Chore::Bench { .. }))?;
    match chore {
        Chore::Corpus { filter } => corpus::run(&workshop, &filter.unwrap_or_default()),
        Chore::Browser => browser::run(&workshop),
        Chore::Tables => tables::run(&workshop),
        Chore::Publish => publish::run(&workshop),
        Chore::Record { tools } => record::run(&workshop, &tools),
        Chore::Cluster => cluster::run(&workshop),
        Chore::Package => package::run(&workshop),
        Chore::Python => python::run(&workshop),
        Chore::Man => man::run(&workshop),
        Chore::Fuzz(flags) => fuzz::run(&workshop, flags),
        Chore::Gate => gate::run(&workshop),
        Chore::Bench(flags) => bench::run(&workshop, flags),
    }
}
