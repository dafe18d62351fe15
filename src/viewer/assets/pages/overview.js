// The first page: what bounds the run and what to do about it, and then where its time went.

import { byKind, kindColumn, nameColumn, shareColumn, timeColumn } from "../columns.js";
import { card, link, make } from "../dom.js";
import { count } from "../format.js";
import { page } from "../parts.js";
import { noteLines } from "../prose.js";
import { go } from "../route.js";
import { table } from "../table.js";
import { classTable, hottestTable, kernelFigures, stateTable } from "./costs.js";
import { diagnosis, stepChart, strip } from "./diagnosis.js";
import { busiestTables } from "./utilization.js";

/**
 * @import {Key, Note, Run} from "../run.js"
 * @import {Summary} from "./summary.js"
 * @typedef {Key & {on_path_ns: number}} PathRow
 * @typedef {{start: number, end: number, recorded: number, subject: string | null, reasons: [string, number][], rows: PathRow[], names: string[], notes: Note[]}} Path
 */

const ROWS = 8;
/** Of the first few kinds, so many names each. */
const [KINDS, ROWS_OF_A_KIND] = [3, 4];

/** @param {string} text @param {Record<string, string>} place */
const leadOn = (text, place) =>
  make(
    "p",
    "",
    link(text, () => go(place), ""),
  );

/** @param {Run} run */
export async function overviewView(run) {
  const [summary, path, explanation] = await Promise.all(["summary", "path", "explain"].map((name) => run.json(name)));
  const { figures, cards } = await (run.outline.isThreadTrace ? ofKernel(run) : ofSpans(run, summary));
  const shown = figures
    .filter(([, value]) => value)
    .map(([title, value]) => make("div", "", make("span", "faint", title), make("b", "", value)));
  const chart = await stepChart(run);
  const notes = noteLines([...run.listing.notes, ...explanation.notes, ...path.notes, ...summary.more]);
  const isDamaged = run.listing.notes.some((note) => note.severity === "damage");
  return [
    page(
      "overview",
      isDamaged && make("p", "damage", "The input is damaged, so figures may be too small. The notes below say how."),
      await diagnosis(run, explanation),
      make("div", "figures", ...shown),
      chart && make("div", "card", chart),
      make(
        "div",
        "cards",
        ...cards,
        path.recorded > 0 && pathCard(run, path),
        card("Notes", ...(notes.length ? notes : [make("p", "faint", "Nothing was skipped, repaired or guessed.")])),
      ),
    ),
  ];
}

/** @param {Run} run @param {Summary} summary */
async function ofSpans(run, summary) {
  const { rows, devices, steps } = summary;
  const figures = [
    ["Duration", run.time(summary.duration_ns - summary.start_ns)],
    ["Processes", summary.process_count > 1 ? count(summary.process_count) : ""],
    ["GPUs", devices.length ? count(devices.length) : ""],
    ["Spans", count(rows.reduce((sum, row) => sum + row.count, 0))],
    ["Median step", steps ? run.time(steps.median_period_ns) : ""],
  ];
  const { columns, sections } = byKind(run, rows);
  const working = sections.filter(({ key }) => !["waiting", "instance"].includes(key));
  const leading = (working.length ? working : sections).slice(0, KINDS);
  const first = Math.floor((KINDS * ROWS_OF_A_KIND) / Math.max(1, leading.length));
  const cards = [
    card(
      "Where the time went",
      table({ id: "top", columns, rows, sections: leading, first }),
      leadOn(`All ${count(rows.length)} names`, { view: "summary", "summary.by": "" }),
    ),
    run.has("tracks") &&
      card(
        "Utilization",
        ...(await busiestTables(run, devices, ROWS)),
        leadOn("All tracks", { view: "summary", "summary.by": "track" }),
      ),
  ];
  return { figures, cards };
}

/** @param {Run} run */
async function ofKernel(run) {
  /** @type {import("./costs.js").Profile} */
  const profile = await run.json("kernel");
  const states = stateTable(profile);
  const cards = [
    card("Hottest instructions", hottestTable(profile, ROWS), leadOn("All instructions", { view: "instructions" })),
    card("Cost by class", classTable(profile)),
    states && card(profile.overview.is_sampled ? "Why samples stalled" : "Wave states", states),
  ];
  return { figures: kernelFigures(profile), cards };
}

/** @param {Run} run @param {Path} path */
function pathCard(run, { recorded, subject, reasons, rows }) {
  /** @type {import("../table.js").Column<PathRow>[]} */
  const columns = [
    nameColumn(run),
    kindColumn,
    timeColumn(run, "On path", (row) => row.on_path_ns),
    shareColumn("Share", (row) => row.on_path_ns / recorded, "Of the path"),
  ];
  return card(
    "Critical path",
    make(
      "p",
      "",
      `${run.time(recorded)}${subject ? `, along ${subject}` : ", through the whole run"}. `,
      link("Show it on the timeline", () => go({ view: "timeline", path: "on" }), ""),
    ),
    strip(reasons.map(([reason, time]) => [reason, time / recorded])),
    table({ id: "onpath", columns, rows, first: ROWS }),
  );
}
