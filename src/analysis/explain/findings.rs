//! Adds up the path by topic, has each topic described, and replays the graph for the gains.

use std::collections::BTreeMap;

use super::case::Case;
use super::causes::Causes;
use super::communication::Communication;
use super::kernels::Kernels;
use super::result::Finding;
use super::topics::{Tally, Topic, longest_first};
use super::{host, outliers, pipeline, starving, synchronisation, tasks};
use crate::analysis::path::{Gain, Piece, Scaling, is_doubtful};
use crate::state::SpanRef;

/// What has this percentage of the path is a finding even if other work would leave no gain.
const DOMINANT_PERCENT: i64 = 25;

/// It bounds the number of replays.
const MOST_TOPICS: usize = 12;

/// Largest gain first.
pub fn findings(case: &Case, causes: &Causes, communication: &Communication) -> Vec<Finding> {
    let mut tallies = BTreeMap::<Topic, Tally>::new();
    let mut host_code = Vec::new();
    for piece in case.study.pieces() {
        if let Some((topic, percent)) = causes.of(&piece) {
            let tally = tallies.entry(topic).or_default();
            tally.add(&piece, piece.span.map(|span| case.rank_of(span)));
            tally.percents_left.insert(percent);
            host_code.extend((topic == Topic::HostCode).then_some(piece));
        }
    }
    let mut found = Vec::new();
    let blocked = synchronisation::blocked_calls(case);
    found.extend(synchronisation::finding(case, &blocked).map(|finding| (Topic::Synchronisation, finding)));
    found.extend(pipeline::bubbles(case).map(|finding| (Topic::Bubbles, finding)));
    found.retain(|(_, finding)| case.matters(finding.time_ns));
    for (topic, time) in longest_first(tallies.iter().map(|(&topic, tally)| (topic, tally.time))) {
        if case.matters(time) && found.len() < MOST_TOPICS {
            let finding = describe(case, causes, communication, topic, &tallies[&topic], &mut host_code);
            found.extend(finding.map(|finding| (topic, finding)));
        }
    }

    let topics = Vec::from_iter(found.iter().map(|&(topic, _)| topic));
    let mut rows = Vec::new();
    for ((topic, finding), gain) in found.into_iter().zip(gains(case, causes, &topics, &tallies)) {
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
    host_code: &mut Vec<Piece>,
) -> Option<Finding> {
    Some(match topic {
        Topic::Straggler => causes.excess.as_ref()?.finding(case, tally)?,
        Topic::Input => host::input(case, tally),
        Topic::HostCode => starving::host_code(case, tally, std::mem::take(host_code)),
        Topic::Launches => causes.launches.finding(case, tally)?,
        Topic::Allocation => host::allocation(case, tally),
        Topic::Compilation => host::compilation(case, tally),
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

fn gains(case: &Case, causes: &Causes, topics: &[Topic], tallies: &BTreeMap<Topic, Tally>) -> Vec<Gain> {
    let percents_of = |topic| {
        tallies.get(topic).map_or(Vec::new(), |tally| Vec::from_iter(tally.percents_left.iter().copied()))
    };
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
    case.study.gains(&Vec::from_iter(topics.iter().map(percents_of)), scaling_of, freeing)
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
    let is_halved = matches!(topic, Topic::LightKernels | Topic::ShortKernels);
    if is_halved && gain.likely < finding.time_ns / 4 {
        finding.evidence.push(
            "With faster kernels, the host or other work would set the pace, and that limits the gain."
                .into(),
        );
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
