// Steps on what links, reloading and Back keep, on lost connections, and on the ways between ranks and dispatches.

import assert from "node:assert/strict";
import {
  allRowsOf,
  changed,
  colouredPixels,
  drawn,
  eventually,
  find,
  hasFacts,
  kept,
  openTab,
  rowsOf,
  saysStatus,
  selectedFacts,
  selectedName,
  tableCalled,
  trackNames,
  visit,
} from "./viewer.js";

const scrollOf = (locator) => locator.evaluate((element) => element.scrollTop);
const list = (page, name) => page.getByRole("list", { name, exact: true });

/** Checks a state now, after a reload, and after leaving the view and coming back. */
async function staysTheSame(page, state) {
  const expected = await state();
  const isSame = () => eventually(async () => assert.deepEqual(await state(), expected));
  await page.reload();
  await isSame();
  await openTab(page, "Overview");
  await page.locator(".figures").waitFor();
  await page.evaluate(() => history.back());
  await isSame();
}

export async function tableSurvivesReload(page) {
  await page.setViewportSize({ width: 1440, height: 260 });
  await openTab(page, "Summary");
  await page.getByTitle("Light or dark").click();
  await page.getByRole("button", { name: "Count" }).click();
  await page.getByRole("searchbox", { name: "Filter" }).fill("e");
  await page.locator("#summary .page").evaluate((element) => (element.scrollTop = 90));
  await changed(page, "summary.y", null);
  assert.deepEqual([kept(page, "theme"), kept(page, "summary.sort")], ["dark", "-Count"]);
  await staysTheSame(page, async () => [
    await rowsOf(tableCalled(page, "summary")),
    await scrollOf(page.locator("#summary .page")),
    await page.locator("html").getAttribute("data-theme"),
  ]);
}

export async function flameZoomSurvivesReload(page) {
  await openTab(page, "Flame graph");
  await page.locator(".flame").getByRole("button", { name: "backward" }).click();
  await page.getByText(/^backward: /).waitFor();
  await staysTheSame(page, () => page.locator("#flame:visible .page").textContent());
}

export async function timelineSurvivesReload(page) {
  await openTab(page, "Timeline");
  await drawn(page);
  await page.keyboard.press("]");
  const first = await changed(page, "step", null);
  await page.keyboard.press("]");
  await changed(page, "step", first);
  await selectedName(page);
  await page.locator(".pane").evaluate((pane) => (pane.scrollTop = 123));
  await eventually(() => assert.equal(kept(page, "y"), "123"));
  await staysTheSame(page, async () => [
    await page.getByText(/^Path step \d+ of/).textContent(),
    await scrollOf(page.locator(".pane")),
    await selectedFacts(page),
  ]);
}

export async function backUndoesJump(page) {
  await visit(page, "view=timeline&t=5000000,6000000");
  await find(page, "deep");
  assert.equal(await selectedName(page), "deep");
  await changed(page, "t", "5000000,6000000");
  await page.evaluate(() => history.back());
  await page.locator(".panel").waitFor({ state: "hidden" });
  await eventually(async () =>
    assert.deepEqual(
      [kept(page, "view"), kept(page, "t"), await scrollOf(page.locator(".pane"))],
      ["timeline", "5000000,6000000", 0],
    ),
  );
}

export async function linkOfAnotherRunShowsAll(page) {
  await visit(page, "view=timeline");
  await drawn(page);
  const [whole] = await colouredPixels(page);
  // The first has no mark of its run, as those of the first release.
  for (const link of ["t=900000000000,900000100000&span=99999999", "run=other&t=100,200&span=3&fold=g0"]) {
    await visit(page, `view=timeline&${link}`);
    await eventually(async () => assert.ok(Math.abs((await colouredPixels(page))[0] / whole - 1) < 0.05));
    await eventually(() => assert.deepEqual([kept(page, "t"), kept(page, "span")], [null, null]));
  }
  assert.match(await page.getByRole("alert").textContent(), /another run/);
}

export async function failedFetchIsRetried(page, { site, problems }) {
  await page.locator(".figures").waitFor();
  site.isDown = true;
  await openTab(page, "Timeline");
  await page.getByRole("alert").waitFor();
  site.isDown = false;
  await drawn(page);
  assert.ok((await colouredPixels(page))[0] > 500, "the timeline is blank");
  await page.getByRole("alert").waitFor({ state: "hidden" });
  // The browser logs each request that fails.
  problems.splice(0, Infinity, ...problems.filter((problem) => !problem.includes("Failed to load resource")));
}

/** A channel is named after the memories that it joins. */
export async function copyNamesItsEnds(page, { copyTime }) {
  await visit(page, "view=timeline&q=^Copy$&list=on");
  const rows = await allRowsOf(tableCalled(page, "spans"));
  const isBetweenNodes = (row) => new Set(row.Track.match(/0x[\w…]+/g)).size === 2;
  const position = rows.findIndex((row) => isBetweenNodes(row) && row.Start.startsWith(copyTime));
  await tableCalled(page, "spans").getByRole("button", { name: "Copy" }).nth(position).click();
  const memories = rows[position].Track.match(/System Memory 0x[\w…]+/g).map((name) => name.replace("…", "0+"));
  for (const [end, title] of ["Source", "Destination"].entries()) {
    await list(page, title).waitFor();
    assert.equal(await list(page, "Instances used").count(), 0);
    // With more than one, the click is refused.
    await list(page, title).getByRole("button").click();
    await eventually(async () => assert.match((await selectedFacts(page)).track, new RegExp(`· ${memories[end]}$`)));
    await page.evaluate(() => history.back());
  }
}

export async function messageLeadsToItsPeer(page) {
  await visit(page, "view=timeline&q=^MPI_Send$&span=first");
  await list(page, "Peers").getByRole("button", { name: "to rank 1" }).click();
  await list(page, "Peers").getByRole("button", { name: "from rank 0" }).waitFor();
  assert.equal(await selectedName(page), "MPI_Recv");
  assert.match((await selectedFacts(page)).track, /^rank 1 /);
}

export async function collectiveLeadsToLastRank(page, { rankCount }) {
  await visit(page, "view=timeline&q=all_reduce&span=first");
  const peers = list(page, "Peers").getByRole("listitem");
  assert.match(await peers.first().textContent(), new RegExp(`^rank ${rankCount - 1}came last, 300.0 µs after`));
  assert.equal(await peers.count(), rankCount);
  await peers.first().getByRole("button").click();
  await hasFacts(page, { duration: "50.000 µs" });
  await eventually(async () => assert.ok((await trackNames(page)).includes(`Rank ${rankCount - 1}`)));
}

export async function foldedRanksShowTheirWork(page) {
  await visit(page, "view=timeline");
  await page.getByText("Tracks", { exact: true }).click();
  await page.getByRole("button", { name: "Fold all", exact: true }).click();
  await eventually(async () => assert.ok((await trackNames(page)).every((name, rank) => name === `Rank ${rank}`)));
  await eventually(async () => assert.ok((await colouredPixels(page))[0] > 50_000));
}

export async function dispatchIsChosen(page) {
  const hottest = async () => (await allRowsOf(tableCalled(page, "hottest")))[0].Stall;
  assert.equal(await hottest(), "200");
  await page.getByRole("combobox", { name: "Dispatch" }).selectOption({ index: 1 });
  await eventually(async () => assert.equal(await hottest(), "600"));
  await page.evaluate(() => history.back());
  await eventually(async () => assert.equal(await hottest(), "200"));
}

export async function instructionsSortAndFilter(page) {
  await openTab(page, "Instructions");
  const listing = tableCalled(page, "listing");
  await listing.getByRole("button", { name: "Latency" }).click();
  assert.match((await rowsOf(listing))[0].Instruction, /^s_waitcnt/);
  await page.getByRole("searchbox", { name: "Filter" }).fill("s[0:1]");
  assert.deepEqual(
    (await rowsOf(listing)).map((row) => row.Line),
    ["1"],
  );
  await page.getByRole("button", { name: "Top stalls" }).click();
  assert.deepEqual(
    (await allRowsOf(tableCalled(page, "stalls"))).map((row) => [row.Line, row.Stall, row.Share]),
    [["2", "400", "100.0%"]],
  );
  await page.getByRole("button", { name: "Cost by class" }).click();
  assert.deepEqual(
    (await allRowsOf(tableCalled(page, "classes"))).slice(0, 1).map((row) => [row.Class, row.Latency]),
    [["wait", "416"]],
  );
  await page.getByRole("button", { name: "Occupancy and plots" }).click();
  await page.getByRole("img", { name: "Wave states" }).waitFor();
}

export async function rangeCountsNoAccess(page) {
  await visit(page, "view=timeline&range=0,1000");
  const rows = await allRowsOf(tableCalled(page, "range"));
  assert.deepEqual([rows.length, rows[0].Name, rows[0].Exclusive], [4, "s_waitcnt vmcnt(0) line 2", "416 cyc"]);
}

export async function sortingShowsFirstRows(page) {
  await page.setViewportSize({ width: 1440, height: 300 });
  await openTab(page, "Instructions");
  const listing = page.locator("#instructions .page").first();
  await eventually(async () => assert.ok((await scrollOf(listing)) > 1000));
  const filter = await listing.getByRole("searchbox").boundingBox();
  assert.ok(filter.y > 0 && filter.y < 300, "the filter has scrolled away");
  await listing.getByRole("button", { name: "Latency" }).click({ position: { x: 2, y: 8 } });
  await eventually(async () => assert.equal(await scrollOf(listing), 0));
}

export async function rowLeadsToItsRank(page) {
  await visit(page, "view=collectives");
  await tableCalled(page, "collectives").getByRole("button", { name: "reduce" }).first().click();
  assert.equal(await selectedName(page), "gloo:all_reduce");
  await openTab(page, "Summary");
  await page.getByRole("button", { name: "Ranks", exact: true }).click();
  await tableCalled(page, "spread").getByRole("button", { name: "load_batch" }).click();
  await eventually(async () => assert.equal(await selectedName(page), "load_batch"));
  assert.match((await selectedFacts(page)).track, /^rank 1 /);
}

export async function matchOnlyInBaseIsReached(page) {
  await visit(page, "view=compare&compare=timelines&both.list=on");
  await drawn(page, 2);
  await find(page, "tile_of_2");
  await saysStatus(page, "1 of 10 → 0 matches");
  assert.equal(await selectedName(page), "gemm_tile_of_2_rows");
  assert.match(await page.locator(".panel .list h2").textContent(), /^Before: .* 10 matches$/);
}
