use std::process::ExitCode;

use clap::ValueHint;
use spanwise::Result;
use spanwise::flags::SelectionFlags;
use spanwise::ops::nothing_to_report;
use spanwise::write::{PublishOptions, PublishSettings, StartTime, TraceParent, counted, publish};

use crate::commands::flags::{RunFlags, print_line};
use crate::commands::session::Session;

/// Send a run to Jaeger, Tempo or any other OpenTelemetry receiver
#[derive(clap::Args)]
#[command(after_help = "\
Prints the trace's id. Headers, compression, TLS and the service's name come from the standard variables:
OTEL_EXPORTER_OTLP_HEADERS, _COMPRESSION, _PROTOCOL, _TIMEOUT, _CERTIFICATE, OTEL_SERVICE_NAME and others.

Examples:
  spanwise publish profile.json
  spanwise publish ranks/ --within 'ProfilerStep*:1' --endpoint https://tempo.example.com:4318
  spanwise publish profile.json --traceparent \"$TRACEPARENT\"
  spanwise publish build.json --start-time 2025-03-01T12:00:00Z --dry-run")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,

    /// The receiver's address for OTLP over HTTP, with or without /v1/traces
    /// [default: $OTEL_EXPORTER_OTLP_ENDPOINT, or http://localhost:4318]
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    endpoint: Option<String>,

    /// Put the spans under this span of a caller, written as in W3C Trace Context
    #[arg(long, value_name = "00-TRACEID-SPANID-FLAGS")]
    traceparent: Option<TraceParent>,

    /// When the run began, if it has no wall clock or a wrong one: 2025-03-01T12:00:00Z, a Unix time, or `now`
    #[arg(long, value_name = "TIME")]
    start_time: Option<StartTime>,

    /// Say how much would be sent and where, but send nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let settings = PublishSettings::from_environment(flags.endpoint)?;
    let run = session.open(&flags.run.inputs)?;
    let focus = flags.selection.into();
    session.show(&session.notes(&run, &focus)?);
    let timeline = run.select(&focus)?.timeline(false)?;
    session.show(&timeline.notes);
    let options = PublishOptions {
        traceparent: flags.traceparent,
        start_time: flags.start_time,
        is_dry_run: flags.dry_run,
    };
    let receipt = publish(&timeline, &settings, &options, &|message| session.say(message))?;
    if receipt.spans == 0 {
        session.show(&[nothing_to_report()]);
        return Ok(ExitCode::SUCCESS);
    }
    let spans = counted(receipt.spans, "span");
    let requests = counted(receipt.requests, "request");
    let verb = if flags.dry_run { "would send" } else { "sent" };
    session.say(&format!("{verb} {spans} in {requests} to {}", settings.shown_url()));
    print_line(format!("{:032x}", receipt.trace_id))?;
    Ok(ExitCode::SUCCESS)
}
