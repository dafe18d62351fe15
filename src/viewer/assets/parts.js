// A view that has several parts, of which the address names one.

import { button, make } from "./dom.js";
import * as route from "./route.js";

/** @typedef {{key: string, title: string, isOffered?: boolean, open: () => Promise<HTMLElement[]>}} Part */

/** The buttons that choose, and the part that is chosen. @param {string} routeKey @param {Part[]} parts */
export function chooser(routeKey, parts) {
  const offered = parts.filter((part) => part.isOffered ?? true);
  const chosen = offered.find((part) => part.key === route.get(routeKey)) ?? offered[0];
  const buttons = offered.map((part) =>
    Object.assign(
      button(part.title, () => route.go({ [routeKey]: part.key })),
      { ariaPressed: String(part === chosen) },
    ),
  );
  return { buttons, chosen };
}

/** @param {string} routeKey @param {Part[]} parts */
export async function viewOfParts(routeKey, parts) {
  const { buttons, chosen } = chooser(routeKey, parts);
  return [...(buttons.length > 1 ? [make("div", "toolbar", ...buttons)] : []), ...(await chosen.open())];
}

/** Scrolls by itself, and the address keeps how far. @param {string} id @param {import("./dom.js").Child[]} children */
export function page(id, ...children) {
  const element = make("div", "page", ...children);
  const top = Number(route.get(`${id}.y`));
  // It can scroll only once it has a size.
  const sizes = new ResizeObserver(() => {
    if (!element.clientHeight) return;
    sizes.disconnect();
    if (top) element.scrollTop = top;
    element.onscroll = () =>
      element.clientHeight && route.set({ [`${id}.y`]: String(Math.round(element.scrollTop) || "") });
  });
  sizes.observe(element);
  return element;
}
