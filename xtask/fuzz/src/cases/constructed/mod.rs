//! Writers of the binary formats, and small files made with them. They seed the fuzzer, and the tests know their contents.

pub mod otf2;
pub mod perfetto;
pub mod wire;
pub mod xplane;
