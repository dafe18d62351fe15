//! What PyTorch writes in the args of a collective.

use crate::json::Fields;
use crate::state::SpanId;
use crate::state::endpoints::Endpoint;
use crate::state::strings::Interner;

pub struct Communication {
    group: String,
}

impl Communication {
    pub fn in_args(args: &[u8]) -> Option<Communication> {
        let args = Fields::of(args);
        let mut groups = ["Process Group Ranks", "Process Group Name"].into_iter().map(|key| args.text(key));
        Some(Communication { group: groups.find(|group| !group.is_empty())?.into() })
    }

    pub fn endpoint(&self, span: SpanId, strings: &mut Interner) -> Endpoint {
        Endpoint { span, communicator: strings.intern(&self.group) }
    }
}
