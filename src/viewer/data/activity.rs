//! A coarse picture of the whole run for each rank: the minimap, and what a folded rank shows.

use std::collections::BTreeMap;

use super::encoder::Encoder;
use crate::state::{Class, IdVec, Kind, LabelId, Part, Role, SpanId, TrackKind, one_by_one};
use crate::viewer::files::Packer;

/// So many bins are shared out among the ranks, within these limits for each.
const ALL_BINS: usize = 32_768;
const BINS_OF_A_RANK: [usize; 2] = [128, 1024];
/// A share of a bin is rounded to so many levels.
const LEVELS: f64 = 31.0;

#[derive(Clone, Copy)]
enum Layer {
    Work,
    Communication,
}

/// For each rank its number, and for each layer the share of each bin that innermost spans fill, on any track.
pub fn pack(parts: &[Part], start: i64, end: i64, packer: &Packer) {
    let rank_count = parts.iter().map(|part| part.header.processes.len()).sum::<usize>().max(1);
    let count = (ALL_BINS / rank_count).clamp(BINS_OF_A_RANK[0], BINS_OF_A_RANK[1]);
    let place =
        |time: i64| (time as f64 - start as f64) / (end as f64 - start as f64).max(1.0) * count as f64;
    let mut ranks = BTreeMap::<u32, [Vec<f64>; 2]>::new();
    for part in one_by_one(parts) {
        let layers = layers(part);
        // A few waves would fill every bin, so each slot has its share.
        let weight = 1.0 / part.tracks.of_kind(TrackKind::Slot).count().max(1) as f64;
        for track in part.tracks.ids() {
            let own =
                ranks.entry(part.rank_of(track)).or_insert_with(|| [vec![0.0; count], vec![0.0; count]]);
            let spans = part.tracks.spans(track);
            let is_innermost =
                |span: SpanId| span + 1 == spans.end || part.spans.parent(span + 1) != Some(span);
            for span in spans.clone() {
                let Some(layer) = layers[part.spans.label[span]] else { continue };
                if matches!(layer, Layer::Communication)
                    || part.kind_of(span) == Kind::Task
                    || is_innermost(span)
                {
                    let [from, to] = part.times(span).map(place);
                    add(&mut own[layer as usize], from, to, weight);
                    for wait in part.waits.of(span) {
                        let [from, to] = [wait.start, wait.end].map(|time| place(part.run_time(time)));
                        add(&mut own[layer as usize], from, to, -weight);
                    }
                }
            }
        }
    }
    let mut out = Encoder::default();
    out.unsigned(count as u64).unsigned(LEVELS as u64);
    for (rank, layers) in ranks {
        out.unsigned(rank);
        for share in layers.concat() {
            out.unsigned((LEVELS * share.clamp(0.0, 1.0) - 1e-6).ceil() as u64);
        }
    }
    packer.add("activity", &out.0);
}

fn add(bins: &mut [f64], from: f64, to: f64, weight: f64) {
    let touched = bins.iter_mut().enumerate().skip(from as usize).take_while(|&(bin, _)| (bin as f64) < to);
    for (bin, share) in touched {
        *share += weight * (to.min(bin as f64 + 1.0) - from.max(bin as f64));
    }
}

/// Where there are devices or tasks, only their work counts, since a host that feeds them is always busy.
fn layers(part: &Part) -> IdVec<LabelId, Option<Layer>> {
    let has_waves = part.labels.kind.contains(&Kind::Wave);
    let is_main_work =
        |kind: Kind| if has_waves { kind == Kind::Op } else { kind.is_device_work() || kind == Kind::Task };
    let has_main_work = part.labels.kind.iter().any(|&kind| is_main_work(kind));
    let labels = part.labels.rows().zip(&*part.meanings);
    IdVec::from_iter(labels.map(|(label, meaning)| {
        let is_work =
            matches!(meaning.role, Role::Work | Role::System | Role::Read) && label.kind != Kind::Instance;
        if !label.has_row() || has_main_work && !is_main_work(label.kind) && label.kind != Kind::Mpi {
            None
        } else if meaning.role.is_communication() || meaning.class == Class::Communication {
            Some(Layer::Communication)
        } else {
            (is_work || is_main_work(label.kind) && !meaning.role.is_waiting()).then_some(Layer::Work)
        }
    }))
}
