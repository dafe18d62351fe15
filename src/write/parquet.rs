//! The [tables](crate::sql::schema) as Parquet: one dataset each, partitioned by rank in Hive's way.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::link::State;
use crate::ops::Selected;
use crate::sql::schema::{DEFINITIONS, Definition, Field, Get, Hint, Source, Value, View};
use crate::state::args::Args;
use crate::{Error, Result};

/// Memory holds one column of this many rows for each thread.
const ROWS_IN_GROUP: usize = 1 << 16;

/// Files are what our threads and a cluster's workers share out.
const ROWS_IN_FILE: usize = 1 << 18;

pub fn write(selected: &Selected, folder: &Path) -> Result<()> {
    let state = selected.state();
    let source = Source::new(state);
    let numbers = Vec::from_iter(state.part_ids());
    for numbers in numbers.chunks(rayon::current_num_threads()) {
        let views: Vec<View> =
            numbers.par_iter().map(|&number| source.view(number)).collect::<Result<_>>()?;
        views.iter().try_for_each(View::join_edges)?;
        views.par_iter().try_for_each(|view| {
            DEFINITIONS.par_iter().try_for_each(|table| write_part(table, view, folder))
        })?;
    }
    // Readers fail on a dataset without files, so an empty table gets one without rows.
    let rank = state.headers().flat_map(|header| &header.processes).filter_map(|process| process.rank).min();
    for table in DEFINITIONS.iter().filter(|table| !folder.join(table.name).exists()) {
        let path = partition(folder, table, rank.unwrap_or(0).into())?.join("empty.parquet");
        create(&path, table, state)?.close().map_err(failure)?;
    }
    Ok(())
}

fn partition(folder: &Path, table: &Definition, rank: i64) -> Result<PathBuf> {
    let path = folder.join(table.name).join(format!("rank={rank}"));
    fs::create_dir_all(&path)?;
    Ok(path)
}

/// The rank is in the folder's name. Some readers refuse a file that has it too.
fn stored_fields(table: &Definition) -> impl Iterator<Item = &Field> {
    table.fields.iter().filter(|field| field.hint != Hint::Rank)
}

fn write_part(table: &Definition, view: &View, folder: &Path) -> Result<()> {
    let mut rows = (table.rows)(view)?;
    let mut files = Vec::new();
    let rank = &table.fields[table.column_with(Hint::Rank).expect("every table has a rank")];
    rank.sort(view, &mut rows, false);
    for of_rank in rows.chunk_by(|&a, &b| rank.value(view, a) == rank.value(view, b)) {
        let Value::Integer(rank) = rank.value(view, of_rank[0]) else { unreachable!("a rank is an integer") };
        let partition = partition(folder, table, rank)?;
        let path =
            |number: usize| partition.join(format!("part-{:04}-{number:04}.parquet", view.part_id.index()));
        files.extend(of_rank.chunks(ROWS_IN_FILE).enumerate().map(|(number, rows)| (path(number), rows)));
    }
    files.into_par_iter().try_for_each(|(path, rows)| {
        let mut file = create(&path, table, &view.source.state)?;
        for rows in rows.chunks(ROWS_IN_GROUP) {
            let mut group = file.next_row_group().map_err(failure)?;
            for field in stored_fields(table) {
                let mut column = group.next_column().map_err(failure)?.expect("the schema has these fields");
                write_column(field, view, rows, &mut column)?;
                column.close().map_err(failure)?;
            }
            group.close().map_err(failure)?;
        }
        file.close().map(drop).map_err(failure)
    })
}

fn create(path: &Path, table: &Definition, state: &State) -> Result<SerializedFileWriter<File>> {
    let mut properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
    let mut schema = format!("message {} {{", table.name);
    for field in stored_fields(table) {
        let name = state.unit().key(field.name);
        schema += &match field.get {
            Get::Integer(_) => format!("required int64 {name};"),
            Get::Optional(_) => format!("optional int64 {name};"),
            Get::Real(_) => format!("required double {name};"),
            Get::Text(_) | Get::Args(_) | Get::Member(_) => format!("required binary {name} (STRING);"),
        };
        if let Get::Integer(_) | Get::Optional(_) = field.get {
            properties = properties
                .set_column_dictionary_enabled(name.as_str().into(), false)
                .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
        }
    }
    let schema = parse_message_type(&(schema + "}")).map_err(failure)?;
    SerializedFileWriter::new(File::create(path)?, Arc::new(schema), Arc::new(properties.build()))
        .map_err(failure)
}

fn write_column(field: &Field, view: &View, rows: &[u32], column: &mut SerializedColumnWriter) -> Result<()> {
    let places = rows.iter().map(|&row| field.place(view, row));
    let written = match field.get {
        Get::Integer(get) => column.typed::<Int64Type>().write_batch(
            &Vec::from_iter(places.map(|place| get(view, place))),
            None,
            None,
        ),
        Get::Optional(get) => {
            let values = places.map(|place| get(view, place));
            let is_present = Vec::from_iter(values.clone().map(|value| i16::from(value.is_some())));
            column.typed::<Int64Type>().write_batch(
                &Vec::from_iter(values.flatten()),
                Some(&is_present),
                None,
            )
        }
        Get::Member(_) => unreachable!("hidden columns are not among a table's fields"),
        Get::Real(get) => column.typed::<DoubleType>().write_batch(
            &Vec::from_iter(places.map(|place| get(view, place))),
            None,
            None,
        ),
        Get::Text(get) => {
            // Clones share their bytes, so a name is copied once.
            let mut copies = FxHashMap::<usize, ByteArray>::default();
            let texts =
                places.map(|place| copies.entry(place).or_insert_with(|| get(view, place).into()).clone());
            column.typed::<ByteArrayType>().write_batch(&Vec::from_iter(texts), None, None)
        }
        Get::Args(get) => {
            let details = places.map(|place| get(view, place));
            let args = Args::fetch(&view.part, details.clone().flat_map(|details| details.records))?;
            let mut text = Vec::new();
            let mut texts = Vec::with_capacity(rows.len());
            for details in details {
                text.clear();
                view.write_args(details.records.map(|record| args.record(record)), details.span, &mut text)?;
                texts.push(ByteArray::from(text.as_slice()));
            }
            column.typed::<ByteArrayType>().write_batch(&texts, None, None)
        }
    };
    written.map(drop).map_err(failure)
}

fn failure(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => {
            cause.downcast::<std::io::Error>().map_or_else(Error::new, |cause| (*cause).into())
        }
        other => Error::new(other),
    }
}
