//! The page and its data together: as a folder, as one file, or for the server.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Serialize;
use serde_json::json;
use xxhash_rust::xxh3::Xxh3;

use super::files::{Files, Stored};
use crate::state::Note;
use crate::units::Unit;
use crate::{Error, Result, units};

macro_rules! assets {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const PAGE: &str = include_str!("assets/index.html");
#[rustfmt::skip]
const ASSETS: &[(&str, &str)] = assets![
    "style.css",
    "columns.js", "data.js", "dom.js", "format.js", "help.js", "jumps.js", "main.js", "matching.js",
    "palette.js", "parts.js", "prose.js", "reader.js", "route.js", "run.js", "saving.js", "table.js",
    "theme.js", "charts/axes.js", "charts/bars.js", "charts/figure.js", "charts/lines.js",
    "charts/matrix.js", "charts/plots.js", "charts/roofline.js", "pages/collectives.js", "pages/compare.js",
    "pages/costs.js", "pages/diagnosis.js", "pages/flame.js", "pages/frames.js", "pages/history.js",
    "pages/kernel.js", "pages/memory.js", "pages/operators.js", "pages/overview.js", "pages/source.js",
    "pages/summary.js", "pages/utilization.js", "timeline/address.js", "timeline/branches.js",
    "timeline/details.js", "timeline/draw.js", "timeline/finder.js", "timeline/handles.js",
    "timeline/index.js", "timeline/keys.js", "timeline/layout.js", "timeline/lines.js",
    "timeline/minimap.js", "timeline/names.js", "timeline/pane.js", "timeline/panel.js", "timeline/path.js",
    "timeline/peers.js", "timeline/plots.js", "timeline/pointer.js", "timeline/range.js",
    "timeline/search.js", "timeline/spanlist.js", "timeline/spans.js", "timeline/stepper.js",
    "timeline/toolbar.js",
];

/// Where the page's links to its assets begin and end.
const LINKS: [&str; 2] = ["<!-- assets -->", "<!-- /assets -->"];

/// A browser holds all of a single file in memory, several times over.
const MOST_SINGLE_FILE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Run,
    Base,
    /// A thread trace that can be chosen in place of the run.
    Dispatch,
}

/// One run of a site.
pub(super) struct Side {
    pub name: String,
    pub role: Role,
    pub kernel: Option<String>,
    pub unit: Unit,
    /// How many runs it stands for in a comparison.
    pub repeats: usize,
    pub notes: Vec<Note>,
    pub files: Files,
}

/// The files that differ from site to site.
#[derive(Clone)]
pub struct Site(Files);

impl Site {
    pub(super) fn new(sides: Vec<Side>) -> Result<Site> {
        let mut site = Files::default();
        let mut runs = Vec::new();
        for Side { name, role, kernel, repeats, notes, files, .. } in sides {
            // The folder is named after its contents, so no cache and no open page can mix two runs.
            let mut hasher = Xxh3::new();
            for (name, contents) in &files.0 {
                hasher.update(name.as_bytes());
                hasher.update(&contents.hash().to_le_bytes());
            }
            let folder = format!("data/{:016x}", hasher.digest());
            runs.push(json!({
                "name": name,
                "role": role,
                "kernel": kernel,
                "repeats": repeats,
                "folder": folder,
                "notes": notes,
                "hasHistory": files.0.contains_key("history.bin"),
            }));
            site.0.extend(files.0.into_iter().map(|(name, contents)| (format!("{folder}/{name}"), contents)));
        }
        site.add_json("site", &runs)?;
        Ok(Site(site))
    }

    /// Every file, by its path.
    pub(super) fn into_files(self) -> BTreeMap<String, Stored> {
        let assets = ASSETS
            .iter()
            .map(|(name, text)| (format!("viewer/{name}"), Stored::Held(text.as_bytes().into())));
        self.0.0.into_iter().chain(assets).chain([("index.html".into(), Stored::Held(PAGE.into()))]).collect()
    }

    pub fn write_folder(self, folder: &Path) -> Result<()> {
        for (name, contents) in self.into_files() {
            let path = folder.join(name);
            std::fs::create_dir_all(crate::atomic::folder_of(&path))?;
            std::fs::write(path, contents.read()?)?;
        }
        Ok(())
    }

    /// Without the page itself.
    pub fn data_bytes(&self) -> u64 {
        self.0.0.values().map(Stored::len).sum()
    }

    /// Everything in it is Base64, so no text of a trace can end an element.
    pub fn write_single_file(&self, out: &mut dyn Write) -> Result<()> {
        let size = self.data_bytes();
        if size > MOST_SINGLE_FILE_BYTES {
            let [size, most] = [size, MOST_SINGLE_FILE_BYTES].map(units::bytes);
            return Err(Error::usage(format!(
                "the run needs {size} of data, and a single file takes up to {most}"
            ))
            .help("select less with --within, --from, --to or --rank, or write a folder"));
        }
        let address = |name: &str, text: &str| {
            format!("data:{};base64,{}", content_type(name).replace(' ', ""), BASE64.encode(text))
        };
        let modules = ASSETS.iter().filter(|(name, _)| name.ends_with(".js"));
        let imports: BTreeMap<_, _> = modules
            .map(|(name, text)| (format!("viewer/{name}"), address(name, &with_bare_imports(name, text))))
            .collect();
        let (before, rest) = PAGE.split_once(LINKS[0]).unwrap_or_default();
        let (_, after) = rest.split_once(LINKS[1]).unwrap_or_default();
        let (style_name, style) = ASSETS[0];
        write!(out, "{before}<link rel=\"stylesheet\" href=\"{}\">", address(style_name, style))?;
        writeln!(out, "<script type=\"importmap\">{}</script>", json!({"imports": imports}))?;
        for (name, contents) in &self.0.0 {
            writeln!(
                out,
                "<script type=\"text/plain\" id=\"{name}\">{}</script>",
                BASE64.encode(contents.read()?)
            )?;
        }
        Ok(write!(out, "<script type=\"module\">import \"viewer/main.js\";</script>{after}")?)
    }
}

/// A module in a `data:` address has no folder, so it imports by the names of the import map.
fn with_bare_imports(name: &str, module: &str) -> String {
    let folder = name.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/"));
    module
        .replace(" from \"../", " from \"viewer/")
        .replace(" from \"./", &format!(" from \"viewer/{folder}"))
}

pub(super) fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "application/octet-stream",
    }
}
