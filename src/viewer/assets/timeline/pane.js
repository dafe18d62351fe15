// One run's canvas: what it draws in a frame, and what lies under the pointer.

import { make } from "../dom.js";
import { MERGED, SPAN } from "../reader.js";
import { countWhile } from "../run.js";
import { themeColours } from "../theme.js";
import { RULER_HEIGHT, arrowPath, drawArrow, drawGrid, drawLine, drawRange, drawRuler, outline } from "./draw.js";
import { Lines, PADDING, ROW_HEIGHT } from "./lines.js";
import { STRIP_HEIGHT } from "./path.js";
import { drawPlot } from "./plots.js";
import { SpanPainter } from "./spans.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Run, Window} from "../run.js"
 * @import {Arrow} from "./draw.js"
 *
 * @typedef {object} Scene The geometry of one frame.
 * @property {CanvasRenderingContext2D} context
 * @property {ReturnType<typeof themeColours>} colours
 * @property {Window} window
 * @property {number} left where time begins
 * @property {number} top where tracks begin
 * @property {number} width of the time
 * @property {number} height
 * @property {number} ratio of device pixels
 * @property {(time: number) => number} xOf
 * @property {(row: number) => number} topOf minus infinity for a row that is folded away
 * @property {(text: string, x: number, y: number, room: number) => void} write
 */

const FONT = "12px system-ui, sans-serif";

export class Pane {
  canvas = make("canvas");
  #spacer = make("div");
  element = make("div", "pane", this.canvas, this.#spacer);
  /** @type {Item[][]} */
  #tiles = [];
  /** @type {Scene | undefined} */
  scene;
  /** @type {Item | undefined} */
  selected;
  /** @type {Arrow[]} */
  arrows = [];
  /** By name. @type {Uint8Array | null} */
  matches = null;
  /** @type {import("./path.js").PathOverlay | undefined} */
  path;

  /** `offset` takes the shared window to this run's time. @param {Run} run @param {string} title @param {number} offset */
  constructor(run, title, offset) {
    this.run = run;
    this.title = title;
    this.offset = offset;
    this.painter = new SpanPainter(run);
    this.lines = new Lines(run, new Set(), new Set());
  }

  get #top() {
    return RULER_HEIGHT + (this.path ? STRIP_HEIGHT : 0);
  }

  /** @param {Set<string>} toggled @param {Set<string>} hiddenPlots */
  arrange(toggled, hiddenPlots) {
    this.lines = new Lines(this.run, toggled, hiddenPlots);
  }

  #fitSpacer() {
    this.#spacer.style.height = `${Math.max(0, this.lines.height + this.#top + 20 - this.element.clientHeight)}px`;
  }

  /** Scrolls a row into view. @param {number} row */
  reveal(row) {
    this.#fitSpacer();
    const [top, room] = [this.lines.tops[row] - this.element.scrollTop, this.element.clientHeight - this.#top];
    if (top < 0 || top + 2 * ROW_HEIGHT > room) this.element.scrollTop = this.lines.tops[row] - room / 2;
  }

  /** @param {Window} shared @returns {Scene | undefined} */
  #newScene(shared) {
    const [whole, height, ratio] = [this.element.clientWidth, this.element.clientHeight, devicePixelRatio];
    const [context, size] = [
      this.canvas.getContext("2d", { alpha: false }),
      [whole, height].map((length) => Math.round(length * ratio)),
    ];
    if (!context || !whole) return undefined;
    if (this.canvas.width !== size[0] || this.canvas.height !== size[1]) [this.canvas.width, this.canvas.height] = size;
    Object.assign(this.canvas.style, { width: `${whole}px`, height: `${height}px` });
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    Object.assign(context, { font: FONT, textBaseline: "middle" });
    const [left, top, window] = [
      Math.min(250, Math.round(whole / 4)),
      this.#top,
      { from: shared.from + this.offset, to: shared.to + this.offset },
    ];
    const [width, scroll, tops] = [whole - left, Math.round(this.element.scrollTop), this.lines.tops];
    return {
      ...{ context, colours: themeColours(), window, left, top, width, height, ratio },
      xOf: (time) => left + ((time - window.from) / (window.to - window.from)) * width,
      topOf: (row) => (tops[row] < 0 ? -Infinity : top + tops[row] - scroll),
      write(text, x, y, room) {
        let shown = text.slice(0, Math.ceil(room / 3));
        for (let over; shown.length > 1 && (over = context.measureText(shown).width / room) > 1;)
          shown = `${shown.slice(0, Math.floor(shown.length / over) - 1)}…`;
        if (shown.length > 1 || shown === text) context.fillText(shown, x, y);
      },
    };
  }

  /** @param {Window} shared @param {Window | null} range */
  draw(shared, range) {
    this.#fitSpacer();
    const scene = (this.scene = this.#newScene(shared));
    if (!scene) return;
    const [{ context, window }, { all }, scroll] = [scene, this.lines, Math.round(this.element.scrollTop)];
    const lines = all.slice(
      countWhile(all, (line) => line.top + line.height <= scroll),
      countWhile(all, (line) => line.top < scroll + scene.height),
    );
    const rows = lines.flatMap(({ track }) =>
      Array.from({ length: track?.rowCount ?? 0 }, (_, level) => (track?.firstRow ?? 0) + level),
    );
    const inView = rows.filter((row) => scene.topOf(row) > 0 && scene.topOf(row) < scene.height);
    const pixel = (window.to - window.from) / scene.width;
    this.#tiles = this.run.visibleSpans(window, pixel, (node) =>
      inView.some((row) => node.firstRow <= row && row <= node.lastRow),
    );

    context.fillStyle = scene.colours.back;
    context.fillRect(0, 0, scene.left + scene.width, scene.height);
    drawGrid(scene);
    this.painter.draw(scene, this.#tiles, inView, this.matches);
    for (const { plot, top, height } of lines) {
      if (plot)
        drawPlot(scene, plot, this.run.visibleSamples(plot, window, pixel).flat(), {
          top: scene.top + top - scroll,
          height,
          end: this.run.outline.end,
        });
    }
    lines.forEach((line) => drawLine(scene, line, scene.top + line.top - scroll));
    this.#drawOverlays(scene);
    drawRuler(scene, this.run, this.title);
    this.path?.drawStrip(scene);
    if (range) drawRange(scene, { from: range.from + this.offset, to: range.to + this.offset });
    this.canvas.ariaBusy = String(this.run.isLoading);
  }

  /** @param {Scene} scene */
  #drawOverlays(scene) {
    scene.context.save();
    scene.context.beginPath();
    scene.context.rect(scene.left, scene.top, scene.width, scene.height);
    scene.context.clip();
    this.path?.drawMarks(scene);
    this.arrows.forEach((arrow) => drawArrow(scene, arrow));
    if (this.selected) outline(scene, this.selected, scene.colours.text);
    scene.context.restore();
  }

  /** In this run's time. @param {number} x */
  timeAt(x) {
    const { window, left, width } = this.scene ?? { window: { from: 0, to: 0 }, left: 0, width: 1 };
    return window.from + ((x - left) / width) * (window.to - window.from);
  }

  /** @param {number} y */
  lineAt(y) {
    const place = y - this.#top + this.element.scrollTop;
    return y < this.#top || place >= this.lines.height
      ? undefined
      : this.lines.all[countWhile(this.lines.all, (line) => line.top <= place) - 1];
  }

  /** The nearest span within two pixels, and the phase of a wait if the point is in one. @param {number} x @param {number} y */
  itemAt(x, y) {
    const line = this.lineAt(y);
    if (!line?.track) return undefined;
    const level = Math.floor((y - this.#top + this.element.scrollTop - line.top - PADDING) / ROW_HEIGHT);
    const [row, time] = [
      line.track.firstRow + Math.max(0, Math.min(line.isFolded ? 0 : line.track.rowCount - 1, level)),
      this.timeAt(x),
    ];
    const [reach, distance] = [
      this.timeAt(x + 2) - time,
      (/** @type {Item} */ item) => Math.max(0, item.start - time, time - item.end),
    ];
    const near = this.#tiles.flatMap((tile) =>
      tile.filter((item) => item.row === row && distance(item) <= reach && !this.run.outline.names[item.name].isHidden),
    );
    const item = near
      .filter((item) => item.sort === SPAN || item.sort === MERGED)
      .sort((a, b) => distance(a) - distance(b))[0];
    return item && { item, phase: near.find((other) => other.sort > MERGED && !distance(other)) };
  }

  /** @param {number} x @param {number} y */
  arrowAt(x, y) {
    const scene = this.scene;
    if (!scene) return undefined;
    scene.context.lineWidth = 7;
    return this.arrows.find((arrow) => {
      const path = arrowPath(scene, arrow);
      return path && scene.context.isPointInStroke(path.curve, x * scene.ratio, y * scene.ratio);
    });
  }
}
