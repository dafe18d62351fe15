//! The names and args of a part's slices and instants.

use std::borrow::Cow;
use std::ops::Range;

use super::Tasking;
use crate::Result;
use crate::analysis::pieces::Pieces;
use crate::state::args::{Args, NO_ARGS};
use crate::state::export::SpanOrigin;
use crate::state::part::{Instant, Label};
use crate::state::{Kind, Part, flag};

/// The raw name, since on a timeline it matters which step `ProfilerStep#12` is. A task also shows its variant,
/// as in legion_prof.
pub fn title(part: &Part, label: Label) -> Cow<'_, str> {
    let raw_name = part.string(label.raw_name);
    let domain = part.string(label.domain);
    if shows_variant(part, label) { format!("{raw_name} ({domain})").into() } else { raw_name.into() }
}

fn shows_variant(part: &Part, label: Label) -> bool {
    matches!(Kind::from_code(label.kind), Kind::Task | Kind::Kernel | Kind::Overlay)
        && !part.string(label.domain).is_empty()
}

/// What was recorded about each span of a part.
pub struct Details<'a> {
    part: &'a Part,
    tasking: &'a Tasking<'a>,
    launch_rows: Vec<Option<u32>>,
}

impl<'a> Details<'a> {
    pub fn of(part: &'a Part, tasking: &'a Tasking<'a>) -> Self {
        let launch_rows = if part.launches.is_empty() { Vec::new() } else { part.launch_rows() };
        Details { part, tasking, launch_rows }
    }

    /// The spans among `rows` that are not hidden, and their args.
    pub fn shown(&self, rows: Range<usize>) -> Result<(Vec<usize>, Args)> {
        let Part { spans, labels, .. } = self.part;
        let shown = rows.filter(|&span| labels.visibility[spans.label[span] as usize] != Label::HIDDEN);
        let shown = Vec::from_iter(shown);
        let args =
            Args::fetch(self.part, shown.iter().flat_map(|&span| [spans.args[span], spans.end_args[span]]))?;
        Ok((shown, args))
    }

    /// Appends JSON members, each with a comma after it.
    pub fn write_members(&self, span: usize, args: &Args, out: &mut Vec<u8>) {
        args.write_members([self.part.spans.args[span], self.part.spans.end_args[span]], out);
        if let Some(&Some(launch)) = self.launch_rows.get(span) {
            self.tasking.write_args(self.part, self.part.launches.row(launch as usize), out);
        }
    }
}

pub struct Slices<'a> {
    pub details: Details<'a>,
    pub pieces: Pieces<'a>,
    /// By label: the member `spanwise`, without its closing brace.
    origins: Vec<Vec<u8>>,
}

impl<'a> Slices<'a> {
    pub fn of(part: &'a Part, tasking: &'a Tasking<'a>) -> Self {
        let origin = |label: Label| {
            let origin = SpanOrigin {
                kind: Kind::from_code(label.kind),
                domain: part.string(label.domain).into(),
                name: (label.name != label.raw_name).then(|| part.string(label.name).into()),
                raw_name: shows_variant(part, label).then(|| part.string(label.raw_name).into()),
                unclosed: false,
                ended_elsewhere: false,
            };
            let mut member = format!("\"spanwise\":{}", serde_json::json!(origin)).into_bytes();
            member.pop();
            member
        };
        let origins = part.labels.rows().map(origin).collect();
        Slices { details: Details::of(part, tasking), pieces: Pieces::of(part), origins }
    }

    /// Appends the JSON object that a span's first piece has.
    pub fn write_args(&self, span: usize, args: &Args, out: &mut Vec<u8>) {
        let spans = &self.details.part.spans;
        out.push(b'{');
        self.details.write_members(span, args, out);
        out.extend(&self.origins[spans.label[span] as usize]);
        for (flag, member) in
            [(flag::UNCLOSED, ",\"unclosed\":true"), (flag::ENDED_ELSEWHERE, ",\"ended_elsewhere\":true")]
        {
            if spans.flags[span] & flag != 0 {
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
            if !part.labels.row(instant.label as usize).is_hidden() {
                object.clear();
                object.push(b'{');
                args.write_members([instant.args, NO_ARGS], &mut object);
                object.extend(self.origins[instant.label as usize].iter().chain(b"}}"));
                visit(instant, &object);
            }
        }
        Ok(())
    }
}
