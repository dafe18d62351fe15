//! Takes out of a name what differs from call to call.

use std::borrow::Cow;

use crate::state::Kind;

/// What the step annotations of PyTorch and of Paddle are folded to.
pub(super) const STEPS: [&str; 2] = ["ProfilerStep*", "ProfileStep*"];

pub fn fold(name: &str, kind: Kind) -> Cow<'_, str> {
    if name.starts_with('P')
        && let Some((word, number)) = name.split_once('#')
        && is_number(number)
        && let Some(step) = STEPS.into_iter().find(|step| step.strip_suffix('*') == Some(word))
    {
        return step.into();
    }
    if kind == Kind::Api
        && let Some((call, version)) = name.rsplit_once("_v")
        // Shorter suffixes, as in `cuMemAlloc_v2`, are part of the function's name.
        && matches!(version.len(), 4 | 5)
        && is_number(version)
    {
        return call.into();
    }
    if name.contains(ADDRESS) {
        return without_addresses(name).into();
    }
    [", seq = ", ", op_id = "].into_iter().fold(name.into(), without_counter)
}

/// How Python prints where an object is, which differs from run to run.
const ADDRESS: &str = " at 0x";

fn without_addresses(name: &str) -> String {
    /// A shorter number is an offset or a code.
    const FEWEST_DIGITS: usize = 6;
    let mut pieces = name.split(ADDRESS);
    let mut folded = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_hexdigit());
        if piece.len() - rest.len() >= FEWEST_DIGITS && rest.starts_with('>') {
            folded += rest;
        } else {
            folded += ADDRESS;
            folded += piece;
        }
    }
    folded
}

fn without_counter<'a>(name: Cow<'a, str>, key: &str) -> Cow<'a, str> {
    let Some((before, after)) = name.split_once(key) else { return name };
    let (value, rest) = after.split_at(after.find(',').unwrap_or(after.len()));
    if is_number(value.strip_prefix('-').unwrap_or(value)) { format!("{before}{rest}").into() } else { name }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_go_and_everything_else_stays() {
        for (raw, kind, folded) in [
            ("ProfilerStep#12", Kind::Range, "ProfilerStep*"),
            ("ProfilerStep#", Kind::Range, "ProfilerStep#"),
            ("Optimizer.step#SGD.step", Kind::Range, "Optimizer.step#SGD.step"),
            ("aten::mul, seq = 45328, op_id = 990726", Kind::Range, "aten::mul"),
            ("aten::mul, op_id = 7, sizes = [[2]]", Kind::Range, "aten::mul, sizes = [[2]]"),
            ("read, seq = long", Kind::Range, "read, seq = long"),
            ("cudaLaunchKernel_v7000", Kind::Api, "cudaLaunchKernel"),
            ("cudaGraphLaunch_v10000", Kind::Api, "cudaGraphLaunch"),
            ("cuMemAlloc_v2", Kind::Api, "cuMemAlloc_v2"),
            (
                "<built-in method conv2d of type object at 0x7f3a5c1e2d40>",
                Kind::Op,
                "<built-in method conv2d of type object>",
            ),
            ("fault at 0x7f3a5c1e2d40", Kind::Range, "fault at 0x7f3a5c1e2d40"),
            ("model_v2024", Kind::Range, "model_v2024"),
        ] {
            assert_eq!(fold(raw, kind), folded);
        }
    }
}
