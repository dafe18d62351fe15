// A kernel's source files, each line with a bar for its cost.

import { bar, fill, make } from "../dom.js";
import { count } from "../format.js";
import { heat } from "./costs.js";

/** @import {Instruction} from "./costs.js" */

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

export class SourcePane {
  element = make("div", "source");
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
      make("div", "tools", files, missing),
      codeTable(["Cost", "Line", "Source"], [...this.#rows.values()]),
    );
  }
}
