//! Python tracing records the profiler's own start and stop, which can take seconds and are no part of the program.

use crate::meaning::xla;
use crate::state::builder::{Builder, NewSpan};

/// Gives those frames a category of their own, with what they call and what does next to nothing but call them.
pub fn mark_profiler_frames(builder: &mut Builder) {
    let labels = builder.labels_where(xla::starts_or_stops_profiler);
    if labels.is_empty() {
        return;
    }
    /// A recording has one of each.
    const MOST_FRAMES: usize = 16;
    let frames = builder.spans.iter().filter(|span| labels.contains(&span.label));
    let frames = Vec::from_iter(frames.take(MOST_FRAMES).copied());
    for span in builder.spans.ids() {
        let own = builder.spans[span];
        let belongs = |frame: &NewSpan| {
            let shared = own.end.min(frame.end) - own.start.max(frame.start);
            own.track == frame.track && shared > 0 && shared >= (own.end - own.start) / 10 * 9
        };
        if frames.iter().any(belongs) && builder.label_category(own.label) == "python_function" {
            builder.spans[span].label = builder.with_category(own.label, xla::PROFILING);
        }
    }
}
