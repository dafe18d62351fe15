//! Which producer wrote a trace, and what its names and categories mean.

use std::collections::BTreeSet;

use super::batch::{Site, number_of};
use super::collect::{Trace, member};
use super::lines::{ASCEND_DEVICE, Line, after_device_type};
use super::pids::host_in;
use crate::json::{elements, unescape};
use crate::read::labels::Labelling;
use crate::read::restore;
use crate::state::builder::Builder;
use crate::state::export::{RunOrigin, SpanOrigin};
use crate::state::{Clock, Kind, LabelId};

/// Timestamps from here on (2001, as Unix nanoseconds) are wall-clock times: no uptime is 31 years.
const EARLIEST_WALL_TIME: i64 = 1_000_000_000_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Plain,
    Kineto,
    Mxnet,
    Clang,
    Paddle,
    /// Traces of devices by TensorFlow, JAX and others that use XLA's profiler.
    Xla,
    Ascend,
    /// Written by `spanwise trace`.
    Export,
}

impl Dialect {
    pub fn of(trace: &Trace) -> Dialect {
        let has_category =
            |wanted: &[&str]| trace.sites.items.iter().any(|site| wanted.contains(&&*site.category));
        let has_foreign_category = || {
            trace
                .sites
                .items
                .iter()
                .any(|site| !site.category.is_empty() && kineto_kind(&site.category) == Kind::Op)
        };
        let process_names = || {
            let names = trace.metadata.iter().filter(|item| item.name == "process_name");
            names.filter_map(|item| member(&item.args, "name")).map(unescape)
        };
        let has_process = |prefix: &str| process_names().any(|name| name.starts_with(prefix));
        let has_operator_twins = || {
            trace.marks.iter().any(|mark| mark.phase == b'b' && trace.site(mark.site).category == "operator")
        };
        if trace.sites.items.iter().any(|site| !site.origin.is_empty()) || trace.key("spanwise").is_some() {
            Dialect::Export
        } else if has_process(ASCEND_DEVICE) {
            Dialect::Ascend
        } else if process_names().any(|name| after_device_type(&name).is_some()) {
            Dialect::Xla
        } else if has_category(&["ProfileStep", "Operator", "Kernel"])
            && trace.sites.items.iter().any(|site| without_duration(&site.name).is_some())
        {
            Dialect::Paddle
        } else if ["deviceProperties", "distributedInfo", "baseTimeNanoseconds"]
            .iter()
            .any(|key| trace.key(key).is_some())
            || has_category(&[
                "cpu_op",
                "user_annotation",
                "cuda_runtime",
                "cuda_driver", "gpu_memcpy"])
            // Alone, this category may as well mean an operating system's kernel.
            || (has_category(&["kernel"]) && (!trace.correlations.is_empty() || !has_foreign_category()))
            || (has_category(&["Operator", "Kernel", "Runtime"])
                && (trace.key("schemaVersion").is_some() || !trace.correlations.is_empty()))
        {
            Dialect::Kineto
        } else if has_category(&["MXNET_C_API"])
            || has_process("cpu pinned/")
            || (has_category(&["operator"]) && (has_process("cpu/") || has_operator_twins()))
        {
            Dialect::Mxnet
        } else if trace.key("beginningOfTime").is_some() || has_process("clang") {
            Dialect::Clang
        } else {
            Dialect::Plain
        }
    }

    /// The stream that a device's line of overlays is about. Kineto keeps its records of waits off the stream's own line.
    pub fn stream_of_overlays(self, tid: i64) -> i64 {
        const APART: i64 = 1_000_000;
        if self == Dialect::Kineto && (APART..2 * APART).contains(&tid) { tid - APART } else { tid }
    }

    /// Whether its pids are the devices and lanes of a process too, and its ids count per process.
    pub fn is_framework(self) -> bool {
        matches!(self, Dialect::Kineto | Dialect::Paddle | Dialect::Xla | Dialect::Ascend)
    }

    pub fn kind(self, Site { name, category, .. }: &Site) -> Kind {
        match (self, &**category) {
            (Dialect::Paddle, "ProfileStep" | "UserDefined" | "PythonUserDefined") => Kind::Range,
            (Dialect::Paddle, "CudaRuntime") => Kind::Api,
            (Dialect::Kineto | Dialect::Paddle | Dialect::Ascend, _) => kineto_kind(category),
            (Dialect::Clang, _) if name.starts_with("Total ") => Kind::Overlay,
            _ => Kind::Op,
        }
    }

    /// The label of a slice on a thread, or of an instant.
    pub fn label(self, site: &Site, line: Line, builder: &mut Builder) -> LabelId {
        let Site { name, category, .. } = site;
        let kind = match line {
            Line::AsItsCategorySays => self.kind(site),
            Line::DeviceWork => kind_of_device_work(name),
            Line::Restatement => Kind::Overlay,
            Line::Calls => Kind::Api,
        };
        match self {
            // A bulk of operators. A long name is cut before its closing bracket.
            Dialect::Mxnet if let Some(bare) = name.strip_prefix('[') => {
                builder.label_named(bare.strip_suffix(']').unwrap_or(bare), name, "", kind, category)
            }
            Dialect::Paddle => builder.label(without_duration(name).unwrap_or(name), "", kind, category),
            Dialect::Export if let Ok(origin) = serde_json::from_slice::<SpanOrigin>(&site.origin) => {
                restore::label(&origin, name, category, builder)
            }
            _ => builder.label(name, "", kind, category),
        }
    }

    /// The label of an asynchronous pair or a context.
    pub fn async_label(self, site: &Site, is_context: bool, builder: &mut Builder) -> LabelId {
        let kind = match self {
            Dialect::Mxnet if site.category == "MXNET_C_API" => Kind::Api,
            Dialect::Mxnet => Kind::Range,
            // Elsewhere a context only says on whose behalf the thread works.
            _ if is_context => Kind::Overlay,
            _ => return self.label(site, Line::default(), builder),
        };
        builder.label(&site.name, "", kind, &site.category)
    }

    /// Fills in the header: producer, clock and devices.
    pub fn describe(self, trace: &Trace, first_time: i64, builder: &mut Builder) {
        let producer = match self {
            Dialect::Plain => "",
            Dialect::Kineto => " (PyTorch)",
            Dialect::Mxnet => " (MXNet)",
            Dialect::Clang => " (Clang)",
            Dialect::Paddle => " (Paddle)",
            Dialect::Xla => " (XLA)",
            Dialect::Ascend => " (Ascend)",
            Dialect::Export => " (spanwise)",
        };
        builder.header.format.push_str(producer);
        if let Some(run) = trace.key("spanwise").and_then(|run| serde_json::from_slice::<RunOrigin>(run).ok())
        {
            return restore::run(run, builder);
        }
        builder.header.other_hosts = hosts(trace);
        let number = |key| trace.key(key).map(crate::json::unquote);
        let base = number("baseTimeNanoseconds").and_then(number_of);
        let base = base.or_else(|| number("beginningOfTime").and_then(super::batch::time_of));
        builder.header.clock = match first_time {
            // Without events there is nothing to align, and a zero must not move that of other files.
            i64::MAX => Clock { zero: 0, wall: None, aligned: true },
            zero if zero >= EARLIEST_WALL_TIME => Clock { zero, wall: Some(0), aligned: false },
            zero => Clock { zero, wall: base, aligned: false },
        };
        for device in elements(trace.key("deviceProperties").unwrap_or_default()) {
            if let (Some(id), Some(name)) = (member(device, "id").and_then(number_of), member(device, "name"))
            {
                builder.name_device(id, &unescape(name));
            }
        }
    }
}

/// For redacting: the one that wrote the trace, and those that XLA puts before the names of devices.
fn hosts(trace: &Trace) -> Vec<String> {
    let names = trace.metadata.iter().filter(|item| item.name == "process_name");
    let of_processes =
        names.filter_map(|item| Some(host_in(&unescape(member(&item.args, "name")?)).to_owned()));
    let own = trace.key("host_name").map(|host| unescape(crate::json::unquote(host)).into_owned());
    Vec::from_iter(BTreeSet::from_iter(of_processes.chain(own).filter(|host| !host.is_empty())))
}

/// Paddle writes `matmul[1.234 ms]`.
fn without_duration(name: &str) -> Option<&str> {
    let (bare, duration) = name.strip_suffix(']')?.rsplit_once('[')?;
    let (number, unit) = duration.split_once(' ')?;
    (number.parse::<f64>().is_ok() && ["ns", "us", "ms", "s"].contains(&unit)).then_some(bare)
}

fn kind_of_device_work(name: &str) -> Kind {
    let upper = name.to_ascii_uppercase();
    match &*upper {
        // Ascend's streams list their waits among their work.
        "EVENT_WAIT" | "NOTIFY_WAIT" => Kind::Overlay,
        _ if upper.starts_with("MEMCPY") || upper.starts_with("MEMSET") => Kind::Copy,
        _ => Kind::Kernel,
    }
}

/// The capitalised categories are those of 2021.
fn kineto_kind(category: &str) -> Kind {
    match category {
        "user_annotation" => Kind::Range,
        "cuda_runtime"
        | "cuda_driver"
        | "Runtime"
        | "xpu_runtime"
        | "mtia_runtime"
        | "privateuse1_runtime"
        | "privateuse1_driver"
        | "xpu_driver" => Kind::Api,
        "kernel" | "Kernel" | "mtia_ccp_events" => Kind::Kernel,
        "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => Kind::Copy,
        "gpu_user_annotation"
        | "cuda_sync"
        | "cuda_event"
        | "cuda_profiler_range"
        | "xpu_sync"
        | "xpu_scope_profiler"
        | "mtia_insight"
        | "Trace"
        | "overhead" => Kind::Overlay,
        _ => Kind::Op,
    }
}
