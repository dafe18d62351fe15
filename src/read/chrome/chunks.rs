//! Parses a stream in parallel.
//!
//! The stream is cut where an event seems to start, and each chunk is parsed on the guess that it does.
//! Chunks are merged in order, which shows whether the guess was right: the chunk before must have ended
//! exactly there. If not, the chunk is parsed again with the text left over. So any cut gives the same events.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::collect::Trace;
use super::document::{self, Parsed, Place};
use super::event;
use crate::read::limits::{JSON_VALUE_BYTES, too_long};
use crate::{Error, Result};

/// A chunk stays in a core's cache between being read or inflated and being parsed.
pub const CHUNK_BYTES: usize = 512 << 10;

/// How far ahead of the merge each thread may get, which bounds memory.
const CHUNKS_AHEAD: usize = 4;

pub fn parse(source: impl Read + Send, chunk_bytes: usize) -> Result<Trace> {
    let cutter =
        Cutter { source, chunk_bytes, carried: Vec::new(), offset: 0, count: 0, ended: false, error: None };
    let merger = Merger::default();
    let shared = Shared { cutter: Mutex::new(cutter), merger: Mutex::new(merger), merged: Condvar::new() };
    rayon::scope(|scope| {
        for _ in 1..rayon::current_num_threads() {
            scope.spawn(|_| shared.work());
        }
        shared.work();
    });
    if let Some(error) = lock(&shared.cutter).error.take() {
        return Err(error);
    }
    Ok(std::mem::take(&mut lock(&shared.merger).trace))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Shared<R> {
    cutter: Mutex<Cutter<R>>,
    merger: Mutex<Merger>,
    merged: Condvar,
}

impl<R: Read> Shared<R> {
    /// Every thread takes its turn at reading, so one inflates while the others parse.
    fn work(&self) {
        let mut buffer = Vec::new();
        let mut guess = Place::ObjectList;
        loop {
            let Some(chunk) = lock(&self.cutter).next(buffer) else { return };
            let place = if chunk.number == 0 { Place::Outside } else { guess };
            let parsed = document::parse(chunk.text(), chunk.offset, place, chunk.is_last);

            let mut merger = lock(&self.merger);
            merger.waiting.insert(chunk.number, (chunk, place, parsed));
            merger.merge_ready();
            self.merged.notify_all();
            if merger.unparsed.len() > JSON_VALUE_BYTES {
                let value =
                    format!("the value at byte {}", merger.merged_bytes - merger.unparsed.len() as u64);
                let mut cutter = lock(&self.cutter);
                cutter.ended = true;
                cutter.error = Some(too_long(value, JSON_VALUE_BYTES));
            }
            let most_waiting = CHUNKS_AHEAD * rayon::current_num_threads();
            let wait = self.merged.wait_while(merger, |merger| merger.waiting.len() >= most_waiting);
            let mut merger = wait.unwrap_or_else(PoisonError::into_inner);
            buffer = merger.spare_buffers.pop().unwrap_or_default();
            if merger.next > 0 && merger.place != Place::Object {
                guess = merger.place;
            }
        }
    }
}

struct Chunk {
    /// Longer than the text, so that it can be reused without clearing.
    buffer: Vec<u8>,
    length: usize,
    number: usize,
    offset: u64,
    is_last: bool,
}

impl Chunk {
    fn text(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

struct Cutter<R> {
    source: R,
    chunk_bytes: usize,
    /// What followed the last cut.
    carried: Vec<u8>,
    offset: u64,
    count: usize,
    ended: bool,
    error: Option<Error>,
}

impl<R: Read> Cutter<R> {
    fn next(&mut self, mut buffer: Vec<u8>) -> Option<Chunk> {
        if self.ended {
            return None;
        }
        if buffer.is_empty() {
            buffer = vec![0; self.chunk_bytes];
        }
        let mut filled = self.carried.len();
        buffer[..filled].copy_from_slice(&self.carried);
        match crate::read::input::fill(&mut self.source, &mut buffer[filled..]) {
            Ok(count) => filled += count,
            Err(error) => self.error = Some(error.into()),
        }
        self.ended = filled < buffer.len();
        let length = if self.ended { filled } else { likely_event_start(&buffer).unwrap_or(filled) };
        self.carried.clear();
        self.carried.extend_from_slice(&buffer[length..filled]);
        let chunk = Chunk { buffer, length, number: self.count, offset: self.offset, is_last: self.ended };
        self.count += 1;
        self.offset += length as u64;
        Some(chunk)
    }
}

/// The last whole event that starts in the second half of `text`.
fn likely_event_start(text: &[u8]) -> Option<usize> {
    let half = text.len() / 2;
    memchr::memrchr_iter(b'{', &text[half..]).map(|distance| half + distance).find(|&at| {
        matches!(text[..at].trim_ascii_end(), [.., b',' | b'}']) && event::starts_at(text, at) == Ok(true)
    })
}

#[derive(Default)]
struct Merger {
    trace: Trace,
    /// Chunks that are parsed, with the place that each assumed.
    waiting: BTreeMap<usize, (Chunk, Place, Parsed)>,
    next: usize,
    merged_bytes: u64,
    /// Where `unparsed` starts.
    place: Place,
    unparsed: Vec<u8>,
    /// A value that spans many chunks is tried again only when its text has doubled.
    retry_at: usize,
    spare_buffers: Vec<Vec<u8>>,
}

impl Merger {
    fn merge_ready(&mut self) {
        while let Some((chunk, assumed, parsed)) = self.waiting.remove(&self.next) {
            self.next += 1;
            self.merged_bytes += chunk.length as u64;
            if self.unparsed.is_empty() && self.place == assumed {
                self.unparsed.extend_from_slice(&chunk.text()[parsed.used..]);
                self.accept(parsed);
            } else {
                self.parse_again(&chunk);
            }
            self.spare_buffers.push(chunk.buffer);
        }
    }

    fn parse_again(&mut self, chunk: &Chunk) {
        let offset = chunk.offset - self.unparsed.len() as u64;
        self.unparsed.extend_from_slice(chunk.text());
        if self.unparsed.len() >= self.retry_at || chunk.is_last {
            let parsed = document::parse(&self.unparsed, offset, self.place, chunk.is_last);
            self.unparsed.drain(..parsed.used);
            self.accept(parsed);
        }
    }

    fn accept(&mut self, parsed: Parsed) {
        self.trace.merge(parsed.batch);
        self.place = parsed.place;
        self.retry_at = JSON_VALUE_BYTES.min(2 * self.unparsed.len());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::read::chrome::batch::SiteId;

    fn slices(text: &[u8], chunk_bytes: usize) -> Vec<(String, i64, i64)> {
        let trace = parse(text, chunk_bytes).unwrap();
        let site_name = |site: SiteId| trace.sites.items[site].name.clone();
        trace.spans.iter().map(|span| (site_name(span.label), span.start, span.end)).collect()
    }

    /// Names and args that look like the start of an event, to mislead the cutter.
    fn events() -> impl Strategy<Value = Vec<(String, i64, i64)>> {
        let name = prop_oneof!["[a-z]{0,40}", Just(r#"},{"ph":"X"}"#.to_owned()), any::<String>()];
        prop::collection::vec((name, 0..1000i64, 0..1000i64), 0..30)
    }

    fn as_json(events: &[(String, i64, i64)]) -> Vec<serde_json::Value> {
        let decoy = json!([{}, {"ph": "X", "name": "decoy", "ts": 1, "dur": 1}]);
        events.iter().map(|(name, ts, dur)| json!({"ph": "X", "name": name, "ts": ts, "dur": dur, "args": {"list": decoy}})).collect()
    }

    fn in_nanos(events: &[(String, i64, i64)]) -> Vec<(String, i64, i64)> {
        events.iter().map(|(name, ts, dur)| (name.clone(), ts * 1000, (ts + dur) * 1000)).collect()
    }

    proptest! {
        #[test]
        fn any_chunk_size_gives_the_events_written(events in events(), chunk_bytes in 8..600usize, form in 0..3) {
            let list = as_json(&events);
            let text = match form {
                0 => json!(list).to_string(),
                1 => format!("{:#}", json!({"before": list, "traceEvents": list, "after": list})),
                _ => list.iter().map(|event| format!("{event}\n")).collect(),
            };
            prop_assert_eq!(slices(text.as_bytes(), chunk_bytes), in_nanos(&events));
        }

        #[test]
        fn a_cut_file_gives_its_whole_events(events in events(), cut in any::<prop::sample::Index>()) {
            let pieces: Vec<String> = as_json(&events).iter().map(|event| event.to_string()).collect();
            let text = format!("[{}]", pieces.join(","));
            let cut = cut.index(text.len());
            let ends = pieces.iter().scan(0, |end, piece| { *end += piece.len() + 1; Some(*end) });
            let whole = ends.take_while(|&end| end <= cut).count();
            prop_assert_eq!(slices(&text.as_bytes()[..cut], 256), in_nanos(&events[..whole]));
        }

        #[test]
        fn a_cut_line_costs_only_its_event(victim in 0..12usize, cut in 1..55usize, chunk_bytes in 64..400usize, form in 0..3usize, has_phase_first in any::<bool>()) {
            let line = |ts| {
                let keys = if has_phase_first { r#""ph":"X","cat":"c""# } else { r#""cat":"c","ph":"X""# };
                format!(r#"{{{keys},"ts":{ts},"dur":1,"args":{{"a":[1,[2]]}},"name":"n"}}"#)
            };
            let [before, comma, after] = [["", "", ""], ["[\n", ",", "]"], ["{\"traceEvents\":[\n", ",", "]}"]][form];
            let mut lines = Vec::from_iter((10..23).map(|ts| line(ts) + if ts < 22 { comma } else { "" }));
            lines[victim].truncate(cut);
            let text = format!("{before}{}\n{after}", lines.join("\n"));
            let others = (10..23).filter(|&ts| ts != victim as i64 + 10);
            let expected = Vec::from_iter(others.map(|ts| ("n".to_owned(), ts * 1000, ts * 1000 + 1000)));
            prop_assert_eq!(slices(text.as_bytes(), chunk_bytes), expected, "{}", text);
        }

        #[test]
        fn one_damaged_byte_costs_at_most_its_event(victim in 0..20usize, at in 0..38usize, byte in any::<u8>(), chunk_bytes in 64..400usize) {
            let mut pieces: Vec<Vec<u8>> =
                (10..30).map(|ts| format!(r#"{{"ph":"X","name":"n{ts}","ts":{ts},"dur":1}}"#).into_bytes()).collect();
            let at = at % pieces[victim].len();
            pieces[victim][at] = byte;
            let text = [&br#"{"traceEvents":["#[..], &pieces.join(&b","[..]), b"]}"].concat();
            let found = slices(&text, chunk_bytes);
            for ts in (10..30).filter(|&ts| ts != victim as i64 + 10) {
                prop_assert!(found.contains(&(format!("n{ts}"), ts * 1000, ts * 1000 + 1000)), "lost {ts}");
            }
        }
    }
}
