//! The fields of our own that a packet has, so that spanwise can read the run back.

use serde::Serialize;

use super::wire::Wire;
use crate::state::export::extension;
use crate::write::timeline::Flow;

#[derive(Default)]
pub struct Extension(pub Wire);

impl Extension {
    pub fn of(origin: &impl Serialize) -> Extension {
        let mut fields = Extension::default();
        fields.add_origin(origin);
        fields
    }

    pub fn derived() -> Extension {
        let mut fields = Extension::default();
        fields.0.number(extension::DERIVED, true);
        fields
    }

    pub fn home(uuid: u64) -> Extension {
        let mut fields = Extension::default();
        fields.0.number(extension::HOME, uuid);
        fields
    }

    pub fn clear(&mut self) {
        self.0.0.clear();
    }

    pub fn add_origin(&mut self, origin: &impl Serialize) {
        self.0.message(extension::ORIGIN, |wire| {
            serde_json::to_writer(&mut wire.0, origin).expect("plain values can be written to a vector");
        });
    }

    pub fn add_bytes(&mut self, bytes: u64) {
        if bytes > 0 {
            self.0.number(extension::BYTES, bytes);
        }
    }

    /// What is zero is left out.
    pub fn add_edge_end(&mut self, id: u64, flow: Flow, arrives: bool, offset: u64) {
        let fields = [
            (extension::EDGE_ID, id),
            (extension::ARRIVES, arrives.into()),
            (extension::OFFSET, offset),
            (extension::KIND, if arrives { flow.kind as u64 } else { 0 }),
            (extension::IS_INFERRED, (arrives && flow.is_inferred).into()),
        ];
        self.0.message(extension::EDGE_END, |wire| {
            for (field, value) in fields.into_iter().filter(|&(_, value)| value > 0) {
                wire.number(field, value);
            }
        });
    }
}
