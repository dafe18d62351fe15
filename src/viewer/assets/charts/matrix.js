// A square for each pair of a sender and a receiver, stronger where more went between them.

import { themeColours } from "../theme.js";
import { figure, label, shape, withTooltip } from "./figure.js";

/** @typedef {{sender: number, receiver: number, value: number, title: string, detail: string, onclick?: () => unknown}} Pair */

const [LEFT, TOP] = [64, 66];
const [LARGEST_CELL, LARGEST_SIDE] = [40, 520];

/** @param {string} title @param {Pair[]} pairs @param {(value: number) => string} format */
export function matrixChart(title, pairs, format) {
  const ranks = [...new Set(pairs.flatMap((pair) => [pair.sender, pair.receiver]))].sort((a, b) => a - b);
  const places = new Map(ranks.map((rank, position) => [rank, position]));
  const most = pairs.reduce((largest, pair) => Math.max(largest, pair.value), 0);
  const tallest = Math.min(LARGEST_SIDE, LARGEST_CELL * ranks.length);
  return figure(title, TOP + tallest + 8, (width) => {
    const { accent, faint, line } = themeColours();
    const side = Math.min(tallest, width - LEFT);
    const size = side / ranks.length;
    const centred = { fill: faint, "text-anchor": "middle" };
    const names = ranks.flatMap((rank, position) => {
      if (position % Math.ceil(30 / size)) return [];
      const middle = (position + 0.5) * size;
      const beside = label(String(rank), LEFT - 6, TOP + middle, { fill: faint, "text-anchor": "end" });
      return [label(String(rank), LEFT + middle, TOP - 10, centred), beside];
    });
    const cells = pairs.map((pair) => {
      const [x, y] = [LEFT + size * (places.get(pair.receiver) ?? 0), TOP + size * (places.get(pair.sender) ?? 0)];
      const strength = 0.12 + 0.88 * (pair.value / most || 0);
      return withTooltip(
        shape("rect", { x, y, width: size, height: size, fill: accent, "fill-opacity": strength }),
        pair,
      );
    });
    return [
      label(`Receiver. The strongest square is ${format(most)}.`, LEFT, TOP - 28, { fill: faint }),
      label("Sender", 0, 0, { ...centred, transform: `translate(12 ${TOP + side / 2}) rotate(-90)` }),
      shape("rect", { x: LEFT, y: TOP, width: side, height: side, fill: "none", stroke: line }),
      ...names,
      ...cells,
    ];
  });
}
