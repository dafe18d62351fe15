// The runs that are checked. Of each, `search` finds several spans, and `differs` is a name that changed since `base`.
// `link` is a list in the panel of the first match, a name in that list, and the list that leads back from there.

import { join } from "node:path";
import * as extras from "./extras.js";
import { rangeAgreesWithSummarize } from "./figures.js";
import { HOSTILE_NAME, writeKineto, writeNsight, writeThreadTrace } from "./traces.js";

const waitedFor = (name) => ["Waited for", name, "What waited for it"];
const released = (name) => ["What waited for it", name, "Waited for"];

export function ownRuns(scratch) {
  return [
    {
      name: "kineto",
      inputs: [writeKineto(join(scratch, "after.json"), HOSTILE_NAME, 400)],
      base: writeKineto(join(scratch, "before.json"), HOSTILE_NAME, 200),
      search: "onerror",
      link: waitedFor(/cudaLaunchKernel/),
      differs: /onerror/,
      extras: [extras.hostileNameIsText, extras.clickSpanAndArrow, extras.flameLeadsToTimeline],
    },
    {
      name: "nsight",
      // The fixtures were recorded without a GPU, so they have no arrows.
      inputs: [writeNsight(join(scratch, "after.sqlite"), 600_000)],
      base: writeNsight(join(scratch, "before.sqlite"), 300_000),
      search: "gemm",
      link: waitedFor(/cudaLaunchKernel/),
      differs: /gemm/,
      extras: [extras.foldSurvivesReload, extras.helpListsKeys],
    },
    {
      name: "legion",
      inputs: ["fixtures/legion/pipe_slow.gz"],
      base: "fixtures/legion/pipe_base.gz",
      search: "solve",
      link: waitedFor(/load/),
      differs: /solve/,
      extras: [rangeAgreesWithSummarize, extras.summarySortsAndLeadsToTimeline],
    },
    {
      name: "thread-trace",
      inputs: [writeThreadTrace(join(scratch, "after"), 300)],
      base: writeThreadTrace(join(scratch, "before"), 100),
      search: "s_waitcnt",
      link: waitedFor(/global_load_dword/),
      differs: /s_waitcnt/,
      extras: [extras.waitLeadsToAccessAndSource, extras.plotsSwitchOff],
    },
    {
      name: "xplane",
      inputs: ["fixtures/jax/after.xplane.pb.gz"],
      base: "fixtures/jax/before.xplane.pb.gz",
      search: "ExecuteHelperOnSingleDevice",
      link: released(/ThunkExecutor/),
      differs: /sort/,
      extras: [],
    },
    {
      name: "otf2",
      inputs: ["fixtures/eztrace/teams"],
      base: "fixtures/eztrace/balanced",
      search: "OpenMP Parallel",
      link: waitedFor(/Working/),
      differs: /OpenMP Parallel/,
      extras: [],
    },
  ];
}

/** Recordings from real GPUs. */
export function corpusRuns(corpus) {
  return [
    {
      name: "corpus-kineto",
      inputs: [join(corpus, "chrome/public/kineto/diff_test")],
      base: join(corpus, "chrome/public/kineto/diff_control"),
      search: "cudaLaunchKernel",
      link: released(/kernel/i),
      differs: /cudaLaunchKernel/,
      extras: [rangeAgreesWithSummarize],
    },
    {
      name: "corpus-nsight",
      inputs: [join(corpus, "nsight/public/nccl_2gpu_after.sqlite.gz")],
      base: join(corpus, "nsight/public/nccl_2gpu_before.sqlite.gz"),
      search: "cudaLaunchKernel",
      link: released(/kernel/i),
      differs: /nccl/,
      extras: [],
    },
    {
      name: "corpus-perfetto",
      inputs: [join(corpus, "perfetto/public/rocprofv3_hip_hsa.pftrace")],
      base: join(corpus, "perfetto/public/rocprofv3_hip_only.pftrace"),
      search: "hipMemcpy",
      link: released(/MEMORY_COPY/),
      differs: /hipMemcpy/,
      extras: [],
    },
    {
      name: "corpus-thread-trace",
      inputs: [join(corpus, "rocm/public/att-gfx942-gemm-swizzle/after.tar.gz")],
      base: join(corpus, "rocm/public/att-gfx942-gemm-swizzle/before.tar.gz"),
      search: "s_waitcnt",
      link: waitedFor(/load/),
      differs: /s_waitcnt/,
      extras: [],
    },
  ];
}
