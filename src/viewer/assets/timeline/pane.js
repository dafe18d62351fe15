// One run's canvas: what it draws in a frame, and what lies under the pointer.

import { make } from "../dom.js";
import { MERGED, SPAN, decodeActivity } from "../reader.js";
import { countWhile } from "../run.js";
import { themeColours } from "../theme.js";
import {
  RULER_HEIGHT,
  arrowPath,
  drawArrow,
  drawGrid,
  drawLine,
  drawName,
  drawRuler,
  drawStretch,
  outline,
} from "./draw.js";
import { PADDING, ROW_HEIGHT } from "./lines.js";
import { drawActivity } from "./minimap.js";
import { NameColumn } from "./names.js";
import { STRIP_HEIGHT } from "./path.js";
import { drawPlot } from "./plots.js";
import { SpanPainter } from "./spans.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Window} from "../run.js"
 * @import {Arrow} from "./draw.js"
 * @import {TrackLayout} from "./layout.js"
 * @import {Placed} from "./names.js"
 * @typedef {{window: Window, range: Window | null, mark: Window | null, nameWidth: number}} View what the panes share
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
/** Pinned tracks stay in view while they take at most this share of the height. */
const MOST_PINNED = 0.6;
/** A folded rank's picture is drawn while its bins are at most this wide. */
const WIDEST_BIN = 150;

export class Pane {
  canvas = make("canvas");
  #spacer = make("div");
  /** @type {Item[][]} */
  #tiles = [];
  /** @type {Placed[]} */
  #placed = [];
  /** @type {Scene | undefined} */
  scene;
  /** @type {Item | undefined} */
  selected;
  /** @type {Arrow[]} */
  arrows = [];
  /** @type {import("./search.js").Matches | undefined} */
  matches;
  /** @type {import("./path.js").PathOverlay | undefined} */
  path;
  /** @type {import("../reader.js").Activity | undefined} */
  activity;

  /** `offset` takes the shared window to this run's time. @param {TrackLayout} layout @param {string} title @param {number} offset @param {(pane: Pane) => unknown} onchoose */
  constructor(layout, title, offset, onchoose) {
    this.layout = layout;
    this.run = layout.run;
    this.title = title;
    this.offset = offset;
    this.painter = new SpanPainter(this.run);
    this.names = new NameColumn(layout, () => onchoose(this));
    this.stage = make("div", "stage", this.canvas, this.names.element);
    this.element = make("div", "pane", this.stage, this.#spacer);
  }

  async loadActivity() {
    this.activity = decodeActivity(await this.run.bytes("activity"));
  }

  get #top() {
    return RULER_HEIGHT + (this.path ? STRIP_HEIGHT : 0);
  }

  /** The height of the lines that do not scroll. */
  get #fixed() {
    const { pinnedHeight } = this.layout.lines;
    return pinnedHeight <= MOST_PINNED * this.element.clientHeight ? pinnedHeight : 0;
  }

  /** Both heights change before the next layout, which would otherwise cut the scroll short. */
  #fitSpacer() {
    const height = this.element.clientHeight;
    if (!height) return;
    this.stage.style.height = `${height}px`;
    this.#spacer.style.height = `${Math.max(0, this.layout.lines.height + this.#top + 20 - height)}px`;
  }

  /** @param {number} top */
  scrollTo(top) {
    this.#fitSpacer();
    this.element.scrollTop = top;
    this.keepScroll();
  }

  keepScroll() {
    if (this.element.clientHeight) this.layout.own.set({ y: String(Math.round(this.element.scrollTop)) });
  }

  /** Unfolds a row and scrolls it into view. @param {number} row */
  reveal(row) {
    this.layout.uncover(row);
    const [place, room] = [
      this.layout.lines.tops[row] - this.#fixed,
      this.element.clientHeight - this.#top - this.#fixed,
    ];
    const top = place - this.element.scrollTop;
    this.scrollTo(place >= 0 && (top < 0 || top + 2 * ROW_HEIGHT > room) ? place - room / 2 : this.element.scrollTop);
  }

  /** @param {View} view @returns {Scene | undefined} */
  #newScene({ window: shared, nameWidth }) {
    const [whole, height, ratio] = [this.element.clientWidth, this.element.clientHeight, devicePixelRatio];
    const context = this.canvas.getContext("2d", { alpha: false });
    const size = [whole, height].map((length) => Math.round(length * ratio));
    if (!context || !whole) return undefined;
    if (this.canvas.width !== size[0] || this.canvas.height !== size[1]) [this.canvas.width, this.canvas.height] = size;
    Object.assign(this.canvas.style, { width: `${whole}px`, height: `${height}px` });
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    Object.assign(context, { font: FONT, textBaseline: "middle" });
    const left = Math.round(Math.max(60, Math.min(whole - 200, nameWidth || Math.min(250, whole / 4))));
    const [top, width, fixed] = [this.#top, whole - left, this.#fixed];
    const window = { from: shared.from + this.offset, to: shared.to + this.offset };
    const [scroll, { tops }] = [Math.round(this.element.scrollTop), this.layout.lines];
    return {
      ...{ context, colours: themeColours(), window, left, top, width, height, ratio },
      xOf: (time) => left + ((time - window.from) / (window.to - window.from)) * width,
      topOf: (row) => (tops[row] < 0 ? -Infinity : top + tops[row] - (tops[row] < fixed ? 0 : scroll)),
      write(text, x, y, room) {
        let shown = text.slice(0, Math.ceil(room / 3));
        for (let over; shown.length > 1 && (over = context.measureText(shown).width / room) > 1;)
          shown = `${shown.slice(0, Math.floor(shown.length / over) - 1)}…`;
        if (shown.length > 1 || shown === text) context.fillText(shown, x, y);
      },
    };
  }

  /** @param {View} view @param {boolean} hasNames for a picture that is saved, which has no column of elements */
  draw(view, hasNames = false) {
    this.#fitSpacer();
    const scene = (this.scene = this.#newScene(view));
    if (!scene) return;
    const [{ all, tops }, scroll, fixed] = [this.layout.lines, Math.round(this.element.scrollTop), this.#fixed];
    const scrolling = all
      .slice(
        countWhile(all, (line) => line.top < fixed || line.top + line.height <= fixed + scroll),
        countWhile(all, (line) => line.top < scroll + scene.height),
      )
      .map((line) => ({ line, top: scene.top + line.top - scroll, ceiling: scene.top + fixed }));
    const pinned = all
      .slice(
        0,
        countWhile(all, (line) => line.top < fixed),
      )
      .map((line) => ({ line, top: scene.top + line.top, ceiling: scene.top }));
    this.#placed = [...pinned, ...scrolling];
    const rows = this.#rowsInView(scene, this.#placed);
    const pixel = (scene.window.to - scene.window.from) / scene.width;
    this.#tiles = this.run.visibleSpans(scene.window, pixel, (node) =>
      rows.some((row) => node.firstRow <= row && row <= node.lastRow),
    );

    this.#drawBand(scene, scrolling, scene.height, hasNames);
    const topOfPinned = (/** @type {number} */ row) => (tops[row] < fixed ? scene.topOf(row) : -Infinity);
    if (fixed) this.#drawBand({ ...scene, topOf: topOfPinned }, pinned, scene.top + fixed, hasNames);
    this.#clipped(scene, scene.height, () => {
      this.arrows.forEach((arrow) => drawArrow(scene, arrow));
      const isCovered =
        this.selected &&
        tops[this.selected.row] >= fixed &&
        scene.topOf(this.selected.row) < scene.top + fixed - ROW_HEIGHT / 2;
      if (this.selected && !isCovered) outline(scene, this.selected, scene.colours.text);
    });
    drawRuler(scene, this.run, this.title);
    this.path?.drawStrip(scene);
    this.#drawStretches(scene, view);
    this.names.update(this.#placed, { ...scene, scroll, hasRange: !!view.range });
    this.canvas.ariaBusy = String(this.run.isLoading || !this.activity);
  }

  /** @param {Scene} scene @param {Placed[]} placed */
  #rowsInView(scene, placed) {
    const rows = placed.flatMap(({ line: { branch } }) =>
      Array.from({ length: branch.track?.rowCount ?? 0 }, (_, level) => (branch.track?.firstRow ?? 0) + level),
    );
    return rows.filter((row) => scene.topOf(row) > 0 && scene.topOf(row) < scene.height);
  }

  /** @param {Scene} scene @param {number} bottom @param {() => void} draw */
  #clipped({ context, left, top, width }, bottom, draw) {
    context.save();
    context.beginPath();
    context.rect(left, top, width, bottom - top);
    context.clip();
    draw();
    context.restore();
  }

  /** Paints over all that lies above `bottom`. @param {Scene} scene @param {Placed[]} placed @param {number} bottom @param {boolean} hasNames */
  #drawBand(scene, placed, bottom, hasNames) {
    const { context, window, left, width } = scene;
    const { start, end } = this.run.outline;
    const pixel = (window.to - window.from) / width;
    context.fillStyle = scene.colours.back;
    context.fillRect(0, 0, left + width, bottom);
    drawGrid(scene, bottom);
    this.painter.draw(scene, this.#tiles, this.#rowsInView(scene, placed), this.matches);
    for (const { line, top, ceiling } of placed) {
      const { plot, rank } = line.branch;
      if (plot)
        drawPlot(scene, plot, this.run.visibleSamples(plot, window, pixel).flat(), { top, height: line.height, end });
      drawLine(scene, line, top);
      if (hasNames) drawName(scene, line, Math.max(top, ceiling), top + line.height);
      const layers = line.isFolded && rank !== undefined && this.activity?.get(rank);
      if (layers && (end - start) / layers[0].length <= WIDEST_BIN * pixel)
        drawActivity(context, layers, {
          start: scene.xOf(start),
          end: scene.xOf(end),
          left,
          right: left + width,
          top: top + 2,
          height: line.height - 5,
        });
    }
    this.#clipped(scene, bottom, () => this.path?.drawMarks(scene));
  }

  /** @param {Scene} scene @param {View} view */
  #drawStretches(scene, { range, mark }) {
    const shifted = (/** @type {Window} */ { from, to }) => ({ from: from + this.offset, to: to + this.offset });
    if (mark) drawStretch(scene, shifted(mark), scene.colours.path, [[0, RULER_HEIGHT]]);
    if (!range) return;
    const chosen = this.layout.own.get("tracks")
      ? this.#placed.filter(({ line }) => this.layout.chosenTest()(line.branch))
      : undefined;
    const bands = chosen?.map(({ line, top, ceiling }) => [Math.max(top, ceiling), top + line.height]);
    drawStretch(
      scene,
      shifted(range),
      scene.colours.accent,
      bands ? [[0, RULER_HEIGHT], ...bands] : [[0, scene.height]],
    );
  }

  /** In this run's time. @param {number} x */
  timeAt(x) {
    const { window, left, width } = this.scene ?? { window: { from: 0, to: 0 }, left: 0, width: 1 };
    return window.from + ((x - left) / width) * (window.to - window.from);
  }

  /** The lines in view that reach between two heights. @param {number} from @param {number} to */
  linesBetween(from, to) {
    return this.#placed.filter(({ line, top, ceiling }) => Math.max(top, ceiling) <= to && from < top + line.height);
  }

  /** The nearest span within three pixels, and the phase of a wait if the point is in one. @param {number} x @param {number} y */
  itemAt(x, y) {
    const [{ line, top } = { line: undefined, top: 0 }] = this.linesBetween(y, y);
    const track = line?.branch.track;
    if (!track) return undefined;
    const level = Math.floor((y - top - PADDING) / ROW_HEIGHT);
    const row = track.firstRow + Math.max(0, Math.min(line.isFolded ? 0 : track.rowCount - 1, level));
    const time = this.timeAt(x);
    const reach = this.timeAt(x + 3) - time;
    const distance = (/** @type {Item} */ item) => Math.max(0, item.start - time, time - item.end);
    const near = [this.matches?.items ?? [], ...this.#tiles].flatMap((tile) =>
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
