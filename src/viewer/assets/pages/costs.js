// The tables of a thread trace. An access counts only as the latency of the wait that it holds up.

import { countColumn, faintColumn, shareColumn } from "../columns.js";
import { link } from "../dom.js";
import { amount, count, percent } from "../format.js";
import { page } from "../parts.js";
import { go } from "../route.js";
import { table } from "../table.js";

/**
 * @import {Run} from "../run.js"
 * @import {Column} from "../table.js"
 * @typedef {Record<"hits" | "latency_cycles" | "stall_cycles" | "idle_cycles" | "issued_samples" | "stalled_samples", number>} Cost
 * @typedef {Cost & {line: number, instruction: string, source: string, class: string}} Instruction
 * @typedef {Cost & {source: string, text: string}} SourceLine
 * @typedef {Cost & Record<"engine" | "simd" | "slot" | "start_cycles" | "duration_cycles", number> & {cu: number | null, is_missing: boolean}} Wave
 * @typedef {{line: number, instruction: string, stall_cycles: number, most_in_flight: number, accesses: {line: number}[]}} Wait
 * @typedef {{first_line: number, iterations: number, entries: number, last_line: number}} Loop
 * @typedef {{engine: string, mean_waves: number, peak_waves: number}} Occupancy
 *
 * @typedef {object} Overview
 * @property {string} kernel
 * @property {boolean} is_sampled
 * @property {number} waves
 * @property {number} compute_units
 * @property {number} duration_cycles
 * @property {Cost} totals
 * @property {Record<string, Cost>} classes
 * @property {Record<string, number>} state_cycles
 * @property {Record<string, number>} stall_reasons
 * @property {Occupancy[]} occupancy
 * @property {Wait[]} waits
 * @property {Loop[]} loops
 *
 * @typedef {{overview: Overview, instructions: Instruction[], sources: SourceLine[], waves: Wave[]}} Profile
 */

/** Cycles or samples, whichever the trace has. @param {Cost} cost */
export const heat = (cost) => cost.latency_cycles + cost.issued_samples + cost.stalled_samples;

/** @param {Cost} cost */
export const stall = (cost) => cost.stall_cycles + cost.stalled_samples;

/** As the timeline has it. @param {{instruction: string, line: number}} row */
export const keyOfInstruction = (row) => ({ name: row.instruction, domain: `line ${row.line}`, kind: "op" });

/** @param {number} line */
export const showLine = (line) =>
  go({ view: "instructions", line: String(line), "listing.y": "", "listing.filter": "" });

/** @param {Overview} overview */
export function meanOccupancy({ occupancy, compute_units: units }) {
  const waves = occupancy.reduce((sum, engine) => sum + engine.mean_waves, 0);
  if (!occupancy.length) return "";
  return units > occupancy.length ? `${(waves / units).toFixed(1)} waves per CU` : `${waves.toFixed(1)} waves`;
}

/** @param {Profile} profile */
export function kernelFigures({ overview }) {
  const { is_sampled: isSampled, totals, waves } = overview;
  const stalled = [isSampled ? "Stalled" : "Stalled, of latency", percent(stall(totals) / heat(totals))];
  if (isSampled) return [["Samples", count(heat(totals))], stalled];
  return [
    ["Duration", `${count(overview.duration_cycles)} cyc`],
    ["Waves", count(waves)],
    ["Latency per wave", waves ? `${count(totals.latency_cycles / waves)} cyc` : ""],
    stalled,
    ["Mean occupancy", meanOccupancy(overview)],
  ];
}

/** @param {Overview} overview @returns {Column<Cost>[]} */
export function costColumns({ is_sampled: isSampled, totals }) {
  return [
    countColumn(isSampled ? "Samples" : "Latency", heat),
    shareColumn(
      "Share",
      (row) => (heat(row) || NaN) / heat(totals),
      isSampled ? "Of all samples" : "Of the latency of all waves",
    ),
    countColumn(isSampled ? "Stalled" : "Stall", stall),
    countColumn("Hits", (row) => row.hits),
  ];
}

/** @param {(line: number) => unknown} follow @returns {Column<{line: number, instruction: string}>[]} */
function instructionColumns(follow) {
  return [
    {
      title: "Instruction",
      look: "wide",
      value: (row) => row.instruction,
      show: (row) => link(row.instruction, () => follow(row.line)),
    },
    { title: "Line", value: (row) => row.line },
  ];
}

/** @param {Profile} profile @param {number} first */
export function hottestTable({ overview, instructions }, first) {
  /** @type {Column<Instruction>[]} */
  const columns = [...instructionColumns(showLine), ...costColumns(overview)];
  return table({ id: "hottest", columns, rows: instructions.filter(heat), first });
}

/** @param {Profile} profile @param {(line: number) => unknown} follow */
export function stallTable({ overview, instructions }, follow) {
  /** @type {Column<Instruction>[]} */
  const columns = [
    ...instructionColumns(follow),
    countColumn(overview.is_sampled ? "Stalled" : "Stall", stall),
    shareColumn("Share", (row) => stall(row) / stall(overview.totals), "Of all stalls"),
  ];
  const rows = instructions.filter(stall).sort((a, b) => stall(b) - stall(a));
  return table({ id: "stalls", columns, rows, unit: "cycles", first: 30, caption: "A share is of all stalls." });
}

/** @param {Profile} profile @param {"cycles"} [unit] gives it a filter and a download */
export function classTable({ overview }, unit) {
  const rows = Object.entries(overview.classes).map(([name, cost]) => ({ class: name, ...cost }));
  /** @type {Column<Cost & {class: string}>[]} */
  const columns = [{ title: "Class", look: "wide", value: (row) => row.class }, ...costColumns(overview)];
  return table({ id: "classes", columns, rows: rows.filter(heat).sort((a, b) => heat(b) - heat(a)), unit });
}

/** The states of the waves, or why samples stalled. Null if there are none. @param {Profile} profile */
export function stateTable({ overview }) {
  const all = Object.entries(overview.is_sampled ? overview.stall_reasons : overview.state_cycles);
  const rows = all.filter(([, value]) => value).sort((a, b) => b[1] - a[1]);
  const whole = rows.reduce((sum, [, value]) => sum + value, 0);
  /** @type {Column<[string, number]>[]} */
  const columns = [
    { title: overview.is_sampled ? "Reason" : "State", look: "wide", value: ([name]) => name },
    countColumn(overview.is_sampled ? "Samples" : "Cycles", ([, value]) => value),
    shareColumn("Share", ([, value]) => value / whole, "Of all in this table"),
  ];
  return whole ? table({ id: "states", columns, rows }) : null;
}

/** @param {Overview} overview */
export function occupancyTable({ occupancy: rows }) {
  /** @type {Column<Occupancy>[]} */
  const columns = [
    { title: "Engine", look: "wide", value: (row) => row.engine },
    { title: "Mean waves", value: (row) => row.mean_waves, show: (row) => amount(row.mean_waves) },
    countColumn("Peak waves", (row) => row.peak_waves),
  ];
  return rows.length ? table({ id: "occupancy", columns, rows }) : null;
}

/** @param {Run} run @returns {Promise<import("../parts.js").Part[]>} */
export async function kernelSummaryParts(run) {
  /** @type {Profile} */
  const profile = await run.json("kernel");
  const { overview, instructions, sources, waves } = profile;
  const unit = "cycles";
  const costs = [...costColumns(overview), countColumn("Idle", (/** @type {Cost} */ row) => row.idle_cycles)];
  const briefly = (/** @type {string} */ source) => source.split(" -> ")[0].split("/").at(-1) ?? "";
  /** @type {Column<Instruction>[]} */
  const byInstruction = [
    ...instructionColumns(showLine),
    faintColumn("Class", (row) => row.class),
    faintColumn("Source", (row) => briefly(row.source)),
    ...costs,
  ];
  /** @type {Column<SourceLine>[]} */
  const bySource = [
    { title: "Source", look: "text", value: (row) => briefly(row.source) || "(no source)" },
    { title: "Text", look: "wide", value: (row) => row.text.trim() },
    ...costs,
  ];
  /** @type {Column<Wave>[]} */
  const byWave = [
    {
      title: "Wave",
      look: "wide",
      value: (row) =>
        `SE ${row.engine}${row.cu === null ? "" : `, CU ${row.cu}`}, SIMD ${row.simd}, slot ${row.slot}${row.is_missing ? " (missing)" : ""}`,
    },
    countColumn("Start", (row) => row.start_cycles),
    countColumn("Duration", (row) => row.duration_cycles),
    countColumn("Hits", (row) => row.hits),
    countColumn("Latency", (row) => row.latency_cycles),
    countColumn("Stall", (row) => row.stall_cycles),
    countColumn("Idle", (row) => row.idle_cycles),
  ];
  const caption = overview.is_sampled ? "Samples of the program counter." : "Cycles are added up over the waves.";
  /** @param {string} key @param {string} title @param {boolean} isOffered @param {() => HTMLElement} make */
  const part = (key, title, isOffered, make) => ({ key, title, isOffered, open: async () => [page(key, make())] });
  return [
    part("instruction", "Instructions", true, () =>
      table({ id: "summary", columns: byInstruction, rows: instructions.filter(heat), unit, caption }),
    ),
    part("class", "Classes", true, () => classTable(profile, unit)),
    part(
      "source",
      "Source lines",
      sources.some((row) => row.source),
      () => table({ id: "sources", columns: bySource, rows: sources, unit, caption }),
    ),
    part("wave", "Waves", waves.length > 0, () => table({ id: "waves", columns: byWave, rows: waves, unit })),
  ];
}
