// Two runs: the verdict with its table, their flame graph, and both timelines.

import { button, fill, make } from "./dom.js";
import { flameGraph } from "./flame.js";
import { amount, change, counted, signedPercent } from "./format.js";
import * as route from "./route.js";
import { kindColumn, nameColumn, timeColumn } from "./summary.js";
import { table } from "./table.js";
import { timelineView } from "./timeline/index.js";

/**
 * @import {Key, Run} from "./run.js"
 * @typedef {{count: number, exclusive_ns: number, line?: number} | null} Times
 * @typedef {{verdict: string, change: number | null, interval: {low: number | null, high: number} | null}} Judgement
 * @typedef {Key & Judgement & {status: string, runs: [Times, Times], delta_exclusive_ns: number}} Row
 * @typedef {{duration_ns: number, waves?: number, latency_per_wave_ns?: number}} Side
 * @typedef {{verdict: string, reason: string | null, duration: Judgement, runs: [Side, Side], rows: Row[]}} Diff
 */

/** @param {Run} run @param {Run} base */
async function diffTable(run, base) {
  /** @type {Diff} */
  const diff = await run.json("diff");
  const names = [nameColumn(run), nameColumn(base)];
  const interval = (/** @type {Row} */ { interval, status }) =>
    interval?.low == null || status === "removed"
      ? ""
      : `${signedPercent(interval.low)} to ${signedPercent(interval.high)}`;
  const calls = (/** @type {Row} */ row) => row.runs.map((times) => (times ? amount(times.count) : "–")).join(" → ");
  // A thread trace's rows are instructions, which the timeline has as operators.
  const keyOf = (/** @type {Row} */ row) =>
    row.kind === "wave" ? { ...row, kind: "op", domain: `line ${row.runs[1]?.line}` } : row;
  /** @type {import("./table.js").Column<Row>[]} */
  const columns = [
    {
      title: "Verdict",
      look: "text",
      value: (row) => (diff.reason ? "" : row.verdict),
      show: (row) => make("span", row.verdict, row.verdict),
    },
    { ...names[0], show: (row) => (row.runs[1] ? names[0].show?.(keyOf(row)) : base.titleOf(row)) },
    { title: "Status", look: "text", value: (row) => (row.status === "both" ? "" : row.status) },
    kindColumn,
    {
      title: "Change",
      value: (row) => Math.abs(row.delta_exclusive_ns),
      show: (row) => change(row.delta_exclusive_ns, run.outline.unit),
    },
    { title: "%", value: (row) => row.change ?? 0, show: (row) => signedPercent(row.change ?? NaN) },
    { title: "Interval", value: (row) => row.interval?.low ?? 0, show: (row) => make("span", "faint", interval(row)) },
    timeColumn(run, "Before", (row) => row.runs[0]?.exclusive_ns ?? 0),
    timeColumn(run, "After", (row) => row.runs[1]?.exclusive_ns ?? 0),
    { title: "Count", value: (row) => row.runs[1]?.count ?? 0, show: calls },
  ];
  const side = (/** @type {Side} */ { waves, latency_per_wave_ns: latency, duration_ns: duration }) =>
    waves === undefined ? run.time(duration) : `${run.time(latency ?? 0)} per wave, of ${counted(waves, "wave")}`;
  const sides = `${base.listing.name} (${side(diff.runs[0])}) → ${run.listing.name} (${side(diff.runs[1])})`;
  const basis = diff.reason ?? "Times are exclusive, and verdicts rest on single runs.";
  return [
    make(
      "div",
      "page",
      make("h2", "", "Verdict: ", make("span", diff.verdict, diff.verdict)),
      make("p", "", sides, make("span", "faint", ` · ${basis}`)),
      table(columns, diff.rows),
    ),
  ];
}

/** @param {Run} run @param {Run} base @param {() => boolean} isShown */
export async function compareView(run, base, isShown) {
  const chosen = () => (Object.hasOwn(parts, route.get("compare")) ? route.get("compare") : "table");
  /** @type {Record<string, [string, () => Promise<HTMLElement[]>]>} */
  const parts = {
    table: ["Table", () => diffTable(run, base)],
    flame: ["Flame graph", () => flameGraph(run, base)],
    timelines: ["Timelines", () => timelineView([base, run], "both.", () => isShown() && chosen() === "timelines")],
  };
  const body = make("main");
  const buttons = Object.entries(parts).map(([key, [title]]) => ({
    key,
    element: button(title, () => route.go({ compare: key })),
  }));
  /** @type {Map<string, Promise<HTMLElement[]>>} */
  const made = new Map();
  async function show() {
    if (!isShown()) return;
    const key = chosen();
    buttons.forEach((other) => (other.element.ariaPressed = String(other.key === key)));
    made.set(key, made.get(key) ?? parts[key][1]());
    const children = (await made.get(key)) ?? [];
    if (key === chosen() && children[0].parentNode !== body) fill(body, ...children);
  }
  route.onChange(show);
  await show();
  return [make("div", "toolbar", ...buttons.map((entry) => entry.element)), body];
}
