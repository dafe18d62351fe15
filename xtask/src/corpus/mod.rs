//! Checks against real profiles and the answers of the tools that made or read them.

mod cases;
mod chrome;
mod expected;
mod explain;
mod export;
mod faults;
mod laws;
mod legacy_tree;
mod legion;
mod nsight;
mod operators;
mod otf2;
mod pairs;
mod path;
mod perfetto;
mod reruns;
mod rocprof;
mod tables;
mod thread_traces;
mod workloads;
mod xplane;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use crate::peers::Perfetto;
use crate::workshop::{Fields, Workshop, files_below};

const ALL_KINDS: &str =
    "range,op,api,os,mpi,kernel,graph,copy,task,meta,mapper,runtime,partition,instance,wave,overlay";

/// Returns how many rows it compared.
type Check<'a> = Box<dyn FnOnce() -> Result<usize> + Send + 'a>;

#[derive(Default)]
struct Checks<'a>(Vec<(String, Check<'a>)>);

impl<'a> Checks<'a> {
    fn add(&mut self, name: String, check: impl FnOnce() -> Result<usize> + Send + 'a) {
        self.0.push((name, Box::new(check)));
    }
}

pub fn run(workshop: &Workshop, filter: &str) -> Result<()> {
    let perfetto = Perfetto::install(workshop)?;
    let mut checks = Checks::default();
    let mut profiles = chrome::add_checks(workshop, &mut checks)?;
    profiles.extend(nsight::add_checks(workshop, &mut checks)?);
    profiles.push(workshop.corpus("chrome/public/kineto/two_ranks"));
    profiles.extend(legion::add_checks(workshop, &mut checks)?);
    profiles.extend(rocprof::add_checks(workshop, &mut checks));
    profiles.extend(xplane::add_checks(workshop, &mut checks)?);
    profiles.extend(perfetto::add_checks(workshop, &mut checks)?);
    profiles.extend(otf2::add_checks(workshop, &mut checks)?);
    thread_traces::add_checks(workshop, &perfetto, &mut checks);
    pairs::add_checks(workshop, &mut checks);
    path::add_checks(workshop, &profiles, &mut checks);
    cases::add_checks(workshop, &mut checks);
    let jobs = reruns::add_checks(workshop, &mut checks)?;
    let workloads = files_below(&workshop.corpus("workloads/public"))?;
    let runs = [profiles.clone(), workloads].concat();
    laws::add_checks(workshop, &runs, &jobs, &mut checks);
    faults::add_checks(workshop, &runs, &mut checks);
    workloads::add_checks(workshop, &mut checks);
    let all = [runs, jobs].concat();
    explain::add_checks(workshop, &all, &mut checks)?;
    operators::add_checks(workshop, &all, &mut checks);
    tables::add_checks(workshop, &profiles, &mut checks)?;
    export::add_checks(workshop, &perfetto, profiles, &mut checks);

    let queue = Mutex::new(checks.0.into_iter().filter(|check| check.0.contains(filter)));
    let [passed, failed, rows] = [0; 3].map(AtomicUsize::new);
    let next = || queue.lock().ok()?.next();
    let work = || {
        while let Some((name, check)) = next() {
            let outcome = check();
            match &outcome {
                Ok(count) => println!("ok      {name} ({count})"),
                Err(error) => println!("FAILED  {name}: {error:#}"),
            }
            if outcome.is_ok() { &passed } else { &failed }.fetch_add(1, Ordering::Relaxed);
            rows.fetch_add(outcome.unwrap_or(0), Ordering::Relaxed);
        }
    };
    let threads = std::thread::available_parallelism()?.get();
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    let [passed, failed, rows] = [passed, failed, rows].map(AtomicUsize::into_inner);
    println!("{rows} rows compared\ncorpus: {passed} passed, {failed} failed");
    ensure!(failed == 0 && passed > 0, "the corpus checks did not pass");
    Ok(())
}

/// Numbers by name, which add up when a name repeats.
#[derive(Default)]
struct Totals<const N: usize>(BTreeMap<String, [i64; N]>);

impl<K: Into<String>, const N: usize> FromIterator<(K, [i64; N])> for Totals<N> {
    fn from_iter<I: IntoIterator<Item = (K, [i64; N])>>(rows: I) -> Self {
        let mut totals = Totals(BTreeMap::new());
        for (name, numbers) in rows {
            totals
                .0
                .entry(name.into())
                .or_insert([0; N])
                .iter_mut()
                .zip(numbers)
                .for_each(|(sum, number)| *sum += number);
        }
        totals
    }
}

/// Each has a title, what we say, and what is expected.
fn same_figures(figures: &[(&str, Value, Value)]) -> Result<usize> {
    for (title, ours, expected) in figures {
        ensure!(ours == expected, "{title}: ours {ours}, expected {expected}");
    }
    Ok(figures.len())
}

fn note_count(document: &Value, code: &str) -> i64 {
    document["notes"]
        .items()
        .iter()
        .filter(|note| note["code"] == code)
        .map(|note| note.number("count"))
        .sum()
}

/// Requires the same keys with the same values, and returns how many there are.
fn same_rows<K: Ord + Debug, V: PartialEq + Debug>(
    ours: &BTreeMap<K, V>,
    expected: &BTreeMap<K, V>,
) -> Result<usize> {
    let keys: BTreeSet<&K> = ours.keys().chain(expected.keys()).collect();
    let differences: Vec<String> = keys
        .iter()
        .filter(|key| ours.get(key) != expected.get(key))
        .map(|key| {
            format!(
                "\n    {:.200}: ours {:.700}, expected {:.700}",
                format!("{key:?}"),
                format!("{:?}", ours.get(key)),
                format!("{:?}", expected.get(key))
            )
        })
        .collect();
    if !differences.is_empty() {
        bail!(
            "{} of {} rows differ{}",
            differences.len(),
            keys.len(),
            differences[..differences.len().min(5)].concat()
        );
    }
    Ok(keys.len())
}
