//! Perfetto traces. Times are microseconds.

use super::wire::{Bytes, fixed, message, number, text};

pub fn packet(fields: &[Bytes]) -> Bytes {
    message(1, &[fields.concat(), number(10, 1)])
}

pub fn track(uuid: u64, fields: &[Bytes]) -> Bytes {
    packet(&[message(60, &[number(1, uuid), fields.concat()])])
}

pub fn event(sort: u64, uuid: u64, time: u64, fields: &[Bytes]) -> Bytes {
    packet(&[number(8, time * 1000), message(11, &[number(9, sort), number(11, uuid), fields.concat()])])
}

pub fn slice(uuid: u64, [start, end]: [u64; 2], category: &str, name: &str, fields: &[Bytes]) -> Bytes {
    [event(1, uuid, start, &[text(22, category), text(23, name), fields.concat()]), event(2, uuid, end, &[])]
        .concat()
}

pub fn annotation(name: &str, value: u64) -> Bytes {
    message(4, &[text(10, name), number(4, value)])
}

/// As rocprofv3 writes it: a launch whose flow starts at the HSA call inside it, a kernel of 900 us, and a copy back.
pub fn rocprof() -> Bytes {
    let named = |uuid, name| track(uuid, &[text(2, name), number(5, 1)]);
    let agents = [annotation("src_agent", 1), annotation("dst_agent", 0), fixed(47, 8)];
    [
        track(2, &[message(4, &[number(1, 50), number(2, 50), text(5, "app")]), number(5, 1)]),
        track(1, &[message(3, &[number(1, 50), text(6, "app")])]),
        named(3, "COMPUTE AGENT [1] QUEUE [0] (GPU)"),
        named(4, "COPY to AGENT [0] THREAD [0] (CPU)"),
        named(5, "THREAD 1 (51)"),
        track(2, &[number(5, 1)]),
        slice(2, [105, 110], "hsa_api", "hsa_signal_store_screlease", &[fixed(47, 7)]),
        slice(2, [100, 120], "hip_api", "hipLaunchKernel", &[fixed(47, 6)]),
        slice(2, [130, 1100], "hip_api", "hipMemcpy", &[fixed(47, 8), annotation("sizeBytes", 4096)]),
        slice(5, [100, 101], "marker_api", "beside", &[]),
        vec![0],
        slice(3, [125, 1025], "kernel_dispatch", "solve", &[fixed(47, 7), annotation("agent", 1)]),
        slice(4, [1030, 1090], "memory_copy", "MEMORY_COPY_DEVICE_TO_HOST", &agents),
    ]
    .concat()
}

/// Legacy events of most phases, on thread 2 of process 1, and annotations of every type.
pub fn legacy() -> Bytes {
    let old = |phase: u8, name: &str, time: u64, more: &[Bytes], annotations: &[Bytes]| {
        let details = message(6, &[number(2, phase.into()), number(18, 1), number(19, 2), more.concat()]);
        packet(&[number(8, time * 1000), message(11, &[text(23, name), details, annotations.concat()])])
    };
    let nested = [number(1, 1), text(2, "list"), message(3, &[number(1, 2), message(4, &[number(5, 3)])])];
    let values = [
        message(4, &[text(10, "pointer"), number(7, 255)]),
        message(4, &[text(10, "json"), text(9, "{\"a\": [1]}")]),
        message(4, &[text(10, "nested"), message(8, &nested)]),
    ];
    [
        old(b'M', "thread_name", 0, &[], &[message(4, &[text(10, "name"), text(6, "worker")])]),
        old(b'X', "send", 10, &[number(3, 5)], &values),
        old(b's', "hop", 12, &[number(6, 9)], &[]),
        old(b'f', "hop", 19, &[number(6, 9)], &[]),
        old(b'X', "take", 20, &[number(3, 5)], &[]),
        old(b'C', "queue", 21, &[], &[annotation("length", 4)]),
        old(b'R', "mark", 22, &[], &[]),
    ]
    .concat()
}
