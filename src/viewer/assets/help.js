// The list of keys.

import { button, make } from "./dom.js";

const KEYS = [
  [["W", "S"], "Zoom in and out"],
  [["A", "D"], "Pan left and right"],
  [["Ctrl + wheel", "pinch"], "Zoom at the pointer"],
  [["drag", "Shift + wheel"], "Pan"],
  [["Shift + drag", "drag on the ruler"], "Summarize a range"],
  [["Alt + drag"], "Summarize a range over the tracks that it crosses"],
  [["click"], "Select a span, or fold a track by its name"],
  [["drag a track's name"], "Move it. Its buttons pin, move and hide it"],
  [["F", "double click"], "Zoom to the selection"],
  [["0"], "Show the whole run"],
  [["/"], "Search, or filter a table"],
  [["Enter", "Shift + Enter"], "Next and previous match"],
  [["L"], "List the spans of the search or the range"],
  [["C"], "Show or hide the critical path"],
  [["]", "["], "Next and previous step of the path"],
  [["Esc"], "Clear the selection, and then the search"],
  [["?"], "This list"],
];

const row = (/** @type {(string | string[])[]} */ [keys, meaning]) =>
  make(
    "tr",
    "",
    make("td", "", ...[...keys].flatMap((key) => [" ", make("kbd", "", key)])),
    make("td", "text", String(meaning)),
  );

/** @type {HTMLDialogElement} */
const dialog = make(
  "dialog",
  "",
  make("h2", "", "Keys"),
  make("table", "", ...KEYS.map(row)),
  make(
    "p",
    "",
    button("Close", () => dialog.close()),
  ),
);

export function toggleHelp() {
  document.body.append(dialog);
  if (dialog.open) dialog.close();
  else dialog.showModal();
}

/** Whether a key is meant for the page, and not for a field or the browser. @param {KeyboardEvent} event */
export function isShortcut(event) {
  return !(
    (event.target instanceof HTMLInputElement && event.target.type !== "checkbox") ||
    event.target instanceof HTMLSelectElement ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey
  );
}
