// What `explain` says, with the way from each finding to the timeline, and the steps split by what bounds them.

import { barChart } from "../charts/bars.js";
import { link, make } from "../dom.js";
import { percent } from "../format.js";
import { showName, showStretch } from "../jumps.js";
import { colourOfMeaning, css } from "../palette.js";
import { PathOverlay } from "../timeline/path.js";
import { keyOfInstruction, showLine } from "./costs.js";

/**
 * @import {Note, Run} from "../run.js"
 * @typedef {{code: string, message: string, evidence: string[], advice: string, names: string[], start_ns: number, end_ns: number, next: string}} Finding
 * @typedef {{headline: string, context: string[], shares: Record<string, number>, rows: Finding[], notes: Note[], more: string[]}} Explanation
 * @typedef {{rank: number, index: number, count: number, from: number, to: number, period: number, hasOutlier: boolean, times: Record<string, number>}} StepBar
 */

const BOUNDS = ["device", "copy", "communication", "host", "input", "runtime", "unknown"];

/** A bar that is split into shares, and its legend. @param {[string, number][]} shares */
export function strip(shares) {
  const shown = shares.filter(([, share]) => share >= 0.0005).sort((a, b) => b[1] - a[1]);
  const background = (/** @type {string} */ meaning) => css(colourOfMeaning(meaning));
  const piece = (/** @type {[string, number]} */ [meaning, share]) =>
    make("div", { title: meaning, style: { flex: String(1000 * share), background: background(meaning) } });
  const entry = (/** @type {[string, number]} */ [meaning, share]) =>
    make(
      "span",
      "",
      make("span", { className: "swatch", style: { background: background(meaning) } }),
      `${meaning} ${percent(share)}`,
    );
  return make("div", "", make("div", "strip", ...shown.map(piece)), make("div", "legend", ...shown.map(entry)));
}

/** Marks its longest stretch, and selects what the path spends most of that in. @param {Run} run @param {Finding} finding */
async function showFinding(run, { names, start_ns: from, end_ns: to }) {
  const { steps, path } = await PathOverlay.load(run);
  let [chosen, best] = [-1, 0];
  steps.forEach((step, position) => {
    const overlap = step.id < 0 ? 0 : Math.min(to, step.end) - Math.max(from, step.start);
    const weight = overlap > 0 && names.includes(path.names[step.name]) ? overlap + to - from : overlap;
    if (weight > best) [chosen, best] = [position, weight];
  });
  const selection = chosen < 0 ? undefined : { step: String(chosen), span: String(steps[chosen].id) };
  showStretch({ from, to }, { path: "on", ...selection });
}

/** @param {Run} run @param {Finding} finding @param {import("./costs.js").Instruction[]} instructions the hottest first */
function waysTo(run, finding, instructions) {
  const named = instructions.find((row) => row.instruction === finding.names[0]);
  const hasStretch = run.tracks.length > 0 && finding.end_ns > finding.start_ns;
  const show = named?.hits ? () => showName(keyOfInstruction(named)) : hasStretch && (() => showFinding(run, finding));
  return [
    show && link("Show on the timeline", show, ""),
    named && link(`Show line ${named.line}`, () => showLine(named.line), ""),
  ];
}

/** @param {Run} run @param {Explanation} explanation */
export async function diagnosis(run, { headline, context, shares, rows, more: gains }) {
  const instructions = run.outline.isThreadTrace ? (await run.json("kernel")).instructions : [];
  const item = (/** @type {Finding} */ finding, /** @type {number} */ position) => {
    const lines = [...finding.evidence, finding.advice, gains[position]].filter(Boolean);
    const command = make("code", { className: "faint", title: "This command shows more" }, finding.next);
    return make(
      "li",
      "",
      make("b", "", finding.message),
      ...lines.map((line) => make("p", "", line)),
      make("p", "next", ...waysTo(run, finding, instructions), command),
    );
  };
  return make(
    "section",
    { className: "diagnosis", ariaLabel: "Diagnosis" },
    make("h1", "", headline),
    ...context.map((line) => make("p", "faint", line)),
    !run.outline.isThreadTrace && strip(Object.entries(shares)),
    rows.length ? make("ol", "", ...rows.map(item)) : make("p", "", "No common fault stands out."),
  );
}

/** @param {Run} run */
export async function stepChart(run) {
  if (!run.has("step-bars")) return null;
  /** @type {StepBar[]} */
  const steps = await run.json("step-bars");
  const bounds = BOUNDS.filter((bound) => steps.some((step) => step.times[bound]));
  const bars = steps.map(({ index, count, period, times, hasOutlier, from, to }) => ({
    name: String(index),
    parts: bounds.map((bound) => (times[bound] ?? 0) / count),
    title: `${count > 1 ? `Mean of steps ${index} to ${index + count - 1}` : `Step ${index}`}, ${run.time(period / count)}`,
    detail: [
      ...bounds.filter((bound) => times[bound]).map((bound) => `${bound} ${run.time(times[bound] / count)}`),
      ...(hasOutlier ? [count > 1 ? "with an outlier" : "an outlier"] : []),
    ].join(" · "),
    standsOut: hasOutlier,
    onclick: () => showStretch({ from, to }, { path: "on" }),
  }));
  const remarks = [
    ` (${(await run.json("summary")).steps.name})`,
    run.hasRanks && ` of rank ${steps[0].rank}`,
    steps[0].count > 1 && `, ${steps[0].count} to a bar`,
    steps.some((step) => step.hasOutlier) && "; ▾ marks an outlier",
  ];
  return barChart("Step times, split by what the critical path waited for", {
    bars,
    legend: bounds.map((name) => ({ name, colour: css(colourOfMeaning(name)) })),
    noun: `Step${remarks.filter(Boolean).join("")}`,
    format: (time, step) => run.time(time, step),
  });
}
