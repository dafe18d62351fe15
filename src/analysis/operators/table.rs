//! Adds up the calls of operators, part by part.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::calls::{Classes, Launch, is_compiled, launches};
use super::result::{Basis, ClassTime, Limit, Operator, Roof};
use super::roofline::{GivenPeaks, least_time, roof_of};
use crate::Result;
use crate::analysis::Total;
use crate::analysis::origins::{Origins, UNLAUNCHED};
use crate::meaning::{Code, Cost, Geometry, Inputs, Missing, Peaks, Profiler, WorkClass, cost_of, xla};
use crate::state::args::Args;
use crate::state::notes::NoteKind;
use crate::state::{Class, CounterId, GroupId, LabelId, Note, Part, SpanId};

const NO_SHAPES: NoteKind = NoteKind::notice(
    "no-shapes",
    "the operators have no shapes and types, so their FLOPs or bytes are unknown",
);
const UNKNOWN_PEAK: NoteKind = NoteKind::notice(
    "unknown-peak",
    "no peaks are listed for the device, so peak_share is unknown; give them with --peak-flops and --peak-bandwidth",
);

/// The args of so many launches are in memory at a time.
const LAUNCHES_AT_ONCE: usize = 1 << 15;

#[derive(Default)]
pub struct Table {
    given: GivenPeaks,
    tallies: Vec<Tally>,
    /// By the JSON of what tells rows apart.
    positions: FxHashMap<String, usize>,
    classes: BTreeMap<WorkClass, ClassTally>,
    is_lossy: bool,
    lacks_shapes: Option<Profiler>,
    unknown_devices: BTreeSet<String>,
    pub roofs: Vec<Roof>,
}

struct Tally {
    row: Operator,
    flops: Option<f64>,
    bytes: Option<f64>,
    /// The least time that the peaks allow: for calls that compute limits, and for those that memory does.
    least: Option<[f64; 2]>,
    by_class: BTreeMap<WorkClass, Total>,
    by_kernel: BTreeMap<String, Total>,
    /// Its time is that of its cost, and not that of starting a transfer, or of waiting for one or for other devices.
    is_timed: bool,
    longest_call_ns: f64,
}

struct ClassTally {
    count: u64,
    flops: Option<f64>,
    bytes: Option<f64>,
}

/// What is known of the part at hand.
struct Context<'a> {
    origins: &'a Origins<'a>,
    classes: Classes<'a>,
    delegating: FxHashSet<SpanId>,
    /// By the label, a digest of the inputs, and whether the call computes: its row and its cost.
    known: FxHashMap<(LabelId, u64, bool), (usize, Cost)>,
    peaks: FxHashMap<GroupId, Option<Peaks>>,
    /// What hardware counters counted, by the device and the start of the dispatch.
    amounts: FxHashMap<(GroupId, i64), Vec<(CounterId, f64)>>,
}

fn add_to(sum: &mut Option<f64>, more: Option<f64>) {
    *sum = sum.zip(more).map(|(sum, more)| sum + more);
}

impl Table {
    pub fn new(given: GivenPeaks) -> Table {
        Table { given, ..Table::default() }
    }

    /// `time_of` says how much of a piece of work counts. `visit` gets each with its row and its class.
    pub fn add(
        &mut self,
        origins: &Origins,
        time_of: impl Fn(SpanId) -> Option<i64>,
        mut visit: impl FnMut(SpanId, usize, WorkClass),
    ) -> Result<()> {
        let part = origins.part;
        self.is_lossy |= part.header.lacks_device_work();
        let launches = launches(origins);
        let mut classes = Classes::new(origins);
        let delegating = classes.delegating(&launches);
        let (known, peaks) = Default::default();
        let mut context = Context { origins, classes, delegating, known, peaks, amounts: amounts(part) };
        let counts = |launch: &Launch| {
            time_of(launch.work).is_some() && (part.is_shown(launch.owner) || part.is_shown(launch.work))
        };
        let calls = launches.chunk_by(|a, b| a.owner == b.owner);
        let calls = Vec::from_iter(calls.filter(|call| call.iter().any(counts)));
        for calls in calls.chunks(LAUNCHES_AT_ONCE) {
            let described =
                calls.iter().filter(|call| matches!(call[0].basis, Basis::Operator | Basis::Kernel));
            let args = Args::fetch(part, described.map(|call| part.spans.args[call[0].owner]))?;
            for call in calls {
                let times = call.iter().map(|launch| time_of(launch.work).filter(|_| counts(launch)));
                let args = args.record(part.spans.args[call[0].owner]);
                self.add_call(&mut context, call, &Vec::from_iter(times), args, &mut visit);
            }
        }
        Ok(())
    }

    fn add_call(
        &mut self,
        context: &mut Context,
        call: &[Launch],
        times: &[Option<i64>],
        args: &[u8],
        visit: &mut impl FnMut(SpanId, usize, WorkClass),
    ) {
        let part = context.origins.part;
        let computes = call.iter().any(|launch| part.meaning_of(launch.work).class != Class::Copy);
        let (position, cost) = self.describe(context, call[0], computes, args);
        let cost = if context.delegating.contains(&call[0].owner) { Cost::default() } else { cost };
        let group = part.tracks.group[part.tracks.containing(call[0].work)];
        let published = *context.peaks.entry(group).or_insert_with(|| Peaks::of(model_of(part, group)));
        let given = self.given.or(part.header.peaks);
        if published.is_none() && cost.flops.is_some() && given.flops.and(given.bandwidth).is_none() {
            self.unknown_devices.insert(model_of(part, group).into());
        }

        // A call that a window cuts has as much of its arithmetic as of its time.
        let whole: f64 = call.iter().map(|launch| part.spans.duration(launch.work) as f64).sum();
        let counted: f64 = times.iter().flatten().map(|&time| time as f64).sum();
        let share = if whole > 0.0 { counted / whole } else { 1.0 };
        let [flops, bytes] = [cost.flops, cost.bytes].map(|amount| amount.map(|amount| amount * share));
        let roof = roof_of(cost, published, given, call.iter().map(|launch| part.name_of(launch.work)));
        let least = least_time(cost, roof);
        if least.is_some() && !self.roofs.contains(&roof) {
            self.roofs.push(roof);
        }
        let tally = &mut self.tallies[position];
        tally.row.count += 1;
        if counted >= tally.longest_call_ns && part.is_shown(call[0].owner) {
            tally.longest_call_ns = counted;
            tally.row.longest = Some(part.stored(call[0].owner));
        }
        add_to(&mut tally.flops, flops);
        add_to(&mut tally.bytes, bytes);
        match (&mut tally.least, least) {
            (Some(sums), Some((time, limit))) => sums[limit as usize] += time * share,
            (sums, _) => *sums = None,
        }

        for (&launch, time) in call.iter().zip(times) {
            let Some(time) = time.map(Total::from) else { continue };
            let class = context.classes.of(launch, computes);
            tally.add_work(context, launch, class, time);
            let fresh = ClassTally { count: 0, flops: Some(0.0), bytes: Some(0.0) };
            let of_class = self.classes.entry(class).or_insert(fresh);
            let own_share = if counted > 0.0 { time as f64 / counted } else { 1.0 / call.len() as f64 };
            of_class.count += 1;
            add_to(&mut of_class.flops, flops.map(|flops| flops * own_share));
            add_to(&mut of_class.bytes, bytes.map(|bytes| bytes * own_share));
            visit(launch.work, position, class);
        }
    }

    /// The row of a call, and what one such call costs.
    fn describe(
        &mut self,
        context: &mut Context,
        launch: Launch,
        computes: bool,
        args: &[u8],
    ) -> (usize, Cost) {
        let part = context.origins.part;
        let Launch { owner, basis, .. } = launch;
        let geometry = if basis == Basis::Kernel { Geometry::of(args) } else { Geometry::default() };
        let digest = match basis {
            _ if is_compiled(part, owner) => {
                let Cost { flops, bytes, .. } = xla::cost_in(args);
                xxh3_64_with_seed(
                    bytemuck::cast_slice(&[flops, bytes].map(|amount| amount.unwrap_or(-1.0))),
                    2,
                )
            }
            Basis::Operator => Inputs::key(args).iter().fold(0, |seed, text| xxh3_64_with_seed(text, seed)),
            Basis::Kernel => [&geometry.grid, &geometry.block]
                .iter()
                .fold(1, |seed, sizes| xxh3_64_with_seed(bytemuck::cast_slice(sizes), seed)),
            Basis::Range | Basis::Unlaunched => 0,
        };
        let key = (part.spans.label[owner], digest, computes);
        if let Some(&known) = context.known.get(&key) {
            return known;
        }

        let domain = part.string(part.label_of(owner).domain).into();
        let mut row = Operator { name: part.name_of(owner).into(), domain, basis, ..Operator::default() };
        let mut cost = Cost::default();
        match (basis, context.origins.code(owner)) {
            (Basis::Unlaunched, _) => {
                row = Operator { name: UNLAUNCHED.into(), basis, ..Operator::default() }
            }
            _ if is_compiled(part, owner) => {
                row.name = launch.name(context.origins).into();
                row.domain = part.string(part.label_of(owner).program).into();
                cost = xla::cost_in(args);
            }
            (Basis::Operator, Code::Operator(name)) => {
                let inputs = Inputs::of(part.name_of(owner), args);
                if inputs.as_ref().is_none_or(|inputs| inputs.types.is_empty())
                    && part.meaning_of(owner).computes
                {
                    self.lacks_shapes = Some(Profiler::of(&part.header));
                }
                // The pace of a copy between the host and the device is that of their link.
                cost = inputs.as_ref().filter(|_| computes).map_or(cost, |inputs| cost_of(name, inputs));
                row.name = name.into();
                row.dtypes =
                    inputs.as_ref().map(|inputs| inputs.types.clone()).filter(|types| !types.is_empty());
                row.shapes = inputs.map(|inputs| inputs.shapes);
            }
            _ => {
                [row.grid, row.block] = [geometry.grid, geometry.block]
                    .map(|sizes| Some(sizes).filter(|sizes| !sizes.is_empty()));
                row.registers = geometry.registers;
            }
        }
        let is_mere_copy = basis == Basis::Operator && !computes;
        let identity = serde_json::to_string(&(&row, is_mere_copy)).unwrap_or_default();
        let position = *self.positions.entry(identity).or_insert(self.tallies.len());
        if position == self.tallies.len() {
            let (by_class, by_kernel) = Default::default();
            let zero = Some(0.0);
            self.tallies.push(Tally {
                row,
                flops: zero,
                bytes: zero,
                least: Some([0.0; 2]),
                by_class,
                by_kernel,
                longest_call_ns: 0.0,
                is_timed: !(xla::is_half_of_transfer(part.string(part.label_of(owner).category))
                    || is_compiled(part, owner) && part.role_of(owner).is_communication()),
            });
        }
        context.known.insert(key, (position, cost));
        (position, cost)
    }

    pub fn notes(&self) -> Vec<Note> {
        let shapes = self
            .lacks_shapes
            .map(|profiler| NO_SHAPES.worded(1, profiler.advise(NO_SHAPES.message, Missing::Shapes)));
        let named = |model: &String| Some(model.clone()).filter(|model| !model.is_empty());
        let peaks = self.unknown_devices.iter().map(|model| UNKNOWN_PEAK.note(1, named(model)));
        shapes.into_iter().chain(peaks).collect()
    }

    /// The rows are in the order by which `add` numbered them.
    pub fn finish(self) -> (Vec<Operator>, Vec<ClassTime>) {
        const MOST_NAMED: usize = 3;
        let whole: Total = self.tallies.iter().map(|tally| tally.row.gpu_ns).sum();
        let describe = |(class, ClassTally { count, flops, bytes })| {
            let mut by_name = BTreeMap::<String, Total>::new();
            for tally in &self.tallies {
                if let Some(time) = tally.by_class.get(&class) {
                    *by_name.entry(tally.row.name.clone()).or_default() += time;
                }
            }
            let gpu_ns = by_name.values().sum();
            ClassTime {
                name: class,
                class,
                count,
                gpu_ns,
                share: gpu_ns as f64 / whole.max(1) as f64,
                flops: flops.map(rounded),
                bytes: bytes.map(rounded),
                operators: longest_first(by_name).take(MOST_NAMED).collect(),
            }
        };
        let classes = self.classes.into_iter().map(describe).collect();
        (self.tallies.into_iter().map(|tally| tally.into_row(self.is_lossy)).collect(), classes)
    }
}

impl Tally {
    fn add_work(&mut self, context: &Context, launch: Launch, class: WorkClass, time: Total) {
        let part = context.origins.part;
        let name = part.name_of(launch.work);
        self.row.gpu_ns += time;
        *self.by_class.entry(class).or_default() += time;
        match self.by_kernel.get_mut(name) {
            Some(sum) => *sum += time,
            None => _ = self.by_kernel.insert(name.into(), time),
        }
        if context.amounts.is_empty() {
            return;
        }
        let dispatch =
            (part.tracks.group[part.tracks.containing(launch.work)], part.spans.start[launch.work]);
        for &(counter, value) in context.amounts.get(&dispatch).into_iter().flatten() {
            let sums = self.row.counters.get_or_insert_default();
            *sums.entry(part.string(part.counters.name[counter]).into()).or_default() += value;
        }
    }

    /// If records are lost, a call may lack its main kernel, and would seem fast.
    fn into_row(self, is_lossy: bool) -> Operator {
        let time = Some(self.row.gpu_ns as f64).filter(|&time| time > 0.0 && !is_lossy && self.is_timed);
        let rate = |amount: Option<f64>| Some(rounded(1e9 * amount? / time?));
        // Arithmetic above the peak means that the device did other arithmetic than we count, or on other units.
        let least = self.least.filter(|&[computing, _]| time.is_some_and(|time| computing <= time));
        Operator {
            class: longest_first(self.by_class).next().unwrap_or_default(),
            flops: self.flops.map(rounded),
            bytes: self.bytes.map(rounded),
            flops_per_second: rate(self.flops),
            bytes_per_second: rate(self.bytes),
            peak_share: least.zip(time).map(|([computing, moving], time)| (computing + moving) / time),
            limit: least
                .map(|[computing, moving]| if computing > moving { Limit::Compute } else { Limit::Memory }),
            kernels: longest_first(self.by_kernel).collect(),
            ..self.row
        }
    }
}

fn rounded(amount: f64) -> u128 {
    amount.round() as u128
}

fn longest_first<T>(times: BTreeMap<T, Total>) -> impl Iterator<Item = T> {
    let mut times = Vec::from_iter(times);
    times.sort_by_key(|&(_, time)| Reverse(time));
    times.into_iter().map(|(key, _)| key)
}

fn model_of(part: &Part, group: GroupId) -> &str {
    let number = part.groups.device[group].get();
    part.header.devices.iter().find(|(own, _)| Some(*own) == number).map_or("", |(_, model)| model)
}

fn amounts(part: &Part) -> FxHashMap<(GroupId, i64), Vec<(CounterId, f64)>> {
    let mut amounts = FxHashMap::<_, Vec<_>>::default();
    for sample in part.samples.rows().filter(|sample| part.counters.is_amount[sample.counter]) {
        let dispatch = (part.counters.group[sample.counter], sample.time);
        amounts.entry(dispatch).or_default().push((sample.counter, sample.value));
    }
    amounts
}
