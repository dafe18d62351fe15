// The steps that every run goes through, in order, on every host.

import assert from "node:assert/strict";
import {
  allRowsOf,
  changed,
  colouredPixels,
  drawn,
  eventually,
  find,
  kept,
  openTab,
  selectedName,
  tableCalled,
} from "./viewer.js";

const lengthOf = (window) => window.split(",").reduce((from, to) => to - from);

async function load(page) {
  await page.getByRole("heading", { name: "Critical path" }).waitFor();
  assert.match(await page.locator(".figures").textContent(), /^Duration[\d.,]+ .*(Spans|Waves)[1-9]/);
  await openTab(page, "Timeline");
  await drawn(page);
  assert.ok((await colouredPixels(page))[0] > 500, "the timeline is blank");
}

async function zoomAndPan(page) {
  await page.mouse.move(800, 300);
  await page.keyboard.press("w");
  const first = await changed(page, "t", null);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  const second = await changed(page, "t", first);
  assert.ok(lengthOf(second) < lengthOf(first), `the wheel went from ${first} to ${second}`);
  await page.keyboard.press("d");
  const third = await changed(page, "t", second);
  assert.ok(parseInt(third) > parseInt(second), `D went from ${second} to ${third}`);
  await page.keyboard.press("0");
  await eventually(() => assert.equal(kept(page, "t"), null));
}

async function searchAndSelect(page, { search }) {
  await find(page, search);
  assert.match(await selectedName(page), new RegExp(search));
  await eventually(async () => assert.match(await page.getByRole("status").textContent(), /^1 of [1-9][\d,]*$/));
  const first = await changed(page, "span", null);
  await page.getByTitle("Next match").click();
  await changed(page, "span", first);
  await page.getByTitle("Previous match").click();
  await eventually(() => assert.equal(kept(page, "span"), first));
}

async function followLink(page, { search, link: [list, name, wayBack] }) {
  const origin = kept(page, "span");
  await page.getByRole("list", { name: list, exact: true }).getByRole("button", { name }).first().click();
  await changed(page, "span", origin);
  await eventually(async () => assert.match(await selectedName(page), name));
  assert.match(await page.getByRole("list", { name: wayBack, exact: true }).textContent(), new RegExp(search));
}

async function reloadDeepLink(page, { search }) {
  const zoomIn = async () => {
    const old = kept(page, "t");
    await page.getByTitle("Zoom in").click();
    return changed(page, "t", old);
  };
  await zoomIn();
  const panel = await page.locator(".panel").textContent();
  await page.reload();
  await drawn(page);
  await eventually(async () => assert.equal(await page.locator(".panel:visible").textContent(), panel));
  assert.equal(await page.getByRole("searchbox", { name: "Search" }).inputValue(), search);
  // A zoom starts from what is drawn, so it tells whether that is the window of the address.
  const [from, to] = kept(page, "t").split(",").map(Number);
  const zoomed = await zoomIn();
  assert.ok(Math.abs(parseInt(zoomed) - (3 * from + to) / 4) <= 1, `${zoomed} is not the middle of ${from},${to}`);
}

async function stepAlongPath(page) {
  await page.keyboard.press("]");
  await page.getByText(/^Path step [\d,]+ of [\d,]+/).waitFor();
  assert.equal(await changed(page, "path", null), "on");
}

async function openComparison(page, { differs }) {
  await openTab(page, "Comparison");
  const view = page.locator("#compare");
  const row = (await allRowsOf(tableCalled(page, "diff"))).find((row) => differs.test(row.Name));
  assert.notEqual(row?.Before, row?.After, `the table shows no change of ${differs}`);
  await view.getByRole("button", { name: "Flame graph" }).click();
  await view.locator(".flame button").nth(1).hover();
  assert.match(await page.getByRole("tooltip").textContent(), /\d.* → \d/);
  await view.getByRole("button", { name: "Timelines" }).click();
  await drawn(page, 2);
  assert.ok(Math.min(...(await colouredPixels(page))) > 500, "a timeline is blank");
}

export const TOUR = [load, zoomAndPan, searchAndSelect, followLink, reloadDeepLink, stepAlongPath, openComparison];
