// Drives the viewer in Chromium and Firefox. Run it from the root of the repository. The variable ONLY holds a
// regular expression, and limits it to the cases whose line in the output fits that.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { launch, newPage } from "./browser.js";
import { ownServer, singleFile, staticServer } from "./hosts.js";
import { corpusRuns, ownRuns } from "./runs.js";
import { corpusScenes, ownScenes } from "./scenes.js";
import { TOUR } from "./tour.js";

const [spanwise, scratchRoot, corpus] = process.argv.slice(2);
if (!scratchRoot) {
  console.error("usage: node tests/browser/check.js SPANWISE_BINARY SCRATCH_DIR [CORPUS_DIR]");
  process.exit(2);
}
const HOSTS = [ownServer, staticServer, singleFile];

/** Each journey is a list of steps on a fresh page. Returns whether all passed. A failure leaves a screenshot. */
async function check(browser, title, { run, args, host, journeys }, folder) {
  const site = await host(spanwise, args, folder);
  let hasPassed = true;
  for (const steps of journeys) {
    const { page, problems } = await newPage(browser, site.url);
    let step;
    try {
      await page.goto(site.url);
      for (step of steps) {
        await step(page, { ...run, spanwise, site, problems });
        assert.deepEqual(problems, []);
      }
    } catch (error) {
      const path = join(folder, `${step?.name}.png`);
      console.log([`FAILED  ${title}: ${step?.name}`, error.stack, ...problems, path].join("\n"));
      await page.screenshot({ path });
      hasPassed = false;
    }
    await page.close();
  }
  await site.stop();
  if (hasPassed) console.log(`ok      ${title}`);
  return hasPassed;
}

function toured(run, host) {
  const journeys = [TOUR, ...run.extras.map((step) => [step])];
  return { run, args: [...run.inputs, "--base", run.base], host, journeys };
}

function staged(scene) {
  const { inputs, flags = [], base, args = [...inputs, ...flags, ...(base ? ["--base", ...base] : [])] } = scene;
  return { run: scene, args, host: scene.host ?? ownServer, journeys: scene.steps.map((step) => [step]) };
}

mkdirSync(scratchRoot, { recursive: true });
const scratch = mkdtempSync(resolve(scratchRoot, "browser-"));
process.env.SPANWISE_CACHE_DIR = join(scratch, "cache");
const [runs, scenes] = [ownRuns(scratch), ownScenes(scratch).map(staged)];
const sharingHosts = (some) => some.map((run, position) => toured(run, HOSTS[position % HOSTS.length]));
// The corpus adds other data and no other way to load it, and Firefox another browser and no other data.
const ofCorpus = corpus ? [...sharingHosts(corpusRuns(corpus)), ...corpusScenes(corpus).map(staged)] : [];
const casesByBrowser = {
  chromium: [...runs.flatMap((run) => HOSTS.map((host) => toured(run, host))), ...scenes, ...ofCorpus],
  firefox: [...sharingHosts(runs), ...scenes],
};
for (const [name, cases] of Object.entries(casesByBrowser)) {
  const browser = await launch(name);
  try {
    for (const own of cases) {
      const title = `${name}, ${own.run.name}, ${own.host.name}`;
      if (!new RegExp(process.env.ONLY ?? "").test(title)) continue;
      const folder = join(scratch, title.replaceAll(", ", "-"));
      mkdirSync(folder);
      if (!(await check(browser, title, own, folder))) process.exitCode = 1;
    }
  } finally {
    await browser.close();
  }
}
if (!process.exitCode) rmSync(scratch, { recursive: true });
