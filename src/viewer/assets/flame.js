// The call tree as a flame graph. With a second run, colour shows the change.

import { button, fill, hideTooltip, make, patternInput, showTooltip } from "./dom.js";
import { change, counted, percent, signedPercent } from "./format.js";
import { colourOf, colourOfChange, css } from "./palette.js";
import { showInTimeline } from "./route.js";
import { textOf } from "./run.js";

/**
 * @import {Key, Run} from "./run.js"
 * @typedef {Key & {count: number, own: number, total: number, before: number, width: number, parent?: Frame, children: Map<string, Frame>}} Frame
 * @typedef {[depth: number, name: string, domain: string, kind: string, count: number, own: number, total: number]} Stack
 */

const HEIGHT = 20;
/** Narrower frames, as a share of the graph, are not drawn. */
const NARROWEST = 0.001;

/** @param {Key} key @param {Frame} [parent] @returns {Frame} */
const newFrame = (key, parent) => ({
  ...key,
  count: 0,
  own: 0,
  total: 0,
  before: 0,
  width: 0,
  parent,
  children: new Map(),
});

/** @param {Frame} root @param {Stack[]} stacks each after its caller @param {(frame: Frame, stack: Stack) => void} record */
function addStacks(root, stacks, record) {
  const open = [root];
  // Idle threads and the lives of instances would dwarf the work.
  for (const stack of stacks.filter((stack) => stack[0] > 0 || !["os", "instance"].includes(stack[3]))) {
    const [depth, name, domain, kind] = stack;
    const [key, parent] = [{ name, domain, kind }, open[Math.min(depth, open.length - 1)]];
    const frame = parent.children.get(textOf(key)) ?? newFrame(key, parent);
    parent.children.set(textOf(key), frame);
    open.splice(depth + 1, Infinity, frame);
    record(frame, stack);
  }
}

/** A frame is as wide as it needs to be for either run. @param {Frame} frame @returns {number} */
function measure(frame) {
  const below = [...frame.children.values()].reduce((sum, child) => sum + measure(child), 0);
  return (frame.width = Math.max(frame.total, frame.before, below));
}

/** @param {Run} run @param {Run} [base] */
async function treeOf(run, base) {
  const root = newFrame({ name: "all", domain: "", kind: "none" });
  addStacks(root, await run.json("stacks"), (frame, [, , , , count, own, total]) =>
    Object.assign(frame, { count, own, total }),
  );
  if (base) addStacks(root, await base.json("stacks"), (frame, stack) => (frame.before = stack[6]));
  for (const child of root.children.values())
    [root.total, root.before] = [root.total + child.total, root.before + child.before];
  measure(root);
  return root;
}

/** Returns a toolbar and the graph. @param {Run} run @param {Run} [base] */
export async function flameGraph(run, base) {
  const root = await treeOf(run, base);
  const graph = make("div", { className: "flame", onmouseleave: hideTooltip });
  let [focus, pattern] = [root, /** @type {RegExp | null} */ (null)];
  const toTimeline = button("Show in timeline", () => showInTimeline(focus));

  /** @param {Frame} frame */
  function describe(frame) {
    if (!base)
      return `${run.time(frame.total)} (${percent(frame.total / root.total)}) with all below · ${run.time(frame.own)} its own · ${counted(frame.count, "span")}`;
    return `${run.time(frame.before)} → ${run.time(frame.total)} · ${change(frame.total - frame.before, run.outline.unit)} ${signedPercent(frame.total / frame.before - 1)}`;
  }

  /** @param {Frame} frame @param {number} left @param {number} width @param {number} depth */
  function box(frame, left, width, depth) {
    const colour = base
      ? colourOfChange((frame.total - frame.before) / Math.max(frame.total, frame.before))
      : colourOf(frame);
    const [title, opacity] = [
      (base && !frame.total ? base : run).titleOf(frame),
      !pattern || pattern.test(frame.name) ? "" : "0.25",
    ];
    const style = {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${depth * HEIGHT}px`,
      background: css(colour),
      opacity,
    };
    const onmousemove = (/** @type {MouseEvent} */ event) => showTooltip(event, frame.name, describe(frame));
    return make(
      "button",
      {
        className: width < 0.015 ? "narrow" : "",
        ariaLabel: title,
        style,
        onmousemove,
        onclick: () => ((focus = frame), render()),
      },
      width >= 0.015 && title,
    );
  }

  function render() {
    const [boxes, callers] = [/** @type {HTMLElement[]} */ ([]), /** @type {Frame[]} */ ([])];
    for (let caller = focus.parent; caller; caller = caller.parent) callers.unshift(caller);
    callers.forEach((caller, depth) => boxes.push(box(caller, 0, 1, depth)));
    let deepest = 0;
    /** @param {Frame} frame @param {number} left @param {number} depth */
    const place = (frame, left, depth) => {
      if (!(frame.width / focus.width >= NARROWEST)) return;
      boxes.push(box(frame, left, frame.width / focus.width, depth));
      deepest = Math.max(deepest, depth);
      for (const child of frame.children.values()) {
        place(child, left, depth + 1);
        left += child.width / focus.width;
      }
    };
    place(focus, 0, callers.length);
    graph.style.height = `${(deepest + 1) * HEIGHT}px`;
    toTimeline.hidden = focus === root || !focus.total;
    fill(graph, ...boxes);
  }

  render();
  addEventListener("theme", render);
  const hint = base
    ? "Red took longer, and blue less. Click a frame to zoom."
    : "Click a frame to zoom. Device work stands below the call that launched it.";
  const filter = patternInput("Highlight by regular expression", (found) => ((pattern = found), render()));
  return [
    make("div", "toolbar", filter, make("span", "faint", hint), make("span", "gap"), toTimeline),
    make("div", "page", graph),
  ];
}
