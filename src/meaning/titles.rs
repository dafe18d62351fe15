//! Names as people are shown them, and as they may give them back.

use xxhash_rust::xxh3::xxh3_64;

use super::fold::fold;
use super::serving::ServingStep;
use crate::state::Kind;

/// Shorter names are shown as they are.
const LONG: usize = 60;

/// Stands for what is left out of a name.
const ELLIPSIS: char = '…';

/// How the words begin that many kernels of PyTorch and the standard library share, and that say nothing of any.
const PLUMBING: [&str; 18] = [
    "gpu_kernel_impl",
    "gpu_index_kernel",
    "TensorIterator",
    "TensorList",
    "TensorInfo",
    "OffsetCalculator",
    "TrivialOffset",
    "BinaryFunctor",
    "AUnaryFunctor",
    "BUnaryFunctor",
    "ReduceOp",
    "func_wrapper",
    "LoadWith",
    "StoreWith",
    "lambda",
    "operator",
    "unsigned",
    "double",
];

/// An NVTX domain goes in front, as in Nsight Systems, and a variant or mapper behind.
pub fn title(name: &str, domain: &str, kind: Option<Kind>) -> String {
    let name =
        if name.is_empty() { "(no name)".into() } else { shortened(name).unwrap_or_else(|| name.into()) };
    match kind {
        _ if domain.is_empty() || domain == name && kind != Some(Kind::Range) => name,
        Some(Kind::Range) => format!("{domain}:{name}"),
        _ => format!("{name} [{domain}]"),
    }
}

/// A long C++ signature as `function<…hint…> #digest`, and a long symbol as its start and a digest.
/// It depends on nothing else, so it is the same in every table.
fn shortened(name: &str) -> Option<String> {
    /// Generated kernels differ late in their names, so much of those is kept.
    const MOST_OF_A_SYMBOL: usize = 96;
    let digest = || format!(" #{:04x}", xxh3_64(name.as_bytes()) & 0xffff);
    if name.len() > MOST_OF_A_SYMBOL
        && name.bytes().all(|letter| letter.is_ascii_alphanumeric() || b"_.".contains(&letter))
    {
        return Some(format!("{}{ELLIPSIS}{}", &name[..MOST_OF_A_SYMBOL - 8], digest()));
    }
    if name.len() <= LONG || !name.trim_end_matches(" [clone .kd]").ends_with([')', '>']) {
        return None;
    }
    let words = head_words(name);
    let (function, result) = words.split_last()?;
    let is_name = function.chars().all(|letter| letter.is_ascii_alphanumeric() || "_:".contains(letter));
    // A sentence or a Python frame may hold brackets too.
    let is_type = |word: &String| {
        word.contains("::") || ["void", "int", "bool", "float", "auto", "typename"].contains(&&**word)
    };
    if !is_name || !result.iter().all(is_type) {
        return None;
    }
    let bare = function.rsplit("::").next().unwrap_or(function);
    let Some((_, arguments)) = name.split_once(&format!("{bare}<")) else {
        return Some(format!("{function}({ELLIPSIS})"));
    };
    let hint = hint_in(arguments).map_or(String::new(), |hint| format!("{hint}{ELLIPSIS}"));
    Some(format!("{function}<{ELLIPSIS}{hint}>{}", digest()))
}

/// The first word that may say what a generic kernel does, such as its functor.
fn hint_in(arguments: &str) -> Option<&str> {
    let is_of_word = |letter: char| letter.is_ascii_alphanumeric() || "_:".contains(letter);
    let words = arguments.split(|letter| !is_of_word(letter)).filter_map(|word| word.rsplit("::").next());
    let tells = |word: &&str| {
        (6..=LONG).contains(&word.len())
            && !["anonymous", "namespace", "unnamed"].contains(word)
            && !PLUMBING.iter().any(|start| word.starts_with(start))
    };
    words.into_iter().find(tells)
}

/// The words of a signature before its parameters, without their template arguments.
fn head_words(signature: &str) -> Vec<String> {
    let plain = signature.replace("(anonymous namespace)::", "").replace("<unnamed>::", "");
    let mut angles = 0usize;
    // In round brackets, an angle bracket may be a comparison.
    let mut rounds = 0usize;
    let mut head = String::new();
    for letter in plain.chars() {
        match letter {
            '(' if angles == 0 => break,
            '(' => rounds += 1,
            ')' => rounds = rounds.saturating_sub(1),
            _ if rounds > 0 => {}
            '<' => angles += 1,
            '>' => angles = angles.saturating_sub(1),
            _ if angles == 0 => head.push(letter),
            _ => {}
        }
    }
    head.split_whitespace().map(String::from).collect()
}

/// The qualified name of the function in a C++ signature. Any other name is returned without its brackets.
pub fn function_of(signature: &str) -> String {
    // What comes before it is the type of the result.
    head_words(signature).pop().unwrap_or_default()
}

/// Whether `asked` is the whole name, with or without its domain as tables print that.
pub fn is_in_full(name: &str, domain: &str, asked: &str) -> bool {
    let before = || asked.strip_prefix(domain)?.strip_prefix(':');
    let after = || asked.strip_suffix(']')?.strip_suffix(domain)?.strip_suffix(" [");
    name == asked || !domain.is_empty() && [before(), after()].contains(&Some(name))
}

/// Whether `asked` is a span's name: as it is, as it was recorded, or as any table prints it.
pub fn answers_to(name: &str, domain: &str, kind: Kind, asked: &str) -> bool {
    let is_printed = || {
        [title(name, domain, Some(kind)), title(name, "", None)].iter().any(|printed| {
            // A narrow terminal cuts the end off, but for the digest.
            let (printed, digest) = split_digest(printed);
            let (asked, asked_digest) = split_digest(asked);
            let is_start = asked
                .strip_suffix(ELLIPSIS)
                .is_some_and(|start| !start.is_empty() && printed.starts_with(start));
            (is_start || printed == asked) && ["", digest].contains(&asked_digest)
        })
    };
    is_in_full(name, domain, asked)
        || is_abridged(asked) && is_printed()
        || asked.contains(" at 0x") && fold(asked, kind) == name
        || asked.contains('*') && ServingStep::of(name).is_some_and(|step| step.family == asked)
}

/// A title without the digest at its end, and that digest if it has one.
pub fn split_digest(title: &str) -> (&str, &str) {
    let is_digest = |(start, digits): &(&str, &str)| {
        is_abridged(start) && digits.len() == 4 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    title.rsplit_once(" #").filter(is_digest).map_or((title, ""), |(start, _)| title.split_at(start.len()))
}

/// Whether some of a name is left out in it, so that it may fit several.
pub fn is_abridged(asked: &str) -> bool {
    asked.contains(ELLIPSIS)
}

/// A function may also be asked for without its parameters, and without some or all of its namespaces.
pub fn is_called(name: &str, asked: &str) -> bool {
    let is_function = || {
        function_of(name)
            .strip_suffix(asked)
            .is_some_and(|before| before.is_empty() || before.ends_with("::"))
    };
    answers_to(name, "", Kind::Op, asked)
        || name.contains(asked.rsplit("::").next().unwrap_or(asked))
            && name.contains(['(', '<', ':'])
            && is_function()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_keeps_its_function_and_what_tells_it_apart() {
        for (name, start) in [
            (
                "std::enable_if<!(false)&&((4)>(1)), void>::type internal::gemvx::kernel<int, int, __nv_bfloat16>(int)",
                "internal::gemvx::kernel<…__nv_bfloat16…> #",
            ),
            (
                "void at::native::elementwise_kernel<128, 4, at::native::gpu_kernel_impl_nocast<at::native::(anonymous \
                 namespace)::direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda()#3}> >(int)",
                "at::native::elementwise_kernel<…direct_copy_kernel_cuda…> #",
            ),
            (
                "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
                "ncclDevKernel_AllReduce_Sum_f32_RING_LL(…)",
            ),
        ] {
            let printed = title(name, "", None);
            assert!(printed.starts_with(start), "{printed}");
            assert!(answers_to(name, "", Kind::Kernel, &printed));
        }
        let sentence = "a sentence that is rather long, and that has brackets at its end (like these)";
        assert_eq!(title(sentence, "", None), sentence);
    }
}
