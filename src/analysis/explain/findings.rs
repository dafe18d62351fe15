//! Adds up the path by topic, has each topic described, and replays the graph for the gains.

use std::collections::BTreeMap;

use super::case::Case;
use super::causes::Causes;
use super::communication::Communication;
use super::kernels::Kernels;
use super::result::Finding;
use super::topics::{Tally, Topic, longest_first};
use super::{host, outliers, pipeline, starving, synchronisation, tasks};
use crate::analysis::path::{Gain, MOST_CHANGES, Piece, Scaling, is_doubtful};
use crate::state::SpanRef;

/// What has this percentage of the path is a finding even if other work would leave no gain.
const DOMINANT_PERCENT: i64 = 25;

/// Largest gain first.
pub fn findings(case: &Case, causes: &Causes, communication: &Communication) -> Vec<Finding> {
    let mut tallies = BTreeMap::<Topic, Tally>::new();
    for piece in case.study.pieces() {
        if let Some((topic, _)) = causes.of(&piece) {
            tallies.entry(topic).or_default().add(&piece, piece.span.map(|span| case.rank_of(span)));
        }
    }
    let mut found = Vec::new();
    let blocked = synchronisation::blocked_calls(case);
    found.extend(synchronisation::finding(case, &blocked).map(|finding| (Topic::Synchronisation, finding)));
    found.extend(pipeline::bubbles(case).map(|finding| (Topic::Bubbles, finding)));
    found.retain(|(_, finding)| case.matters(finding.time_ns));
    for (topic, time) in longest_first(tallies.iter().map(|(&topic, tally)| (topic, tally.time))) {
        if case.matters(time) && found.len() < MOST_CHANGES {
            found
                .extend(describe(case, causes, communication, topic, &tallies[&topic]).map(|it| (topic, it)));
        }
    }

    let topics = Vec::from_iter(found.iter().map(|&(topic, _)| topic));
    let mut rows = Vec::new();
    for ((topic, finding), gain) in found.into_iter().zip(gains(case, causes, &topics)) {
        let finding = with_gain(case, finding, topic, gain);
        let is_dominant =
            tallies.contains_key(&topic) && finding.time_ns / DOMINANT_PERCENT >= case.length() / 100;
        if is_dominant || finding.gain_ns.is_some_and(|gain| case.matters(gain)) {
            let short_tasks = (topic == Topic::Runtime).then(|| tasks::short_tasks(case, &finding)).flatten();
            rows.extend([finding].into_iter().chain(short_tasks));
        }
    }
    rows.extend(outliers::finding(case));
    rows.sort_by_key(|finding| std::cmp::Reverse(finding.gain_ns));
    rows
}

fn describe(
    case: &Case,
    causes: &Causes,
    communication: &Communication,
    topic: Topic,
    tally: &Tally,
) -> Option<Finding> {
    let is_its_own = |piece: &Piece| causes.of(piece).is_some_and(|(own, _)| own == topic);
    Some(match topic {
        Topic::Straggler => causes.excess.as_ref()?.finding(case, tally)?,
        Topic::Input => host::input(case, tally),
        Topic::HostCode => starving::host_code(case, tally, case.study.pieces().filter(is_its_own)),
        Topic::Launches => causes.launches.finding(case, tally)?,
        Topic::Allocation => host::allocation(case, tally),
        Topic::PageableCopies => host::pageable_copies(case, tally, &causes.pageable),
        Topic::Copies => host::copies(case, tally),
        Topic::Communication => communication.finding(case, tally),
        Topic::Runtime => tasks::runtime(case, tally),
        Topic::BelowRoofline => causes.kernels.below_roofline(case, tally),
        Topic::LightKernels => causes.kernels.light(case, tally)?,
        Topic::ShortKernels => Kernels::short(case, tally)?,
        Topic::Untraced => host::untraced(case, tally),
        Topic::HotSpot(name) => host::hot_spot(case, tally, name),
        Topic::Synchronisation | Topic::Bubbles => return None,
    })
}

fn gains(case: &Case, causes: &Causes, topics: &[Topic]) -> Vec<Gain> {
    if topics.is_empty() {
        return Vec::new();
    }
    let change_of = |topic: Topic| topics.iter().position(|&own| own == topic);
    let scaling_of = |piece: &Piece| {
        let (topic, percent) = causes.of(piece)?;
        Some(Scaling { change: change_of(topic)?, percent })
    };
    let freeing = |span: SpanRef| match case.parts()[span.part].role_of(span.span) {
        role if synchronisation::may_block(role) => change_of(Topic::Synchronisation),
        role if pipeline::waits_for_message(role) => change_of(Topic::Bubbles),
        _ => None,
    };
    case.study.gains(scaling_of, freeing).into()
}

fn with_gain(case: &Case, mut finding: Finding, topic: Topic, mut gain: Gain) -> Finding {
    let is_removed_whole = !matches!(
        topic,
        Topic::Straggler
            | Topic::BelowRoofline
            | Topic::LightKernels
            | Topic::ShortKernels
            | Topic::Synchronisation
            | Topic::Bubbles
    );
    if is_removed_whole && gain.likely < finding.time_ns / 2 {
        finding.evidence.push("Without it, other work would end last, and that limits the gain.".into());
        // That other work may depend on it in a way that is not recorded.
        if is_doubtful(&case.study.path, case.state.notes()) {
            gain.high = finding.time_ns;
        }
    }
    // The time of bubbles is an average over the stages, and the last stage may have more.
    let most = if topic == Topic::Bubbles { i64::MAX } else { finding.time_ns };
    let [gain_ns, gain_low_ns, gain_high_ns] =
        [gain.likely, gain.low, gain.high].map(|gain| Some(gain.min(most)));
    // A finding may already know that its cause cannot always be removed.
    let finding =
        Finding { gain_ns, gain_low_ns: finding.gain_low_ns.or(gain_low_ns), gain_high_ns, ..finding };
    match topic {
        // No trace tells whether a result was needed, whether a kernel can be tuned or fused, or what a schedule allows.
        Topic::Synchronisation
        | Topic::Bubbles
        | Topic::BelowRoofline
        | Topic::LightKernels
        | Topic::ShortKernels => finding.perhaps_without_gain(),
        _ => finding,
    }
}
