//! The payloads of NCCL's NVTX ranges, which name the communicator, the size, and the peer or root. An export has them
//! as binary data with `--include-blobs=true`, as JSON with `--include-json=true`, and otherwise not at all.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::json::{self, Fields};
use crate::read::sqlite::{Database, Value};
use crate::state::endpoints::Action;
use crate::state::export::EndpointOrigin;

const COMMUNICATOR: &str = "NCCL communicator ID";
const BYTES: &str = "Message size [bytes]";
const PEER: &str = "Peer rank";
const ROOT: &str = "Root";

/// By a schema's id, which NCCL fixes: where its entries are.
#[derive(Default)]
pub struct Schemas(FxHashMap<u64, FxHashMap<String, usize>>);

impl Schemas {
    pub fn read(database: &Database) -> Result<Schemas> {
        let mut schemas = Schemas::default();
        database.scan(
            "NVTX_PAYLOAD_SCHEMA_ENTRIES",
            ["schemaId", "name", "offset"],
            |&[schema, name, offset]| {
                if let Some((schema, name)) = schema.integer().zip(name.text()) {
                    let offset = offset.integer().unwrap_or(0) as usize;
                    schemas.0.entry(schema as u64).or_default().insert(name.into(), offset);
                }
            },
        )?;
        Ok(schemas)
    }

    /// A blob begins with four words: the domain, the schema, the payload's size, and where the payload starts.
    fn entry(&self, blob: &[u8], name: &str) -> Option<u64> {
        let word = |at: usize| Some(u64::from_le_bytes(*blob.get(at..)?.first_chunk()?));
        let at = (word(24)? as usize).checked_add(*self.0.get(&word(8)?)?.get(name)?)?;
        match name {
            PEER | ROOT => i32::from_le_bytes(*blob.get(at..)?.first_chunk()?).try_into().ok(),
            _ => word(at),
        }
    }

    /// `None` unless the range is a call that communicates, and has its payload.
    pub fn endpoint(&self, range_name: &[u8], json_text: Value, blob: Value) -> Option<EndpointOrigin> {
        let call = range_name.strip_prefix(b"nccl")?;
        let entry = |name: &str| match (json_text, blob) {
            (_, Value::Text(blob)) => self.entry(blob, name),
            (Value::Text(text), _) => {
                json::integer(json::unquote(Fields::of(text).raw(name)))?.try_into().ok()
            }
            _ => None,
        };
        Some(EndpointOrigin {
            action: match call {
                b"Send" => Action::Send,
                b"Recv" => Action::Receive,
                _ => Action::Join,
            },
            communicator: format!("{:#x}", entry(COMMUNICATOR)?),
            bytes: entry(BYTES)?,
            operation: String::from_utf8_lossy(call).into(),
            peer_place: entry(PEER).or_else(|| entry(ROOT)).and_then(|place| place.try_into().ok()),
            ..EndpointOrigin::default()
        })
    }
}
