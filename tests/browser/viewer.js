// What a user does to the page, and what can be read off it.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

/** Repeats assertions until they hold, since the page answers in its own time. */
export async function eventually(check) {
  for (const deadline = Date.now() + 15_000; ; await sleep(30)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** A value that the address keeps. */
export function kept(page, key) {
  return new URLSearchParams(new URL(page.url()).hash.slice(1)).get(key);
}

/** Waits until the address has another value than `old`, and returns that. */
export function changed(page, key, old) {
  return eventually(() => {
    const value = kept(page, key);
    assert.ok(value && value !== old, `${key} in the address is still ${value}`);
    return value;
  });
}

export function openTab(page, name) {
  return page.locator("nav").getByRole("button", { name }).click();
}

/** Waits until `count` timelines show, and have all their tiles. */
export function drawn(page, count = 1) {
  return page
    .locator('.pane canvas[aria-busy="false"]:visible')
    .nth(count - 1)
    .waitFor();
}

/** How many pixels of each timeline have a colour, as spans do and the greys around them do not. */
export function colouredPixels(page) {
  return page.locator(".pane canvas:visible").evaluateAll((canvases) =>
    canvases.map((canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      let count = 0;
      for (let at = 0; at < data.length; at += 4)
        count += Math.abs(data[at] - data[at + 1]) + Math.abs(data[at + 1] - data[at + 2]) > 40;
      return count;
    }),
  );
}

/** Searches, and goes to the first match. */
export async function find(page, pattern) {
  const input = page.getByRole("searchbox", { name: "Search", exact: true });
  await input.fill(pattern);
  await input.press("Enter");
  await input.blur();
}

export function selectedName(page) {
  return page.locator(".panel .span h2").textContent();
}

/** Sweeps the pointer over the timeline until the tooltip has `text`, and returns that point. */
export async function pointWithTooltip(page, text) {
  const point = await page.locator(".pane canvas").evaluate((canvas, text) => {
    const { left, top, right, bottom } = canvas.getBoundingClientRect();
    for (let y = Math.round(top) + 30; y < bottom; y += 8) {
      for (let x = Math.round(left) + 260; x < right; x += 6) {
        canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: x, clientY: y }));
        if (document.querySelector(".tooltip:not([hidden])")?.textContent.includes(text)) return [x, y];
      }
    }
  }, text);
  assert.ok(point, `no tooltip says ${text}`);
  return point;
}

/** The rows of a table, as objects by its headings. One that stands in a section has that as `section`. */
export function rowsOf(table) {
  return table.evaluate(({ rows: [head, ...body] }) =>
    body
      .filter((row) => !row.matches(".section, .more"))
      .map((row) => ({
        ...Object.fromEntries([...row.cells].map((cell, at) => [head.cells[at].textContent, cell.textContent])),
        section: row.parentNode.querySelector(".section")?.textContent.split(":")[0],
      })),
  );
}

export function tableCalled(page, name) {
  return page.getByRole("table", { name, exact: true });
}

/** With those that are shown only on request. */
export async function allRowsOf(table) {
  await table.waitFor();
  while (await table.locator(".more").count()) await table.locator(".more button").first().click();
  return rowsOf(table);
}

/** Opens the site anew at a place. */
export async function visit(page, hash) {
  const [home] = page.url().split("#");
  await page.goto("about:blank");
  await page.goto(`${home}#${hash}`);
}

/** The terms and values of the selected span, args too. */
export function selectedFacts(page) {
  const pairsOf = (terms) => Object.fromEntries(terms.map((term) => [term.textContent, term.nextSibling.textContent]));
  return page.locator(".panel .span dt").evaluateAll(pairsOf);
}

export function hasFacts(page, expected) {
  return eventually(async () => {
    const facts = await selectedFacts(page);
    assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, facts[key]])), expected);
  });
}

export function saysStatus(page, text) {
  return eventually(async () => assert.equal(await page.getByRole("status").textContent(), text));
}

/** The names of the tracks and headings in view, from the top. */
export function trackNames(page) {
  return page.getByRole("treeitem").evaluateAll((rows) => rows.map((row) => row.ariaLabel));
}

export async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 3 });
  await page.mouse.up();
}

/** The bytes of the file that a button hands to the browser. */
export async function savedBy(page, button) {
  await page.evaluate(() => {
    window.saved = new Promise((resolve) => (URL.createObjectURL = (contents) => (resolve(contents), "blob:none")));
    HTMLAnchorElement.prototype.click = () => {};
  });
  await button.click();
  return Buffer.from(await page.evaluate(async () => [...new Uint8Array(await (await window.saved).arrayBuffer())]));
}
