// Drives the viewer in Chromium, on each run from each host. Run it from the root of the repository.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { launch, newPage } from "./browser.js";
import { ownServer, singleFile, staticServer } from "./hosts.js";
import { corpusRuns, ownRuns } from "./runs.js";
import { TOUR } from "./tour.js";

const [spanwise, scratchRoot, corpus] = process.argv.slice(2);
if (!scratchRoot) {
  console.error("usage: node tests/browser/check.js SPANWISE_BINARY SCRATCH_DIR [CORPUS_DIR]");
  process.exit(2);
}

/** Returns whether every step passed. A failure leaves a screenshot in `folder`. */
async function check(browser, run, host, folder) {
  const site = await host(spanwise, [...run.inputs, "--base", run.base], folder);
  let step, page, problems;
  try {
    ({ page, problems } = await newPage(browser, site.url));
    for (step of [...TOUR, ...run.extras]) {
      if (step === TOUR[0] || run.extras.includes(step)) await page.goto(site.url);
      await step(page, run, spanwise);
      assert.deepEqual(problems, []);
    }
    console.log(`ok      ${run.name}, ${host.name}`);
    return true;
  } catch (error) {
    const path = join(folder, "failure.png");
    console.log(
      [`FAILED  ${run.name}, ${host.name}: ${step?.name}`, error.stack, ...(problems ?? []), path].join("\n"),
    );
    await page?.screenshot({ path });
    return false;
  } finally {
    await Promise.all([page?.close(), site.stop()]);
  }
}

mkdirSync(scratchRoot, { recursive: true });
const scratch = mkdtempSync(resolve(scratchRoot, "browser-"));
process.env.SPANWISE_CACHE_DIR = join(scratch, "cache");
const browser = await launch();
try {
  const hosts = [ownServer, staticServer, singleFile];
  // The corpus adds other data and no other way to load it, so its runs share out the hosts.
  const cases = [
    ...ownRuns(scratch).flatMap((run) => hosts.map((host) => [run, host])),
    ...(corpus ? corpusRuns(corpus) : []).map((run, position) => [run, hosts[position % hosts.length]]),
  ];
  for (const [run, host] of cases) {
    const folder = join(scratch, `${run.name}-${host.name}`);
    mkdirSync(folder);
    if (!(await check(browser, run, host, folder))) process.exitCode = 1;
  }
} finally {
  await browser.close();
}
if (!process.exitCode) rmSync(scratch, { recursive: true });
