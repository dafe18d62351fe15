// A picture in SVG that fits its place and can be saved. Its colours are attributes, so a saved one needs no style sheet.

import { button, fill, hideTooltip, make, showTooltip } from "../dom.js";
import { savePng, saveSvg } from "../saving.js";
import { themeColours } from "../theme.js";

/** About the width of a letter. */
export const LETTER = 6.6;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(SVGElement | string)[]} children */
export function shape(tag, attributes, children = []) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    element.setAttribute(name, typeof value === "number" ? String(Math.round(value * 100) / 100) : value);
  children.forEach((child) => element.append(child));
  return element;
}

/** @param {string} text @param {number} x @param {number} y @param {Record<string, string | number>} more */
export function label(text, x, y, more = {}) {
  return shape("text", { x, y, dy: "0.35em", "pointer-events": "none", ...more }, [text]);
}

/** @param {string} text @param {number} room in pixels */
export function fitted(text, room) {
  const most = Math.floor(room / LETTER);
  return text.length <= most ? text : most < 3 ? "" : `${text.slice(0, most - 1)}…`;
}

/** @param {SVGElement} element @param {{title: string, detail: string, onclick?: () => unknown}} target */
export function withTooltip(element, { title, detail, onclick }) {
  element.setAttribute("aria-label", `${title}: ${detail}`);
  element.classList.add(onclick ? "leads" : "tells");
  element.addEventListener("mousemove", (event) => showTooltip(event, title, detail));
  element.addEventListener("mouseleave", hideTooltip);
  if (onclick) element.addEventListener("click", onclick);
  return element;
}

/** @param {string} title @param {number} width @param {number} height @param {SVGElement[]} children */
export function picture(title, width, height, children) {
  const { back, text } = themeColours();
  const font = { "font-family": "system-ui, sans-serif", "font-size": 12, fill: text };
  const ground = shape("rect", { width, height, fill: back });
  return shape("svg", { width, height, role: "img", "aria-label": title, ...font }, [ground, ...children]);
}

/** @param {string} title @param {() => SVGElement} current */
export function saveButtons(title, current) {
  return make(
    "span",
    "saves",
    button("PNG", () => savePng(title, current()), "Save as PNG"),
    button("SVG", () => saveSvg(title, current()), "Save as SVG"),
  );
}

/** @param {string} title @param {number} height @param {(width: number) => SVGElement[]} draw all but the title */
export function figure(title, height, draw) {
  const place = make("div", { style: { height: `${height}px` } });
  const drawn = () => {
    const width = place.clientWidth;
    const heading = label(fitted(title, (width - 110) / 1.2), 0, 11, { "font-size": 14, "font-weight": 700 });
    return picture(title, width, height, [heading, ...draw(width)]);
  };
  new ResizeObserver(() => place.clientWidth && fill(place, drawn())).observe(place);
  return make("figure", "", saveButtons(title, drawn), place);
}
