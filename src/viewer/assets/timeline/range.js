// Adds up a dragged range. Its numbers are those of `spanwise summarize --from --to`.

import { SPAN } from "../reader.js";
import { forEachLeaf } from "./search.js";
import { LongestSpans } from "./spanlist.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Run, Track, Window} from "../run.js"
 * @typedef {{span: Item, start: number, end: number, own: number, covered: number}} Piece as much of a span as is in the range
 * @typedef {{waiting: number, longest: Item, longestPiece: number}} More
 * @typedef {import("../columns.js").Totals & {more: More}} Row
 */

/** Each instant goes to the open span that started last. @param {Piece[]} pieces of one track */
function sweep(pieces) {
  /** @type {Piece[]} */
  const open = [];
  let now = -Infinity;
  // Spans that the range cuts now start together, and must come longest first.
  for (const next of [...pieces.sort((a, b) => a.start - b.start || b.end - a.end), undefined]) {
    const start = next?.start ?? Infinity;
    for (let latest; (latest = open.at(-1)); open.pop()) {
      const until = Math.max(now, Math.min(latest.end, start));
      [latest.own, now] = [latest.own + until - now, until];
      if (latest.end > start) break;
    }
    now = start;
    if (next) open.push(next);
  }
}

/** Children take each instant of their parent only once. @param {Piece[]} pieces of one track */
function subtractChildren(pieces) {
  const byId = new Map(pieces.map((piece) => [piece.span.id, piece]));
  for (const piece of pieces) {
    piece.own += piece.end - piece.start;
    const parent = byId.get(piece.span.parent);
    const [from, to] = parent ? [Math.max(piece.start, parent.covered), Math.min(piece.end, parent.end)] : [0, 0];
    if (parent && to > from) [parent.own, parent.covered] = [parent.own - (to - from), to];
  }
}

class Tally {
  /** By name. @type {Map<number, Row>} */
  rows = new Map();
  spans = new LongestSpans();

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
  }

  /** @param {Track} track @param {Piece[]} pieces */
  addTrack(track, pieces) {
    const { names, isThreadTrace } = this.run.outline;
    (track.isStack ? sweep : subtractChildren)(pieces);
    for (const piece of pieces) {
      const { isHidden, kind } = names[piece.span.name];
      if (isHidden) continue;
      this.spans.add(piece.span);
      // In a thread trace, an access has the time that its wait has already, and a wave only what lies between instructions.
      if (!track.isOfInstants && kind !== "overlay" && !(isThreadTrace && kind !== "op")) this.#addPiece(piece);
    }
  }

  /** @param {Piece} piece */
  #addPiece({ span, start, end, own }) {
    const { name, domain, kind, isWaiting } = this.run.outline.names[span.name];
    const more = { waiting: 0, longest: span, longestPiece: 0 };
    const row = this.rows.get(span.name) ?? {
      name,
      domain,
      kind,
      count: 0,
      inclusive_ns: 0,
      exclusive_ns: 0,
      is_waiting: false,
      more,
    };
    this.rows.set(span.name, row);
    const exclusive = Math.max(0, own);
    row.count++;
    row.inclusive_ns += end - start;
    row.exclusive_ns += exclusive;
    row.more.waiting += isWaiting ? exclusive : span.idle && (exclusive * span.idle) / span.own;
    row.is_waiting = 2 * row.more.waiting > row.exclusive_ns;
    if (end - start > row.more.longestPiece) Object.assign(row.more, { longest: span, longestPiece: end - start });
  }
}

/**
 * Undefined if it was stopped.
 * @param {Run} run @param {Window} range @param {Set<number> | null} chosen the first rows of the tracks that count, if not all do
 * @param {import("./search.js").Progress} progress
 */
export async function addUp(run, { from, to }, chosen, progress) {
  const tracks = run.tracks.filter((track) => chosen?.has(track.firstRow));
  const hasChosen = (/** @type {import("../run.js").Node} */ leaf) =>
    !chosen ||
    tracks.some((track) => track.firstRow <= leaf.lastRow && run.trackOf(leaf.firstRow).firstRow <= track.firstRow);
  const leaves = run.leaves.filter((leaf) => leaf.start < to && leaf.end >= from && hasChosen(leaf));
  const tally = new Tally(run);
  // Spans come track by track, so only one track's are held.
  let [track, pieces] = [run.tracks[0], /** @type {Piece[]} */ ([])];
  const visit = (/** @type {Item[]} */ items) => {
    for (const item of items.filter((item) => item.start < to && (item.end > from || item.start === from))) {
      const [own, start, end] = [run.trackOf(item.row), Math.max(from, item.start), Math.min(to, item.end)];
      if (chosen && !chosen.has(own.firstRow)) continue;
      if (own !== track) {
        tally.addTrack(track, pieces);
        [track, pieces] = [own, []];
      }
      if (item.sort === SPAN) pieces.push({ span: item, start, end, own: 0, covered: start });
      else if (pieces.length) pieces[pieces.length - 1].own -= end - start;
    }
  };
  if (!(await forEachLeaf(leaves, (leaf) => run.items(leaf), visit, progress))) return undefined;
  if (track) tally.addTrack(track, pieces);
  return { rows: [...tally.rows.values()].sort((a, b) => b.exclusive_ns - a.exclusive_ns), spans: tally.spans };
}
