// What is shown is kept after the # of the address, so that a link leads to the same view.

/** These mean the same in any run. Every other key names a place in one. */
const FOR_ANY_RUN = /^(view|compare|theme|dispatch|(both\.)?(q|domain|kind|path|names|panel)|\w+\.(by|sort|filter))$/;

let values = new URLSearchParams(location.hash.slice(1));
let timer = 0;
let stamp = "";

/** @param {string} key */
export function get(key) {
  return values.get(key) ?? "";
}

/** The two numbers of `1,2`, or null. @param {string} key */
export function getWindow(key) {
  const [from, to] = get(key).split(",").map(Number);
  return Number.isFinite(from + to) && from < to ? { from, to } : null;
}

/** @param {string} key */
export function getList(key) {
  const items = get(key).split(",").filter(Boolean);
  return items.map((item) => item.replaceAll("\0", ","));
}

/** @param {Iterable<string>} items */
export function listText(items) {
  return [...items].map((item) => item.replaceAll(",", "\0")).join(",");
}

function write() {
  clearTimeout(timer);
  if (stamp) values.set("run", stamp);
  // In a notebook's frame, a bare # would be taken for an address of the notebook.
  const [page] = location.href.split("#");
  history.replaceState("visited", "", `${page}#${values.toString().replaceAll("%2C", ",")}`);
}

/** An empty value removes its key. @param {Record<string, string>} changes */
export function set(changes) {
  if (Object.entries(changes).every(([key, value]) => get(key) === value)) return;
  for (const [key, value] of Object.entries(changes)) {
    if (value) values.set(key, value);
    else values.delete(key);
  }
  // Browsers refuse to change the address with every frame.
  clearTimeout(timer);
  timer = setTimeout(write, 120);
}

/** Back will return to what is shown now. */
export function remember() {
  write();
  history.pushState("visited", "", location.href);
}

/** Like `set`, but Back returns from it, and listeners hear of it. @param {Record<string, string>} changes */
export function go(changes) {
  remember();
  set(changes);
  write();
  dispatchEvent(new Event("route"));
}

/** Like `go`, to another run of the site. @param {Record<string, string>} changes */
export function leaveRun(changes) {
  remember();
  forgetPlaces();
  stamp = "";
  set(changes);
  write();
  location.reload();
}

function forgetPlaces() {
  values = new URLSearchParams([...values].filter(([key]) => FOR_ANY_RUN.test(key)));
}

/** Marks links as being of this run. Returns false if the address was of another, whose places it then drops. @param {string} own */
export function claim(own) {
  const isOwn = [own, ""].includes(get("run"));
  stamp = own;
  if (!isOwn) {
    forgetPlaces();
    write();
  }
  return isOwn;
}

/** @param {() => void} listener */
export function onChange(listener) {
  addEventListener("route", listener);
}

addEventListener("popstate", () => {
  clearTimeout(timer);
  const theme = get("theme");
  values = new URLSearchParams(location.hash.slice(1));
  // Back undoes a jump, and not the choice of colours.
  if (history.state || !get("theme")) set({ theme });
  dispatchEvent(new Event("route"));
});
