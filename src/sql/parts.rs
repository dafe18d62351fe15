//! The parts that a query has in hand, with their indices and inflated args.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rustc_hash::FxHashMap;

use super::filter::Filter;
use super::index::{Index, Shape};
use super::plan::Order;
use crate::link::State;
use crate::sql::schema::{Definition, Source, View};
use crate::state::args::Args;
use crate::state::{ArgsId, Header, IdRange, Maybe, PartId};
use crate::{Error, Result};

/// A scan lets go of each part that it has passed. A join comes back again and again, so a part that was
/// loaded this often is kept.
const LOADS_TO_KEEP: u32 = 3;

/// Of one part. Each holds about half a megabyte.
const MOST_ARG_BLOCKS: usize = 256;

pub struct Parts {
    source: Arc<Source>,
    pub headers: Vec<Header>,
    /// The expressions behind the hidden columns.
    pub members: Vec<String>,
    slots: Vec<Mutex<Slot>>,
    /// SQLite passes on only an error's text, so the error itself waits here.
    failure: Mutex<Option<Error>>,
}

#[derive(Default)]
struct Slot {
    in_use: Weak<Loaded>,
    loads: u32,
    _kept: Option<Arc<Loaded>>,
}

pub struct Loaded {
    pub view: View,
    /// `None` for a shape that was asked for only once.
    indices: Mutex<FxHashMap<Shape, Option<Arc<Index>>>>,
    arg_blocks: Mutex<FxHashMap<usize, Arc<Args>>>,
}

/// Rows of one part that are still to be given.
pub struct Scan {
    pub loaded: Arc<Loaded>,
    pub index: Arc<Index>,
    pub positions: Range<usize>,
    pub least_end: i64,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Parts {
    pub fn of(state: &State, members: Vec<String>) -> Parts {
        let (headers, slots) = state.headers().map(|header| (header.clone(), Mutex::default())).unzip();
        Parts { source: Source::new(state), headers, members, slots, failure: Mutex::default() }
    }

    pub fn state(&self) -> &State {
        &self.source.state
    }

    pub fn load(&self, number: usize) -> Result<Arc<Loaded>> {
        let mut slot = locked(&self.slots[number]);
        if let Some(loaded) = slot.in_use.upgrade() {
            return Ok(loaded);
        }
        let (indices, arg_blocks) = Default::default();
        let mut view = self.source.view(PartId::new(number))?;
        view.load_members(&self.members)?;
        let loaded = Arc::new(Loaded { view, indices, arg_blocks });
        let loads = slot.loads + 1;
        let is_kept = loads >= LOADS_TO_KEEP || self.slots.len() == 1;
        *slot = Slot { in_use: Arc::downgrade(&loaded), loads, _kept: is_kept.then(|| loaded.clone()) };
        Ok(loaded)
    }

    pub fn fail(&self, error: Error) -> rusqlite::Error {
        rusqlite::Error::ModuleError(locked(&self.failure).insert(error).to_string())
    }

    pub fn take_failure(&self) -> Option<Error> {
        locked(&self.failure).take()
    }
}

impl Loaded {
    /// The rows that pass a filter, in `order`.
    pub fn filtered(self: Arc<Self>, table: &Definition, filter: &Filter, order: &[Order]) -> Result<Scan> {
        let mut rows = (table.rows)(&self.view)?;
        filter.apply(table, &self.view, &mut rows);
        for &Order { column, descends } in order.iter().rev() {
            table.field(column).sort(&self.view, &mut rows, descends);
        }
        Ok(Scan {
            loaded: self,
            positions: 0..rows.len(),
            index: Arc::new(Index::listing(rows)),
            least_end: i64::MIN,
        })
    }

    /// At least the rows that pass a filter. Sorting costs more than one pass, so only a second search makes an index.
    pub fn search(self: Arc<Self>, table: &Definition, filter: &Filter) -> Result<Scan> {
        let shape = Shape::of(table, filter);
        let known = locked(&self.indices).get(&shape).cloned();
        let index = match known {
            Some(Some(index)) => index,
            Some(None) => {
                let index = Arc::new(Index::new(table, &self.view, (table.rows)(&self.view)?, &shape));
                locked(&self.indices).insert(shape.clone(), Some(index.clone()));
                index
            }
            None => {
                locked(&self.indices).insert(shape, None);
                return self.filtered(table, filter, &[]);
            }
        };
        let (positions, least_end) = index.find(table, &self.view, &shape, filter);
        Ok(Scan { loaded: self, index, positions, least_end })
    }

    /// The block of args that holds a record.
    pub fn args(&self, record: ArgsId) -> Result<Arc<Args>> {
        let part = &self.view.part;
        let mut blocks = locked(&self.arg_blocks);
        let held = part.arg_blocks.holding(record);
        if let Some(args) = held.as_ref().and_then(|(block, _)| blocks.get(block)) {
            return Ok(args.clone());
        }
        if blocks.len() >= MOST_ARG_BLOCKS {
            blocks.clear();
        }
        // Fetching a record that no block has reports the damage.
        let (block, records) = held.unwrap_or((part.arg_blocks.len(), IdRange::only(record)));
        Ok(blocks.entry(block).or_insert(Arc::new(Args::fetch(part, records.map(Maybe::from))?)).clone())
    }
}
