//! CUDA: calls on threads, and kernels, copies, graphs and synchronisation on streams.

use rustc_hash::FxHashMap;

use super::capture::{Capture, ThreadTrack, process_key};
use crate::Result;
use crate::meaning::HOST_FUNCTION;
use crate::read::labels::Labelling;
use crate::read::sqlite::Value;
use crate::state::builder::{Anchor, NewEdge, NewSpan, NewTrack};
use crate::state::endpoints::{Correlation, EventWait};
use crate::state::{EdgeKind, Flags, GroupId, Kind, LabelId, Nesting, ProcessId, SpanId, TrackId, TrackKind};

const PREFIX: &str = "CUPTI_ACTIVITY_KIND_";

/// In a `streamId` or `eventId`.
const NONE: i64 = u32::MAX as i64;

/// By `copyKind`. Old exports have no table of these.
const COPY_KINDS: [&str; 14] = [
    "Unknown",
    "Host-to-Device",
    "Device-to-Host",
    "Host-to-Array",
    "Array-to-Host",
    "Array-to-Array",
    "Array-to-Device",
    "Device-to-Array",
    "Device-to-Device",
    "Host-to-Host",
    "Peer-to-Peer",
    "Unified Host-to-Device",
    "Unified Device-to-Host",
    "Unified Device-to-Device",
];
pub const MEMORY_KINDS: [&str; 8] =
    ["pageable", "pinned", "device", "array", "managed", "device static", "managed static", "unknown"];

pub fn read(capture: &mut Capture) -> Result<()> {
    let calls = read_calls(capture)?;
    let mut devices = Devices { capture, tracks: FxHashMap::default() };
    devices.read_kernels()?;
    devices.read_copies()?;
    devices.read_graphs()?;
    devices.read_host_functions()?;
    devices.read_synchronisation(&calls)?;
    capture.builder.leave_waits_to_linking();
    Ok(())
}

/// The table with this name after the prefix, or a later revision of it such as `_V2`.
fn table_name(capture: &Capture, short_name: &str) -> String {
    let names = ["", "_V3", "_V2"].map(|suffix| format!("{PREFIX}{short_name}{suffix}"));
    names.iter().find(|name| capture.database.has(name)).unwrap_or(&names[0]).clone()
}

/// By process and correlation id, which other tables refer to them by.
struct Calls(Vec<((ProcessId, i64), SpanId)>);

impl Calls {
    /// A runtime call shares its id with the driver's calls inside it.
    fn with_id(&self, process: ProcessId, id: i64) -> impl Iterator<Item = SpanId> {
        let first = self.0.partition_point(|&(key, _)| key < (process, id));
        self.0[first..].iter().take_while(move |&&(key, _)| key == (process, id)).map(|&(_, call)| call)
    }
}

fn read_calls(capture: &mut Capture) -> Result<Calls> {
    /// A second copy of a call, made to carry its backtrace.
    const BACKTRACE_COPY: i64 = 67;
    let table = table_name(capture, "RUNTIME");
    let mut calls = Vec::new();
    let columns = ["start", "end", "globalTid", "nameId", "eventClass", "correlationId", "returnValue"];
    capture.database.scan(&table, columns, |&[start, end, thread, name, class, correlation, result]| {
        if class.integer() != Some(BACKTRACE_COPY)
            && let Some((start, end)) = capture.interval(&table, start, end)
        {
            let category = if class.integer() == Some(1) { "cuda_driver" } else { "cuda_runtime" };
            let track = capture.track(thread, ThreadTrack::Cuda);
            let label = capture.label(name, Kind::Api, category);
            let failure = if result.integer() == Some(0) { Value::Null } else { result };
            let args = capture.args([("correlation", correlation), ("result", failure)]);
            let span = capture.builder.span(NewSpan { start, end, track, label, args, flags: Flags::NONE });
            let process = capture.process(thread.integer().unwrap_or(0)).id;
            if let Some(id) = correlation.integer() {
                calls.push(((process, id), span));
                capture.builder.correlations.push(Correlation { span, id });
            }
        }
    })?;
    calls.sort_by_key(|&(key, _)| key);
    Ok(Calls(calls))
}

/// The columns that every device table has.
const PLACE: [&str; 6] = ["start", "end", "globalPid", "deviceId", "streamId", "correlationId"];

/// `PLACE`, then the given columns.
macro_rules! with_place {
    ($($column:expr),*) => {
        [PLACE[0], PLACE[1], PLACE[2], PLACE[3], PLACE[4], PLACE[5], $($column),*]
    };
}

/// A call that recorded an event on a stream.
struct Recording {
    time: i64,
    correlation: i64,
    stream: i64,
    sync_id: Option<i64>,
}

struct Devices<'a, 'b> {
    capture: &'b mut Capture<'a>,
    /// By group, stream, and whether it is for overlays.
    tracks: FxHashMap<(GroupId, i64, bool), TrackId>,
}

impl Devices<'_, '_> {
    fn read_kernels(&mut self) -> Result<()> {
        const DETAILS: [&str; 10] = [
            "gridX",
            "gridY",
            "gridZ",
            "blockX",
            "blockY",
            "blockZ",
            "registersPerThread",
            "staticSharedMemory",
            "dynamicSharedMemory",
            "graphNodeId",
        ];
        let table = table_name(self.capture, "KERNEL");
        let [a, b, c, d, e, f, g, h, i, j] = DETAILS;
        self.capture.database.scan(
            &table,
            with_place!("demangledName", "shortName", a, b, c, d, e, f, g, h, i, j),
            |row| {
                let full_name = row[6];
                let short_name = row[7];
                let label = self.capture.label(
                    if full_name == Value::Null { short_name } else { full_name },
                    Kind::Kernel,
                    "kernel",
                );
                self.add(&table, row, label, DETAILS.into_iter().zip(row[8..].iter().copied()));
            },
        )
    }

    fn read_copies(&mut self) -> Result<()> {
        let table = table_name(self.capture, "MEMCPY");
        let columns = with_place!(
            "bytes",
            "copyKind",
            "srcKind",
            "dstKind",
            "srcDeviceId",
            "dstDeviceId",
            "graphNodeId"
        );
        let mut labels = FxHashMap::default();
        self.capture.database.scan(&table, columns, |row| {
            let [.., bytes, direction, source, target, source_device, target_device, node] = *row;
            let label = *labels.entry(direction.integer()).or_insert_with(|| {
                let direction = named(&COPY_KINDS, direction).text().unwrap_or(COPY_KINDS[0].into());
                self.capture.builder.label(
                    &format!("[CUDA memcpy {direction}]"),
                    "",
                    Kind::Copy,
                    "gpu_memcpy",
                )
            });
            let details = [
                ("bytes", bytes),
                ("srcKind", named(&MEMORY_KINDS, source)),
                ("dstKind", named(&MEMORY_KINDS, target)),
                ("srcDeviceId", source_device),
                ("dstDeviceId", target_device),
                ("graphNodeId", node),
            ];
            let span = self.add(&table, row, label, details);
            self.set_bytes(span, bytes);
        })?;

        let table = table_name(self.capture, "MEMSET");
        let mut label = None;
        self.capture.database.scan(&table, with_place!("bytes", "value", "memKind", "graphNodeId"), |row| {
            let [.., bytes, value, memory, node] = *row;
            let label = *label.get_or_insert_with(|| {
                self.capture.builder.label("[CUDA memset]", "", Kind::Copy, "gpu_memset")
            });
            let details = [
                ("bytes", bytes),
                ("value", value),
                ("memKind", named(&MEMORY_KINDS, memory)),
                ("graphNodeId", node),
            ];
            let span = self.add(&table, row, label, details);
            self.set_bytes(span, bytes);
        })
    }

    fn set_bytes(&mut self, span: Option<SpanId>, bytes: Value) {
        if let Some(span) = span
            && let Some(Ok(bytes)) = bytes.integer().map(u64::try_from)
        {
            self.capture.builder.bytes.push((span, bytes));
        }
    }

    /// A graph that was traced whole has one row, and none for its kernels.
    fn read_graphs(&mut self) -> Result<()> {
        let table = table_name(self.capture, "GRAPH_TRACE");
        self.capture.database.scan(&table, with_place!("graphId", "graphExecId"), |row| {
            let label = self.capture.builder.label("[CUDA graph]", "", Kind::Graph, "cuda_graph");
            self.add(&table, row, label, [("graphId", row[6]), ("graphExecId", row[7])]);
        })
    }

    /// Each has a row for the thread that runs it, and in recent exports one for the stream that it holds up.
    fn read_host_functions(&mut self) -> Result<()> {
        let table = table_name(self.capture, "GRAPH_HOST_NODE_AND_HOST_LAUNCH");
        // The nodes of a graph share its launch's id.
        let mut on_streams = FxHashMap::<_, Vec<SpanId>>::default();
        self.capture.database.scan(&table, with_place!("graphNodeId"), |row| {
            let label = self.capture.builder.label(HOST_FUNCTION, "", Kind::Op, "host_function");
            let span = self.add(&table, row, label, [("graphNodeId", row[6])]);
            on_streams
                .entry((process_key(row[2].integer().unwrap_or(0)), row[5].integer()))
                .or_default()
                .extend(span);
        })?;
        let capture = &mut *self.capture;
        let table = "CUDA_HOST_CALLBACK";
        let columns = ["start", "end", "globalTid", "nameId", "correlationId"];
        capture.database.scan(table, columns, |&[start, end, thread, name, correlation]| {
            let Some((start, end)) = capture.interval(table, start, end) else { return };
            let track = capture.track(thread, ThreadTrack::HostFunctions);
            let label = capture.label(name, Kind::Op, "host_function");
            let args = capture.args([("correlation", correlation)]);
            let builder = &mut *capture.builder;
            let span = builder.span(NewSpan { start, end, track, label, args, flags: Flags::NONE });
            let alike = on_streams.get(&(process_key(thread.integer().unwrap_or(0)), correlation.integer()));
            match alike.into_iter().flatten().min_by_key(|&&held| builder.spans[held].start.abs_diff(start)) {
                Some(&held) => {
                    let NewSpan { start: stops, end: goes_on, .. } = builder.spans[held];
                    builder.edges.extend([
                        NewEdge::new(
                            EdgeKind::Handover,
                            Anchor::At(held, stops),
                            Anchor::At(span, start.max(stops).min(end)),
                        ),
                        NewEdge::new(
                            EdgeKind::Event,
                            Anchor::At(span, end.min(goes_on).max(start)),
                            Anchor::At(held, goes_on),
                        ),
                    ]);
                }
                None => builder.correlations.extend(correlation.integer().map(|id| Correlation { span, id })),
            }
        })
    }

    /// These rows repeat the CPU time of a call, so they are overlays. Their stored types often contradict
    /// the file's own table of types, so they are named after the call.
    fn read_synchronisation(&mut self, calls: &Calls) -> Result<()> {
        let table = table_name(self.capture, "SYNCHRONIZATION");
        let events = self.read_events(calls)?;

        let streams = self.streams();
        let mut devices = FxHashMap::default();
        self.capture.database.scan(&table, with_place!("eventId", "eventSyncId"), |row| {
            let [start, _, process, device, stream, correlation, event, sync_id] = *row;
            let mut row = *row;
            let process = self.capture.process(process.integer().unwrap_or(0)).id;
            // Some exports give device 0 in all of these rows, so the work says where a stream or process is.
            let device = device.integer().unwrap_or(0);
            let stream = stream.integer().unwrap_or(NONE);
            row[3] = Value::Integer(*devices.entry((process, device, stream)).or_insert_with(|| {
                let own = streams.iter().filter(|other| other.process == process);
                own.max_by_key(|other| (other.id == stream, other.device == device, -other.device))
                    .map_or(device, |own| own.device)
            }));
            let builder = &*self.capture.builder;
            let cause = |(id, time): (i64, i64)| {
                calls.with_id(process, id).min_by_key(|&call| {
                    let start = builder.spans[call].start;
                    (start > time, start.abs_diff(time))
                })
            };
            let call = correlation.integer().zip(self.capture.time(start)).and_then(cause);
            let name = match call.map_or("", |call| builder.name_of(call)) {
                call if call.contains("StreamWaitEvent") => "Stream Wait Event",
                call if call.contains("Event") => "Event Sync",
                call if call.contains("Stream") => "Stream Sync",
                call if call.contains("Synchronize") => "Context Sync",
                _ => "Sync",
            };
            let label = self.capture.builder.label(name, "", Kind::Overlay, "cuda_sync");
            let overlay = self.add(
                &table,
                &row,
                label,
                [("eventId", if event.integer() == Some(NONE) { Value::Null } else { event })],
            );
            if let (Some(call), Some(overlay)) = (call, overlay) {
                // Events are reused. Without a number for each use, it is the latest recording before the call.
                let recordings =
                    event.integer().and_then(|id| events.get(&(process, id))).map_or(&[][..], Vec::as_slice);
                let earlier = &recordings[..recordings
                    .partition_point(|recording| recording.time <= self.capture.builder.spans[call].start)];
                let numbered =
                    earlier.iter().rev().take(64).find(|recording| {
                        recording.sync_id.is_some() && recording.sync_id == sync_id.integer()
                    });
                if let Some(&Recording { stream, correlation, .. }) = numbered.or(earlier.last()) {
                    self.capture.builder.event_waits.push(EventWait {
                        span: overlay,
                        stream,
                        recorded_by: correlation,
                    });
                }
            }
        })
    }

    /// Those so far.
    fn streams(&self) -> Vec<StreamPlace> {
        let places: FxHashMap<GroupId, (ProcessId, i64)> =
            self.capture.devices.iter().map(|(&place, &group)| (group, place)).collect();
        self.tracks
            .keys()
            .map(|(group, id, _)| {
                let (process, device) = places[group];
                StreamPlace { process, device, id: *id }
            })
            .collect()
    }

    /// Each event's recordings in time order, by process and event.
    fn read_events(&mut self, calls: &Calls) -> Result<FxHashMap<(ProcessId, i64), Vec<Recording>>> {
        let table = table_name(self.capture, "CUDA_EVENT");
        let mut events = FxHashMap::<_, Vec<Recording>>::default();
        self.capture.database.scan(
            &table,
            ["globalPid", "eventId", "streamId", "correlationId", "eventSyncId"],
            |row| {
                let [Some(process), Some(event), Some(stream), Some(id), sync_id] = row.map(Value::integer)
                else {
                    return;
                };
                let process = self.capture.process(process).id;
                if let Some(call) = calls.with_id(process, id).next() {
                    let time = self.capture.builder.spans[call].start;
                    events.entry((process, event)).or_default().push(Recording {
                        time,
                        correlation: id,
                        stream,
                        sync_id,
                    });
                }
            },
        )?;
        for recordings in events.values_mut() {
            recordings.sort_by_key(|recording| recording.time);
        }
        Ok(events)
    }

    /// Adds the span of a row that begins with the columns of `PLACE`.
    fn add<'v>(
        &mut self,
        table: &str,
        row: &[Value<'v>],
        label: LabelId,
        details: impl IntoIterator<Item = (&'v str, Value<'v>)>,
    ) -> Option<SpanId> {
        let &[start, end, process, device, stream, correlation] = row.first_chunk()?;
        let (start, end) = self.capture.interval(table, start, end)?;
        let process = self.capture.process(process.integer().unwrap_or(0)).id;
        let is_overlay = self.capture.builder.label_kind(label) == Kind::Overlay;
        let track =
            self.track(process, device.integer().unwrap_or(0), stream.integer().unwrap_or(NONE), is_overlay);
        let args = self.capture.args([("correlation", correlation)].into_iter().chain(details));
        let span = self.capture.builder.span(NewSpan { start, end, track, label, args, flags: Flags::NONE });
        if let Some(id) = correlation.integer() {
            self.capture.builder.correlations.push(Correlation { span, id });
        }
        Some(span)
    }

    fn track(&mut self, process: ProcessId, device: i64, stream: i64, is_overlay: bool) -> TrackId {
        let group = self.capture.device(process, device);
        let builder = &mut *self.capture.builder;
        *self.tracks.entry((group, stream, is_overlay)).or_insert_with(|| {
            let name = if stream == NONE { "no stream".into() } else { format!("stream {stream}") };
            let (kind, role) =
                if is_overlay { (TrackKind::Overlay, "(synchronisation)") } else { (TrackKind::Stream, "") };
            let [name, role] = [&name, role].map(|text| builder.strings.intern(text));
            builder.track(NewTrack {
                group,
                name,
                role,
                id: stream,
                kind,
                nesting: Nesting::Concurrent,
                order: 0,
            })
        })
    }
}

/// The name of a code, or the code itself if it is newer than the list.
fn named<'v>(names: &[&'static str], code: Value<'v>) -> Value<'v> {
    let name = code.integer().and_then(|code| names.get(usize::try_from(code).ok()?));
    name.map_or(code, |name| Value::Text(name.as_bytes()))
}

struct StreamPlace {
    process: ProcessId,
    device: i64,
    id: i64,
}
