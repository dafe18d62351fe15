// Measures what a run's first timeline costs to load, and how smoothly it pans. Prints one line of JSON.

import assert from "node:assert/strict";
import { launch, newPage } from "./browser.js";
import { ownServer } from "./hosts.js";
import { changed, colouredPixels, drawn, eventually, kept, openTab } from "./viewer.js";

/** Each with an empty browser cache. The median counts. */
const LOADS = 5;
const PAN_MILLISECONDS = 4000;
/** Each halves the window. A held key pans one window a second, so this leaves room, and new tiles keep coming. */
const ZOOMS = 4;

/** Time, and all responses with their headers, from a cold start on the overview until the timeline has all its tiles. */
async function firstTimeline(page, url) {
  const started = performance.now();
  const requests = [];
  page.on("request", (request) => requests.push(request));
  await page.goto(url);
  await page.locator(".figures").waitFor();
  await openTab(page, "Timeline");
  await drawn(page);
  const milliseconds = Math.round(performance.now() - started);
  assert.ok((await colouredPixels(page))[0] > 500, "the timeline is blank");
  const sizes = await Promise.all(requests.map((request) => request.sizes()));
  const bytes = sizes.reduce((sum, size) => sum + size.responseHeadersSize + size.responseBodySize, 0);
  return { first_timeline_bytes: bytes, first_timeline_ms: milliseconds };
}

/** Counts the browser's frames in which the timeline was drawn anew, while D is held. */
async function framesPerSecond(page) {
  for (let zoom = 0; zoom < ZOOMS; zoom++) await page.getByTitle("Zoom in").click();
  const before = await changed(page, "t", null);
  await drawn(page);
  await page.keyboard.down("d");
  const rate = await page.locator(".pane canvas").evaluate(async (canvas, length) => {
    let [frames, wasDrawn] = [0, false];
    // Each drawing ends by setting this attribute.
    new MutationObserver(() => (wasDrawn = true)).observe(canvas, { attributeFilter: ["aria-busy"] });
    const start = performance.now();
    while (performance.now() - start < length) {
      await new Promise(requestAnimationFrame);
      [frames, wasDrawn] = [frames + wasDrawn, false];
    }
    return (1000 * frames) / (performance.now() - start);
  }, PAN_MILLISECONDS);
  await page.keyboard.up("d");
  const [from, to] = before.split(",").map(Number);
  await eventually(() => assert.ok(parseInt(kept(page, "t")) > to, `it panned less than one window from ${from}`));
  return Math.round(10 * rate) / 10;
}

const [spanwise, trace] = process.argv.slice(2);
if (!trace) {
  console.error("usage: node tests/browser/measure.js SPANWISE_BINARY TRACE");
  process.exit(2);
}
const browser = await launch();
let site;
try {
  site = await ownServer(spanwise, [trace]);
  const loads = [];
  let rate;
  while (loads.length < LOADS) {
    const { page, problems } = await newPage(browser, site.url);
    loads.push(await firstTimeline(page, site.url));
    if (loads.length === LOADS) rate = await framesPerSecond(page);
    assert.deepEqual(problems, []);
    await page.close();
  }
  loads.sort((a, b) => a.first_timeline_ms - b.first_timeline_ms);
  console.log(JSON.stringify({ ...loads[LOADS >> 1], frames_per_second: rate }));
} finally {
  await Promise.all([browser.close(), site?.stop()]);
}
