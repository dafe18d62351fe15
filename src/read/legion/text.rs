//! The text form: lines of Legion's logger, of which `legion_prof` and `legion_spy` are ours.

use std::io::{BufRead, BufReader, Read};

use memchr::memmem;

use super::log::{Log, Traits};
use super::record::{Fields, Record};
use super::spy::SpyLog;
use crate::read::Input;
use crate::read::limits::{RECORD_BYTES, too_long};
use crate::state::builder::Builder;
use crate::state::notes::{NoteKind, TRUNCATED};
use crate::{Error, Result};

const PROF: &[u8] = b"{legion_prof}: ";
const SPY: &[u8] = b"{legion_spy}: ";

const BROKEN_LINE: NoteKind =
    NoteKind::damage("broken-event", "lines with other values than expected were skipped");
const UNKNOWN_LINE: NoteKind =
    NoteKind::notice("unknown-line", "lines of kinds that are only read from binary logs were skipped");

/// The text form declares nothing, so its layouts are listed: a title, then the values in order. `#` marks
/// hexadecimal, `?` a value that only later versions have, `$` a name and `*` coordinates.
const LINES: &[(&str, Option<Record>, &str)] = {
    use Record::*;
    &[
        (
            "Prof Meta Info",
            Some(MetaInfo),
            "op_id lg_id #proc_id create ready start stop #creator ?#critical #fevent",
        ),
        (
            "Prof Meta Wait Info",
            Some(MetaWaitInfo),
            "op_id lg_id wait_start wait_ready wait_end ?#wait_event",
        ),
        (
            "Prof Message Info",
            Some(MessageInfo),
            "op_id lg_id #proc_id spawn create ready start stop #creator ?#critical #fevent",
        ),
        (
            "Prof Task Info",
            Some(TaskInfo),
            "op_id task_id variant_id #proc_id create ready start stop #creator ?#critical #fevent",
        ),
        (
            "Prof GPU Task Info",
            Some(GPUTaskInfo),
            "op_id task_id variant_id #proc_id create ready start stop gpu_start gpu_stop #creator ?#critical #fevent",
        ),
        (
            "Prof Task Wait Info",
            Some(TaskWaitInfo),
            "op_id task_id variant_id wait_start wait_ready wait_end ?#wait_event",
        ),
        ("Prof ProfTask Info", Some(ProfTaskInfo), "#proc_id op_id start stop #creator #fevent ?completion"),
        (
            "Prof Mapper Call Info",
            Some(MapperCallInfo),
            "mapper_id #mapper_proc kind #proc_id op_id start stop #fevent",
        ),
        ("Prof Runtime Call Info", Some(RuntimeCallInfo), "kind #proc_id start stop #fevent"),
        ("Prof Application Call Info", Some(ApplicationCallInfo), "provenance #proc_id start stop #fevent"),
        ("Prof Operation", Some(OperationInstance), "op_id parent_id kind provenance"),
        ("Prof Multi", Some(MultiTask), "op_id task_id"),
        ("Prof Slice Owner", Some(SliceOwner), "parent_id op_id"),
        (
            "Prof Copy Info",
            Some(CopyInfo),
            "op_id size create ready start stop #creator ?#critical #fevent collective",
        ),
        (
            "Prof Copy Inst Info",
            Some(CopyInstInfo),
            "#src #dst src_fid dst_fid #src_inst #dst_inst #fevent num_hops indirect",
        ),
        ("Prof Fill Info", Some(FillInfo), "op_id size create ready start stop #creator ?#critical #fevent"),
        ("Prof Fill Inst Info", Some(FillInstInfo), "#dst fid #dst_inst #fevent"),
        (
            "Prof Partition Timeline",
            Some(PartitionInfo),
            "op_id part_op create ready start stop #creator ?#critical ?#fevent",
        ),
        (
            "Prof Inst Timeline",
            Some(InstTimelineInfo),
            "#inst_uid #inst_id #mem_id size op_id create ready destroy ?#creator",
        ),
        ("Machine Desc", Some(MachineDesc), "node_id num_nodes version $ host_id process_id"),
        ("Zero Time", Some(ZeroTime), "zero_time"),
        (
            "Runtime Config",
            Some(RuntimeConfig),
            "debug spy gc inorder safe_mapper safe_runtime safe_ctrlrepl part_checks bounds_checks resilient",
        ),
        ("Prof Proc Desc", Some(ProcDesc), "#proc_id kind $"),
        ("Prof Mem Desc", Some(MemDesc), "#mem_id kind capacity"),
        ("Prof Mem Proc Affinity Desc", Some(ProcMDesc), "#proc_id #mem_id bandwidth latency"),
        ("Prof Meta Desc", Some(MetaDesc), "kind message ordered_vc $"),
        ("Prof Op Desc", Some(OpDesc), "kind $"),
        ("Prof Mapper Call Desc", Some(MapperCallDesc), "kind $"),
        ("Prof Runtime Call Desc", Some(RuntimeCallDesc), "kind $"),
        ("Prof Mapper Name", Some(MapperName), "mapper_id #mapper_proc $"),
        ("Provenance", Some(Provenance), "provenance $"),
        ("Prof Task Kind", Some(TaskKind), "task_id $ overwrite"),
        ("Prof Task Variant", Some(TaskVariant), "task_id variant_id $"),
        ("Physical Inst Region Desc", Some(PhysicalInstRegionDesc), "#inst_uid ispace_id fspace_id tree_id"),
        (
            "Physical Inst Layout Desc",
            Some(PhysicalInstLayoutDesc),
            "#inst_uid field_id fspace_id has_align eqk align_desc",
        ),
        ("Physical Inst Dim Order Desc", Some(PhysicalInstDimOrderDesc), "#inst_uid dim dim_kind"),
        ("Physical Inst Usage", Some(PhysicalInstanceUsage), "#inst_uid op_id index field"),
        ("Index Space Point Desc", Some(IndexSpacePointDesc), "unique_id dim *"),
        ("Index Space Rect Desc", Some(IndexSpaceRectDesc), "unique_id dim *"),
        ("Index Space Empty Desc", Some(IndexSpaceEmptyDesc), "unique_id"),
        ("Index Space Name Desc", Some(IndexSpaceDesc), "unique_id $"),
        ("Index Space Size Desc", Some(IndexSpaceSizeDesc), "unique_id dense_size sparse_size is_sparse"),
        ("Index Sub Space Desc", Some(IndexSubSpaceDesc), "parent_id unique_id"),
        ("Index Partition Desc", Some(IndexPartitionDesc), "parent_id unique_id disjoint point"),
        ("Field Name Desc", Some(FieldDesc), "unique_id field_id size $"),
        ("Field Space Name Desc", Some(FieldSpaceDesc), "unique_id $"),
        ("Logical Region Desc", Some(LogicalRegionDesc), "ispace_id fspace_id tree_id $"),
        ("Index Part Name Desc", None, ""),
        ("Max Dim Desc", None, ""),
        ("Calibration Err", Some(CalibrationErr), "calibration_err"),
    ]
};

/// Lines look like `[0 - 7fddc4227c80]    0.000165 {4}{threads}: ...`, and other loggers' may come first.
pub fn recognises(head: &[u8]) -> bool {
    let is_log_line = |line: &[u8]| {
        let node = line.strip_prefix(b"[").and_then(|rest| rest.split(|&byte| byte == b' ').next());
        node.is_some_and(|node| !node.is_empty() && node.iter().all(u8::is_ascii_digit))
            && memmem::find(line, b"}{").is_some()
    };
    let is_json = [&b"\"traceEvents\""[..], b"\"ph\""].iter().any(|key| memmem::find(head, key).is_some());
    !is_json && head.split(|&byte| byte == b'\n').any(is_log_line)
}

pub fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let traits = Traits {
        operations_have_parents: true,
        responses_name_their_subject: false,
        has_message_records: false,
        marks_shutdown: true,
    };
    let mut log = Log::new(builder, traits);
    let mut spy = SpyLog::default();
    let mut has_profile = false;
    let mut source = BufReader::with_capacity(256 << 10, input);
    let mut line = Vec::new();
    let finders = [PROF, SPY].map(memmem::Finder::new);
    for number in 1u64.. {
        line.clear();
        let place = || format!("line {number}");
        match source.by_ref().take(RECORD_BYTES as u64 + 1).read_until(b'\n', &mut line)? {
            0 => break,
            1..=RECORD_BYTES => {}
            _ => return Err(too_long(place(), RECORD_BYTES)),
        }
        let Some(whole) = line.strip_suffix(b"\n").map(<[u8]>::trim_ascii_end) else {
            log.builder.notes.add(&TRUNCATED, place);
            break;
        };
        match finders
            .each_ref()
            .map(|finder| finder.find(whole).map(|at| &whole[at + finder.needle().len()..]))
        {
            [Some(message), _] => {
                has_profile = true;
                read_line(message, &mut log).unwrap_or_else(|kind| log.builder.notes.add(kind, place));
            }
            [_, Some(message)] => spy
                .read_line(message, log.builder)
                .unwrap_or_else(|| log.builder.notes.add(&BROKEN_LINE, place)),
            _ => {}
        }
    }
    if !spy.finish(log.builder) && !has_profile {
        return Err(Error::unrecognised("this Legion log has no lines from the profiler or from Legion Spy")
            .help("record with `-lg:prof 1 -lg:prof_logfile prof_%.gz`"));
    }
    log.builder.header.format = if has_profile { "Legion Prof log (text)" } else { "Legion Spy log" }.into();
    log.builder.header.clock.aligned = true;
    if has_profile { log.finish() } else { Ok(()) }
}

fn read_line(message: &[u8], log: &mut Log) -> Result<(), &'static NoteKind> {
    let found = LINES.iter().find_map(|(title, record, layout)| {
        Some((message.strip_prefix(title.as_bytes())?.strip_prefix(b" ")?, record, layout))
    });
    if let (values, &Some(record), layout) = found.ok_or(&UNKNOWN_LINE)? {
        log.accept(record, &decode(values, record, layout).ok_or(&BROKEN_LINE)?);
    }
    Ok(())
}

fn decode<'a>(mut rest: &'a [u8], record: Record, layout: &str) -> Option<Fields<'a>> {
    let mut fields = Fields::default();
    let is_space = |byte: &u8| *byte == b' ';
    let is_later_version =
        rest.split(is_space).filter(|word| !word.is_empty()).count() == layout.split(' ').count();
    let mut items = layout
        .split(' ')
        .filter(|item| is_later_version || !item.starts_with('?'))
        .map(|item| item.trim_start_matches('?'));
    while let Some(item) = items.next() {
        rest = rest.strip_prefix(b" ").unwrap_or(rest);
        match item {
            "$" => {
                let words_after = items.clone().count();
                fields.text = rest.rsplitn(words_after + 1, is_space).nth(words_after)?;
                rest = &rest[fields.text.len()..];
            }
            "*" => {
                let words = std::str::from_utf8(std::mem::take(&mut rest)).ok()?.split_whitespace();
                fields.coordinates = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
            }
            _ => {
                rest = rest.trim_ascii_start();
                let (name, radix, most_digits) =
                    item.strip_prefix('#').map_or((item, 10, 21), |name| (name, 16, 16));
                // A mapper's name follows its processor without a space.
                let length = rest.iter().take(most_digits).take_while(|byte| !is_space(byte)).count();
                let number =
                    i128::from_str_radix(std::str::from_utf8(rest.split_off(..length)?).ok()?, radix).ok()?;
                if let Some(slot) = record.slot(name) {
                    fields.numbers[slot] = number as u64;
                }
            }
        }
    }
    rest.trim_ascii().is_empty().then_some(fields)
}
