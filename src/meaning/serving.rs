//! The steps of inference servers, whose names say what each one did.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Prefill,
    Decode,
    /// Some requests are in each of the two.
    Mixed,
    /// Of speculative decoding.
    Draft,
    Verify,
    Idle,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServingStep {
    /// What all steps of the server go by.
    pub family: &'static str,
    pub phase: Option<Phase>,
    /// How many requests it served.
    pub batch_size: Option<u64>,
    pub tokens: Option<u64>,
}

impl ServingStep {
    pub fn of(name: &str) -> Option<ServingStep> {
        match name.strip_prefix("execute_") {
            Some(rest) => of_vllm(rest),
            None => of_sglang(name.strip_prefix("step[")?.strip_suffix(']')?),
        }
    }
}

/// `execute_context_2(512)_generation_30(30)` gives the requests of each phase, and their tokens. Some versions put the total
/// before it, and write the tokens as `sq512sk…` or `512_…`.
fn of_vllm(name: &str) -> Option<ServingStep> {
    let (context, generation) = name.split_once("context_")?.1.split_once("_generation_")?;
    let counts = |text: &str| -> Option<(u64, Option<u64>)> {
        let (requests, details) = text.split_once('(').unwrap_or((text, ""));
        let tokens =
            details.trim_start_matches("sq").split(|letter: char| !letter.is_ascii_digit()).next()?;
        Some((requests.parse().ok()?, tokens.parse().ok()))
    };
    let (prefills, prefill_tokens) = counts(context)?;
    let (decodes, decode_tokens) = counts(generation)?;
    let phase = match (prefills, decodes) {
        (0, 0) => Phase::Idle,
        (0, _) => Phase::Decode,
        (_, 0) => Phase::Prefill,
        _ => Phase::Mixed,
    };
    Some(ServingStep {
        family: "execute_*",
        phase: Some(phase),
        batch_size: prefills.checked_add(decodes),
        tokens: prefill_tokens.zip(decode_tokens).and_then(|(first, second)| first.checked_add(second)),
    })
}

/// `step[EXTEND bs=2 toks=2358]`.
fn of_sglang(fields: &str) -> Option<ServingStep> {
    let number = |key: &str| fields.split(' ').find_map(|field| field.strip_prefix(key)?.parse::<u64>().ok());
    let batch_size = number("bs=")?;
    let phase = match fields.split(' ').next()? {
        "DECODE" => Some(Phase::Decode),
        "EXTEND" | "PREFILL" | "SPLIT_PREFILL" => Some(Phase::Prefill),
        "MIXED" => Some(Phase::Mixed),
        "VERIFY" | "TARGET_VERIFY" => Some(Phase::Verify),
        "IDLE" => Some(Phase::Idle),
        mode => mode.starts_with("DRAFT").then_some(Phase::Draft),
    };
    let by_phase = [number("c_sq="), number("g_sq=")].into_iter().flatten().reduce(u64::saturating_add);
    let one_each = (phase == Some(Phase::Decode)).then_some(batch_size);
    Some(ServingStep {
        family: "step[*]",
        phase,
        batch_size: Some(batch_size),
        tokens: number("toks=").or(by_phase).or(one_each),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_phase_the_requests_and_the_tokens() {
        for (name, phase, requests, tokens) in [
            ("execute_context_0(0)_generation_32(32)", Phase::Decode, 32, Some(32)),
            ("execute_context_1(888_788544)_generation_0(0)", Phase::Prefill, 1, Some(888)),
            ("execute_530_context_2(sq500sk900)_generation_30(sq30sk77)", Phase::Mixed, 32, Some(530)),
            ("step[DECODE bs=32]", Phase::Decode, 32, Some(32)),
            ("step[EXTEND bs=2 toks=2358 c_sq=2358]", Phase::Prefill, 2, Some(2358)),
            ("step[VERIFY bs=4]", Phase::Verify, 4, None),
        ] {
            let step = ServingStep::of(name).unwrap();
            assert_eq!((step.phase, step.batch_size, step.tokens), (Some(phase), Some(requests), tokens));
        }
        for name in ["execute_model", "step[3]", "execute_context_switch"] {
            assert_eq!(ServingStep::of(name), None);
        }
    }
}
