//! Who is who: the processes, their ranks and hosts, and the GPUs that each used.

use std::collections::BTreeMap;

use super::definitions::{Definitions, Location, Node, Sort};

#[derive(Default)]
pub struct Member {
    pub name: String,
    pub rank: Option<u32>,
    pub host: Option<String>,
    /// Each with the number of its GPU, if it is a stream.
    pub locations: Vec<(u64, Option<u32>)>,
}

/// In order of rank.
pub fn members(definitions: &Definitions) -> Vec<Member> {
    let ranks = BTreeMap::from_iter(definitions.world.iter().zip(0..));
    let mut members = BTreeMap::<u32, Member>::new();
    for (id, location) in &definitions.locations {
        let owner = owner_of(location.group, definitions);
        let member = members.entry(owner).or_insert_with(|| {
            let group = definitions.location_groups.get(&owner);
            let name = group.map_or("", |group| definitions.text(group.name)).into();
            let host = group.and_then(|group| host_of(group.node, definitions));
            Member { name, host: host.map(|node| definitions.text(node.name).into()), ..Member::default() }
        });
        member.rank = member.rank.or(ranks.get(id).copied());
        member
            .locations
            .push((*id, (location.sort == Sort::Stream).then(|| device_of(location, definitions))));
    }
    let mut members = Vec::from_iter(members.into_values());
    members.sort_by_key(|member| member.rank.unwrap_or(u32::MAX));
    members
}

/// A GPU's group belongs to the process that made it. Where that is not told, it goes to the first.
fn owner_of(id: u32, definitions: &Definitions) -> u32 {
    let groups = &definitions.location_groups;
    match groups.get(&id).filter(|group| group.is_accelerator) {
        None => id,
        Some(group) if groups.contains_key(&group.creator) => group.creator,
        Some(_) => groups.iter().find(|(_, group)| !group.is_accelerator).map_or(id, |(&first, _)| first),
    }
}

fn host_of(node: u32, definitions: &Definitions) -> Option<&Node> {
    const MOST_LEVELS: usize = 16;
    let lineage =
        std::iter::successors(definitions.nodes.get(&node), |node| definitions.nodes.get(&node.parent));
    lineage.take(MOST_LEVELS).find(|node| definitions.text(node.class) == "node")
}

/// Score-P calls a stream `HIP[1:0]`, after its device and itself. Otherwise each group of streams is one device.
fn device_of(stream: &Location, definitions: &Definitions) -> u32 {
    let named = || definitions.text(stream.name).split_once('[')?.1.split_once(':')?.0.parse().ok();
    let earlier = definitions.location_groups.range(..stream.group);
    named().unwrap_or_else(|| earlier.filter(|(_, group)| group.is_accelerator).count() as u32)
}
