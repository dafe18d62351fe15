// Bars that are each split into parts.

import { axes } from "./axes.js";
import { LETTER, figure, label, shape, withTooltip } from "./figure.js";

/**
 * @typedef {object} Bar
 * @property {string} name stands below it
 * @property {number[]} parts one for each entry of the legend
 * @property {string} title
 * @property {string} detail
 * @property {boolean} [standsOut]
 * @property {() => unknown} [onclick]
 */

const [HEIGHT, WIDEST] = [260, 64];

/** @param {string} title @param {{bars: Bar[], legend: import("./axes.js").Entry[], noun: string, format: (value: number, step: number) => string}} chart */
export function barChart(title, { bars, legend, noun, format }) {
  const sum = (/** @type {Bar} */ bar) => bar.parts.reduce((total, part) => total + part, 0);
  const highest = bars.reduce((most, bar) => Math.max(most, sum(bar)), 0);
  const spacing = 14 + LETTER * bars.reduce((most, bar) => Math.max(most, bar.name.length), 0);
  return figure(title, HEIGHT, (width) => {
    const { elements, xOf, yOf, top, bottom } = axes(width, HEIGHT, {
      x: {
        from: -0.5,
        to: bars.length - 0.5,
        scale: "whole",
        spacing,
        title: noun,
        format: (at) => bars[at]?.name ?? "",
      },
      y: { from: 0, to: 1.08 * highest, scale: "whole", format },
      legend,
    });
    const slot = xOf(1) - xOf(0);
    const thickness = Math.min(WIDEST, slot > 4 ? 0.8 * slot : slot);
    const drawn = bars.map((bar, position) => {
      let level = 0;
      const parts = bar.parts.map((part, entry) => {
        const [low, high] = [yOf(level), yOf((level += part))];
        const place = { x: xOf(position) - thickness / 2, y: high, width: thickness, height: Math.max(0, low - high) };
        return shape("rect", { ...place, fill: legend[entry].colour });
      });
      const reach = shape("rect", { x: xOf(position - 0.5), y: top, width: slot, height: bottom - top, opacity: 0 });
      const marks = bar.standsOut ? [label("▾", xOf(position), yOf(level) - 7, { "text-anchor": "middle" })] : [];
      return withTooltip(shape("g", {}, [reach, ...parts, ...marks]), bar);
    });
    return [...elements, ...drawn];
  });
}
