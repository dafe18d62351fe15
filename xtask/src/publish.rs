//! Publish a run to MLflow's OTLP receiver.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;

use crate::peers;
use crate::workshop::{Fields, Workshop, file_name, json_file, output_of};

/// A name, and a start and an end in Unix nanoseconds.
type Span = (String, i64, i64);

pub fn run(workshop: &Workshop) -> Result<()> {
    let (profile, database) =
        (workshop.root.join("fixtures/mxnet/symbolic.json.gz"), workshop.scratch("spans.db"));
    let server = Mlflow::start(workshop, &database)?;
    let publish = |variables: &[(&str, &str)]| {
        let mut command = workshop.spanwise("publish");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OTEL_"))
        {
            command.env_remove(name);
        }
        command.arg(&profile).args(["--endpoint", &server.url]).envs(variables.iter().copied());
        output_of(command.env("OTEL_EXPORTER_OTLP_TIMEOUT", "120000"))
    };
    let refusal = publish(&[]).err().context("MLflow took a request that names no experiment")?.to_string();
    ensure!(refusal.contains("0 of 47 spans arrived") && refusal.contains("422"), "{refusal}");

    let (experiment, expected) =
        (("OTEL_EXPORTER_OTLP_HEADERS", "x-mlflow-experiment-id=0"), recorded(&profile)?);
    for (way, variables) in [
        (
            "as gzipped protobuf",
            [("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"), ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "20")],
        ),
        (
            "again, as JSON",
            [("OTEL_EXPORTER_OTLP_COMPRESSION", "none"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")],
        ),
    ] {
        let trace_id = String::from_utf8(publish(&[experiment, variables[0], variables[1]])?)?;
        let stored = stored(&database, &format!("tr-{}", trace_id.trim()))?;
        ensure!(stored == expected, "MLflow has {stored:#?}, but MXNet recorded {expected:#?}");
        println!("ok      published {way}: MLflow has {} spans, with exact times and parents", stored.len());
    }
    Ok(())
}

/// Each span with its parent, sorted, worked out from MXNet's events alone.
fn recorded(profile: &Path) -> Result<Vec<(Span, Option<Span>)>> {
    let (trace, mut open, mut spans) = (json_file(profile)?, BTreeMap::new(), Vec::new());
    for event in trace["traceEvents"].items() {
        let (thread, time) = (event["tid"].to_string(), event.number("ts") * 1000);
        let name = event.text("name").trim_matches(['[', ']']).to_owned();
        match event.text("ph") {
            // Each operator is recorded twice.
            "b" | "e" if event.text("cat") == "operator" => {}
            "B" | "b" | "(" => drop(open.insert((thread, name), time)),
            "E" | "e" | ")" => {
                let start = open.remove(&(thread.clone(), name.clone())).context("an end has no begin")?;
                spans.push((thread, (name, start, time)));
            }
            _ => {}
        }
    }
    let (first, last) = (spans.iter().map(|span| span.1.1).min(), spans.iter().map(|span| span.1.2).max());
    let root = (file_name(profile), first.context("there are no spans")?, last.unwrap_or_default());
    let mut family = vec![(root.clone(), None)];
    for (thread, span) in &spans {
        let others =
            spans.iter().filter(|other| other.0 == *thread && other.1 != *span).map(|other| &other.1);
        let around = others.filter(|other| (other.1..other.2).contains(&span.1) && span.2 <= other.2);
        family.push((
            span.clone(),
            Some(around.min_by_key(|other| other.2 - other.1).unwrap_or(&root).clone()),
        ));
    }
    family.sort();
    Ok(family)
}

/// The same from MLflow's database, all of whose spans must be in the trace.
fn stored(database: &Path, trace_id: &str) -> Result<Vec<(Span, Option<Span>)>> {
    let database = Connection::open(database)?;
    let mut query = database.prepare(
        "select s.name, s.start_time_unix_nano, s.end_time_unix_nano,
                p.name, p.start_time_unix_nano, p.end_time_unix_nano, s.trace_id, s.parent_span_id
         from spans s left join spans p on p.span_id = s.parent_span_id order by 1, 2, 3",
    )?;
    let rows = query.query_and_then([], |row| {
        ensure!(row.get::<_, String>(6)? == trace_id, "a span is in another trace than {trace_id}");
        let span = |at: usize| -> Result<Span> { Ok((row.get(at)?, row.get(at + 1)?, row.get(at + 2)?)) };
        Ok((span(0)?, row.get::<_, Option<String>>(7)?.map(|_| span(3)).transpose()?))
    });
    rows?.collect()
}

/// Stops when it is dropped.
struct Mlflow {
    process: Child,
    url: String,
}

impl Mlflow {
    fn start(workshop: &Workshop, database: &Path) -> Result<Mlflow> {
        let mut command = peers::python(workshop, "mlflow", &["mlflow==3.18.2"])?;
        let (address, log) =
            (TcpListener::bind("127.0.0.1:0")?.local_addr()?, workshop.scratch("mlflow.log"));
        let output = File::create(&log)?;
        command
            .args(["-m", "mlflow", "server", "--host", "127.0.0.1", "--workers", "1"])
            .arg(format!("--port={}", address.port()))
            .arg(format!("--backend-store-uri=sqlite:///{}", database.display()))
            .env("MLFLOW_DISABLE_TELEMETRY", "true")
            .env("MLFLOW_MODEL_CATALOG_URI", "")
            .env("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
            .current_dir(workshop.scratch(""))
            .stdout(output.try_clone()?)
            .stderr(output);
        let mut server =
            Mlflow { process: command.process_group(0).spawn()?, url: format!("http://{address}") };
        let deadline = Instant::now() + Duration::from_secs(600);
        loop {
            let said = fs::read_to_string(&log)?;
            if said.contains("Uvicorn running") {
                return Ok(server);
            }
            ensure!(
                server.process.try_wait()?.is_none() && Instant::now() < deadline,
                "MLflow did not start:\n{said}"
            );
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Mlflow {
    fn drop(&mut self) {
        // SAFETY: `killpg` touches no memory. The group is the one made for the server and its children.
        unsafe { libc::killpg(self.process.id() as libc::pid_t, libc::SIGKILL) };
        let _ = self.process.wait();
    }
}
