//! The CSV files of rocprofv3 and rocprof v1. Columns differ between releases, so they are found by their titles.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::Read;

use super::file_sets;
use super::recorder::{Place, Record, Recorder, address_of, copying_agent};
use crate::error::InFile;
use crate::read::limits::{RECORD_BYTES, too_long};
use crate::read::sqlite::Value;
use crate::read::{Format, Input};
use crate::state::builder::Builder;
use crate::state::notes::{MIXED_RUNS, NoteKind, PASSED_OVER, TRUNCATED};
use crate::state::{Kind, TrackKind};
use crate::{Error, Result, json};

pub const FORMAT: Format = Format {
    group: file_sets::group,
    stands_alone: |_, _| false,
    is_by_product: file_sets::is_by_product,
    ..Format::new("rocprof CSV", |head| Header::find(head).is_some(), read)
};

const BROKEN_ROW: NoteKind = NoteKind::damage("broken-event", "rows that could not be read were skipped");

const OVERLAPPING_RANGES: NoteKind = NoteKind::notice(
    "start-stop-ranges",
    "ROCTx ranges overlap, so some are start/stop ranges, which CSV does not tell from those of a thread; their exclusive \
     times are unsure, unless rocprofv3 is given --output-format rocpd or json",
);

#[derive(Clone, Copy, PartialEq)]
enum Table {
    Counters,
    Kernels,
    Calls,
    Copies,
    Allocations,
    Agents,
    /// Totals that rocprof worked out from another file.
    Statistics,
}

/// Each is known by a column or two. Titles are compared by their letters and digits, since v1 writes `KernelName`.
const TABLES: [(Table, &[&str]); 8] = [
    (Table::Counters, &["kernelname", "countername"]),
    (Table::Kernels, &["kernelname"]),
    (Table::Calls, &["domain", "function", "starttimestamp"]),
    (Table::Copies, &["direction", "starttimestamp"]),
    (Table::Allocations, &["operation", "allocationsize", "address", "starttimestamp"]),
    (Table::Agents, &["logicalnodeid", "agenttype"]),
    (Table::Statistics, &["name", "calls", "totaldurationns"]),
    (Table::Statistics, &["vaddr", "instruction", "hitcount"]),
];

/// A header with all but one of these titles is rocprofv3's, even if it lacks what `TABLES` asks for.
const USUAL_TITLES: [(Table, &[&str]); 6] = [
    (Table::Counters, &["Kernel_Name", "Agent_Id", "Counter_Name", "Counter_Value"]),
    (Table::Kernels, &["Kernel_Name", "Agent_Id", "Queue_Id", "Correlation_Id"]),
    (Table::Calls, &["Domain", "Function", "Thread_Id", "Correlation_Id"]),
    (Table::Copies, &["Direction", "Source_Agent_Id", "Destination_Agent_Id", "Correlation_Id"]),
    (Table::Allocations, &["Operation", "Allocation_Size", "Address", "Correlation_Id"]),
    (Table::Agents, &["Logical_Node_Id", "Agent_Type", "Product_Name"]),
];

/// The titles under which each field is written.
const START: &[&str] = &["starttimestamp", "beginns"];
const END: &[&str] = &["endtimestamp", "endns"];
const NAME: &[&str] = &["kernelname", "function", "direction", "operation"];
const CATEGORY: &[&str] = &["domain", "kind"];
const AGENT: &[&str] = &["agentid", "gpuid"];
const PROCESS: &[&str] = &["processid", "pid"];
const THREAD: &[&str] = &["threadid", "tid"];

struct Header {
    table: Table,
    /// The title of a column without which the table cannot be read.
    lacks: Option<&'static str>,
    /// The bytes and the lines before it.
    at: usize,
    lines_above: u64,
    delimiter: u8,
    /// A space follows each delimiter, and is no part of the cell.
    is_padded: bool,
    titles: Vec<String>,
    keys: Vec<String>,
}

impl Header {
    /// A spreadsheet may have put a title above it, and changed the delimiter.
    fn find(head: &[u8]) -> Option<Header> {
        const MOST_LINES: usize = 40;
        let mut at = 0;
        let first = head.trim_ascii_start().first();
        let lines = head.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        for line in lines.take(MOST_LINES).filter(|_| !matches!(first, Some(b'{' | b'['))) {
            let delimiter = *b"\t;,"
                .iter()
                .max_by_key(|&delimiter| line.iter().filter(|&byte| byte == delimiter).count())?;
            let titles: Vec<String> = line
                .split(|&byte| byte == delimiter)
                .map(|title| String::from_utf8_lossy(json::unquote(title.trim_ascii())).into())
                .collect();
            let keys: Vec<String> = titles.iter().map(|title| key_of(title)).collect();
            if let Some((table, lacks)) = table_with(&keys) {
                let lines_above = memchr::memchr_iter(b'\n', &head[..at]).count() as u64;
                let is_padded = line.windows(2).any(|pair| pair == [delimiter, b' ']);
                return Some(Header { table, lacks, at, lines_above, delimiter, is_padded, titles, keys });
            }
            at += line.len();
        }
        None
    }

    fn column(&self, keys: &[&str]) -> Option<usize> {
        keys.iter().find_map(|key| self.keys.iter().position(|known| known == key))
    }
}

fn key_of(title: &str) -> String {
    title.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
}

/// The table that has these columns, and the title of one that it needs and lacks.
fn table_with(keys: &[String]) -> Option<(Table, Option<&'static str>)> {
    let has = |key: &&str| keys.iter().any(|known| known == key);
    // Other tools write a kernel's name too.
    let is_rocprof = |table| !matches!(table, Table::Kernels | Table::Counters) || AGENT.iter().any(has);
    let whole = TABLES.iter().find(|(table, needed)| needed.iter().all(has) && is_rocprof(*table));
    let nearest = USUAL_TITLES.iter().find_map(|&(table, titles)| {
        let mut absent = titles.iter().copied().filter(|title| !has(&&*key_of(title)));
        let first = absent.next();
        absent.next().is_none().then_some((table, first))
    });
    match (whole, nearest) {
        // Counters without their names would pass for kernels, each of them many times.
        (Some((Table::Kernels, _)), Some((Table::Counters, _))) | (None, _) => nearest,
        (Some(&(table, _)), _) => Some((table, None)),
    }
}

fn lacking(title: &str) -> Error {
    Error::new(format!("this CSV file of rocprofv3's lacks the column {title}"))
        .help("use the file as rocprofv3 wrote it")
}

/// Like `1.7E+15` or `1,700,000`. A spreadsheet keeps 15 digits, which is too few for these clocks.
fn is_formatted(time: &&[u8]) -> bool {
    let time = time.trim_ascii();
    let groups = time.split(|byte| !byte.is_ascii_digit()).filter(|group| !group.is_empty());
    !time.iter().all(u8::is_ascii_digit)
        && time[0].is_ascii_digit()
        && (time.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e'))
            || groups.skip(1).any(|group| group.len() == 3))
}

pub fn has_kernels(head: &[u8]) -> bool {
    Header::find(head).is_some_and(|header| header.table == Table::Kernels)
}

/// Reads the tables of one process.
fn read(inputs: &mut [Input], builder: &mut Builder) -> Result<()> {
    let headers: Vec<Option<Header>> = inputs.iter().map(|input| Header::find(input.head())).collect();
    let has = |table| headers.iter().flatten().any(|header| header.table == table);
    if !headers.iter().flatten().any(|header| !matches!(header.table, Table::Agents | Table::Statistics)) {
        return Err(Error::unrecognised("this file of rocprof's has no events")
            .help("give its folder, the trace beside it, or for a thread trace the ui_output_* folder"));
    }
    let mut reader = Reader {
        recorder: Recorder::new(builder),
        has_kernel_trace: has(Table::Kernels),
        last_dispatch: None,
        counted_pids: BTreeSet::new(),
        calling_pids: BTreeSet::new(),
    };
    // The other tables refer to the agents.
    let mut tables = Vec::from_iter(inputs.iter_mut().zip(&headers));
    tables.sort_by_key(|(_, header)| header.as_ref().is_none_or(|header| header.table != Table::Agents));
    for (input, header) in tables {
        match header {
            Some(header) => reader.read_table(input, header).in_file(input.path())?,
            None => reader.recorder.builder.notes.add(&PASSED_OVER, || input.name()),
        }
    }
    let Reader { recorder, counted_pids, calling_pids, .. } = reader;
    recorder.finish();
    if let Some((counted, calling)) = counted_pids.difference(&calling_pids).next().zip(calling_pids.first())
    {
        builder.notes.add(&MIXED_RUNS, || {
            format!("the counters are of process {counted}, and the calls of {calling}")
        });
    }
    builder.notes.add_many(&OVERLAPPING_RANGES, count_overlapping_ranges(builder), String::new);
    Ok(())
}

/// Those that start inside another of their thread, and end after it.
fn count_overlapping_ranges(builder: &Builder) -> u64 {
    let ranges = builder.spans.iter().filter(|span| builder.label_kind(span.label) == Kind::Range);
    let on_threads = ranges.filter(|span| builder.track_kind(span.track) == TrackKind::Thread);
    let mut ranges = Vec::from_iter(on_threads.map(|span| (span.track, span.start, Reverse(span.end))));
    ranges.sort_unstable();
    let mut count = 0;
    for of_thread in ranges.chunk_by(|a, b| a.0 == b.0) {
        let mut open_until = Vec::new();
        for &(_, start, Reverse(end)) in of_thread {
            while open_until.pop_if(|until| *until <= start).is_some() {}
            count += u64::from(open_until.last().is_some_and(|&until| until < end));
            open_until.push(end);
        }
    }
    count
}

struct Reader<'a> {
    recorder: Recorder<'a>,
    has_kernel_trace: bool,
    /// The times of the kernel that the last counter was of.
    last_dispatch: Option<[Option<i64>; 2]>,
    counted_pids: BTreeSet<i64>,
    calling_pids: BTreeSet<i64>,
}

struct Row<'a> {
    header: &'a Header,
    cells: &'a csv::ByteRecord,
}

impl<'a> Row<'a> {
    fn cell(&self, keys: &[&str]) -> &'a [u8] {
        self.header.column(keys).and_then(|column| self.cells.get(column)).unwrap_or_default()
    }

    /// Also that of `Agent 2`.
    fn number(&self, keys: &[&str]) -> Option<i64> {
        json::integer(self.cell(keys).trim_ascii().rsplit(|&byte| byte == b' ').next()?)?.try_into().ok()
    }

    /// The cells that the model has no other place for.
    fn details(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        let placed =
            [START, END, NAME, CATEGORY, AGENT, PROCESS, THREAD, &["queueid", "countername", "countervalue"]];
        let columns = self.header.keys.iter().zip(&self.header.titles).zip(self.cells);
        columns.filter(move |((key, _), _)| !placed.iter().any(|keys| keys.contains(&key.as_str()))).map(
            |((_, title), cell)| {
                let number = std::str::from_utf8(cell).ok().and_then(|text| text.parse().ok());
                (title.as_str(), number.map_or(Value::Text(cell), Value::Integer))
            },
        )
    }
}

impl Reader<'_> {
    fn read_table(&mut self, input: &mut Input, header: &Header) -> Result<()> {
        let name = input.name();
        if header.table == Table::Statistics {
            return Ok(());
        }
        match (header.lacks, header.column(START), header.column(END)) {
            // The events can be read without the agents.
            (Some(_), ..) if header.table == Table::Agents => {
                self.recorder.builder.notes.add(&PASSED_OVER, || name);
                return Ok(());
            }
            _ if header.table == Table::Agents => {}
            (Some(title), ..) => return Err(lacking(title)),
            (_, Some(_), Some(_)) => {}
            (_, None, _) if header.column(&["endtimestamp"]).is_some() => {
                return Err(lacking("Start_Timestamp"));
            }
            (_, _, None) if header.column(&["starttimestamp"]).is_some() => {
                return Err(lacking("End_Timestamp"));
            }
            _ => {
                return Err(Error::new("this file has no timestamps")
                    .help("record with `rocprof --timestamp on` or `rocprofv3 --kernel-trace`"));
            }
        }
        self.recorder.numbers_gpus |= header.column(&["gpuid"]).is_some();
        std::io::copy(&mut input.by_ref().take(header.at as u64), &mut std::io::sink())?;
        let mut table = csv::ReaderBuilder::new()
            .delimiter(header.delimiter)
            .trim(if header.is_padded { csv::Trim::All } else { csv::Trim::None })
            .flexible(true)
            .from_reader(input.take(RECORD_BYTES as u64));
        let mut cells = csv::ByteRecord::new();
        let mut short_line = None;
        while table.read_byte_record(&mut cells).map_err(Error::new)? {
            let row = Row { header, cells: &cells };
            let line = header.lines_above + cells.position().map_or(0, csv::Position::line);
            if table.get_ref().limit() == 0 {
                return Err(too_long(format!("the row at line {line}"), RECORD_BYTES));
            }
            table.get_mut().set_limit(RECORD_BYTES as u64);
            if cells.iter().all(<[u8]>::is_empty) {
                continue;
            }
            if let Some(line) = short_line.take() {
                self.recorder.builder.notes.add(&BROKEN_ROW, || format!("{name}, line {line}"));
            }
            if cells.len() < header.keys.len() {
                short_line = Some(line);
            } else if let Some(time) = [START, END].map(|keys| row.cell(keys)).into_iter().find(is_formatted)
            {
                return Err(Error::new(format!(
                    "line {line}: a spreadsheet has rounded or formatted the timestamps, to {:.40}",
                    String::from_utf8_lossy(time)
                ))
                .help("use the file as rocprof wrote it"));
            } else if header.table != Table::Agents
                && row.cell(NAME).is_empty()
                && !row.cell(CATEGORY).starts_with(b"MARKER")
            {
                // Such as a spreadsheet's totals.
                self.recorder.builder.notes.add(&BROKEN_ROW, || format!("{name}, line {line}"));
            } else {
                self.add(&row);
            }
        }
        if table.get_ref().limit() == 0 {
            return Err(too_long("a run of empty lines", RECORD_BYTES));
        }
        if let Some(line) = short_line {
            self.recorder.builder.notes.add(&TRUNCATED, || format!("{name}, line {line}"));
        }
        Ok(())
    }

    fn add(&mut self, row: &Row) {
        let recorder = &mut self.recorder;
        let table = row.header.table;
        if table == Table::Agents {
            let number = recorder.gpus.len() as u32;
            let model = String::from_utf8_lossy(row.cell(&["productname"])).into();
            let agent = row.number(&["logicalnodeid"]).filter(|_| row.cell(&["agenttype"]) == b"GPU");
            return recorder.gpus.extend(agent.map(|agent| (agent, (number, model))));
        }
        // With `--agent-index type-relative`, `GPU 2` counts GPUs alone.
        let [agent, source, target] = [AGENT, &["sourceagentid"], &["destinationagentid"]].map(|keys| {
            let number = row.number(keys).unwrap_or(0);
            if row.cell(keys).starts_with(b"GPU") { recorder.agent_of_gpu(number) } else { number }
        });
        let name = String::from_utf8_lossy(row.cell(NAME));
        let category = String::from_utf8_lossy(row.cell(CATEGORY));
        let times = [START, END].map(|keys| row.number(keys));
        let thread = row.number(THREAD).unwrap_or(0);
        let is_new_kernel = table == Table::Counters
            && !self.has_kernel_trace
            && self.last_dispatch.replace(times) != Some(times);
        let adds_span = !matches!(table, Table::Counters | Table::Allocations) || is_new_kernel;
        match table {
            Table::Counters => self.counted_pids.extend(row.number(PROCESS)),
            Table::Calls => self.calling_pids.extend(row.number(PROCESS)),
            _ => {}
        }
        let record = Record {
            name: &name,
            category: &category,
            times,
            process: row
                .number(PROCESS)
                .filter(|_| table != Table::Counters || !self.has_kernel_trace)
                .map(|pid| recorder.process("", pid)),
            correlation: row.number(&["correlationid"]),
            args: recorder.args(row.details().filter(|_| adds_span)),
        };
        let place = Place { agent, queue: row.number(&["queueid"]), stream: row.number(&["streamid"]) };
        match table {
            Table::Calls if category.starts_with("MARKER") => recorder.marker(record, thread),
            Table::Calls => recorder.call(record, thread),
            Table::Copies => {
                recorder.copy(
                    record,
                    Place { agent: copying_agent(&name, source, target), ..place },
                    row.number(&["bytes", "size"]),
                );
            }
            Table::Allocations => {
                let address = address_of(&String::from_utf8_lossy(row.cell(&["address"])));
                recorder.allocation(record, agent, address, row.number(&["allocationsize"]));
            }
            _ if adds_span => recorder.kernel(record, place, row.number(&["dispatchid"])),
            _ => {}
        }
        if table == Table::Counters {
            // Where commas divide cells, one inside a number groups its digits.
            let comma = if row.header.delimiter == b',' { "" } else { "." };
            let value =
                String::from_utf8_lossy(row.cell(&["countervalue"])).replace(',', comma).trim().parse().ok();
            recorder.amount(
                Record { name: &String::from_utf8_lossy(row.cell(&["countername"])), ..record },
                place.agent,
                value,
            );
        }
    }
}
