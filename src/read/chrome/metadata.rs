//! What the metadata events say of pids and tids.

use rustc_hash::FxHashMap;

use super::batch::{ThreadId, number_of};
use super::collect::{Trace, member};
use crate::json::unescape;
use crate::state::IdVec;

#[derive(Clone, Default)]
pub struct Description<'a> {
    pub name: String,
    pub labels: String,
    pub order: Option<i64>,
    /// What our own export recorded.
    pub origin: Option<&'a [u8]>,
}

pub struct Descriptions<'a> {
    pids: FxHashMap<&'a str, Description<'a>>,
    pub threads: IdVec<ThreadId, Description<'a>>,
    blank: Description<'a>,
}

impl<'a> Descriptions<'a> {
    pub fn of(trace: &'a Trace) -> Self {
        let mut pids = FxHashMap::<&str, Description>::default();
        let mut threads = IdVec::filled(Description::default(), trace.threads.items.len());
        for item in &trace.metadata {
            let (described, fact) = match item.name.split_once('_') {
                Some(("process", fact)) => (pids.entry(trace.pid_of(item.thread)).or_default(), fact),
                Some(("thread", fact)) => (&mut threads[item.thread], fact),
                _ => continue,
            };
            let Some(value) = member(&item.args, fact) else { continue };
            match fact {
                "name" => {
                    described.name = unescape(value).trim().into();
                    described.origin = member(&item.args, "spanwise");
                }
                "labels" => described.labels = unescape(value).into(),
                "sort_index" => described.order = number_of(value),
                _ => {}
            }
        }
        Descriptions { pids, threads, blank: Description::default() }
    }

    pub fn pid(&self, pid: &str) -> &Description<'a> {
        self.pids.get(pid).unwrap_or(&self.blank)
    }
}
