//! Names as people are shown them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::state::Kind;

/// Shorter names are shown as they are.
const LONG: usize = 60;

/// Shortens C++ signatures so that they still tell the names of one table apart.
pub struct Titles<'a>(FxHashMap<&'a str, String>);

impl<'a> Titles<'a> {
    /// `names` come most important first.
    pub fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let mut families = FxHashMap::<String, Vec<&str>>::default();
        let mut seen = FxHashSet::default();
        for name in names.filter(|name| name.len() > LONG && seen.insert(*name)) {
            if let Some(function) = function_of(name) {
                families.entry(function).or_default().push(name);
            }
        }
        Titles(families.into_iter().flat_map(|(function, names)| tell_apart(&function, names)).collect())
    }

    /// An NVTX domain goes in front, as in Nsight Systems, and a variant or mapper behind.
    pub fn of(&self, name: &str, domain: &str, kind: Option<Kind>) -> String {
        let name = if name.is_empty() { "(no name)" } else { self.0.get(name).map_or(name, String::as_str) };
        match kind {
            _ if domain.is_empty() || domain == name && kind != Some(Kind::Range) => name.into(),
            Some(Kind::Range) => format!("{domain}:{name}"),
            _ => format!("{name} [{domain}]"),
        }
    }
}

/// The qualified name of the function, if this is a C++ signature.
fn function_of(signature: &str) -> Option<String> {
    let plain = signature.replace("(anonymous namespace)::", "").replace("<unnamed>::", "");
    let head = &plain[..plain.find(['<', '('])?];
    let (result, function) = head.rsplit_once(' ').unwrap_or(("", head));
    let is_name = !function.is_empty()
        && function.chars().all(|letter| letter.is_ascii_alphanumeric() || "_:".contains(letter));
    // A sentence or a Python frame may hold brackets too.
    let is_result = matches!(result, "" | "void") || result.contains("::") && !result.contains(' ');
    (is_name && is_result && plain.ends_with([')', '>'])).then(|| function.into())
}

/// Each name as `function<hint>`, where the hint is the word in it that the fewest others have.
fn tell_apart<'a>(function: &str, names: Vec<&'a str>) -> Vec<(&'a str, String)> {
    let words = |name: &'a str| {
        name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .filter(|word| word.len() > 3 && !function.contains(word))
    };
    let mut users: FxHashMap<&str, usize> = FxHashMap::default();
    for word in names.iter().flat_map(|name| words(name).collect::<FxHashSet<_>>()) {
        *users.entry(word).or_default() += 1;
    }
    let mut repeats: FxHashMap<String, usize> = FxHashMap::default();
    let shorten = |&name: &&'a str| {
        // In PyTorch's generic kernels the functor says what they do, and it has the longest name of the rarest.
        let hint = words(name)
            .filter(|word| users[word] < names.len())
            .min_by_key(|word| (word.len() < 10, users[word], usize::MAX - word.len()));
        let short = match hint {
            _ if !name.contains('<') => format!("{function}(…)"),
            Some(hint) => format!("{function}<…{hint}…>"),
            None => format!("{function}<…>"),
        };
        match *repeats.entry(short.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => (name, short),
            count => (name, format!("{short} #{count}")),
        }
    };
    names.iter().map(shorten).collect()
}
