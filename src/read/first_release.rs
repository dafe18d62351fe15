//! Recovers the facts that the first release left in args and names, for the snapshots that it saved.

use super::{chrome, legion};
use crate::Result;
use crate::meaning::{fold, look_up};
use crate::state::args::Args;
use crate::state::endpoints::{Endpoint, Endpoints};
use crate::state::strings::Interner;
use crate::state::tables::Label;
use crate::state::{IdVec, LabelId, Part, TrackKind, Traffic};

pub fn recover_facts(part: &mut Part) -> Result<()> {
    if part.header.has_endpoints {
        return Ok(());
    }
    let traffic = |track| match part.tracks.kind[track] {
        TrackKind::Channel => legion::traffic_of_channel(part.string(part.tracks.name[track])),
        _ => Traffic::None,
    };
    part.tracks.traffic = part.tracks.ids().map(traffic).collect();
    fold_addresses(part);
    recover_endpoints(part)
}

/// So that it can be compared with a run that is read today.
fn fold_addresses(part: &mut Part) {
    let has_address =
        |label: &Label| label.name == label.raw_name && part.string(label.name).contains(" at 0x");
    if !part.labels.rows().any(|label| has_address(&label)) {
        return;
    }
    let mut strings = Interner::continuing(part.strings.ids().map(|id| part.string(id)));
    let name_of = |label: Label| {
        if has_address(&label) {
            strings.intern(&fold(part.string(label.name), label.kind))
        } else {
            label.name
        }
    };
    part.labels.name = part.labels.rows().map(name_of).collect();
    (part.strings, part.text) = strings.finish();
}

fn recover_endpoints(part: &mut Part) -> Result<()> {
    let communicates = |label: Label| {
        let name = part.string(label.name);
        look_up(name, label.kind, "").role.is_communication() || chrome::asks_to_communicate(name)
    };
    let communicates: IdVec<LabelId, bool> = part.labels.rows().map(communicates).collect();
    if !communicates.contains(&true) {
        return Ok(());
    }
    let spans = Vec::from_iter(part.spans.ids().filter(|&span| communicates[part.spans.label[span]]));
    let args = Args::fetch(part, spans.iter().map(|&span| part.spans.args[span]))?;
    let mut strings = Interner::continuing(part.strings.ids().map(|id| part.string(id)));
    let endpoint = |span| {
        Some(
            chrome::endpoint_in_args(part.name_of(span), args.record(part.spans.args[span]))?
                .endpoint(span, &mut strings),
        )
    };
    let endpoints: Vec<Endpoint> = spans.into_iter().filter_map(endpoint).collect();
    part.facts.endpoints = Endpoints::from_rows(&endpoints);
    (part.strings, part.text) = strings.finish();
    Ok(())
}
