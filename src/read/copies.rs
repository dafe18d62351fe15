//! Which files in a folder or an archive repeat the profiles beside them.

use std::path::Path;

/// Whether the same is there uncompressed, or in the more usual compression.
pub fn is_compressed_copy(path: &Path, is_there: impl Fn(&Path) -> bool) -> bool {
    let has_sibling = |extension: &str| is_there(&path.with_extension(extension));
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("gz") => has_sibling(""),
        Some("zst") => has_sibling("") || has_sibling("gz"),
        _ => false,
    }
}
