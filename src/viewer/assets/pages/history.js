// Many runs in order, and the changes that `history` finds in them.

import { fitted } from "../charts/figure.js";
import { lineChart } from "../charts/lines.js";
import { kindColumn, nameColumn } from "../columns.js";
import { make } from "../dom.js";
import { change, intervalText, signedPercent } from "../format.js";
import { colourOfSeries } from "../palette.js";
import { page } from "../parts.js";
import { noteLines, prose } from "../prose.js";
import { table } from "../table.js";

/**
 * @import {Key, Note, Run} from "../run.js"
 * @typedef {{input: string, label: string | null, duration_ns: number, is_used: boolean}} Point
 * @typedef {Key & {shape: string, index: number, change: number | null, interval: {low: number, high: number} | null, delta_ns: number, times_ns: (number | null)[]}} Change
 * @typedef {{points: Point[], duration: Change[], rows: Change[], opening: import("../prose.js").Block[], notes: Note[]}} History
 */

const MOST_CHARTS = 8;
const LABEL_WIDTH = 130;

/** @param {Run} run */
export async function historyView(run) {
  /** @type {History} */
  const { points, duration, rows, opening, notes } = await run.json("history");
  const nameOf = (/** @type {number} */ index) => points[index]?.label ?? points[index]?.input ?? "";
  const sizeOf = (/** @type {Change} */ row) => signedPercent(row.change) || "new";
  /** @param {string} title @param {(number | null)[]} times @param {Change | undefined} found */
  const chart = (title, times, found) =>
    lineChart(found ? `${title}: ${found.shape} of ${sizeOf(found)} from ${nameOf(found.index)}` : title, {
      series: [
        {
          name: title,
          colour: colourOfSeries(0),
          points: times.flatMap((time, index) =>
            time === null ? [] : [/** @type {[number, number]} */ ([index, time])],
          ),
        },
      ],
      x: {
        from: -0.4,
        to: points.length - 0.6,
        scale: "whole",
        spacing: LABEL_WIDTH + 10,
        format: (index) => fitted(nameOf(index), LABEL_WIDTH),
      },
      y: { scale: "whole", format: (time, step) => run.time(time, step) },
      isStepped: false,
      marked: found && found.index - 0.5,
      nameOf,
    });
  /** @type {import("../table.js").Column<Change>[]} */
  const columns = [
    nameColumn(run),
    kindColumn,
    { title: "Shape", look: "text", value: (row) => row.shape },
    {
      title: "Since",
      look: "text",
      value: (row) => row.index + 1,
      show: (row) => nameOf(row.index),
      spellings: (row) => [nameOf(row.index)],
    },
    {
      title: "Change",
      value: (row) => row.change ?? Infinity,
      show: (row) => make("span", row.delta_ns > 0 ? "worse" : "better", sizeOf(row)),
    },
    {
      title: "Interval",
      value: (row) => row.interval?.low,
      show: (row) => make("span", "faint", intervalText(row.interval)),
    },
    { title: "Time", value: (row) => Math.abs(row.delta_ns), show: (row) => change(row.delta_ns, run.outline.unit) },
  ];
  const changes = [...rows, ...duration];
  const charts = [
    chart(
      "Duration",
      points.map((point) => (point.is_used ? point.duration_ns : null)),
      duration[0],
    ),
    ...rows.slice(0, MOST_CHARTS).map((row) => chart(run.titleOf(row), row.times_ns, row)),
  ];
  return [
    page(
      "history",
      prose(opening),
      changes.length > 0 && table({ id: "history", columns, rows: changes, unit: run.outline.unit, first: 12 }),
      make("div", "cards", ...charts.map((figure) => make("div", "card", figure))),
      ...noteLines(notes),
    ),
  ];
}
