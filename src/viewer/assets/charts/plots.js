// The plots of the timeline as charts of the whole run.

import { amount, bytes } from "../format.js";
import { showStretch } from "../jumps.js";
import { colourOfMeaning, colourOfSeries, css } from "../palette.js";
import { lineChart } from "./lines.js";

/** @import {Plot, Run} from "../run.js" */

/** @param {Plot} plot @param {number} value */
export function plotValue(plot, value) {
  return plot.group === "Memory" ? bytes(value) : amount(value) + (plot.group === "Utilization" ? "%" : "");
}

/** Opens the timeline at a fiftieth of the run. @param {Run} run @param {number} time */
export function showMoment(run, time) {
  const half = Math.ceil((run.outline.end - run.outline.start) / 100);
  showStretch({ from: time - half, to: time + half }, { mark: `${time},${time + 1}` });
}

/** `plots` are of one group. @param {Run} run @param {string} title @param {Plot[]} plots @param {number} [marked] */
export async function plotChart(run, title, plots, marked) {
  const isOfMemory = plots[0].group === "Memory";
  const seriesOf = async (/** @type {Plot} */ plot, /** @type {number} */ position) => ({
    name: plot.name,
    colour: plot.group === "Wave states" ? css(colourOfMeaning(plot.name)) : colourOfSeries(position),
    // What matters of a memory is the most that it held, however briefly.
    points: (await run.samples(plot)).map(
      (sample) => /** @type {[number, number]} */ ([sample.time, isOfMemory ? sample.peak : sample.value]),
    ),
  });
  return lineChart(title, {
    series: await Promise.all(plots.map(seriesOf)),
    x: { from: run.outline.start, to: run.outline.end, scale: "whole", format: (time, step) => run.time(time, step) },
    y: { scale: isOfMemory ? "bytes" : undefined, format: (value) => plotValue(plots[0], value) },
    isStepped: true,
    marked,
    onclick: (time) => showMoment(run, time),
  });
}
