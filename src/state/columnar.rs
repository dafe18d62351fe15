//! Declares tables of columns, so that each column is named in one place only.

use super::column::{Cell, Column};
use super::ids::Id;
use crate::Result;

/// Where a table's columns go when it is saved.
pub trait ColumnSink {
    fn put<I: Id, T: Cell>(&mut self, table: &str, name: &str, column: Column<I, T>) -> Result<()>;
}

/// Where a table's columns come from when it is loaded. A column that was not stored is all zeros,
/// which is how new columns are added without a new format version.
pub trait ColumnSource {
    fn get<I: Id, T: Cell>(&self, table: &str, name: &str) -> Result<Column<I, T>>;
}

/// Tables that are saved together.
pub trait Saved {
    fn save(self, sink: &mut impl ColumnSink) -> Result<()>;
}

/// A table that can be filled row by row, straight into its columns.
pub trait Table {
    type Writer: Default;
}

pub type Writer<T> = <T as Table>::Writer;

/// Defines a table of equally long columns, which are indexed by the type in brackets, and a struct for one row.
macro_rules! table {
    ($(#[$doc:meta])* $table:ident[$id:ty] of $row:ident {
        $($(#[$column_doc:meta])* $column:ident: $cell:ty,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Default)]
        pub struct $table {
            $($(#[$column_doc])* pub $column: $crate::state::column::Column<$id, $cell>,)+
        }

        #[derive(Clone, Copy, Default, Debug, PartialEq)]
        pub struct $row {
            $(pub $column: $cell,)+
        }

        #[allow(dead_code, reason = "not every table needs every operation")]
        const _: () = {
            #[derive(Default)]
            pub struct Columns {
                $(pub $column: Vec<$cell>,)+
            }

            impl Columns {
                #[inline]
                pub fn push(&mut self, row: $row) {
                    $(self.$column.push(row.$column);)+
                }

                pub fn reserve(&mut self, rows: usize) {
                    $(self.$column.reserve(rows);)+
                }

                pub fn finish(self) -> $table {
                    $table { $($column: self.$column.into()),+ }
                }
            }

            impl $crate::state::columnar::Table for $table {
                type Writer = Columns;
            }
        };

        #[allow(dead_code, reason = "not every table needs every operation")]
        impl $table {
            pub fn len(&self) -> usize {
                [$(self.$column.len()),+][0]
            }

            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            #[inline]
            pub fn ids(&self) -> $crate::state::ids::IdRange<$id> {
                $crate::state::ids::IdRange::below(self.len())
            }

            #[inline]
            pub fn row(&self, id: $id) -> $row {
                $row { $($column: self.$column[id]),+ }
            }

            pub fn with_ids(&self) -> impl Iterator<Item = ($id, $row)> + '_ {
                self.ids().zip(self.rows())
            }

            pub fn rows(&self) -> impl ExactSizeIterator<Item = $row> + DoubleEndedIterator + '_ {
                self.ids().map(|id| self.row(id))
            }

            pub(crate) fn zeros(len: usize) -> Self {
                Self { $($column: $crate::state::column::Column::zeros(len)),+ }
            }

            pub(crate) fn from_rows(rows: &[$row]) -> Self {
                Self { $($column: rows.iter().map(|row| row.$column).collect()),+ }
            }

            pub(crate) fn gather(&self, rows: &[$id]) -> Self {
                Self { $($column: self.$column.gather(rows)),+ }
            }

            /// Each column is let go as soon as it is saved.
            pub(crate) fn save(
                self,
                table: &str,
                sink: &mut impl $crate::state::columnar::ColumnSink,
            ) -> $crate::Result<()> {
                $(sink.put(table, stringify!($column), self.$column)?;)+
                Ok(())
            }

            pub(crate) fn load(
                table: &str,
                source: &impl $crate::state::columnar::ColumnSource,
            ) -> $crate::Result<Self> {
                Ok(Self { $($column: source.get(table, stringify!($column))?),+ })
            }
        }
    };
}
pub(crate) use table;

/// Defines a struct of tables. Each is stored under the name of its field.
macro_rules! table_set {
    ($(#[$doc:meta])* $set:ident { $($name:ident: $table:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Default)]
        pub struct $set {
            $(pub $name: $table,)+
        }

        impl $set {
            pub fn save(self, sink: &mut impl $crate::state::columnar::ColumnSink) -> $crate::Result<()> {
                $(self.$name.save(stringify!($name), sink)?;)+
                Ok(())
            }

            pub fn load(source: &impl $crate::state::columnar::ColumnSource) -> $crate::Result<Self> {
                Ok(Self { $($name: <$table>::load(stringify!($name), source)?,)+ })
            }
        }
    };
}
pub(crate) use table_set;

/// Defines an enum that is stored as a byte. Snapshots hold positions, so new variants go last.
/// A column of them is checked as it is loaded.
macro_rules! coded_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(bytemuck::CheckedBitPattern, bytemuck::NoUninit, bytemuck::Zeroable)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)+
        }

        #[allow(dead_code, reason = "not every enum needs every operation")]
        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|known| known.as_str() == name)
            }

            }

        impl $crate::state::column::Cell for $name {
            const NUMPY_TYPE: &'static str = "|u1";
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use coded_enum;
