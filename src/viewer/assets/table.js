// A table that sorts by any column.

import { bar, button, fill, make } from "./dom.js";
import { count } from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value what it sorts by. A column without any is left out
 * @property {(row: Row) => import("./dom.js").Child} [show]
 * @property {(row: Row) => number} [share] draws a bar
 * @property {"text" | "wide"} [look]
 */

const PAGE = 200;

/** @template Row @param {Column<Row>[]} allColumns @param {Row[]} rows in their first order */
export function table(allColumns, rows) {
  const columns = allColumns.filter((column) => rows.some((row) => column.value(row)));
  const [sorted, body] = [[...rows], make("tbody")];
  let shown = PAGE;
  const more = button("", () => ((shown += 5 * PAGE), render()));
  more.className = "more";

  /** @param {Row} row @param {Column<Row>} column */
  const cell = (row, column) =>
    make(
      "td",
      column.look ?? "",
      column.show ? column.show(row) : String(column.value(row)),
      column.share && bar(column.share(row)),
    );
  function render() {
    fill(body, ...sorted.slice(0, shown).map((row) => make("tr", "", ...columns.map((column) => cell(row, column)))));
    more.hidden = shown >= rows.length;
    more.textContent = `Show more of ${count(rows.length)} rows`;
  }
  const headings = columns.map((column) => {
    const sort = () => {
      const isAscending = heading.ariaSort ? heading.ariaSort === "descending" : !!column.look;
      sorted.sort((a, b) => {
        const [first, second] = [column.value(isAscending ? a : b), column.value(isAscending ? b : a)];
        return first < second ? -1 : first > second ? 1 : 0;
      });
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = isAscending ? "ascending" : "descending";
      render();
    };
    const heading = make("th", column.look ? "text" : "", button(column.title, sort, "Sort"));
    return heading;
  });
  render();
  if (!rows.length) return make("p", "faint", "Nothing to show.");
  return make("div", "", make("table", "", make("thead", "", make("tr", "", ...headings)), body), more);
}
