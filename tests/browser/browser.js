// Starts a browser, and opens pages that remember what went wrong in them.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

function pathOf(program) {
  const places = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, program));
  const found = places.find(existsSync);
  if (!found) throw new Error(`${program} is not on PATH`);
  return found;
}

export function launch(name = "chromium") {
  // Playwright is pinned, since its later releases send commands that Firefox ESR does not know.
  if (name === "firefox") return firefox.launch({ channel: "moz-firefox", executablePath: pathOf("firefox-esr") });
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath: pathOf("chromium"), args });
}

/** A page with an empty cache. `problems` gathers its errors, and its requests for anything not below `home`. */
export async function newPage(browser, home) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const problems = [];
  page.setDefaultTimeout(20_000);
  page.on("console", (message) => message.type() === "error" && problems.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => problems.push(`uncaught: ${error.stack}`));
  page.on("request", (request) => {
    const url = request.url();
    if (!url.startsWith(home) && !url.startsWith("data:")) problems.push(`request outside the site: ${url}`);
  });
  return { page, problems };
}
