//! Random MPI programs, and a plain simulator that knows what each waited for.

use std::collections::BTreeMap;

/// In nanoseconds: how long a call takes once it has all that it needs.
const LATENCY: i64 = 4_000;

pub const PHASES: [&str; 4] = ["pack", "solve", "filter", "store"];

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ bits >> 31) % limit as u64) as usize
    }

    pub fn shuffled(&mut self, count: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..count);
        for last in 1..count {
            order.swap(last, self.below(last + 1));
        }
        order
    }
}

/// `from`, `to` and `root` are places in the group.
#[derive(Clone, Copy, Debug)]
enum Action {
    Work {
        rank: usize,
        phase: &'static str,
        nanoseconds: i64,
    },
    Message {
        group: usize,
        from: usize,
        to: usize,
        tag: usize,
        is_synchronous: bool,
    },
    /// Each member posts a receive from its left neighbour, sends to its right one, and waits for both.
    Ring {
        group: usize,
    },
    Meeting {
        group: usize,
        name: &'static str,
    },
    Broadcast {
        group: usize,
        root: usize,
    },
    Reduce {
        group: usize,
        root: usize,
    },
}

/// Its actions are in one order for all ranks, so it cannot deadlock.
#[derive(Debug)]
pub struct Program {
    /// The ranks of each communicator. The first is the world.
    pub groups: Vec<Vec<usize>>,
    actions: Vec<Action>,
}

impl Program {
    pub fn random(random: &mut Random) -> Program {
        let rank_count = 2 + random.below(5);
        let mut groups = vec![Vec::from_iter(0..rank_count)];
        for _ in 0..3 {
            let size = 2 + random.below(rank_count - 1);
            groups.push(random.shuffled(rank_count)[..size].into());
        }
        let barrier = Action::Meeting { group: 0, name: "MPI_Barrier" };
        let mut actions = vec![barrier; 2];
        for _ in 0..40 {
            for _ in 0..=random.below(3) {
                let nanoseconds = 8 * (20_000 + random.below(1_000_000) as i64);
                actions.push(Action::Work {
                    rank: random.below(rank_count),
                    phase: PHASES[random.below(4)],
                    nanoseconds,
                });
            }
            let group = random.below(groups.len());
            let places = random.shuffled(groups[group].len());
            let [from, to] = [places[0], places[1]];
            actions.push(match random.below(7) {
                0 => Action::Ring { group },
                1 => Action::Meeting { group, name: "MPI_Allreduce" },
                2 => Action::Broadcast { group, root: from },
                3 => Action::Reduce { group, root: from },
                sort => Action::Message { group, from, to, tag: random.below(2), is_synchronous: sort == 4 },
            });
        }
        actions.push(barrier);
        Program { groups, actions }
    }

    /// With one phase scaled.
    pub fn run(&self, scaled: &str, factor: f64) -> Execution {
        let rank_count = self.groups[0].len();
        let mut run = Execution { clocks: vec![Clock::default(); rank_count], ..Execution::default() };
        for rank in 0..rank_count {
            run.call(Call { rank, name: "MPI_Init", ..Call::default() }, &[]);
        }
        for &action in &self.actions {
            let before = run.clocks.clone();
            match action {
                Action::Work { rank, phase, nanoseconds } => {
                    let length =
                        if phase == scaled { (nanoseconds as f64 * factor) as i64 } else { nanoseconds };
                    let clock = &mut run.clocks[rank];
                    run.calls.push(Call {
                        rank,
                        name: phase,
                        start: clock.now,
                        end: clock.now + length,
                        ..Call::default()
                    });
                    clock.now += length;
                    *clock.path.entry(phase).or_default() += length;
                }
                Action::Message { group, from, to, tag, is_synchronous } => {
                    let [sender, receiver] = [from, to].map(|place| self.groups[group][place]);
                    let call = |rank, name, peer| Call {
                        rank,
                        name,
                        group,
                        peer: Some(peer),
                        tag,
                        ..Call::default()
                    };
                    if is_synchronous {
                        run.call(call(sender, "MPI_Ssend", to), &[&before[receiver]]);
                    } else {
                        run.call(call(sender, "MPI_Send", to), &[]);
                    }
                    run.call(call(receiver, "MPI_Recv", from), &[&before[sender]]);
                    run.message_count += 1;
                }
                Action::Ring { group } => self.ring(group, &mut run),
                Action::Meeting { group, name } => self.collective(group, name, None, |_, _| true, &mut run),
                Action::Broadcast { group, root } => {
                    self.collective(group, "MPI_Bcast", Some(root), |_, other| other == root, &mut run);
                }
                Action::Reduce { group, root } => {
                    self.collective(group, "MPI_Reduce", Some(root), |own, _| own == root, &mut run);
                }
            }
        }
        run
    }

    fn ring(&self, group: usize, run: &mut Execution) {
        let members = &self.groups[group];
        let left = |place: usize| (place + members.len() - 1) % members.len();
        let call = |rank, name, requests: &[usize]| Call {
            rank,
            name,
            group,
            tag: 9,
            requests: requests.into(),
            ..Call::default()
        };
        for (place, &rank) in members.iter().enumerate() {
            run.call(Call { peer: Some(left(place)), ..call(rank, "MPI_Irecv", &[1]) }, &[]);
        }
        let sending = run.clocks.clone();
        for (place, &rank) in members.iter().enumerate() {
            run.call(Call { peer: Some((place + 1) % members.len()), ..call(rank, "MPI_Isend", &[2]) }, &[]);
            run.call(call(rank, "MPI_Waitall", &[2, 1]), &[&sending[members[left(place)]]]);
            run.message_count += 1;
        }
    }

    /// `waits_for` is asked about two places.
    fn collective(
        &self,
        group: usize,
        name: &'static str,
        root: Option<usize>,
        waits_for: impl Fn(usize, usize) -> bool,
        run: &mut Execution,
    ) {
        let members = &self.groups[group];
        let arrivals = run.clocks.clone();
        for (own, &rank) in members.iter().enumerate() {
            let others = (0..members.len()).filter(|&other| waits_for(own, other));
            let causes = Vec::from_iter(others.map(|other| &arrivals[members[other]]));
            run.call(Call { rank, name, group, peer: root, ..Call::default() }, &causes);
        }
        run.collective_count += 1;
    }
}

/// A rank's time, and how much of each phase is in the chain that led to it.
#[derive(Clone, Default)]
pub struct Clock {
    pub now: i64,
    pub path: BTreeMap<&'static str, i64>,
}

/// A phase, or a call to MPI.
#[derive(Clone, Default)]
pub struct Call {
    pub rank: usize,
    pub name: &'static str,
    pub start: i64,
    pub end: i64,
    pub group: usize,
    /// The peer or the root.
    pub peer: Option<usize>,
    pub tag: usize,
    pub requests: Vec<usize>,
}

#[derive(Default)]
pub struct Execution {
    clocks: Vec<Clock>,
    pub calls: Vec<Call>,
    pub message_count: i64,
    pub collective_count: i64,
}

impl Execution {
    fn call(&mut self, call: Call, causes: &[&Clock]) {
        let own = &mut self.clocks[call.rank];
        let start = own.now;
        for &cause in causes {
            if cause.now > own.now {
                *own = cause.clone();
            }
        }
        own.now += LATENCY;
        self.calls.push(Call { start, end: own.now, ..call });
    }

    /// All ranks end together, in a barrier.
    pub fn end(&self) -> &Clock {
        &self.clocks[0]
    }
}
