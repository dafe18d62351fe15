//! Gives each row its verdict, and says which rows decide that of the whole.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::alike::typical_change;
use super::estimate::{Evidence, Measured, Typical};
use super::footing::{Family, Footed};
use super::net::{self, Net};
use super::result::{Adjusted, Launcher, Rename, Row};
use super::runs::Runs;
use super::sample::SampleRow;
use super::verdict::{DRIFT, Gate, Judgement, NEGLIGIBLE, RISK, Standard, Verdict};
use super::{renames, replacements};
use crate::analysis::Total;
use crate::analysis::rows::Key;

pub struct Judge<'a> {
    /// The base and the head, as they were recorded and as they are judged.
    pub recorded: [&'a Footed<'a>; 2],
    pub footed: [&'a Footed<'a>; 2],
    /// Other footings that may be just as fair.
    pub rivals: Vec<[Footed<'a>; 2]>,
    pub has_unequal_ranks: bool,
    /// Those whose speed the runs were brought to.
    pub families: Vec<Family>,
    pub is_paired: bool,
    pub rows_are_kernels: bool,
    pub gate: Gate,
    /// What the base's shares are of.
    pub whole: f64,
}

pub struct Judged {
    pub duration: Judgement,
    pub adjusted_duration: Option<Box<Adjusted>>,
    pub launchers: Vec<Launcher>,
}

/// The keys of the totals keep their figures, and get the verdict of the adjusted ones.
pub fn with_verdict(
    of_totals: Judgement,
    judgement: Judgement,
    delta: f64,
) -> (Judgement, Option<Box<Adjusted>>) {
    let Judgement { verdict, fails_gate, change, interval } = judgement;
    (
        Judgement { verdict, fails_gate, ..of_totals },
        Some(Box::new(Adjusted { delta_ns: delta.round() as Total, change, interval })),
    )
}

/// On a host, time drifts between operators from run to run, as with page faults, and no single run shows that. So like
/// calls count there only if the run's length bears the change out.
fn like_for_like(sides: [&Footed; 2], keys: [&Key; 2], delta: f64) -> Option<Typical> {
    let [base, head] = [0, 1].map(|side| sides[side].runs.rows_of(keys[side]).next().flatten());
    let (base, head) = base.zip(head)?;
    let typical =
        typical_change([&base.details().alike, &head.details().alike], [base.exclusive, head.exclusive])?;
    let family = Family::of(keys[0]);
    let growth = sides[1].durations(family).mean() - sides[0].durations(family).mean();
    let is_borne_out = growth * head.rank_count as f64 / delta >= 0.5;
    let shift = (sides[1].speed(0, family) / sides[0].speed(0, family)).ln();
    (is_borne_out || family == Family::Device)
        .then_some(Typical { change: typical.change - shift, ..typical })
}

impl Judge<'_> {
    /// The major rows share one half of the risk, and the duration has the other. Minor rows decide nothing.
    pub fn judge(&self, rows: &mut [Row], renames: &[Rename]) -> Judged {
        // A stall moves easily from one instruction to the next, so of a kernel only the sum counts.
        for row in rows.iter_mut() {
            row.is_major =
                row.can_be_major() && self.is_large(row.ends().map(|times| times.exclusive_ns as f64));
        }
        let nets = net::find(rows, self.footed, self.rows_are_kernels);
        let members = self.members(rows, &nets);
        let is_netted = |position: usize| members.get(&position).is_some_and(Option::is_some);
        let mut pairs = renames::pairs(rows, renames);
        for &[old, new] in &pairs {
            let times = [rows[old].ends()[0].exclusive_ns, rows[new].ends()[1].exclusive_ns];
            (rows[old].renamed, rows[new].renamed) = (Some(times), Some(times));
        }
        pairs.retain(|pair| !pair.iter().copied().any(is_netted));
        for &[old, new] in &pairs {
            rows[new].is_major |= std::mem::take(&mut rows[old].is_major);
        }
        let alone = rows.iter().enumerate().filter(|&(position, row)| row.is_major && !is_netted(position));
        let major_count = alone.count() + nets.iter().filter(|net| self.is_large_net(net)).count();
        let count = rows.len();
        let standard = |is_major: bool| self.standard(if is_major { major_count.max(1) } else { count });

        rows.par_iter_mut().with_min_len(500).for_each(|row| {
            let is_large = self.is_large(row.ends().map(|times| times.exclusive_ns as f64));
            let may_decide = row.is_major || row.may_decide && is_large;
            (row.judgement, row.adjusted) = self.judge_row([&row.key; 2], standard(may_decide));
        });
        for [old, new] in pairs {
            let judged = self.judge_row([&rows[old].key, &rows[new].key], standard(rows[new].is_major));
            let net = rows[old].delta_exclusive_ns + rows[new].delta_exclusive_ns;
            for position in [old, new] {
                (rows[position].judgement, rows[position].adjusted) = judged.clone();
                rows[position].net_of_rename = Some(net);
            }
        }
        let mut launchers = self.judge_nets(rows, &nets, &members, standard);

        let (duration, adjusted_duration, growth) = self.judge_duration();
        if duration.verdict != Verdict::Slower {
            replacements::excuse(rows, &mut launchers, self.footed);
        }
        // The cause may be on a rank that one side lacks.
        if !self.has_unequal_ranks {
            self.promote_causes(rows, growth, standard(true));
        }
        for row in rows {
            row.judgement.fails_gate &= row.is_major;
        }
        Judged { duration, adjusted_duration, launchers }
    }

    pub fn is_large(&self, times: [f64; 2]) -> bool {
        (0..2).any(|side| {
            times[side] > 0.0 && times[side] >= self.gate.min_share * self.footed[side].runs.whole()
        })
    }

    fn is_large_net(&self, net: &Net) -> bool {
        self.is_large([0, 1].map(|side| net.measured(side).mean()))
    }

    fn negligible(&self) -> f64 {
        NEGLIGIBLE.min(self.gate.min_share)
    }

    /// For one of so many rows.
    fn standard(&self, count: usize) -> Standard {
        Standard {
            risk: RISK / 2.0 / count as f64,
            allowance: DRIFT,
            whole: self.whole,
            negligible: self.negligible(),
            fail_above: self.gate.fail_above,
            new_below: 0.0,
        }
    }

    pub fn evidence(&self, [base, head]: [Measured; 2]) -> Evidence {
        Evidence { base, head, is_paired: self.is_paired, typical: None, rivals: Vec::new() }
    }

    fn evidence_of_row(&self, sides: [&Footed; 2], keys: [&Key; 2]) -> Evidence {
        let evidence = self.evidence([0, 1].map(|side| sides[side].measured(keys[side])));
        let can_matter = evidence.delta().abs() >= self.negligible() * self.whole;
        let typical = (evidence.is_single() && can_matter)
            .then(|| like_for_like(sides, keys, evidence.delta()))
            .flatten();
        Evidence { typical, ..evidence }
    }

    fn judge_row(&self, keys: [&Key; 2], standard: Standard) -> (Judgement, Option<Box<Adjusted>>) {
        let mut evidence = self.evidence_of_row(self.footed, keys);
        evidence.rivals.extend(self.rivals.iter().map(|sides| self.evidence_of_row(sides.each_ref(), keys)));
        if self.has_unequal_ranks {
            let of_a_rank = |row: &SampleRow| row.exclusive / Total::from(row.rank_count.max(1));
            evidence.rivals.push(
                self.evidence([0, 1].map(|side| self.footed[side].measured_part(keys[side], of_a_rank))),
            );
        }
        let judgement = standard.judge(&evidence);
        if !self.footed[0].is_adjusted() {
            return (judgement, None);
        }
        with_verdict(standard.judge(&self.evidence_of_row(self.recorded, keys)), judgement, evidence.delta())
    }

    /// By the rows that have a part in any net: the net that has most of the row's change, if nets have most of it.
    fn members(&self, rows: &[Row], nets: &[Net]) -> FxHashMap<usize, Option<usize>> {
        let mut deltas = FxHashMap::<usize, Vec<(usize, f64)>>::default();
        for (number, net) in nets.iter().enumerate() {
            for (row, delta) in net.deltas() {
                deltas.entry(row).or_default().push((number, delta));
            }
        }
        let choose = |(row, deltas): (usize, Vec<(usize, f64)>)| {
            let in_nets: f64 = deltas.iter().map(|&(_, delta)| delta).sum();
            let rest = self.evidence(self.footed.map(|side| side.measured(&rows[row].key))).delta() - in_nets;
            let largest = deltas.into_iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
            (row, largest.filter(|&(_, delta)| delta.abs() > rest.abs()).map(|(net, _)| net))
        };
        deltas.into_iter().map(choose).collect()
    }

    fn judge_nets(
        &self,
        rows: &mut [Row],
        nets: &[Net],
        members: &FxHashMap<usize, Option<usize>>,
        standard: impl Fn(bool) -> Standard,
    ) -> Vec<Launcher> {
        let mut launchers = Vec::from_iter(
            nets.iter().map(|net| self.judge_net(rows, net, standard(self.is_large_net(net)))),
        );
        for (&position, &net) in members {
            let row = &mut rows[position];
            let (judgement, delta) = match net.map(|net| &launchers[net]) {
                Some(launcher) => {
                    row.launcher = Some(launcher.name.clone());
                    row.is_major &= launcher.is_major;
                    let fails_gate = launcher.judgement.fails_gate && row.delta_exclusive_ns > 0;
                    (
                        Judgement { fails_gate, ..launcher.judgement },
                        (launcher.after_ns - launcher.before_ns) as f64,
                    )
                }
                None => {
                    let rest = self.evidence([0, 1].map(|side| self.outside_nets(position, row, nets, side)));
                    row.is_major &= self.is_large([rest.base.mean(), rest.head.mean()]);
                    (standard(row.is_major).judge(&rest), rest.delta())
                }
            };
            (row.judgement, row.adjusted) = with_verdict(row.judgement, judgement, delta);
        }
        launchers.sort_by_key(|launcher| std::cmp::Reverse((launcher.after_ns - launcher.before_ns).abs()));
        launchers
    }

    fn outside_nets(&self, position: usize, row: &Row, nets: &[Net], side: usize) -> Measured {
        let mut rest = self.footed[side].measured(&row.key);
        for values in nets.iter().flat_map(|net| net.values_of(position, side)) {
            for (rest, value) in rest.values.iter_mut().zip(values) {
                *rest = (*rest - value).max(0.0);
            }
        }
        rest
    }

    fn judge_net(&self, rows: &[Row], net: &Net, standard: Standard) -> Launcher {
        let evidence = self.evidence([0, 1].map(|side| net.measured(side)));
        // A trifle that went does not make what came any less new.
        let new_below = if net.launcher.is_empty() { self.gate.min_share * standard.whole } else { 0.0 };
        let judgement = Standard { new_below, ..standard }.judge(&evidence);
        let is_major = self.is_large_net(net);
        let names = |side: usize| net.rows(side).into_iter().map(|row| rows[row].key.name.clone()).collect();
        Launcher {
            name: if net.launcher.is_empty() { Launcher::ELSEWHERE } else { net.launcher }.into(),
            before_ns: evidence.base.mean().round() as Total,
            after_ns: evidence.head.mean().round() as Total,
            names_before: names(0),
            names_after: names(1),
            judgement: Judgement { fails_gate: judgement.fails_gate && is_major, ..judgement },
            is_major,
            is_replacement: false,
        }
    }

    /// Also returns the change that was judged.
    fn judge_duration(&self) -> (Judgement, Option<Box<Adjusted>>, f64) {
        if let [Some(before), Some(after)] = self.recorded.map(|side| side.runs.latency()) {
            let standard =
                Standard { risk: RISK, whole: before.mean(), negligible: NEGLIGIBLE, ..self.standard(1) };
            return (standard.judge(&self.evidence([before, after])), None, 0.0);
        }
        let evidence_of =
            |sides: [&Footed; 2], family: Family| self.evidence(sides.map(|side| side.durations(family)));
        let outside = self.recorded.map(|side| {
            side.runs
                .mean(Runs::WALL, |_, sample| sample.duration - sample.steps.map_or(0, |steps| steps.total))
        });
        let judge = |evidence: &Evidence| {
            // Steps say nothing of the noise in what lies outside them, such as start-up, so all change there may be noise.
            let drift = (outside[1] - outside[0]).abs() as f64
                / evidence.base.mean().min(evidence.head.mean()).max(1.0);
            let whole = evidence.base.mean();
            Standard { allowance: DRIFT + drift, whole, negligible: NEGLIGIBLE, ..self.standard(1) }
                .judge(evidence)
        };
        let recorded = evidence_of(self.recorded, Family::Host);
        if !self.footed[0].is_adjusted() {
            return (judge(&recorded), None, recorded.delta());
        }
        // Either the host or the GPU may set the pace, so the speed that accounts for more of the change is taken.
        let delta = |family| evidence_of(self.footed, family).delta().abs();
        let family = self.families.iter().copied().min_by(|&a, &b| delta(a).total_cmp(&delta(b)));
        let family = family.unwrap_or(Family::Host);
        let mut adjusted = evidence_of(self.footed, family);
        adjusted.rivals.extend(self.rivals.iter().map(|sides| evidence_of(sides.each_ref(), family)));
        let (judgement, figures) = with_verdict(judge(&recorded), judge(&adjusted), adjusted.delta());
        (judgement, figures, adjusted.delta())
    }
}
