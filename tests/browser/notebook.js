// The viewer in a frame of another page, as `run.view()` puts it into a notebook: with its data embedded, and served
// by the kernel. Run it from the root of the repository, with a Python that has the package.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { launch, newPage } from "./browser.js";
import { find, openTab } from "./viewer.js";

const KERNEL = `
import json, spanwise, sys
run = spanwise.open("fixtures/pytorch/gloo")
print(json.dumps({"embedded": run.view()._repr_html_(), "served": run.view(embed=False)._repr_html_()}), flush=True)
sys.stdin.read()
`;

async function tour(browser, url) {
  const { page, problems } = await newPage(browser, "http://127.0.0.1:");
  await page.goto(url);
  const frame = page.frameLocator("iframe");
  await frame.getByText("Rank 1 is the straggler, in load_batch").first().waitFor();
  await openTab(frame, "Timeline");
  await find(frame, "load_batch");
  // The program loads five batches on each of two ranks.
  await frame.getByText("1 of 10", { exact: true }).waitFor();
  await openTab(frame, "Overview");
  await frame.getByRole("heading", { name: "Critical path" }).waitFor();
  assert.equal(page.url(), url);
  assert.deepEqual(problems, []);
}

const kernel = spawn(process.argv[3], ["-c", KERNEL], { stdio: ["pipe", "pipe", "inherit"] });
const { value: line } = await createInterface({ input: kernel.stdout })[Symbol.asyncIterator]().next();
const outputs = JSON.parse(line);
const notebook = createServer((request, response) => {
  response.setHeader("Content-Type", "text/html; charset=utf-8");
  response.end(`<!doctype html><title>notebook</title>${outputs[request.url.slice(1)] ?? ""}`);
});
await once(notebook.listen(0, "127.0.0.1"), "listening");
try {
  for (const name of ["chromium", "firefox"]) {
    const browser = await launch(name);
    try {
      for (const kind of Object.keys(outputs)) {
        await tour(browser, `http://127.0.0.1:${notebook.address().port}/${kind}`);
        console.log(`ok      ${name}, the viewer ${kind} in a notebook`);
      }
    } finally {
      await browser.close();
    }
  }
} finally {
  notebook.close().closeAllConnections();
  kernel.stdin.end();
}
