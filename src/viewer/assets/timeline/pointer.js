// What the mouse and the trackpad do on a timeline.

import { plotValue } from "../charts/plots.js";
import { hideTooltip, showTooltip } from "../dom.js";
import { counted } from "../format.js";
import { MERGED, SPAN, WAITING } from "../reader.js";
import { RULER_HEIGHT } from "./draw.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Run} from "../run.js"
 * @import {Timeline} from "./index.js"
 * @import {Pane} from "./pane.js"
 * @typedef {{title: string, detail: string, onclick?: () => unknown, isSpan?: boolean}} Target
 */

/** A press that moves less than this many pixels is a click, and two within this many milliseconds are a double one. */
const [CLICK_REACH, DOUBLE_CLICK_TIME] = [4, 500];

/** The one of some merged spans that is nearest to a time. @param {Run} run @param {Item} merged @param {number} time */
async function nearestAmong(run, { row, start, end }, time) {
  const leaves = run.leaves.filter(
    (leaf) => leaf.firstRow <= row && row <= leaf.lastRow && leaf.start <= end && leaf.lastStart >= start,
  );
  const distance = (/** @type {{start: number, end: number}} */ item) =>
    Math.max(0, item.start - time, time - item.end);
  const nearest = leaves
    .sort((a, b) => distance({ ...a, end: a.lastStart }) - distance({ ...b, end: b.lastStart }))
    .slice(0, 3);
  const items = (await Promise.all(nearest.map((leaf) => run.items(leaf)))).flat();
  const spans = items.filter(
    (item) =>
      item.sort === SPAN &&
      item.row === row &&
      item.start >= start &&
      item.end <= end &&
      !run.outline.names[item.name].isHidden,
  );
  return spans.sort((a, b) => distance(a) - distance(b)).at(0);
}

/** @param {Timeline} timeline @param {Pane} pane @param {number} x @param {number} y @returns {Target | undefined} */
function spanAt(timeline, pane, x, y) {
  const { run } = pane;
  const { item, phase } = pane.itemAt(x, y) ?? {};
  if (!item) return undefined;
  const isInstant = !!run.trackOf(item.row).isOfInstants;
  const length = isInstant ? `at ${run.time(item.start, 1)}` : run.time(item.end - item.start);
  const onclick = async () => {
    const span = item.sort === MERGED ? await nearestAmong(run, item, pane.timeAt(x)) : item;
    if (timeline.range) timeline.closeList();
    if (span && (await timeline.select(pane, span))) pane.reveal(span.row);
  };
  const many = isInstant
    ? `one of ${counted(item.count, "instant")} here`
    : `the longest of ${counted(item.count, "short span")} here`;
  const facts = [
    item.count > 1 ? many : length,
    item.sort === SPAN && item.own < item.end - item.start && `${run.time(item.own)} self`,
    !isInstant && run.outline.names[item.name].kind,
    phase && `${phase.sort === WAITING ? "waiting" : "ready"} for ${run.time(phase.end - phase.start)}`,
  ];
  return { title: run.title(item.name), detail: facts.filter(Boolean).join(" · "), onclick, isSpan: true };
}

/** What is at a point. @param {Timeline} timeline @param {Pane} pane @param {number} x @param {number} y @returns {Target | undefined} */
function targetAt(timeline, pane, x, y) {
  const { run, path, scene } = pane;
  if (!scene || x < scene.left || y < RULER_HEIGHT) return undefined;
  const [line, time] = [pane.linesBetween(y, y).at(0)?.line, pane.timeAt(x)];
  if (path && y < scene.top) {
    const [position, step] = [path.stepAt(time), path.steps[path.stepAt(time)]];
    if (!(step?.end >= time)) return undefined;
    const onclick = () =>
      pane === timeline.main
        ? timeline.stepper.show(position)
        : run.span(step.id).then((span) => span && timeline.jumpToSpan(pane, span));
    return { title: path.nameOf(step), detail: path.describe(step), onclick, isSpan: true };
  }
  const arrow = pane.arrowAt(x, y);
  if (arrow)
    return {
      title: run.title(arrow.other.name),
      detail: "Click to follow the arrow",
      onclick: () => timeline.jumpToSpan(pane, arrow.other),
    };
  if (line?.branch.children.length) {
    const picture =
      line.isFolded && line.branch.rank !== undefined
        ? "Roughly, its work in blue and its communication in green. "
        : "";
    const detail = `${picture}Click to ${line.isFolded ? "unfold" : "fold"}`;
    return { title: line.title, detail, onclick: () => pane.layout.toggle("fold", line.foldKey) };
  }
  const plot = line?.branch.plot;
  if (!plot) return spanAt(timeline, pane, x, y);
  const samples = run.visibleSamples(plot, scene.window, pane.timeAt(x + 1) - time).flat();
  const sample = samples.findLast((sample) => sample.time <= time);
  return sample && { title: plotValue(plot, sample.value), detail: line.title };
}

/**
 * The first click opens the panel, which may cover its place or scroll the tracks. So the second is caught wherever it
 * lands. Returns what to call with a click on a span.
 * @param {Timeline} timeline
 */
function catchDoubleClicks(timeline) {
  /** @type {{event: MouseEvent, selected: unknown} | undefined} */
  let first;
  let isSecond = false;
  const swallow = (/** @type {Event} */ event) => {
    if (!isSecond) return;
    event.stopPropagation();
    event.preventDefault();
  };
  const onPress = (/** @type {PointerEvent} */ event) => {
    const last = first;
    const isNear =
      last && Math.hypot(event.clientX - last.event.clientX, event.clientY - last.event.clientY) <= CLICK_REACH;
    [first, isSecond] = [
      undefined,
      !!isNear && !event.button && event.timeStamp - last.event.timeStamp < DOUBLE_CLICK_TIME,
    ];
    swallow(event);
    if (isSecond) Promise.resolve(last?.selected).then(() => timeline.zoomToSelection());
  };
  addEventListener("pointerdown", onPress, true);
  // A click that a key made has no count.
  addEventListener("click", (event) => event.detail && swallow(event), true);
  return (/** @type {MouseEvent} */ event, /** @type {unknown} */ selected) => (first = { event, selected });
}

/** @param {Timeline} timeline @param {Pane} pane */
export function listenToPointer(timeline, pane) {
  const { canvas } = pane;
  /** @type {{x: number, y: number, time: number, scroll: number, isRange: boolean, choosesTracks: boolean, hasMoved: boolean} | undefined} */
  let press;
  const timeAt = (/** @type {MouseEvent} */ event) => pane.timeAt(event.offsetX) - pane.offset;
  const shareAt = (/** @type {MouseEvent} */ event) =>
    (event.offsetX - (pane.scene?.left ?? 0)) / (pane.scene?.width ?? 1);
  const awaitSecondClick = catchDoubleClicks(timeline);

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    const { offsetX: x, offsetY: y, altKey: choosesTracks } = event;
    const isRange = event.shiftKey || choosesTracks || y < RULER_HEIGHT;
    press = { x, y, time: timeAt(event), scroll: pane.element.scrollTop, isRange, choosesTracks, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    timeline.pointer = Math.max(0, shareAt(event));
    if (press) press.hasMoved ||= Math.hypot(event.offsetX - press.x, event.offsetY - press.y) > CLICK_REACH;
    const target = press?.hasMoved ? undefined : targetAt(timeline, pane, event.offsetX, event.offsetY);
    if (target) showTooltip(event, target.title, target.detail);
    else hideTooltip();
    const isRanging = event.offsetY < RULER_HEIGHT || press?.isRange;
    canvas.style.cursor = target?.onclick ? "pointer" : isRanging ? "col-resize" : press ? "grabbing" : "";
    if (!press?.hasMoved) return;
    if (press.choosesTracks) {
      const crossed = pane
        .linesBetween(Math.min(press.y, event.offsetY), Math.max(press.y, event.offsetY))
        .map(({ line }) => line);
      const counted = crossed.filter(({ branch, isFolded }) => branch.track || (isFolded && branch.children.length));
      pane.layout.own.setList(
        "tracks",
        counted.map(({ branch }) => branch.id),
      );
    }
    if (press.isRange) return timeline.dragRange(press.time, timeAt(event));
    const length = timeline.window.to - timeline.window.from;
    const from = press.time - shareAt(event) * length;
    timeline.show({ from, to: from + length });
    pane.element.scrollTop = press.scroll - (event.offsetY - press.y);
  });
  canvas.addEventListener("pointerup", (event) => {
    const ended = press;
    press = undefined;
    if (ended?.hasMoved && ended.isRange) timeline.finishRange(pane);
    if (!ended || ended.hasMoved) return;
    const target = targetAt(timeline, pane, event.offsetX, event.offsetY);
    if (target?.isSpan) return awaitSecondClick(event, target.onclick?.());
    if (target?.onclick) return target.onclick();
    timeline.unselect();
    if (timeline.range) timeline.closeList();
  });
  canvas.addEventListener("pointercancel", () => (press = undefined));
  canvas.addEventListener("pointerleave", () => ((timeline.pointer = 0.5), hideTooltip()));
  const onWheel = (/** @type {WheelEvent} */ event) => {
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => (event.deltaMode ? 30 * delta : delta));
    hideTooltip();
    // A pinch arrives as small steps of the wheel with Ctrl.
    if (event.ctrlKey || event.metaKey || event.offsetY < RULER_HEIGHT)
      timeline.zoom(Math.exp(Math.max(-40, Math.min(40, down)) / 100));
    else if (event.shiftKey || Math.abs(across) > Math.abs(down))
      timeline.pan((across || down) / (pane.scene?.width ?? 1));
    else return;
    event.preventDefault();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  pane.element.addEventListener("scroll", () => (pane.keepScroll(), timeline.redraw()));
}
