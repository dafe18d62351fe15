//! Makes the tables known to SQLite.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use rusqlite::vtab::{CreateVTab, IndexInfo, Module, VTab, VTabConnection, VTabKind, sqlite3_vtab};
use rusqlite::{Connection, Error, Result};

use super::cursor::Cursor;
use super::parts::Parts;
use super::plan::Plan;
use crate::sql::schema::{DEFINITIONS, Definition, MEMBER_FIELDS};

pub fn create_all(connection: &Connection, parts: &Arc<Parts>) -> Result<()> {
    const MODULE: Module<VirtualTable> = Module::read_only_module();
    connection.create_module(c"spanwise", &MODULE, Some(AssertUnwindSafe(parts.clone())))?;
    let create = |table: &Definition| format!("CREATE VIRTUAL TABLE {} USING spanwise;", table.name);
    connection.execute_batch(&DEFINITIONS.iter().map(create).collect::<String>())
}

#[repr(C)]
struct VirtualTable {
    base: sqlite3_vtab,
    definition: &'static Definition,
    parts: Arc<Parts>,
}

// SAFETY: the only pointers are in `base`. They are SQLite's, which uses them under the connection's lock.
unsafe impl Send for VirtualTable {}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab`, as the trait requires.
unsafe impl VTab for VirtualTable {
    type Aux = AssertUnwindSafe<Arc<Parts>>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        parts: Option<&Self::Aux>,
        _module: &str,
        _database: &str,
        name: &str,
        _arguments: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let found = DEFINITIONS.iter().find(|definition| definition.name == name).zip(parts);
        let (definition, parts) =
            found.ok_or_else(|| Error::ModuleError(format!("no such table: {name}")))?;
        let columns = definition.describe(parts.state().unit()).columns;
        let mut columns: Vec<_> =
            columns.iter().map(|column| format!("{} {}", column.name, column.sql_type)).collect();
        if definition.is_of_spans() {
            columns.extend(
                MEMBER_FIELDS[..parts.members.len()]
                    .iter()
                    .map(|field| format!("{} BLOB HIDDEN", field.name)),
            );
        }
        let declaration = CString::new(format!("CREATE TABLE x({})", columns.join(", ")))?;
        Ok((
            declaration.into(),
            VirtualTable { base: sqlite3_vtab::default(), definition, parts: parts.0.clone() },
        ))
    }

    fn best_index(&self, request: &mut IndexInfo) -> Result<bool> {
        Plan::offer(self.definition, self.parts.state().part_count(), request).map(|()| true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        Ok(Cursor::new(self.definition, &self.parts))
    }
}

impl CreateVTab for VirtualTable {
    const KIND: VTabKind = VTabKind::Default;
}
