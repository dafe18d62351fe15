// The axes and the legend that most charts have.

import { themeColours } from "../theme.js";
import { LETTER, fitted, label, shape } from "./figure.js";

/**
 * @typedef {object} Axis
 * @property {number} from
 * @property {number} to
 * @property {(value: number, step: number) => string} format
 * @property {"log" | "bytes" | "whole"} [scale]
 * @property {string} [title]
 * @property {number} [spacing] the least pixels between its labels
 *
 * @typedef {{name: string, colour: string}} Entry
 */

const [TITLE_HEIGHT, LEGEND_HEIGHT] = [28, 18];

/** @param {Axis} axis @param {number} most */
function ticksOf({ from, to, scale }, most) {
  if (scale === "log") {
    const [low, high] = [Math.ceil(Math.log10(from)), Math.floor(Math.log10(to))];
    const stride = Math.ceil((high - low + 1) / most);
    const length = Math.floor((high - low) / stride) + 1;
    return { step: 0, values: Array.from({ length }, (_, position) => 10 ** (low + position * stride)) };
  }
  const least = Math.max(scale ? 1 : Number.MIN_VALUE, (to - from) / most);
  const power = 10 ** Math.floor(Math.log10(least));
  const decimal = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const step = scale === "bytes" ? 2 ** Math.ceil(Math.log2(least)) : decimal;
  const first = Math.ceil(from / step);
  const length = Math.floor(to / step + 1e-9) - first + 1;
  return { step, values: Array.from({ length }, (_, position) => (first + position) * step) };
}

/** @param {Axis} axis @param {number} start @param {number} end */
function placeOn({ from, to, scale }, start, end) {
  const bend = scale === "log" ? Math.log : Number;
  return (/** @type {number} */ value) =>
    start + ((bend(value) - bend(from)) / (bend(to) - bend(from))) * (end - start);
}

/** @param {Entry[]} entries @param {number} width */
function legendOf(entries, width) {
  const elements = [];
  let [x, y] = [0, TITLE_HEIGHT + LEGEND_HEIGHT / 2];
  for (const { name, colour } of entries) {
    const text = fitted(name, Math.min(300, width - 30));
    const length = 30 + LETTER * text.length;
    if (x > 0 && x + length > width) [x, y] = [0, y + LEGEND_HEIGHT];
    elements.push(shape("rect", { x, y: y - 5, width: 10, height: 10, rx: 2, fill: colour }), label(text, x + 15, y));
    x += length;
  }
  return { elements, bottom: entries.length ? y + LEGEND_HEIGHT : TITLE_HEIGHT + 8 };
}

/** @param {number} width @param {number} height @param {{x: Axis, y: Axis, legend?: Entry[]}} chart */
export function axes(width, height, chart) {
  const { faint, line } = themeColours();
  const [x, y] = [chart.x, chart.y].map((axis) => (axis.to > axis.from ? axis : { ...axis, to: axis.from + 1 }));
  const { elements, bottom: top } = legendOf(chart.legend ?? [], width);
  const bottom = height - (x.title ? 38 : 22);
  const rows = ticksOf(y, Math.max(2, (bottom - top) / (y.spacing ?? 36)));
  const texts = rows.values.map((value) => y.format(value, rows.step));
  const left = (y.title ? 30 : 12) + LETTER * Math.max(7, ...texts.map((text) => text.length));
  const right = Math.max(left + 1, width - 16);
  const [xOf, yOf] = [placeOn(x, left, right), placeOn(y, bottom, top)];
  rows.values.forEach((value, position) => {
    elements.push(shape("line", { x1: left, x2: right, y1: yOf(value), y2: yOf(value), stroke: line }));
    elements.push(label(texts[position], left - 6, yOf(value), { fill: faint, "text-anchor": "end" }));
  });
  const columns = ticksOf(x, Math.max(2, (right - left) / (x.spacing ?? 90)));
  for (const value of columns.values) {
    const text = x.format(value, columns.step);
    const centre = Math.min(xOf(value), width - (LETTER * text.length) / 2);
    elements.push(shape("line", { x1: xOf(value), x2: xOf(value), y1: bottom, y2: bottom + 4, stroke: faint }));
    elements.push(label(text, centre, bottom + 13, { fill: faint, "text-anchor": "middle" }));
  }
  const centred = { fill: faint, "text-anchor": "middle" };
  if (x.title) elements.push(label(x.title, (left + right) / 2, height - 8, centred));
  if (y.title)
    elements.push(label(y.title, 0, 0, { ...centred, transform: `translate(8 ${(top + bottom) / 2}) rotate(-90)` }));
  return { elements, xOf, yOf, left, right, top, bottom };
}
