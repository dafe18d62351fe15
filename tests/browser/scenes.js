// The sites that have steps of their own and no tour. `inputs`, `flags` and `base` are as the commands take them.

import { join } from "node:path";
import * as figures from "./figures.js";
import { failingServer, singleFile } from "./hosts.js";
import * as places from "./places.js";
import * as timeline from "./timeline.js";
import { PROGRAM, writeKineto, writeRanks, writeSamples, writeThreadTrace, writeTraining } from "./traces.js";

export function ownScenes(scratch) {
  const at = (name) => join(scratch, name);
  const training = [writeTraining(at("training.json"))];
  const gemm = (name, length) => writeKineto(at(`${name}.json`), "gemm", length);
  const points = [200, 202, 199, 201, 300, 302, 299, 301].map((length, night) => gemm(`night${night}`, length));
  const otherOperands = PROGRAM.with(2, "v_mul_f32 v7, v1, v1");
  writeThreadTrace(at("dispatches/ui_output_agent_1_dispatch_2"), 100);
  writeThreadTrace(at("dispatches/ui_output_agent_1_dispatch_10"), 300);
  return [
    {
      name: "late-start",
      inputs: training,
      duration: "6.000 ms",
      steps: [
        figures.durationAgreesWithSummarize,
        figures.stepChartAgreesWithSummarize,
        figures.sharesAgreeWithSummarize,
        figures.csvIsThatOfSummarize,
        figures.rangeAgreesWithSummarize,
        figures.operatorsAgreeWithSummarize,
        figures.memoryAgreesWithSummarize,
      ],
    },
    {
      name: "one-step",
      inputs: training,
      flags: ["--within=ProfilerStep*:2"],
      duration: "1.000 ms",
      steps: [figures.durationAgreesWithSummarize],
    },
    { name: "timeline", inputs: training, steps: Object.values(timeline) },
    {
      name: "links",
      inputs: training,
      steps: [
        places.tableSurvivesReload,
        places.flameZoomSurvivesReload,
        places.timelineSurvivesReload,
        places.backUndoesJump,
        places.linkOfAnotherRunShowsAll,
      ],
    },
    { name: "lost-connection", inputs: training, host: failingServer, steps: [places.failedFetchIsRetried] },
    {
      name: "renames",
      inputs: [writeKineto(at("new-name.json"), "gemm_tile_of_5_rows", 400)],
      base: [writeKineto(at("old-name.json"), "gemm_tile_of_2_rows", 150)],
      net: "+2.500 ms",
      steps: [figures.verdictAgreesWithDiff, figures.renameShowsItsNet, places.matchOnlyInBaseIsReached],
    },
    {
      name: "repeats",
      inputs: [points[4]],
      base: points.slice(0, 4),
      steps: [figures.verdictAgreesWithDiff, figures.baseHasRepeats],
    },
    { name: "history", points, args: ["--history", ...points], steps: [figures.historyAgreesWithCommand] },
    {
      name: "unequal-waves",
      inputs: [writeThreadTrace(at("four-waves"), 100, 4, otherOperands)],
      base: [writeThreadTrace(at("two-waves"), 129, 2)],
      // A wave takes its stall and 16 cycles.
      change: "-20.0%",
      steps: [
        figures.flameComparesPerWave,
        figures.comparisonShowsOperands,
        figures.topStallAgreesWithSummarize,
        places.instructionsSortAndFilter,
        places.rangeCountsNoAccess,
      ],
    },
    {
      name: "long-listing",
      inputs: [writeThreadTrace(at("long-listing"), 100, 2, PROGRAM, 200)],
      steps: [places.sortingShowsFirstRows],
    },
    { name: "straggler", inputs: ["fixtures/pytorch/gloo"], steps: [places.rowLeadsToItsRank] },
    { name: "samples", inputs: [writeSamples(at("samples"))], steps: [figures.topStallAgreesWithSummarize] },
    { name: "dispatches", inputs: [at("dispatches")], host: singleFile, steps: [places.dispatchIsChosen] },
    {
      name: "many-ranks",
      inputs: [writeRanks(at("ranks"), 64)],
      rankCount: 64,
      firstBar: "Rank 0: transfer 250.0 µs · waiting 1.500 ms · came last 0 times",
      lastBar: "Rank 63: transfer 250.0 µs · waiting 0 ns · came last 5 times",
      steps: [figures.collectivesAgreeWithSummarize, places.collectiveLeadsToLastRank, places.foldedRanksShowTheirWork],
    },
    {
      name: "messages",
      inputs: ["fixtures/eztrace/late_sender"],
      rankCount: 4,
      steps: [figures.overviewOpensWithExplain, figures.collectivesAgreeWithSummarize, places.messageLeadsToItsPeer],
    },
    {
      name: "copies",
      inputs: ["fixtures/legion/two_nodes"],
      copyTime: "11.843",
      steps: [places.copyNamesItsEnds, timeline.everyShownNameIsFound],
    },
  ];
}

/** Recordings from real GPUs. */
export function corpusScenes(corpus) {
  const kineto = (name) => [join(corpus, "chrome/public/kineto", name)];
  const rocm = (name) => [join(corpus, "rocm/public", name)];
  return [
    {
      name: "corpus-late-start",
      inputs: kineto("ns_epoch"),
      duration: "495.0 ms",
      steps: [
        figures.durationAgreesWithSummarize,
        figures.overviewOpensWithExplain,
        figures.sharesAgreeWithSummarize,
        timeline.everyShownNameIsFound,
      ],
    },
    {
      name: "corpus-one-step",
      inputs: kineto("ns_epoch"),
      flags: ["--within=ProfilerStep*:2"],
      duration: "95.70 ms",
      steps: [figures.durationAgreesWithSummarize],
    },
    {
      name: "corpus-renames",
      inputs: kineto("diff_test"),
      base: kineto("diff_control"),
      net: "+23.95 ms",
      steps: [figures.verdictAgreesWithDiff, figures.renameShowsItsNet],
    },
    {
      name: "corpus-unequal-waves",
      inputs: rocm("att-gfx950-flash-attn/after.tar.gz"),
      base: rocm("att-gfx950-flash-attn/before.tar.gz"),
      change: "-17.8%",
      steps: [figures.flameComparesPerWave, figures.topStallAgreesWithSummarize],
    },
    {
      name: "corpus-samples",
      inputs: rocm("pc-sampling-ui/trace.tar.gz"),
      steps: [figures.topStallAgreesWithSummarize],
    },
    {
      name: "corpus-nsight-range",
      inputs: [join(corpus, "nsight/public/torch_nvtx.sqlite.gz")],
      steps: [figures.rangeAgreesWithSummarize, timeline.everyShownNameIsFound],
    },
  ];
}
