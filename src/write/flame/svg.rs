//! A flame graph that needs no other file. Without its script it lacks only zoom and search.

use std::io::Write;

use super::{Flames, Frame, Placed};
use crate::Result;
use crate::meaning;
use crate::ops::Selected;
use crate::state::Kind;
use crate::units::{counted, percent};
use crate::write::print::{for_markup, for_terminal};

/// Beyond this many, browsers are slow, so the narrowest are left out.
const MOST_FRAMES: usize = 20_000;
/// No screen has room for more of a name. Hovering shows all of it.
const MOST_LETTERS: usize = 300;
const HEADER_HEIGHT: usize = 52;
const ROW_HEIGHT: usize = 18;

const STYLE: &str = "\
text { font: 12px Verdana, 'DejaVu Sans', sans-serif; fill: #111 }
#heading { font-size: 16px }
#controls { display: none; text-anchor: end }
#controls tspan, .frame { cursor: pointer }
.frame rect { stroke: #fff }
.frame:hover rect { stroke: #111 }
.caller { opacity: 0.55 }
.found rect { fill: #e86fe8 }";

impl Flames<'_> {
    /// `run` gives the heading.
    pub fn write_svg(&self, run: &Selected, out: &mut dyn Write) -> Result<()> {
        let mut placed = Vec::from_iter(self.placed());
        let whole = self.frames[0].total;
        let mut caption = format!("{} of exclusive time, summed over all tracks", self.unit.time(whole));
        if placed.len() > MOST_FRAMES {
            let mut order =
                Vec::from_iter(placed.iter().map(|placed| (-placed.frame.total, placed.depth, placed.start)));
            let (_, &mut first_left_out, _) = order.select_nth_unstable(MOST_FRAMES);
            placed.retain(|placed| (-placed.frame.total, placed.depth, placed.start) < first_left_out);
            let left_out = counted((order.len() - MOST_FRAMES) as u64, "narrow frame");
            caption += &format!("; {left_out} left out");
        }
        let rows = placed.iter().map(|placed| placed.depth + 1).max().unwrap_or(0);
        let height = HEADER_HEIGHT + ROW_HEIGHT * rows + 34;
        let heading = for_markup(&for_terminal(&run.state().title()));
        let swatch = |(kind, title)| {
            let fill = colour(&Frame { kind: Some(kind), ..Frame::default() });
            format!("<tspan fill=\"{fill}\">■</tspan> {title}")
        };
        let sorts = [
            (Kind::Range, "ranges"),
            (Kind::Op, "code"),
            (Kind::Api, "calls"),
            (Kind::Kernel, "device work"),
        ];
        let legend = sorts.map(swatch).join("\u{2003}");
        let legend_y = height - 10;
        writeln!(
            out,
            r##"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="{height}">
<style>{STYLE}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text id="heading" x="1%" y="22">{heading}</text>
<text id="status" x="1%" y="42">{caption}</text>
<text id="controls" x="99%" y="22"><tspan id="reset">Reset</tspan> · <tspan id="search">Search</tspan></text>
<text x="1%" y="{legend_y}">{legend}</text>
<svg x="1%" y="{HEADER_HEIGHT}" width="98%">"##
        )?;
        for Placed { frame, depth, start } in placed {
            let [x, width] = [start, frame.total].map(|time| 100.0 * time as f64 / whole.max(1) as f64);
            let title = frame.title();
            let total = frame.total;
            let y = depth * ROW_HEIGHT;
            let label = for_markup(
                &for_terminal(&meaning::title(&title, "", None))
                    .chars()
                    .take(MOST_LETTERS)
                    .collect::<String>(),
            );
            let mut facts = format!("{}, {}", self.unit.time(total), percent(total, whole));
            if let Some(kind) = frame.kind {
                let spans = counted(frame.count, "span");
                let own = self.unit.time(frame.own);
                facts += &format!("; {own} exclusive; {spans} of kind {}", kind.as_str());
            }
            // An inner `svg` clips its text, at any width.
            writeln!(
                out,
                "<svg class=\"frame\" x=\"{x:.4}%\" y=\"{y}\" width=\"{width:.4}%\" height=\"{ROW_HEIGHT}\" \
                 data-start=\"{start}\" data-total=\"{total}\"><title>{} ({facts})</title>\
                 <rect width=\"100%\" height=\"100%\" fill=\"{}\"/><text x=\"4\" y=\"13\">{label}</text></svg>",
                for_markup(&title),
                colour(frame),
            )?;
        }
        Ok(writeln!(out, "</svg>\n<script><![CDATA[\n{}]]></script>\n</svg>", include_str!("zoom.js"))?)
    }
}

/// Device work is green, calls are blue and code is warm. The name picks the shade.
fn colour(frame: &Frame) -> String {
    let [red, green, blue]: [u8; 3] = match frame.kind {
        None => return "#ddd".into(),
        Some(kind) if kind.is_device_work() => [120, 190, 120],
        Some(Kind::Api | Kind::Os | Kind::Mpi | Kind::Runtime | Kind::Mapper) => [130, 170, 220],
        Some(Kind::Range) => [220, 190, 90],
        Some(_) => [220, 135, 85],
    };
    let shade = xxhash_rust::xxh3::xxh3_64(frame.name.as_bytes()).to_le_bytes().map(|byte| byte % 36);
    format!("#{:02x}{:02x}{:02x}", red + shade[0], green + shade[1], blue + shade[2])
}
