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
  /** Settles when the panes have their matches. */
  #search = Promise.resolve();
  /** What those are for. */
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

  /** Follows the address and the tracks that are shown. Returns whether it searches anew. */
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
    const rows = panes.map((pane) => (query.text ? pane.layout.keptRows : null));
    const searched = JSON.stringify([query, rows.map((own) => own?.join(""))]);
    if (searched === this.#searched) return false;
    this.#searched = searched;
    const progress = (/** @type {number} */ share) => {
      if (own === this.#search) this.status.textContent = `Searching: ${Math.round(100 * share)}%`;
      return own === this.#search;
    };
    const search = async () => {
      await new Promise((resolve) => setTimeout(resolve, query.text ? PAUSE : 0));
      if (own !== this.#search) return;
      const all = await Promise.all(
        panes.map((pane, at) => (query.text ? Matches.find(pane.run, query, rows[at], progress) : undefined)),
      );
      if (own !== this.#search) return;
      panes.forEach((pane, position) => (pane.matches = all[position]));
      this.timeline.redraw();
      await this.report();
    };
    /** @type {Promise<void>} */
    const own = (this.#search = search());
    return true;
  }

  /** Of two runs it is the one that has the selection, unless only the other has matches. */
  get #pane() {
    const { panes, main } = this.timeline;
    const having = panes.filter((pane) => pane.matches?.count);
    return having.find((pane) => pane.selected) ?? having.at(-1) ?? main;
  }

  /** The pane whose matches are stepped through and listed, once they are known. */
  async searchedPane() {
    for (let awaited; awaited !== this.#search;) await (awaited = this.#search);
    return this.#pane;
  }

  /** Says how many there are, and which of them is selected. */
  async report() {
    const [{ panes }, searched] = [this.timeline, this.#pane];
    const own = ++this.#reports;
    const { matches, selected } = searched;
    const position = selected && matches?.has(selected) && (await matches.positionOf(selected));
    if (own !== this.#reports) return;
    const texts = panes.map((pane) => {
      const all = pane.matches?.count ?? 0;
      return pane === searched && position ? `${count(position)} of ${count(all)}` : counted(all, "match");
    });
    const scope = panes.some((pane) => pane.matches?.rows) ? " on the shown tracks" : "";
    this.status.textContent = matches ? texts.join(" → ") + scope : "";
  }

  /** @param {1 | -1} direction */
  async goToNext(direction) {
    const pane = await this.searchedPane();
    const { from, to } = this.timeline.window;
    const edge = { start: (direction > 0 ? from : to) + pane.offset, id: -1 };
    const found = await pane.matches?.next(pane.selected ?? edge, direction);
    if (found) await this.timeline.jumpToSpan(pane, found);
  }

  /** Undefined if it was stopped. @param {import("./search.js").Progress} progress */
  async list(progress) {
    const { matches } = await this.searchedPane();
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
