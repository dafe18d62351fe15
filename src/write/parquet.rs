//! Parquet datasets.

pub fn write(_: &crate::state::State, _: &std::path::Path) -> crate::Result<()> {
    Err(crate::Error::usage("this format is not written yet"))
}
