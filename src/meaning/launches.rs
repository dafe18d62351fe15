//! How profilers describe a launch in its args: a kernel's grid and registers, and a copy's memory.

use crate::json::{Fields, elements, integer};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// As the profiler counts it: blocks for CUDA, and threads for rocprof.
    pub grid: Vec<u64>,
    pub block: Vec<u64>,
    pub registers: Option<u64>,
}

impl Geometry {
    pub fn of(args: &[u8]) -> Geometry {
        let args = Fields::of(args);
        let registers =
            ["registers per thread", "registersPerThread", "VGPR_Count", "arch_vgpr", "arch_vgpr_count"];
        Geometry {
            grid: sizes(&args, ["grid", "grid_size", "Grid_Size", "grd"]),
            block: sizes(&args, ["block", "workgroup_size", "Workgroup_Size", "wgr"]),
            registers: registers.iter().find_map(|key| args.number(key)?.try_into().ok()),
        }
    }
}

/// They come as a list, as an object, as one number, or as a key for each axis.
fn sizes(args: &Fields, stems: [&str; 4]) -> Vec<u64> {
    let mut texts = Vec::new();
    for &(key, value) in &args.0 {
        let Some(axis) = stems.iter().filter_map(|stem| key.strip_prefix(stem.as_bytes())).next_back() else {
            continue;
        };
        match (axis.strip_prefix(b"_").unwrap_or(axis), value.first()) {
            (b"", Some(b'[')) => texts.extend(elements(value)),
            (b"", Some(b'{')) => texts.extend(Fields::of(value).0.iter().map(|&(_, size)| size)),
            (b"" | b"x" | b"y" | b"z" | b"X" | b"Y" | b"Z", _) => texts.push(value),
            _ => {}
        }
    }
    texts.into_iter().filter_map(|text| integer(text)?.try_into().ok()).collect()
}

/// Whether a copy is from or to host memory that is not pinned, which the driver has to stage.
pub fn is_pageable(name: &str, args: &[u8]) -> bool {
    let args = Fields::of(args);
    name.contains("Pageable") || ["srcKind", "dstKind"].iter().any(|key| args.text(key) == "pageable")
}

/// Whether a call to a device's driver gets memory or gives it back.
pub fn allocates(call: &str) -> bool {
    let Some(call) = ["cuda", "hip", "cu"].iter().find_map(|prefix| call.strip_prefix(prefix)) else {
        return false;
    };
    let starts = [
        "Malloc",
        "MemAlloc",
        "HostAlloc",
        "HostMalloc",
        "ExtMalloc",
        "HostRegister",
        "MemCreate",
        "MemMap",
        "MemUnmap",
        "MemRelease",
        "Free",
        "MemFree",
        "HostFree",
    ];
    starts.iter().any(|start| call.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_profiler_s_spelling_gives_the_grid() {
        for args in [
            r#"{"grid": [4, 2, 1], "blocks per SM": 3, "block": [64, 1, 1], "registers per thread": 32}"#,
            r#"{"gridX":4,"gridY":2,"gridZ":1,"blockX":64,"blockY":1,"blockZ":1,"registersPerThread":32}"#,
            r#"{"grid_size":{"x":4,"y":2,"z":1},"workgroup_size":{"x":64,"y":1,"z":1},"VGPR_Count":32}"#,
        ] {
            let Geometry { grid, block, registers } = Geometry::of(args.as_bytes());
            assert_eq!((grid, block, registers), (vec![4, 2, 1], vec![64, 1, 1], Some(32)), "{args}");
        }
    }
}
