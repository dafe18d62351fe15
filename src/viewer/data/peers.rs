//! The members of each collective and the ends of each message, so that a span can lead to its peers.

use serde_json::json;

use super::arrangement::Numbers;
use crate::Result;
use crate::link::Exchange;
use crate::viewer::files::Packer;

/// A file holds this many. `assets/timeline/peers.js` has the same number.
const EXCHANGES_IN_A_FILE: usize = 128;

/// Pairs of a span's number and that of an exchange that it begins or completes, in order.
pub struct Peers(Vec<(u32, u32)>);

impl Peers {
    pub fn pack(exchanges: &[Exchange], numbers: &Numbers, packer: &Packer) -> Result<Peers> {
        let mut pairs = Vec::new();
        let mut documents = Vec::new();
        let mut count = 0u32;
        let mut shared = exchanges.iter().filter(|exchange| exchange.members.len() > 1).peekable();
        while let Some(exchange) = shared.next() {
            let mut members = Vec::new();
            for member in &exchange.members {
                let party = member.party;
                let spans = [party.posts(), party.completes()].map(|span| numbers.of_stored(span));
                // A member outside the selection is only counted.
                let Some(span) = spans[1].or(spans[0]) else { continue };
                pairs.extend(spans.into_iter().flatten().map(|span| (span, count)));
                let waited = member.released.saturating_sub(party.waits_from);
                members.push((
                    spans[0].unwrap_or(span),
                    span,
                    party.rank,
                    member.device,
                    party.posted,
                    waited,
                ));
            }
            if !members.is_empty() {
                let total = exchange.members.len();
                documents.push(json!({"isMessage": exchange.is_message, "total": total, "members": members}));
                count += 1;
            }
            if !documents.is_empty() && (documents.len() == EXCHANGES_IN_A_FILE || shared.peek().is_none()) {
                let file = (count as usize - 1) / EXCHANGES_IN_A_FILE;
                packer.add_json(&format!("peers/{file}"), &std::mem::take(&mut documents))?;
            }
        }
        pairs.sort_unstable();
        pairs.dedup();
        Ok(Peers(pairs))
    }

    pub fn exchanges_of(&self, span: u32) -> impl Iterator<Item = u32> {
        let later = &self.0[self.0.partition_point(|&(own, _)| own < span)..];
        later.iter().take_while(move |&&(own, _)| own == span).map(|&(_, exchange)| exchange)
    }
}
