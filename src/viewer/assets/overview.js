// The first page: what the run is, what it waited for, and where its time went.

import { link, make } from "./dom.js";
import { bytes, count, percent } from "./format.js";
import { colourOfMeaning, css } from "./palette.js";
import { go } from "./route.js";
import { kindColumn, nameColumn, timeColumn, totalColumns } from "./summary.js";
import { table } from "./table.js";

/**
 * @import {Key, Note, Plot, Run} from "./run.js"
 * @import {Child} from "./dom.js"
 * @import {Column} from "./table.js"
 * @typedef {Key & {on_path_ns: number}} PathRow
 * @typedef {{start: number, end: number, recorded: number, subject: string | null, reasons: [string, number][], rows: PathRow[], names: string[], notes: Note[]}} Path
 * @typedef {{rank: number, name: string, utilization: number}} Use
 * @typedef {Record<"rank" | "communication_ns" | "copy_bytes", number> & {name: string, model: string, overlap: number | null, busy_share: number | null, idle: {host_late_ns: number}}} Device
 */

const ROWS = 8;

/** @param {string} title @param {Child[]} children */
const card = (title, ...children) => make("section", "card", make("h2", "", title), ...children);

/** @param {Run} run */
export async function overviewView(run) {
  const [summary, path, tracks] = await Promise.all(["summary", "path", "tracks"].map((name) => run.json(name)));
  /** @type {import("./summary.js").Row[]} */
  const rows = summary.rows;
  /** @type {[string, string | number | undefined][]} */
  const figures = [
    ["Duration", run.time(summary.duration_ns)],
    ["Ranks", summary.process_count > 1 ? count(summary.process_count) : ""],
    ["GPUs", summary.devices.length],
    ["Tracks", count(run.tracks.length)],
    ["Spans", count(rows.reduce((sum, row) => sum + row.count, 0))],
    ["Median step", summary.steps && run.time(summary.steps.median_period_ns)],
  ];
  const shown = figures
    .filter((figure) => figure[1])
    .map(([title, value]) => make("div", "", make("span", "faint", title), make("b", "", String(value))));
  const cards = [
    pathCard(run, path),
    timeCard(run, rows),
    statesCard(run) ?? utilizationCard(run, summary.devices, tracks),
    notesCard([...run.listing.notes, ...path.notes]),
  ];
  return [make("div", "page", make("div", "figures", ...shown), make("div", "cards", ...cards))];
}

/** @param {Run} run @param {Path} path */
function pathCard(run, path) {
  const length = path.recorded;
  const reasons = path.reasons.filter(([, time]) => time > 0).sort((a, b) => b[1] - a[1]);
  const background = (/** @type {string} */ reason) => css(colourOfMeaning(reason));
  const share = (/** @type {PathRow} */ row) => row.on_path_ns / length;
  /** @type {Column<PathRow>[]} */
  const columns = [
    nameColumn(run),
    kindColumn,
    timeColumn(run, "On path", (row) => row.on_path_ns),
    { title: "Share", value: share, show: (row) => percent(share(row)), share },
  ];
  const swatch = (/** @type {string} */ reason) =>
    make("span", { className: "swatch", style: { background: background(reason) } });
  return card(
    "Critical path",
    make(
      "p",
      "",
      `${run.time(length)}${path.subject ? `, along ${path.subject}` : ""}. `,
      link("Show it on the timeline", () => go({ view: "timeline", path: "on" }), ""),
    ),
    make(
      "div",
      "strip",
      ...reasons.map(([reason, time]) =>
        make("div", { title: reason, style: { flex: String(time / length), background: background(reason) } }),
      ),
    ),
    make(
      "div",
      "legend",
      ...reasons.map(([reason, time]) => make("span", "", swatch(reason), `${reason} ${percent(time / length)}`)),
    ),
    table(columns, path.rows.slice(0, ROWS)),
  );
}

/** @param {Run} run @param {import("./summary.js").Row[]} rows */
function timeCard(run, rows) {
  const working = rows.filter((row) => !row.is_waiting && !["os", "instance"].includes(row.kind));
  const all = link(`All ${count(rows.length)} names`, () => go({ view: "summary" }), "");
  return card("Where the time went", table(totalColumns(run, working), working.slice(0, ROWS + 2)), make("p", "", all));
}

/** @param {Run} run @param {Device[]} devices @param {Use[]} tracks */
function utilizationCard(run, devices, tracks) {
  const { plots, end } = run.outline;
  const classes = plots
    .filter((plot) => plot.group === "Utilization")
    .map((plot) => ({ ...plot, utilization: plot.area / 100 / end }));
  const title = (/** @type {{rank: number, name: string}} */ row) =>
    (run.hasRanks ? `rank ${row.rank} · ` : "") + row.name;
  const use = (/** @type {Device} */ device) => device.busy_share ?? 0;
  /** @type {Column<Device>[]} */
  const deviceColumns = [
    { title: "GPU", look: "wide", value: (device) => `${title(device)}${device.model && `, ${device.model}`}` },
    timeColumn(run, "Host late", (device) => device.idle.host_late_ns),
    {
      title: "Comm hidden",
      value: (device) => device.communication_ns && (device.overlap ?? 0),
      show: (device) => percent(device.overlap ?? NaN),
    },
    { title: "Copied", value: (device) => device.copy_bytes, show: (device) => bytes(device.copy_bytes) },
    {
      title: "Busy",
      value: use,
      show: (device) => (device.busy_share === null ? "unknown" : percent(device.busy_share)),
      share: use,
    },
  ];
  /** @type {Column<Use>[]} */
  const columns = [
    { title: classes.length ? "Class" : "Track", look: "wide", value: title },
    {
      title: "Busy",
      value: (row) => row.utilization,
      show: (row) => percent(row.utilization),
      share: (row) => row.utilization,
    },
  ];
  return card(
    "Utilization",
    devices.length > 0 && table(deviceColumns, devices.slice(0, 2 * ROWS)),
    table(columns, classes.length ? classes.slice(0, 4 * ROWS) : tracks.slice(0, ROWS)),
  );
}

/** A thread trace's slots are always busy, so what its waves did says more. @param {Run} run */
function statesCard(run) {
  const states = run.outline.plots.filter((plot) => plot.group === "Wave states").sort((a, b) => b.area - a.area);
  const whole = states.reduce((sum, state) => sum + state.area, 0);
  const share = (/** @type {Plot} */ state) => state.area / whole;
  /** @type {Column<Plot>[]} */
  const columns = [
    { title: "State", look: "wide", value: (state) => state.name },
    timeColumn(run, "Over all waves", (state) => state.area),
    { title: "Share", value: share, show: (state) => percent(share(state)), share },
  ];
  return whole ? card("Wave states", table(columns, states)) : null;
}

/** @param {Note[]} notes */
function notesCard(notes) {
  const line = (/** @type {Note} */ note) => {
    const extent = [note.file, note.count > 1 && `${count(note.count)} times`, note.first].filter(Boolean).join(", ");
    return make(
      "p",
      "",
      make("b", note.severity === "damage" ? "damage" : "", `${note.code}: `),
      note.message,
      extent && make("span", "faint", ` (${extent})`),
    );
  };
  return card(
    "Notes from the import",
    ...(notes.length
      ? notes.slice(0, 100).map(line)
      : [make("p", "faint", "Nothing was skipped, repaired or guessed.")]),
  );
}
