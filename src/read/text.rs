//! Text as UTF-8, however an editor or a shell saved it.

use std::io::Read;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The encoding of text that needs [`as_utf8`]: it has a byte-order mark, or is JSON in UTF-16.
pub fn encoding_of(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [b'{' | b'[', 0, _, 0, ..] => Some(UTF_16LE),
        [0, b'{' | b'[', 0, ..] => Some(UTF_16BE),
        _ => Encoding::for_bom(head).map(|(encoding, _)| encoding),
    }
}

pub fn as_utf8<R: Read>(source: R, encoding: &'static Encoding) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(source)
}
