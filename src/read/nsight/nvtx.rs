//! `NVTX_EVENTS`: ranges, marks, and the rows that name domains, categories and threads.

use rustc_hash::FxHashMap;

use super::capture::{Capture, ThreadTrack, process_key};
use super::nccl::Schemas;
use crate::Result;
use crate::read::labels::Labelling;
use crate::read::sqlite::Value;
use crate::state::builder::NewSpan;
use crate::state::notes::{NoteKind, UNCLOSED};
use crate::state::strings::Interner;
use crate::state::tables::Instant;
use crate::state::{ArgsId, Flags, IdVec, Kind, LabelId, Maybe, Scope, SpanId, StringId};

const TABLE: &str = "NVTX_EVENTS";

const WRONG_CLOCK: NoteKind = NoteKind::damage(
    "wrong-clock",
    "nsys left ranges that were open at exit on another clock; they were moved back into the capture",
);
const UNNAMED_DOMAIN: NoteKind = NoteKind::detail(
    "unnamed-domain",
    "names in NVTX domains that the file does not name count under the default domain, as in nsys",
);
const OTHER_TYPE: NoteKind =
    NoteKind::detail("nvtx-other", "NVTX rows that are neither ranges nor marks were skipped");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Style {
    PushPop,
    StartEnd,
    Mark,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Name {
    text: StringId,
    /// Domain ids are per process. The default domain has none.
    domain: Option<(i64, i64)>,
    style: Style,
}

/// Domains may be named after their first use, so spans are labelled with provisional ids into `names` at first.
#[derive(Default)]
struct Reader {
    texts: Interner,
    names: IdVec<LabelId, Name>,
    numbers: FxHashMap<Name, LabelId>,
    /// Saves decoding and interning for each row: by raw text, the name that it last had.
    recent: FxHashMap<Box<[u8]>, (Name, LabelId)>,
    domains: FxHashMap<(i64, i64), String>,
    categories: FxHashMap<(i64, i64, i64), String>,
    without_end: Vec<SpanId>,
}

pub fn read(capture: &mut Capture) -> Result<()> {
    let mut reader = Reader::default();
    let schemas = Schemas::read(capture.database)?;
    let columns = [
        "start",
        "end",
        "eventType",
        "text",
        "textId",
        "globalTid",
        "domainId",
        "binaryData",
        "category",
        "color",
        "endGlobalTid",
        "jsonText",
        "jsonTextId",
        "uint64Value",
        "int64Value",
        "doubleValue",
        "uint32Value",
        "int32Value",
        "floatValue",
    ];
    capture.database.scan(
        TABLE,
        columns,
        |&[start, end, code, text, text_id, thread, domain, blob, ref details @ ..]| {
            let process = process_key(thread.integer().unwrap_or(0));
            let domain = domain.integer().unwrap_or(0);
            let text = capture.string(text_id).map_or(text, |registered| Value::Text(registered.as_bytes()));
            let title = || text.text().unwrap_or_default().into_owned();
            let style = match code.integer() {
                Some(59 | 70) => Style::PushPop,
                Some(60 | 71) => Style::StartEnd,
                Some(34 | 65) => Style::Mark,
                // A table made by hand has no types.
                None if end.is_null() => Style::Mark,
                None => Style::PushPop,
                Some(75) => return drop(reader.domains.insert((process, domain), title())),
                Some(33) => {
                    return reader
                        .categories
                        .extend(details[0].integer().map(|id| ((process, domain, id), title())));
                }
                Some(39) => {
                    let named = thread.integer().map(|thread| (thread, title()));
                    return capture.thread_names.extend(named);
                }
                Some(76) => return,
                Some(other) => {
                    return capture.builder.notes.add(&OTHER_TYPE, || format!("event type {other}"));
                }
            };
            let label = reader.number(text, Some((process, domain)).filter(|_| domain != 0), style);
            let [_, _, _, json, json_id, ..] = *details;
            let endpoint = match text {
                Value::Text(name) if !(blob.is_null() && json.is_null() && json_id.is_null()) => {
                    let json =
                        capture.string(json_id).map_or(json, |registered| Value::Text(registered.as_bytes()));
                    schemas.endpoint(name, json, blob)
                }
                _ => None,
            };
            let args = if details.iter().all(|value| value.is_null()) {
                Maybe::NONE
            } else {
                reader.args(capture, *details, process, domain)
            };
            let track = capture.track(
                thread,
                if style == Style::StartEnd { ThreadTrack::StartEnd } else { ThreadTrack::PushPop },
            );
            let Some((start_time, end_time)) =
                capture.interval(TABLE, start, if end.is_null() { start } else { end })
            else {
                return;
            };
            if style == Style::Mark {
                return capture.builder.instants.push(Instant {
                    time: start_time,
                    track,
                    label,
                    args,
                    scope: Scope::Thread,
                });
            }
            let span = capture.builder.span(NewSpan {
                start: start_time,
                end: end_time,
                track,
                label,
                args,
                flags: if details[2].is_null() { Flags::NONE } else { Flags::ENDED_ELSEWHERE },
            });
            if let Some(endpoint) = endpoint {
                let endpoint = endpoint.endpoint(span, &mut capture.builder.strings);
                capture.builder.endpoints.push(endpoint);
            }
            if end.is_null() {
                reader.without_end.push(span);
            }
        },
    )?;
    let labels = reader.labels(capture);
    // As a rule they are the first labels, and so keep their numbers.
    if !labels.iter().copied().eq(labels.ids()) {
        for span in capture.builder.spans.iter_mut() {
            span.label = labels[span.label];
        }
    }
    for instant in &mut capture.builder.instants {
        instant.label = labels[instant.label];
    }
    close_open_ranges(capture, &reader.without_end)
}

impl Reader {
    #[inline]
    fn number(&mut self, text: Value, domain: Option<(i64, i64)>, style: Style) -> LabelId {
        /// With PyTorch's `op_id`s no name repeats, and remembering them all would not pay.
        const MOST_RECENT: usize = 4096;
        if let Value::Text(raw) = text
            && let Some(&(name, number)) = self.recent.get(raw)
            && (name.domain, name.style) == (domain, style)
        {
            return number;
        }
        let name = Name { text: self.texts.intern(&text.text().unwrap_or_default()), domain, style };
        let number = *self.numbers.entry(name).or_insert_with(|| self.names.add(name));
        if let Value::Text(raw) = text
            && self.recent.len() < MOST_RECENT
        {
            self.recent.insert(raw.into(), (name, number));
        }
        number
    }

    fn args(&self, capture: &mut Capture, details: [Value; 11], process: i64, domain: i64) -> Maybe<ArgsId> {
        let [category, color, end_thread, json, json_id, unsigned, numbers @ ..] = details;
        let category_name = category.integer().and_then(|id| self.categories.get(&(process, domain, id)));
        let color = color.integer().map(|argb| format!("#{:06x}", argb & 0xff_ffff));
        let registered_json = capture.string(json_id).map(String::from);
        // SQLite stores the upper half of the unsigned range as negative numbers.
        let too_large =
            unsigned.integer().filter(|&number| number < 0).map(|number| (number as u64).to_string());
        fn text(text: Option<&String>) -> Value<'_> {
            text.map_or(Value::Null, |text| Value::Text(text.as_bytes()))
        }
        let payloads = [json, text(registered_json.as_ref()), text(too_large.as_ref()), unsigned]
            .into_iter()
            .chain(numbers);
        capture.args([
            ("category", if category_name.is_some() { text(category_name) } else { category }),
            ("color", text(color.as_ref())),
            (
                "end thread",
                end_thread.integer().map_or(Value::Null, |thread| Value::Integer(thread & 0xff_ffff)),
            ),
            ("payload", payloads.into_iter().find(|&value| value != Value::Null).unwrap_or(Value::Null)),
        ])
    }

    fn labels(&self, capture: &mut Capture) -> IdVec<LabelId, LabelId> {
        let label = |name: &Name| {
            let domain = name.domain.map(|domain| self.domains.get(&domain));
            capture.builder.notes.add_many(&UNNAMED_DOMAIN, (domain == Some(None)).into(), || {
                format!("`{}`", self.texts.get(name.text))
            });
            let domain = domain.flatten().map_or("", String::as_str);
            let category = match name.style {
                Style::PushPop => "nvtx",
                Style::StartEnd => "nvtx_start_end",
                Style::Mark => "nvtx_mark",
            };
            capture.builder.label(self.texts.get(name.text), domain, Kind::Range, category)
        };
        self.names.iter().map(label).collect()
    }
}

/// nsys closes ranges that were open at exit without saying so, and one release does it on the wrong clock.
fn close_open_ranges(capture: &mut Capture, without_end: &[SpanId]) -> Result<()> {
    let mut length = None;
    let mut target_start = None;
    capture.database.scan("ANALYSIS_DETAILS", ["duration", "startTime"], |&[duration, start]| {
        length = duration.integer();
        target_start = start.integer();
    })?;
    let builder = &mut *capture.builder;
    let mut unclosed = Vec::new();
    if let Some(length) = length {
        // Only where the two clocks cannot be confused.
        let stray = target_start
            .filter(|&start| start > length)
            .map_or(0..0, |start| start..start.saturating_add(length).saturating_add(1));
        for (id, span) in builder.spans.ids().zip(builder.spans.iter_mut()) {
            if stray.contains(&span.end) {
                span.start -= if stray.contains(&span.start) { stray.start } else { 0 };
                span.end = (span.end - stray.start).max(span.start);
                span.flags.set(Flags::UNCLOSED, true);
                builder.notes.add(&WRONG_CLOCK, String::new);
            } else if span.end == length {
                unclosed.push(id);
            }
        }
    }
    if !without_end.is_empty() {
        let times =
            builder.spans.iter().map(|span| span.end).chain(builder.instants.iter().map(|mark| mark.time));
        let last_time = times.max().unwrap_or(0);
        for &span in without_end {
            builder.spans[span].end = last_time;
        }
    }
    for &span in unclosed.iter().chain(without_end) {
        builder.spans[span].flags.set(Flags::UNCLOSED, true);
        let name = builder.name_of(span).to_owned();
        builder.notes.add(&UNCLOSED, || format!("`{name}`"));
    }
    Ok(())
}
