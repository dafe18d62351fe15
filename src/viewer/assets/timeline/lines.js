// What stands where, from top to bottom: ranks, their groups, and the plots and tracks of those.

/**
 * @import {Plot, Run, Track} from "../run.js"
 * @typedef {object} Line
 * @property {string} title
 * @property {number} top
 * @property {number} height
 * @property {number} indent
 * @property {string} key what folds it; empty if nothing does
 * @property {boolean} isFolded
 * @property {Track} [track]
 * @property {Plot} [plot]
 */

export const ROW_HEIGHT = 17;
export const PADDING = 3;
const [HEADING_HEIGHT, PLOT_HEIGHT] = [23, 38];
/** Of many ranks, only these are open at first. */
const OPEN_RANKS = 4;

export class Lines {
  /** @type {Line[]} */
  all = [];
  height = 0;

  /** @param {Run} run @param {Set<string>} toggled the keys that are not as they were at first @param {Set<string>} hiddenPlots */
  constructor(run, toggled, hiddenPlots) {
    this.toggled = toggled;
    /** By row; -1 while it is folded away. */
    this.tops = new Float64Array(run.outline.rowCount).fill(-1);
    /** The keys that must be open for a track to show. @type {Map<Track, string[]>} */
    this.keysAbove = new Map();
    const { groups, plots } = run.outline;
    const ranks = [...new Set([...groups, ...plots].map((owner) => owner.rank))].sort((a, b) => a - b);
    const [groupsByRank, plotsByRank] = [
      Map.groupBy(groups.entries(), ([, group]) => group.rank),
      Map.groupBy(plots, (plot) => plot.rank),
    ];
    const indent = Number(run.hasRanks);
    ranks.forEach((rank, position) => {
      const rankKey = `${position < OPEN_RANKS ? "r" : "R"}${rank}`;
      const isOpen = !run.hasRanks || this.#heading(`Rank ${rank}`, rankKey, 0);
      const shown = (isOpen ? (plotsByRank.get(rank) ?? []) : []).filter((plot) => !hiddenPlots.has(plot.name));
      for (const [title, own] of Map.groupBy(shown, (plot) => plot.group)) {
        if (!this.#heading(title, `p${rank}${title[0]}`, indent)) continue;
        own.forEach((plot) =>
          this.#add({ title: plot.name, height: PLOT_HEIGHT, indent: indent + 1, key: "", isFolded: false, plot }),
        );
      }
      for (const [number, group] of groupsByRank.get(rank) ?? []) {
        const tracks = group.tracks.filter((track) => track.rowCount > 0);
        tracks.forEach((track) => this.keysAbove.set(track, [rankKey, `g${number}`, `t${track.firstRow}`]));
        if (isOpen && tracks.length && this.#heading(group.name || "process", `g${number}`, indent))
          tracks.forEach((track) => this.#track(track, indent + 1));
      }
    });
  }

  /** A key in capitals is folded at first. @param {string} key */
  isFolded(key) {
    return this.toggled.has(key) !== key.startsWith("R");
  }

  /** @param {Omit<Line, "top">} line */
  #add(line) {
    this.all.push({ ...line, top: this.height });
    this.height += line.height;
  }

  /** Returns whether it is open. @param {string} title @param {string} key @param {number} indent */
  #heading(title, key, indent) {
    this.#add({ title, height: HEADING_HEIGHT, indent, key, isFolded: this.isFolded(key) });
    return !this.isFolded(key);
  }

  /** A folded track keeps its first row. @param {Track} track @param {number} indent */
  #track(track, indent) {
    const key = track.rowCount > 1 ? `t${track.firstRow}` : "";
    const rows = this.isFolded(key) ? 1 : track.rowCount;
    for (let level = 0; level < rows; level++)
      this.tops[track.firstRow + level] = this.height + PADDING + level * ROW_HEIGHT;
    this.#add({
      title: track.name,
      height: rows * ROW_HEIGHT + 2 * PADDING,
      indent,
      key,
      isFolded: this.isFolded(key),
      track,
    });
  }
}
