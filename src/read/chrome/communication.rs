//! What PyTorch writes in the args of collectives, sends and receives.

use crate::json::Fields;
use crate::state::endpoints::Action;
use crate::state::export::EndpointOrigin;

/// How the names of the operators that ask for communication begin.
pub const REQUEST: &str = "c10d::";

pub fn asks_to_communicate(name: &str) -> bool {
    name.starts_with(REQUEST) || name == "record_param_comms"
}

pub fn endpoint_in_args(name: &str, args: &[u8]) -> Option<EndpointOrigin> {
    if name.starts_with(REQUEST) { of_request(name, args) } else { of_record(args) }
}

/// `args` are those of `record_param_comms`, or of the kernel that it launched.
fn of_record(args: &[u8]) -> Option<EndpointOrigin> {
    let args = Fields::of(args);
    let count = |key| args.number(key).and_then(|number| u32::try_from(number).ok());
    let operation = args.text("Collective name");
    let (action, peer_rank) = match &*operation {
        "send" => (Action::Send, count("Dst Rank")),
        "recv" => (Action::Receive, count("Src Rank")),
        // The first two launch nothing, and the last stands for the records before it.
        "wait" | "init" | "coalesced" => return None,
        _ => (Action::Join, None),
    };
    let group = [args.text("Process Group Name"), args.text("Process Group Ranks")].join(" ");
    if group.trim().is_empty() && operation.is_empty() {
        return None;
    }
    let elements = args.number("In msg nelems").unwrap_or(0).unsigned_abs();
    Some(EndpointOrigin {
        action,
        communicator: group.trim().into(),
        member_count: count("Group size").unwrap_or(0),
        operation: operation.into(),
        peer_rank,
        sequence: args.number("Seq").and_then(|number| number.try_into().ok()),
        bytes: elements.saturating_mul(element_bytes(&args.text("dtype"))),
        ..EndpointOrigin::default()
    })
}

fn element_bytes(dtype: &str) -> u64 {
    match dtype {
        "ComplexDouble" => 16,
        "Double" | "Long" | "ComplexFloat" => 8,
        "Float" | "Int" => 4,
        "Half" | "BFloat16" | "Short" => 2,
        _ => 1,
    }
}

/// An operator has its peer, root and tag among its inputs, which are recorded only with their shapes.
fn of_request(name: &str, args: &[u8]) -> Option<EndpointOrigin> {
    let operation = name.strip_prefix(REQUEST)?.trim_end_matches('_');
    let (action, peer_at, tag_at) = match operation {
        "send" => (Action::Send, Some(2), Some(3)),
        "recv" => (Action::Receive, Some(2), Some(3)),
        "recv_any_source" => (Action::Receive, None, Some(2)),
        "broadcast" => (Action::Join, Some(2), None),
        "reduce" | "gather" | "scatter" => (Action::Join, Some(3), None),
        _ => return None,
    };
    let inputs = Fields::of(args).texts("Concrete Inputs");
    let input = |at: Option<usize>| inputs.get(at?)?.parse::<u32>().ok();
    Some(EndpointOrigin {
        action,
        operation: operation.into(),
        peer_place: input(peer_at),
        tag: input(tag_at).map(u64::from),
        ..EndpointOrigin::default()
    })
}
