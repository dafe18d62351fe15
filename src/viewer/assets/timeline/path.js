// The critical path as an overlay: a strip of its reasons under the ruler, and a mark on each span that it runs through.

import { colourOfMeaning, css } from "../palette.js";
import { decodeSteps } from "../reader.js";
import { countWhile } from "../run.js";
import { RULER_HEIGHT } from "./draw.js";
import { ROW_HEIGHT } from "./lines.js";

/**
 * @import {Step} from "../reader.js"
 * @import {Run} from "../run.js"
 * @import {Scene} from "./pane.js"
 */

export const STRIP_HEIGHT = 22;

export class PathOverlay {
  /** The step that was chosen, or -1. */
  current = -1;

  /** @param {Run} run */
  static async load(run) {
    const [path, bytes] = await Promise.all([run.json("path"), run.bytes("steps")]);
    return new PathOverlay(run, path, decodeSteps(bytes, path.start));
  }

  /** @param {Run} run @param {import("../pages/overview.js").Path} path @param {Step[]} steps */
  constructor(run, path, steps) {
    this.run = run;
    this.path = path;
    this.steps = steps;
    const titles = new Map(run.outline.names.map(({ name, title }) => [name, title]));
    this.titles = path.names.map((name) => titles.get(name) ?? name);
  }

  /** -1 before the first step. @param {number} time */
  stepAt(time) {
    return countWhile(this.steps, (step) => step.start <= time) - 1;
  }

  /** @param {Step} step */
  nameOf(step) {
    return this.titles[step.name];
  }

  /** @param {Step} step */
  describe(step) {
    return `${this.path.reasons[step.reason][0]} · ${this.run.time(step.end - step.start)}${step.isInferred ? " · reached by an inferred link" : ""}`;
  }

  /** The step from which to go on, in a direction, from a span. @param {{id: number, start: number}} span @param {1 | -1} direction */
  stepOf({ id, start }, direction) {
    const at = this.stepAt(start);
    // What led to the span lies before it, whatever else the path was in at its start.
    if (direction < 0) return this.steps[at]?.start < start ? at + 1 : at;
    let last = at;
    while (this.steps[last + 1]?.id === id) last++;
    return last;
  }

  /** The next step in a direction that is wide enough to see. @param {number} from @param {1 | -1} direction @param {number} shortest */
  neighbour(from, direction, shortest) {
    for (let at = from + direction; this.steps[at]; at += direction) {
      if (this.steps[at].end - this.steps[at].start >= shortest) return at;
    }
    return this.steps[from + direction] ? from + direction : from;
  }

  /** Visits the steps in view, but of those within one pixel only the one at its end. @param {Scene} scene @param {(step: Step, from: number, to: number) => void} visit */
  #forEachVisible(scene, visit) {
    const pixel = (scene.window.to - scene.window.from) / scene.width;
    for (let at = Math.max(0, this.stepAt(scene.window.from)); this.steps[at]?.start <= scene.window.to;) {
      const step = this.steps[at];
      const from = Math.max(scene.left, scene.xOf(step.start));
      visit(step, from, Math.max(from + 1, Math.min(scene.left + scene.width, scene.xOf(step.end))));
      at = Math.max(at + 1, this.stepAt(step.start + pixel));
    }
  }

  /** @param {Scene} scene */
  drawMarks(scene) {
    scene.context.fillStyle = scene.colours.path;
    this.#forEachVisible(scene, (step, from, to) => {
      if (step.row >= 0 && !step.isGap)
        scene.context.fillRect(from, scene.topOf(step.row) + ROW_HEIGHT - 2, to - from, 3);
    });
  }

  /** @param {Scene} scene */
  drawStrip(scene) {
    const { context, colours } = scene;
    const fills = this.path.reasons.map(([reason]) => css(colourOfMeaning(reason)));
    context.fillStyle = colours.back;
    context.fillRect(0, RULER_HEIGHT, scene.left + scene.width, STRIP_HEIGHT);
    context.fillStyle = colours.path;
    context.fillRect(0, RULER_HEIGHT + STRIP_HEIGHT - 1, scene.left + scene.width, 1);
    scene.write("Critical path", 12, RULER_HEIGHT + STRIP_HEIGHT / 2, scene.left);
    this.#forEachVisible(scene, (step, from, to) => {
      context.fillStyle = fills[step.reason];
      context.fillRect(from, RULER_HEIGHT + 2, to - from > 4 ? to - from - 1 : to - from, STRIP_HEIGHT - 5);
      context.fillStyle = colours.text;
      if (to - from > 26) scene.write(this.nameOf(step), from + 4, RULER_HEIGHT + STRIP_HEIGHT / 2, to - from - 7);
    });
    const chosen = this.steps[this.current];
    if (!chosen || chosen.end < scene.window.from || chosen.start > scene.window.to) return;
    const from = Math.max(scene.left, scene.xOf(chosen.start));
    Object.assign(context, { strokeStyle: colours.text, lineWidth: 2 });
    context.strokeRect(
      from,
      RULER_HEIGHT + 2,
      Math.max(2, Math.min(scene.left + scene.width, scene.xOf(chosen.end)) - from),
      STRIP_HEIGHT - 5,
    );
  }
}
