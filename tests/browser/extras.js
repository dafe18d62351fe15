// Steps that only some runs go through. Each starts from a fresh page.

import assert from "node:assert/strict";
import { HOSTILE_NAME } from "./traces.js";
import {
  changed,
  colouredPixels,
  drawn,
  eventually,
  openTab,
  pointWithTooltip,
  rowsOf,
  selectedName,
} from "./viewer.js";

export async function hostileNameIsText(page) {
  for (const tab of ["Overview", "Summary", "Flame graph", "Comparison"]) {
    await openTab(page, tab);
    await page.getByText(HOSTILE_NAME, { exact: true }).filter({ visible: true }).first().waitFor();
  }
  await openTab(page, "Timeline");
  await drawn(page);
  await page.mouse.click(...(await pointWithTooltip(page, HOSTILE_NAME)));
  assert.equal(await selectedName(page), HOSTILE_NAME);
  assert.equal(await page.locator("img").count(), 0);
}

export async function clickSpanAndArrow(page) {
  await openTab(page, "Timeline");
  await drawn(page);
  await page.mouse.click(...(await pointWithTooltip(page, "cudaLaunchKernel")));
  assert.equal(await selectedName(page), "cudaLaunchKernel");
  await page.mouse.click(...(await pointWithTooltip(page, "Click to follow the arrow")));
  await eventually(async () => assert.equal(await selectedName(page), HOSTILE_NAME));
}

export async function summarySortsAndLeadsToTimeline(page) {
  await openTab(page, "Summary");
  await page.getByRole("button", { name: "Count" }).click();
  const tasks = (await rowsOf(page.locator("#summary table"))).filter((row) => row.section === "task");
  const counts = tasks.map((row) => Number(row.Count.replaceAll(",", "")));
  assert.deepEqual(
    counts,
    counts.toSorted((a, b) => b - a),
  );
  const first = page.locator("#summary td .link").first();
  const name = await first.textContent();
  await first.click();
  assert.equal(await selectedName(page), name);
}

export async function flameLeadsToTimeline(page) {
  await openTab(page, "Flame graph");
  await page.locator("#flame").getByRole("button", { name: "aten::mm" }).click();
  await page.getByRole("button", { name: "Show in timeline" }).click();
  assert.equal(await selectedName(page), "aten::mm");
}

export async function foldSurvivesReload(page) {
  await openTab(page, "Timeline");
  await drawn(page);
  const [open] = await colouredPixels(page);
  await page.getByRole("treeitem").first().click();
  await changed(page, "fold", null);
  await eventually(async () => assert.ok((await colouredPixels(page))[0] < open, "no track was folded away"));
  const [folded] = await colouredPixels(page);
  await page.reload();
  await eventually(async () => assert.deepEqual(await colouredPixels(page), [folded]));
}

export async function helpListsKeys(page) {
  await page.locator("nav").waitFor();
  await page.keyboard.press("?");
  assert.match(await page.getByRole("dialog").textContent(), /W SZoom in and out/);
}

export async function waitLeadsToAccessAndSource(page) {
  await openTab(page, "Instructions");
  const chosen = () => page.locator(".code .chosen").allTextContents().then(String);
  await eventually(async () => assert.match(await chosen(), /s_waitcnt.*wait\(x\);/));
  await page.getByTitle("Go to that access").click();
  assert.match(await chosen(), /global_load_dword.*x = load\(\);/);
  await page.getByRole("button", { name: "Show line 1 on the timeline" }).click();
  assert.match(await selectedName(page), /^global_load_dword/);
}

export async function plotsSwitchOff(page, { search }) {
  await openTab(page, "Timeline");
  await drawn(page);
  await page.getByText("Plots", { exact: true }).click();
  const height = async () => (await pointWithTooltip(page, search))[1];
  const before = await height();
  for (const box of await page.locator(".menu").getByRole("checkbox").all()) await box.uncheck();
  await eventually(async () => assert.ok((await height()) < before, "the tracks did not move up"));
}
