// A border that can be dragged, or moved with the arrow keys.

import { make } from "../dom.js";

const KEY_STEP = 20;

/**
 * `sizeAt` gives the size for a place of the pointer, and `current` the size now.
 * @param {{title: string, isUpright: boolean, current: () => number, sizeAt: (event: PointerEvent) => number, resize: (size: number) => void}} border
 */
export function handle({ title, isUpright, current, sizeAt, resize }) {
  const ariaOrientation = isUpright ? "vertical" : "horizontal";
  const element = make("div", {
    className: "handle",
    role: "separator",
    title,
    ariaLabel: title,
    ariaOrientation,
    tabIndex: 0,
  });
  element.onpointerdown = (event) => {
    event.preventDefault();
    element.setPointerCapture(event.pointerId);
  };
  element.onpointermove = (event) => element.hasPointerCapture(event.pointerId) && resize(Math.round(sizeAt(event)));
  element.onkeydown = (event) => {
    const direction = (isUpright ? ["ArrowLeft", "", "ArrowRight"] : ["ArrowDown", "", "ArrowUp"]).indexOf(event.key);
    if (direction >= 0) resize(current() + KEY_STEP * (direction - 1));
  };
  return element;
}
