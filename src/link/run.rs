//! A run, as analyses see it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::across::Links;
use super::cut::{Cut, Ending};
use super::follow::Launcher;
use super::{clocks, ranks};
use crate::Result;
use crate::meaning::{self, Vocabulary};
use crate::snapshot::Shelf;
use crate::state::compact::repack_args;
use crate::state::notes::REMOVED_SPANS;
use crate::state::{
    Header, Hidden, IdRange, IdVec, Note, Notes, Part, PartId, Repeat, Selection, SpanId, StoredPart, Window,
    clip, fill_in_names, relabel, shift,
};
use crate::units::{Unit, counted};

/// One run: all its ranks on one clock, seen through a selection.
#[derive(Clone)]
pub struct State {
    pub(super) parts: IdVec<PartId, PlacedPart>,
    pub(super) notes: Vec<Note>,
    wall_origin: Option<i64>,
    needs_links: bool,
    /// Names by the placeholders that some parts have for them.
    known_names: Arc<FxHashMap<String, String>>,
    links: Arc<Links>,
    /// By rank: what the links add to its times.
    shifts: Arc<BTreeMap<u32, i64>>,
    pub(super) vocabulary: Vocabulary,
    pub(super) selection: Selection,
    pub(super) window: Option<Window>,
    /// With it, the window reaches to the end of what this launched.
    pub(super) launcher: Option<Launcher>,
    /// For the graph of just these parts, names and links.
    pub(super) shelf: Option<Shelf>,
    /// If it is to be shared. It holds whatever window an analysis turns to.
    pub(super) cut: Option<Arc<Cut>>,
    /// Its parts have just the spans that may be shared, and not all that an analysis needs.
    pub(super) is_for_export: bool,
    pub(super) ending: Option<Ending>,
    /// What a snapshot of it is to say of itself.
    label: Option<String>,
    repeat: Option<Repeat>,
}

#[derive(Clone)]
pub(super) struct PlacedPart {
    /// Its header has the ranks that linking gave.
    pub stored: StoredPart,
    stored_as: PartId,
    /// By the part's own clock.
    offset: i64,
}

/// The notes of these parts, each with its file.
pub fn notes_of<'a>(headers: impl Iterator<Item = &'a Header>) -> Vec<Note> {
    let located = |header: &'a Header| {
        header.notes.iter().map(|note| Note {
            file: note.file.clone().or_else(|| Some(header.source.clone())),
            ..note.clone()
        })
    };
    let mut notes = Vec::<Note>::new();
    // The parts of one file say a thing once.
    let mut positions = FxHashMap::default();
    for note in headers.flat_map(located) {
        match *positions
            .entry((note.file.clone(), note.code.clone(), note.message.clone()))
            .or_insert(notes.len())
        {
            known if known < notes.len() => notes[known].count += note.count,
            _ => notes.push(note),
        }
    }
    notes
}

impl State {
    /// Joins parts by their headers alone. `notes` are those that belong to no one part.
    pub fn new(mut parts: Vec<StoredPart>, mut notes: Notes) -> State {
        ranks::drop_joined_copies(&mut parts, &mut notes);
        parts.sort_by(|a, b| ranks::natural_key(&a.header.source).cmp(&ranks::natural_key(&b.header.source)));
        let headers: Vec<&Header> = parts.iter().map(|part| &part.header).collect();
        let (offsets, wall_origin) = clocks::as_recorded(&headers, &mut notes);
        ranks::assign(&mut parts.iter_mut().map(|part| &mut part.header).collect::<Vec<_>>(), &mut notes);
        notes.add_many(&REMOVED_SPANS, parts.iter().map(|part| part.header.removed_spans).sum(), String::new);
        let notes = [notes_of(parts.iter().map(|part| &part.header)), notes.into_vec()].concat();
        let known_names = parts.iter().flat_map(|part| part.header.known_names.iter().cloned()).collect();
        let has_several_members = |header: &Header| header.processes.len() > 1 || header.has_device_members;
        let needs_links = parts.len() > 1 || parts.iter().any(|part| has_several_members(&part.header));
        let placed = IdRange::below(parts.len()).zip(parts).zip(offsets);
        State {
            parts: placed
                .map(|((stored_as, stored), offset)| PlacedPart { stored, stored_as, offset })
                .collect(),
            notes,
            wall_origin,
            needs_links,
            known_names: Arc::new(known_names),
            links: Arc::default(),
            shifts: Arc::default(),
            vocabulary: Vocabulary::default(),
            selection: Selection::default(),
            window: None,
            launcher: None,
            shelf: None,
            cut: None,
            is_for_export: false,
            ending: None,
            label: None,
            repeat: None,
        }
    }

    pub fn with_vocabulary(&self, vocabulary: &Vocabulary) -> State {
        State { vocabulary: vocabulary.clone(), shelf: None, ..self.clone() }
    }

    /// The links between its ranks. Nothing but names may be selected yet.
    pub fn find_links(&self) -> Result<Links> {
        Links::of(self.parts())
    }

    /// With the links that `find_links` gave, and on their clock.
    pub fn with_links(self, links: Arc<Links>) -> State {
        State { shifts: Arc::new(links.shifts()), links, shelf: None, ..self }
    }

    pub fn with_shelf(self, shelf: Option<Shelf>) -> State {
        State { shelf, ..self }
    }

    pub fn with_stamp(self, label: Option<String>, repeat: Option<Repeat>) -> State {
        State { label, repeat, ..self }
    }

    /// Whether a snapshot of it would be what its parts are already.
    pub fn is_as_stored(&self) -> bool {
        self.selection.is_everything() && self.label.is_none() && self.repeat.is_none()
    }

    pub fn shelf(&self) -> Option<&Shelf> {
        self.shelf.as_ref()
    }

    pub fn links(&self) -> &Links {
        &self.links
    }

    pub fn part_count(&self) -> usize {
        self.parts.len()
    }

    pub fn part_ids(&self) -> IdRange<PartId> {
        self.parts.ids()
    }

    /// Whether the whole run has several files or processes, whichever ranks are selected.
    pub fn needs_links(&self) -> bool {
        self.needs_links
    }

    /// Whether the files say how many ranks the job had, and all of those are there.
    pub fn has_whole_job(&self) -> bool {
        let ranks =
            BTreeSet::from_iter(self.headers().flat_map(|header| &header.processes).filter_map(|it| it.rank));
        let size = self.headers().filter_map(|header| header.job_size).max();
        size.is_some_and(|size| ranks.range(..size).count() == size as usize)
    }

    pub fn unrecorded_in(&self, window: Window) -> i64 {
        self.unrecorded().iter().map(|hole| window.clamp(hole.to) - window.clamp(hole.from)).sum()
    }

    /// The stretches between the files of a process, such as a profiler's cycles, in which no process at all was recorded.
    pub fn unrecorded(&self) -> Vec<Window> {
        let mut seen = BTreeSet::new();
        if self.headers().flat_map(|header| &header.processes).all(|process| seen.insert(process.rank)) {
            return Vec::new();
        }
        let extent = |placed: &PlacedPart| {
            let header = &placed.stored.header;
            let shift = header
                .processes
                .first()
                .and_then(|process| self.shifts.get(&process.rank?))
                .copied()
                .unwrap_or(0);
            Some(header.extent?.map(|time| time.saturating_add(placed.offset).saturating_add(shift)))
        };
        let mut extents = Vec::from_iter(self.parts.iter().filter_map(extent));
        extents.sort_unstable();
        let mut holes = Vec::new();
        let mut recorded_until = extents.first().map_or(0, |&[_, last]| last);
        for [first, last] in extents {
            if first > recorded_until {
                holes.push(Window { from: recorded_until, to: first });
            }
            recorded_until = recorded_until.max(last);
        }
        holes
    }

    /// Loads one part, with the selection applied.
    pub fn part(&self, id: PartId) -> Result<Part> {
        let whole = self.named(self.whole_part(id)?);
        let own = |whole| self.clipped(whole, self.window, self.launcher, Hidden::Stay);
        let Some(cut) = &self.cut else { return Ok(own(whole)) };
        let mut inside = self.clipped(whole.clone(), cut.window, cut.launcher, self.hidden_when_shared());
        if let Some(ending) = &self.ending {
            ending.record_in(&mut inside);
        }
        let has_same_window = (self.window, self.launcher.is_some()) == (cut.window, cut.launcher.is_some());
        let drops_hidden = self.selection.redacts && whole.labels.rows().any(|label| label.is_hidden());
        if self.is_for_export || has_same_window && !drops_hidden {
            cut.of_inside(inside)
        } else {
            cut.of_surroundings(own(whole), inside)
        }
    }

    pub(super) fn named(&self, mut part: Part) -> Part {
        let recorded_names = part.labels.name.clone();
        relabel(&mut part, &self.selection, meaning::answers_to);
        meaning::assign(&mut part, &recorded_names, &self.vocabulary);
        part
    }

    pub(super) fn clipped(
        &self,
        mut part: Part,
        window: Option<Window>,
        launcher: Option<Launcher>,
        hidden: Hidden,
    ) -> Part {
        let launched = launcher.map(|launcher| launcher.launched(&part));
        let window = launcher.map(|launcher| launcher.window).or(window);
        clip(&mut part, window, launched.as_ref(), &self.selection, hidden);
        part
    }

    pub(super) fn hidden_when_shared(&self) -> Hidden {
        if self.selection.redacts { Hidden::Go } else { Hidden::Stay }
    }

    pub fn parts(&self) -> impl Iterator<Item = Result<Part>> {
        self.part_ids().map(|id| self.part(id))
    }

    /// All parts at once, for work that follows references between them.
    pub fn all_parts(&self) -> Result<Vec<Part>> {
        let load = |index| {
            let part = self.part(PartId::new(index))?;
            part.set_aside(self.part_count());
            Ok(part)
        };
        (0..self.part_count()).into_par_iter().map(load).collect()
    }

    /// The same selection, over all of the run's time.
    pub fn without_window(&self) -> State {
        State { window: None, launcher: None, ..self.clone() }
    }

    /// The same selection, in another window.
    pub fn with_window(&self, window: Window) -> State {
        State { window: Some(window), launcher: None, ..self.clone() }
    }

    /// For a part that was loaded without the window: how much of each piece of device work is selected.
    pub fn time_selected<'a>(&self, part: &'a Part) -> impl Fn(SpanId) -> Option<i64> + use<'a> {
        let launched = self.launcher.map(|launcher| launcher.launched(part));
        let window = self.window.filter(|_| launched.is_none()).unwrap_or(Window::ALL);
        move |work| {
            let [start, end] = part.times(work);
            let is_selected =
                window.touches(start, end) && launched.as_ref().is_none_or(|launched| launched[work]);
            is_selected.then(|| window.clamp(end) - window.clamp(start))
        }
    }

    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        let redacted = self.cut.as_ref().map_or(&[][..], |cut| &cut.headers);
        self.parts.with_ids().map(|(id, part)| redacted.get(id.index()).unwrap_or(&part.stored.header))
    }

    /// A part with its ranks and clock offset, whatever is selected.
    pub(super) fn whole_part(&self, id: PartId) -> Result<Part> {
        crate::workers::check_interrupt()?;
        let placed = &self.parts[id];
        let mut part = Part {
            header: placed.stored.header.clone(),
            offset: placed.offset,
            stored_as: placed.stored_as,
            ..placed.stored.source.load()?
        };
        shift(&mut part, |rank| self.shifts.get(&rank).copied().unwrap_or(0));
        fill_in_names(&mut part, &self.known_names);
        Ok(part)
    }

    /// The parts of a snapshot of the run as it is selected.
    pub fn parts_to_save(&self) -> impl Iterator<Item = Result<Part>> {
        let stamped = |mut part: Part| {
            part.header.label = self.label.as_deref().map(|label| self.redacted(label)).or(part.header.label);
            part.header.repeat = self.repeat.or(part.header.repeat);
            part
        };
        self.selected_parts().map(move |part| part.map(stamped))
    }

    fn selected_parts(&self) -> impl Iterator<Item = Result<Part>> {
        self.part_ids().map(|id| {
            if self.selection.is_everything() {
                return self.parts[id].stored.source.load();
            }
            // Ranks and time zero must stay what they are, although other parts may be gone.
            let mut part = self.for_export().part(id)?;
            // Only a snapshot copies the blocks of args as they are. Other outputs reach them through rows.
            if self.cut.is_some() {
                repack_args(&mut part, None)?;
            }
            part.header.clock.zero = part.local_time(0);
            let correction = part.offset.saturating_sub(self.parts[id].offset);
            part.header.clock.wall = part.header.clock.wall.map(|wall| wall.saturating_add(correction));
            part.header.extent = part
                .first_start()
                .zip(part.last_end())
                .map(|(first, last)| [first, last].map(|time| part.local_time(time)));
            // The links of a piece would be matched anew, so its calls must not seem to count from the start.
            part.header.is_piece |= self.selection.changes_spans();
            let rules = self.selection.name_rules().into_iter();
            let rules =
                rules.filter_map(|rule| if self.selection.redacts { rule.redacted() } else { Some(rule) });
            let new_rules = Vec::from_iter(rules.filter(|rule| !part.header.saved_rules.contains(rule)));
            part.header.saved_rules.extend(new_rules);
            part.header.is_window |= self.window.is_some();
            // Linking a piece of a run, or under other names, would infer other waits than the whole has.
            part.header.linked_by = None;
            Ok(part)
        })
    }

    /// What it is called where it needs a name: its first file, and how many more it has.
    pub fn title(&self) -> String {
        let first = self.headers().next().map_or("", |header| &header.source);
        match BTreeSet::from_iter(self.headers().map(|header| &header.source)).len() as u64 {
            ..2 => first.into(),
            parts => format!("{first} and {}", counted(parts - 1, "more file")),
        }
    }

    pub fn unit(&self) -> Unit {
        self.headers().next().map_or(Unit::default(), |header| header.unit)
    }

    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Unix nanoseconds at the run's zero.
    pub fn wall_origin(&self) -> Option<i64> {
        self.wall_origin
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// If launches are followed: the stretch in which they were made.
    pub fn launching_window(&self) -> Option<Window> {
        self.launcher.map(|launcher| launcher.window)
    }

    /// The selected stretch of run time.
    pub fn window(&self) -> Option<Window> {
        self.window
    }
}
