//! Which producer wrote a trace, and what its names and categories mean.

use super::batch::{Site, number_of};
use super::collect::{Trace, member};
use crate::json::{elements, unescape};
use crate::read::labels::Labelling;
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
        let has_process = |prefix: &[u8]| {
            let names = trace.metadata.iter().filter(|item| item.name == "process_name");
            names.filter_map(|item| member(&item.args, "name")).any(|name| name.starts_with(prefix))
        };
        let has_operator_twins = || {
            trace.marks.iter().any(|mark| mark.phase == b'b' && trace.site(mark.site).category == "operator")
        };
        if trace.sites.items.iter().any(|site| !site.origin.is_empty()) || trace.key("spanwise").is_some() {
            Dialect::Export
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
            || has_process(b"cpu pinned/")
            || (has_category(&["operator"]) && (has_process(b"cpu/") || has_operator_twins()))
        {
            Dialect::Mxnet
        } else if trace.key("beginningOfTime").is_some() || has_process(b"clang") {
            Dialect::Clang
        } else {
            Dialect::Plain
        }
    }

    /// The label of a slice on a thread, or of an instant.
    pub fn label(self, site: &Site, builder: &mut Builder) -> LabelId {
        let Site { name, category, .. } = site;
        let kind = match self {
            Dialect::Kineto => kineto_kind(category),
            Dialect::Clang if name.starts_with("Total ") => Kind::Overlay,
            Dialect::Mxnet if name.starts_with('[') => {
                // A bulk of operators. A long name is cut before its closing bracket.
                let bare = name[1..].strip_suffix(']').unwrap_or(&name[1..]);
                return builder.label_named(bare, name, "", Kind::Op, category);
            }
            Dialect::Export => match serde_json::from_slice::<SpanOrigin>(&site.origin) {
                Ok(SpanOrigin { kind, domain, name: folded, raw_name, .. }) => {
                    let raw_name = raw_name.as_ref().unwrap_or(name);
                    return builder.label_named(
                        folded.as_ref().unwrap_or(raw_name),
                        raw_name,
                        &domain,
                        kind,
                        category,
                    );
                }
                Err(_) => Kind::Op,
            },
            _ => Kind::Op,
        };
        builder.label(name, "", kind, category)
    }

    /// The label of an asynchronous pair or a context.
    pub fn async_label(self, site: &Site, is_context: bool, builder: &mut Builder) -> LabelId {
        let kind = match self {
            Dialect::Mxnet if site.category == "MXNET_C_API" => Kind::Api,
            Dialect::Mxnet => Kind::Range,
            // Elsewhere a context only says on whose behalf the thread works.
            _ if is_context => Kind::Overlay,
            _ => return self.label(site, builder),
        };
        builder.label(&site.name, "", kind, &site.category)
    }

    pub fn recorded_rank(self, trace: &Trace) -> Option<u32> {
        number_of(member(trace.key("distributedInfo")?, "rank")?)
    }

    /// Fills in the header: producer, clock and devices.
    pub fn describe(self, trace: &Trace, builder: &mut Builder) {
        let producer = match self {
            Dialect::Plain => "",
            Dialect::Kineto => " (PyTorch)",
            Dialect::Mxnet => " (MXNet)",
            Dialect::Clang => " (Clang)",
            Dialect::Export => " (spanwise)",
        };
        builder.header.format.push_str(producer);
        if let Some(run) = trace.key("spanwise").and_then(|run| serde_json::from_slice::<RunOrigin>(run).ok())
        {
            builder.header.clock = run.clock;
            builder.header.unit = run.unit;
            builder.header.devices = run.devices;
            return;
        }
        let number = |key| trace.key(key).map(crate::json::unquote);
        let base = number("baseTimeNanoseconds").and_then(number_of);
        let base = base.or_else(|| number("beginningOfTime").and_then(super::batch::time_of));
        builder.header.clock = match trace.extent.first {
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

/// The capitalised categories are those of 2021.
fn kineto_kind(category: &str) -> Kind {
    match category {
        "user_annotation" => Kind::Range,
        "cuda_runtime"
        | "cuda_driver"
        | "Runtime"
        | "xpu_runtime"
        | "mtia_runtime"
        | "privateuse1_runtime" => Kind::Api,
        "kernel" | "Kernel" => Kind::Kernel,
        "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => Kind::Copy,
        "gpu_user_annotation" | "cuda_sync" | "Trace" | "overhead" => Kind::Overlay,
        _ => Kind::Op,
    }
}
