// The whole run at a glance, with the window on it; and the same picture for a folded rank.

import { make } from "../dom.js";
import { colourOfMeaning, css } from "../palette.js";
import { themeColours } from "../theme.js";

/**
 * @import {Activity} from "../reader.js"
 * @import {Timeline} from "./index.js"
 */

const HEIGHT = 30;
const LAYERS = ["work", "communication"];

/**
 * Work rises from the bottom, and communication hangs from the top.
 * @param {CanvasRenderingContext2D} context @param {Float32Array[]} layers
 * @param {{start: number, end: number, left: number, right: number, top: number, height: number}} place `start` and `end` are where the run's ends are drawn
 */
export function drawActivity(context, layers, { start, end, left, right, top, height }) {
  const hasBoth = layers.every((layer) => layer.some(Boolean));
  layers.forEach((shares, layer) => {
    const binWidth = (end - start) / shares.length;
    const xOf = (/** @type {number} */ bin) => Math.round(Math.max(left, Math.min(right, start + bin * binWidth)));
    context.fillStyle = css(colourOfMeaning(LAYERS[layer]));
    const last = Math.min(shares.length, Math.ceil((right - start) / binWidth));
    for (let bin = Math.max(0, Math.floor((left - start) / binWidth)), next; bin < last; bin = next) {
      for (next = bin + 1; next < last && shares[next] === shares[bin];) next++;
      const length = Math.ceil((shares[bin] * height) / (hasBoth ? 2 : 1));
      if (length)
        context.fillRect(xOf(bin), layer ? top : top + height - length, Math.max(1, xOf(next) - xOf(bin)), length);
    }
  });
}

/** @param {Activity} activity */
function meanOf(activity) {
  const ranks = [...activity.values()];
  return (ranks[0] ?? []).map((first, layer) =>
    first.map((_, bin) => ranks.reduce((sum, own) => sum + own[layer][bin], 0) / ranks.length),
  );
}

export class Minimap {
  canvas = make("canvas", { className: "minimap", role: "img", ariaLabel: "Minimap" });
  /** @type {Float32Array[] | undefined} */
  #mean;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.canvas.title =
      "The whole run: work in blue, communication in green. Drag the window, or drag beside it to choose another.";
    /** @type {{time: number, from: number, isInside: boolean} | undefined} */
    let press;
    this.canvas.onpointerdown = (event) => {
      const [time, { from, to }, { whole }] = [this.#timeAt(event), timeline.window, timeline];
      press = { time, from, isInside: from <= time && time <= to && to - from < whole.to - whole.from };
      this.canvas.setPointerCapture(event.pointerId);
      if (!press.isInside) timeline.jumpTo({ from: time - (to - from) / 2, to: time + (to - from) / 2 });
    };
    this.canvas.onpointermove = (event) => {
      if (!press || !this.canvas.hasPointerCapture(event.pointerId)) return;
      const [time, { from, to }, { whole }] = [this.#timeAt(event), timeline.window, timeline];
      const start = press.from + time - press.time;
      if (press.isInside) timeline.show({ from: start, to: start + to - from });
      else if (Math.abs(time - press.time) > (whole.to - whole.from) / 300)
        timeline.show({ from: Math.min(time, press.time), to: Math.max(time, press.time) });
    };
  }

  /** @param {PointerEvent} event */
  #timeAt(event) {
    const { whole, main } = this.timeline;
    const { left, width } = main.scene ?? { left: 0, width: 1 };
    return whole.from + ((event.offsetX - left) / width) * (whole.to - whole.from);
  }

  draw() {
    const { whole, window, main } = this.timeline;
    const context = this.canvas.getContext("2d");
    if (!main.scene || !context) return;
    const { left, width, ratio } = main.scene;
    const colours = themeColours();
    [this.canvas.width, this.canvas.height] = [Math.round((left + width) * ratio), Math.round(HEIGHT * ratio)];
    Object.assign(this.canvas.style, { width: `${left + width}px`, height: `${HEIGHT}px` });
    context.scale(ratio, ratio);
    const xOf = (/** @type {number} */ time) => left + ((time - whole.from) / (whole.to - whole.from)) * width;
    this.#mean ??= main.activity && meanOf(main.activity);
    const { start, end } = main.run.outline;
    drawActivity(context, this.#mean ?? [], {
      start: xOf(start),
      end: xOf(end),
      left,
      right: left + width,
      top: 3,
      height: HEIGHT - 6,
    });

    const [from, to] = [xOf(window.from), xOf(window.to)];
    Object.assign(context, { fillStyle: colours.back, globalAlpha: 0.6 });
    context.fillRect(left, 0, from - left, HEIGHT);
    context.fillRect(to, 0, left + width - to, HEIGHT);
    Object.assign(context, { fillStyle: colours.faint, strokeStyle: colours.text, globalAlpha: 1 });
    if (to - from < width)
      context.strokeRect(Math.round(from) + 0.5, 1.5, Math.max(2, Math.round(to - from) - 1), HEIGHT - 3);
    Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
    context.fillText(
      `${main.run.time(Math.min(window.to - window.from, end - start))} in view`,
      18,
      HEIGHT / 2,
      left - 24,
    );
  }
}
