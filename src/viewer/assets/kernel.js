// A kernel's instructions beside its source, each with a bar for its cost.

import { bar, fill, link, make } from "./dom.js";
import { count, counted } from "./format.js";
import * as route from "./route.js";

/**
 * @import {Run} from "./run.js"
 * @typedef {Record<"hits" | "latency_cycles" | "stall_cycles" | "issued_samples" | "stalled_samples", number>} Cost
 * @typedef {Cost & {line: number, instruction: string, source: string, class: string}} Instruction
 * @typedef {{line: number, most_in_flight: number, accesses: {line: number}[]}} Wait
 * @typedef {{first_line: number, iterations: number, entries: number, last_line: number}} Loop
 */

/** Cycles or samples, whichever the trace has. @param {Cost} cost */
const heat = (cost) => cost.latency_cycles + cost.issued_samples + cost.stalled_samples;

/** @param {number} number */
const figure = (number) => (number ? count(number) : "");

/** The path and line of an instruction's first frame. @param {string} source */
function placeOf(source) {
  const [, path = "", line = "0"] = /^(.*?):(\d+)(?: -> |$)/.exec(source) ?? [];
  return { path, line: Number(line) };
}

/** @param {string[]} titles the last is of text @param {HTMLElement[]} rows */
function codeTable(titles, rows) {
  const headings = titles.map((title, position) => make("th", position + 1 === titles.length ? "text" : "", title));
  const body = make("tbody");
  rows.forEach((row) => body.append(row));
  return make("table", "code", make("thead", "", make("tr", "", ...headings)), body);
}

class SourcePane {
  element = make("div");
  /** @type {Map<number, HTMLElement>} */
  #rows = new Map();
  #path = "";

  /** @param {Instruction[]} instructions @param {Record<string, string>} texts @param {(source: string) => void} onchoose */
  constructor(instructions, texts, onchoose) {
    this.texts = texts;
    this.onchoose = onchoose;
    /** By path and line. @type {Map<string, Map<number, number>>} */
    this.costs = new Map();
    for (const row of instructions.filter((row) => row.source)) {
      const { path, line } = placeOf(row.source);
      const lines = this.costs.get(path) ?? new Map();
      this.costs.set(path, lines.set(line, (lines.get(line) ?? 0) + heat(row)));
    }
    this.hottest = [...this.costs.values()].flatMap((lines) => [...lines.values()]).reduce((a, b) => Math.max(a, b), 1);
    fill(
      this.element,
      make("p", "more faint", "The trace has no source lines. Build the kernel with -g or -gline-tables-only."),
    );
    const [first] = this.costs.keys();
    if (first) this.#open(first);
  }

  /** @param {string} source */
  show(source) {
    const { path, line } = placeOf(source);
    if (path && path !== this.#path) this.#open(path);
    this.#rows.forEach((row, number) => row.classList.toggle("chosen", path === this.#path && number === line));
    if (path) this.#rows.get(line)?.scrollIntoView({ block: "nearest" });
  }

  /** @param {string} path */
  #open(path) {
    const [costs, text] = [
      this.costs.get(path) ?? new Map(),
      Object.hasOwn(this.texts, path) ? this.texts[path].split(/\r?\n/) : null,
    ];
    const row = (/** @type {number} */ line) => {
      const [cost, onclick] = [costs.get(line) ?? 0, () => this.onchoose(`${path}:${line}`)];
      const cells = [
        make("td", "", figure(cost), cost > 0 && bar(cost / this.hottest)),
        make("td", "faint", String(line)),
        make("td", "wide", text?.[line - 1] ?? ""),
      ];
      return make("tr", { className: cost ? "" : "cold", onclick }, ...cells);
    };
    const lines = text ? text.map((_, position) => position + 1) : [...costs.keys()].sort((a, b) => a - b);
    [this.#path, this.#rows] = [path, new Map(lines.map((line) => [line, row(line)]))];
    const options = [...this.costs.keys()].map((other) =>
      make("option", { value: other, selected: other === path, title: other }, other.split("/").slice(-2).join("/")),
    );
    const files = make("select", { ariaLabel: "Source file", onchange: () => this.#open(files.value) }, ...options);
    const missing = !text && make("span", "faint", "The trace has no copy of this file; --source-root finds it.");
    fill(
      this.element,
      make("div", "toolbar", files, missing),
      codeTable(["Cost", "Line", "Source"], [...this.#rows.values()]),
    );
  }
}

/** @param {Run} run */
export async function kernelView(run) {
  const [{ overview, instructions: hottestFirst }, texts] = await Promise.all([
    run.json("kernel"),
    run.json("sources"),
  ]);
  const instructions = /** @type {Instruction[]} */ ([...hottestFirst]).sort((a, b) => a.line - b.line);
  const waits = new Map(/** @type {Wait[]} */ (overview.waits).map((wait) => [wait.line, wait]));
  const loops = new Map(/** @type {Loop[]} */ (overview.loops).map((loop) => [loop.first_line, loop]));
  const sources = new SourcePane(instructions, texts, (source) => {
    const own = hottestFirst.find(
      (/** @type {Instruction} */ row) => row.source === source || row.source.startsWith(`${source} -> `),
    );
    if (own) choose(own.line);
  });
  const toTimeline = make("span");

  /** @param {Instruction} row */
  function remarks(row) {
    const [wait, loop] = [waits.get(row.line), loops.get(row.line)];
    const follow = (/** @type {number} */ line) =>
      make(
        "span",
        { onclick: (event) => event.stopPropagation() },
        " ",
        link(String(line), () => choose(line), "Go to that access"),
      );
    return [
      loop &&
        make(
          "span",
          "faint",
          `  ; loop to ${loop.last_line}, ${count(loop.iterations / Math.max(1, loop.entries))} times per entry`,
        ),
      wait &&
        make(
          "span",
          "faint",
          `  ; ${wait.most_in_flight} in flight, waits on`,
          ...wait.accesses.map((access) => follow(access.line)),
        ),
    ];
  }
  const hottest = heat(hottestFirst[0] ?? overview.totals);
  const rows = instructions.map((row) => {
    const numbers = [row.stall_cycles + row.stalled_samples, row.hits].map((number) => make("td", "", figure(number)));
    const cells = [
      make("td", "", figure(heat(row)), heat(row) > 0 && bar(heat(row) / hottest)),
      ...numbers,
      make("td", "faint", String(row.line)),
    ];
    return make(
      "tr",
      { className: heat(row) ? "" : "cold", onclick: () => choose(row.line) },
      ...cells,
      make("td", "wide", row.instruction, ...remarks(row)),
    );
  });

  /** Marks an instruction, and with it the accesses of a wait. @param {number} line */
  function choose(line) {
    const chosen = instructions.find((row) => row.line === line);
    if (!chosen) return;
    const accesses = waits.get(line)?.accesses.map((access) => access.line);
    instructions.forEach((row, position) => {
      rows[position].classList.toggle("chosen", row === chosen);
      rows[position].classList.toggle("related", !!accesses?.includes(row.line));
    });
    rows[instructions.indexOf(chosen)].scrollIntoView({ block: "nearest" });
    sources.show(chosen.source);
    const key = { name: chosen.instruction, domain: `line ${line}`, kind: "op" };
    fill(toTimeline, chosen.hits > 0 && link(`Show line ${line} on the timeline`, () => route.showInTimeline(key), ""));
    route.set({ line: String(line) });
  }

  requestAnimationFrame(() => choose(Number(route.get("line") || hottestFirst[0]?.line)));
  const titles = [
    overview.is_sampled ? "Samples" : "Latency",
    overview.is_sampled ? "Stalled" : "Stall",
    overview.is_sampled ? "" : "Hits",
    "Line",
    "Instruction",
  ];
  const facts = make(
    "span",
    "faint",
    overview.is_sampled ? "samples of the program counter" : `cycles over ${counted(overview.waves, "wave")}`,
  );
  return [
    make(
      "div",
      "toolbar",
      make("b", { title: overview.kernel }, overview.kernel.slice(0, 90)),
      facts,
      make("span", "gap"),
      toTimeline,
    ),
    make("div", "beside", make("div", "", codeTable(titles, rows)), sources.element),
  ];
}
