//! The names and args of a part's slices and instants.

use std::borrow::Cow;
use std::ops::Range;

use super::Tasking;
use crate::Result;
use crate::analysis::pieces::Pieces;
use crate::state::args::Args;
use crate::state::export::SpanOrigin;
use crate::state::tables::{Instant, Label};
use crate::state::tasking::LaunchIndex;
use crate::state::{Flags, IdRange, IdVec, Kind, LabelId, Maybe, Part, SpanId};

/// The raw name, since on a timeline it matters which step `ProfilerStep#12` is. A task also shows its variant,
/// as in legion_prof.
pub fn title(part: &Part, label: Label) -> Cow<'_, str> {
    let raw_name = part.string(label.raw_name);
    let domain = part.string(label.domain);
    if shows_variant(part, label) { format!("{raw_name} ({domain})").into() } else { raw_name.into() }
}

fn shows_variant(part: &Part, label: Label) -> bool {
    matches!(label.kind, Kind::Task | Kind::Kernel | Kind::Overlay) && !part.string(label.domain).is_empty()
}

/// What was recorded about each span of a part.
pub struct Details<'a> {
    part: &'a Part,
    tasking: &'a Tasking<'a>,
    launches: LaunchIndex,
}

impl<'a> Details<'a> {
    pub fn of(part: &'a Part, tasking: &'a Tasking<'a>) -> Self {
        Details { part, tasking, launches: LaunchIndex::of(&part.tasking) }
    }

    /// The spans among `rows` that are not hidden, and their args.
    pub fn shown(&self, spans: IdRange<SpanId>) -> Result<(Vec<SpanId>, Args)> {
        let shown = Vec::from_iter(spans.filter(|&span| self.part.is_shown(span)));
        let args = Args::fetch(self.part, shown.iter().flat_map(|&span| self.part.spans.records(span)))?;
        Ok((shown, args))
    }

    /// Appends JSON members, each with a comma after it.
    pub fn write_members(&self, span: SpanId, args: &Args, out: &mut Vec<u8>) {
        args.write_members(self.part.spans.records(span), out);
        if let Some(launch) = self.launches.row(span) {
            self.tasking.write_args(self.part, self.part.tasking.launches.row(launch), out);
        }
    }
}

pub struct Slices<'a> {
    pub details: Details<'a>,
    pub pieces: Pieces<'a>,
    /// The member `spanwise`, without its closing brace.
    origins: IdVec<LabelId, Vec<u8>>,
}

impl<'a> Slices<'a> {
    pub fn of(part: &'a Part, tasking: &'a Tasking<'a>) -> Self {
        let origin = |label: Label| {
            let origin = SpanOrigin {
                kind: label.kind,
                domain: part.string(label.domain).into(),
                name: (label.name != label.raw_name).then(|| part.string(label.name).into()),
                raw_name: shows_variant(part, label).then(|| part.string(label.raw_name).into()),
                operator: part.string(label.operator).into(),
                program: part.string(label.program).into(),
                unclosed: false,
                ended_elsewhere: false,
                ends_path: false,
            };
            let mut member = format!("\"spanwise\":{}", serde_json::json!(origin)).into_bytes();
            member.pop();
            member
        };
        let origins = part.labels.rows().map(origin).collect();
        Slices { details: Details::of(part, tasking), pieces: Pieces::of(part), origins }
    }

    /// Appends the JSON object that a span's first piece has.
    pub fn write_args(&self, span: SpanId, args: &Args, out: &mut Vec<u8>) {
        let spans = &self.details.part.spans;
        out.push(b'{');
        self.details.write_members(span, args, out);
        out.extend(&self.origins[spans.label[span]]);
        for (flag, member) in [
            (Flags::UNCLOSED, ",\"unclosed\":true"),
            (Flags::ENDED_ELSEWHERE, ",\"ended_elsewhere\":true"),
            (Flags::ENDS_PATH, ",\"ends_path\":true"),
        ] {
            if spans.flags[span].has(flag) {
                out.extend(member.as_bytes());
            }
        }
        out.extend(b"}}");
    }

    /// Visits the instants among `rows` that are not hidden, each with its args as a JSON object.
    pub fn for_each_instant(&self, rows: Range<usize>, mut visit: impl FnMut(Instant, &[u8])) -> Result<()> {
        let part = self.details.part;
        let mut object = Vec::new();
        let args = Args::fetch(part, part.instants.args[rows.clone()].iter().copied())?;
        for instant in rows.map(|row| part.instants.row(row)) {
            if !part.labels.row(instant.label).is_hidden() {
                object.clear();
                object.push(b'{');
                args.write_members([instant.args, Maybe::NONE], &mut object);
                object.extend(self.origins[instant.label].iter().chain(b"}}"));
                visit(instant, &object);
            }
        }
        Ok(())
    }
}
