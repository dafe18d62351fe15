//! Declares tables of columns, so that each column is named in one place only.

use super::column::{Cell, Column};
use crate::Result;

/// Where a table's columns go when it is saved.
pub(crate) trait ColumnSink {
    fn put<T: Cell>(&mut self, table: &str, name: &str, column: Column<T>) -> Result<()>;
}

/// Where a table's columns come from when it is loaded. A column that was not stored is all zeros,
/// which is how new columns are added without a new format version.
pub(crate) trait ColumnSource {
    fn get<T: Cell>(&self, table: &str, name: &str) -> Result<Column<T>>;
}

/// A table that can be filled row by row, straight into its columns.
pub trait Table {
    type Writer: Default;
}

pub type Writer<T> = <T as Table>::Writer;

/// Defines a table of equally long columns and a struct for one of its rows.
macro_rules! table {
    ($(#[$doc:meta])* $table:ident of $row:ident {
        $($(#[$column_doc:meta])* $column:ident: $cell:ty,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Default)]
        pub struct $table {
            $($(#[$column_doc])* pub $column: $crate::state::column::Column<$cell>,)+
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

            impl $crate::state::table::Table for $table {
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
            pub fn row(&self, index: usize) -> $row {
                $row { $($column: self.$column[index]),+ }
            }

            pub fn rows(&self) -> impl ExactSizeIterator<Item = $row> + DoubleEndedIterator + '_ {
                (0..self.len()).map(|index| self.row(index))
            }

            pub(crate) fn zeros(len: usize) -> Self {
                Self { $($column: $crate::state::column::Column::zeros(len)),+ }
            }

            pub(crate) fn from_rows(rows: &[$row]) -> Self {
                Self { $($column: rows.iter().map(|row| row.$column).collect()),+ }
            }

            pub(crate) fn gather(&self, rows: &[u32]) -> Self {
                Self { $($column: self.$column.gather(rows)),+ }
            }

            /// Each column is let go as soon as it is saved.
            pub(crate) fn save(
                self,
                table: &str,
                sink: &mut impl $crate::state::table::ColumnSink,
            ) -> $crate::Result<()> {
                $(sink.put(table, stringify!($column), self.$column)?;)+
                Ok(())
            }

            pub(crate) fn load(
                table: &str,
                source: &impl $crate::state::table::ColumnSource,
            ) -> $crate::Result<Self> {
                Ok(Self { $($column: source.get(table, stringify!($column))?),+ })
            }
        }
    };
}
pub(crate) use table;

/// Defines an enum that is stored as a byte. Snapshots hold positions, so new variants go last.
macro_rules! coded_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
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

            /// Loading a part checks its codes, so the fallback is never seen.
            #[inline]
            pub fn from_code(code: u8) -> Self {
                Self::ALL.get(code as usize).copied().unwrap_or_default()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use coded_enum;
