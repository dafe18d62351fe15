//! Formats a part's rows as packets.

use std::ops::Range;

use super::extension::Extension;
use super::packets::{Caption, FlowMark, Packets, Track};
use crate::Result;
use crate::analysis::pieces::Phase;
use crate::link::State;
use crate::state::export::{CounterOrigin, SliceOrigin};
use crate::state::{IdRange, Part, PartId, Scope, SpanId, SpanRef};
use crate::write::timeline::origins::{self, SliceOrigins};
use crate::write::timeline::{Flows, Place, Slices, Threads, group_title, title};

pub struct Events<'a> {
    pub part: &'a Part,
    pub id: PartId,
    pub threads: Threads,
    pub slices: Slices<'a>,
    pub origins: SliceOrigins<'a>,
    pub flows: Flows<'a>,
    /// How many counters the earlier parts have.
    pub first_counter: u32,
}

impl Events<'_> {
    pub fn descriptors(&self, state: &State) -> Vec<u8> {
        let part = self.part;
        let mut packets = Packets::new();
        for group in part.groups.ids() {
            packets.extend_next(&Extension::of(&origins::of_group(state, part, &self.threads, group)));
            packets.process(self.threads.pid(group), &group_title(part, group));
        }
        for track in part.tracks.ids() {
            let origin = Extension::of(&origins::of_track(part, &self.threads, track));
            for (Place { pid, tid }, title) in self.threads.titles(part, track) {
                packets.extend_next(&origin).thread(Track::Thread(tid), pid, tid, &title);
            }
        }
        for (number, counter) in (self.first_counter..).zip(part.counters.rows()) {
            let texts = [counter.name, counter.id, counter.series].map(|id| part.string(id));
            let [name, id, series] = texts.map(String::from);
            packets.extend_next(&Extension::of(&CounterOrigin {
                name,
                id,
                series,
                is_amount: counter.is_amount,
            }));
            let mut words = texts.to_vec();
            words.retain(|word| !word.is_empty());
            words.dedup();
            packets.counter(Track::Counter(number), self.threads.pid(counter.group), &words.join(" "));
        }
        packets.finish()
    }

    pub fn spans(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        let mut packets = Packets::new();
        let (shown, args) = self.slices.details.shown(IdRange::of(rows))?;
        let mut pieces = Vec::new();
        let mut object = Vec::new();
        let mut extension = Extension::default();
        for span in shown {
            pieces.clear();
            self.slices.pieces.for_each(span, |phase, start, end| {
                pieces.push((phase, [start, end].map(|time| part.run_time(time))))
            });
            let label = part.label_of(span);
            let track = Track::Thread(self.threads.place(part, span).tid);
            let title = title(part, label);
            let category = part.string(label.category);
            extension.clear();
            self.describe(span, &mut extension);
            let (owners, marks) = self.flow_marks(span, &pieces, &mut extension);
            self.slices.write_args(span, &args, &mut object);
            for (piece, &(phase, times)) in pieces.iter().enumerate() {
                let name =
                    if phase == Phase::Running { &*title } else { &format!("{title}{}", phase.suffix()) };
                let [first, last] =
                    [piece, piece + 1].map(|piece| owners.partition_point(|&owner| owner < piece));
                match piece {
                    0 => packets.extend_next(&extension),
                    _ => packets.extend_next(&Extension::derived()),
                };
                packets.slice(track, times, Caption { name, category, args: &object }, &marks[first..last]);
                object.clear();
            }
        }
        Ok(packets.finish())
    }

    fn describe(&self, span: SpanId, extension: &mut Extension) {
        match self.origins.of_span(span, self.slices.pieces.is_cut(span)) {
            SliceOrigin { whole: None, number: None, parent: None, endpoints } if endpoints.is_empty() => {}
            origin => extension.add_origin(&origin),
        }
        extension.add_bytes(self.part.spans.bytes[span]);
    }

    /// The ends of a span's flows, and before them the piece that has each, in order. Those of the part's own edges go
    /// into `extension` too. The others are worked out anew when a run is opened.
    fn flow_marks(
        &self,
        span: SpanId,
        pieces: &[(Phase, [i64; 2])],
        extension: &mut Extension,
    ) -> (Vec<usize>, Vec<FlowMark>) {
        let piece_at = |time: i64| pieces.partition_point(|&(_, [start, _])| start <= time).saturating_sub(1);
        let own = SpanRef::new(self.id, span);
        let mut marks = Vec::new();
        for (id, flow) in self.flows.at(span, self.threads.first_edge()) {
            let times = self.flows.exact_times(id, self.threads.first_edge()).into_iter().flatten();
            for ((end, arrives), time) in [(flow.from, false), (flow.to, true)].into_iter().zip(times) {
                if end == own {
                    extension.add_edge_end(id, flow, arrives, time.abs_diff(self.part.times(span)[0]));
                }
            }
            if flow.from == own {
                marks.push((piece_at(flow.leaves), FlowMark { terminates: false, id }));
            }
            if flow.to == own {
                let piece = piece_at(flow.arrives);
                let (_, [piece_start, _]) = pieces[piece];
                // A terminating id that came first would be dropped.
                marks.push((piece, FlowMark { terminates: piece_start > flow.leaves, id }));
            }
        }
        marks.sort_unstable();
        marks.into_iter().unzip()
    }

    pub fn instants(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        let mut packets = Packets::new();
        self.slices.for_each_instant(rows, |instant, args| {
            let Place { pid, tid } = self.threads.of_track(part, instant.track);
            let track = match instant.scope {
                Scope::Thread => Track::Thread(tid),
                Scope::Process => Track::Process(pid),
                Scope::Global => Track::Global,
            };
            let label = part.labels.row(instant.label);
            let caption = Caption { name: &title(part, label), category: part.string(label.category), args };
            packets.instant(track, Track::Thread(tid), part.run_time(instant.time), caption);
        })?;
        Ok(packets.finish())
    }

    pub fn samples(&self, rows: Range<usize>) -> Vec<u8> {
        let mut packets = Packets::new();
        for sample in rows.map(|row| self.part.samples.row(row)) {
            let track = Track::Counter(self.first_counter + sample.counter.number());
            packets.sample(track, self.part.run_time(sample.time), sample.value);
        }
        packets.finish()
    }
}
