// Two sides: the verdict of `diff` with its table, their flame graph, and both timelines.

import { kindColumn, nameCell, timeColumn } from "../columns.js";
import { make } from "../dom.js";
import { amount, change, intervalText, signedPercent } from "../format.js";
import { page, viewOfParts } from "../parts.js";
import { noteLines, prose } from "../prose.js";
import { table } from "../table.js";
import { keptTimeline } from "../timeline/index.js";
import { keyOfInstruction } from "./costs.js";
import { flameView } from "./flame.js";

/**
 * @import {Block, Cell} from "../prose.js"
 * @import {Key, Note, Run} from "../run.js"
 * @typedef {{count: number, exclusive_ns: number, line?: number} | null} Times
 * @typedef {{mark: string, verdict: Cell, change: number | null, share: number | null, judged: number | null, interval: {low: number | null, high: number | null} | null}} Shown
 * @typedef {Key & {runs: [Times, Times], more: Shown}} Row
 * @typedef {{reason: string | null, judged_steps: number | null, runs: {rank_count: number}[], renames: {from: string, to: string}[], rows: Row[], shown: Shown[], opening: Block[], closing: Block[], notes: Note[]}} Diff
 */

/** A row of instructions has the base's text. This gives the head's, by line. @param {Run} run */
async function instructionsOf(run) {
  /** @type {import("./costs.js").Instruction[]} */
  const instructions = run.outline.isThreadTrace ? (await run.json("kernel")).instructions : [];
  return new Map(instructions.map((row) => [row.line, row]));
}

/** For each half of a likely rename, the other. @param {Diff} diff @param {Row[]} rows */
function partnersOf({ renames }, rows) {
  const marked = (/** @type {string} */ mark) =>
    new Map(rows.filter((row) => row.more.mark.startsWith(mark)).map((row) => [row.name, row]));
  const [olds, news] = [marked("(old name)"), marked("(new name)")];
  /** @type {Map<Row, Row>} */
  const partners = new Map();
  for (const { from, to } of renames) {
    const [before, after] = [olds.get(from), news.get(to)];
    if (before && after) partners.set(before, after).set(after, before);
  }
  return partners;
}

/** Where there is a verdict, it decides, so that noise has no colour. @param {Shown} shown */
function toneOf({ verdict, change }) {
  if (verdict.text) return verdict.tone;
  return !change ? "" : change > 0 ? "worse" : "better";
}

/** @param {Run} run @param {Run} base */
async function diffTable(run, base) {
  /** @type {Diff} */
  const diff = await run.json("diff");
  const instructions = await instructionsOf(run);
  const rows = diff.rows.map((row, position) => ({ ...row, more: diff.shown[position] }));
  const { unit, isThreadTrace } = run.outline;
  const current = (/** @type {Row} */ row) => instructions.get(row.runs[1]?.line ?? -1);
  const hasOtherOperands = (/** @type {Row} */ row) => (current(row)?.instruction ?? row.name) !== row.name;
  const markOf = (/** @type {Row} */ row) => (hasOtherOperands(row) ? "(other operands) " : row.more.mark);

  const partners = partnersOf(diff, rows);

  /** Says what a renamed row was, or became. @param {Row} row */
  function partnerText(row) {
    const partner = partners.get(row);
    const times = partner?.runs[0] ?? partner?.runs[1];
    if (!partner || !times) return "";
    const [word, side] = partner.runs[0] ? ["was", base] : ["is now", run];
    return `${word} ${run.time(times.exclusive_ns)} as ${side.titleOf(partner)}`;
  }

  /** @param {Row} row */
  function nameOf(row) {
    const instruction = current(row);
    const name = row.runs[1]
      ? nameCell(run, instruction ? keyOfInstruction(instruction) : row)
      : make("span", "", base.titleOf(row));
    const other = hasOtherOperands(row) ? `was ${row.name}` : partnerText(row);
    const earlier = other && make("div", { className: "faint earlier", title: other }, other);
    return make("div", "", make("span", "name", markOf(row) && make("span", "mark", markOf(row)), name), earlier);
  }
  /** @type {import("../table.js").Column<Row>[]} */
  const columns = [
    {
      title: "Verdict",
      look: "text",
      value: ({ more }) => more.verdict.text,
      show: ({ more }) => make("span", more.verdict.tone, more.verdict.text),
    },
    {
      title: "Name",
      look: "wide",
      value: (row) => run.titleOf(row),
      spellings: (row) => [
        ...(row.runs[1] ? run : base).spellingsOf(row),
        current(row)?.instruction ?? "",
        markOf(row),
        partnerText(row),
      ],
      show: nameOf,
    },
    ...(isThreadTrace ? [] : [kindColumn]),
    {
      title: "Change",
      hint: "Of the exclusive time. For a new name, net of the old one",
      value: ({ more }) => more.change,
      show: ({ more }) => more.change !== null && make("span", toneOf(more), change(more.change, unit)),
    },
    { title: "%", value: ({ more }) => more.share, show: ({ more }) => signedPercent(more.share) },
    {
      title: "Judged",
      hint: "The change that the verdict rests on",
      value: ({ more }) => more.judged,
      show: ({ more }) => signedPercent(more.judged),
    },
    {
      title: "Interval",
      value: ({ more }) => more.interval?.low,
      show: ({ more }) => make("span", "faint", intervalText(more.interval)),
    },
    timeColumn(run, "Before", (row) => row.runs[0]?.exclusive_ns),
    timeColumn(run, "After", (row) => row.runs[1]?.exclusive_ns),
    {
      title: isThreadTrace ? "Hits" : "Count",
      value: (row) => (row.runs[1] ?? row.runs[0])?.count,
      show: (row) => row.runs.map((times) => (times ? amount(times.count) : "–")).join(" → "),
    },
  ];
  const caption = isThreadTrace ? "Cycles of latency, per wave." : "Times are exclusive.";
  const notes = noteLines(diff.notes.filter((note) => note.severity !== "detail"));
  return [
    page(
      "diff",
      prose(diff.opening),
      table({ id: "diff", columns, rows, unit, caption, first: 20 }),
      rows.length > 0 && prose(diff.closing),
      notes.length > 0 && make("h2", "", "Notes"),
      ...notes,
    ),
  ];
}

/** What a reader of the flame graph must know of the two sides. @param {Diff} diff @param {boolean} isOfKernels */
function footingOf({ reason, judged_steps: steps, renames, runs: [before, after] }, isOfKernels) {
  const ranks = [before.rank_count, after.rank_count];
  return [
    reason && `Not comparable: ${reason}.`,
    isOfKernels && "Cycles are per wave.",
    steps && `The runs have different numbers of steps, so both are scaled to ${steps}.`,
    ranks[0] !== ranks[1] && `The runs have ${ranks.join(" and ")} ranks, and frames are sums over those.`,
    renames.length > 0 && "A name that has changed is one frame that went and one that came.",
    "Colours include noise; the table has the verdicts.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** Returns what opens it. @param {Run} run @param {Run} base */
export function compareView(run, base) {
  const flames = async () =>
    flameView(run, { base, footing: footingOf(await run.json("diff"), run.outline.isThreadTrace) });
  const parts = [
    { key: "table", title: "Table", open: () => diffTable(run, base) },
    { key: "flame", title: "Flame graph", open: flames },
    { key: "timelines", title: "Timelines", open: keptTimeline([base, run], "both.") },
  ];
  return () => viewOfParts("compare", parts);
}
