//! `spanwise record` with the real profilers. The programs in `workloads/` say what must be found.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::peers::{conda_forge, python_packages, pytorch};
use crate::workshop::{Fields, Workshop, file_name, files_below, json_file, output_of};

const STEPS: i64 = 7;
const SLEEP_NS: i64 = 10_000_000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Tool {
    Torch,
    Mxnet,
    Nsys,
    Legion,
}

pub fn run(workshop: &Workshop, tools: &[Tool]) -> Result<()> {
    tools.iter().try_for_each(|tool| match tool {
        Tool::Torch => torch(workshop),
        Tool::Mxnet => mxnet(workshop),
        Tool::Nsys => nsys(workshop),
        Tool::Legion => legion(workshop),
    })
}

/// A folder for `PYTHONPATH`. Our hook has the same name as the module in it, and must not hide that.
fn own_sitecustomize(workshop: &Workshop) -> Result<PathBuf> {
    fs::write(workshop.scratch("sitecustomize.py"), "import os; os.environ['CUSTOMIZED'] = 'customized'")?;
    Ok(workshop.scratch(""))
}

/// Importing PyTorch takes seconds, so each run checks several things.
fn torch(workshop: &Workshop) -> Result<()> {
    let mut path = pytorch(workshop)?.join("bin").into_os_string();
    path.push(":");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    let environment = vec![("PATH", path), ("PYTHONPATH", own_sitecustomize(workshop)?.into())];
    let studio = Studio::new(workshop, "torch", "torch_train.py", environment)?;
    let run = studio.folder.path().join("run.spw");
    let explain = || workshop.ask("explain", &[&run], &[]);
    let counts_by_rank = |name: &str| {
        let rows =
            workshop.rows(&run, &format!("SELECT sum(name = '{name}') AS n FROM spans GROUP BY rank"))?;
        anyhow::Ok(Vec::from_iter(rows.iter().map(|row| row.number("n"))))
    };

    let output = studio.record(&[], "slow-loader").args(["helper", "fail"]).output()?;
    ensure!(output.status.code() == Some(42) && output.stdout == b"done customized\n", "{output:?}");
    ensure!(counts_by_rank("ProfilerStep*")? == [STEPS], "one process with all its steps was expected");
    ensure!(explain()?["bound"] == "input", "{:#}", explain()?);
    let shapes = "SELECT DISTINCT args ->> 'Input Dims' FROM spans WHERE name = 'aten::linear'";
    ensure!(workshop.value(&run, shapes)? == "[[1,32],[8,32],[8]]", "the shapes are missing");

    let mut ranks = studio.spanwise("record");
    ranks.args(["--force", "--with", "torch", "--", "torchrun", "--standalone", "--local-addr=127.0.0.1"]);
    output_of(ranks.arg("--nproc-per-node=2").arg(&studio.script).args(["slow-rank", "helper"]))?;
    ensure!(counts_by_rank("ProfilerStep*")? == [STEPS; 2], "two ranks with all their steps were expected");
    let explained = explain()?;
    ensure!(explained["straggler"] == 1 && explained["rows"][0]["names"][0] == "dawdle", "{explained:#}");
    let collectives = workshop.ask("summarize", &[&run], &["--by", "collective"])?;
    ensure!(row(&collectives, "gloo:all_reduce").number("count") == STEPS, "{collectives:#}");

    let status = studio.interrupt(libc::SIGTERM)?;
    ensure!(status.signal() == Some(libc::SIGTERM), "the killed run ended with {status}");
    ensure!(counts_by_rank("ProfilerStep*")? == [STEPS], "the killed run lost steps");

    output_of(&mut studio.record(&["--skip-steps", "2", "--steps", "3"], "nothing"))?;
    ensure!(
        [counts_by_rank("ProfilerStep*")?, counts_by_rank("aten::linear")?] == [[3], [3]],
        "other steps were recorded"
    );

    output_of(&mut studio.record(&[], "own-profiler"))?;
    ensure!(
        studio.summary("run.spw")?["rows"] == studio.summary("own.json")?["rows"],
        "that is not the program's trace"
    );
    studio.finish(&["own.json", "run.spw"])
}

fn mxnet(workshop: &Workshop) -> Result<()> {
    let packages = python_packages(workshop, "mxnet", &["mxnet==1.9.1", "numpy<1.24"])?;
    let python_path = std::env::join_paths([packages, own_sitecustomize(workshop)?])?;
    let studio = Studio::new(workshop, "mxnet", "mxnet_steps.py", vec![("PYTHONPATH", python_path)])?;
    let mine = studio.folder.path().join("profile.json");
    fs::write(&mine, "mine")?;
    let counts =
        |summary: &Value| ["dot", "tanh", "MXNDArrayWaitAll"].map(|name| row(summary, name).number("count"));

    ensure!(
        output_of(&mut studio.record(&[], "exit"))? == b"done customized\n",
        "the output is not the program's"
    );
    let summary = studio.summary("run.spw")?;
    ensure!(counts(&summary) == [STEPS, 2, 1] && !has_note(&summary, "truncated"), "{summary:#}");

    output_of(&mut studio.record(&["--profile", "symbolic"], "exit"))?;
    let summary = studio.summary("run.spw")?;
    ensure!(counts(&summary) == [0, 2, 0] && summary["counters"].items().is_empty(), "{summary:#}");

    output_of(&mut studio.record(&[], "configure"))?;
    ensure!(
        counts(&studio.summary("run.spw")?) == [STEPS, 2, 1],
        "a program's own profiler calls lost events"
    );

    let status = studio.interrupt(libc::SIGTERM)?;
    let summary = studio.summary("run.spw")?;
    ensure!(status.signal() == Some(libc::SIGTERM), "the killed run ended with {status}");
    ensure!(counts(&summary) == [STEPS, 2, 1] && has_note(&summary, "truncated"), "{summary:#}");

    // Without its site module Python is, to the profiler, like a program in any other language.
    output_of(
        studio
            .spanwise("record")
            .args(["-f", "--with", "mxnet", "python3", "-S"])
            .arg(&studio.script)
            .arg("exit"),
    )?;
    ensure!(counts(&studio.summary("run.spw")?) == [STEPS, 2, 1], "a program without the hook lost events");

    ensure!(fs::read(mine)? == b"mine", "profile.json was overwritten");
    studio.finish(&["profile.json", "run.spw"])?;
    ci_recipe(&studio)
}

/// Runs the manual's own lines on a branch whose loader takes five times as long.
fn ci_recipe(studio: &Studio) -> Result<()> {
    const COMMIT: &str =
        "git -c user.name=check -c user.email=check@example.invalid commit --quiet --message change";
    let Workshop { root, target, .. } = studio.workshop;
    let manual = fs::read_to_string(root.join("docs/ci.md"))?;
    let recipe = manual.split("```").nth(1).and_then(|block| block.strip_prefix("sh\n"));
    let recipe = recipe.context("docs/ci.md does not start with a recipe")?;
    let checkout = studio.folder.path().join("checkout");
    fs::create_dir(&checkout)?;
    let mut path = target.join("release").into_os_string();
    path.push(":");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        studio.prepare(&mut shell).current_dir(&checkout).args(["-ec", script]).env("PATH", &path);
        shell.env("SPANWISE_CACHE_DIR", studio.workshop.scratch("cache"));
        shell
    };
    let program = fs::read_to_string(root.join("xtask/workloads/mxnet_train.py"))?;
    fs::write(checkout.join("train.py"), &program)?;
    output_of(&mut shell(&format!(
        "git init --quiet; git add .; {COMMIT}; git update-ref refs/remotes/origin/main HEAD"
    )))?;
    fs::write(checkout.join("train.py"), program.replace("= 0.02", "= 0.1"))?;
    output_of(&mut shell(&format!("{COMMIT} --all")))?;

    let output = shell(recipe).output()?;
    ensure!(output.status.code() == Some(1), "{output:?}");
    let diff = json_file(&checkout.join("diff.json"))?;
    ensure!(diff["is_paired"] == true && row(&diff, "load")["fails_gate"] == true, "{diff:#}");
    let label = diff["runs"][1].text("label");
    ensure!(!label.is_empty() && fs::read_to_string(checkout.join("diff.md"))?.contains(label), "no label");
    println!("ok      the CI recipe");
    Ok(())
}

fn nsys(workshop: &Workshop) -> Result<()> {
    let files = files_below(&conda_forge(workshop, "nsight-compute", "2026.1")?)?;
    let nsys =
        files.into_iter().find(|file| file_name(file) == "nsys").context("nsight-compute has no nsys")?;
    let mut path = nsys.with_file_name("").into_os_string();
    path.push(":");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    let packages = python_packages(workshop, "nvtx", &["nvtx==0.2.17"])?;
    let studio = Studio::new(
        workshop,
        "nsys",
        "nvtx_steps.py",
        vec![("PATH", path), ("PYTHONPATH", packages.into())],
    )?;
    let check = |run: &str| {
        let summary = studio.summary(run)?;
        let [step, sleep] = ["step", "sleep"].map(|name| row(&summary, name));
        let around_sleep = step.number("inclusive_ns") - step.number("exclusive_ns");
        ensure!(
            has_steps(step) && has_steps(sleep) && around_sleep == sleep.number("inclusive_ns"),
            "{summary:#}"
        );
        Ok(())
    };

    let input = workshop.scratch("input");
    fs::write(&input, "typed ")?;
    let output = studio.record(&["--quiet"], "42").stdin(fs::File::open(input)?).output()?;
    ensure!(
        output.status.code() == Some(42) && output.stdout == b"typed done\n" && output.stderr.is_empty(),
        "{output:?}"
    );
    check("run.spw")?;

    let status = studio.interrupt(libc::SIGHUP)?;
    ensure!(status.code() == Some(128 + libc::SIGHUP), "the killed run ended with {status}");
    // A killed program takes the events that nsys had not yet fetched with it.
    let summary = studio.summary("run.spw")?;
    ensure!(has_steps(row(&summary, "step")) || has_note(&summary, "events-lost"), "{summary:#}");

    output_of(&mut studio.record(&["--repeat", "2"], "0"))?;
    ["run-1.spw", "run-2.spw"].into_iter().try_for_each(check)?;

    let mut by_hand = Command::new(nsys);
    by_hand.args(["profile", "--trace=nvtx", "-o", "by-hand", "python3"]).arg(&studio.script).arg("0");
    output_of(studio.prepare(&mut by_hand))?;
    check("by-hand.nsys-rep")?;
    studio.finish(&["by-hand.nsys-rep", "run-1.spw", "run-2.spw", "run.spw"])
}

fn legion(workshop: &Workshop) -> Result<()> {
    let packages = python_packages(workshop, "legate", &["legate==26.6.1", "nvidia-cuda-runtime==13.*"])?;
    // Legate does not load without the driver's library, even where there is no GPU.
    let driver = conda_forge(workshop, "cuda-compat-impl", "595")?.join("cuda-compat");
    let environment = vec![
        ("LD_LIBRARY_PATH", std::env::join_paths([driver, packages.join("nvidia/cu13/lib")])?),
        ("PYTHONPATH", packages.into()),
        ("LEGATE_CONFIG", "--cpus 1 --sysmem 256".into()),
        ("LEGATE_AUTO_CONFIG", "0".into()),
    ];
    let studio = Studio::new(workshop, "legion", "legate_steps.py", environment)?;
    output_of(&mut studio.record(&[], ""))?;
    let summary = studio.summary("run.spw")?;
    ensure!(has_steps(row(&summary, "step")), "{summary:#}");
    studio.finish(&["run.spw"])
}

/// Null if there is none.
fn row<'a>(summary: &'a Value, name: &str) -> &'a Value {
    summary["rows"].items().iter().find(|row| row["name"] == name).unwrap_or(&Value::Null)
}

fn has_steps(row: &Value) -> bool {
    row.number("count") == STEPS && row.number("min_ns") >= SLEEP_NS
}

fn has_note(summary: &Value, code: &str) -> bool {
    summary["notes"].items().iter().any(|note| note["code"] == code)
}

/// One program, its profiler, and an empty folder to run in.
struct Studio<'a> {
    workshop: &'a Workshop,
    tool: &'a str,
    script: PathBuf,
    environment: Vec<(&'a str, OsString)>,
    folder: TempDir,
}

impl<'a> Studio<'a> {
    fn new(
        workshop: &'a Workshop,
        tool: &'a str,
        script: &str,
        environment: Vec<(&'a str, OsString)>,
    ) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("two words").tempdir_in(workshop.scratch(""))?;
        Ok(Studio {
            workshop,
            tool,
            script: workshop.root.join("xtask/workloads").join(script),
            environment,
            folder,
        })
    }

    fn prepare<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.current_dir(&self.folder).envs(self.environment.clone()).stdin(Stdio::null())
    }

    fn spanwise(&self, subcommand: &str) -> Command {
        let mut command = self.workshop.spanwise(subcommand);
        self.prepare(&mut command);
        command
    }

    fn record(&self, flags: &[&str], argument: &str) -> Command {
        let mut command = self.spanwise("record");
        command.args(["--force", "--with", self.tool]).args(flags);
        command.args(["--", "python3"]).arg(&self.script).arg(argument);
        command
    }

    /// Signals spanwise once the program has done its work and only waits.
    fn interrupt(&self, signal: i32) -> Result<ExitStatus> {
        fs::remove_file(self.folder.path().join("run.spw"))?;
        let mut child = self.record(&["--quiet"], "wait").stdout(Stdio::piped()).spawn()?;
        BufReader::new(child.stdout.as_mut().context("the output is piped")?).read_line(&mut String::new())?;
        // SAFETY: the call takes no pointer, and the pid is of a child that we have not waited for.
        unsafe { libc::kill(child.id() as i32, signal) };
        Ok(child.wait()?)
    }

    fn summary(&self, run: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&output_of(self.spanwise("summarize").args([run, "--format", "json"]))?)?)
    }

    fn finish(&self, expected: &[&str]) -> Result<()> {
        let mut left =
            fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
        left.sort();
        ensure!(left == expected, "the folder holds {left:?}");
        println!("ok      record --with {}", self.tool);
        Ok(())
    }
}
