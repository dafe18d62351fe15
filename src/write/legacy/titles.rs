//! The wording of the tree's titles and file names. In a title, `$` is a line break.

use crate::analysis::utilization::Resource;
use crate::state::tasking::Transfer;
use crate::state::tasking::catalog::{Catalog, Instance};
use crate::state::{TrackKind, Traffic};

/// Processors, then channels by sort, then memories.
pub fn order(resource: &Resource) -> (usize, u64, u64, u32, bool) {
    let sort = match resource.kind {
        TrackKind::Processor => 0,
        TrackKind::Memory => 6,
        _ => match resource.traffic {
            Traffic::None | Traffic::Copy => 1,
            Traffic::Fill => 2,
            Traffic::Gather => 3,
            Traffic::Scatter => 4,
            Traffic::Partition => 5,
        },
    };
    (sort, resource.peer, resource.id, resource.ranks[0], resource.class.ends_with("Host"))
}

/// Classes come from a file, which must not choose where we write.
pub fn file_safe(text: &str) -> String {
    text.replace(|character: char| !character.is_ascii_alphanumeric() && !" -".contains(character), "_")
}

/// The number of a processor within its node.
pub fn processor_index(id: u64) -> u64 {
    id & 0xfff
}

/// The track's file, and its short name.
pub fn of_resource(resource: &Resource, catalog: &Catalog) -> (String, String) {
    let Resource { id, peer, class, .. } = resource;
    let long = |id: &u64| file_safe(&catalog.memory_title(*id)).replace(' ', "_");
    let short = |id: &u64| short_memory(*id, catalog);
    let one_ended = |sort: &str| (format!("(None,_{},_{sort})", long(id)), format!("{sort} {}", short(id)));
    let (stem, text) = match (resource.kind, resource.traffic) {
        (TrackKind::Processor, _) => {
            let side = ["Device", "Host"]
                .iter()
                .find(|&side| class.ends_with(side))
                .map_or(String::new(), |side| format!("_{side}"));
            (format!("Proc_{id:#x}{side}"), format!("{class} Proc {}", processor_index(*id)))
        }
        (TrackKind::Memory, _) => (format!("Mem_{id:#x}"), short(id)),
        (_, Traffic::Partition) => (format!("(Node{},_DepPart)", resource.ranks[0]), resource.name.clone()),
        (_, Traffic::Fill) => one_ended("Fill"),
        (_, Traffic::Gather) => one_ended("Gather"),
        (_, Traffic::Scatter) => one_ended("Scatter"),
        _ => (format!("({},_{},_Copy)", long(peer), long(id)), format!("{} to {}", short(peer), short(id))),
    };
    (format!("tsv/{stem}.tsv"), text)
}

fn short_memory(id: u64, catalog: &Catalog) -> String {
    let (word, processor) = match catalog.memory_kind(id) {
        "System" => ("sys", None),
        "Registered" => ("reg", None),
        "Socket" => ("sock", None),
        "Zero-Copy" => ("zcpy", None),
        "Disk" => ("disk", None),
        "HDF5" => ("hdf5", None),
        "File" => ("file", None),
        "L3Cache" => ("l3", None),
        "GPUManaged" => ("uvm", None),
        "Framebuffer" => ("fb", Some("gpu")),
        "GPUDynamic" => ("gpu-dyn", Some("gpu")),
        "L2Cache" => ("l2", Some("cpu")),
        "L1Cache" => ("l1", Some("cpu")),
        _ => return "[all n]".into(),
    };
    let nearest = processor.zip(catalog.memories.get(&id).and_then(|memory| memory.nearest));
    let owner = nearest
        .map_or(String::new(), |(sort, (_, processor))| format!("[{sort}{}]", processor_index(processor)));
    format!("[n{}]{owner} {word}", (id >> 40) as u16)
}

fn size(bytes: u64) -> String {
    match (bytes.max(1).ilog2() / 10).min(3) {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.3} {}",
            bytes as f64 / 1024f64.powi(power as i32),
            ["KiB", "MiB", "GiB"][power as usize - 1]
        ),
    }
}

pub fn of_movement(
    name: &str,
    is_fill: bool,
    bytes: u64,
    transfers: &[Transfer],
    catalog: &Catalog,
) -> String {
    let address = |key: u64| catalog.instances.get(&key).map_or(0, |instance| instance.address);
    let requests = transfers.iter().enumerate().map(|(number, transfer)| {
        let &Transfer { source_field, target_field, hops, .. } = transfer;
        let source = address(transfer.source);
        let target = address(transfer.target);
        let request = match (transfer.source, transfer.target) {
            _ if is_fill => format!("dst_inst={target:#x}, fid={target_field}"),
            (0, _) => format!("Scatter: dst_indirect_inst={target:#x}, fid={target_field}"),
            (_, 0) => format!("Gather: src_indirect_inst={source:#x}, fid={source_field}"),
            _ => format!(
                "src_inst={source:#x}, src_fid={source_field}, dst_inst={target:#x}, \
                 dst_fid={target_field}, num_hops={hops}"
            ),
        };
        format!("$req[{number}]: {request}")
    });
    let size = if is_fill {
        String::new()
    } else {
        format!("size={}, ", size(transfers.first().map_or(bytes, |transfer| transfer.bytes)))
    };
    format!("{name}: {size}num reqs={}{}", transfers.len(), requests.collect::<String>())
}

pub fn of_instance(instance: &Instance, bytes: u64, catalog: &Catalog) -> String {
    let region = |&(space, field_space): &(u64, u64)| {
        let name = catalog.field_spaces.get(&field_space).and_then(|space| space.name.clone());
        let name = name.unwrap_or_else(|| format!("fspace:{field_space}"));
        format!(
            "Region: {} x {name}{}",
            catalog.space_label(space),
            field_list(instance, field_space, catalog)
        )
    };
    let regions: Vec<String> = instance.regions.iter().map(region).collect();
    let order: Vec<u64> = instance.dimensions.values().copied().collect();
    let layout = if order.is_empty() { String::new() } else { format!("$Layout Order: {} ", layout(&order)) };
    format!("{}{layout}$Inst: {:#x} $Size: {}", regions.join("$"), instance.address, size(bytes))
}

/// The line is broken after the first field, and then after every fifth.
fn field_list(instance: &Instance, field_space: u64, catalog: &Catalog) -> String {
    let mut list = String::new();
    for (number, &(_, field, alignment)) in
        instance.fields.iter().filter(|&&(space, ..)| space == field_space).enumerate()
    {
        list += match number {
            0 => "$Fields: [",
            _ if number % 5 == 1 => ",$",
            _ => ",",
        };
        list += &format!("fid:{field}");
        list.extend(catalog.field_name(field_space, field).map(|name| format!(":{name}")));
        list.extend(alignment.map(|alignment| format!(":align={alignment}")));
    }
    if list.is_empty() { list } else { list + "]" }
}

/// `order` lists the dimensions from the fastest varying to the slowest.
fn layout(order: &[u64]) -> String {
    const FIELDS: u64 = 9;
    let (arrangement, axes) = match order {
        [FIELDS, axes @ ..] if !axes.contains(&FIELDS) => ("[Array-of-structs (AOS)]", axes),
        [axes @ .., FIELDS] if !axes.contains(&FIELDS) => ("[Struct-of-arrays (SOA)]", axes),
        _ if !order.contains(&FIELDS) => return String::new(),
        _ => {
            return format!(
                "[{}]",
                order
                    .chunks(4)
                    .map(|line| line.iter().map(dimension_name).collect::<String>())
                    .collect::<Vec<_>>()
                    .join("$")
            );
        }
    };
    let ascending = 0..axes.len() as u64;
    let major = match axes.len() {
        1 => "",
        _ if axes.iter().copied().eq(ascending.clone()) => "[Column Major]",
        _ if axes.iter().copied().eq(ascending.rev()) => "[Row Major]",
        _ => "",
    };
    format!("{major}{arrangement}")
}

fn dimension_name(&dimension: &u64) -> String {
    let letter = |index: u64| "XYZWVUTSRF".chars().nth(index as usize).unwrap_or('?');
    match dimension.checked_sub(10) {
        None => format!("Dim{}", letter(dimension)),
        Some(tiled) => format!("{}Dim{}", ["Inner", "Outer"][tiled as usize % 2], letter(tiled / 2)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layouts_are_named_by_the_order_of_their_dimensions() {
        assert_eq!(layout(&[0, 9]), "[Struct-of-arrays (SOA)]");
        assert_eq!(layout(&[0, 1, 9]), "[Column Major][Struct-of-arrays (SOA)]");
        assert_eq!(layout(&[9, 2, 1, 0]), "[Row Major][Array-of-structs (AOS)]");
        assert_eq!(layout(&[0, 9, 1, 2, 11]), "[DimXDimFDimYDimZ$OuterDimX]");
    }
}
