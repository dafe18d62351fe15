// Constructs the runs of which the repository has no recording: those that need a GPU, and a hostile one.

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
