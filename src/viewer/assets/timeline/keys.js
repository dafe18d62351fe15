// What the keys do on a timeline.

import { hideTooltip } from "../dom.js";
import { isShortcut } from "../help.js";

/** @param {import("./index.js").Timeline} timeline */
export function listenToKeys(timeline) {
  /** These go on while they are held, and are given the seconds since the last frame. @type {Record<string, (seconds: number) => void>} */
  const movements = {
    KeyW: (seconds) => timeline.zoom(0.08 ** seconds),
    KeyS: (seconds) => timeline.zoom(0.08 ** -seconds),
    KeyA: (seconds) => timeline.pan(-seconds),
    KeyD: (seconds) => timeline.pan(seconds),
  };
  /** @type {Record<string, (isHeld: boolean) => unknown>} */
  const actions = {
    f: () => timeline.zoomToSelection(),
    0: () => timeline.jumpTo(timeline.whole),
    c: () => timeline.stepper.toggle(),
    l: () => timeline.toggleList(),
    "]": (isHeld) => timeline.stepper.step(1, isHeld),
    "[": (isHeld) => timeline.stepper.step(-1, isHeld),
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
    if (!timeline.isShown || !isShortcut(event) || document.querySelector("dialog[open]")) return;
    if (event.code in movements && !held.has(event.code)) {
      hideTooltip();
      held.add(event.code);
      movements[event.code](0.08);
      if (!frame) [frame, last] = [requestAnimationFrame(move), performance.now()];
    }
    if (Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      if (!event.repeat || "[]".includes(event.key)) actions[event.key](event.repeat);
    }
  });
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", () => held.clear());
}
