// A timeline of one run, or of two that move together: its window, its selection, and their place in the address.

import { button, fill, make, patternOf } from "../dom.js";
import { count, counted } from "../format.js";
import { SPAN } from "../reader.js";
import * as route from "../route.js";
import { spanPanel } from "./details.js";
import { listenToKeys, listenToPointer } from "./input.js";
import { Pane } from "./pane.js";
import { PathOverlay } from "./path.js";
import { rangePanel } from "./range.js";
import { findMatches, nextMatch } from "./search.js";
import { Toolbar } from "./toolbar.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Run, Window} from "../run.js"
 */

const SHORTEST_WINDOW = 20;

export class Timeline {
  panel = make("div", { className: "panel", hidden: true });
  /** Where zooming is centred, as a share of the width. */
  pointer = 0.5;
  /** @type {Window | null} */
  range = null;
  /** @type {Promise<import("./search.js").Matches | undefined>} */
  #matches = Promise.resolve(undefined);
  /** Counts what the panel was asked to show, so that a slow answer cannot replace a later one. */
  #request = 0;
  #frame = 0;

  /** The last run is the one that is searched. `prefix` sets its keys in the address apart. @param {Run[]} runs @param {string} prefix */
  constructor(runs, prefix) {
    const { start } = runs[runs.length - 1].outline;
    this.prefix = prefix;
    this.panes = runs.map(
      (run, position) =>
        new Pane(
          run,
          runs.length > 1 ? `${position ? "After" : "Before"}: ${run.listing.name}` : "",
          run.outline.start - start,
        ),
    );
    this.main = this.panes[runs.length - 1];
    const length = Math.max(SHORTEST_WINDOW, ...runs.map((run) => run.outline.end - run.outline.start));
    this.whole = { from: start - length / 200, to: start + length * 1.005 };
    this.window = this.whole;
    this.toolbar = new Toolbar(this);
  }

  /** @param {string} key */
  #get(key) {
    return route.get(this.prefix + key);
  }

  /** @param {Record<string, string>} changes */
  #set(changes) {
    route.set(Object.fromEntries(Object.entries(changes).map(([key, value]) => [this.prefix + key, value])));
  }

  /** @param {string} key */
  #getSet(key) {
    return new Set(
      this.#get(key)
        .split(",")
        .filter(Boolean)
        .map((item) => item.replaceAll("\0", ",")),
    );
  }

  /** @param {string} key @param {string} item */
  #toggle(key, item) {
    const items = this.#getSet(key);
    if (!items.delete(item)) items.add(item);
    this.#set({ [key]: [...items].map((item) => item.replaceAll(",", "\0")).join(",") });
    this.#arrange();
  }

  /** A key of the address that each pane has for itself. @param {Pane} pane @param {string} key */
  #own(pane, key) {
    return pane === this.main ? key : `${key}0`;
  }

  #arrange() {
    const hidden = this.#getSet("off");
    this.panes.forEach((pane) => pane.arrange(this.#getSet(this.#own(pane, "fold")), hidden));
    this.toolbar.plots.forEach((box, name) => (box.checked = !hidden.has(name)));
    this.redraw();
  }

  /** Shows what the address says. */
  async restore() {
    const [pane, range] = [
      this.panes.find((pane) => this.#get(this.#own(pane, "span"))) ?? this.main,
      route.getWindow(`${this.prefix}range`),
    ];
    const span = this.#get(this.#own(pane, "span"));
    this.window = route.getWindow(`${this.prefix}t`) ?? this.whole;
    this.#arrange();
    this.search((this.toolbar.input.value = this.#get("q")), this.#get("domain"));
    this.clear();
    await this.#showPath();
    if (span === "first") return this.findNext(1, -Infinity);
    const item = span && (await pane.run.span(Number(span)));
    if (item) return this.select(pane, item).then(() => pane.reveal(item.row));
    if ((this.range = range)) await this.summarizeRange(this.main);
  }

  redraw() {
    if (this.#frame) return;
    this.#frame = requestAnimationFrame(() => {
      this.#frame = 0;
      this.panes.forEach((pane) => pane.draw(this.window, this.range));
    });
  }

  /** @param {Window} window */
  show({ from, to }) {
    const length = Math.max(SHORTEST_WINDOW, Math.min(this.whole.to - this.whole.from, to - from));
    const start = Math.max(this.whole.from, Math.min(this.whole.to - length, (from + to - length) / 2));
    this.window = { from: start, to: start + length };
    this.#set({
      t: length < this.whole.to - this.whole.from ? `${Math.round(start)},${Math.round(start + length)}` : "",
    });
    this.redraw();
  }

  /** @param {number} factor */
  zoom(factor) {
    const { from, to } = this.window;
    const [centre, limited] = [from + this.pointer * (to - from), Math.max(factor, SHORTEST_WINDOW / (to - from))];
    this.show({ from: centre - (centre - from) * limited, to: centre + (to - centre) * limited });
  }

  /** @param {number} share of the window */
  pan(share) {
    const shift = share * (this.window.to - this.window.from);
    this.show({ from: this.window.from + shift, to: this.window.to + shift });
  }

  /** Shows a stretch as a `share` of the width. @param {number} start @param {number} end @param {number} share */
  #centre(start, end, share) {
    const half = (end - start) / share / 2;
    this.show({ from: (start + end) / 2 - half, to: (start + end) / 2 + half });
  }

  /** Moves only as far as it must for a stretch to be seen. @param {number} start @param {number} end */
  #bringIntoView(start, end) {
    const { from, to } = this.window;
    if (end > start && end - start < (to - from) / 300) this.#centre(start, end, 0.1);
    else if (end < from || start > to) this.#centre(start, end + 1, Math.min(0.8, (end + 1 - start) / (to - from)));
  }

  zoomToSelection() {
    const pane = this.panes.find((pane) => pane.selected);
    if (pane?.selected) this.#centre(pane.selected.start - pane.offset, pane.selected.end - pane.offset, 0.8);
    else if (this.range) this.#centre(this.range.from, this.range.to, 0.9);
  }

  clear() {
    [this.range, this.panel.hidden] = [null, true];
    this.#request++;
    for (const pane of this.panes) {
      [pane.selected, pane.arrows] = [undefined, []];
      this.#set({ [this.#own(pane, "span")]: "", range: "" });
    }
    this.redraw();
  }

  /** @param {HTMLElement[]} children */
  #fillPanel(children) {
    const close = button("✕", () => this.clear(), "Close (Esc)");
    close.className = "close";
    fill(this.panel, close, ...children);
    [this.panel.hidden, this.panel.scrollTop] = [false, 0];
    this.redraw();
  }

  /** @param {Pane} pane @param {Item} span @param {boolean} goesThere */
  async select(pane, span, goesThere = false) {
    const wasOpen = !this.panel.hidden;
    this.clear();
    [pane.selected, this.panel.hidden] = [span, !wasOpen];
    this.#set({ [this.#own(pane, "span")]: String(span.id) });
    const request = this.#request;
    const { children, arrows } = await spanPanel(pane.run, span, (other) => this.select(pane, other, true));
    if (request !== this.#request) return;
    pane.arrows = arrows;
    this.#fillPanel(children);
    if (goesThere) this.#bringIntoView(span.start - pane.offset, span.end - pane.offset);
    if (pane.lines.tops[span.row] < 0) {
      const track = pane.run.trackOf(span.row).group.tracks.findLast((track) => track.firstRow <= span.row);
      (track && pane.lines.keysAbove.get(track))
        ?.filter((key) => pane.lines.isFolded(key))
        .forEach((key) => this.toggleFold(pane, key));
    }
    pane.reveal(span.row);
  }

  /** Selects the one of some merged spans that is nearest to a time. @param {Pane} pane @param {Item} merged @param {number} time */
  async selectAmong(pane, { row, start, end }, time) {
    const leaves = pane.run.leaves.filter(
      (leaf) => leaf.firstRow <= row && row <= leaf.lastRow && leaf.start <= end && leaf.lastStart >= start,
    );
    const distance = (/** @type {{start: number, end: number}} */ item) =>
      Math.max(0, item.start - time, time - item.end);
    const nearest = leaves
      .sort((a, b) => distance({ ...a, end: a.lastStart }) - distance({ ...b, end: b.lastStart }))
      .slice(0, 3);
    const items = (await Promise.all(nearest.map((leaf) => pane.run.items(leaf)))).flat();
    const spans = items.filter(
      (item) =>
        item.sort === SPAN &&
        item.row === row &&
        item.start >= start &&
        item.end <= end &&
        !pane.run.outline.names[item.name].isHidden,
    );
    if (spans.length)
      await this.select(
        pane,
        spans.reduce((best, item) => (distance(item) < distance(best) ? item : best)),
      );
  }

  /** @param {number} anchor @param {number} time */
  dragRange(anchor, time) {
    this.range = { from: Math.round(Math.min(anchor, time)), to: Math.round(Math.max(anchor, time)) };
    this.redraw();
  }

  /** @param {Pane} pane */
  async summarizeRange(pane) {
    const range = this.range;
    this.clear();
    if (!range || range.from === range.to) return;
    const request = this.#request;
    this.range = range;
    this.#set({ range: `${range.from},${range.to}` });
    this.#fillPanel([make("p", "faint", "Adding up…")]);
    const children = await rangePanel(pane.run, { from: range.from + pane.offset, to: range.to + pane.offset });
    if (request === this.#request) this.#fillPanel(children);
  }

  /** @param {Pane} pane @param {string} key */
  toggleFold(pane, key) {
    if (key) this.#toggle(this.#own(pane, "fold"), key);
  }

  /** @param {string} name */
  togglePlot(name) {
    this.#toggle("off", name);
  }

  /** @param {string} text @param {string} domain */
  search(text, domain) {
    const pattern = patternOf(text);
    this.#set({ q: text, domain });
    const searched = Promise.all(
      this.panes.map((pane) => (pattern ? findMatches(pane.run, pattern, domain) : undefined)),
    );
    const own = (this.#matches = searched.then((all) => {
      if (own !== this.#matches) return undefined;
      this.panes.forEach((pane, position) => (pane.matches = all[position]?.names ?? null));
      this.toolbar.found.textContent = pattern
        ? all.map((matches) => counted(matches?.count ?? 0, "match")).join(" → ")
        : "";
      this.redraw();
      return all.at(-1);
    }));
  }

  /** @param {1 | -1} direction @param {number} [start] where to look from, if nothing is selected */
  async findNext(direction, start = direction > 0 ? this.window.from : this.window.to) {
    const matches = await this.#matches;
    const found =
      matches && (await nextMatch(this.main.run, matches, this.main.selected ?? { start, id: -1 }, direction));
    if (found) await this.select(this.main, found, true);
  }

  async #showPath() {
    const paths = await Promise.all(
      this.panes.map((pane) => (this.#get("path") ? (pane.path ?? PathOverlay.load(pane.run)) : undefined)),
    );
    const isOn = !!this.#get("path");
    this.panes.forEach((pane, position) => (pane.path = isOn ? paths[position] : undefined));
    [this.toolbar.path.ariaPressed, this.toolbar.stepping.hidden] = [String(isOn), !isOn];
    this.toolbar.step.textContent = this.main.path ? counted(this.main.path.steps.length, "step") : "";
    this.redraw();
  }

  togglePath() {
    this.#set({ path: this.#get("path") ? "" : "on" });
    return this.#showPath();
  }

  /** Steps that are too short to see at this zoom are passed over. @param {1 | -1} direction */
  async stepAlong(direction) {
    if (!this.main.path) await this.togglePath();
    const [path, { from, to }] = [this.main.path, this.window];
    if (!path?.steps.length) return;
    const origin =
      path.current >= 0 ? path.current : direction > 0 ? Math.max(0, path.stepAt(from)) - 1 : path.stepAt(to) + 1;
    await this.showStep(path.neighbour(origin, direction, (to - from) / 300));
  }

  /** @param {number} position */
  async showStep(position) {
    const { path, run } = this.main;
    const step = path?.steps[position];
    if (!path || !step) return;
    path.current = position;
    this.toolbar.step.textContent = `Step ${count(position + 1)} of ${count(path.steps.length)} · ${path.describe(step)}`;
    this.#bringIntoView(step.start, step.end);
    const span = await run.span(step.id);
    if (span) await this.select(this.main, span);
    else this.clear();
  }
}

/** @param {Run[]} runs @param {string} prefix @param {() => boolean} isShown */
export async function timelineView(runs, prefix, isShown) {
  const timeline = new Timeline(runs, prefix);
  const resizes = new ResizeObserver(() => timeline.redraw());
  for (const pane of timeline.panes) {
    listenToPointer(timeline, pane);
    resizes.observe(pane.element);
    pane.run.listeners.add(() => timeline.redraw());
  }
  listenToKeys(timeline, isShown);
  addEventListener("theme", () => timeline.redraw());
  route.onChange(() => isShown() && timeline.restore());
  requestAnimationFrame(() => timeline.restore());
  return [timeline.toolbar.element, ...timeline.panes.map((pane) => pane.element), timeline.panel];
}
