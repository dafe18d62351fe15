//! Publishes a run as one trace, to a receiver of OpenTelemetry's protocol over HTTP.

mod anchor;
mod attributes;
mod delivery;
mod proxy;
mod receiver;
mod schema;
mod settings;
mod spans;
mod tls;
mod trace;

pub use self::anchor::{StartTime, TraceParent};
use self::delivery::Delivery;
use self::receiver::Receiver;
pub use self::settings::Settings;
use self::spans::Spans;
use self::trace::Trace;
use super::timeline::{BATCH, Scene, Tasking};
use crate::ops::Timeline;
use crate::state::IdRange;
use crate::units::{count, counted};
use crate::{Error, Result};

pub struct Options {
    pub traceparent: Option<TraceParent>,
    /// The time at the run's zero, in place of its own wall clock.
    pub start_time: Option<StartTime>,
    pub is_dry_run: bool,
}

pub struct Receipt {
    pub trace_id: u128,
    pub spans: u64,
    pub requests: u64,
}

/// Fails unless every span arrived. `tell` hears of retries and of the receiver's warnings.
pub fn publish(
    timeline: &Timeline,
    settings: &Settings,
    options: &Options,
    tell: &dyn Fn(&str),
) -> Result<Receipt> {
    let receiver = Receiver::new(settings, tell)?;
    let state = timeline.spans.state();
    let scene = Scene::of(state)?;
    let trace = Trace::of(state, &scene, options)?;
    let mut delivery = Delivery::new((!options.is_dry_run).then_some(receiver), tell);
    let failure = match deliver(&scene, &trace, settings, &mut delivery) {
        Ok(()) if delivery.rejected == 0 => {
            return Ok(Receipt { trace_id: trace.id, spans: delivery.arrived, requests: delivery.requests });
        }
        Ok(()) => {
            let reason = delivery.reason.map_or(String::new(), |reason| format!(": {reason}"));
            Error::new(format!("the receiver rejected {}{reason}", count(delivery.rejected)))
        }
        Err(error) if options.is_dry_run => return Err(error),
        Err(error) => error,
    };
    let arrived = count(delivery.arrived);
    let all = counted(trace.span_count, "span");
    let error = Error::new(format!("{arrived} of {all} arrived; {failure}")).in_file(settings.shown_url());
    Err(error.help(failure.advice().unwrap_or("the ids stay the same, so it is safe to publish again")))
}

/// A request has the spans of one process.
fn deliver(scene: &Scene, trace: &Trace, settings: &Settings, delivery: &mut Delivery) -> Result<()> {
    let tasking = Tasking::of(&scene.task_parts)?;
    let joining = scene.joining_flows(&tasking)?;
    let mut root = trace.root.clone();
    for part in scene.parts() {
        let (id, part) = &part?;
        let spans = Spans::of(trace, part, *id, &tasking, &joining)?;
        for tracks in
            Vec::from_iter(part.tracks.ids()).chunk_by(|&a, &b| part.process_id(a) == part.process_id(b))
        {
            let resource = spans::resource(part.process_of(tracks[0]), &settings.resource);
            let rows = IdRange::new(
                part.tracks.spans(tracks[0]).start,
                part.tracks.spans(tracks[tracks.len() - 1]).end,
            );
            let mut batch = Vec::new();
            for first in rows.clone().step_by(BATCH) {
                let (shown, args) = spans.details.shown(IdRange::new(first, rows.end.min(first + BATCH)))?;
                let root = root.take_if(|_| !shown.is_empty());
                for span in root.into_iter().chain(shown.into_iter().map(|span| spans.span(span, &args))) {
                    batch.push(span);
                    if batch.len() == settings.batch_size {
                        delivery.send(&resource, std::mem::take(&mut batch))?;
                    }
                }
            }
            delivery.send(&resource, batch)?;
        }
    }
    Ok(())
}
