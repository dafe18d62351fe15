//! One process of an archive: reads its locations, and gives them to the builder.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::anchor::Anchor;
use super::attributes::Names;
use super::definitions::{Definitions, Sort};
use super::local::Local;
use super::location::{Decoder, Events};
use super::mpi::{Linker, Record};
use super::processes::{Member, members};
use super::records::{self, Contents, Ending};
use super::regions::mpi_name;
use super::teams::Teams;
use crate::Result;
use crate::meaning::fold;
use crate::read::format::{Neighbours, Piece};
use crate::read::limits;
use crate::state::builder::{Builder, NewSpan, NewTrack};
use crate::state::endpoints::Correlation;
use crate::state::notes::{BROKEN_EVENT, NoteKind, TRUNCATED, UNCLOSED, UNMATCHED_END, unread_tables};
use crate::state::tables::{Counter, Instant, Sample};
use crate::state::{
    Clock, GroupId, IdVec, Kind, Nesting, Notes, Process, ProcessId, Scope, SpanId, TrackKind,
};

const MISSING_FILE: NoteKind = NoteKind::damage("broken-file", "files of the trace are missing");
const THREAD_RECORDS: NoteKind =
    NoteKind::detail("other-record", "records of threads, locks and tasks were skipped");
const RECORDING_OFF: NoteKind = NoteKind::notice(
    "recording-off",
    "the program switched the recording off and on again, so what it did in between counts for the regions around that",
);
const BUFFER_FLUSH: NoteKind = NoteKind::notice(
    "buffer-flush",
    "the profiler stopped to write its buffer, which makes a rank look slow; record with a larger SCOREP_TOTAL_MEMORY",
);

/// What all pieces share.
pub struct Archive {
    anchor: Anchor,
    definitions: Definitions,
    /// The anchor's name without its extension.
    stem: PathBuf,
    /// How many communicators have each name.
    namesakes: FxHashMap<String, usize>,
}

impl Archive {
    pub fn new(anchor: Anchor, definitions: Definitions, stem: PathBuf) -> Archive {
        let mut namesakes = FxHashMap::default();
        for communicator in definitions.communicators.values() {
            *namesakes.entry(definitions.text(communicator.name).into()).or_default() += 1;
        }
        Archive { anchor, definitions, stem, namesakes }
    }

    fn file_of(&self, location: u64, extension: &str) -> PathBuf {
        self.stem.join(format!("{location}.{extension}"))
    }
}

pub struct ProcessPiece {
    archive: Arc<Archive>,
    member: Member,
    /// Those of its locations that are there.
    files: Vec<PathBuf>,
    /// What is wrong with the archive as a whole is told by its first piece.
    notes: Notes,
}

impl ProcessPiece {
    /// A process that has no file of events is left out.
    pub fn all(archive: &Arc<Archive>, neighbours: &dyn Neighbours) -> Vec<ProcessPiece> {
        let mut notes = Notes::default();
        let global = archive.stem.with_added_extension("def");
        notes.add_many(&TRUNCATED, (!archive.definitions.is_whole).into(), || global.display().to_string());
        let mut pieces = Vec::new();
        for member in members(&archive.definitions) {
            let mut files = Vec::new();
            for (location, _) in &member.locations {
                let [events, local] = ["evt", "def"].map(|extension| archive.file_of(*location, extension));
                if neighbours.has(&events) {
                    files.extend(neighbours.has(&local).then_some(local).into_iter().chain([events]));
                } else if archive.definitions.locations[location].event_count > 0 {
                    notes.add(&MISSING_FILE, || events.display().to_string());
                }
            }
            if !files.is_empty() {
                pieces.push(ProcessPiece {
                    archive: archive.clone(),
                    member,
                    files,
                    notes: Notes::default(),
                });
            }
        }
        // Score-P gives every location its tables, and without them neither names nor times are right.
        let lacks_tables = |file: &&PathBuf| !neighbours.has(&file.with_extension("def"));
        if archive.anchor.creator.starts_with("Score-P") {
            for file in pieces.iter().flat_map(|piece| &piece.files).filter(lacks_tables) {
                notes.add(&MISSING_FILE, || file.with_extension("def").display().to_string());
            }
        }
        if let Some(first) = pieces.first_mut() {
            first.notes = notes;
        }
        pieces
    }

    /// `None` if it has no file.
    fn decode(&self, location: u64, neighbours: &dyn Neighbours) -> Result<Option<(Events, Notes)>> {
        let Archive { anchor, definitions, .. } = &*self.archive;
        let [events, tables] = ["evt", "def"].map(|extension| self.archive.file_of(location, extension));
        if !neighbours.has(&events) {
            return Ok(None);
        }
        let mut notes = Notes::default();
        let mut note_ending = |ending: Ending, file: &PathBuf| match ending {
            Ending::Whole => {}
            Ending::Cut => notes.add(&TRUNCATED, || file.display().to_string()),
            Ending::Damaged => notes.add(&BROKEN_EVENT, || file.display().to_string()),
        };
        let (local, ending) = match neighbours.has(&tables) {
            true => Local::read(&mut neighbours.open(&tables)?, anchor.definition_chunk_bytes)?,
            false => (Local::default(), Ending::Whole),
        };
        note_ending(ending, &tables);
        let mut decoder =
            Decoder::new(Names { definitions, local: &local }, definitions.locations[&location].sort);
        let mut record_bytes = 0;
        let mut is_within_limit = true;
        let mut file = neighbours.open(&events)?;
        let ending = records::for_each(&mut file, anchor.event_chunk_bytes, Contents::Events, |id, body| {
            record_bytes += 1 + body.remaining() as u64;
            is_within_limit &= decoder.args_bytes() <= limits::most_unpacked(record_bytes);
            if is_within_limit {
                decoder.add(id, body);
            }
        })?;
        if !is_within_limit {
            return Err(limits::args_expand_too_much());
        }
        note_ending(ending, &events);
        Ok(Some((decoder.finish(), notes)))
    }
}

impl Piece for ProcessPiece {
    fn files(&self) -> Vec<PathBuf> {
        [self.archive.stem.with_added_extension("def")]
            .into_iter()
            .chain(self.files.iter().cloned())
            .collect()
    }

    fn read(&self, neighbours: &dyn Neighbours, builder: &mut Builder) -> Result<()> {
        let Archive { anchor, definitions, namesakes, .. } = &*self.archive;
        let Member { name, rank, host, locations } = &self.member;
        builder.notes = self.notes.clone();
        builder.process(Process {
            name: name.clone(),
            rank: *rank,
            host: host.clone(),
            ..Process::default()
        });
        if !anchor.creator.is_empty() {
            builder.header.format += &format!(" ({:.40})", anchor.creator);
        }
        builder.header.job_size = u32::try_from(definitions.world.len()).ok().filter(|&size| size > 0);
        builder.header.clock = Clock { zero: 0, wall: definitions.clock.wall, aligned: true };
        builder.leave_waits_to_linking();

        let mut gathered = Gathered::default();
        let mut groups = BTreeMap::new();
        // A process may have many threads, and only so many are in memory twice.
        for wave in locations.chunks(4 * rayon::current_num_threads()) {
            let decoded = wave.par_iter().map(|&(location, _)| self.decode(location, neighbours));
            for (&(location, device), decoded) in wave.iter().zip(decoded.collect::<Result<Vec<_>>>()?) {
                let Some((events, notes)) = decoded else { continue };
                builder.notes.merge(notes);
                let group = *groups.entry(device).or_insert_with(|| match device {
                    Some(number) => {
                        builder.group(ProcessId::FIRST, &format!("GPU {number}"), device, number.into())
                    }
                    None => builder.group(ProcessId::FIRST, name, None, -1),
                });
                gathered.add(definitions, location, group, events, builder);
            }
        }
        let linker = Linker {
            definitions,
            is_unique_name: &|name| namesakes.get(name) == Some(&1),
            rank: *rank,
            counts_every_peer: anchor.creator.starts_with("Score-P"),
        };
        builder.header.has_all_messages =
            linker.add_endpoints(gathered.messages, builder) && !gathered.has_pauses;
        gathered.teams.add_edges(builder);
        pair_launches(gathered.call_sites, builder);
        note_skipped(gathered.skipped, &mut builder.notes);
        Ok(())
    }
}

/// What needs all locations of a process.
#[derive(Default)]
struct Gathered {
    location_count: i64,
    messages: Vec<Record>,
    call_sites: Vec<(u64, SpanId)>,
    teams: Teams,
    has_pauses: bool,
    skipped: BTreeMap<u8, u64>,
}

impl Gathered {
    fn add(
        &mut self,
        definitions: &Definitions,
        location: u64,
        group: GroupId,
        events: Events,
        builder: &mut Builder,
    ) {
        let own = &definitions.locations[&location];
        let location_name = definitions.text(own.name);
        let mut counters = FxHashMap::default();
        for &(metric, time, value) in &events.samples {
            let counter = *counters.entry(metric).or_insert_with(|| {
                let name =
                    definitions.name_or(definitions.metrics.get(&metric).map(|it| it.name), "metric", metric);
                let id = if own.sort == Sort::Metrics { "" } else { location_name };
                let [name, id] = [&name, id].map(|text| builder.strings.intern(text));
                builder.counter(Counter { group, name, id, series: name, is_amount: false })
            });
            builder.samples.push(Sample { counter, time, value });
        }
        let place = || format!("location {location}");
        builder.notes.add_many(&UNMATCHED_END, events.unmatched_leaves, place);
        builder.notes.add_many(&BROKEN_EVENT, events.broken, place);
        builder.notes.add_many(&RECORDING_OFF, events.pauses, place);
        builder.notes.add_many(&BUFFER_FLUSH, events.flushes, place);
        self.has_pauses |= events.pauses > 0;
        let first_unclosed =
            || format!("`{:.60}`", events.titles[events.spans[events.unclosed[0]].label].name);
        builder.notes.add_many(&UNCLOSED, events.unclosed.len() as u64, first_unclosed);
        for (&id, count) in &events.skipped {
            *self.skipped.entry(id).or_default() += count;
        }
        if events.spans.is_empty() && events.instants.is_empty() {
            return;
        }

        let (kind, nesting) = match own.sort {
            Sort::Stream => (TrackKind::Stream, Nesting::Concurrent),
            _ => (TrackKind::Thread, Nesting::Stack),
        };
        let name = builder.strings.intern(location_name);
        let new_track =
            NewTrack { group, name, id: self.location_count, kind, nesting, ..NewTrack::default() };
        self.location_count += 1;
        let track = builder.track(new_track);
        let mut overlays = None;
        let placings: IdVec<_, _> = (events.titles.iter())
            .map(|title| {
                let name = mpi_name(&title.name).map_or_else(|| fold(&title.name, title.kind), Into::into);
                let label = builder.label_named(&name, &title.name, "", title.kind, title.category);
                let apart = NewTrack { kind: TrackKind::Overlay, ..new_track };
                (
                    label,
                    if title.kind == Kind::Overlay {
                        *overlays.get_or_insert_with(|| builder.track(apart))
                    } else {
                        track
                    },
                )
            })
            .collect();
        let renumbered = builder.args.absorb(events.args);
        let earlier = builder.spans.len();
        let placed = events.spans.into_iter().map(|NewSpan { start, end, label, args, flags, .. }| {
            let (label, track) = placings[label];
            NewSpan { start, end, track, label, args: renumbered(args), flags }
        });
        if earlier == 0 {
            // They take the place of the decoded ones in memory.
            builder.spans = placed.collect::<Vec<_>>().into();
        } else {
            placed.for_each(|span| builder.spans.push(span));
        }
        self.teams.add(&events.team_stages, earlier, builder.spans.len());
        builder.instants.extend(events.instants.into_iter().map(|(time, title, args)| Instant {
            time,
            track,
            label: placings[title].0,
            args: renumbered(args),
            scope: Scope::Thread,
        }));
        builder
            .end_args
            .extend(events.end_args.into_iter().map(|(span, args)| (span + earlier, renumbered(args))));
        self.messages.extend(
            events.messages.into_iter().map(|record| Record { span: record.span + earlier, ..record }),
        );
        self.call_sites.extend(events.call_sites.into_iter().map(|(site, span)| (site, span + earlier)));
    }
}

/// A launch and its kernel name the same call site, so the nth of the one goes with the nth of the other.
fn pair_launches(mut call_sites: Vec<(u64, SpanId)>, builder: &mut Builder) {
    call_sites.sort_by_key(|&(site, span)| (site, builder.spans[span].start));
    for alike in call_sites.chunk_by(|a, b| a.0 == b.0) {
        let of_kind = |kind: Kind| {
            Vec::from_iter(alike.iter().map(|&(_, span)| span).filter(|&span| builder.kind_of(span) == kind))
        };
        for pair in of_kind(Kind::Api).into_iter().zip(of_kind(Kind::Kernel)) {
            let id = builder.correlations.len() as i64;
            builder.correlations.extend([pair.0, pair.1].map(|span| Correlation { span, id }));
        }
    }
}

fn note_skipped(skipped: BTreeMap<u8, u64>, notes: &mut Notes) {
    let mut timed = BTreeMap::<String, u64>::new();
    for (id, count) in skipped {
        let title = match id {
            24..=30 | 53..=65 => {
                notes.add_many(&THREAD_RECORDS, count, String::new);
                continue;
            }
            14 => "messages outside any call of MPI".into(),
            35..=52 => "one-sided transfers".into(),
            69..=82 => "operations on files".into(),
            _ => format!("events with the id {id}"),
        };
        *timed.entry(title).or_default() += count;
    }
    if let Some(note) = unread_tables(&Vec::from_iter(timed)) {
        notes.push(note);
    }
}
