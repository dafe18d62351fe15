// How busy GPUs, tracks and ranks were.

import { barChart } from "../charts/bars.js";
import {
  bytesColumn,
  countColumn,
  faintColumn,
  kindColumn,
  nameCell,
  nameColumn,
  rankColumn,
  shareColumn,
  timeColumn,
} from "../columns.js";
import { make } from "../dom.js";
import { percent } from "../format.js";
import { showNameOnRank } from "../jumps.js";
import { colourOfMeaning, css } from "../palette.js";
import { noteLines, prose } from "../prose.js";
import { table } from "../table.js";

/**
 * @import {Key, Note, Run} from "../run.js"
 * @import {Column} from "../table.js"
 * @typedef {Record<"rank" | "busy_ns" | "idle_ns" | "compute_ns" | "communication_ns" | "copy_ns" | "copy_bytes", number>} DeviceTimes
 * @typedef {DeviceTimes & {name: string, model: string, overlap: number | null, busy_share: number | null, idle: Record<string, number>}} Device
 * @typedef {Record<"tracks" | "count" | "busy_ns" | "waiting_ns" | "utilization", number> & {rank: number | null, name: string, kind: string, peak_bytes: number | null}} Use
 * @typedef {{window_ns: number, rows: Use[], groups: Use[]}} Utilization
 * @typedef {Record<"rank" | "start_ns" | "end_ns" | "count" | "work_ns" | "collective_ns" | "gpu_busy_ns" | "waiting_ns" | "waited_for_ns", number> & {is_straggler: boolean}} Rank
 * @typedef {Key & Record<"min_ns" | "median_ns" | "max_ns" | "max_rank", number>} Spread
 */

/** @param {Use} row */
const workingShare = (row) => row.utilization * (row.busy_ns ? 1 - Math.min(1, row.waiting_ns / row.busy_ns) : 1);

/** @param {Run} run @param {boolean} isBrief @returns {Column<Device>[]} */
function deviceColumns(run, isBrief) {
  const busy = shareColumn(
    "Busy",
    (/** @type {Device} */ row) => row.busy_share ?? NaN,
    "Of the recording of its process",
  );
  /** @type {Column<Device>[]} */
  const times = [
    timeColumn(run, "Compute", (row) => row.compute_ns),
    timeColumn(run, "Communication", (row) => row.communication_ns),
    timeColumn(run, "Copies", (row) => row.copy_ns),
    bytesColumn("Copied", (row) => row.copy_bytes),
    timeColumn(run, "Idle", (row) => row.idle_ns),
  ];
  return [
    rankColumn(),
    { title: "GPU", look: "wide", value: (row) => [row.name, row.model].filter(Boolean).join(", ") },
    ...(isBrief ? [] : times),
    {
      ...timeColumn(run, "Host late", (row) => row.idle.host_late_ns),
      hint: "Idle because the next work was not launched yet",
    },
    {
      title: "Comm hidden",
      hint: "The share of communication during which it also computed",
      value: (row) => (row.communication_ns ? (row.overlap ?? 0) : null),
      show: (row) => percent(row.overlap ?? NaN),
    },
    { ...busy, value: (row) => row.busy_share ?? -1, show: (row) => percent(row.busy_share ?? NaN) || "unknown" },
  ];
}

/** @param {Run} run @param {string} title @param {boolean} isBrief @returns {Column<Use>[]} */
function useColumns(run, title, isBrief) {
  /** @type {Column<Use>[]} */
  const details = [
    faintColumn("Kind", (row) => row.kind),
    countColumn("Spans", (row) => row.count),
    bytesColumn("Peak", (row) => row.peak_bytes),
    timeColumn(run, "Busy", (row) => row.busy_ns),
    {
      title: "Use",
      value: (row) => row.utilization,
      show: (row) => percent(row.utilization),
      hint: "With its waiting",
    },
  ];
  return [
    { ...rankColumn(), value: (row) => (run.hasRanks ? row.rank : null) },
    { title, look: "wide", value: (row) => (row.tracks > 1 ? `${row.name} (${row.tracks})` : row.name) },
    ...(isBrief ? [] : details),
    { ...timeColumn(run, "Waiting", (row) => row.waiting_ns), hint: "For a device, another rank or another thread" },
    shareColumn(
      "Working",
      workingShare,
      "Of the run, without its waiting. For a memory, the mean share of its capacity",
    ),
  ];
}

/** For the overview. A task runtime's utilization is by class. @param {Run} run @param {Device[]} devices @param {number} first */
export async function busiestTables(run, devices, first) {
  /** @type {Utilization} */
  const { rows, groups } = await run.json("tracks");
  const isByClass = run.outline.plots.some((plot) => plot.group === "Utilization");
  const busiest = (isByClass ? groups.filter((row) => row.rank === null) : rows)
    .filter((row) => row.kind !== "memory")
    .sort((a, b) => workingShare(b) - workingShare(a));
  return [
    devices.length > 0 && table({ id: "gpus", columns: deviceColumns(run, true), rows: devices, first }),
    table({ id: "busiest", columns: useColumns(run, isByClass ? "Class" : "Track", true), rows: busiest, first }),
  ];
}

/** @param {Run} run @param {Device[]} rows */
export function deviceTable(run, rows) {
  return table({ id: "devices", columns: deviceColumns(run, false), rows, unit: run.outline.unit });
}

/** @param {Run} run */
export async function trackTables(run) {
  /** @type {Utilization} */
  const { rows, groups, window_ns: length } = await run.json("tracks");
  const { unit } = run.outline;
  const classes = groups.filter((row) => row.rank === null || run.hasRanks);
  const caption = `Shares are of ${run.time(length)}.`;
  return [
    table({ id: "classes", columns: useColumns(run, "Class", false), rows: classes, unit, caption, first: 12 }),
    table({ id: "tracks", columns: useColumns(run, "Track", false), rows, unit }),
  ];
}

/** @param {Run} run @param {Rank[]} ranks */
function waitingChart(run, ranks) {
  const bars = ranks.map((row) => ({
    name: String(row.rank),
    parts: [row.waiting_ns],
    title: `Rank ${row.rank}${row.is_straggler ? ", the straggler" : ""}`,
    detail: `waits ${run.time(row.waiting_ns)} · the others wait ${run.time(row.waited_for_ns)} for it`,
    standsOut: row.is_straggler,
  }));
  return barChart("How long each rank waits for others", {
    bars,
    legend: [{ name: "waiting", colour: css(colourOfMeaning("wait")) }],
    noun: ranks.some((row) => row.is_straggler) ? "Rank (▾ marks the straggler)" : "Rank",
    format: (time, step) => run.time(time, step),
  });
}

/** @param {Run} run */
export async function rankTables(run) {
  /** @type {{rows: Rank[], names: Spread[], gaps: Note[], more: import("../prose.js").Block[]}} */
  const { rows, names, gaps, more } = await run.json("ranks");
  const most = rows.reduce((largest, row) => Math.max(largest, row.work_ns), 0);
  /** @type {Column<Rank>[]} */
  const columns = [
    {
      title: "Rank",
      look: "wide",
      value: (row) => row.rank + 1,
      show: (row) => `${row.rank}${row.is_straggler ? " (straggler)" : ""}`,
      spellings: (row) => [String(row.rank)],
    },
    timeColumn(run, "Start", (row) => row.start_ns),
    timeColumn(run, "End", (row) => row.end_ns),
    countColumn("Spans", (row) => row.count),
    timeColumn(run, "Collectives", (row) => row.collective_ns),
    timeColumn(run, "Waits", (row) => row.waiting_ns),
    timeColumn(run, "Waited for", (row) => row.waited_for_ns),
    timeColumn(run, "GPU busy", (row) => row.gpu_busy_ns),
    { ...timeColumn(run, "Work", (row) => row.work_ns), share: (row) => row.work_ns / most },
  ];
  /** @type {Column<Spread>[]} */
  const spreadColumns = [
    { ...nameColumn(run), show: (row) => nameCell(run, row, (key) => showNameOnRank(run, key, row.max_rank)) },
    kindColumn,
    timeColumn(run, "Min", (row) => row.min_ns),
    timeColumn(run, "Median", (row) => row.median_ns),
    timeColumn(run, "Max", (row) => row.max_ns),
    { title: "On rank", value: (row) => row.max_rank + 1, show: (row) => String(row.max_rank) },
  ];
  const { unit } = run.outline;
  return [
    prose(more),
    ...noteLines(gaps),
    rows.some((row) => row.waiting_ns) && waitingChart(run, rows),
    table({ id: "ranks", columns, rows, unit, first: 32 }),
    names.length > 0 && make("h2", "", "Exclusive time that differs most between ranks"),
    names.length > 0 && table({ id: "spread", columns: spreadColumns, rows: names, unit, first: 12 }),
  ];
}
