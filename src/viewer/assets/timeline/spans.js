// Draws spans. Each row is painted as one line of pixels and then stretched, so a hundred thousand spans cost
// little more than a hundred.

import { colourOf } from "../palette.js";
import { MERGED, READY, SPAN, WAITING } from "../reader.js";
import { isDark } from "../theme.js";
import { ROW_HEIGHT } from "./lines.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Run} from "../run.js"
 * @import {Scene} from "./pane.js"
 */

/** By sort, how solid an item is. */
const OPACITY = { [SPAN]: 255, [MERGED]: 255, [WAITING]: 70, [READY]: 150 };
const DIMMED = 0.33;
const NARROWEST_LABEL = 26;

export class SpanPainter {
  #strip = new OffscreenCanvas(1, 1);
  #colours = new Uint32Array();
  /** @type {boolean | undefined} */
  #isDark;
  #firstRowOfInstants;

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.#firstRowOfInstants = run.tracks.find((track) => track.isOfInstants)?.firstRow ?? Infinity;
  }

  /** @param {Scene} scene @param {Item[][]} tiles @param {number[]} rows those in view @param {import("./search.js").Matches | undefined} matches */
  draw(scene, tiles, rows, matches) {
    const { context, window, left, width, ratio } = scene;
    const pixels = Math.round(width * ratio);
    if (!rows.length || pixels < 1) return;
    if (this.#isDark !== isDark()) this.#mixColours();
    const [image, lineOf] = [new ImageData(pixels, rows.length), new Map(rows.map((row, line) => [row, line]))];
    const [paint, scale, names] = [
      new Uint32Array(image.data.buffer),
      pixels / (window.to - window.from),
      this.run.outline.names,
    ];
    const [labelled, matched] = /** @type {Item[][]} */ ([[], []]);

    /** @param {Item} item @param {number} strength */
    const add = (item, strength) => {
      const offset = (lineOf.get(item.row) ?? -1) * pixels;
      if (offset < 0) return;
      const margin = item.row >= this.#firstRowOfInstants ? Math.round(ratio) : 0;
      const from = Math.min(pixels - 1, Math.max(0, Math.floor((item.start - window.from) * scale) - margin));
      const to = Math.max(from + 1, Math.min(pixels, Math.floor((item.end - window.from) * scale) + 2 * margin));
      const gap = item.sort === SPAN && to - from > 4 && to < pixels ? 1 : 0;
      paint.fill(this.#colours[item.name] | ((OPACITY[item.sort] * strength) << 24), offset + from, offset + to - gap);
      if (item.sort === SPAN && to - from > NARROWEST_LABEL * ratio) labelled.push(item);
    };
    for (const tile of tiles) {
      for (const item of tile) {
        if (item.end < window.from || item.start > window.to || names[item.name].isHidden) continue;
        if (matches?.has(item)) matched.push(item);
        else add(item, matches ? DIMMED : 1);
      }
    }
    // Last, so that no neighbour covers a match.
    const isInView = (/** @type {Item} */ item) => item.end >= window.from && item.start <= window.to;
    const drawn = new Set(matched.map((item) => item.id));
    // A coarse tile has merged the short ones with their neighbours.
    matches?.items?.forEach((item) => isInView(item) && !drawn.has(item.id) && add(item, 1));
    matched.forEach((item) => add(item, 1));

    if (this.#strip.width < pixels || this.#strip.height < rows.length)
      this.#strip = new OffscreenCanvas(pixels, rows.length + 20);
    this.#strip.getContext("2d")?.putImageData(image, 0, 0);
    context.imageSmoothingEnabled = false;
    rows.forEach((row, line) =>
      context.drawImage(this.#strip, 0, line, pixels, 1, left, scene.topOf(row), pixels / ratio, ROW_HEIGHT - 1),
    );
    labelled.forEach((item) => this.#label(scene, item, !matches || matches.has(item)));
  }

  /** @param {Scene} scene @param {Item} item @param {boolean} isWanted */
  #label(scene, item, isWanted) {
    const [from, to] = [
      Math.max(scene.left, scene.xOf(item.start)),
      Math.min(scene.left + scene.width, scene.xOf(item.end)),
    ];
    scene.context.fillStyle = isWanted ? scene.colours.text : scene.colours.faint;
    scene.write(this.run.title(item.name), from + 4, scene.topOf(item.row) + ROW_HEIGHT / 2, to - from - 7);
  }

  #mixColours() {
    this.#isDark = isDark();
    this.#colours = Uint32Array.from(
      this.run.outline.names.map(colourOf),
      ([red, green, blue]) => red | (green << 8) | (blue << 16),
    );
  }
}
