// Device time by operator and class, with the roofline; and time by module and by source.

import { rooflineChart } from "../charts/roofline.js";
import { countColumn, faintColumn, nameCell, rateColumn, shareColumn, spanCell, timeColumn } from "../columns.js";
import { make } from "../dom.js";
import { counted, metric, percent } from "../format.js";
import { showSpan } from "../jumps.js";
import { page, viewOfParts } from "../parts.js";
import { noteLines } from "../prose.js";
import * as route from "../route.js";
import { table } from "../table.js";

/**
 * @import {Note, Run} from "../run.js"
 * @import {Column} from "../table.js"
 * @typedef {Record<"flops" | "bytes" | "flops_per_second" | "bytes_per_second" | "peak_share", number | null>} Amounts
 * @typedef {{shapes: string, longest: number | null}} More
 * @typedef {Amounts & {name: string, domain: string, class: string, count: number, gpu_ns: number, limit: string | null, kernels: string[], more: More}} Operator
 * @typedef {{name: string, count: number, gpu_ns: number, share: number, flops: number | null, operators: string[]}} WorkClass
 * @typedef {{flops_per_second: number | null, bytes_per_second: number | null}} Roof
 * @typedef {{gpu_ns: number, is_on_host: boolean, rows: Operator[], classes: WorkClass[], roofs: Roof[], notes: Note[], more: More[]}} Operators
 * @typedef {Record<"depth" | "count" | "inclusive_ns" | "exclusive_ns" | "gpu_ns" | "gpu_exclusive_ns" | "gpu_backward_ns", number> & {name: string, module: string}} Module
 * @typedef {Record<"count" | "exclusive_ns" | "waiting_ns" | "gpu_ns" | "samples", number> & {name: string}} Place
 */

const MOST_DOTS = 300;

/** @param {string} name */
const keyOf = (name) => ({ name, domain: "", kind: "" });

/** @param {Run} run @param {Operators} operators @param {Operator[]} rows */
function roofline(run, { roofs, gpu_ns: whole }, rows) {
  const known = rows.filter((row) => row.flops && row.bytes && row.flops_per_second).slice(0, MOST_DOTS);
  if (!known.length)
    return [make("p", "faint", "There is no roofline, since no operator has known FLOPs, bytes and time.")];
  const dots = known.map((row) => ({
    intensity: Number(row.flops) / Number(row.bytes),
    rate: Number(row.flops_per_second),
    weight: row.gpu_ns,
    group: row.class,
    title: `${run.titleOf(keyOf(row.name))} ${row.more.shapes}`,
    detail: [
      run.time(row.gpu_ns),
      `${metric(Number(row.flops_per_second))}FLOP/s`,
      row.peak_share && `${peakText(row)}`,
    ]
      .filter(Boolean)
      .join(" · "),
    onclick: row.more.longest === null ? undefined : () => showSpan(Number(row.more.longest)),
  }));
  const peaks = roofs.flatMap(({ flops_per_second: flops, bytes_per_second: bytes }) =>
    flops && bytes ? [{ flops, bytes }] : [],
  );
  const share = percent(known.reduce((sum, row) => sum + row.gpu_ns, 0) / whole);
  const roofText = peaks.length
    ? "Each roof is the peak for one type of arithmetic."
    : "The device's peaks are unknown; --peak-flops and --peak-bandwidth give them.";
  const text = `The area of a dot is its time. The dots have ${share} of all time; the FLOPs or bytes of the rest are unknown or zero. ${roofText}`;
  return [rooflineChart(dots, peaks), make("p", "faint", text)];
}

/** @param {Operator} row */
function peakText({ peak_share: share, limit }) {
  return share === null ? "" : `${Math.round(100 * share)}% of ${limit === "compute" ? "compute" : "bandwidth"}`;
}

/** @param {Run} run */
async function byOperator(run) {
  /** @type {Operators} */
  const operators = await run.json("operators");
  const { gpu_ns: whole, is_on_host: isOnHost } = operators;
  const rows = operators.rows.map((row, position) => ({ ...row, more: operators.more[position] }));
  /** @type {Column<Operator>[]} */
  const columns = [
    {
      title: "Name",
      look: "wide",
      value: (row) => row.name,
      spellings: (row) => [...run.spellingsOf({ ...keyOf(row.name), domain: row.more.shapes }), ...row.kernels],
      show: (row) => spanCell(run, { ...keyOf(row.name), domain: row.more.shapes || row.domain }, row.more.longest),
    },
    faintColumn("Class", (row) => row.class),
    timeColumn(run, isOnHost ? "Time" : "GPU", (row) => row.gpu_ns),
    shareColumn("Share", (row) => row.gpu_ns / whole, "Of all rows"),
    countColumn("Count", (row) => row.count),
    rateColumn("FLOP/s", (row) => row.flops_per_second),
    rateColumn("Bytes/s", (row) => row.bytes_per_second),
    { title: "Of peak", value: (row) => row.peak_share, show: peakText, hint: "Of the peak that limits it" },
  ];
  const caption = `${run.time(whole)} of ${isOnHost ? "compiled operations on the CPU" : "GPU work"} in ${counted(rows.length, "row")}. A name leads to its longest call.`;
  const listed = table({ id: "operators", columns, rows, unit: run.outline.unit, caption });
  return [page("operators", ...noteLines(operators.notes), ...roofline(run, operators, rows), listed)];
}

/** @param {Run} run */
async function byClass(run) {
  /** @type {Operators} */
  const { classes: rows, is_on_host: isOnHost } = await run.json("operators");
  /** @type {Column<WorkClass>[]} */
  const columns = [
    { title: "Class", look: "text", value: (row) => row.name },
    timeColumn(run, isOnHost ? "Time" : "GPU", (row) => row.gpu_ns),
    shareColumn("Share", (row) => row.share, "Of all rows"),
    countColumn("Kernels", (row) => row.count),
    rateColumn("FLOP/s", (row) => row.flops && row.gpu_ns && (1e9 * row.flops) / row.gpu_ns),
    { title: "Led by", look: "wide", value: (row) => row.operators.map((name) => run.titleOf(keyOf(name))).join(", ") },
  ];
  return [page("classes", table({ id: "classes", columns, rows, unit: run.outline.unit }))];
}

/** @param {Run} run */
async function byModule(run) {
  /** @type {{gpu_ns: number, rows: Module[]}} */
  const { gpu_ns: whole, rows } = await run.json("modules");
  const isTree = () => !route.get("modules.sort") && !route.get("modules.filter");
  /** @type {Column<Module>[]} */
  const columns = [
    {
      title: "Module",
      look: "wide",
      value: (row) => row.name,
      show: (row) =>
        isTree()
          ? make("span", { title: row.name, style: { paddingLeft: `${14 * row.depth}px` } }, row.module)
          : row.name,
    },
    timeColumn(run, "GPU", (row) => row.gpu_ns),
    shareColumn("Share", (row) => row.gpu_ns / whole, "Of all GPU work"),
    timeColumn(run, "Own GPU", (row) => row.gpu_exclusive_ns),
    timeColumn(run, "Backward", (row) => row.gpu_backward_ns),
    timeColumn(run, "Host", (row) => row.inclusive_ns),
    timeColumn(run, "Own host", (row) => row.exclusive_ns),
    countColumn("Count", (row) => row.count),
  ];
  return [page("modules", table({ id: "modules", columns, rows, unit: run.outline.unit, first: 300 }))];
}

/** @param {Run} run */
async function bySource(run) {
  /** @type {{rows: Place[], notes: Note[]}} */
  const { rows, notes } = await run.json("places");
  const whole = rows.reduce((sum, row) => sum + row.exclusive_ns, 0);
  /** @type {Column<Place>[]} */
  const columns = [
    { title: "Source", look: "wide", value: (row) => row.name, show: (row) => nameCell(run, keyOf(row.name)) },
    timeColumn(run, "Host", (row) => row.exclusive_ns),
    shareColumn("Share", (row) => (row.exclusive_ns || NaN) / whole, "Of the host's time in all rows"),
    timeColumn(run, "Waiting", (row) => row.waiting_ns),
    timeColumn(run, "GPU", (row) => row.gpu_ns),
    countColumn("Count", (row) => row.count),
    countColumn("Samples", (row) => row.samples),
  ];
  return [page("sources", ...noteLines(notes), table({ id: "sources", columns, rows, unit: run.outline.unit }))];
}

/** @param {Run} run */
export function operatorsView(run) {
  return viewOfParts("operators.by", [
    { key: "op", title: "Operators", isOffered: run.has("operators"), open: () => byOperator(run) },
    { key: "class", title: "Classes", isOffered: run.has("operators"), open: () => byClass(run) },
    { key: "module", title: "Modules and ranges", isOffered: run.has("modules"), open: () => byModule(run) },
    { key: "source", title: "Sources", isOffered: run.has("places"), open: () => bySource(run) },
  ]);
}
