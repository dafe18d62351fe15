//! Which files of a log folder are the run. They lie in `LOGDIR/plugins/profile/DATE/`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::read::format::Listing;
use crate::state::notes::NoteKind;

const EARLIER_RECORDINGS: NoteKind = NoteKind::notice(
    "earlier-recordings",
    "the log folder holds several recordings, and only the latest was read; name a dated folder to read another",
);

/// What TensorFlow and XProf work out from a profile, and leave beside it.
const DIGESTS: [&str; 9] = [
    PROGRAM,
    ".memory_profile.json.gz",
    ".input_pipeline.pb",
    ".kernel_stats.pb",
    ".op_stats.pb",
    ".overview_page.pb",
    ".tensorflow_stats.pb",
    ".SSTABLE",
    ".profile-empty",
];
const PROGRAM: &str = ".hlo_proto.pb";

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

pub fn is_by_product(path: &Path) -> bool {
    let name = name_of(path);
    name.starts_with("events.out.tfevents.") || DIGESTS.iter().any(|end| name.ends_with(end))
}

pub fn refusal(path: &Path) -> Option<Error> {
    let refuse = || Error::new("this is a compiled program, and no profile").help("give the .xplane.pb file");
    name_of(path).ends_with(PROGRAM).then(refuse)
}

pub fn group(listing: &mut Listing) {
    let host_of =
        |path: &PathBuf| Some((path.parent()?.into(), name_of(path).split_once(".xplane.pb")?.0.into()));
    let hosts = BTreeSet::<(PathBuf, String)>::from_iter(listing.files.iter().filter_map(host_of));
    let folders = BTreeSet::from_iter(hosts.iter().map(|(folder, _)| folder.as_path()));

    // The names of the dated folders sort by time.
    let logs_of = |folder: &Path| folder.parent().filter(|logs| logs.ends_with("profile")).map(PathBuf::from);
    let latest = BTreeMap::from_iter(folders.iter().filter_map(|&folder| Some((logs_of(folder)?, folder))));
    let is_earlier = |folder: &Path| {
        folders.contains(folder) && logs_of(folder).is_some_and(|logs| latest[&logs] != folder)
    };
    listing.files.retain(|path| !path.parent().is_some_and(is_earlier));
    let earlier = Vec::from_iter(folders.iter().filter(|folder| is_earlier(folder)).map(PathBuf::from));
    if let Some(first) = earlier.first() {
        listing.notes.push(EARLIER_RECORDINGS.note(earlier.len() as u64, Some(first.display().to_string())));
    }

    // JAX writes the run once more, as Chrome JSON.
    let is_copy = |path: &mut PathBuf| {
        let folder = path.parent().unwrap_or(Path::new(""));
        match name_of(path).split_once(".trace.json") {
            Some((host, _)) => hosts.contains(&(folder.into(), host.into())),
            None => name_of(path).starts_with("perfetto_trace.json") && folders.contains(folder),
        }
    };
    listing.copies.extend(listing.files.extract_if(.., is_copy));
}
