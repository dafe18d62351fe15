// The summary of a dragged range. Its numbers are those of `spanwise summarize --from --to`.

import { make } from "../dom.js";
import { SPAN } from "../reader.js";
import { totalColumns } from "../summary.js";
import { table } from "../table.js";

/**
 * @import {Run, Window} from "../run.js"
 * @typedef {{name: number, parent: number, id: number, start: number, end: number, own: number, covered: number}} Piece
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
  const byId = new Map(pieces.map((piece) => [piece.id, piece]));
  for (const piece of pieces) {
    piece.own += piece.end - piece.start;
    const parent = byId.get(piece.parent);
    const [from, to] = parent ? [Math.max(piece.start, parent.covered), Math.min(piece.end, parent.end)] : [0, 0];
    if (parent && to > from) [parent.own, parent.covered] = [parent.own - (to - from), to];
  }
}

/** @param {Run} run @param {Window} range */
async function totalsOf(run, { from, to }) {
  /** @type {Map<unknown, Piece[]>} */
  const byTrack = new Map();
  const leaves = run.leaves.filter((leaf) => leaf.start < to && leaf.end >= from);
  for (const items of await Promise.all(leaves.map((leaf) => run.items(leaf)))) {
    /** @type {Piece | undefined} */
    let last;
    for (const item of items.filter((item) => item.start < to && (item.end > from || item.start === from))) {
      const [start, end] = [Math.max(from, item.start), Math.min(to, item.end)];
      if (item.sort !== SPAN && last) last.own -= end - start;
      if (item.sort !== SPAN) continue;
      const track = run.trackOf(item.row);
      if (!byTrack.has(track)) byTrack.set(track, []);
      byTrack
        .get(track)
        ?.push((last = { name: item.name, parent: item.parent, id: item.id, start, end, own: 0, covered: start }));
    }
  }
  const totals = run.outline.names.map((name) => ({ ...name, count: 0, inclusive_ns: 0, exclusive_ns: 0 }));
  for (const track of run.tracks) {
    const pieces = byTrack.get(track) ?? [];
    (track.isStack ? sweep : subtractChildren)(pieces);
    for (const piece of pieces) {
      const total = totals[piece.name];
      [total.count, total.inclusive_ns, total.exclusive_ns] = [
        total.count + 1,
        total.inclusive_ns + piece.end - piece.start,
        total.exclusive_ns + Math.max(0, piece.own),
      ];
    }
  }
  return totals
    .filter((row) => row.count && !row.isHidden && row.kind !== "overlay")
    .sort((a, b) => b.exclusive_ns - a.exclusive_ns);
}

/** @param {Run} run @param {Window} range */
export async function rangePanel(run, range) {
  const [rows, length] = [await totalsOf(run, range), range.to - range.from];
  const title = `${run.time(length)}, from ${run.time(range.from, length / 1000)} to ${run.time(range.to, length / 1000)}`;
  return [make("h2", "", title), table(totalColumns(run, rows), rows)];
}
