// The words of the commands: their lines and small tables, and their notes.

import { make } from "./dom.js";
import { count } from "./format.js";

/**
 * @import {Note} from "./run.js"
 * @typedef {{text: string, tone: string}} Cell
 * @typedef {{headings: {title: string, is_number: boolean}[], rows: Cell[][]}} Grid
 * @typedef {{title?: string, line?: string, indented?: string, command?: string, grid?: Grid}} Block
 */

const MOST_NOTES = 100;

/** @param {Grid} grid */
function gridOf({ headings, rows }) {
  const filled = [...headings.keys()].filter((column) => rows.some((row) => row[column].text));
  const lookOf = (/** @type {number} */ column) =>
    headings[column].is_number ? "" : column === filled.at(-1) ? "wide" : "text";
  const cell = (/** @type {Cell} */ { text, tone }, /** @type {number} */ column) =>
    make("td", `${lookOf(column)} ${tone}`, headings[column].is_number ? text.replaceAll(" us", " µs") : text);
  const titles = filled.map((column) => make("th", lookOf(column) && "text", headings[column].title));
  const lines = rows.map((row) => make("tr", "", ...filled.map((column) => cell(row[column], column))));
  return make("table", "plain", make("thead", "", make("tr", "", ...titles)), make("tbody", "", ...lines));
}

/** @param {Block[]} blocks */
export function prose(blocks) {
  const elements = blocks.map(({ title, line, indented, command, grid }) => {
    if (grid) return gridOf(grid);
    return title ? make("h2", "", title) : make("p", line ? "" : "indented", line ?? indented ?? command);
  });
  return make("div", "prose", ...elements);
}

/** Each only once. @param {Note[]} notes */
export function noteLines(notes) {
  const distinct = [...new Map(notes.map((note) => [JSON.stringify(note), note])).values()];
  const lines = distinct.slice(0, MOST_NOTES).map((note) => {
    const extent = [note.file, note.count > 1 && `${count(note.count)} times`, note.first].filter(Boolean).join(", ");
    const code = make("b", note.severity === "damage" ? "damage" : "", `${note.code}: `);
    return make("p", "note", code, note.message, extent && make("span", "faint", ` (${extent})`));
  });
  const rest = distinct.length - MOST_NOTES;
  return rest > 0 ? [...lines, make("p", "faint", `And ${count(rest)} more.`)] : lines;
}
