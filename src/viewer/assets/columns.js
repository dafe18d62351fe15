// The columns that many tables have.

import { link, make } from "./dom.js";
import { bytes, count, counted, metric, percent } from "./format.js";
import { showName, showSpan } from "./jumps.js";

/**
 * @import {Key, Run} from "./run.js"
 * @import {Column} from "./table.js"
 * @typedef {Key & {count: number, inclusive_ns: number, exclusive_ns: number, is_waiting: boolean}} Totals
 */

/** @param {Run} run @param {Key} key @param {(() => unknown) | false} follow */
function cellOfName(run, key, follow) {
  const title = run.titleOf(key);
  const hasDomain = key.domain && key.domain !== key.name && key.kind !== "range";
  const name = follow ? link(title, follow, key.name) : make("span", { title: key.name }, title);
  return make("span", "name", name, hasDomain && " ", hasDomain && make("span", "faint", key.domain));
}

/** A name that the timeline has leads there. @param {Run} run @param {Key} key @param {(key: Key) => unknown} [follow] */
export function nameCell(run, key, follow = showName) {
  return cellOfName(run, key, run.hasName(key.name) && (() => follow(key)));
}

/** It leads to one span, which may have another name. @param {Run} run @param {Key} key @param {number | null} span */
export function spanCell(run, key, span) {
  return cellOfName(run, key, span !== null && (() => showSpan(span)));
}

/** @param {Run} run @param {(key: Key) => unknown} [follow] @returns {Column<Key>} */
export function nameColumn(run, follow) {
  return {
    title: "Name",
    look: "wide",
    value: (row) => run.titleOf(row),
    spellings: (row) => run.spellingsOf(row),
    show: (row) => nameCell(run, row, follow),
  };
}

/** @template T @param {string} title @param {(row: T) => string} value @returns {Column<T>} */
export function faintColumn(title, value) {
  return { title, look: "text", value, show: (row) => make("span", "faint", value(row)) };
}

/** @type {Column<Key>} */
export const kindColumn = faintColumn("Kind", (row) => (row.kind === "none" ? "" : (row.kind ?? "")));

/** @param {(value: number) => string} format */
function numberColumn(format) {
  /** Blank where there is none of it. @template T @param {string} title @param {(row: T) => number | null | undefined} value @returns {Column<T>} */
  return (title, value) => ({ title, value, show: (row) => (value(row) ? format(value(row) ?? 0) : "") });
}

export const countColumn = numberColumn(count);
export const bytesColumn = numberColumn(bytes);
export const rateColumn = numberColumn(metric);

/** @template T @param {Run} run @param {string} title @param {(row: T) => number | null | undefined} value @returns {Column<T>} */
export function timeColumn(run, title, value) {
  return numberColumn((time) => run.time(time))(title, value);
}

/** It is left out if all rows are of rank 0. @returns {Column<{rank: number | null}>} */
export function rankColumn() {
  return { title: "Rank", value: (row) => row.rank, show: (row) => String(row.rank ?? "all") };
}

/** @template T @param {string} title @param {(row: T) => number} share @param {string} hint @returns {Column<T>} */
export function shareColumn(title, share, hint) {
  const value = (/** @type {T} */ row) => (Number.isFinite(share(row)) ? share(row) : null);
  return { title, value, show: (row) => percent(share(row)), share, hint };
}

/**
 * The sections of `summarize`, and the columns that its rows begin with. A share is of its whole section, whatever
 * a filter leaves of that.
 * @param {Run} run @param {Totals[]} rows @param {(key: Key) => unknown} [follow]
 */
export function byKind(run, rows, follow) {
  const sectionOf = (/** @type {Totals} */ row) => (row.is_waiting ? "waiting" : row.kind);
  const groups = Map.groupBy(rows, sectionOf);
  const totals = new Map([...groups].map(([key, own]) => [key, own.reduce((sum, row) => sum + row.exclusive_ns, 0)]));
  const sections = [...run.outline.kindOrder, "waiting"]
    .filter((key) => groups.has(key))
    .map((key) => {
      const names = counted(groups.get(key)?.length ?? 0, "name");
      // The life of a piece of memory is no time that anything spent.
      const extent = key === "instance" ? `the lifetimes of ${names}` : `${run.time(totals.get(key) ?? 0)} in ${names}`;
      return { key, title: `${key}: ${extent}`, has: (/** @type {Totals} */ row) => sectionOf(row) === key };
    });
  const exclusive = (/** @type {Totals} */ row) => (row.kind === "instance" ? NaN : row.exclusive_ns);
  /** @type {Column<Totals>[]} */
  const columns = [
    nameColumn(run, follow),
    timeColumn(run, "Exclusive", (row) => exclusive(row) || 0),
    shareColumn(
      "Share",
      (row) => exclusive(row) / (totals.get(sectionOf(row)) ?? 0),
      "Of the exclusive time of its section",
    ),
    timeColumn(run, "Inclusive", (row) => row.inclusive_ns),
    countColumn("Count", (row) => row.count),
  ];
  return { sections, columns };
}
