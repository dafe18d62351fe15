// Draws a counter, a utilization, a memory or a count of waves.

import { colourOfMeaning, css } from "../palette.js";

/**
 * @import {Sample} from "../reader.js"
 * @import {Plot} from "../run.js"
 * @import {Scene} from "./pane.js"
 */

/** For each pixel: the mean, and the peak, so that a short burst still shows. @param {Scene} scene @param {Sample[]} samples @param {number} end */
function columns({ window, width }, samples, end) {
  const count = Math.ceil(width);
  const [means, peaks] = [new Float64Array(count), new Float64Array(count)];
  const place = (/** @type {number} */ time) =>
    Math.max(0, Math.min(count, ((time - window.from) / (window.to - window.from)) * width));
  samples.forEach(({ time, value, peak }, position) => {
    const [from, to] = [place(time), place(samples[position + 1]?.time ?? Math.max(end, time))];
    if (to === 0) return;
    for (let x = Math.floor(from); x < count && (x < to || x === Math.floor(from)); x++) {
      means[x] += value * (Math.min(to, x + 1) - Math.max(from, x));
      if (Math.abs(peak) > Math.abs(peaks[x])) peaks[x] = peak;
    }
  });
  return { means, peaks };
}

/** @param {Scene} scene @param {Plot} plot @param {Sample[]} samples @param {{top: number, height: number, end: number}} place */
export function drawPlot(scene, plot, samples, { top, height, end }) {
  const { context, left } = scene;
  const { means, peaks } = columns(scene, samples, end);
  const yOf = (/** @type {number} */ value) =>
    top + 3 + (height - 5) * ((plot.max - value) / (plot.max - plot.min || 1));
  const meanings = { "Wave states": plot.name, Counters: "communication", Memory: "copy" };
  context.fillStyle = css(colourOfMeaning(new Map(Object.entries(meanings)).get(plot.group) ?? "work"));
  for (const values of [peaks, means]) {
    context.globalAlpha = values === peaks ? 0.3 : 1;
    for (let x = 0, next = 1; x < values.length; x = next++) {
      while (values[next] === values[x]) next++;
      if (values[x]) context.fillRect(left + x, yOf(values[x]), next - x, yOf(0) - yOf(values[x]));
    }
  }
}
