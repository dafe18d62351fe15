// Shows the critical path, and steps along it.

import { button, make } from "../dom.js";
import { count, counted } from "../format.js";
import * as route from "../route.js";
import { PathOverlay } from "./path.js";

/** @import {Timeline} from "./index.js" */

export class Stepper {
  status = make("span", "faint");

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.switch = button("Critical path", () => this.toggle(), "Show or hide the critical path (C)");
    const [back, on] = [
      button("‹", () => this.step(-1), "Previous step ([)"),
      button("›", () => this.step(1), "Next step (])"),
    ];
    this.arrows = make("span", { hidden: true }, back, " ", on);
    this.elements = [this.status, this.arrows, this.switch];
  }

  /** Follows the address. */
  async update() {
    const { address, panes, main } = this.timeline;
    const paths = await Promise.all(
      panes.map((pane) => (address.get("path") ? (pane.path ?? PathOverlay.load(pane.run)) : undefined)),
    );
    const isOn = !!address.get("path");
    panes.forEach((pane, position) => (pane.path = isOn ? paths[position] : undefined));
    [this.switch.ariaPressed, this.arrows.hidden] = [String(isOn), !isOn];
    this.status.textContent = "";
    if (main.path) {
      const { steps } = main.path;
      const position = (main.path.current = steps[Number(address.get("step") || -1)]
        ? Number(address.get("step"))
        : -1);
      this.status.textContent =
        position < 0
          ? counted(steps.length, "path step")
          : `Path step ${count(position + 1)} of ${count(steps.length)} · ${main.path.describe(steps[position])}`;
    }
    this.timeline.redraw();
  }

  toggle() {
    const { address } = this.timeline;
    address.set({ path: address.get("path") ? "" : "on", step: "" });
    return this.update();
  }

  /** Steps that are too short to see at this zoom are passed over. @param {1 | -1} direction @param {boolean} isHeld Back then undoes all its steps */
  async step(direction, isHeld = false) {
    if (!this.timeline.main.path) await this.toggle();
    const [{ path, selected }, { from, to }] = [this.timeline.main, this.timeline.window];
    if (!path?.steps.length) return;
    const edge = direction > 0 ? Math.max(0, path.stepAt(from)) - 1 : path.stepAt(to) + 1;
    const origin = path.current >= 0 ? path.current : selected ? path.stepOf(selected, direction) : edge;
    await this.show(path.neighbour(origin, direction, (to - from) / 300), isHeld);
  }

  /** @param {number} position */
  async show(position, isHeld = false) {
    const { timeline } = this;
    const { main } = timeline;
    const step = main.path?.steps[position];
    if (!main.path || !step) return;
    if (!isHeld) route.remember();
    main.path.current = position;
    timeline.address.set({ step: String(position) });
    timeline.bringIntoView(step.start, step.end);
    const [span] = await Promise.all([main.run.span(step.id), this.update()]);
    if (main.path?.current !== position) return;
    if (!span) return timeline.unselect(true);
    if (await timeline.select(main, span, true)) main.reveal(span.row);
  }

  /** When something else is selected. */
  leaveStep() {
    if (!this.timeline.address.get("step")) return;
    this.timeline.address.set({ step: "" });
    this.update();
  }
}
