// Steps on the timeline of `writeTraining`, whose construction gives what they expect.

import assert from "node:assert/strict";
import { BRACKETED_NAME } from "./traces.js";
import {
  allRowsOf,
  changed,
  drag,
  drawn,
  eventually,
  find,
  hasFacts,
  kept,
  openTab,
  pointWithTooltip,
  rowsOf,
  savedBy,
  saysStatus,
  selectedFacts,
  selectedName,
  tableCalled,
  trackNames,
  visit,
} from "./viewer.js";

async function open(page, hash = "") {
  await visit(page, `view=timeline&${hash}`);
  await drawn(page);
}

const track = (page, name) => page.getByRole("treeitem", { name, exact: true });
const showsTracks = (page, names) =>
  eventually(async () => assert.deepEqual((await trackNames(page)).slice(0, names.length), names));
const lengthOf = (window) => window.split(",").reduce((from, to) => to - from);

export async function waitingThreadIsNotBusiest(page) {
  const rows = await allRowsOf(tableCalled(page, "busiest"));
  // Of its 6 ms, the main thread waits 225 us in each of six steps. The watcher is open for 5 ms, but only waits.
  assert.deepEqual([rows[0].Track, rows[0].Waiting, rows[0].Working], ["thread 9", "1.350 ms", "77.5%"]);
  assert.ok(!rows.some((row) => row.Track === "thread 10"));
}

export async function flameLeadsToItsStack(page) {
  await openTab(page, "Flame graph");
  await page.locator(".flame").getByRole("button", { name: "backward" }).click();
  const zoom = await changed(page, "flame.zoom", null);
  await eventually(async () =>
    assert.equal(await page.locator(".flame").getByRole("button", { name: "aten::mm" }).count(), 1),
  );
  await page.locator(".flame").getByRole("button", { name: "aten::mm" }).click();
  await changed(page, "flame.zoom", zoom);
  await page.getByRole("button", { name: "Show in timeline" }).click();
  await hasFacts(page, { start: "9.310000 ms", duration: "150.000 µs", "self time": "140.000 µs", end: "9.460000 ms" });
}

export async function flameTurnsBottomUp(page) {
  await visit(page, "view=flame&flame.by=bottom-up");
  await page.locator(".flame").getByRole("button", { name: "large_gemm" }).click();
  await page.getByText("large_gemm: 2.400 ms").waitFor();
  assert.deepEqual(await page.locator(".flame button").allTextContents(), [
    "all",
    "large_gemm",
    "cudaLaunchKernel",
    "aten::mm",
    "backward",
    "ProfilerStep*",
  ]);
}

export async function rangeLeadsToItsSpan(page) {
  await open(page, "range=7000000,7250000");
  await tableCalled(page, "range").getByRole("button", { name: "aten::mm" }).click();
  await hasFacts(page, { start: "7.020000 ms" });
  await saysStatus(page, "5 of 12");
}

export async function rangeCountsChosenTracks(page) {
  await open(page, "range=7000000,7250000");
  await track(page, "thread 20").getByRole("checkbox").check();
  await track(page, "thread 21").getByRole("checkbox").check();
  const rows = async () =>
    (await rowsOf(tableCalled(page, "range"))).map((row) => [row.Name, row.Count, row.Exclusive]);
  await eventually(async () => assert.deepEqual(await rows(), [["helper", "2", "500.0 µs"]]));
  await page.getByRole("button", { name: "List its 2 spans" }).click();
  assert.deepEqual(
    (await allRowsOf(tableCalled(page, "spans"))).map((row) => row.Track.split(" · ").at(-1)),
    ["thread 20", "thread 21"],
  );

  await open(page);
  const [{ y: top }, { y: bottom }] = [
    await track(page, "thread 22").boundingBox(),
    await track(page, "thread 24").boundingBox(),
  ];
  await page.keyboard.down("Alt");
  await drag(page, [300, top + 10], [1400, bottom + 10]);
  await page.keyboard.up("Alt");
  await eventually(async () => assert.deepEqual(await rows(), [["helper", "3", "900.0 µs"]]));
}

export async function nameIsFoundAsShown(page) {
  await open(page);
  await find(page, BRACKETED_NAME);
  await saysStatus(page, "1 of 6");
  await page.getByTitle("Previous match").click();
  await saysStatus(page, "6 of 6");
  for (const tab of ["Summary", "Flame graph"]) {
    await openTab(page, tab);
    await page
      .getByRole("searchbox", { name: tab === "Summary" ? "Filter" : "Highlight", exact: true })
      .fill(BRACKETED_NAME);
  }
  assert.deepEqual(
    await page
      .locator('.flame button:not([style*="opacity"])')
      .evaluateAll((all) => all.map((frame) => frame.ariaLabel)),
    [BRACKETED_NAME],
  );
  await openTab(page, "Summary");
  assert.deepEqual(
    (await allRowsOf(tableCalled(page, "summary"))).map((row) => row.Name),
    [BRACKETED_NAME],
  );
}

/** Shortened names, and those with a domain. */
export async function everyShownNameIsFound(page) {
  await openTab(page, "Summary");
  const rows = (await allRowsOf(tableCalled(page, "summary"))).filter((row) => /[…([ :]/.test(row.Name));
  assert.ok(rows.length > 0);
  await openTab(page, "Timeline");
  for (const { Name: name, Count: count } of rows.filter(
    (_, position) => position % Math.ceil(rows.length / 8) === 0,
  )) {
    await page.getByRole("searchbox", { name: "Search" }).fill("no such name");
    await saysStatus(page, "0 matches");
    await page.getByRole("searchbox", { name: "Search" }).fill(name);
    const number = (text) => parseInt(text.replaceAll(",", ""));
    await eventually(async () =>
      assert.ok(number(await page.getByRole("status").textContent()) >= number(count), name),
    );
  }
}

export async function escapeEndsSearch(page) {
  await open(page);
  const input = page.getByRole("searchbox", { name: "Search" });
  await input.fill("forward");
  await saysStatus(page, "6 matches");
  await changed(page, "q", null);
  await input.press("Escape");
  await saysStatus(page, "");
  await eventually(async () => assert.deepEqual([await input.inputValue(), kept(page, "q")], ["", null]));
}

export async function instantsAreDrawnAndFound(page) {
  await open(page);
  await page.mouse.click(...(await pointWithTooltip(page, "[memory]")));
  await hasFacts(page, { time: "5.040000 ms", "Total Allocated": "1048576" });
  await find(page, "[memory]");
  await saysStatus(page, "2 of 6");
}

export async function argsAreSearched(page) {
  await open(page, "q=batch-103");
  await saysStatus(page, "0 matches");
  await page.getByLabel("in args").check();
  await saysStatus(page, "1 match");
  await find(page, "batch: batch-10[45]");
  await saysStatus(page, "1 of 2");
  await hasFacts(page, { start: "9.220000 ms" });
}

export async function matchesAreListed(page) {
  await open(page, "q=aten::mm");
  await page.getByRole("button", { name: "List", exact: true }).click();
  const table = tableCalled(page, "spans");
  assert.equal((await allRowsOf(table)).length, 12);
  await table.getByRole("button", { name: "Duration" }).click();
  await table.getByRole("button", { name: "aten::mm" }).first().click();
  await hasFacts(page, { duration: "150.000 µs" });
  await saysStatus(page, "10 of 12");
}

export async function tracksAreArranged(page) {
  await open(page);
  const [process] = await trackNames(page);
  const use = (name, control) => track(page, name).getByRole("button", { name: control }).click();
  await use("thread 10", "Move up");
  await showsTracks(page, [process, "thread 9", "thread 10", "thread 9 (instants)"]);
  await use("thread 9", "Hide");
  await use("thread 21", "Pin to the top");
  const arranged = [`${process} · thread 21`, process, "thread 10", "thread 9 (instants)", "thread 20", "thread 22"];
  await showsTracks(page, arranged);
  await changed(page, "pin", null);
  await page.reload();
  await showsTracks(page, arranged);
  await page.locator(".pane").evaluate((pane) => (pane.scrollTop = 1000));
  await eventually(async () => assert.notEqual((await trackNames(page))[1], process));
  await showsTracks(page, arranged.slice(0, 1));

  await page.getByRole("searchbox", { name: "Filter tracks" }).fill("stream");
  await eventually(async () => assert.deepEqual(await trackNames(page), [arranged[0], "GPU 0", "stream 7"]));
  // What is hidden comes back when a span on it is wanted.
  await find(page, "small_gemm");
  await page.getByRole("button", { name: "cudaLaunchKernel" }).click();
  await track(page, "thread 9").waitFor();
}

export async function searchStaysOnShownTracks(page) {
  await open(page, "filter=thread 3&q=helper&list=on");
  await saysStatus(page, "10 matches on the shown tracks");
  await track(page, "thread 30").getByRole("button", { name: "Hide" }).click();
  await page.getByTitle("Next match").click();
  await saysStatus(page, "1 of 9 on the shown tracks");
  assert.match((await selectedFacts(page)).track, /thread 31$/);
  assert.equal((await allRowsOf(tableCalled(page, "spans"))).length, 9);
  await page.getByRole("searchbox", { name: "Filter tracks" }).fill("");
  await saysStatus(page, "11 of 28 on the shown tracks");
}

export async function stepIsFoundByItsRecordedName(page) {
  await open(page);
  await page.keyboard.press("/");
  await page.keyboard.type("ProfilerStep#4");
  await page.keyboard.press("Enter");
  await saysStatus(page, "1 of 1");
  await hasFacts(page, { start: "9.000000 ms" });
}

export async function operatorLeadsToCallOfItsShape(page) {
  await openTab(page, "Operators");
  await tableCalled(page, "operators").getByRole("row", { name: "4096x4096" }).getByRole("button").click();
  await eventually(async () => assert.match((await selectedFacts(page))["Input Dims"], /4096/));
}

export async function bordersMove(page) {
  await open(page, "q=forward&span=first");
  await selectedName(page);
  const middleOf = async (name) => {
    const { x, y, width, height } = await page.getByRole("separator", { name }).boundingBox();
    return [Math.round(x + width / 2), Math.round(y + height / 2)];
  };
  await drag(page, await middleOf("Resize the names"), [400, 300]);
  await drag(page, await middleOf("Resize the panel"), [700, 400]);
  await changed(page, "panel", null);
  await page.reload();
  await selectedName(page);
  await eventually(async () => assert.equal((await page.getByRole("treeitem").first().boundingBox()).width, 400));
  assert.equal(Math.round((await page.locator(".panel").boundingBox()).y), 400);
}

export async function minimapMovesWindow(page) {
  await open(page, "t=1000000,2000000");
  const { x, y, width } = await page.getByRole("img", { name: "Minimap" }).boundingBox();
  // The names take 250 pixels, and the run is 11 ms long.
  await page.mouse.click(x + 250 + (width - 250) / 2, y + 15);
  const [from, to] = (await changed(page, "t", "1000000,2000000")).split(",").map(Number);
  assert.ok(to - from === 1e6 && Math.abs(from - 5e6) < 1e5, `the window is ${from},${to}`);
  await page.getByText("Tracks", { exact: true }).click();
  assert.equal(String((await savedBy(page, page.getByRole("button", { name: "Save as PNG" }))).subarray(1, 4)), "PNG");
}

export async function stepGoesOnFromSelection(page) {
  await open(page, "q=batch-104&args=on&span=first&t=0,11000000");
  await hasFacts(page, { start: "9.220000 ms" });
  await page.keyboard.press("]");
  await page.getByText(/^Path step \d+ of/).waitFor();
  await page.keyboard.press("f");
  const [from, to] = (await changed(page, "t", "0,11000000")).split(",").map(Number);
  assert.ok(from > 8.8e6 && to < 10.2e6, `it went to ${from},${to}`);
}

export async function doubleClickZoomsLowInWindow(page) {
  await open(page, "y=2000");
  const point = await pointWithTooltip(page, "deep");
  assert.ok(point[1] > 0.7 * 900, "the panel would not cover that span");
  await page.mouse.move(...point);
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    if (clickCount === 1) await page.locator(".panel").waitFor();
  }
  assert.equal(lengthOf(await changed(page, "t", null)), 300_000 / 0.8);
  assert.equal(await selectedName(page), "deep");
}
