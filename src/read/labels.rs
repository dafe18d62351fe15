//! Labels for names as the producer wrote them.

use crate::meaning::fold;
use crate::state::builder::Builder;
use crate::state::{Kind, LabelId};

pub trait Labelling {
    /// A label whose name is `raw_name` folded by the common rules.
    fn label(&mut self, raw_name: &str, domain: &str, kind: Kind, category: &str) -> LabelId;
}

impl Labelling for Builder {
    fn label(&mut self, raw_name: &str, domain: &str, kind: Kind, category: &str) -> LabelId {
        self.label_named(&fold(raw_name, kind), raw_name, domain, kind, category)
    }
}
