// The tables of `summarize`: by name, step, rank, track, device and counter.

import { plotChart } from "../charts/plots.js";
import { byKind, bytesColumn, countColumn, faintColumn, rankColumn, timeColumn } from "../columns.js";
import { link, make } from "../dom.js";
import { amount, count, counted } from "../format.js";
import { showStretch } from "../jumps.js";
import { page, viewOfParts } from "../parts.js";
import { noteLines } from "../prose.js";
import { table } from "../table.js";
import { kernelSummaryParts } from "./costs.js";
import { stepChart } from "./diagnosis.js";
import { deviceTable, rankTables, trackTables } from "./utilization.js";

/**
 * @import {Child} from "../dom.js"
 * @import {Note, Plot, Run} from "../run.js"
 * @import {Column} from "../table.js"
 * @typedef {import("../columns.js").Totals & Record<"median_ns" | "p95_ns" | "max_ns" | "gpu_ns" | "waiting_ns" | "bytes", number>} Row
 * @typedef {Record<"rank" | "count" | "min" | "mean" | "peak", number> & Record<"group" | "name" | "id" | "series", string>} Counter
 * @typedef {Record<"rank" | "index" | "end_ns" | "duration_ns" | "period_ns" | "kernel_count", number>} StepTimes
 * @typedef {Record<"gpu_busy_ns" | "exposed_communication_ns" | "host_gap_ns" | "batch_size" | "tokens", number | null>} StepDetails
 * @typedef {StepTimes & StepDetails & {is_outlier: boolean, bound: string, phase: string | null}} Step
 * @typedef {{name: string, count: number, median_period_ns: number, outlier_count: number, rows: Step[]}} Steps
 *
 * @typedef {object} Summary
 * @property {number} duration_ns the last end
 * @property {number} start_ns
 * @property {number} process_count
 * @property {import("./utilization.js").Device[]} devices
 * @property {Steps | null} steps
 * @property {Counter[]} counters
 * @property {Row[]} rows
 * @property {Note[]} more
 */

const MOST_CHARTS = 12;

/** @param {Run} run @param {Summary} summary */
function nameTable(run, { rows, more: notes }) {
  const { columns, sections } = byKind(run, rows);
  /** @type {Column<Row>[]} */
  const more = [
    timeColumn(run, "Median", (row) => row.median_ns),
    timeColumn(run, "P95", (row) => row.p95_ns),
    timeColumn(run, "Max", (row) => row.max_ns),
    timeColumn(run, "Waiting", (row) => row.waiting_ns),
    { ...timeColumn(run, "GPU", (row) => row.gpu_ns), hint: "The device work that it launched" },
    bytesColumn("Bytes", (row) => row.bytes),
  ];
  const caption = "A share is of the exclusive time of its section. A name leads to its spans.";
  const first = sections.length > 1 ? 15 : 100;
  return [
    ...noteLines(notes),
    table({ id: "summary", columns: [...columns, ...more], rows, sections, first, unit: run.outline.unit, caption }),
  ];
}

/** @param {Run} run */
async function stepTable(run) {
  /** @type {Steps} */
  const { name, rows, count: all, median_period_ns: median } = await run.json("periods");
  const show = (/** @type {Step} */ step) =>
    showStretch({ from: step.end_ns - step.period_ns, to: step.end_ns }, { path: "on" });
  /** @type {Column<Step>[]} */
  const columns = [
    rankColumn(),
    {
      title: "Step",
      look: "wide",
      value: (step) => step.index + 1,
      spellings: (step) => [`Step ${step.index}${step.is_outlier ? " outlier" : ""}`],
      show: (step) =>
        make(
          "span",
          "",
          link(`Step ${step.index}`, () => show(step)),
          step.is_outlier && make("span", "worse", " outlier"),
        ),
    },
    faintColumn("Phase", (step) => step.phase ?? ""),
    { title: "Bound", look: "text", value: (step) => step.bound },
    timeColumn(run, "Period", (step) => step.period_ns),
    timeColumn(run, "Span", (step) => step.duration_ns),
    timeColumn(run, "GPU busy", (step) => step.gpu_busy_ns),
    timeColumn(run, "Exposed comm", (step) => step.exposed_communication_ns),
    timeColumn(run, "Host gap", (step) => step.host_gap_ns),
    countColumn("Kernels", (step) => step.kernel_count),
    countColumn("Batch", (step) => step.batch_size),
    countColumn("Tokens", (step) => step.tokens),
  ];
  const listed = rows.length < all ? " Only outliers are listed." : "";
  const caption = `${counted(all, "step")} of ${name}, with a median period of ${run.time(median)}.${listed}`;
  return [await stepChart(run), table({ id: "steps", columns, rows, unit: run.outline.unit, caption })];
}

/** One for each counter, and one for each other group of a rank. @param {Run} run */
export async function plotCharts(run) {
  const titleOf = (/** @type {Plot} */ plot) =>
    (run.hasRanks ? `Rank ${plot.rank} · ` : "") + (plot.group === "Counters" ? plot.name : plot.group);
  const groups = [
    ...Map.groupBy(
      run.outline.plots.filter((plot) => plot.group !== "Memory"),
      titleOf,
    ),
  ];
  const place = make("div");
  let shown = 0;
  const more = link(`Show more of ${count(groups.length)} plots`, showMore, "");
  async function showMore() {
    const next = groups.slice(shown, (shown += MOST_CHARTS));
    more.hidden = shown >= groups.length;
    place.append(...(await Promise.all(next.map(([title, plots]) => plotChart(run, title, plots)))));
  }
  await showMore();
  return [place, more];
}

/** @param {Run} run @param {Counter[]} rows */
async function counterTable(run, rows) {
  /** @param {string} title @param {"min" | "mean" | "peak"} key @returns {Column<Counter>} */
  const figure = (title, key) => ({ title, value: (row) => row[key], show: (row) => amount(row[key]) });
  /** @type {Column<Counter>[]} */
  const columns = [
    rankColumn(),
    {
      title: "Counter",
      look: "wide",
      value: (row) => [...new Set([row.name, row.id, row.series])].filter(Boolean).join(" "),
    },
    faintColumn("Of", (row) => row.group),
    countColumn("Samples", (row) => row.count),
    figure("Min", "min"),
    figure("Mean", "mean"),
    figure("Peak", "peak"),
  ];
  return [
    rows.length > 0 && table({ id: "counters", columns, rows, unit: run.outline.unit, first: 12 }),
    ...(await plotCharts(run)),
  ];
}

/** @param {Run} run */
export async function summaryView(run) {
  if (run.outline.isThreadTrace) return viewOfParts("summary.by", await kernelSummaryParts(run));
  /** @type {Summary} */
  const summary = await run.json("summary");
  /** @param {string} key @param {string} title @param {boolean} isOffered @param {() => Child[] | Promise<Child[]>} make */
  const part = (key, title, isOffered, make) => ({
    key,
    title,
    isOffered,
    open: async () => [page(key === "name" ? "summary" : key, ...(await make()))],
  });
  const hasPlots = run.outline.plots.some((plot) => plot.group !== "Memory");
  return viewOfParts("summary.by", [
    part("name", "Names", true, () => nameTable(run, summary)),
    part("step", "Steps", run.has("periods"), () => stepTable(run)),
    part("rank", "Ranks", run.has("ranks"), () => rankTables(run)),
    part("device", "GPUs", summary.devices.length > 0, () => [deviceTable(run, summary.devices)]),
    part("track", "Tracks", run.has("tracks"), () => trackTables(run)),
    part("counter", "Plots", hasPlots, () => counterTable(run, summary.counters)),
  ]);
}
