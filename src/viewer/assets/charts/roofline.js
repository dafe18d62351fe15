// Operators by their arithmetic for each byte and for each second, below the device's peaks.

import { amount, metric } from "../format.js";
import { colourOfSeries } from "../palette.js";
import { themeColours } from "../theme.js";
import { axes } from "./axes.js";
import { figure, label, shape, withTooltip } from "./figure.js";

/**
 * @typedef {{intensity: number, rate: number, weight: number, group: string, title: string, detail: string, onclick?: () => unknown}} Dot
 * @typedef {{flops: number, bytes: number}} Roof each a second
 */

const HEIGHT = 380;
const [SMALLEST, LARGEST] = [3, 16];

/** Whole powers of ten around some values. @param {number[]} values */
function decades(values) {
  const powers = values.map(Math.log10);
  return { from: 10 ** Math.floor(Math.min(...powers) - 0.1), to: 10 ** Math.ceil(Math.max(...powers) + 0.15) };
}

/** @param {Dot[]} dots the heaviest first @param {Roof[]} roofs */
export function rooflineChart(dots, roofs) {
  const groups = [...new Set(dots.map((dot) => dot.group))];
  const legend = groups.map((name, position) => ({ name, colour: colourOfSeries(position) }));
  const x = decades([...dots.map((dot) => dot.intensity), ...roofs.map((roof) => (2 * roof.flops) / roof.bytes)]);
  const y = decades([...dots.map((dot) => dot.rate), ...roofs.map((roof) => roof.flops)]);
  return figure("Roofline", HEIGHT, (width) => {
    const { faint, back } = themeColours();
    const { elements, xOf, yOf, right } = axes(width, HEIGHT, {
      x: { ...x, scale: "log", title: "FLOPs for each byte", format: amount },
      y: { ...y, scale: "log", title: "FLOP/s", spacing: 24, format: metric },
      legend,
    });
    for (const { flops, bytes } of roofs) {
      const ridge = Math.max(x.from, flops / bytes);
      const foot = Math.min(ridge, Math.max(x.from, y.from / bytes));
      const d = `M${xOf(foot)} ${yOf(Math.min(flops, foot * bytes))}L${xOf(ridge)} ${yOf(flops)}H${right}`;
      elements.push(shape("path", { d, fill: "none", stroke: faint, "stroke-width": 1.5 }));
      const text = `${metric(flops)}FLOP/s, ${metric(bytes)}B/s`;
      elements.push(
        label(text, xOf(ridge) - 16, yOf(flops) - 5, { fill: faint, "text-anchor": "end", "font-size": 11 }),
      );
    }
    const drawn = dots.map((dot) => {
      const r = Math.max(SMALLEST, LARGEST * Math.sqrt(dot.weight / dots[0].weight));
      const paint = { fill: legend[groups.indexOf(dot.group)].colour, "fill-opacity": 0.75, stroke: back };
      return withTooltip(shape("circle", { cx: xOf(dot.intensity), cy: yOf(dot.rate), r, ...paint }), dot);
    });
    return [...elements, ...drawn];
  });
}
