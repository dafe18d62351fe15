//! The records that we use and the fields that we want of them. Ids and layouts change between versions,
//! so both are bound by name. A field that a version lacks reads as 0.

/// The most fields that any record is asked for.
pub const MOST_FIELDS: usize = 13;

/// One record's wanted fields, in the order that [`RECORDS`] lists them.
#[derive(Default)]
pub struct Fields<'a> {
    pub numbers: [u64; MOST_FIELDS],
    /// Its string, if it has one.
    pub text: &'a [u8],
    /// Its point, or the lows and then the highs of its rectangle.
    pub coordinates: Vec<i64>,
}

impl Fields<'_> {
    #[inline(always)]
    pub fn first<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|index| self.numbers[index])
    }

    pub fn name(&self) -> String {
        String::from_utf8_lossy(self.text).into_owned()
    }
}

pub struct Wanted {
    pub record: Record,
    pub name: &'static str,
    /// Divided by spaces. A `|` divides the names that one field has had.
    pub fields: &'static str,
}

macro_rules! records {
    ($($kind:ident: $fields:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Record {
            $($kind,)+
        }

        pub const RECORDS: &[Wanted] = &[$(Wanted { record: Record::$kind, name: stringify!($kind), fields: $fields },)+];
    };
}

records! {
    MachineDesc: "node_id num_nodes version process_id",
    ZeroTime: "zero_time",
    CalibrationErr: "",
    MaxDimDesc: "max_dim",
    RuntimeConfig: "debug spy gc inorder safe_mapper safe_runtime safe_ctrlrepl part_checks bounds_checks resilient",
    ProcDesc: "proc_id kind",
    MemDesc: "mem_id kind capacity",
    ProcMDesc: "proc_id mem_id bandwidth",

    MetaDesc: "kind message ordered_vc",
    OpDesc: "kind",
    MapperCallDesc: "kind",
    RuntimeCallDesc: "kind",
    MapperName: "mapper_id mapper_proc",
    Provenance: "provenance",
    TaskKind: "task_id overwrite",
    TaskVariant: "task_id variant_id",

    OperationInstance: "op_id parent_id kind provenance",
    MultiTask: "op_id task_id",
    SliceOwner: "parent_id op_id",

    TaskInfo: "op_id creator critical fevent create ready start stop proc_id task_id variant_id",
    ImplicitTaskInfo: "op_id creator critical fevent create ready start stop proc_id task_id variant_id",
    GPUTaskInfo: "op_id creator critical fevent create ready start stop proc_id task_id variant_id gpu_start gpu_stop",
    MetaInfo: "op_id creator critical fevent create ready start stop proc_id lg_id",
    MessageInfo: "op_id creator critical fevent create ready start stop proc_id lg_id spawn",
    CopyInfo: "op_id creator critical fevent create ready start stop size src dst",
    FillInfo: "op_id creator critical fevent create ready start stop size src dst",
    PartitionInfo: "op_id creator critical fevent create ready start stop part_op",
    ProfTaskInfo: "op_id creator fevent start stop proc_id completion",
    TaskWaitInfo: "op_id task_id wait_start wait_ready wait_end wait_event",
    MetaWaitInfo: "op_id lg_id wait_start wait_ready wait_end wait_event",
    EventWaitInfo: "fevent wait_event backtrace_id",
    BacktraceDesc: "backtrace_id",
    MapperCallInfo: "fevent start stop proc_id kind mapper_id mapper_proc op_id",
    RuntimeCallInfo: "fevent start stop proc_id kind",
    ApplicationCallInfo: "fevent start stop proc_id provenance",
    AsyncEffectInfo: "fevent start stop proc_id provenance|prov creator",
    CopyInstInfo: "fevent src dst src_inst dst_inst src_fid dst_fid num_hops indirect",
    FillInstInfo: "fevent src dst src_inst dst_inst src_fid fid",

    InstTimelineInfo: "inst_uid op_id inst_id mem_id size create ready destroy creator",
    InstUsageInfo: "inst_uid op_id inst_id mem_id size",
    PhysicalInstRegionDesc: "inst_uid op_id inst_id ispace_id fspace_id tree_id",
    PhysicalInstLayoutDesc: "inst_uid op_id inst_id fspace_id field_id has_align align_desc",
    PhysicalInstDimOrderDesc: "inst_uid op_id inst_id dim dim_kind",
    PhysicalInstanceUsage: "inst_uid op_id",
    IndexSpacePointDesc: "unique_id dim",
    IndexSpaceRectDesc: "unique_id dim",
    IndexSpaceEmptyDesc: "unique_id",
    IndexSpaceDesc: "unique_id",
    IndexSubSpaceDesc: "unique_id parent_id",
    IndexPartitionDesc: "unique_id parent_id",
    IndexSpaceSizeDesc: "unique_id dense_size sparse_size is_sparse",
    FieldDesc: "unique_id field_id",
    FieldSpaceDesc: "unique_id",
    LogicalRegionDesc: "tree_id",

    EventMergerInfo: "result fevent performed pre0 pre1 pre2 pre3",
    CompletionQueueInfo: "result fevent performed pre0 pre1 pre2 pre3",
    EventTriggerInfo: "result fevent performed precondition",
    EventPoisonInfo: "result fevent performed",
    BarrierArrivalInfo: "result fevent performed precondition",
    ReservationAcquireInfo: "result fevent performed precondition",
    InstanceReadyInfo: "result inst_uid performed precondition",
    InstanceRedistrictInfo: "result previous performed precondition",
    ExternalEventInfo: "external|result fevent trigger|triggered",
    MakeValidInfo: "result fevent trigger|triggered",
    FetchMetadataInfo: "result fevent trigger|triggered",
}

impl Record {
    pub fn named(name: &str) -> Option<Record> {
        RECORDS.iter().find(|known| known.name == name).map(|known| known.record)
    }

    /// Where a field goes in [`Fields::numbers`], if it is wanted.
    pub fn slot(self, field: &str) -> Option<usize> {
        RECORDS[self as usize].fields.split(' ').position(|names| names.split('|').any(|name| name == field))
    }
}
