//! Chooses the stretch to explain: the steady steps without the warm-up before them, or else all but the start-up.

use super::result::SteadySteps;
use crate::Result;
use crate::analysis::idle::active_extent;
use crate::analysis::steps::{Step, StepFinder};
use crate::link::State;
use crate::meaning::is_shutdown;
use crate::median::median;
use crate::state::{Part, Role, SpanId, StepSign, TrackKind, Window, one_by_one, saved_window};

/// A leading step warms up if it takes this many percent of the later ones. It is a judgement, above the jitter of steps.
const WARM_UP_PERCENT: i64 = 120;
/// One later step alone says little of what is usual.
const LONE_WARM_UP_PERCENT: i64 = 200;

pub struct Steady {
    pub summary: SteadySteps,
    pub window: Window,
    /// Those of the lowest rank among the ones that have most steps.
    pub steps: Vec<Step>,
}

pub struct Scope {
    /// `None` for the whole run.
    pub window: Option<Window>,
    pub steady: Option<Steady>,
    /// How much of the selected run is left out.
    pub outside: i64,
    /// As much of that as lies after the last work.
    pub tail: i64,
    /// As much of it as lies before the last rank's recording began.
    pub lead: i64,
    /// It is much less than the user selected.
    pub is_narrowed: bool,
}

impl Scope {
    pub fn of(state: &State, parts: &[Part]) -> Result<Scope> {
        let cut = state
            .window()
            .or_else(|| saved_window(parts).map(|saved| Window { from: saved.from, to: saved.to }));
        let recorded = one_by_one(parts).filter_map(active_extent).reduce(Window::joined);
        // A window may be open at one end, or reach beyond the run.
        let bounds = cut.unwrap_or(Window::ALL);
        let whole = recorded.map(|run| Window { from: bounds.clamp(run.from), to: bounds.clamp(run.to) });
        let steady = steady_steps(state, parts)?.filter(|steady| are_the_point(steady, parts, whole));
        let open = whole.filter(|_| steady.is_none() && cut.is_none());
        let started = open.and_then(|whole| after_start_up(parts, whole));
        let complete = open.filter(|_| started.is_none()).and_then(|whole| with_all_ranks(state, whole));
        let running = started.or(complete);
        let working = open.filter(|_| running.is_none()).and_then(|whole| before_tail(parts, whole));
        let own = steady.as_ref().map(|steady| steady.window).or(running).or(working);
        Ok(Scope {
            window: own.or(state.window()),
            steady,
            outside: own.zip(whole).map_or(0, |(own, whole)| (whole.length() - own.length()).max(0)),
            tail: working.zip(whole).map_or(0, |(working, whole)| whole.to - working.to),
            lead: complete.zip(whole).map_or(0, |(complete, whole)| complete.from - whole.from),
            is_narrowed: own.zip(whole).is_some_and(|(own, whole)| own.length() < whole.length() / 10 * 9),
        })
    }
}

/// A few short spans that merely sound like steps may be a detail of the run, and not what it is for.
fn are_the_point(steady: &Steady, parts: &[Part], whole: Option<Window>) -> bool {
    const MANY_STEPS: u64 = 5;
    let SteadySteps { count, warm_up_count, warm_up_ns, .. } = steady.summary;
    let is_certain =
        |part: &Part| part.meanings.iter().any(|meaning| meaning.step >= Some(StepSign::Certain));
    parts.iter().any(is_certain)
        || count + warm_up_count >= MANY_STEPS
        || whole.is_none_or(|whole| steady.window.length().saturating_add(warm_up_ns) >= whole.length() / 4)
}

/// From when the last rank had started its communication library until the last began to stop it. `None` if none did.
fn after_start_up(parts: &[Part], whole: Window) -> Option<Window> {
    let mut started = None;
    let mut stopping = None;
    let mut longest_start = 0;
    for part in one_by_one(parts).filter(|part| part.has_role(|role| role == Role::Startup)) {
        for span in part.spans.ids().filter(|&span| part.role_of(span).is_communication()) {
            let [start, end] = part.times(span);
            if part.role_of(span) == Role::Startup {
                started = started.max(Some(end));
                longest_start = longest_start.max(end - start);
            }
            stopping = stopping.max(is_shutdown(part.name_of(span)).then_some(start));
        }
    }
    let running = Window { from: whole.clamp(started?), to: whole.clamp(stopping.unwrap_or(whole.to)) };
    // A program may use the library only briefly, and do most of its work before or after that.
    (running.length() > (whole.length() - longest_start).max(0) / 10).then_some(running)
}

/// From when the last rank's recording began, if that is much later. Until then the others only wait for it.
fn with_all_ranks(state: &State, whole: Window) -> Option<Window> {
    let firsts = state
        .links()
        .starts
        .chunk_by(|a, b| a.0 == b.0)
        .filter_map(|own| own.iter().map(|&(.., start)| start).min());
    let from = firsts.max()?;
    (whole.length() / 20..whole.length() / 2)
        .contains(&from.saturating_sub(whole.from))
        .then_some(Window { from, ..whole })
}

/// A profiler waits for the device as it stops, which may be long after the last work. `None` unless it is.
fn before_tail(parts: &[Part], whole: Window) -> Option<Window> {
    let work_of = |part: &Part| {
        let is_work = |&span: &SpanId| {
            !matches!(part.role_of(span), Role::Blocking(_) | Role::Overlay | Role::Lifetime)
        };
        part.extent_of(part.spans.ids().filter(is_work))
    };
    let last_end = one_by_one(parts).filter_map(work_of).reduce(Window::joined)?.to;
    let begins_later = |part: &Part| {
        part.spans
            .ids()
            .any(|span| matches!(part.role_of(span), Role::Blocking(_)) && part.times(span)[0] > last_end)
    };
    let is_long = whole.to.saturating_sub(last_end) > whole.length() / 20 && last_end > whole.from;
    (is_long && one_by_one(parts).any(begins_later)).then_some(Window { to: last_end, ..whole })
}

/// `None` if there are no steps, or if the user selected a window with fewer than two.
fn steady_steps(state: &State, parts: &[Part]) -> Result<Option<Steady>> {
    let mut finder = StepFinder::new(state.vocabulary());
    for part in one_by_one(parts) {
        finder.add(part);
    }
    let Some(mut all) = finder.finish()?.and_then(|found| found.sum_up(None, usize::MAX)) else {
        return Ok(None);
    };
    let selected = state.window().unwrap_or(Window::ALL);
    let is_inside = |step: &Step| {
        let period = step.period();
        10 * i128::from(selected.clamp(period.to) - selected.clamp(period.from))
            >= 9 * i128::from(step.period_ns)
    };
    all.rows.retain(is_inside);
    let saved = saved_window(parts);
    if let Some(saved) = &saved {
        // Nothing tells how much of a step at either end was cut off.
        all.rows.retain(|step| saved.from < step.period().from && step.end_ns < saved.to);
    }
    let by_rank = || all.rows.chunk_by(|a, b| a.rank == b.rank);
    let Some(own) = by_rank().rev().max_by_key(|steps| steps.len()) else { return Ok(None) };
    if own.len() < 2 && (state.window().is_some() || saved.is_some()) {
        return Ok(None);
    }

    let last_end = all.rows.iter().map(|step| step.end_ns).fold(i64::MIN, i64::max);
    let end = one_by_one(parts).map(|part| end_of_programs(part, last_end)).fold(last_end, i64::max);
    // Steps that only start programs say nothing of how long those take, or of their warm-up.
    let outlasting = Some(end - last_end).filter(|&time| time > (last_end - own[0].period().from) / 10);
    let (warm_up, steps) = own.split_at(if outlasting.is_some() { 0 } else { warm_up_count(own) });
    let end = if outlasting.is_some() { end } else { last_end };
    let own_start = steps[0].period().from;
    // Captures begin apart, and the ranks that are there first only wait for the others.
    let starts =
        by_rank().map(|steps| steps[0].period().from).filter(|&start| start < own_start.midpoint(end));
    let start = starts.fold(own_start, i64::max);
    let total = |steps: &[Step]| steps.iter().fold(0i64, |sum, step| sum.saturating_add(step.period_ns));
    let summary = SteadySteps {
        name: all.name.clone(),
        count: steps.len() as u64,
        mean_period_ns: total(steps).saturating_add(outlasting.unwrap_or(0)) / steps.len() as i64,
        warm_up_count: warm_up.len() as u64,
        warm_up_ns: total(warm_up),
    };
    let window = Window { from: selected.clamp(start), to: selected.clamp(end) };
    Ok((window.from < window.to).then(|| Steady { summary, window, steps: steps.to_vec() }))
}

/// When a CPU is done with the programs that were started by `time`. Nothing ties their operations to a step.
fn end_of_programs(part: &Part, time: i64) -> i64 {
    if !part.meanings.iter().any(|meaning| meaning.dispatches) {
        return time;
    }
    let spans = || part.tracks.of_kind(TrackKind::Thread).flat_map(|track| part.tracks.spans(track));
    let dispatches = spans().filter(|&span| part.meaning_of(span).dispatches).map(|span| part.times(span)[0]);
    let next = dispatches.filter(|&start| start > time).min().unwrap_or(i64::MAX);
    let operations = spans().filter(|&span| part.meaning_of(span).is_compiled).map(|span| part.times(span));
    operations.filter(|&[start, _]| start < next).map(|[_, end]| end).fold(time, i64::max)
}

/// How many of the first steps are much slower than the later ones that do the same. It is at most half of them.
fn warm_up_count(steps: &[Step]) -> usize {
    let later = &steps[steps.len() / 2..];
    let is_slow = |step: &&Step| {
        let alike = later.iter().filter(|other| (other.phase, other.tokens) == (step.phase, step.tokens));
        // It bounds the work.
        let mut periods = Vec::from_iter(alike.map(|other| other.period_ns).take(1000));
        let percent = if periods.len() > 1 { WARM_UP_PERCENT } else { LONE_WARM_UP_PERCENT };
        // What comes back every so many steps, such as a checkpoint, is part of the steady state.
        let recurs = periods
            .iter()
            .any(|&period| period.abs_diff(step.period_ns) < step.period_ns.unsigned_abs() / 10);
        !periods.is_empty() && !recurs && step.period_ns / percent > median(&mut periods) / 100
    };
    // A capture may end early in its last step, which then is no measure of the one before.
    if let [first, second] = steps
        && second.kernel_count < first.kernel_count / 2
    {
        return 0;
    }
    steps[..steps.len() / 2].iter().take_while(is_slow).count()
}
