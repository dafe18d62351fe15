// The names of the tracks in view, with the controls that fold, pin, move, hide and choose them.

import { plotValue } from "../charts/plots.js";
import { button, fill, make } from "../dom.js";
import { fullTitle } from "./branches.js";

/**
 * @import {TrackLayout} from "./layout.js"
 * @import {Line} from "./lines.js"
 * @typedef {{line: Line, top: number, ceiling: number}} Placed what lies above `ceiling` is covered
 */

const LINE_HEIGHT = 22;

/** Legion's ids are mostly zeros. @param {string} name */
export const briefName = (name) => name.replace(/(0x[\da-f]+?)0{5,}(?=[\da-f])/g, "$1…");

/** Names of tracks differ at their ends, so those stay when there is too little room. @param {string} name */
function nameParts(name) {
  const cut = name.length > 24 ? name.length - 12 : name.length;
  return [make("span", "start", name.slice(0, cut)), make("span", "end", name.slice(cut))];
}

export class NameColumn {
  element = make("div", { className: "names", role: "tree", ariaLabel: "Tracks" });
  /** @type {unknown[]} */
  #drawnFor = [];
  /** @type {Line | undefined} */
  #dragged;

  /** @param {TrackLayout} layout @param {() => unknown} onchoose */
  constructor(layout, onchoose) {
    this.layout = layout;
    this.onchoose = onchoose;
  }

  /** @param {Placed[]} placed @param {{top: number, left: number, scroll: number, height: number, hasRange: boolean}} view */
  update(placed, { top, left, scroll, height, hasRange }) {
    const drawnFor = [this.layout.lines, this.layout.own.get("tracks"), top, left, scroll, height, hasRange];
    if (drawnFor.every((value, position) => value === this.#drawnFor[position])) return;
    this.#drawnFor = drawnFor;
    this.element.style.width = `${left}px`;
    const isChosen = hasRange ? this.layout.chosenTest() : undefined;
    const uncovered = placed.filter(({ line, top, ceiling }) => top + line.height > ceiling);
    fill(this.element, ...uncovered.map((own) => this.#row(own, isChosen)));
  }

  /** @param {Line} line */
  #tools(line) {
    const { layout } = this;
    const position = line.siblings.indexOf(line.branch);
    const tool = (/** @type {string} */ text, /** @type {string} */ title, /** @type {() => unknown} */ act) =>
      Object.assign(button(text, act, title), { ariaLabel: title });
    return make(
      "span",
      { className: "controls", onclick: (event) => event.stopPropagation() },
      !line.branch.children.length &&
        tool(line.isPinned ? "unpin" : "pin", line.isPinned ? "Unpin" : "Pin to the top", () =>
          layout.toggle("pin", line.branch.id),
        ),
      position > 0 && tool("↑", "Move up", () => layout.move(line, position - 1)),
      position + 1 < line.siblings.length && tool("↓", "Move down", () => layout.move(line, position + 1)),
      tool("✕", "Hide", () => layout.hide(line)),
    );
  }

  /** @param {Line} line @param {(branch: Line["branch"]) => boolean} isChosen */
  #chooser({ branch }, isChosen) {
    const hasTracks = branch.track || (branch.children.length > 0 && !branch.children.every((child) => child.plot));
    if (!hasTracks) return null;
    const onchange = () => {
      this.layout.own.toggle("tracks", branch.id);
      this.onchoose();
    };
    const disabled = !!branch.parent && isChosen(branch.parent);
    const title = "Count only the ticked tracks for the range";
    return make("input", {
      type: "checkbox",
      title,
      checked: isChosen(branch),
      disabled,
      onchange,
      onclick: (event) => event.stopPropagation(),
    });
  }

  /** @param {Placed} placed @param {((branch: Line["branch"]) => boolean) | undefined} isChosen */
  #row({ line, top, ceiling }, isChosen) {
    const { branch, foldKey } = line;
    const covered = Math.max(0, ceiling - top);
    // The name of a tall track stays in view.
    const marginTop = `${Math.min(0, line.height - covered - (branch.plot ? line.height : LINE_HEIGHT))}px`;
    const name = make(
      "div",
      { className: "label", style: { marginTop, paddingLeft: `${4 + 10 * line.indent}px` } },
      isChosen && this.#chooser(line, isChosen),
      make("span", "fold", foldKey && (line.isFolded ? "▸" : "▾")),
      ...nameParts(briefName(line.title)),
      this.#tools(line),
    );
    const scale =
      branch.plot &&
      make(
        "div",
        { className: "faint", style: { paddingLeft: `${18 + 10 * line.indent}px` } },
        `up to ${plotValue(branch.plot, branch.plot.max)}`,
      );
    const row = make(
      "div",
      {
        className: [branch.children.length && "heading", foldKey && "folds", line.isPinned && "pinned"]
          .filter(Boolean)
          .join(" "),
        role: "treeitem",
        title: fullTitle(branch),
        ariaLabel: line.title,
        ariaExpanded: foldKey ? String(!line.isFolded) : null,
        style: { top: `${top + covered}px`, height: `${line.height - covered}px` },
        onclick: () => foldKey && this.layout.toggle("fold", foldKey),
      },
      name,
      scale,
    );
    this.#makeDraggable(row, line);
    return row;
  }

  /** A line can be dropped on one of its siblings. @param {HTMLElement} row @param {Line} line */
  #makeDraggable(row, line) {
    const position = () => this.#dragged?.siblings.indexOf(line.branch) ?? -1;
    row.draggable = true;
    row.ondragstart = () => (this.#dragged = line);
    row.ondragover = (event) => void (position() >= 0 && event.preventDefault());
    row.ondrop = () => this.#dragged && this.layout.move(this.#dragged, position());
    row.ondragend = () => (this.#dragged = undefined);
  }
}
