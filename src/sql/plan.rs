//! Which of a query's comparisons and orders a table takes on, and what it tells SQLite that they cost.

use std::ffi::CStr;

use rusqlite::vtab::{IndexConstraintOp, IndexInfo};
use rusqlite::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::sql::schema::{Definition, Field, Get, Hint};

/// Giving rows in order holds all parts at once. With more, SQLite sorts, in temporary files if need be.
const MOST_PARTS_TO_MERGE: usize = 64;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    Above,
    AtLeast,
    Below,
    AtMost,
}

/// It travels through SQLite as text, which EXPLAIN QUERY PLAN shows.
#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    /// Columns, in the order in which SQLite passes the values to compare them with.
    pub filter: Vec<(usize, Comparison)>,
    pub order: Vec<Order>,
    /// A bit for each column that is read, if rows come in that order.
    pub used: u64,
    /// A member of args is compared with something that changes from row to row.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub joins_on_args: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Order {
    pub column: usize,
    /// SQLite asks for that of a GROUP BY too, if the query's ORDER BY descends.
    pub descends: bool,
}

impl Plan {
    /// SQLite checks every comparison again, so a table may give too many rows, but never too few.
    pub fn offer(table: &Definition, part_count: usize, request: &mut IndexInfo) -> Result<()> {
        let mut plan = Plan::default();
        let mut rows = table.usual_rows;
        let mut is_constant = true;
        let usable = request.constraints().enumerate().filter(|(_, constraint)| constraint.is_usable());
        let usable: Vec<_> = usable
            .filter_map(|(at, constraint)| {
                Some((at, usize::try_from(constraint.column()).ok()?, constraint.operator()))
            })
            .collect();
        for (at, column, operator) in usable {
            let field = table.field(column);
            if let Some(comparison) = supported(field, operator)
                && request.collation(at)?.eq_ignore_ascii_case("BINARY")
            {
                plan.filter.push((column, comparison));
                request.constraint_usage(at).set_argv_index(plan.filter.len() as i32);
                let is_fixed = request.rhs_value(at)?.is_some();
                is_constant &= is_fixed;
                plan.joins_on_args |= !is_fixed && matches!(field.get, Get::Member(_));
                rows = rows_left(field, comparison, rows);
            }
        }
        // The inner table of a join is offered the order too, but SQLite cannot use it there.
        if let Some(order) =
            cheap_order(table, request).filter(|_| is_constant && part_count <= MOST_PARTS_TO_MERGE)
        {
            request.set_order_by_consumed(!order.is_empty());
            plan.used = if order.is_empty() { 0 } else { request.col_used() };
            plan.order = order;
        }
        request.set_estimated_rows(rows.ceil() as i64);
        request.set_estimated_cost(rows + 10.0);
        request.set_idx_str(&serde_json::json!(plan).to_string())
    }

    pub fn parse(text: &CStr) -> Result<Plan> {
        serde_json::from_slice(text.to_bytes()).map_err(|error| Error::ModuleError(error.to_string()))
    }
}

fn supported(field: &Field, operator: IndexConstraintOp) -> Option<Comparison> {
    let comparison = match operator {
        IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ => Comparison::Equal,
        IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_GT => Comparison::Above,
        IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_GE => Comparison::AtLeast,
        IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_LT => Comparison::Below,
        IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_LE => Comparison::AtMost,
        _ => return None,
    };
    match (field.get, comparison) {
        (Get::Integer(_) | Get::Optional(_), _) | (Get::Text(_) | Get::Member(_), Comparison::Equal) => {
            Some(comparison)
        }
        _ => None,
    }
}

fn rows_left(field: &Field, comparison: Comparison, rows: f64) -> f64 {
    match field.hint {
        _ if comparison != Comparison::Equal => rows / 4.0,
        Hint::Id => rows.min(1.0),
        Hint::Rank => rows / 2.0,
        _ if field.key.is_some() || matches!(field.get, Get::Text(_)) => rows / 20.0,
        Hint::Plain if !matches!(field.get, Get::Member(_)) => rows / 100.0,
        _ => rows.min(4.0),
    }
}

/// Ordering by what many rows share takes one pass, where SQLite would compare the names of every row.
fn cheap_order(table: &Definition, request: &IndexInfo) -> Option<Vec<Order>> {
    // Args are stored in the order of time, and are slow to read in another.
    let is_used = |column: usize| request.col_used() >> column & 1 == 1;
    if table
        .fields
        .iter()
        .enumerate()
        .any(|(column, field)| matches!(field.get, Get::Args(_)) && is_used(column))
    {
        return None;
    }
    let orders = request.order_bys().map(|term| {
        let column =
            usize::try_from(term.column()).ok().filter(|&column| table.field(column).key.is_some())?;
        Some(Order { column, descends: term.is_order_by_desc() })
    });
    orders.collect()
}
