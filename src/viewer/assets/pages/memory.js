// Each memory over time, and what held it at its peak.

import { plotChart, showMoment } from "../charts/plots.js";
import { bytesColumn, nameCell, rankColumn, shareColumn } from "../columns.js";
import { link, make } from "../dom.js";
import { bytes } from "../format.js";
import { showNameOnRank } from "../jumps.js";
import { page } from "../parts.js";
import * as route from "../route.js";
import { table } from "../table.js";

/**
 * @import {Run} from "../run.js"
 * @import {Column} from "../table.js"
 * @typedef {{name: string, bytes: number}} Holder
 * @typedef {{rank: number, name: string, peak_bytes: number, peak_at_ns: number, reserved_bytes: number | null, capacity_bytes: number | null, holders: Holder[]}} Memory
 */

/** @param {Run} run */
export async function memoryView(run) {
  /** @type {{rows: Memory[]}} */
  const { rows } = await run.json("memory");
  const chosen = rows[Number(route.get("memory.row"))] ?? rows[0];
  const title = (run.hasRanks ? `Rank ${chosen.rank} · ` : "") + chosen.name;
  const plots = run.outline.plots.filter(
    ({ group, rank, name }) =>
      group === "Memory" && rank === chosen.rank && [chosen.name, `${chosen.name}, reserved`].includes(name),
  );
  const choose = (/** @type {Memory} */ row) => route.go({ "memory.row": String(rows.indexOf(row)) });
  /** @type {Column<Memory>[]} */
  const columns = [
    rankColumn(),
    { title: "Memory", look: "wide", value: (row) => row.name, show: (row) => link(row.name, () => choose(row)) },
    bytesColumn("Peak", (row) => row.peak_bytes),
    {
      title: "At",
      value: (row) => row.peak_at_ns,
      show: (row) => link(run.time(row.peak_at_ns), () => showMoment(run, row.peak_at_ns), "Show it on the timeline"),
    },
    bytesColumn("Reserved", (row) => row.reserved_bytes),
    bytesColumn("Capacity", (row) => row.capacity_bytes),
  ];
  /** @type {Column<Holder>[]} */
  const holderColumns = [
    {
      title: "Holder",
      look: "wide",
      value: (row) => row.name,
      show: ({ name }) => nameCell(run, { name, domain: "", kind: "" }, (key) => showNameOnRank(run, key, chosen.rank)),
    },
    bytesColumn("Bytes", (row) => row.bytes),
    shareColumn("Share", (row) => row.bytes / chosen.peak_bytes, "Of the peak"),
  ];
  const { unit } = run.outline;
  const decorate = (/** @type {HTMLElement} */ element, /** @type {Memory} */ row) =>
    element.classList.toggle("chosen", row === chosen);
  return [
    page(
      "memory",
      plots.length > 0 && (await plotChart(run, `${title} over time`, plots, chosen.peak_at_ns)),
      table({ id: "memory", columns, rows, unit, first: 8, decorate, caption: "A name shows that memory over time." }),
      make("h2", "", `What held ${title} at its peak of ${bytes(chosen.peak_bytes)}`),
      table({ id: "holders", columns: holderColumns, rows: chosen.holders, unit, first: 20 }),
    ),
  ];
}
