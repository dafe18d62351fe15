// The controls above a timeline.

import { button, make, patternInput } from "../dom.js";

/** @import {Timeline} from "./index.js" */

export class Toolbar {
  found = make("span", { className: "faint", role: "status" });
  step = make("span", "faint");

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.input = patternInput("Search by regular expression", (_, text) => timeline.search(text, ""));
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Enter") timeline.findNext(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") this.input.blur();
    });
    this.path = button("Critical path", () => timeline.togglePath(), "Show or hide the critical path (C)");
    this.stepping = make(
      "span",
      { hidden: true },
      button("‹", () => timeline.stepAlong(-1), "Previous step ([)"),
      " ",
      button("›", () => timeline.stepAlong(1), "Next step (])"),
    );

    const names = [...new Set(timeline.panes.flatMap((pane) => pane.run.outline.plots.map((plot) => plot.name)))];
    this.plots = new Map(
      names.map((name) => [name, make("input", { type: "checkbox", onchange: () => timeline.togglePlot(name) })]),
    );
    const choices = [...this.plots].map(([name, box]) => make("label", "", box, ` ${name}`));
    this.element = make(
      "div",
      "toolbar",
      this.input,
      button("‹", () => timeline.findNext(-1), "Previous match (Shift + Enter)"),
      button("›", () => timeline.findNext(1), "Next match (Enter)"),
      this.found,
      make("span", "gap"),
      this.step,
      this.stepping,
      this.path,
      names.length > 0 && make("details", "menu", make("summary", "", "Plots"), make("div", "", ...choices)),
      button("−", () => timeline.zoom(2), "Zoom out (S)"),
      button("+", () => timeline.zoom(0.5), "Zoom in (W)"),
      button("All", () => timeline.show(timeline.whole), "Show the whole run (0)"),
    );
  }
}
