// A timeline of one run, or of two that move together: its window, its selection, and their place in the address.

import { make } from "../dom.js";
import * as route from "../route.js";
import { saveCanvas } from "../saving.js";
import { Address } from "./address.js";
import { spanPanel } from "./details.js";
import { Finder } from "./finder.js";
import { handle } from "./handles.js";
import { listenToKeys } from "./keys.js";
import { TrackLayout } from "./layout.js";
import { Minimap } from "./minimap.js";
import { Pane } from "./pane.js";
import { Panel } from "./panel.js";
import { listenToPointer } from "./pointer.js";
import { Stepper } from "./stepper.js";
import { Toolbar } from "./toolbar.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Run, Window} from "../run.js"
 */

const SHORTEST_WINDOW = 20;

export class Timeline {
  /** Where zooming is centred, as a share of the width. */
  pointer = 0.5;
  /** @type {Window | null} */
  range = null;
  /** Counts selections, so that a slow answer cannot replace a later one. */
  #request = 0;
  #frame = 0;

  /** Of two runs the first is the base. `prefix` sets its keys in the address apart. @param {Run[]} runs @param {string} prefix */
  constructor(runs, prefix) {
    const { start } = runs[runs.length - 1].outline;
    this.address = new Address(prefix);
    this.panes = runs.map((run, position) => {
      const isMain = position + 1 === runs.length;
      const layout = new TrackLayout(run, new Address(prefix, isMain ? "" : "0"), this.address);
      layout.onchange = () => this.#followLayout();
      const title = runs.length > 1 ? `${isMain ? "After" : "Before"}: ${run.listing.name}` : "";
      return new Pane(layout, title, run.outline.start - start, (pane) => this.#showRangeOf(pane));
    });
    this.main = this.panes[runs.length - 1];
    const length = Math.max(SHORTEST_WINDOW, ...runs.map((run) => run.outline.end - run.outline.start));
    this.whole = { from: start - length / 200, to: start + length * 1.005 };
    this.window = this.whole;
    this.finder = new Finder(this);
    this.stepper = new Stepper(this);
    this.toolbar = new Toolbar(this);
    this.minimap = new Minimap(this);
    this.panel = new Panel(this);
    this.border = handle({
      title: "Resize the names",
      isUpright: true,
      current: () => this.main.scene?.left ?? 0,
      sizeAt: (event) => event.clientX - this.main.element.getBoundingClientRect().left,
      resize: (width) => (this.address.set({ names: String(Math.max(1, width)) }), this.redraw()),
    });
    const panes = make("div", "panes", ...this.panes.map((pane) => pane.element), this.border);
    this.elements = [this.toolbar.element, this.minimap.canvas, panes, this.panel.element];
  }

  #followLayout() {
    this.toolbar.update();
    if (this.finder.update() && !this.range) this.showList();
    this.redraw();
  }

  get isShown() {
    return this.main.element.offsetParent !== null;
  }

  /** Shows what the address says. */
  async restore() {
    const scrolls = this.panes.map((pane) => pane.layout.own.get("y"));
    const pane = this.panes.find((pane) => pane.layout.own.get("span")) ?? this.main;
    const [span, window] = [pane.layout.own.get("span"), this.address.getWindow("t")];
    const isInside = window && window.from < this.whole.to && window.to > this.whole.from;
    this.show(isInside ? window : this.whole);
    this.range = this.address.getWindow("range");
    this.panes.forEach((pane) => pane.layout.update());
    this.panel.fitHeight();
    this.finder.update();
    this.showList();
    const request = ++this.#request;
    await this.stepper.update();
    const first = () => this.finder.searchedPane().then(() => pane.matches?.next({ start: -Infinity, id: -1 }, 1));
    const item = span && (await (span === "first" ? first() : pane.run.span(Number(span))));
    if (request !== this.#request) return;
    if (!item) this.unselect(true);
    else if (!(await this.select(pane, item, true))) return;
    this.panes.forEach((pane, position) => pane.scrollTo(Number(scrolls[position])));
    // A link from another view names the span, and leaves the rest to be found.
    if (!item || scrolls[this.panes.indexOf(pane)]) return;
    pane.reveal(item.row);
    if (!window) this.bringIntoView(item.start - pane.offset, item.end - pane.offset);
  }

  get #view() {
    return {
      window: this.window,
      range: this.range,
      mark: this.address.getWindow("mark"),
      nameWidth: Number(this.address.get("names")),
    };
  }

  redraw() {
    if (this.#frame) return;
    this.#frame = requestAnimationFrame(() => {
      this.#frame = 0;
      this.panes.forEach((pane) => pane.draw(this.#view));
      this.minimap.draw();
      this.border.style.left = `${this.main.scene?.left ?? 0}px`;
    });
  }

  savePicture() {
    const whole = make("canvas");
    this.panes.forEach((pane) => pane.draw(this.#view, true));
    [whole.width, whole.height] = [
      this.main.canvas.width,
      this.panes.reduce((sum, pane) => sum + pane.canvas.height, 0),
    ];
    this.panes.forEach(({ canvas }, position) =>
      whole.getContext("2d")?.drawImage(canvas, 0, position && this.panes[0].canvas.height),
    );
    saveCanvas("timeline", whole);
    this.redraw();
  }

  /** @param {Window} window */
  show({ from, to }) {
    const length = Math.max(SHORTEST_WINDOW, Math.min(this.whole.to - this.whole.from, to - from));
    const start = Math.max(this.whole.from, Math.min(this.whole.to - length, (from + to - length) / 2));
    this.window = { from: start, to: start + length };
    const isWhole = length >= this.whole.to - this.whole.from;
    this.address.set({ t: isWhole ? "" : `${Math.round(start)},${Math.round(start + length)}` });
    this.redraw();
  }

  /** Back returns from it. @param {Window} window */
  jumpTo(window) {
    route.remember();
    this.show(window);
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
  bringIntoView(start, end) {
    const { from, to } = this.window;
    if (end > start && end - start < (to - from) / 300) this.#centre(start, end, 0.1);
    else if (end < from || start > to) this.#centre(start, end + 1, Math.min(0.8, (end + 1 - start) / (to - from)));
  }

  zoomToSelection() {
    const pane = this.panes.find((pane) => pane.selected);
    if (pane || this.range) route.remember();
    if (pane?.selected) {
      const { start, end } = pane.selected;
      // An instant has no length to fit.
      const half = end > start ? 0 : (this.window.to - this.window.from) / 20;
      this.#centre(start - half - pane.offset, end + half - pane.offset, 0.8);
    } else if (this.range) this.#centre(this.range.from, this.range.to, 0.9);
  }

  #dropSelection() {
    for (const pane of this.panes) {
      [pane.selected, pane.arrows] = [undefined, []];
      pane.layout.own.set({ span: "" });
    }
    this.redraw();
    return ++this.#request;
  }

  unselect(keepsStep = false) {
    this.#dropSelection();
    if (!keepsStep) this.stepper.leaveStep();
    this.panel.showSpan([]);
    this.finder.report();
  }

  /** Returns false if something else was selected meanwhile. @param {Pane} pane @param {Item} span */
  async select(pane, span, keepsStep = false) {
    const request = this.#dropSelection();
    pane.selected = span;
    pane.layout.own.set({ span: String(span.id) });
    if (!keepsStep) this.stepper.leaveStep();
    this.finder.report();
    const { children, arrows } = await spanPanel(pane.run, span, (other) => this.jumpToSpan(pane, other));
    if (request !== this.#request) return false;
    pane.arrows = arrows;
    this.panel.showSpan(children);
    return true;
  }

  /** Selects a span and goes there. Back returns from it. @param {Pane} pane @param {Item} span @param {Record<string, string>} [search] its keys */
  async jumpToSpan(pane, span, search) {
    route.remember();
    this.address.set(search ?? {});
    this.finder.update();
    if (!(await this.select(pane, span))) return;
    this.bringIntoView(span.start - pane.offset, span.end - pane.offset);
    pane.reveal(span.row);
  }

  /** @param {number} anchor @param {number} time */
  dragRange(anchor, time) {
    this.range = { from: Math.round(Math.min(anchor, time)), to: Math.round(Math.max(anchor, time)) };
    this.redraw();
  }

  /** @param {Pane} pane in which it was dragged */
  finishRange(pane) {
    this.unselect();
    if (this.range && this.range.from === this.range.to) this.range = null;
    this.address.set({ range: this.range ? `${this.range.from},${this.range.to}` : "" });
    this.#showRangeOf(pane);
  }

  /** @param {Pane} pane */
  #showRangeOf(pane) {
    this.address.set({ side: pane === this.main ? "" : "base" });
    this.showList();
  }

  /** Fills the panel's list as the address says. */
  showList() {
    const [{ range }, isListed] = [this, !!this.address.get("list")];
    const pane = this.address.get("side") ? this.panes[0] : this.main;
    this.finder.listButton.ariaPressed = String(isListed);
    if (range) this.panel.showRange(pane, { from: range.from + pane.offset, to: range.to + pane.offset }, isListed);
    else if (isListed && this.address.get("q")) this.panel.showMatches();
    else this.panel.hideList();
  }

  toggleList() {
    this.address.set({ list: this.address.get("list") ? "" : "on" });
    this.showList();
  }

  /** Ends the range, or else closes the list of matches. */
  closeList() {
    this.range = null;
    this.address.set({ range: "", side: "", list: "" });
    this.panes.forEach((pane) => pane.layout.own.set({ tracks: "" }));
    this.showList();
  }

  /** Clears what is selected, or if nothing is, the search. */
  clear() {
    const hasSelection = this.range || this.address.get("mark") || this.panes.some((pane) => pane.selected);
    if (!hasSelection) this.finder.end();
    this.address.set({ mark: "" });
    this.unselect();
    if (this.range) this.closeList();
  }
}

/** @param {Run[]} runs @param {string} prefix */
function newTimeline(runs, prefix) {
  const timeline = new Timeline(runs, prefix);
  const resizes = new ResizeObserver(() => timeline.redraw());
  for (const pane of timeline.panes) {
    listenToPointer(timeline, pane);
    resizes.observe(pane.element);
    pane.run.listeners.add(() => timeline.redraw());
    pane.loadActivity().then(() => timeline.redraw());
  }
  listenToKeys(timeline);
  return timeline;
}

/** Returns what opens it. It is made once, and follows the address each time. @param {Run[]} runs @param {string} prefix */
export function keptTimeline(runs, prefix) {
  /** @type {Timeline | undefined} */
  let timeline;
  return async () => {
    if (runs.every(({ tracks, outline }) => !tracks.length && !outline.plots.length)) {
      const reason = runs[0].outline.isThreadTrace
        ? "This trace has samples without times. Instructions shows them."
        : "Nothing with a time was recorded, or nothing is selected.";
      return [make("div", "page", make("p", "", reason))];
    }
    timeline ??= newTimeline(runs, prefix);
    requestAnimationFrame(() => timeline?.isShown && timeline.restore());
    return timeline.elements;
  };
}
