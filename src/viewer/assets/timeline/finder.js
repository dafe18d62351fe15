// A timeline's search: its box, what it has found, and the list of that.

import { button, checkbox, make, searchInput } from "../dom.js";
import { count, counted } from "../format.js";
import { Matches, forEachLeaf } from "./search.js";
import { LongestSpans } from "./spanlist.js";

/** @import {Timeline} from "./index.js" */

/** So long after the last key, a search begins. */
const PAUSE = 80;

export class Finder {
  status = make("span", { className: "faint", role: "status" });
  /** Those of the last run. @type {Promise<Matches | undefined>} */
  matches = Promise.resolve(undefined);
  /** What `matches` are for. */
  #searched = "";
  #reports = 0;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.input = searchInput("Search", "", (q) => this.#change({ q, domain: "", kind: "" }));
    this.input.title = "A name as it is shown, a part of it, or a regular expression";
    this.input.addEventListener(
      "keydown",
      (event) => void (event.key === "Enter" && this.goToNext(event.shiftKey ? -1 : 1)),
    );
    this.inArgs = checkbox("in args", false, (isOn) => this.#change({ args: isOn ? "on" : "" }));
    this.listButton = button("List", () => timeline.toggleList(), "List the spans of the search or the range (L)");
    this.elements = [
      this.input,
      this.inArgs,
      button("‹", () => this.goToNext(-1), "Previous match (Shift + Enter)"),
      button("›", () => this.goToNext(1), "Next match (Enter)"),
      this.listButton,
      this.status,
    ];
  }

  /** @param {Record<string, string>} keys */
  #change(keys) {
    this.timeline.address.set(keys);
    this.update();
    if (!this.timeline.range) this.timeline.showList();
  }

  end() {
    this.#change({ q: "", domain: "", kind: "" });
  }

  /** Follows the address. */
  update() {
    const { address, panes } = this.timeline;
    const query = {
      text: address.get("q"),
      domain: address.get("domain"),
      kind: address.get("kind"),
      inArgs: !!address.get("args"),
    };
    if (this.input.value !== query.text) this.input.value = query.text;
    this.inArgs.box.checked = query.inArgs;
    const searched = JSON.stringify(query);
    if (searched === this.#searched) return;
    this.#searched = searched;
    const progress = (/** @type {number} */ share) => {
      if (own === this.matches) this.status.textContent = `Searching args: ${Math.round(100 * share)}%`;
      return own === this.matches;
    };
    const search = async () => {
      await new Promise((resolve) => setTimeout(resolve, query.text ? PAUSE : 0));
      if (own !== this.matches) return undefined;
      const all = await Promise.all(
        panes.map((pane) => (query.text ? Matches.find(pane.run, query, progress) : undefined)),
      );
      if (own !== this.matches) return undefined;
      panes.forEach((pane, position) => (pane.matches = all[position]));
      this.timeline.redraw();
      await this.report();
      return all.at(-1);
    };
    /** @type {Promise<Matches | undefined>} */
    const own = (this.matches = search());
  }

  /** Says how many there are, and which of them is selected. */
  async report() {
    const { panes, main } = this.timeline;
    const own = ++this.#reports;
    const { matches, selected } = main;
    const position = selected && matches?.has(selected) && (await matches.positionOf(selected));
    if (own !== this.#reports) return;
    const texts = panes.map((pane) => {
      const all = pane.matches?.count ?? 0;
      return pane === main && position ? `${count(position)} of ${count(all)}` : counted(all, "match");
    });
    this.status.textContent = matches ? texts.join(" → ") : "";
  }

  /** @param {1 | -1} direction */
  async goToNext(direction) {
    const { main, window } = this.timeline;
    const found = await (
      await this.matches
    )?.next(main.selected ?? { start: direction > 0 ? window.from : window.to, id: -1 }, direction);
    if (found) await this.timeline.jumpToSpan(main, found);
  }

  /** Undefined if it was stopped. @param {import("./search.js").Progress} progress */
  async list(progress) {
    const matches = await this.matches;
    if (!matches) return undefined;
    const spans = new LongestSpans();
    const leaves = [...matches.leaves.keys()];
    const isWhole = await forEachLeaf(
      leaves,
      (leaf) => matches.inLeaf(leaf),
      (items) => items.forEach((item) => spans.add(item)),
      progress,
    );
    return isWhole ? spans : undefined;
  }
}
