//! Formats a part's rows as packets.

use std::ops::Range;

use super::packets::{Caption, FlowMark, Packets, Track};
use crate::Result;
use crate::analysis::events::SpanRef;
use crate::analysis::pieces::Phase;
use crate::state::{Part, Scope};
use crate::write::timeline::{Flows, Slices, Threads, group_title, title};

pub struct Events<'a> {
    pub part: &'a Part,
    pub number: usize,
    pub threads: Threads,
    pub slices: Slices<'a>,
    pub flows: Flows<'a>,
    /// How many counters the earlier parts have.
    pub first_counter: u32,
}

impl Events<'_> {
    pub fn descriptors(&self) -> Vec<u8> {
        let part = self.part;
        let mut packets = Packets::new();
        for group in 0..part.groups.len() as u32 {
            packets.process(self.threads.pid(group), &group_title(part, group));
        }
        for (pid, tid, title) in (0..part.tracks.len()).flat_map(|track| self.threads.titles(part, track)) {
            packets.thread(Track::Thread(tid), pid, tid, &title);
        }
        for (number, counter) in (self.first_counter..).zip(part.counters.rows()) {
            let mut words = [counter.name, counter.id, counter.series].map(|id| part.string(id)).to_vec();
            words.retain(|word| !word.is_empty());
            words.dedup();
            packets.counter(Track::Counter(number), self.threads.pid(counter.group), &words.join(" "));
        }
        packets.finish()
    }

    pub fn spans(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        let mut packets = Packets::new();
        let (shown, args) = self.slices.details.shown(rows)?;
        let mut pieces = Vec::new();
        let mut object = Vec::new();
        for span in shown {
            pieces.clear();
            self.slices.pieces.for_each(span, |phase, start, end| {
                pieces.push((phase, [start, end].map(|time| part.run_time(time))))
            });
            let label = part.labels.row(part.spans.label[span] as usize);
            let track = Track::Thread(self.threads.place(part, span).1);
            let title = title(part, label);
            let category = part.string(label.category);
            let (owners, marks) = self.flow_marks(span, &pieces);
            self.slices.write_args(span, &args, &mut object);
            for (piece, &(phase, times)) in pieces.iter().enumerate() {
                let name =
                    if phase == Phase::Running { &*title } else { &format!("{title}{}", phase.suffix()) };
                let [first, last] =
                    [piece, piece + 1].map(|piece| owners.partition_point(|&owner| owner < piece));
                packets.slice(track, times, Caption { name, category, args: &object }, &marks[first..last]);
                object.clear();
            }
        }
        Ok(packets.finish())
    }

    /// The ends of a span's flows, and before them the piece that has each, in order.
    fn flow_marks(&self, span: usize, pieces: &[(Phase, [i64; 2])]) -> (Vec<usize>, Vec<FlowMark>) {
        let piece_at = |time: i64| pieces.partition_point(|piece| piece.1[0] <= time).saturating_sub(1);
        let own = SpanRef::new(self.number, span);
        let mut marks = Vec::new();
        for (id, flow) in self.flows.at(span, self.threads.first_edge()) {
            if flow.from == own {
                marks.push((piece_at(flow.leaves), FlowMark { terminates: false, id }));
            }
            if flow.to == own {
                let piece = piece_at(flow.arrives);
                // A terminating id that came first would be dropped.
                marks.push((piece, FlowMark { terminates: pieces[piece].1[0] > flow.leaves, id }));
            }
        }
        marks.sort_unstable();
        marks.into_iter().unzip()
    }

    pub fn instants(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let part = self.part;
        let mut packets = Packets::new();
        self.slices.for_each_instant(rows, |instant, args| {
            let (pid, tid) = self.threads.of_track(part, instant.track as usize);
            let track = match Scope::from_code(instant.scope) {
                Scope::Thread => Track::Thread(tid),
                Scope::Process => Track::Process(pid),
                Scope::Global => Track::Global,
            };
            let label = part.labels.row(instant.label as usize);
            let caption = Caption { name: &title(part, label), category: part.string(label.category), args };
            packets.instant(track, part.run_time(instant.time), caption);
        })?;
        Ok(packets.finish())
    }

    pub fn samples(&self, rows: Range<usize>) -> Vec<u8> {
        let mut packets = Packets::new();
        for sample in rows.map(|row| self.part.samples.row(row)) {
            let track = Track::Counter(self.first_counter + sample.counter);
            packets.sample(track, self.part.run_time(sample.time), sample.value);
        }
        packets.finish()
    }
}
