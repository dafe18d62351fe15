//! What `--redact` does to the text that stays: it loses host names, the folders of paths, and what `--rename` replaced.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::NOT_SELECTED;
use super::replacements::Replacements;
use crate::Result;
use crate::json::{self, Scanner};
use crate::meaning::{host_in_file_name, is_file_name, names_a_host, without_folders};
use crate::state::{ArgsFilter, Header, NamePattern, NameRule, Note, Part, Rename, Selection};

const HOST: &str = "host";

/// A profile may record a host without its domain, which other text then adds.
static HOST_WITH_DOMAIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?-u:\b)({HOST}[0-9]+)(?:\.[A-Za-z][A-Za-z0-9-]*){{2,}}"))
        .expect("the pattern is valid")
});

pub struct Redaction {
    /// Each gets a number, so that texts which differ only in their host stay apart.
    hosts: Replacements,
    originals: Replacements,
    /// That of `--match`.
    shown: Option<NamePattern>,
}

impl Redaction {
    /// `headers` and `parts` are those of the whole run, as it was recorded. The parts are loaded only if names are rewritten.
    pub fn of(
        headers: &[&Header],
        parts: impl Iterator<Item = Result<Part>>,
        selection: &Selection,
    ) -> Result<Redaction> {
        let saved = headers.iter().flat_map(|header| &header.saved_rules).filter_map(|rule| match rule {
            NameRule::Rename(text) => text.parse().ok(),
            _ => None,
        });
        let mut originals = BTreeMap::from_iter(saved.chain(selection.renames.clone()).filter_map(literal));
        for part in parts.take(if selection.renames.is_empty() { 0 } else { usize::MAX }) {
            let part = part?;
            for &name in part.labels.name.iter().chain(part.labels.raw_name.iter()) {
                add_originals(part.string(name), &selection.renames, &mut originals);
            }
        }
        originals.retain(|old, new| old != new && is_telling(old));
        Ok(Redaction {
            hosts: Replacements::of_words(hosts(headers)),
            originals: Replacements::anywhere(originals),
            shown: selection.pattern.clone(),
        })
    }

    /// For a name that the rules have been applied to.
    pub fn name(&self, name: &str) -> String {
        let name = self.hosts.apply(without_folders(name));
        let without_domain =
            |found: &Captures| if is_file_name(&found[0]) { &found[0] } else { &found[1] }.to_owned();
        HOST_WITH_DOMAIN.replace_all(&name, without_domain).into()
    }

    pub fn text(&self, text: &str) -> String {
        self.name(&self.originals.apply(text.into()))
    }

    pub fn note(&self, note: Note) -> Note {
        let file_name = |path: &String| self.text(path.rsplit(['/', '\\']).next().unwrap_or_default());
        let note = note.without_quotes();
        Note { message: self.name(&note.message), file: note.file.as_ref().map(file_name), ..note }
    }

    pub fn header(&self, header: &mut Header) {
        let of_processes = header.processes.iter_mut().flat_map(|process| {
            process.host = None;
            let communicators = process.memberships.iter_mut().map(|membership| &mut membership.communicator);
            communicators.chain([&mut process.name])
        });
        let kernel = header.thread_trace.iter_mut().map(|trace| &mut trace.kernel);
        for text in of_processes.chain(kernel).chain(&mut header.label).chain([&mut header.source]) {
            *text = self.text(text);
        }
        let is_hidden = |name: &str| self.shown.as_ref().is_some_and(|pattern| !pattern.is_match(name));
        if let Some(trace) = header.thread_trace.as_mut().filter(|trace| is_hidden(&trace.kernel)) {
            trace.kernel = NOT_SELECTED.into();
        }
        header.format = self.name(&header.format);
        header.notes = header.notes.drain(..).map(|note| self.note(note)).collect();
        header.other_hosts.clear();
        header.known_names.clear();
        header.saved_rules = header.saved_rules.drain(..).filter_map(NameRule::redacted).collect();
    }
}

impl ArgsFilter for Redaction {
    /// Only strings change, keys included, so numbers keep their digits and loose JSON stays readable.
    fn copy(&self, record: &[u8], out: &mut Vec<u8>) {
        let mut rest = record;
        let mut follows_host_key = false;
        while let Some(start) = memchr::memchr(b'"', rest) {
            let Ok(raw) = Scanner::new(&rest[start..]).string() else { return };
            let (between, string) = rest.split_at(start);
            let (string, after) = string.split_at(raw.len() + 2);
            let old = json::unescape(raw);
            let is_host = follows_host_key && between.trim_ascii() == b":";
            let new = if is_host { HOST.into() } else { self.text(&old) };
            out.extend_from_slice(between);
            if new == old {
                out.extend_from_slice(string)
            } else {
                json::write_string(&new, out)
            }
            follows_host_key = names_a_host(&old);
            rest = after;
        }
        out.extend_from_slice(rest);
    }
}

/// Each spelling of each host, with what stands for it.
fn hosts(headers: &[&Header]) -> BTreeMap<String, String> {
    let mut hosts = BTreeSet::new();
    for header in headers {
        hosts.extend(header.processes.iter().filter_map(|process| process.host.as_deref()));
        hosts.extend(header.other_hosts.iter().map(String::as_str).chain(host_in_file_name(&header.source)));
    }
    let mut spellings = BTreeMap::new();
    for (number, host) in hosts.into_iter().enumerate() {
        let without_domain = host.split('.').next().filter(|name| is_telling(name));
        for name in without_domain.into_iter().chain([host]) {
            let cases = [name.into(), name.to_lowercase(), name.to_uppercase()];
            spellings.extend(cases.map(|name| (name, format!("{HOST}{number}"))));
        }
    }
    spellings
}

/// A number or a pair of letters gives nothing away, and would be found in many texts that have nothing to do with it.
fn is_telling(text: &str) -> bool {
    text.len() > 2 && text.contains(char::is_alphabetic)
}

/// A rule for a plain word holds even if no name has that word.
fn literal(Rename { pattern, replacement }: Rename) -> Option<(String, String)> {
    let word = pattern.as_str().replace(r"\.", ".");
    let new = pattern.replace(&word, &replacement).into_owned();
    (!word.contains(|sign| r"\+*?()|[]{}^$".contains(sign))).then_some((word, new))
}

/// The whole of a name that the rules change, and each piece that one of them replaces.
fn add_originals(recorded: &str, renames: &[Rename], originals: &mut BTreeMap<String, String>) {
    let mut name = Cow::Borrowed(recorded);
    for Rename { pattern, replacement } in renames {
        for found in pattern.captures_iter(&name) {
            let mut new = String::new();
            found.expand(replacement, &mut new);
            originals.insert(found[0].into(), new);
        }
        if let Cow::Owned(renamed) = pattern.replace_all(&name, replacement) {
            name = renamed.into();
        }
    }
    if name != recorded {
        originals.insert(recorded.into(), name.into());
    }
}
