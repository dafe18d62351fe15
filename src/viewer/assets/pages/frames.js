// The frames of a flame graph, from the top down or from the bottom up. Those below a frame are found when asked for.

import { hashOf } from "../palette.js";
import { textOf } from "../run.js";

/**
 * @import {Key} from "../run.js"
 * @typedef {[caller: number | null, name: string, domain: string, kind: string | null, count: number, times: number[], before: number[], longest: number | null]} Stored
 * @typedef {{time: number, before: number, width: number}} Amounts `width` is what either run needs
 * @typedef {Key & {count: number, longest: number | null, own: Amounts, subtree: Amounts, caller?: Stack, callees: Stack[]}} Stack
 * @typedef {{origin: Stack, at: Stack}} Member `origin` has the time, and `at` the name
 */

/** @param {Amounts} sum @param {Amounts} more */
function add(sum, more) {
  sum.time += more.time;
  sum.before += more.before;
  sum.width += more.width;
}

/** @param {Stored[]} stored each after its caller @param {boolean} hasWaiting */
function stacksOf(stored, hasWaiting) {
  /** @type {Stack[]} */
  const stacks = [];
  for (const [position, name, domain, kind, count, times, earlier, longest] of stored) {
    const [time, before] = [times, earlier].map(([work, waiting]) => work + (hasWaiting ? waiting : 0));
    const own = { time, before, width: Math.max(0, time, before) };
    const caller = stacks[position ?? -1];
    const stack = { name, domain, kind: kind ?? "none", count, longest, own, subtree: { ...own }, caller, callees: [] };
    caller?.callees.push(stack);
    stacks.push(stack);
  }
  stacks.toReversed().forEach(({ caller, subtree }) => caller && add(caller.subtree, subtree));
  return stacks;
}

export class Frame {
  total = { time: 0, before: 0, width: 0 };
  own = 0;
  count = 0;
  /** @type {Frame[] | undefined} */
  #children;

  /** @param {Key} key @param {Member[]} members @param {boolean} isBottomUp @param {Frame} [parent] */
  constructor({ name, domain, kind }, members, isBottomUp, parent) {
    this.key = { name, domain, kind };
    this.members = members;
    this.isBottomUp = isBottomUp;
    this.parent = parent;
    for (const { origin } of members) {
      add(this.total, this.#amountsOf(origin));
      this.own += origin.own.time;
      this.count += origin.count;
    }
  }

  /** @param {Stored[]} stored @param {boolean} isBottomUp @param {boolean} hasWaiting */
  static root(stored, isBottomUp, hasWaiting) {
    const stacks = stacksOf(stored, hasWaiting).filter((stack) => (isBottomUp ? stack.own.width > 0 : !stack.caller));
    const members = stacks.map((stack) => ({ origin: stack, at: stack }));
    return new Frame({ name: "all", domain: "", kind: "none" }, members, isBottomUp);
  }

  /** @param {Stack} stack */
  #amountsOf(stack) {
    return this.isBottomUp ? stack.own : stack.subtree;
  }

  /** The widest first. */
  get children() {
    /** @param {Member} member @returns {Member[]} */
    const next = ({ origin, at }) => {
      if (!this.isBottomUp) return at.callees.map((callee) => ({ origin: callee, at: callee }));
      return at.caller ? [{ origin, at: at.caller }] : [];
    };
    this.#children ??= [
      ...Map.groupBy(this.parent ? this.members.flatMap(next) : this.members, ({ at }) => textOf(at)).values(),
    ]
      .map((members) => new Frame(members[0].at, members, this.isBottomUp, this))
      .sort((a, b) => b.total.width - a.total.width);
    return this.#children;
  }

  /** The stack that has most of its time. From the bottom up, that is of the frame that it stands below. */
  get heaviest() {
    const timeOf = (/** @type {Stack} */ stack) => this.#amountsOf(stack).time;
    return this.members.map(({ origin }) => origin).reduce((a, b) => (timeOf(b) > timeOf(a) ? b : a));
  }

  /** From the root to itself. @returns {Frame[]} */
  get lineage() {
    return [...(this.parent?.lineage ?? []), this];
  }

  get #mark() {
    return hashOf(textOf(this.key)).toString(36);
  }

  /** Names it in the address. */
  get path() {
    return this.lineage
      .slice(1)
      .map((frame) => frame.#mark)
      .join(".");
  }

  /** As far along a path as there are frames with any time. @param {string} path */
  follow(path) {
    /** @type {Frame} */
    let frame = this;
    for (const mark of path.split(".")) {
      const next = frame.children.find((child) => child.total.width > 0 && child.#mark === mark);
      if (!next) break;
      frame = next;
    }
    return frame;
  }
}
