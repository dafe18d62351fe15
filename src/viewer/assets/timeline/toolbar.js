// The controls above a timeline.

import { button, checkbox, make, searchInput } from "../dom.js";
import { count } from "../format.js";

/** @import {Timeline} from "./index.js" */

/** @param {string} title @param {HTMLElement[]} entries */
function menu(title, entries) {
  const element = make("details", "menu", make("summary", "", title), make("div", "", ...entries));
  addEventListener("pointerdown", (event) => void (element.open &&= event.composedPath().includes(element)));
  return element;
}

export class Toolbar {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    const { address, panes } = timeline;
    const rearrange = (/** @type {() => void} */ change) => {
      change();
      panes.forEach((pane) => pane.layout.update());
    };
    const forget = (/** @type {Record<string, string>} */ keys) =>
      rearrange(() => panes.forEach((pane) => pane.layout.own.set(keys)));
    this.filter = searchInput("Filter tracks", "", (filter) => {
      rearrange(() => address.set({ filter }));
      panes.forEach((pane) => pane.scrollTo(0));
    });
    this.filter.classList.add("short");
    this.unhide = button("", () => forget({ hide: "" }));
    const names = [...new Set(panes.flatMap((pane) => pane.run.outline.plots.map((plot) => plot.name)))];
    this.plots = new Map(
      names.map((name) => [name, checkbox(name, true, () => rearrange(() => address.toggle("off", name)))]),
    );
    const actions = [
      button("Fold all", () => panes.forEach((pane) => pane.layout.foldAll(true))),
      button("Unfold all", () => panes.forEach((pane) => pane.layout.foldAll(false))),
      button("Reset pins, order and folds", () => forget({ hide: "", pin: "", order: "", fold: "" })),
      button("Save as PNG", () => timeline.savePicture()),
    ];
    this.element = make(
      "div",
      "toolbar",
      ...timeline.finder.elements,
      make("span", "gap"),
      ...timeline.stepper.elements,
      this.filter,
      this.unhide,
      menu("Tracks", actions),
      names.length > 0 && menu("Plots", [...this.plots.values()]),
      button("−", () => timeline.zoom(2), "Zoom out (S)"),
      button("+", () => timeline.zoom(0.5), "Zoom in (W)"),
      button("All", () => timeline.jumpTo(timeline.whole), "Show the whole run (0)"),
    );
  }

  /** Follows the address. */
  update() {
    const { address, panes } = this.timeline;
    if (this.filter.value !== address.get("filter")) this.filter.value = address.get("filter");
    const off = new Set(address.getList("off"));
    this.plots.forEach(({ box }, name) => (box.checked = !off.has(name)));
    const hidden = panes.flatMap((pane) => pane.layout.own.getList("hide")).length;
    Object.assign(this.unhide, { hidden: !hidden, textContent: `Show ${count(hidden)} hidden` });
  }
}
