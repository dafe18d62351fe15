// A table that sorts by any column, filters, and downloads as CSV. The address keeps its order and its filter.

import { bar, button, fill, link, make, searchInput } from "./dom.js";
import { count } from "./format.js";
import { matching } from "./matching.js";
import * as route from "./route.js";
import { saveCsv } from "./saving.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string | null | undefined} value what it sorts by. A column without any is left out
 * @property {(row: Row) => import("./dom.js").Child} [show]
 * @property {(row: Row) => number} [share] draws a bar
 * @property {(row: Row) => string[]} [spellings] what the filter looks in, if that is not just a text value
 * @property {"text" | "wide"} [look]
 * @property {string} [hint] what the column means
 */

/**
 * @template Row
 * @typedef {object} Layout
 * @property {string} id sets its keys in the address apart, and names its file
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows in their first order
 * @property {import("./format.js").Unit} [unit] with it, the table has a filter and a download
 * @property {import("./dom.js").Child} [caption] stands beside those
 * @property {{key: string, title: string, has: (row: Row) => boolean}[]} [sections]
 * @property {number} [first] how many rows of a section are shown at first
 * @property {(element: HTMLElement, row: Row) => void} [decorate]
 */

const [FIRST_ROWS, MORE_ROWS] = [100, 500];

/** Rows without a value come last either way. @template Row @param {Row[]} rows @param {Column<Row>} column @param {number} direction */
function sorted(rows, column, direction) {
  const keyed = rows.map((row) => ({ row, key: column.value(row) ?? "" }));
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === "" || b === "") return Number(a === "") - Number(b === "");
    return direction * (a < b ? -1 : Number(a > b));
  });
  return keyed.map(({ row }) => row);
}

/** @template Row @param {Layout<Row>} layout */
export function table(layout) {
  const { id, rows, unit, first = FIRST_ROWS, sections = [{ key: "", title: "", has: () => true }] } = layout;
  if (!rows.length) return make("p", "faint", "Nothing to show.");
  const columns = layout.columns.filter((column) => rows.some((row) => column.value(row)));
  const element = make("table", { ariaLabel: id });
  const found = make("span", "faint");
  /** @type {Row[][]} */
  let chosen = [];

  /** @param {Row} row */
  const spellingsOf = (row) =>
    columns.flatMap((column) => column.spellings?.(row) ?? (column.look ? [String(column.value(row) ?? "")] : []));

  /** @param {Row} row */
  function line(row) {
    const cell = (/** @type {Column<Row>} */ column) => {
      const shown = column.show ? column.show(row) : String(column.value(row) ?? "");
      const title = column.look && typeof shown === "string" ? shown : "";
      return make(
        "td",
        { className: column.look ?? "", title },
        shown,
        column.share && shown && bar(column.share(row)),
      );
    };
    const made = make("tr", "", ...columns.map(cell));
    layout.decorate?.(made, row);
    return made;
  }

  /** @param {Column<Row>} column @param {string} order */
  function heading(column, order) {
    const ariaSort = order === column.title ? "ascending" : order === `-${column.title}` ? "descending" : null;
    const isAscending = ariaSort ? ariaSort === "descending" : !!column.look || column.title === "Line";
    const sort = () => reorder({ [`${id}.sort`]: (isAscending ? "" : "-") + column.title });
    return make(
      "th",
      { className: column.look ? "text" : "", ariaSort },
      button(column.title, sort, column.hint ?? "Sort"),
    );
  }

  /** @param {{key: string, title: string}} section @param {Row[]} own */
  function body({ key, title }, own) {
    const moreKey = `${id}.more${key && `.${key}`}`;
    const limit = Number(route.get(moreKey)) || first;
    const across = (/** @type {string} */ className, /** @type {import("./dom.js").Child} */ child) =>
      make("tr", className, make("td", { colSpan: columns.length, className: "text" }, child));
    const made = make("tbody", "", title && across("section", title));
    own.slice(0, limit).forEach((row) => made.append(line(row)));
    const showMore = () => change({ [moreKey]: String(limit + MORE_ROWS) });
    if (own.length > limit && unit)
      made.append(across("more", link(`Show more of ${count(own.length)} rows`, showMore, "")));
    return made;
  }

  function render() {
    const order = route.get(`${id}.sort`);
    const column = columns.find(({ title }) => order === title || order === `-${title}`);
    const filtered = matching(rows, unit ? route.get(`${id}.filter`) : "", spellingsOf);
    const all = column ? sorted(filtered, column, order === column.title ? 1 : -1) : filtered;
    chosen = sections.map((section) => all.filter(section.has));
    found.textContent = all.length < rows.length ? `${count(all.length)} of ${count(rows.length)} rows` : "";
    const bodies = sections.map((section, position) => chosen[position].length > 0 && body(section, chosen[position]));
    fill(element, make("thead", "", make("tr", "", ...columns.map((column) => heading(column, order)))), ...bodies);
  }

  /** @param {Record<string, string>} changes */
  function change(changes) {
    route.set(changes);
    render();
  }

  /** The first rows are then the ones to look at. @param {Record<string, string>} changes */
  function reorder(changes) {
    change(changes);
    // Headings that stick to the top have left the table's first rows above them.
    const isScrolledPast =
      (element.querySelector("th")?.getBoundingClientRect().top ?? 0) > element.getBoundingClientRect().top + 1;
    if (isScrolledPast) (unit ? element.parentElement : element)?.scrollIntoView({ block: "start" });
  }

  render();
  if (!unit) return element;
  const filter = searchInput("Filter", route.get(`${id}.filter`), (text) => reorder({ [`${id}.filter`]: text }));
  const download = button("CSV", () => saveCsv(id, /** @type {object[]} */ (chosen.flat()), unit), "Download as CSV");
  return make(
    "div",
    "",
    make("div", "tools", filter, found, make("span", "caption faint", layout.caption), download),
    element,
  );
}
