// The call tree as a flame graph. With a second run, colour shows the change.

import { fitted, label, picture, saveButtons, shape } from "../charts/figure.js";
import { button, checkbox, fill, hideTooltip, make, searchInput, showTooltip } from "../dom.js";
import { change, counted, percent, signedPercent } from "../format.js";
import { showName } from "../jumps.js";
import { matching } from "../matching.js";
import { colourOf, colourOfChange, css } from "../palette.js";
import { page } from "../parts.js";
import * as route from "../route.js";
import { textOf } from "../run.js";
import { Frame } from "./frames.js";

/**
 * @import {Key, Run} from "../run.js"
 * @import {Stored} from "./frames.js"
 * @typedef {{frame: Frame, left: number, width: number, depth: number}} Box its place is in shares of the graph
 */

const HEIGHT = 20;
/** Narrower frames, as a share of the graph, are not drawn, or have no name. */
const [NARROWEST, NARROWEST_NAMED] = [0.001, 0.015];

/** @param {Frame} focus */
function boxesOf(focus) {
  const callers = focus.lineage.slice(0, -1);
  /** @type {Box[]} */
  const boxes = callers.map((frame, depth) => ({ frame, left: 0, width: 1, depth }));
  /** @param {Frame} frame @param {number} left @param {number} depth */
  function place(frame, left, depth) {
    const width = frame.total.width / focus.total.width;
    if (!(width >= NARROWEST)) return;
    boxes.push({ frame, left, width, depth });
    for (const child of frame.children) {
      place(child, left, depth + 1);
      left += child.total.width / focus.total.width;
    }
  }
  place(focus, 0, callers.length);
  return boxes;
}

/** A comparison's frames know no spans, but the run's own frame of the same stack does. @param {Run} run @param {Frame} frame @param {boolean} isCompared */
async function showFrame(run, frame, isCompared) {
  if (run.outline.isThreadTrace) {
    // A comparison has the base's operands, and the head's line.
    const { domain, kind } = frame.heaviest;
    const names = run.outline.names.filter((name) => name.kind === kind && name.domain === domain);
    return showName(names.at(0) ?? frame.heaviest);
  }
  const own = isCompared ? Frame.root(await run.json("frames"), frame.isBottomUp, true).follow(frame.path) : frame;
  const stack = own.path === frame.path ? own.heaviest : frame.heaviest;
  showName(stack, stack.longest);
}

/** Returns a toolbar and the graph. @param {Run} run @param {{base: Run, footing: string}} [comparison] */
export async function flameView(run, comparison) {
  const id = comparison ? "changes" : "flame";
  const { unit, isThreadTrace } = run.outline;
  /** @type {Stored[]} */
  const stored = await run.json(comparison ? "diff-frames" : "frames");
  const isSampled = isThreadTrace && (await run.json("kernel")).overview.is_sampled;
  const amountOf = (/** @type {number} */ value) => (isSampled ? counted(value, "sample") : run.time(value));
  const [isBottomUp, hasWaiting] = [route.get(`${id}.by`) === "bottom-up", !!route.get(`${id}.waiting`)];
  const root = Frame.root(stored, isBottomUp, hasWaiting);
  const focus = root.follow(route.get(`${id}.zoom`));
  const boxes = boxesOf(focus);
  const height = HEIGHT * (1 + boxes.reduce((deepest, box) => Math.max(deepest, box.depth), 0));
  const graph = make("div", { className: "flame", onmouseleave: hideTooltip, style: { height: `${height}px` } });
  const sideOf = (/** @type {Frame} */ frame) => (comparison && !frame.total.time ? comparison.base : run);
  const titleOf = (/** @type {Frame} */ frame) => sideOf(frame).titleOf(frame.key);

  /** @param {Frame} frame */
  function describe({ total: { time, before }, own, count, parent }) {
    if (comparison)
      return `${amountOf(before)} → ${amountOf(time)} · ${change(time - before, unit)} ${signedPercent(time / before - 1)}`.trim();
    const share = `${amountOf(time)} (${percent(time / root.total.time)} of all)`;
    if (!parent) return amountOf(time);
    if (isBottomUp) return `${share} ${parent.parent ? "when called from here" : "its own"}`;
    const spans = count ? ` · ${counted(count, isThreadTrace ? "hit" : "span")}` : "";
    return `${share} with all below · ${amountOf(own)} its own${spans}`;
  }

  /** @param {Frame} frame */
  function fillOf({ key, total: { time, before } }) {
    return css(comparison ? colourOfChange((time - before) / Math.max(time, before)) : colourOf(key));
  }

  function render() {
    const frames = boxes.map((box) => box.frame);
    const wanted = new Set(
      matching(frames, route.get(`${id}.filter`), (frame) => sideOf(frame).spellingsOf(frame.key)).map(({ key }) =>
        textOf(key),
      ),
    );
    const elements = boxes.map(({ frame, left, width, depth }) => {
      const place = { left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * HEIGHT}px` };
      const style = { ...place, background: fillOf(frame), opacity: wanted.has(textOf(frame.key)) ? "" : "0.25" };
      const name = [frame.key.name, frame.key.domain !== frame.key.name && frame.key.domain]
        .filter(Boolean)
        .join(" · ");
      const onmousemove = (/** @type {MouseEvent} */ event) => showTooltip(event, name, describe(frame));
      const onclick = () => frame !== focus && route.go({ [`${id}.zoom`]: frame.path });
      const isNamed = width >= NARROWEST_NAMED;
      return make(
        "button",
        { className: isNamed ? "" : "narrow", ariaLabel: titleOf(frame), style, onmousemove, onclick },
        isNamed && titleOf(frame),
      );
    });
    fill(graph);
    elements.forEach((element) => graph.append(element));
  }

  function asPicture() {
    const whole = graph.clientWidth;
    const shapes = boxes.flatMap(({ frame, left, width, depth }) => {
      const place = { x: left * whole, y: depth * HEIGHT, width: Math.max(0.5, width * whole - 1), height: HEIGHT - 1 };
      const tip = shape("title", {}, [`${frame.key.name}: ${describe(frame)}`]);
      const name = label(fitted(titleOf(frame), place.width - 6), place.x + 4, place.y + HEIGHT / 2);
      return [shape("rect", { ...place, fill: fillOf(frame) }, [tip]), name];
    });
    return picture("Flame graph", whole, height, shapes);
  }

  render();
  const direction = (/** @type {string} */ title, /** @type {string} */ by) =>
    Object.assign(
      button(title, () => route.go({ [`${id}.by`]: by, [`${id}.zoom`]: "" })),
      { ariaPressed: String(isBottomUp === !!by) },
    );
  const anyWaiting = stored.some(([, , , , , times, before]) => times[1] || before[1]);
  const isDrawn = (/** @type {Key} */ key) =>
    isThreadTrace ? !isSampled && key.kind !== "none" : run.hasName(key.name);
  const hasSpans = focus.parent && focus.total.time > 0 && isDrawn(focus.heaviest);
  const hint = comparison
    ? `Red took longer, and blue less. ${comparison.footing}`
    : isBottomUp
      ? "Each name has its own time, with its callers below it."
      : isThreadTrace
        ? "Instructions stand below their class."
        : "Device work stands below the call that launched it, so a frame can be longer than its spans.";
  const toolbar = make(
    "div",
    "toolbar",
    searchInput("Highlight", route.get(`${id}.filter`), (text) => (route.set({ [`${id}.filter`]: text }), render())),
    direction("Top down", ""),
    direction("Bottom up", "bottom-up"),
    anyWaiting &&
      checkbox(comparison ? "With waiting" : "With idle time", hasWaiting, (isOn) =>
        route.go({ [`${id}.waiting`]: isOn ? "on" : "" }),
      ),
    make("span", "gap"),
    hasSpans && button("Show in timeline", () => showFrame(run, focus, !!comparison), "Select its longest span"),
    saveButtons("Flame graph", asPicture),
  );
  const caption = make(
    "p",
    "",
    make("b", "", `${titleOf(focus)}: ${describe(focus)}. `),
    make("span", "faint", `${hint} Click a frame to zoom.`),
  );
  return [toolbar, page(id, caption, graph)];
}
