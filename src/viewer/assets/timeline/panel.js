// The panel below a timeline. A range or the matches of a search stand on its left, and the selected span on its right.

import { byKind } from "../columns.js";
import { button, fill, link, make } from "../dom.js";
import { counted } from "../format.js";
import { searchFor } from "../jumps.js";
import { textOf } from "../run.js";
import { table } from "../table.js";
import { handle } from "./handles.js";
import { addUp } from "./range.js";
import { spanTable } from "./spanlist.js";

/**
 * @import {Key, Window} from "../run.js"
 * @import {Timeline} from "./index.js"
 * @import {Pane} from "./pane.js"
 */

const [LOWEST, ROOM_ABOVE] = [60, 220];

/** Of two runs, it says which is meant. @param {Pane} pane @param {string} text */
function headingFor(pane, text) {
  return make("h2", "", [pane.title, text].filter(Boolean).join(" · "));
}

export class Panel {
  #list = make("div", { className: "list", hidden: true });
  #span = make("div", { className: "span", hidden: true });
  /** Counts what the list was asked to show, so that a slow answer cannot replace a later one. */
  #request = 0;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    const border = handle({
      title: "Resize the panel",
      isUpright: false,
      current: () => this.element.offsetHeight,
      sizeAt: (event) => this.element.getBoundingClientRect().bottom - event.clientY,
      resize: (height) => {
        timeline.address.set({ panel: String(Math.max(LOWEST, height)) });
        this.fitHeight();
      },
    });
    /** @type {HTMLElement} */
    this.element = make("div", { className: "panel", hidden: true }, border, this.#list, this.#span);
  }

  fitHeight() {
    const height = Number(this.timeline.address.get("panel"));
    this.element.style.height = height ? `clamp(${LOWEST}px, ${height}px, 100vh - ${ROOM_ABOVE}px)` : "";
  }

  /** Without children the part is closed. @param {HTMLElement} part @param {HTMLElement[]} children @param {() => unknown} onclose */
  #fill(part, children, onclose) {
    const close = Object.assign(button("✕", onclose, "Close (Esc)"), { className: "close" });
    fill(part, ...(children.length ? [close, ...children] : []));
    [part.hidden, part.scrollTop] = [!children.length, 0];
    this.element.hidden = this.#list.hidden && this.#span.hidden;
    this.#markSelected();
    this.timeline.redraw();
  }

  #markSelected() {
    const id = String(this.timeline.panes.find((pane) => pane.selected)?.selected?.id);
    for (const row of this.#list.querySelectorAll("tr")) row.classList.toggle("chosen", row.dataset.span === id);
    this.#list.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {HTMLElement[]} children */
  showSpan(children) {
    this.#fill(this.#span, children, () => this.timeline.unselect());
  }

  /** @param {HTMLElement[]} children */
  #showList(children) {
    this.#fill(this.#list, children, () => this.timeline.closeList());
  }

  /** Returns what reports progress on this request, until there is another. */
  #begin() {
    const [request, status] = [++this.#request, make("p", "faint")];
    this.#showList([status]);
    return (/** @type {number} */ share) => {
      status.textContent = `Adding up: ${Math.round(100 * share)}%`;
      return request === this.#request;
    };
  }

  hideList() {
    this.#request++;
    this.#showList([]);
  }

  async showMatches() {
    const { timeline } = this;
    const spans = await timeline.finder.list(this.#begin());
    if (!spans) return;
    const pane = await timeline.finder.searchedPane();
    const listed = spanTable(pane.run, `${timeline.address.prefix}spans`, spans, (span) =>
      timeline.jumpToSpan(pane, span),
    );
    this.#showList([headingFor(pane, counted(spans.count, "match")), listed]);
  }

  /** @param {Pane} pane @param {Window} range in its run's time @param {boolean} listsSpans */
  async showRange(pane, range, listsSpans) {
    const { timeline } = this;
    const { run, layout } = pane;
    const chosen = layout.chosenTracks;
    const found = await addUp(run, range, chosen, this.#begin());
    if (!found) return;
    const length = range.to - range.from;
    const [from, to] = [range.from, range.to].map((time) => run.time(time, length / 1000));
    const scope = chosen
      ? `On ${counted(chosen.size, "ticked track")}. `
      : "On all tracks. Tick some to count only those. ";
    const title = headingFor(pane, `${run.time(length)}, from ${from} to ${to}`);
    const toOther = link(
      listsSpans ? "Add up by name" : `List its ${counted(found.spans.count, "span")}`,
      () => timeline.toggleList(),
      "",
    );
    const head = make("div", "head", title, make("span", "faint", scope), toOther);
    const { prefix } = timeline.address;
    if (listsSpans)
      return this.#showList([
        head,
        spanTable(run, `${prefix}spans`, found.spans, (span) => timeline.jumpToSpan(pane, span)),
      ]);

    const longest = new Map(found.rows.map((row) => [textOf(row), row.more.longest]));
    const follow = (/** @type {Key} */ key) => {
      const span = longest.get(textOf(key));
      if (span) timeline.jumpToSpan(pane, span, searchFor(key));
    };
    const caption = "A name leads to its longest span in the range.";
    this.#showList([
      head,
      table({
        id: `${prefix}range`,
        ...byKind(run, found.rows, follow),
        rows: found.rows,
        unit: run.outline.unit,
        first: 10,
        caption,
      }),
    ]);
  }
}
