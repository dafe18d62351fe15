// Finds spans by name, in order of time. The index says which leaves have a match, so only those are loaded.

import { Reader, SPAN } from "../reader.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Node, Run} from "../run.js"
 * @typedef {{names: Uint8Array, leaves: Node[], count: number}} Matches
 */

/** @param {Run} run @param {RegExp} pattern @param {string} domain unless it is empty @returns {Promise<Matches>} */
export async function findMatches(run, pattern, domain) {
  const names = Uint8Array.from(run.outline.names, (name) =>
    Number(!name.isHidden && (!domain || name.domain === domain) && pattern.test(name.name)),
  );
  const [index, leaves] = [new Reader(await run.bytes("index")), /** @type {Node[]} */ ([])];
  let count = 0;
  for (const leaf of run.leaves) {
    const before = count;
    for (let left = index.unsigned(); left > 0; left--) count += names[index.unsigned()] * index.unsigned();
    if (count > before) leaves.push(leaf);
  }
  return { names, leaves, count };
}

/**
 * The first match after `origin`, or before it, going round at the end.
 * @param {Run} run @param {Matches} matches @param {{start: number, id: number}} origin @param {1 | -1} direction
 * @returns {Promise<Item | undefined>}
 */
export async function nextMatch(run, matches, origin, direction) {
  /** @typedef {{start: number, id: number}} Place */
  const precedes = (/** @type {Place} */ a, /** @type {Place} */ b) =>
    direction * (a.start - b.start || a.id - b.id) < 0;
  const [nearest, furthest] =
    direction > 0 ? /** @type {const} */ (["start", "lastStart"]) : /** @type {const} */ (["lastStart", "start"]);
  const ahead = matches.leaves.filter((leaf) => direction * (leaf[furthest] - origin.start) >= 0);
  /** @type {Item | undefined} */
  let best;
  for (const leaf of ahead.sort((a, b) => direction * (a[nearest] - b[nearest]))) {
    if (best && direction * (leaf[nearest] - best.start) > 0) break;
    for (const item of await run.items(leaf)) {
      if (item.sort === SPAN && matches.names[item.name] && precedes(origin, item) && (!best || precedes(item, best)))
        best = item;
    }
  }
  return (
    best ??
    (Number.isFinite(origin.start)
      ? nextMatch(run, matches, { start: -direction * Infinity, id: 0 }, direction)
      : undefined)
  );
}
