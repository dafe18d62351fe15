//! Keeps the source in the shape that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// By path: the code of each file, without its comments and its tests.
fn sources() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pending = vec![root.join("src"), root.join("commands")];
    let mut sources = BTreeMap::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
            let lines = Vec::from_iter(code.lines().filter(|line| !line.trim_start().starts_with("//")));
            sources.insert(path.strip_prefix(root).unwrap().to_str().unwrap().into(), lines.join("\n"));
        }
    }
    assert!(sources.len() > 200);
    sources
}

/// Each match in the files that are not below any of `exempt`.
fn offences(pattern: &str, exempt: &[&str]) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let mut found = Vec::new();
    for (path, code) in
        sources().iter().filter(|(path, _)| !exempt.iter().any(|start| path.starts_with(start)))
    {
        found.extend(pattern.find_iter(code).map(|hit| format!("{path}: {}", hit.as_str())));
    }
    found
}

/// `record` starts vendors' profilers, and the legacy tree is a vendor's own format.
const MAY_KNOW_VENDORS: [&str; 4] = ["src/read/", "src/meaning/", "commands/record/", "src/write/legacy/"];

#[test]
fn only_readers_and_meaning_match_the_names_of_vendors() {
    // A sentence for the user may name a vendor. A literal of one word is there to be compared.
    let vendor = "cuda|cupti|hip[A-Z]|nccl|rccl|gloo|mpi_|c10d|aten::|autograd|profilerstep|nvtx|roctx|kineto|legion|nsight|nsys|mxnet|pytorch|rocm|rocprof";
    let mut found = offences(
        &format!(r#""[\w:#*]*(?i:{})[\w:#*]*""#, vendor.replace("hip[A-Z]", "(?-i:hip[A-Z])")),
        &MAY_KNOW_VENDORS,
    );
    found.extend(offences(r#"(?i)(name|category|domain)(_of\(\w+\))?\)?\s*(\.(starts_with|ends_with|contains|strip_prefix)\(| [=!]= )"\w[^"]*""#, &MAY_KNOW_VENDORS));
    // The default name of an export's folder, and the variables by which a launcher tells us our own shard.
    found.retain(|hit| hit != r#"commands/trace.rs: "legion_prof""# && !hit.contains("OMPI_COMM_WORLD"));
    assert_eq!(found, [""; 0]);
}

#[test]
fn nothing_else_asks_which_format_a_run_came_from() {
    let question = r"header\.format\s*(\.(starts_with|ends_with|contains|as_str)|[=!]=)|\bis_(legion|nsight|rocm|chrome|pytorch|mxnet|thread_trace)\b";
    assert_eq!(offences(question, &MAY_KNOW_VENDORS), [""; 0]);
}

#[test]
fn data_flows_one_way() {
    const LAYERS: [&str; 10] =
        ["state", "meaning", "read", "snapshot", "link", "analysis", "sql", "ops", "write", "viewer"];
    let sources = sources();
    let mut found = Vec::new();
    for (position, layer) in LAYERS.iter().enumerate() {
        for (path, code) in sources.iter().filter(|(path, _)| path.starts_with(&format!("src/{layer}/"))) {
            let is_used = |later: &&&str| {
                Regex::new(&format!(r"crate::(\{{[^;]*[ {{])?\{{?{later}\b")).unwrap().is_match(code)
            };
            let later = LAYERS[position + 1..].iter().filter(is_used);
            found.extend(later.map(|later| format!("{path} uses {later}")));
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn commands_and_the_library_reach_analyses_only_through_ops() {
    let sources = sources();
    // The binary cannot see a private module.
    for private in ["analysis", "link", "read", "snapshot", "state"] {
        assert!(sources["src/lib.rs"].lines().any(|line| line == format!("mod {private};")), "{private}");
        for (path, code) in
            sources.iter().filter(|(path, _)| path.starts_with("src/api/") || path.starts_with("src/flags/"))
        {
            assert!(!code.contains(&format!("crate::{private}")), "{path} uses {private}");
        }
    }
}

#[test]
fn no_files_of_a_folder_import_each_other_in_a_circle() {
    let sources = sources();
    let import = Regex::new(r"\bsuper::(\w+)").unwrap();
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for (path, code) in sources.iter().filter(|(path, _)| !path.ends_with("/mod.rs")) {
        let (folder, _) = path.rsplit_once('/').unwrap();
        let siblings = import.captures_iter(code).map(|found| format!("{folder}/{}.rs", &found[1]));
        imports.insert(path.clone(), siblings.filter(|sibling| sibling != path).collect());
    }
    // A file that imports none of the rest is in no circle.
    while let Some((leaf, _)) =
        imports.iter().find(|(_, own)| own.iter().all(|other| !imports.contains_key(other)))
    {
        imports.remove(&leaf.clone());
    }
    assert_eq!(imports, BTreeMap::new());
}
