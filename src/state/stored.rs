//! Parts that are not loaded yet.

use std::sync::Arc;

use super::header::Header;
use super::part::Part;
use crate::Result;

/// Loads a part's tables. Parts are loaded for each visit, so memory follows the work in hand.
pub trait PartSource: Send + Sync {
    fn load(&self) -> Result<Part>;
}

impl PartSource for Part {
    fn load(&self) -> Result<Part> {
        Ok(self.clone())
    }
}

#[derive(Clone)]
pub struct StoredPart {
    pub header: Header,
    pub source: Arc<dyn PartSource>,
}

impl From<Part> for StoredPart {
    fn from(part: Part) -> Self {
        StoredPart { header: part.header.clone(), source: Arc::new(part) }
    }
}
