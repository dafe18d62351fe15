// Time by name.

import { fill, link, make, patternInput } from "./dom.js";
import { bytes, count, percent } from "./format.js";
import { showInTimeline } from "./route.js";
import { table } from "./table.js";

/**
 * @import {Key, Run} from "./run.js"
 * @import {Column} from "./table.js"
 * @typedef {Key & {count: number, inclusive_ns: number, exclusive_ns: number}} Totals
 * @typedef {Totals & Record<"median_ns" | "p95_ns" | "max_ns" | "gpu_ns" | "waiting_ns" | "bytes", number> & {is_waiting: boolean}} Row
 */

/** @param {Run} run @returns {Column<Key>} */
export function nameColumn(run) {
  const domain = (/** @type {Key} */ row) =>
    row.kind !== "range" && row.domain !== row.name && row.domain && make("span", "faint", row.domain);
  // The path also has rows for gaps, such as (queue), which are not on the timeline.
  const known = new Set(run.outline.names.map((name) => name.name));
  return {
    title: "Name",
    look: "wide",
    value: (row) => run.titleOf(row),
    show: (row) =>
      !known.has(row.name)
        ? row.name
        : make(
            "span",
            "name",
            link(run.titleOf(row), () => showInTimeline(row), row.name),
            domain(row),
          ),
  };
}

/** @type {Column<Key>} */
export const kindColumn = {
  title: "Kind",
  look: "text",
  value: (row) => row.kind,
  show: (row) => make("span", "faint", row.kind === "none" ? "" : row.kind),
};

/** @template T @param {Run} run @param {string} title @param {(row: T) => number} value @returns {Column<T>} */
export function timeColumn(run, title, value) {
  return { title, value, show: (row) => (value(row) ? run.time(value(row)) : "") };
}

/** Shares are of `rows`. @param {Run} run @param {Totals[]} rows @returns {Column<Totals>[]} */
export function totalColumns(run, rows) {
  const whole = rows.reduce((sum, row) => sum + row.exclusive_ns, 0);
  const share = (/** @type {Totals} */ row) => row.exclusive_ns / whole;
  return [
    nameColumn(run),
    kindColumn,
    timeColumn(run, "Exclusive", (row) => row.exclusive_ns),
    { title: "Share", value: share, show: (row) => percent(share(row)), share },
    timeColumn(run, "Inclusive", (row) => row.inclusive_ns),
    { title: "Count", value: (row) => row.count, show: (row) => count(row.count) },
  ];
}

/** @param {Run} run */
export async function summaryView(run) {
  /** @type {Row[]} */
  const all = (await run.json("summary")).rows;
  /** @type {RegExp | null} */
  let pattern = null;
  const page = make("div", "page");
  const options = [...new Set(all.map((row) => row.kind))].map((kind) => make("option", { value: kind }, kind));
  const kinds = make(
    "select",
    { ariaLabel: "Kind", onchange: () => render() },
    make("option", { value: "" }, "All kinds"),
    ...options,
  );
  function render() {
    const rows = all.filter(
      (row) => (!kinds.value || row.kind === kinds.value) && (!pattern || pattern.test(row.name)),
    );
    /** @type {Column<Row>[]} */
    const more = [
      timeColumn(run, "Median", (row) => row.median_ns),
      timeColumn(run, "P95", (row) => row.p95_ns),
      timeColumn(run, "Max", (row) => row.max_ns),
      timeColumn(run, "Waiting", (row) => row.waiting_ns),
      timeColumn(run, "GPU", (row) => row.gpu_ns),
      { title: "Bytes", value: (row) => row.bytes, show: (row) => (row.bytes ? bytes(row.bytes) : "") },
    ];
    fill(page, table([...totalColumns(run, rows), ...more], rows));
  }
  render();
  const filter = patternInput("Filter by regular expression", (found) => ((pattern = found), render()));
  return [
    make("div", "toolbar", filter, kinds, make("span", "faint", "A name leads to its spans on the timeline.")),
    page,
  ];
}
