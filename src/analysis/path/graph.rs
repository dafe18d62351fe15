//! A graph of moments. Each happens a delay of its own after the last of those that it depends on.
//! This file knows nothing of spans.

use crate::analysis::{group_range, grouped};

pub type NodeId = u32;

/// The time of a node that happens just when its inputs say so.
pub const WITH_LAST_INPUT: i64 = i64::MIN;
pub const WITH_FIRST_INPUT: i64 = i64::MIN + 1;

/// What the graph must know of a link. The rest is for whoever reads the path.
pub trait Meaning: Copy + Default {
    /// The link only says that two things shared a processor. It holds in a replay, but paths do not follow it.
    fn is_contention(&self) -> bool;
}

#[derive(Clone, Copy, Default)]
pub struct Link<M> {
    pub from: NodeId,
    pub meaning: M,
}

pub struct Graph<M> {
    pub times: Vec<i64>,
    /// Whether a node follows the one numbered before it, as the moments of one thread do.
    follows: Vec<bool>,
    links: Vec<Link<M>>,
    links_end: Vec<u32>,
    /// Every node after its inputs.
    pub order: Vec<NodeId>,
}

/// A link that cannot hold: it points back in time, or closes a cycle.
const VOID: NodeId = NodeId::MAX;

/// How a node came to happen.
#[derive(Clone, Copy)]
pub enum Arrival<M> {
    /// Nothing is known to precede it.
    Unknown,
    Followed,
    Linked(Link<M>),
}

impl<M: Meaning> Graph<M> {
    /// `links` are by the node that they lead to.
    pub fn new(times: Vec<i64>, follows: Vec<bool>, links: &[(NodeId, Link<M>)]) -> Self {
        let (links, links_end) = grouped(times.len(), links);
        let mut graph = Graph { times, follows, links, links_end, order: Vec::new() };
        for node in graph.sorted(|time| time <= WITH_FIRST_INPUT) {
            graph.derive_time(node as usize);
        }
        for (node, &time) in graph.times.iter().enumerate() {
            for link in
                graph.links[group_range(&graph.links_end, node)].iter_mut().filter(|link| link.from != VOID)
            {
                if !(WITH_FIRST_INPUT + 1..=time).contains(&graph.times[link.from as usize]) {
                    link.from = VOID;
                }
            }
        }
        graph.order = graph.sorted(|time| time > WITH_FIRST_INPUT);
        graph
    }

    fn derive_time(&mut self, node: usize) {
        let known = self
            .links_to(node)
            .map(|link| self.times[link.from as usize])
            .filter(|&time| time > WITH_FIRST_INPUT);
        let time = if self.times[node] == WITH_FIRST_INPUT { known.min() } else { known.max() };
        self.times[node] = time.unwrap_or(WITH_LAST_INPUT);
    }

    fn links_to(&self, node: usize) -> impl Iterator<Item = &Link<M>> {
        self.links[group_range(&self.links_end, node)].iter().filter(|link| link.from != VOID)
    }

    /// The nodes whose time is `wanted`, each after its inputs. Links that close a cycle are voided.
    fn sorted(&mut self, wanted: impl Fn(i64) -> bool) -> Vec<NodeId> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Pending,
            Open,
            Done,
        }
        let mut visits: Vec<Visit> =
            self.times.iter().map(|&time| if wanted(time) { Visit::Pending } else { Visit::Done }).collect();
        let mut order = Vec::new();
        let mut stack = Vec::new();
        for first in 0..self.times.len() {
            if visits[first] == Visit::Pending {
                stack.push((first, 0));
            }
            while let Some((node, next)) = stack.last_mut() {
                let node = *node;
                let input = std::mem::replace(next, *next + 1);
                visits[node] = Visit::Open;
                let links = &mut self.links[group_range(&self.links_end, node)];
                // The node that it follows comes after its links, as one more input.
                let from = match links.get(input) {
                    Some(link) if link.from == VOID => continue,
                    Some(link) => link.from as usize,
                    None if input == links.len() && self.follows[node] => node - 1,
                    None => {
                        visits[node] = Visit::Done;
                        order.push(node as NodeId);
                        stack.pop();
                        continue;
                    }
                };
                match visits[from] {
                    Visit::Pending => stack.push((from, 0)),
                    // A node is later than the one that it follows, so only links can close a cycle.
                    Visit::Open => links.get_mut(input).into_iter().for_each(|link| link.from = VOID),
                    Visit::Done => {}
                }
            }
        }
        order
    }

    /// The input that came last. In a tie, a node's own thread wins.
    pub fn arrival(&self, node: NodeId) -> Arrival<M> {
        let node = node as usize;
        let time_of = |link: &&Link<M>| self.times[link.from as usize];
        match self.links_to(node).filter(|link| !link.meaning.is_contention()).max_by_key(time_of) {
            Some(link) if !self.follows[node] || time_of(&link) > self.times[node - 1] => {
                Arrival::Linked(*link)
            }
            _ if self.follows[node] => Arrival::Followed,
            _ => Arrival::Unknown,
        }
    }

    /// The path back from `end`: each node, how it came about, and the time of what it came from.
    pub fn walk_back(&self, end: NodeId) -> impl Iterator<Item = (NodeId, Arrival<M>, i64)> {
        let mut next = Some(end);
        std::iter::from_fn(move || {
            let node = next?;
            let arrival = self.arrival(next?);
            next = match arrival {
                Arrival::Unknown => None,
                Arrival::Followed => Some(node - 1),
                Arrival::Linked(link) => Some(link.from),
            };
            Some((node, arrival, next.map_or(i64::MIN, |from| self.times[from as usize])))
        })
    }

    /// All that a node depends on.
    #[inline]
    pub fn inputs(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let followed = self.follows[node as usize].then(|| node - 1);
        self.links_to(node as usize).map(|link| link.from).chain(followed)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::replay::{Factors, finish_times};
    use super::*;
    use crate::state::Window;

    impl Meaning for () {
        fn is_contention(&self) -> bool {
            false
        }
    }

    /// Nodes with distinct times in no order, and links in both directions of time.
    fn graphs() -> impl Strategy<Value = (Vec<i64>, Vec<bool>, Vec<(usize, usize)>)> {
        (2..14usize).prop_flat_map(|count| {
            let times = prop::sample::subsequence((1..200).map(|time| time * 2).collect::<Vec<i64>>(), count)
                .prop_shuffle();
            (
                times,
                prop::collection::vec(any::<bool>(), count),
                prop::collection::vec((0..count, 0..count), 0..25),
            )
        })
    }

    /// The definition, by plain recursion.
    fn replayed(node: usize, times: &[i64], inputs: &[Vec<usize>], factors: &[f64]) -> i64 {
        let measured = inputs[node].iter().map(|&input| times[input]).max().unwrap_or(0);
        let predicted =
            inputs[node].iter().map(|&input| replayed(input, times, inputs, factors)).max().unwrap_or(0);
        predicted + ((times[node] - measured) as f64 * factors[node % 3]) as i64
    }

    proptest! {
            #[test]
            fn paths_and_replays_agree_with_a_plain_reference((times, follows, pairs) in graphs(), factors in prop::array::uniform3(0..6u8)) {
                let follows: Vec<bool> = (0..times.len()).map(|node| follows[node] && node > 0 && times[node - 1] < times[node]).collect();
                let links: Vec<_> = pairs.iter().map(|&(from, to)| (to as NodeId, Link { from: from as NodeId, meaning: () })).collect();
                let graph = Graph::new(times.clone(), follows.clone(), &links);
                let inputs_of = |node: usize| {
                    let linked = pairs.iter().filter(|pair| pair.1 == node && times[pair.0] < times[node]).map(|pair| pair.0);
                    linked.chain(follows[node].then(|| node - 1)).collect()
                };
                let inputs: Vec<Vec<usize>> = (0..times.len()).map(inputs_of).collect();
                let last = (0..times.len()).max_by_key(|&node| times[node]).unwrap();

                let expected = std::iter::successors(Some(last), |&node| inputs[node].iter().copied().max_by_key(|&input| times[input]));
                prop_assert!(graph.walk_back(last as NodeId).map(|step| step.0 as usize).eq(expected));

                let all: Vec<NodeId> = (0..times.len() as NodeId).collect();
                            let factors = factors.map(|halves| f64::from(halves) / 2.0);
                let scaled = factors.map(|factor| Factors::new(std::array::from_fn(|scenario| if scenario == 1 { factor } else { 1.0 })));
                let finish = finish_times(&graph, Window { from: 0, to: times[last] }, &all, |node, _, _| scaled[node as usize % 3].as_ref());
                prop_assert_eq!(finish[0], times[last]);
                prop_assert_eq!(Some(finish[1]), (0..times.len()).map(|node| replayed(node, &times, &inputs, &factors)).max());
    }
        }

    #[test]
    fn a_cycle_at_one_instant_is_broken() {
        let link = |from, to| (to, Link { from, meaning: () });
        let graph = Graph::new(
            vec![1, 5, 5, WITH_LAST_INPUT],
            vec![false; 4],
            &[link(0, 1), link(1, 3), link(3, 2), link(2, 1)],
        );
        assert!((1..4).all(|end| graph.walk_back(end).count() <= 4));
    }
}
