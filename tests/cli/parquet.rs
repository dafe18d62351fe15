//! Parquet datasets.
