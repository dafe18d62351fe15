//! Tells from a thread's waits whether they are for a producer that works flat out. Each of those would end when the producer
//! is ready, however early it began.

use crate::median::median;
use crate::thresholds::SURE_BATCH_WAIT_NS;

/// One span in which a thread gets something from outside the trace.
#[derive(Clone, Copy)]
pub struct Take {
    pub start: i64,
    pub end: i64,
    pub waited: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// It is known to be a producer, but a call takes some time even if its batch is ready.
    Loader,
    /// It may as well be a timer, or answer a request.
    Unknown,
    /// It may as well be a disk.
    Read,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    SetsThePace,
    Unsure,
    /// The thread does not wait for it to speak of.
    KeepsUp,
}

/// Cuts where the consumer is away for long, since the queue then fills and the producer stops.
pub fn series(takes: &[Take]) -> impl Iterator<Item = &[Take]> {
    let longest = takes.iter().map(|take| take.waited).max().unwrap_or(0);
    let usual = median_of(takes.windows(2).map(|pair| pair[1].start - pair[0].end));
    takes.chunk_by(move |earlier, later| {
        later.start - earlier.end <= longest.saturating_add(usual).saturating_mul(3)
    })
}

/// Whether a take's time is surely waiting.
pub fn waits(take: &Take, source: Source) -> bool {
    take.waited > if source == Source::Loader { SURE_BATCH_WAIT_NS } else { 0 }
}

pub fn verdict(series: &[Take], source: Source) -> Verdict {
    // The first may wait for the producer to start, and the last for it to stop.
    let [first, inner @ .., _] = series else { return few(source) };
    let Some(last) = inner.last() else { return few(source) };
    let take_a_tenth = |is_counted: &dyn Fn(&&Take) -> bool| {
        inner.iter().filter(is_counted).map(|take| take.waited).fold(0, i64::saturating_add)
            > (last.end - first.end) / 10
    };
    // A single long wait may be a hiccup.
    let recur = series[1..].iter().filter(|take| waits(take, source)).count() > 1
        && take_a_tenth(&|take| waits(take, source));

    // A producer keeps its beat, and the waits make up for the consumer's changes. An answer takes its own time instead.
    let of_waits = spread(inner.iter().map(|take| take.waited));
    let of_beat = spread(series[..series.len() - 1].windows(2).map(|pair| pair[1].end - pair[0].end));
    match source {
        Source::Loader if recur => Verdict::SetsThePace,
        Source::Unknown if recur && of_beat <= of_waits + of_waits / 2 => Verdict::SetsThePace,
        Source::Read if recur && of_waits > of_beat + of_beat / 2 => Verdict::SetsThePace,
        Source::Unknown => Verdict::Unsure,
        Source::Loader if inner.iter().any(|take| waits(take, source)) => Verdict::Unsure,
        _ if take_a_tenth(&|_| true) => Verdict::Unsure,
        _ => Verdict::KeepsUp,
    }
}

fn few(source: Source) -> Verdict {
    if source == Source::Read { Verdict::KeepsUp } else { Verdict::Unsure }
}

fn median_of(times: impl Iterator<Item = i64>) -> i64 {
    let mut times = Vec::from_iter(times);
    if times.is_empty() { 0 } else { median(&mut times) }
}

/// The median deviation.
fn spread(times: impl Iterator<Item = i64> + Clone) -> i64 {
    let usual = median_of(times.clone());
    median_of(times.map(|time| time.saturating_sub(usual).saturating_abs()))
}
