// What is shown is kept after the # of the address, so that a link leads to the same view.

let values = new URLSearchParams(location.hash.slice(1));
let timer = 0;

/** @param {string} key */
export function get(key) {
  return values.get(key) ?? "";
}

/** The two numbers of `1,2`, or null. @param {string} key */
export function getWindow(key) {
  const [from, to] = get(key).split(",").map(Number);
  return Number.isFinite(from + to) && from < to ? { from, to } : null;
}

function write() {
  history.replaceState(null, "", `#${values.toString().replaceAll("%2C", ",")}`);
}

/** An empty value removes its key. @param {Record<string, string>} changes */
export function set(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (value) values.set(key, value);
    else values.delete(key);
  }
  // Browsers refuse to change the address with every frame.
  clearTimeout(timer);
  timer = setTimeout(write, 120);
}

/** Like `set`, but Back returns from it, and listeners hear of it. @param {Record<string, string>} changes */
export function go(changes) {
  write();
  history.pushState(null, "", location.href);
  set(changes);
  write();
  dispatchEvent(new Event("route"));
}

/** @param {() => void} listener */
export function onChange(listener) {
  addEventListener("route", listener);
}

addEventListener("hashchange", () => {
  clearTimeout(timer);
  values = new URLSearchParams(location.hash.slice(1));
  dispatchEvent(new Event("route"));
});

/** Opens the timeline at the first span of a name. @param {import("./run.js").Key} key */
export function showInTimeline(key) {
  const escaped = (/** @type {string} */ text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  go({ view: "timeline", q: `^${escaped(key.name)}$`, domain: key.domain, span: "first", range: "" });
}
