// Values over time, or over the points of a history.

import { hideTooltip, showTooltip } from "../dom.js";
import { themeColours } from "../theme.js";
import { axes } from "./axes.js";
import { figure, shape } from "./figure.js";

/**
 * @import {Axis, Entry} from "./axes.js"
 * @typedef {Entry & {points: [number, number][]}} Series
 * @typedef {object} Chart
 * @property {Series[]} series
 * @property {Axis} x
 * @property {Pick<Axis, "format" | "scale">} y
 * @property {boolean} isStepped each value holds until the next
 * @property {number} [marked] a place on the x axis
 * @property {(x: number) => string} [nameOf] for the tooltip, if the axis shortens it
 * @property {(x: number) => unknown} [onclick]
 */

const HEIGHT = 220;

/** @param {string} title @param {Chart} chart */
export function lineChart(title, { series, x, y, isStepped, marked, nameOf, onclick }) {
  const values = series.flatMap(({ points }) => points.map(([, value]) => value));
  const [from, to] = [values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0)];
  return figure(title, HEIGHT, (width) => {
    const legend = series.length > 1 ? series : [];
    const { elements, xOf, yOf, left, right, top, bottom } = axes(width, HEIGHT, {
      x,
      y: { ...y, from, to: 1.06 * to },
      legend,
    });
    const across = (/** @type {number} */ at) => Math.max(left, Math.min(right, xOf(at))).toFixed(1);
    for (const { points, colour } of series.filter(({ points }) => points.length)) {
      const moves = points.map(([at, value], position) => {
        const [column, row] = [across(at), yOf(value).toFixed(1)];
        return !position ? `M${column} ${row}` : isStepped ? `H${column}V${row}` : `L${column} ${row}`;
      });
      const d = moves.join("") + (isStepped ? `H${right}` : "");
      if (isStepped)
        elements.push(shape("path", { d: `${d}V${yOf(0)}H${across(points[0][0])}Z`, fill: colour, opacity: 0.13 }));
      elements.push(
        shape("path", { d, fill: "none", stroke: colour, "stroke-width": 1.4, "stroke-linejoin": "round" }),
      );
      if (!isStepped)
        points.forEach(([at, value]) =>
          elements.push(shape("circle", { cx: xOf(at), cy: yOf(value), r: 2.5, fill: colour })),
        );
    }
    if (marked !== undefined) {
      const dashed = { stroke: themeColours().path, "stroke-dasharray": "4 3" };
      elements.push(shape("line", { x1: xOf(marked), x2: xOf(marked), y1: top, y2: bottom, ...dashed }));
    }

    const reach = shape("rect", { x: left, y: top, width: right - left, height: bottom - top, opacity: 0 });
    const placeOf = (/** @type {MouseEvent} */ event) =>
      Math.round(x.from + ((event.clientX - reach.getBoundingClientRect().left) / (right - left)) * (x.to - x.from));
    reach.addEventListener("mousemove", (event) => {
      const at = placeOf(event);
      const readings = series.flatMap(({ name, points }) => {
        const point = points.findLast(([place]) => (isStepped ? place <= at : place === at));
        return point ? [`${name}: ${y.format(point[1], 0)}`] : [];
      });
      showTooltip(event, nameOf?.(at) ?? x.format(at, 0), readings.join(" · "));
    });
    reach.addEventListener("mouseleave", hideTooltip);
    if (onclick) reach.addEventListener("click", (event) => onclick(placeOf(event)));
    reach.classList.toggle("leads", !!onclick);
    return [...elements, reach];
  });
}
