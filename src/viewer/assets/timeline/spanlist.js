// The spans of a search or a range, one to a row.

import { timeColumn } from "../columns.js";
import { link } from "../dom.js";
import { count } from "../format.js";
import { table } from "../table.js";
import { briefName } from "./names.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Run} from "../run.js"
 * @typedef {{name: string, domain: string, kind: string, track: string, start_ns: number, duration_ns: number, exclusive_ns: number, more: Item}} Row
 */

const MOST_SPANS = 20_000;

/** Keeps the longest of those that it is given. */
export class LongestSpans {
  /** @type {Item[]} */
  #items = [];
  count = 0;

  /** @param {Item} item */
  add(item) {
    this.count++;
    if (this.#items.push(item) >= 2 * MOST_SPANS) this.#trim();
  }

  #trim() {
    this.#items = this.#items.sort((a, b) => b.end - b.start - (a.end - a.start)).slice(0, MOST_SPANS);
  }

  /** In order of time. */
  get items() {
    this.#trim();
    return this.#items.sort((a, b) => a.start - b.start || a.id - b.id);
  }
}

/** @param {Run} run @param {string} id @param {LongestSpans} spans @param {(span: Item) => unknown} select */
export function spanTable(run, id, spans, select) {
  const rows = spans.items.map((item) => {
    const { name, domain, kind } = run.outline.names[item.name];
    const times = { start_ns: item.start, duration_ns: item.end - item.start, exclusive_ns: item.own };
    return { name, domain, kind, track: run.placeOf(item.row), ...times, more: item };
  });
  /** @type {import("../table.js").Column<Row>[]} */
  const columns = [
    {
      title: "Name",
      look: "wide",
      value: (row) => run.title(row.more.name),
      spellings: (row) => run.spellingsOf(run.outline.names[row.more.name]),
      show: (row) => link(run.title(row.more.name), () => select(row.more), row.name),
    },
    { title: "Start", value: (row) => row.start_ns, show: (row) => run.time(row.start_ns, 1) },
    timeColumn(run, "Duration", (row) => row.duration_ns),
    timeColumn(run, "Self", (row) => row.exclusive_ns),
    { title: "Track", look: "text", value: (row) => row.track, show: (row) => briefName(row.track) },
  ];
  const decorate = (/** @type {HTMLElement} */ element, /** @type {Row} */ row) =>
    void (element.dataset.span = String(row.more.id));
  const caption =
    rows.length < spans.count ? `These are the ${count(rows.length)} longest of ${count(spans.count)}.` : "";
  return table({ id, columns, rows, unit: run.outline.unit, caption, decorate });
}
