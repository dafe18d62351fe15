//! Writes snapshots. The bytes depend on the content alone.

use std::cell::OnceCell;
use std::io::{Seek, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use super::sink::Sink;
use super::{
    FORMAT_VERSION, MANIFEST_ENTRY, Manifest, PartManifest, SIGNATURE_ENTRY, column_entry, npy_header,
};
use crate::state::column::{Cell, Column};
use crate::state::columnar::{ColumnSink, Saved};
use crate::state::ids::Id;
use crate::state::{Header, Part};
use crate::{Error, Result};

pub fn save(parts: impl Iterator<Item = Result<Part>>, file: impl Write + Seek) -> Result<()> {
    save_all(parts.map(|part| part.map(|part| (part.header.clone(), part))), file)
}

/// Tables that are no part of a run, in the same sort of file.
pub fn save_tables(tables: impl Saved, file: impl Write + Seek) -> Result<()> {
    save_all([Ok((Header::default(), tables))].into_iter(), file)
}

fn save_all(
    parts: impl Iterator<Item = Result<(Header, impl Saved)>>,
    file: impl Write + Seek,
) -> Result<()> {
    let failure = OnceCell::new();
    let check = || failure.get().cloned().map_or(Ok(()), Err);
    let mut zip = ZipWriter::new(Sink::new(file, &failure));
    let mut manifest = Manifest { parts: Vec::new() };
    put(&mut zip, SIGNATURE_ENTRY, &[format!("{FORMAT_VERSION}\n").as_bytes()])?;
    for (number, part) in parts.enumerate() {
        let (header, part) = part?;
        let listed = PartManifest { header, ..PartManifest::default() };
        let mut writer = PartWriter { zip: &mut zip, number, listed };
        part.save(&mut writer)?;
        manifest.parts.push(writer.listed);
        check()?;
    }
    put(&mut zip, MANIFEST_ENTRY, &[&serde_json::to_vec(&manifest).map_err(Error::new)?])?;
    zip.finish().map_err(std::io::Error::from)?.flush()?;
    check()
}

fn put(zip: &mut ZipWriter<impl Write + Seek>, name: &str, pieces: &[&[u8]]) -> Result<()> {
    let length: usize = pieces.iter().map(|piece| piece.len()).sum();
    let options = SimpleFileOptions::DEFAULT
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(DateTime::DEFAULT)
        .with_alignment(64)
        .large_file(length as u64 >= u64::from(u32::MAX));
    zip.start_file(name, options).map_err(std::io::Error::from)?;
    // A block is still in the processor's cache when its checksum is taken.
    const BLOCK_BYTES: usize = 512 << 10;
    let mut blocks = pieces.iter().flat_map(|piece| piece.chunks(BLOCK_BYTES));
    Ok(blocks.try_for_each(|block| zip.write_all(block))?)
}

struct PartWriter<'a, W: Write + Seek> {
    zip: &'a mut ZipWriter<W>,
    number: usize,
    listed: PartManifest,
}

impl<W: Write + Seek> ColumnSink for PartWriter<'_, W> {
    fn put<I: Id, T: Cell>(&mut self, table: &str, name: &str, column: Column<I, T>) -> Result<()> {
        self.put_bytes(
            table,
            name,
            column.len(),
            (!column.is_all_zero()).then(|| column.bytes()),
            T::NUMPY_TYPE,
        )
    }
}

impl<W: Write + Seek> PartWriter<'_, W> {
    fn put_bytes(
        &mut self,
        table: &str,
        name: &str,
        rows: usize,
        bytes: Option<&[u8]>,
        numpy_type: &str,
    ) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        let listed = self.listed.tables.entry(table.into()).or_default();
        listed.rows = rows;
        let Some(bytes) = bytes else { return Ok(()) };
        listed.columns.push(name.into());
        put(self.zip, &column_entry(self.number, table, name), &[&npy_header(numpy_type, rows), bytes])
    }
}
