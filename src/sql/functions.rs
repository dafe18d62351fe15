//! What people expect of SQL on timings, and SQLite's core lacks.

use regex::Regex;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::{Connection, Error, Result};

pub fn create_all(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    for (name, function) in [("sqrt", f64::sqrt as fn(f64) -> f64), ("ln", f64::ln), ("floor", f64::floor)] {
        connection.create_scalar_function(name, 1, flags, move |call| Ok(number(call, 0)?.map(function)))?;
    }
    connection.create_scalar_function("pow", 2, flags, |call| {
        Ok(number(call, 0)?.zip(number(call, 1)?).map(|(base, exponent)| base.powf(exponent)))
    })?;
    connection.create_scalar_function("regexp", 2, flags, |call| {
        let pattern = call
            .get_or_create_aux(0, |text| -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
                Ok(Regex::new(text.as_str()?)?)
            })?;
        Ok(call.get::<Option<String>>(1)?.map(|text| pattern.is_match(&text)))
    })?;
    connection.create_aggregate_function("median", 1, flags, Statistic(median))?;
    connection.create_aggregate_function("stddev", 1, flags, Statistic(deviation))?;
    connection.create_aggregate_function("percentile", 2, flags, Statistic(percentile))
}

fn number(call: &Context, position: usize) -> Result<Option<f64>> {
    call.get(position)
}

/// A function of a group's values, which are sorted and not none, and of the second argument if there is one.
struct Statistic(fn(&[f64], f64) -> Option<f64>);

impl Aggregate<(Vec<f64>, f64), Option<f64>> for Statistic {
    fn init(&self, call: &mut Context) -> Result<(Vec<f64>, f64)> {
        let percent = if call.len() > 1 { number(call, 1)? } else { Some(0.0) };
        let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
        Ok((
            Vec::new(),
            percent.ok_or_else(|| Error::UserFunctionError("a percentile is from 0 to 100".into()))?,
        ))
    }

    fn step(&self, call: &mut Context, (values, _): &mut (Vec<f64>, f64)) -> Result<()> {
        number(call, 0).map(|value| values.extend(value))
    }

    fn finalize(&self, _: &mut Context, group: Option<(Vec<f64>, f64)>) -> Result<Option<f64>> {
        Ok(group.filter(|(values, _)| !values.is_empty()).and_then(|(mut values, percent)| {
            values.sort_unstable_by(f64::total_cmp);
            self.0(&values, percent)
        }))
    }
}

fn median(values: &[f64], _: f64) -> Option<f64> {
    Some(values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]))
}

/// By nearest rank, as in summaries.
fn percentile(values: &[f64], percent: f64) -> Option<f64> {
    let rank = (percent * values.len() as f64 / 100.0).ceil() as usize;
    values.get(rank.saturating_sub(1)).copied()
}

fn deviation(values: &[f64], _: f64) -> Option<f64> {
    (values.len() > 1).then(|| statrs::statistics::Statistics::std_dev(values))
}
