// Constructs the runs of which the repository has no recording: those that need a GPU, and a hostile one.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const HOSTILE_NAME = "</script><img src=x onerror=console.error('injected')>";

/** Ten steps, each of which launches a kernel that is called `name` and takes `length` microseconds. */
export function writeKineto(file, name, length) {
  const step = (_, number) => {
    const [start, args] = [1000 * number, { correlation: number + 1, [name]: name }];
    const span = (cat, name, offset, dur, rest) => ({
      ph: "X",
      cat,
      name,
      pid: 9,
      tid: 9,
      ts: start + offset,
      dur,
      ...rest,
    });
    return [
      span("user_annotation", `ProfilerStep#${number}`, 0, 900),
      span("cpu_op", "aten::mm", 20, 200),
      span("cuda_runtime", "cudaLaunchKernel", 50, 100, { args }),
      span("kernel", name, 400, length, { pid: 0, tid: 7, args: { ...args, device: 0, stream: 7 } }),
    ];
  };
  writeFileSync(file, JSON.stringify({ schemaVersion: 1, traceEvents: Array.from({ length: 10 }, step).flat() }));
  return file;
}

/** Ten launches of `gemm`, which takes `length` nanoseconds, as nsys exports them. */
export function writeNsight(file, length) {
  const rows = (row) => Array.from({ length: 10 }, (_, number) => `(${row(1e6 * number, number + 1)})`).join();
  const [process, thread] = [9 << 24, (9 << 24) + 9];
  const script = `
    CREATE TABLE StringIds (id, value);
    INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel'), (2, 'gemm');
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, nameId, correlationId);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES ${rows((start, id) => [start, start + 1e5, thread, 1, id])};
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, deviceId, streamId, demangledName, correlationId);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL
      VALUES ${rows((start, id) => [start + 2e5, start + 2e5 + length, process, 0, 7, 2, id])};`;
  execFileSync("python3", [
    "-c",
    "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])",
    file,
    script,
  ]);
  return file;
}

export const PROGRAM = ["global_load_dword v1, v0, s[0:1]", "s_waitcnt vmcnt(0)", "v_mul_f32 v2, v1, v1", "s_endpgm"];

/** Waves as rocprofv3 decodes them, each of which waits `stall` cycles for a load. `unused` lines come first. */
export function writeThreadTrace(folder, stall, waveCount = 2, program = PROGRAM, unused = 0) {
  const write = (name, contents) => writeFileSync(join(folder, name), JSON.stringify(contents));
  mkdirSync(folder, { recursive: true });
  const waves = [...Array(waveCount).keys()].map((slot) => {
    const [name, begin, stalls] = [`se0_sm0_sl${slot}_wv0.json`, 1000 + 10 * slot, [0, stall, 0, 0]];
    let end = begin;
    const instructions = stalls.map((stall, at) => [
      (end += stall + 4) - stall - 4,
      6,
      stall,
      stall + 4,
      unused + at + 1,
    ]);
    const timeline = stalls.flatMap((stall) => [
      [3, stall],
      [2, 4],
    ]);
    write(name, { wave: { begin, end, cu: 1, instructions, timeline, waitcnt: [[unused + 2, [[unused + 1, 0]]]] } });
    return [[name, begin, end]];
  });
  const byNumber = (list) => Object.fromEntries(list.entries());
  const wave_filenames = { 0: { 0: byNumber(waves.map(byNumber)) } };
  write("filenames.json", { version: "3.0.0", gfxip: 9, counter_names: [], wave_filenames });
  const code = [...Array(unused).fill("s_nop 0"), ...program].map((text, at) => [
    text,
    0,
    at + 1,
    `/build/kernel.hip:${at + 1}`,
    1,
    4 * at + 4,
    0,
    0,
    0,
    0,
  ]);
  write("code.json", { code: [["; _Z4demov", 0, 0, "demo()", 1, 4, 0, 0, 0, 0], ...code] });
  write("snapshots.json", { "/": { build: { "kernel.hip": "source_0_kernel.hip" } } });
  writeFileSync(join(folder, "source_0_kernel.hip"), "x = load();\nwait(x);\ny = x * x;\n}\n");
  return folder;
}

/** Samples of the program counter: 5 issued at each instruction, and 80 stalled at the wait. */
export function writeSamples(folder) {
  const write = (name, contents) => writeFileSync(join(folder, name), JSON.stringify(contents));
  mkdirSync(folder);
  write("filenames.json", { version: "3.0.0", gfxip: 9, pc_sampling: true, thread_trace: false, wave_filenames: null });
  const header = "ISA _ LineNumber Source Codeobj Vaddr Hit Latency Stall Idle PC_Issued PC_Stalled Stall_Reasons";
  const row = (text, at) => [
    text,
    0,
    at + 1,
    "",
    1,
    4 * at + 4,
    0,
    0,
    0,
    0,
    5,
    at === 1 ? 80 : 0,
    [0, 0, 0, at === 1 ? 80 : 0],
  ];
  write("code.json", { version: "3.0.0", header: header.split(" "), code: PROGRAM.map(row) });
  return folder;
}

/** It is no regular expression for itself. */
export const BRACKETED_NAME = "loss(x[0] + 1)";

/**
 * Six steps of 1 ms, which begin 5 ms after the profiler. In each, `forward` and `backward` call `aten::mm`, and the
 * kernel of the second takes 400 us, for which the thread then waits. Step 4 has the longest second call. Thirty other
 * threads have one span each, of which the last is called `deep`. Times are in microseconds.
 */
export function writeTraining(file) {
  const span = (cat, name, ts, dur, rest) => ({ ph: "X", cat, name, pid: 9, tid: 9, ts, dur, ...rest });
  const matrices = (size) => ({
    "Input type": ["c10::BFloat16", "c10::BFloat16"],
    "Input Dims": [
      [size, size],
      [size, size],
    ],
  });
  const product = (ts, dur, correlation, size, kernel, length) => [
    span("cpu_op", "aten::mm", ts, dur, { args: matrices(size) }),
    span("cuda_runtime", "cudaLaunchKernel", ts + 5, 10, { args: { correlation } }),
    span("kernel", kernel, ts + 20, length, { pid: 0, tid: 7, args: { correlation, device: 0, stream: 7 } }),
  ];
  const allocation = (ts, number) => {
    const sizes = { Bytes: 1 << 20, "Total Allocated": (number + 1) << 20, "Total Reserved": 8 << 20 };
    const args = { ...sizes, Addr: 4096 + number, "Device Id": 0, "Device Type": 1 };
    return { ph: "i", s: "t", cat: "cpu_instant_event", name: "[memory]", pid: 9, tid: 9, ts, args };
  };
  const step = (_, number) => {
    const start = 5000 + 1000 * number;
    return [
      span("user_annotation", `ProfilerStep#${number}`, start, 1000),
      span("user_annotation", "forward", start + 10, 200),
      ...product(start + 20, 60, 2 * number + 1, 1024, "small_gemm", 50),
      allocation(start + 40, number),
      span("user_annotation", BRACKETED_NAME, start + 220, 50, { args: { batch: `batch-${100 + number}` } }),
      span("user_annotation", "backward", start + 300, 200),
      ...product(start + 310, number === 4 ? 150 : 100, 2 * number + 2, 4096, "large_gemm", 400),
      span("cuda_runtime", "cudaDeviceSynchronize", start + 510, 225, { args: { correlation: 100 + number } }),
    ];
  };
  const others = Array.from({ length: 30 }, (_, at) =>
    span("cpu_op", at === 29 ? "deep" : "helper", 7000, 300, { tid: 20 + at }),
  );
  const sleeper = [
    span("user_annotation", "watcher", 5000, 5000, { tid: 10 }),
    span("cuda_runtime", "cudaStreamSynchronize", 5001, 4998, { tid: 10, args: { correlation: 200 } }),
  ];
  const profiler = span("Trace", "PyTorch Profiler (0)", 0, 11000, { pid: "Spans", tid: "PyTorch Profiler" });
  const traceEvents = [profiler, ...Array.from({ length: 6 }, step).flat(), ...sleeper, ...others];
  const deviceProperties = [{ id: 0, name: "NVIDIA H100 80GB HBM3" }];
  writeFileSync(file, JSON.stringify({ schemaVersion: 1, deviceProperties, traceEvents }));
  return file;
}

/** Ranks that work for 100 us and then meet, but for the last, which works for 400 us. */
export function writeRanks(folder, count) {
  mkdirSync(folder);
  for (let rank = 0; rank < count; rank++) {
    const work = rank + 1 === count ? 400 : 100;
    const span = (cat, name, ts, dur) => ({ ph: "X", cat, name, pid: 100 + rank, tid: 100 + rank, ts, dur });
    const step = (_, number) => [
      span("cpu_op", "aten::relu", 500 * number, work),
      span("user_annotation", "gloo:all_reduce", 500 * number + work, 450 - work),
    ];
    const distributedInfo = { backend: "gloo", rank, world_size: count };
    const traceEvents = Array.from({ length: 5 }, step).flat();
    writeFileSync(join(folder, `rank${rank}.json`), JSON.stringify({ schemaVersion: 1, distributedInfo, traceEvents }));
  }
  return folder;
}
