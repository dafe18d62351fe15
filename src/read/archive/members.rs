//! What is kept of an archive's files as they pass. A profile that stands alone is parsed at once, and only what may be
//! needed together with later files is held.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entries::{Contents, Entry, Link};
use crate::Result;
use crate::read::input::Input;
use crate::read::parse::parse_files;
use crate::read::{Park, formats};
use crate::state::Part;

/// Enough for a decoder to give a file's first bytes.
const FIRST_BYTES: u64 = 256 << 10;
/// Text that no reader knows may be a copy of a source file, up to this size.
const MOST_SOURCE_BYTES: u64 = 16 << 20;
const ZSTD_LEVEL: i32 = -1;

#[derive(Clone)]
enum Member {
    /// With its first bytes.
    Parsed(Arc<[u8]>, Box<Result<Part>>),
    /// Compressed.
    Held(Arc<[u8]>),
    Skipped,
}

pub struct Members<'a> {
    archive: &'a Path,
    park: Park<'a>,
    by_name: BTreeMap<PathBuf, Member>,
    links: BTreeMap<PathBuf, Link>,
    /// The one part that is in memory.
    latest: Option<PathBuf>,
}

impl<'a> Members<'a> {
    pub fn new(archive: &'a Path, park: Park<'a>) -> Self {
        Members { archive, park, by_name: BTreeMap::new(), links: BTreeMap::new(), latest: None }
    }

    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::File(name, contents) => {
                let member = self.take_in(&name, contents).unwrap_or(Member::Skipped);
                self.by_name.insert(name, member);
            }
            Entry::Link(name, link) => drop(self.links.insert(name, link)),
        }
    }

    /// Only memory is read and written, which cannot fail.
    fn take_in(&mut self, name: &Path, mut contents: Contents) -> io::Result<Member> {
        if formats::is_by_product(name) {
            return Ok(Member::Skipped);
        }
        let path = self.archive.join(name);
        let mut first = Vec::new();
        contents.by_ref().take(FIRST_BYTES).read_to_end(&mut first)?;
        let head =
            Input::archived(&path, Box::new(&*first)).map(|input| input.head().to_vec()).unwrap_or_default();
        let whole = first.as_slice().chain(contents);
        let most_bytes = match formats::format_of(&head) {
            Some(format) if (format.stands_alone)(name, &head) => {
                self.park_latest();
                self.latest = Some(name.into());
                let part =
                    Input::archived(&path, Box::new(whole)).and_then(|input| parse_files(vec![input], None));
                return Ok(Member::Parsed(head.into(), Box::new(part)));
            }
            Some(_) => u64::MAX,
            None if formats::may_have_index(&head) => u64::MAX,
            None if head.contains(&0) => return Ok(Member::Skipped),
            None => MOST_SOURCE_BYTES,
        };
        let mut limited = whole.take(most_bytes);
        let packed = zstd::encode_all(&mut limited, ZSTD_LEVEL)?;
        Ok(if limited.limit() > 0 { Member::Held(packed.into()) } else { Member::Skipped })
    }

    fn park_latest(&mut self) {
        if let Some(Member::Parsed(_, part)) = self.latest.take().and_then(|name| self.by_name.get_mut(&name))
            && let Ok(part) = &mut **part
        {
            (self.park)(part);
        }
    }

    /// A link whose file is not in the archive stays as a name without contents.
    pub fn follow_links(&mut self) {
        const MOST_LINKS_IN_A_ROW: usize = 40;
        for name in self.links.keys() {
            let chain = std::iter::successors(Some(name), |&name| Some(&self.links.get(name)?.target));
            let target = chain.take(MOST_LINKS_IN_A_ROW).last().unwrap_or(name);
            let mut member = self.by_name.get(target).cloned().unwrap_or(Member::Skipped);
            if let Member::Parsed(_, part) = &mut member
                && let Ok(part) = &mut **part
            {
                part.header.source = name.file_name().unwrap_or_default().to_string_lossy().into();
            }
            self.by_name.insert(name.clone(), member);
        }
    }

    pub fn symbolic_target(&self, name: &Path) -> Option<&PathBuf> {
        self.links.get(name).filter(|link| link.is_symbolic).map(|link| &link.target)
    }

    pub fn names(&self) -> impl Iterator<Item = &PathBuf> {
        self.by_name.keys()
    }

    /// The bytes of a file that is held.
    pub fn bytes(&self, name: &Path) -> Option<impl Read + Send + '_> {
        let Member::Held(packed) = self.by_name.get(name)? else { return None };
        zstd::Decoder::with_buffer(&**packed).ok()
    }

    /// Of a file that is parsed already, it gives only the first bytes.
    pub fn open(&self, name: &Path) -> Result<Input<'_>> {
        let path = self.archive.join(name);
        match (self.by_name.get(name), self.bytes(name)) {
            (Some(Member::Parsed(head, _)), _) => Input::archived(&path, Box::new(&**head)),
            (_, Some(bytes)) => Input::archived(&path, Box::new(bytes)),
            _ => Input::archived(&path, Box::new(io::empty())),
        }
    }

    pub fn parsed(&self, name: &Path) -> Option<Result<Part>> {
        let Member::Parsed(_, part) = self.by_name.get(name)? else { return None };
        Some((**part).clone())
    }
}
