// Builds elements. Text is only ever set as text, so nothing from a trace can become markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">> & {style?: Partial<CSSStyleDeclaration>} | string} properties or a class
 * @param {Child[]} children
 */
export function make(tag, properties = "", ...children) {
  const element = document.createElement(tag);
  const { style, ...others } = typeof properties === "string" ? { className: properties, style: {} } : properties;
  Object.assign(element, others);
  Object.assign(element.style, style);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== null && child !== undefined && child !== false));
}

/** @param {string} text @param {() => unknown} onclick @param {string} title */
export function button(text, onclick, title = "") {
  return make("button", { type: "button", onclick, title }, text);
}

/** @param {string} text @param {() => unknown} onclick @param {string} title */
export function link(text, onclick, title = text) {
  return make("button", { type: "button", className: "link", onclick, title }, text);
}

/** @param {number} share between 0 and 1 */
export function bar(share) {
  return make("span", "bar", make("i", { style: { width: `${Math.min(100, 100 * share) || 0}%` } }));
}

/** @param {[string, Child][]} pairs */
export function definitions(pairs) {
  return make("dl", "", ...pairs.flatMap(([term, value]) => [make("dt", "", term), make("dd", "", value)]));
}

/** Esc empties it and leaves it. @param {string} placeholder @param {string} value @param {(text: string) => void} onchange */
export function searchInput(placeholder, value, onchange) {
  const input = make("input", { type: "search", placeholder, ariaLabel: placeholder, spellcheck: false, value });
  input.addEventListener("input", () => onchange(input.value));
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    input.value = "";
    input.blur();
    onchange("");
  });
  return input;
}

/** @param {string} text @param {boolean} checked @param {(checked: boolean) => unknown} onchange */
export function checkbox(text, checked, onchange) {
  const box = make("input", { type: "checkbox", checked, onchange: () => onchange(box.checked) });
  return Object.assign(make("label", "", box, ` ${text}`), { box });
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return make("section", { className: "card", ariaLabel: title }, make("h2", "", title), ...children);
}

const tooltip = make("div", { className: "tooltip", role: "tooltip", hidden: true });

/** @param {MouseEvent} event @param {string} title @param {string} detail */
export function showTooltip(event, title, detail) {
  fill(tooltip, make("b", "", title.length > 300 ? `${title.slice(0, 300)}…` : title), make("div", "faint", detail));
  tooltip.hidden = false;
  document.body.append(tooltip);
  const isLow = event.clientY + tooltip.offsetHeight + 24 > innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${event.clientY + (isLow ? -tooltip.offsetHeight - 8 : 16)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
