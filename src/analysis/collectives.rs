//! Collectives and messages: their sizes, their bandwidth, and how much of their time is waiting or is exposed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::intervals::Union;
use super::origins::{Origins, gpu_work};
use crate::Result;
use crate::link::{CommunicatorUse, Exchange, Party, State};
use crate::meaning::{Code, Inputs, Volume, operation_of, pattern_of};
use crate::state::args::Args;
use crate::state::{Class, Locator, Note, Part, SpanId, StoredSpan, Window};

#[derive(Default)]
pub struct Collectives {
    /// Longest first.
    pub rows: Vec<Collective>,
    pub notes: Vec<Note>,
}

impl Collectives {
    /// What went on in each group of ranks, of the instances that have partners.
    pub fn communicators(&self) -> Vec<CommunicatorUse> {
        let mut uses = BTreeMap::<_, CommunicatorUse>::new();
        for row in self.rows.iter().filter(|row| row.ranks.len() > 1 && !row.is_among_devices) {
            // Groups without a name are told apart by their members.
            let members = (row.group.is_none() && !row.is_message).then_some(&row.ranks);
            let used = uses.entry((&row.group, members)).or_default();
            used.name.clone_from(&row.group);
            used.ranks.extend(&row.ranks);
            if row.is_message {
                used.messages += row.count;
            } else {
                *used.collectives.entry(row.name.clone()).or_default() += row.count;
            }
        }
        uses.into_values().collect()
    }
}

/// The instances of one name, group and size. Its times are those of an average member, or of a message's longer end.
#[derive(Clone, Default, Serialize)]
pub struct Collective {
    pub name: String,
    pub group: Option<String>,
    /// Those that are in the input. For a message, the sender and then the receiver.
    pub ranks: Vec<u32>,
    pub count: u64,
    /// Of all instances.
    pub bytes: Option<u128>,
    pub time_ns: i64,
    /// As much of the time as went by until the last rank came. `None` if the partners are not in the input.
    pub wait_ns: Option<i64>,
    /// As much of it as the rank computed nothing beside it.
    pub exposed_ns: i64,
    /// The bytes over the time from the last arrival to the last end.
    pub bytes_per_second: Option<u128>,
    pub bus_bytes_per_second: Option<u128>,
    /// The rank that came last most often, and how often.
    pub last_rank: Option<u32>,
    pub last_count: u64,
    /// Of one instance.
    pub size_bytes: Option<u64>,
    pub transfer_ns: Option<i64>,
    pub group_size: Option<u64>,
    pub is_message: bool,
    /// One process drives all the members, so `ranks` and `last_rank` are the numbers of its devices.
    pub is_among_devices: bool,
    /// Which device it was that came last, where a rank has several.
    pub last_device: Option<u32>,
    /// By rank and device. A message has none.
    #[serde(skip)]
    pub members: BTreeMap<(u32, Option<u32>), MemberTimes>,
    /// A span of its longest instance.
    #[serde(skip)]
    pub longest: Option<StoredSpan>,
}

/// Over all instances of a row.
#[derive(Clone, Copy, Default)]
pub struct MemberTimes {
    pub time_ns: i64,
    pub wait_ns: i64,
    pub last_count: u64,
}

/// What a member's own part tells.
#[derive(Clone, Copy, Default)]
struct Side {
    exposed: i64,
    /// The size of the tensor that it was given.
    bytes: u64,
    is_shown: bool,
}

#[derive(Default)]
struct Sums {
    row: Collective,
    time: f64,
    wait: f64,
    exposed: f64,
    moving: f64,
    longest_ns: i64,
    bus_factor: Option<f64>,
    has_partners: bool,
    /// By rank and device: how often it came last, and how long the first had been there by then.
    lateness: BTreeMap<(u32, Option<u32>), (u64, i64)>,
}

pub fn by_collective(state: &State, mut exchanges: Vec<Exchange>) -> Result<Collectives> {
    let window = state.window().unwrap_or(Window::ALL);
    let is_selected = |rank: u32| state.selection().has_rank(Some(rank));
    // An instance belongs to the window in which its last member came, and counts whole.
    exchanges.retain(|exchange| {
        let parties = || exchange.members.iter().map(|member| member.party);
        let last_arrival = parties().map(|party| party.posted).max().unwrap_or(0);
        window.touches(last_arrival, last_arrival) && parties().any(|party| is_selected(party.rank))
    });
    let sides = sides(state, &exchanges)?;
    let mut table = BTreeMap::new();
    let is_one_process = state.headers().map(|header| header.processes.len()).sum::<usize>() == 1
        && state.selection().ranks.is_none();
    for (exchange, sides) in
        exchanges.iter().zip(sides).filter(|(_, sides)| sides.iter().any(|side| side.is_shown))
    {
        let devices = exchange.members.iter().map(|member| member.device).collect::<Option<Vec<u32>>>();
        let is_among_devices = is_one_process && devices.is_some();
        let of_parties = || Vec::from_iter(exchange.members.iter().map(|member| member.party.rank));
        let mut ranks = devices.filter(|_| is_among_devices).unwrap_or_else(of_parties);
        let matched_count = Some(ranks.len() as u64).filter(|&count| count > 1);
        if !exchange.is_message {
            ranks.sort_unstable();
            ranks.dedup();
        }
        let group_size =
            exchange.member_count.map(u64::from).or(matched_count).filter(|_| !exchange.is_message);
        let of_tensors = || sides.iter().map(|side| side.bytes).max().unwrap_or(0);
        let recorded = if exchange.bytes > 0 { exchange.bytes } else { of_tensors() };
        let Volume { bytes: size_bytes, bus_factor } = Volume::of(&exchange.name, recorded, group_size);
        let key = (&exchange.name, &exchange.communicator, ranks.clone(), size_bytes);
        let sums = table.entry(key).or_insert_with(|| Sums {
            row: Collective {
                name: exchange.name.clone(),
                group: exchange.communicator.clone(),
                ranks,
                size_bytes,
                group_size,
                is_message: exchange.is_message,
                is_among_devices,
                ..Collective::default()
            },
            bus_factor,
            ..Sums::default()
        });
        sums.add(exchange, &sides, is_selected);
    }
    let mut rows = Vec::from_iter(table.into_values().map(Sums::into_row));
    rows.sort_by_key(|row| Reverse(row.time_ns));
    Ok(Collectives { rows, notes: state.links().gaps.clone() })
}

impl Sums {
    fn add(&mut self, exchange: &Exchange, sides: &[Side], is_selected: impl Fn(u32) -> bool) {
        let parties = || exchange.members.iter().map(|member| member.party);
        let latest = exchange.members.iter().max_by_key(|member| member.party);
        let Some((first, latest)) = parties().min().zip(latest) else { return };
        let last = latest.party;
        self.has_partners |= exchange.members.len() > 1;
        let members = exchange.members.iter().zip(sides).filter(|(member, _)| is_selected(member.party.rank));
        let mut times = Vec::from_iter(members.map(|(member, side)| {
            let Party { waits_from, completed, .. } = member.party;
            // One call may wait for several messages, and none of them is to blame for a later one.
            let is_shared = exchange.is_message && member.party.posts() != member.party.completes();
            let own_cause =
                if is_shared { member.released.min(last.posted.max(waits_from)) } else { member.released };
            let wait = own_cause.saturating_sub(waits_from);
            let time = wait.saturating_add(completed.saturating_sub(member.released));
            if time >= self.longest_ns && side.is_shown {
                self.longest_ns = time;
                self.row.longest = Some(member.party.posts());
            }
            if !exchange.is_message {
                let own = self.row.members.entry((member.party.rank, member.device)).or_default();
                own.time_ns = own.time_ns.saturating_add(time);
                own.wait_ns = own.wait_ns.saturating_add(wait);
                own.last_count += u64::from(member.party == last && first.posted < last.posted);
            }
            [time, wait, side.exposed.min(time)]
        }));
        if exchange.is_message {
            times = Vec::from_iter(times.into_iter().max());
        }
        let mean =
            |column: usize| times.iter().map(|own| own[column] as f64).sum::<f64>() / times.len() as f64;
        self.row.count += 1;
        self.time += mean(0);
        self.wait += mean(1);
        self.exposed += mean(2);

        // A message has arrived once its receiver is done, whenever its sender learns of that.
        let ends = parties().skip(usize::from(exchange.is_message && exchange.members.len() > 1));
        let last_end = ends.map(|party| party.completed).fold(last.posted, i64::max);
        self.moving += last_end.saturating_sub(last.posted) as f64;
        if first.posted < last.posted {
            let (count, delay) = self.lateness.entry((last.rank, latest.device)).or_default();
            *count += 1;
            *delay = delay.saturating_add(last.posted.saturating_sub(first.posted));
        }
    }

    fn into_row(self) -> Collective {
        let bytes = self.row.size_bytes.map(|size| u128::from(size) * u128::from(self.row.count));
        let rate = bytes.filter(|_| self.moving > 0.0).map(|bytes| 1e9 * bytes as f64 / self.moving);
        let time_ns = self.time.round() as i64;
        let wait_ns = self.has_partners.then_some(self.wait.round() as i64);
        let last = self.lateness.into_iter().max_by_key(|&(_, lateness)| lateness);
        Collective {
            bytes,
            time_ns,
            wait_ns,
            transfer_ns: wait_ns.map(|wait| time_ns.saturating_sub(wait)),
            exposed_ns: self.exposed.round() as i64,
            bytes_per_second: rate.map(|rate| rate.round() as u128),
            bus_bytes_per_second: rate
                .zip(self.bus_factor)
                .map(|(rate, factor)| (rate * factor).round() as u128),
            last_rank: last
                .and_then(|((rank, device), _)| if self.row.is_among_devices { device } else { Some(rank) }),
            last_device: last.and_then(|((_, device), _)| device),
            last_count: last.map_or(0, |(_, (count, _))| count),
            ..self.row
        }
    }
}

/// For each member of each exchange.
fn sides(state: &State, exchanges: &[Exchange]) -> Result<Vec<Vec<Side>>> {
    let mut sides =
        Vec::from_iter(exchanges.iter().map(|exchange| vec![Side::default(); exchange.members.len()]));
    let mut by_part = FxHashMap::<_, Vec<(usize, usize)>>::default();
    for (position, exchange) in exchanges.iter().enumerate() {
        for (place, member) in exchange.members.iter().enumerate() {
            by_part.entry(member.party.part).or_default().push((position, place));
        }
    }
    for part in state.without_window().parts() {
        let part = part?;
        let locator = Locator::of(std::slice::from_ref(&part));
        let found = by_part.get(&part.stored_as).into_iter().flatten().filter_map(|&(position, place)| {
            let party = exchanges[position].members[place].party;
            Some((position, place, locator.find(party.posts())?.span))
        });
        let found = Vec::from_iter(found);
        let mut sized = FxHashMap::<SpanId, SpanId>::default();
        let mut origins = None;
        for &(.., span) in found.iter().filter(|&&(position, ..)| exchanges[position].bytes == 0) {
            let is_kernel = part.kind_of(span).is_device_work();
            let operator =
                is_kernel.then(|| asking_operator(origins.get_or_insert_with(|| Origins::of(&part)), span));
            sized.insert(span, operator.flatten().unwrap_or(span));
        }
        let args = Args::fetch(&part, sized.values().map(|&span| part.spans.args[span]))?;
        let computing = Computing::of(&part);
        for (position, place, span) in found {
            let party = exchanges[position].members[place].party;
            let time = Window { from: party.waits_from.min(party.completed), to: party.completed };
            let inputs =
                sized.get(&span).and_then(|&sized| Inputs::of("", args.record(part.spans.args[sized])));
            sides[position][place] = Side {
                exposed: time.length() - computing.beside(&part, span, party.rank, time),
                bytes: inputs.and_then(|inputs| inputs.first_bytes()).unwrap_or(0),
                is_shown: part.is_shown(span),
            };
        }
    }
    Ok(sides)
}

/// The operator that launched a kernel, if its name is that of a collective. Its first input is then what is moved.
fn asking_operator(origins: &Origins, kernel: SpanId) -> Option<SpanId> {
    let operator = origins.stack(kernel).find(|&caller| matches!(origins.code(caller), Code::Operator(_)))?;
    pattern_of(&operation_of(origins.part.name_of(operator))).map(|_| operator)
}

/// By rank: when a GPU computed, and when a GPU or one of the host's operators did.
pub(super) struct Computing(FxHashMap<u32, [Union; 2]>);

impl Computing {
    pub fn of(part: &Part) -> Computing {
        let mut times = FxHashMap::<u32, [Vec<(i64, i64)>; 2]>::default();
        for kernel in gpu_work(part).filter(|&work| part.meaning_of(work).class == Class::Compute) {
            for list in times.entry(part.rank_of_span(kernel)).or_default() {
                list.push(part.times(kernel).into());
            }
        }
        if part.meanings.iter().any(|meaning| meaning.runs_on_worker) {
            for operator in part.spans.ids().filter(|&span| part.meaning_of(span).computes) {
                times.entry(part.rank_of_span(operator)).or_default()[1].push(part.times(operator).into());
            }
        }
        Computing(times.into_iter().map(|(rank, lists)| (rank, lists.map(Union::from_iter))).collect())
    }

    /// How much of `time` hides the communication of `span`. The host can hide only what a worker thread does for it.
    pub fn beside(&self, part: &Part, span: SpanId, rank: u32, time: Window) -> i64 {
        let which = usize::from(part.meaning_of(span).runs_on_worker);
        self.0.get(&rank).map_or(0, |unions| unions[which].length_in(time))
    }
}
