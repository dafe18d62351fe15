// What stands where, from top to bottom: first what is pinned, and then the tree as it is folded, filtered and ordered.

import { matching } from "../matching.js";
import { flattened, fullTitle, lineageOf } from "./branches.js";

/**
 * @import {Branch} from "./branches.js"
 * @typedef {object} Line
 * @property {Branch} branch
 * @property {string} title
 * @property {number} top
 * @property {number} height
 * @property {number} indent
 * @property {string} foldKey
 * @property {boolean} isFolded
 * @property {boolean} isPinned
 * @property {Branch[]} siblings as they are shown, with itself
 *
 * @typedef {object} Layout
 * @property {Set<string>} toggled the fold keys that are not as they were at first
 * @property {Set<string>} hiddenPlots by name
 * @property {Set<string>} hidden
 * @property {string[]} pinned
 * @property {string[]} moves `a.b` puts a before b, and `a.` puts it last
 * @property {string} filter
 */

export const ROW_HEIGHT = 17;
export const PADDING = 3;
const [HEADING_HEIGHT, PLOT_HEIGHT] = [23, 38];

export class Lines {
  /** @type {Line[]} */
  all = [];
  height = 0;

  /** @param {Branch[]} branches @param {number} rowCount @param {Layout} layout */
  constructor(branches, rowCount, layout) {
    this.layout = layout;
    /** By row; -1 while it is not shown. */
    this.tops = new Float64Array(rowCount).fill(-1);
    const leaves = flattened(branches).filter((branch) => !branch.children.length);
    const pinned = this.#ordered(layout.pinned.flatMap((id) => leaves.find((leaf) => leaf.id === id) ?? []));
    pinned.forEach((branch) => this.#add(branch, pinned, 0, true));
    this.pinnedHeight = this.height;

    const spellingsOf = (/** @type {Branch} */ leaf) => [
      leaf.title,
      fullTitle(leaf),
      fullTitle(leaf).replaceAll(" · ", " "),
    ];
    const isShown = (/** @type {Branch} */ leaf) =>
      !pinned.includes(leaf) &&
      !(leaf.plot && layout.hiddenPlots.has(leaf.plot.name)) &&
      !lineageOf(leaf).some((branch) => layout.hidden.has(branch.id));
    const shown = matching(leaves, layout.filter, spellingsOf).filter(isShown);
    /** The tracks and plots that are neither hidden nor filtered out, though they may be folded away. */
    this.kept = new Set([...pinned, ...shown]);
    this.#addAll(branches, new Set(shown.flatMap(lineageOf)), 0);
  }

  /** While there is a filter, headings are open at first, so that what it finds is seen. @param {Branch} branch */
  foldKeyOf(branch) {
    return this.layout.filter && branch.children.length ? `f${branch.id}` : branch.foldKey;
  }

  /** @param {Branch} branch */
  isFolded(branch) {
    const key = this.foldKeyOf(branch);
    return this.layout.toggled.has(key) !== /^[A-Z]/.test(key);
  }

  /** @param {Branch[]} branches */
  #ordered(branches) {
    const ordered = [...branches];
    const placeOf = (/** @type {string} */ id) => ordered.findIndex((branch) => branch.id === id);
    for (const [id, before] of this.layout.moves.map((move) => move.split("."))) {
      if (placeOf(id) < 0 || id === before || (before && placeOf(before) < 0)) continue;
      const [moved] = ordered.splice(placeOf(id), 1);
      ordered.splice(before ? placeOf(before) : ordered.length, 0, moved);
    }
    return ordered;
  }

  /** @param {Branch[]} branches @param {Set<Branch>} shown @param {number} indent */
  #addAll(branches, shown, indent) {
    const siblings = this.#ordered(branches).filter((branch) => shown.has(branch));
    for (const branch of siblings) {
      this.#add(branch, siblings, indent, false);
      if (!this.isFolded(branch)) this.#addAll(branch.children, shown, indent + 1);
    }
  }

  /** A folded track keeps its first row. @param {Branch} branch @param {Branch[]} siblings @param {number} indent @param {boolean} isPinned */
  #add(branch, siblings, indent, isPinned) {
    const { track, plot } = branch;
    const isFolded = this.isFolded(branch);
    const rows = isFolded ? 1 : (track?.rowCount ?? 0);
    for (let level = 0; track && level < rows; level++)
      this.tops[track.firstRow + level] = this.height + PADDING + level * ROW_HEIGHT;
    const height = track ? rows * ROW_HEIGHT + 2 * PADDING : plot ? PLOT_HEIGHT : HEADING_HEIGHT;
    const title = isPinned ? fullTitle(branch) : branch.title;
    this.all.push({
      branch,
      title,
      top: this.height,
      height,
      indent,
      foldKey: this.foldKeyOf(branch),
      isFolded,
      isPinned,
      siblings,
    });
    this.height += height;
  }
}
