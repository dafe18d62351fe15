// The ways in which a site reaches a browser. Each takes the arguments of `serve-static` and an empty folder, and
// gives an address and a way to stop.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

/** Waits until a server prints its address. */
async function startServer(program, args) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(child, "close");
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  for await (const line of createInterface({ input: child.stdout })) {
    const url = /http:\/\/[\d.:]+\//.exec(line)?.[0];
    if (url) return { url, stop: () => (child.kill(), closed) };
  }
  await closed;
  throw new Error(`${program} printed no address: ${errors}`);
}

export function ownServer(spanwise, args) {
  return startServer(spanwise, ["serve-static", "--quiet", "--port", "0", ...args]);
}

export async function staticServer(spanwise, args, folder) {
  execFileSync(spanwise, ["serve-static", "--quiet", "-o", join(folder, "sub path"), ...args]);
  const server = await startServer("python3", ["-u", "-m", "http.server", "0", "-b", "127.0.0.1", "-d", folder]);
  return { ...server, url: `${server.url}sub%20path/` };
}

export function singleFile(spanwise, args, folder) {
  const file = join(folder, "run.html");
  execFileSync(spanwise, ["serve-static", "--quiet", "--single-file", "-o", file, ...args]);
  return { url: pathToFileURL(file).href, stop() {} };
}

/** While `isDown` is set on what it returns, it drops every connection. */
export async function failingServer(spanwise, args, folder) {
  const root = join(folder, "site");
  execFileSync(spanwise, ["serve-static", "--quiet", "-o", root, ...args]);
  const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
  const server = createServer(async (request, response) => {
    if (site.isDown) return request.socket.destroy();
    const path = join(root, request.url === "/" ? "index.html" : request.url);
    response.setHeader("Content-Type", types[extname(path)] ?? "application/octet-stream");
    response.end(await readFile(path));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  const site = { url: `http://127.0.0.1:${server.address().port}/`, stop, isDown: false };
  return site;
}
