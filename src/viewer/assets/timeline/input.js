// What the mouse, the trackpad and the keys do on a timeline.

import { hideTooltip, showTooltip } from "../dom.js";
import { counted } from "../format.js";
import { isShortcut } from "../help.js";
import { MERGED, WAITING } from "../reader.js";
import { RULER_HEIGHT } from "./draw.js";
import { plotValue } from "./plots.js";

/**
 * @import {Timeline} from "./index.js"
 * @import {Pane} from "./pane.js"
 * @typedef {{title: string, detail: string, onclick?: () => unknown}} Target
 */

/** A press that moves less than this many pixels is a click. */
const CLICK_REACH = 4;

/** What is at a point. @param {Timeline} timeline @param {Pane} pane @param {number} x @param {number} y @returns {Target | undefined} */
function targetAt(timeline, pane, x, y) {
  const { run, path, scene } = pane;
  const [line, time] = [pane.lineAt(y), pane.timeAt(x)];
  if (!scene) return undefined;
  if (line && (x < scene.left || (!line.track && !line.plot))) {
    return {
      title: line.title,
      detail: line.key && `Click to ${line.isFolded ? "unfold" : "fold"}`,
      onclick: () => timeline.toggleFold(pane, line.key),
    };
  }
  if (x < scene.left || y < RULER_HEIGHT) return undefined;
  if (path && y < scene.top) {
    const [position, step] = [path.stepAt(time), path.steps[path.stepAt(time)]];
    return step?.end >= time
      ? { title: path.nameOf(step), detail: path.describe(step), onclick: () => timeline.showStep(position) }
      : undefined;
  }
  const arrow = pane.arrowAt(x, y);
  if (arrow)
    return {
      title: run.title(arrow.other.name),
      detail: "Click to follow the arrow",
      onclick: () => timeline.select(pane, arrow.other, true),
    };
  if (line?.plot) {
    const sample = run
      .visibleSamples(line.plot, scene.window, pane.timeAt(x + 1) - time)
      .flat()
      .findLast((sample) => sample.time <= time);
    return sample && { title: plotValue(line.plot, sample.value), detail: line.title };
  }
  const { item, phase } = pane.itemAt(x, y) ?? {};
  if (!item) return undefined;
  if (item.sort === MERGED) {
    const detail =
      item.count > 1 ? `the longest of ${counted(item.count, "short span")} here` : run.time(item.end - item.start);
    return { title: run.title(item.name), detail, onclick: () => timeline.selectAmong(pane, item, time) };
  }
  const waiting = phase
    ? ` · ${phase.sort === WAITING ? "waiting" : "ready"} for ${run.time(phase.end - phase.start)}`
    : "";
  return {
    title: run.title(item.name),
    detail: `${run.time(item.end - item.start)} · ${run.outline.names[item.name].kind}${waiting}`,
    onclick: () => timeline.select(pane, item),
  };
}

/** @param {Timeline} timeline @param {Pane} pane */
export function listenToPointer(timeline, pane) {
  const { canvas } = pane;
  /** @type {{x: number, y: number, time: number, scroll: number, isRange: boolean, hasMoved: boolean} | undefined} */
  let press;
  const timeAt = (/** @type {MouseEvent} */ event) => pane.timeAt(event.offsetX) - pane.offset;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    const isRange = event.shiftKey || event.offsetY < RULER_HEIGHT;
    press = {
      x: event.offsetX,
      y: event.offsetY,
      time: timeAt(event),
      scroll: pane.element.scrollTop,
      isRange,
      hasMoved: false,
    };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    timeline.pointer = Math.max(0, (event.offsetX - (pane.scene?.left ?? 0)) / (pane.scene?.width ?? 1));
    if (press) press.hasMoved ||= Math.hypot(event.offsetX - press.x, event.offsetY - press.y) > CLICK_REACH;
    const target = press?.hasMoved ? undefined : targetAt(timeline, pane, event.offsetX, event.offsetY);
    if (target) showTooltip(event, target.title, target.detail);
    else hideTooltip();
    canvas.style.cursor = target?.onclick
      ? "pointer"
      : event.offsetY < RULER_HEIGHT || press?.isRange
        ? "col-resize"
        : press
          ? "grabbing"
          : "";
    if (!press?.hasMoved) return;
    if (press.isRange) return timeline.dragRange(press.time, timeAt(event));
    const length = timeline.window.to - timeline.window.from;
    const from = press.time - ((event.offsetX - (pane.scene?.left ?? 0)) / (pane.scene?.width ?? 1)) * length;
    timeline.show({ from, to: from + length });
    pane.element.scrollTop = press.scroll - (event.offsetY - press.y);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (press?.hasMoved && press.isRange) timeline.summarizeRange(pane);
    if (press && !press.hasMoved)
      (targetAt(timeline, pane, event.offsetX, event.offsetY)?.onclick ?? (() => timeline.clear()))();
    press = undefined;
  });
  canvas.addEventListener("pointercancel", () => (press = undefined));
  canvas.addEventListener("pointerleave", () => ((timeline.pointer = 0.5), hideTooltip()));
  canvas.addEventListener("dblclick", () => timeline.zoomToSelection());
  const onWheel = (/** @type {WheelEvent} */ event) => {
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => (event.deltaMode ? 30 * delta : delta));
    hideTooltip();
    // A pinch arrives as small steps of the wheel with Ctrl.
    if (event.ctrlKey || event.metaKey || event.offsetY < RULER_HEIGHT)
      timeline.zoom(Math.exp(Math.max(-40, Math.min(40, down)) / 100));
    else if (event.shiftKey || Math.abs(across) > Math.abs(down))
      timeline.pan((across || down) / (pane.scene?.width ?? 1));
    else return;
    event.preventDefault();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  pane.element.addEventListener("scroll", () => timeline.redraw());
}

/** @param {Timeline} timeline @param {() => boolean} isShown */
export function listenToKeys(timeline, isShown) {
  /** These go on while they are held, and are given the seconds since the last frame. @type {Record<string, (seconds: number) => void>} */
  const movements = {
    KeyW: (seconds) => timeline.zoom(0.08 ** seconds),
    KeyS: (seconds) => timeline.zoom(0.08 ** -seconds),
    KeyA: (seconds) => timeline.pan(-seconds),
    KeyD: (seconds) => timeline.pan(seconds),
  };
  /** @type {Record<string, () => unknown>} */
  const actions = {
    f: () => timeline.zoomToSelection(),
    0: () => timeline.show(timeline.whole),
    c: () => timeline.togglePath(),
    "]": () => timeline.stepAlong(1),
    "[": () => timeline.stepAlong(-1),
    "/": () => timeline.toolbar.input.select(),
    Escape: () => timeline.clear(),
  };
  /** @type {Set<string>} */
  const held = new Set();
  let [frame, last] = [0, 0];
  const move = (/** @type {number} */ now) => {
    held.forEach((code) => movements[code](Math.max(0, Math.min(0.1, (now - last) / 1000))));
    [frame, last] = [held.size ? requestAnimationFrame(move) : 0, now];
  };
  addEventListener("keydown", (event) => {
    if (!isShown() || !isShortcut(event) || document.querySelector("dialog[open]")) return;
    if (event.code in movements && !held.has(event.code)) {
      hideTooltip();
      held.add(event.code);
      movements[event.code](0.08);
      if (!frame) [frame, last] = [requestAnimationFrame(move), performance.now()];
    }
    if (Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      actions[event.key]();
    }
  });
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", () => held.clear());
}
