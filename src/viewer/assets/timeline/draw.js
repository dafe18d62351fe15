// Draws everything but spans and plots: the ruler, the lines between tracks, and what is selected.

import { plotValue } from "../charts/plots.js";
import { ROW_HEIGHT } from "./lines.js";
import { briefName } from "./names.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Run, Window} from "../run.js"
 * @import {Line} from "./lines.js"
 * @import {Scene} from "./pane.js"
 * @typedef {{from: Item, to: Item, leaves: number, arrives: number, isInferred: boolean, other: Item}} Arrow
 */

export const RULER_HEIGHT = 24;

/** Round times that are at least 120 pixels apart. @param {Scene} scene */
function ticks({ window, width }) {
  const least = Math.max(1, ((window.to - window.from) / width) * 120);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil(window.from / step);
  return {
    step,
    times: Array.from({ length: Math.floor(window.to / step) - first + 1 }, (_, position) => (first + position) * step),
  };
}

/** @param {Scene} scene @param {number} bottom */
export function drawGrid(scene, bottom) {
  scene.context.fillStyle = scene.colours.raised;
  ticks(scene).times.forEach((time) => scene.context.fillRect(Math.round(scene.xOf(time)), 0, 1, bottom));
}

/** @param {Scene} scene @param {Run} run @param {string} title */
export function drawRuler(scene, run, title) {
  const { context, colours } = scene;
  const { step, times } = ticks(scene);
  context.fillStyle = colours.back;
  context.fillRect(0, 0, scene.left + scene.width, RULER_HEIGHT);
  context.fillStyle = colours.line;
  context.fillRect(0, RULER_HEIGHT - 1, scene.left + scene.width, 1);
  times.forEach((time) => context.fillRect(Math.round(scene.xOf(time)), 6, 1, RULER_HEIGHT - 6));
  context.fillStyle = colours.faint;
  times.forEach((time) => scene.write(run.time(time, step), scene.xOf(time) + 5, RULER_HEIGHT / 2, 200));
  context.fillStyle = colours.text;
  scene.write(title, 12, RULER_HEIGHT / 2, scene.left - 18);
}

/** @param {Scene} scene @param {Line} line @param {number} top */
export function drawLine(scene, line, top) {
  const { context, colours, left, width } = scene;
  const isHeading = line.branch.children.length > 0;
  context.fillStyle = isHeading ? colours.raised : colours.back;
  context.fillRect(0, top, isHeading ? left + width : left, line.height);
  context.fillStyle = colours.line;
  context.fillRect(0, top + line.height - 1, left + width, 1);
  if (!isHeading) context.fillRect(left - 1, top, 1, line.height);
}

/** @param {Scene} scene @param {Line} line @param {number} top of what is seen of it @param {number} bottom */
export function drawName(scene, { title, indent, branch: { plot } }, top, bottom) {
  const [x, y] = [18 + 10 * indent, Math.min(top + 12, bottom - 11)];
  scene.context.fillStyle = scene.colours.text;
  scene.write(briefName(title), x, y, scene.left - x - 6);
  scene.context.fillStyle = scene.colours.faint;
  if (plot) scene.write(`up to ${plotValue(plot, plot.max)}`, x, y + 14, scene.left - x - 6);
}

/** @param {Scene} scene @param {{start: number, end: number, row: number}} item @param {string} colour */
export function outline(scene, { start, end, row }, colour) {
  const [from, to] = [Math.max(-9, scene.xOf(start)), Math.min(scene.left + scene.width + 9, scene.xOf(end))];
  if (scene.topOf(row) === -Infinity || to < from) return;
  Object.assign(scene.context, { strokeStyle: colour, lineWidth: 2 });
  const margin = to - from < 2 ? 3 : 0;
  scene.context.strokeRect(from - margin, scene.topOf(row), to - from + 2 * margin, ROW_HEIGHT - 1);
}

/** Null if an end is folded away. @param {Scene} scene @param {Arrow} arrow */
export function arrowPath(scene, { from, to, leaves, arrives }) {
  // Canvases lose precision far outside their bounds.
  const point = (/** @type {Item} */ span, /** @type {number} */ time) => [
    Math.max(-5000, Math.min(9000, scene.xOf(Math.max(span.start, Math.min(span.end, time))))),
    scene.topOf(span.row) + ROW_HEIGHT / 2,
  ];
  const [[x1, middle], [x2, y2]] = [point(from, leaves), point(to, arrives)];
  if (!Number.isFinite(middle + y2)) return null;
  // From within a span it leaves by the edge, so as not to strike out the name.
  const y1 = middle + (scene.xOf(from.end) - x1 > 8 ? (y2 < middle ? -ROW_HEIGHT : ROW_HEIGHT) / 2 : 0);
  const [curve, head, bend] = [
    new Path2D(),
    new Path2D(),
    Math.max(from.row === to.row ? 0 : 24, Math.min(120, Math.abs(x2 - x1) / 2)),
  ];
  curve.moveTo(x1, y1);
  curve.bezierCurveTo(x1 + bend, y1, x2 - bend, y2, x2 - 5, y2);
  [
    [0, 0],
    [-8, -4],
    [-8, 4],
  ].forEach(([right, down]) => head.lineTo(x2 + right, y2 + down));
  return { curve, head };
}

/** @param {Scene} scene @param {Arrow} arrow */
export function drawArrow(scene, arrow) {
  const [{ context, colours }, path] = [scene, arrowPath(scene, arrow)];
  if (!path) return;
  const colour = arrow.other === arrow.from ? colours.text : colours.accent;
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: 1.5 });
  context.setLineDash(arrow.isInferred ? [4, 3] : []);
  context.stroke(path.curve);
  context.setLineDash([]);
  context.fill(path.head);
}

/** Its ends reach from top to bottom. @param {Scene} scene @param {Window} stretch @param {string} colour @param {number[][]} bands the heights between which it is filled */
export function drawStretch(scene, stretch, colour, bands) {
  const { context, left, width } = scene;
  const ends = [stretch.from, stretch.to].map(scene.xOf);
  const [from, to] = ends.map((x) => Math.max(left, Math.min(left + width, x)));
  Object.assign(context, { fillStyle: colour, globalAlpha: 0.14 });
  bands.forEach(([top, bottom]) => context.fillRect(from, top, to - from, bottom - top));
  context.globalAlpha = 1;
  ends.filter((x) => x >= left).forEach((x) => context.fillRect(Math.round(x), 0, 1, scene.height));
}
