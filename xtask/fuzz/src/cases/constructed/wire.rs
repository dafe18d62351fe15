//! Protobuf's fields.

pub type Bytes = Vec<u8>;

pub fn varint(mut value: u64) -> Bytes {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

pub fn number(field: u64, value: u64) -> Bytes {
    [varint(field << 3), varint(value)].concat()
}

pub fn fixed(field: u64, value: u64) -> Bytes {
    [varint(field << 3 | 1), value.to_le_bytes().into()].concat()
}

pub fn text(field: u64, contents: impl AsRef<[u8]>) -> Bytes {
    [varint(field << 3 | 2), varint(contents.as_ref().len() as u64), contents.as_ref().into()].concat()
}

pub fn message(field: u64, fields: &[Bytes]) -> Bytes {
    text(field, fields.concat())
}
