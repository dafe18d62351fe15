// How the reader has arranged one run's tracks, and which of them count for a range.

import { branchesOf, flattened, lineageOf } from "./branches.js";
import { Lines } from "./lines.js";

/**
 * @import {Run} from "../run.js"
 * @import {Address} from "./address.js"
 * @import {Branch} from "./branches.js"
 * @import {Line} from "./lines.js"
 */

export class TrackLayout {
  /** Called when the lines have changed. */
  onchange = () => {};

  /** `shared` has the keys that hold for both runs of a comparison. @param {Run} run @param {Address} own @param {Address} shared */
  constructor(run, own, shared) {
    this.run = run;
    this.own = own;
    this.shared = shared;
    this.branches = branchesOf(run);
    this.ofTracks = flattened(this.branches).filter((branch) => branch.track);
    this.lines = this.#newLines();
  }

  #newLines() {
    return new Lines(this.branches, this.run.outline.rowCount, {
      toggled: new Set(this.own.getList("fold")),
      hiddenPlots: new Set(this.shared.getList("off")),
      hidden: new Set(this.own.getList("hide")),
      pinned: this.own.getList("pin"),
      moves: this.own.getList("order"),
      filter: this.shared.get("filter"),
    });
  }

  /** Follows the address. */
  update() {
    this.lines = this.#newLines();
    this.onchange();
  }

  /** @param {"fold" | "hide" | "pin"} key @param {string} item */
  toggle(key, item) {
    this.own.toggle(key, item);
    this.update();
  }

  /** @param {Line} line */
  hide({ branch, isPinned }) {
    if (isPinned) this.own.toggle("pin", branch.id);
    this.toggle("hide", branch.id);
  }

  /** Puts a line in the place of one of its siblings. @param {Line} line @param {number} position */
  move({ branch, siblings }, position) {
    if (!siblings[position] || siblings[position] === branch) return;
    const next = siblings[position > siblings.indexOf(branch) ? position + 1 : position];
    this.own.setList("order", [...this.own.getList("order"), `${branch.id}.${next?.id ?? ""}`]);
    this.update();
  }

  /** Of the uppermost headings. @param {boolean} isFolded */
  foldAll(isFolded) {
    for (const branch of this.branches.filter((branch) => this.lines.isFolded(branch) !== isFolded))
      this.own.toggle("fold", this.lines.foldKeyOf(branch));
    this.update();
  }

  /** Undoes whatever keeps a row from being shown. @param {number} row */
  uncover(row) {
    const { firstRow } = this.run.trackOf(row);
    const leaf = this.ofTracks.find((branch) => branch.track?.firstRow === firstRow);
    if (!leaf || this.lines.tops[row] >= 0) return;
    const lineage = this.own.getList("pin").includes(leaf.id) ? [leaf] : lineageOf(leaf);
    const open = () => {
      const folded = lineage.filter((branch) => this.lines.isFolded(branch) && (branch !== leaf || row > firstRow));
      folded.forEach((branch) => this.own.toggle("fold", this.lines.foldKeyOf(branch)));
      this.update();
    };
    this.own.setList(
      "hide",
      this.own.getList("hide").filter((id) => !lineage.some((branch) => branch.id === id)),
    );
    open();
    if (this.lines.tops[row] >= 0) return;
    this.shared.set({ filter: "" });
    this.update();
    open();
  }

  /** By row, 1 for those of tracks that are neither hidden nor filtered out. Null if that is all of them. */
  get keptRows() {
    const kept = this.ofTracks.flatMap((branch) => (branch.track && this.lines.kept.has(branch) ? [branch.track] : []));
    if (kept.length === this.ofTracks.length) return null;
    const rows = new Uint8Array(this.run.outline.rowCount);
    kept.forEach(({ firstRow, rowCount }) => rows.fill(1, firstRow, firstRow + rowCount));
    return rows;
  }

  /** Whether a branch is chosen for a range, by itself or with a heading. */
  chosenTest() {
    const ids = new Set(this.own.getList("tracks"));
    return (/** @type {Branch} */ branch) => lineageOf(branch).some(({ id }) => ids.has(id));
  }

  /** The first rows of the tracks that count for a range. Null if all do. */
  get chosenTracks() {
    const chosen = this.ofTracks.filter(this.chosenTest());
    return chosen.length ? new Set(chosen.map((branch) => branch.track?.firstRow ?? -1)) : null;
  }
}
