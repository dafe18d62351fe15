// Finds spans and instants by name or by their args. The index says which leaves have a name, so only those are loaded.

import { literalTest, matching, patternTest } from "../matching.js";
import { Reader, SPAN, decodeDetails } from "../reader.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Node, Run} from "../run.js"
 * @typedef {{text: string, domain: string, kind: string, inArgs: boolean}} Query with a kind, an empty domain is meant too
 * @typedef {{start: number, id: number}} Place
 * @typedef {(share: number) => boolean} Progress returns false if the answer is no longer wanted
 */

/** Matches that lie in at most so many leaves are all loaded, so that each can be painted. */
const FEW_LEAVES = 24;
const LEAVES_AT_ONCE = 6;

/** @param {Place} a @param {Place} b */
const order = (a, b) => a.start - b.start || a.id - b.id;

/** Loads a few at a time. Returns false if it was stopped. @template T @param {Node[]} leaves @param {(leaf: Node) => Promise<T>} load @param {(loaded: T, leaf: Node) => void} visit @param {Progress} progress */
export async function forEachLeaf(leaves, load, visit, progress) {
  for (let first = 0; first < leaves.length; first += LEAVES_AT_ONCE) {
    if (!progress(first / leaves.length)) return false;
    const some = leaves.slice(first, first + LEAVES_AT_ONCE);
    (await Promise.all(some.map(load))).forEach((loaded, position) => visit(loaded, some[position]));
  }
  return progress(1);
}

/** The leaves that have some names, and how often. @param {Run} run @param {Uint8Array} names 1 for those that count */
async function leavesWith(run, names) {
  const index = new Reader(await run.bytes("index"));
  /** @type {Map<Node, number>} */
  const leaves = new Map();
  for (const leaf of run.leaves) {
    let count = 0;
    for (let left = index.unsigned(); left > 0; left--) count += names[index.unsigned()] * index.unsigned();
    if (count) leaves.set(leaf, count);
  }
  return leaves;
}

export class Matches {
  /** How many each leaf has. @type {Map<Node, number>} */
  leaves = new Map();
  /** Those whose args match. @type {Set<number>} */
  #ids = new Set();
  /** All of them, if they are few. @type {Item[] | undefined} */
  items;

  /** @param {Run} run @param {Query} query @param {Uint8Array | null} rows 1 for those to look in, if not all */
  constructor(run, { text, domain, kind }, rows) {
    this.run = run;
    this.rows = rows;
    const candidates = run.outline.names.filter(
      (name) =>
        !name.isHidden && (kind ? name.kind === kind && name.domain === domain : !domain || name.domain === domain),
    );
    const found = new Set(matching(candidates, text, (name) => run.spellingsOf(name)));
    this.names = Uint8Array.from(run.outline.names, (name) => Number(found.has(name)));
  }

  /** Undefined if it was stopped. @param {Run} run @param {Query} query @param {Uint8Array | null} rows @param {Progress} progress */
  static async find(run, query, rows, progress) {
    const matches = new Matches(run, query, rows);
    matches.leaves = await leavesWith(run, matches.names);
    if (query.inArgs && !(await matches.#searchArgs(query.text, run.leaves, progress))) return undefined;
    if (!matches.leaves.size && !(await matches.#searchRecordedNames(query.text, progress))) return undefined;
    if (rows && !(await matches.#countOnly(rows, progress))) return undefined;
    if (matches.leaves.size <= FEW_LEAVES)
      matches.items = (await Promise.all([...matches.leaves.keys()].map((leaf) => matches.inLeaf(leaf)))).flat();
    return matches;
  }

  get count() {
    return [...this.leaves.values()].reduce((sum, count) => sum + count, 0);
  }

  /** @param {Item} item */
  has(item) {
    return (this.names[item.name] > 0 || this.#ids.has(item.id)) && this.rows?.[item.row] !== 0;
  }

  /** @param {Node} leaf */
  async inLeaf(leaf) {
    return (await this.run.items(leaf)).filter((item) => item.sort === SPAN && this.has(item));
  }

  /** Only a leaf that has other rows too must be loaded. @param {Uint8Array} rows @param {Progress} progress */
  #countOnly(rows, progress) {
    const has = (/** @type {Node} */ leaf, /** @type {number} */ flag) =>
      rows.subarray(leaf.firstRow, leaf.lastRow + 1).includes(flag);
    this.leaves = new Map([...this.leaves].filter(([leaf]) => has(leaf, 1)));
    return forEachLeaf(
      [...this.leaves.keys()].filter((leaf) => has(leaf, 0)),
      (leaf) => this.inLeaf(leaf),
      (items, leaf) => void (items.length ? this.leaves.set(leaf, items.length) : this.leaves.delete(leaf)),
      progress,
    );
  }

  /** `ProfilerStep#6` is shown as `ProfilerStep*`, and is kept beside its args. @param {string} text @param {Progress} progress */
  async #searchRecordedNames(text, progress) {
    const wanted = text.trim().toLowerCase();
    const isFoldedFrom = (/** @type {{name: string}} */ { name }) =>
      name.length > 1 && name.endsWith("*") && wanted.startsWith(name.slice(0, -1).toLowerCase());
    const names = Uint8Array.from(this.run.outline.names, (name) => Number(isFoldedFrom(name)));
    return !names.includes(1) || this.#searchArgs(text, [...(await leavesWith(this.run, names)).keys()], progress);
  }

  /** Args are tried as JSON, and as the panel shows them. @param {string} text @param {Node[]} leaves @param {Progress} progress */
  async #searchArgs(text, leaves, progress) {
    const tests = [literalTest(text), patternTest(text)];
    /** For each test: by leaf, the ids that pass. @type {Map<Node, number[]>[]} */
    const passing = [new Map(), new Map()];
    const visit = (/** @type {Uint8Array} */ bytes, /** @type {Node} */ leaf) => {
      const next = decodeDetails(bytes);
      for (let id = leaf.first; id < leaf.first + leaf.count; id++) {
        const { args, facts } = next({ id, start: 0 });
        const shown = [args.replaceAll('":', ": ").replaceAll('"', ""), ...facts.map((fact) => fact.join(": "))].join(
          ",",
        );
        const spellings = shown ? [args, shown, shown.replaceAll(": ", " ")] : [];
        const passed = tests.findIndex((test, which) => !(which && passing[0].size) && spellings.some(test));
        if (passed >= 0) (passing[passed].get(leaf) ?? passing[passed].set(leaf, []).get(leaf))?.push(id);
      }
    };
    const load = (/** @type {Node} */ leaf) => this.run.bytes(`details/${leaf.first}`);
    if (!(await forEachLeaf(leaves, load, visit, (share) => progress(0.9 * share)))) return false;

    const found = passing[0].size ? passing[0] : passing[1];
    // Text that args hold as it stands is no pattern for names.
    if (passing[0].size) {
      this.names = this.names.map(
        (isMatch, name) => isMatch && Number(this.run.spellingsOf(this.run.outline.names[name]).some(tests[0])),
      );
      this.leaves = await leavesWith(this.run, this.names);
    }
    const count = (/** @type {Item[]} */ items, /** @type {Node} */ leaf) => {
      const [ids, spans] = [new Set(found.get(leaf)), items.filter((item) => item.sort === SPAN)];
      spans.forEach(
        (span) => ids.has(span.id) && !this.run.outline.names[span.name].isHidden && this.#ids.add(span.id),
      );
      this.leaves.set(leaf, spans.filter((span) => this.has(span)).length);
    };
    return forEachLeaf(
      [...found.keys()],
      (leaf) => this.run.items(leaf),
      count,
      (share) => progress(0.9 + 0.1 * share),
    );
  }

  /** Its place among the matches in order of time, from 1. @param {Item} match */
  async positionOf(match) {
    const earlier = async (/** @type {[Node, number]} */ [leaf, count]) =>
      leaf.lastStart < match.start ? count : (await this.inLeaf(leaf)).filter((item) => order(item, match) <= 0).length;
    const begun = [...this.leaves].filter(([leaf]) => leaf.start <= match.start);
    return (await Promise.all(begun.map(earlier))).reduce((sum, count) => sum + count, 0);
  }

  /** The first match after `origin`, or before it, going round at the end. @param {Place} origin @param {1 | -1} direction @returns {Promise<Item | undefined>} */
  async next(origin, direction) {
    const precedes = (/** @type {Place} */ a, /** @type {Place} */ b) => direction * order(a, b) < 0;
    const [nearest, furthest] =
      direction > 0 ? /** @type {const} */ (["start", "lastStart"]) : /** @type {const} */ (["lastStart", "start"]);
    const ahead = [...this.leaves.keys()].filter((leaf) => direction * (leaf[furthest] - origin.start) >= 0);
    /** @type {Item | undefined} */
    let best;
    for (const leaf of ahead.sort((a, b) => direction * (a[nearest] - b[nearest]))) {
      if (best && direction * (leaf[nearest] - best.start) > 0) break;
      for (const item of await this.inLeaf(leaf)) {
        if (precedes(origin, item) && (!best || precedes(item, best))) best = item;
      }
    }
    return (
      best ??
      (Number.isFinite(origin.start) ? this.next({ start: -direction * Infinity, id: 0 }, direction) : undefined)
    );
  }
}
