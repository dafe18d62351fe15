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

const PROGRAM = ["global_load_dword v1, v0, s[0:1]", "s_waitcnt vmcnt(0)", "v_mul_f32 v2, v1, v1", "s_endpgm"];

/** Two waves as rocprofv3 decodes them, each of which waits `stall` cycles for a load. */
export function writeThreadTrace(folder, stall) {
  const write = (name, contents) => writeFileSync(join(folder, name), JSON.stringify(contents));
  mkdirSync(folder);
  const waves = [0, 1].map((slot) => {
    const [name, begin, stalls] = [`se0_sm0_sl${slot}_wv0.json`, 1000 + 10 * slot, [0, stall, 0, 0]];
    let end = begin;
    const instructions = stalls.map((stall, at) => [(end += stall + 4) - stall - 4, 6, stall, stall + 4, at + 1]);
    const timeline = stalls.flatMap((stall) => [
      [3, stall],
      [2, 4],
    ]);
    write(name, { wave: { begin, end, cu: 1, instructions, timeline, waitcnt: [[2, [[1, 0]]]] } });
    return [[name, begin, end]];
  });
  const byNumber = (list) => Object.fromEntries(list.entries());
  const wave_filenames = { 0: { 0: byNumber(waves.map(byNumber)) } };
  write("filenames.json", { version: "3.0.0", gfxip: 9, counter_names: [], wave_filenames });
  const code = PROGRAM.map((text, at) => [text, 0, at + 1, `/build/kernel.hip:${at + 1}`, 1, 4 * at + 4, 0, 0, 0, 0]);
  write("code.json", { code: [["; _Z4demov", 0, 0, "demo()", 1, 4, 0, 0, 0, 0], ...code] });
  write("snapshots.json", { "/": { build: { "kernel.hip": "source_0_kernel.hip" } } });
  writeFileSync(join(folder, "source_0_kernel.hip"), "x = load();\nwait(x);\ny = x * x;\n}\n");
  return folder;
}
