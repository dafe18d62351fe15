//! XPlane files. Times are microseconds.

use super::wire::{Bytes, fixed, message, number, text};

#[derive(Clone, Copy)]
pub enum Stat<'a> {
    Number(u64),
    Real(f64),
    Text(&'a str),
    /// The same, as a reference to the name of a stat.
    Shared(&'a str),
    Opaque(&'a [u8]),
}
use Stat::{Number, Opaque, Real, Shared, Text};

pub type Stats<'a> = &'a [(&'a str, Stat<'a>)];

#[derive(Default)]
pub struct Plane {
    fields: Vec<Bytes>,
    metadata: Vec<(String, Bytes)>,
    stat_names: Vec<String>,
}

impl Plane {
    pub fn new(name: &str, stats: Stats) -> Plane {
        let mut plane = Plane { fields: vec![text(2, name)], ..Plane::default() };
        let stats = plane.stats(6, stats);
        plane.fields.push(stats);
        plane
    }

    fn stat_key(&mut self, name: &str) -> u64 {
        if !self.stat_names.iter().any(|known| known == name) {
            self.stat_names.push(name.into());
        }
        1 + self.stat_names.iter().position(|known| known == name).unwrap() as u64
    }

    fn stats(&mut self, field: u64, stats: Stats) -> Bytes {
        let encoded = |&(name, stat): &(&str, Stat)| {
            let value = match stat {
                Number(value) => number(4, value),
                Real(value) => fixed(2, value.to_bits()),
                Text(value) => text(5, value),
                Shared(value) => number(7, self.stat_key(value)),
                Opaque(value) => text(6, value),
            };
            message(field, &[number(1, self.stat_key(name)), value])
        };
        stats.iter().flat_map(encoded).collect()
    }

    /// Gives the events of a name a display name, and stats that they share.
    pub fn describe(&mut self, name: &str, shown: &str, stats: Stats) {
        let fields = [text(2, name), text(4, shown), self.stats(5, stats)].concat();
        self.metadata.push((name.into(), fields));
    }

    pub fn line(&mut self, id: u64, name: &str, events: &[(&str, u64, u64, Stats)]) {
        let mut fields = vec![number(1, id), text(2, name)];
        for &(name, start, duration, stats) in events {
            if !self.metadata.iter().any(|(known, _)| known == name) {
                self.describe(name, "", &[]);
            }
            let key = 1 + self.metadata.iter().position(|(known, _)| known == name).unwrap() as u64;
            let times = [number(2, start * 1_000_000), number(3, duration * 1_000_000)].concat();
            fields.push(message(4, &[number(1, key), times, self.stats(4, stats)]));
        }
        self.fields.push(message(3, &fields));
    }

    pub fn finish(mut self) -> Bytes {
        for (key, (_, fields)) in (1..).zip(&self.metadata) {
            self.fields.push(message(4, &[number(1, key), text(2, fields)]));
        }
        for (key, name) in (1..).zip(&self.stat_names) {
            self.fields.push(message(5, &[number(1, key), message(2, &[text(2, name)])]));
        }
        message(1, &self.fields)
    }
}

pub fn host(name: &str, start_time: u64) -> Bytes {
    [Plane::new("Task Environment", &[("profile_start_time", Number(start_time))]).finish(), text(4, name)]
        .concat()
}

/// One step on two GPUs. Each runs a product of two kernels and an all-reduce, to which GPU 1 comes 3 ms late. The host
/// waits for them without a span to say so.
pub fn two_gpus() -> Bytes {
    let of = |id, operation| {
        [("correlation_id", Number(id)), ("hlo_op", Shared(operation)), ("hlo_module", Text("jit_f"))]
    };
    let mut file = Vec::new();
    for (gpu, product) in [(0, 2000), (1, 5000)] {
        let mut plane = Plane::new(&format!("/device:GPU:{gpu}"), &[("core_count", Number(80))]);
        let first = 1 + 10 * gpu;
        let kernels: [(_, _, _, Stats); 3] = [
            ("pack", 200, 100, &of(first, "custom-call.1")),
            ("sgemm_128", 300, product, &of(first + 1, "custom-call.1")),
            ("ncclDevKernel_AllReduce_Sum", 300 + product, 5500 - product, &of(first + 2, "all-reduce.2")),
        ];
        plane.line(7, "Stream #7(Compute)", &kernels);
        let copy =
            [("correlation_id", Number(first + 3)), ("memcpy_details", Text("kind:HtoD size:4096 async:1"))];
        plane.line(8, "Stream #8(MemcpyH2D)", &[("MemcpyH2D", 180, 10, &copy)]);
        plane.line(9, "XLA Ops", &[("custom-call.1", 200, 100 + product, &[])]);
        file.extend(plane.finish());
    }
    let mut plane = Plane::new("/host:CPU", &[]);
    let allocation = [("allocator_name", Text("GPU_0_bfc")), ("bytes_allocated", Number(8192))];
    let thread: [(_, _, _, Stats); 8] = [
        ("train", 100, 5750, &[("_r", Number(1)), ("step_num", Number(0)), ("rate", Real(0.5))]),
        ("PjitFunction(f)", 110, 80, &[]),
        ("MemoryAllocation", 111, 0, &allocation),
        ("custom-call.1", 120, 20, &[]),
        ("all-reduce.2", 140, 20, &[]),
        ("$contextlib.py:139 __exit__", 6000, 90_010, &[]),
        ("$profiler.py:193 stop_trace", 6005, 90_000, &[]),
        ("$builtins len", 7000, 5, &[]),
    ];
    plane.line(1, "python/1", &thread);
    let ids = [1, 11, 2, 12, 3, 13, 4, 14].map(|id| [("correlation_id", Number(id))]);
    let names = [
        "pack",
        "pack",
        "sgemm_128",
        "sgemm_128",
        "cuLaunchKernel",
        "cuLaunchKernel",
        "MemcpyH2D",
        "MemcpyH2D",
    ];
    let calls = names.iter().zip([121, 125, 130, 135, 141, 150, 162, 170]).zip(&ids);
    plane.line(
        2,
        "Host Threads/2",
        &Vec::from_iter(calls.map(|((&name, start), id)| (name, start, 3, &id[..]))),
    );
    [file, plane.finish()].concat()
}

/// One run of a program on a TPU: a loop around a product of 9e9 operations that takes 100 us, and a wait for a copy.
pub fn tpu() -> Bytes {
    let peaks = [
        ("device_type_string", Text("TPU v9")),
        ("peak_teraflops_per_second", Real(180.0)),
        ("peak_hbm_bw_gigabytes_per_second", Real(1000.0)),
    ];
    let mut plane = Plane::new("/device:TPU:0", &peaks);
    for (instruction, shown, category, flops) in [
        ("%while.1 = while(%x)", "while.1", "while", 0),
        ("%fusion.3 = fusion(%y)", "fusion.3", "convolution fusion", 9_000_000_000),
        ("%copy-done = copy-done(%z)", "copy-done", "copy-done", 0),
        ("%sum = all-reduce(%y), replica_groups={{0,1},{2,3}}", "sum", "all-reduce", 0),
    ] {
        let stats = [
            ("hlo_category", Shared(category)),
            ("program_id", Number(77)),
            ("flops", Number(flops)),
            ("bytes_accessed", Number(4000)),
            ("tf_op", Text("jit(f)/dot_general")),
        ];
        plane.describe(instruction, shown, &stats);
    }
    let [produces, consumes] =
        [["_pt", "_p"], ["_ct", "_c"]].map(|[kind, id]| [(kind, Number(12)), (id, Number(u64::MAX))]);
    plane.line(2, "XLA Modules", &[("jit_f(77)", 100, 900, &consumes)]);
    let operations: [(_, _, _, Stats); 4] = [
        ("%while.1 = while(%x)", 100, 800, &[]),
        ("%fusion.3 = fusion(%y)", 100, 100, &[("device_offset_ps", Number(5))]),
        ("%copy-done = copy-done(%z)", 200, 700, &[]),
        ("%sum = all-reduce(%y), replica_groups={{0,1},{2,3}}", 900, 100, &[]),
    ];
    plane.line(3, "XLA Ops", &operations);
    let mut host = Plane::new("/host:CPU", &[]);
    host.line(1, "main/1", &[("PjitFunction(f)", 50, 40, &[]), ("DoEnqueueProgram", 60, 20, &produces)]);
    host.line(2, "driver/2", &[("CompleteCallbacks", 1010, 20, &consumes), ("MapDmaBuffer", 1040, 5, &[])]);
    [plane.finish(), host.finish()].concat()
}

/// An operation on a CPU that leaves 900 us of its work to a pool, and then meets another device.
pub fn cpu() -> Bytes {
    let instruction =
        message(2, &[text(1, "dot.1"), text(2, "dot"), message(7, &[text(2, "jit(f)/head/dot_general")])]);
    let mut programs = Plane::new("/host:metadata", &[]);
    programs.describe("jit_f(3)", "", &[("Hlo Proto", Opaque(&message(1, &[message(3, &[instruction])])))]);
    let of = |name, device| {
        [
            ("hlo_op", Text(name)),
            ("hlo_module", Text("jit_f")),
            ("program_id", Number(3)),
            ("device_ordinal", Number(device)),
        ]
    };
    let meeting = [("name", Text("all reduce RendezvousKey{global_devices=[0, 1], op_id=1}"))];
    let mut plane = Plane::new("/host:CPU", &[]);
    let record = [("_pt", Number(15)), ("_p", Number(1))];
    plane.line(
        1,
        "client/1",
        &[("dot.1", 10, 100, &of("dot.1", 0)), ("ThreadpoolListener::Record", 100, 0, &record)],
    );
    let pool: [(_, _, _, Stats); 5] = [
        ("ThreadpoolListener::StartRegion", 105, 0, &[("_ct", Number(15)), ("_c", Number(1))]),
        ("end: dot.1", 1004, 1, &[]),
        ("psum.2", 1005, 50, &of("psum.2", 0)),
        ("Rendezvous", 1006, 40, &meeting),
        ("ThreadpoolListener::StopRegion", 1055, 0, &[]),
    ];
    plane.line(2, "pool/2", &pool);
    plane.line(3, "client/3", &[("psum.2", 10, 1040, &of("psum.2", 1)), ("Rendezvous", 11, 1030, &meeting)]);
    [programs.finish(), plane.finish()].concat()
}
