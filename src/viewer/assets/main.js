// The frame of the page, and which view it shows.

import { isConnectionLost, loadJson } from "./data.js";
import { button, fill, hideTooltip, make } from "./dom.js";
import { isShortcut, toggleHelp } from "./help.js";
import { collectivesView } from "./pages/collectives.js";
import { compareView } from "./pages/compare.js";
import { flameView } from "./pages/flame.js";
import { historyView } from "./pages/history.js";
import { kernelView } from "./pages/kernel.js";
import { memoryView } from "./pages/memory.js";
import { operatorsView } from "./pages/operators.js";
import { overviewView } from "./pages/overview.js";
import { summaryView } from "./pages/summary.js";
import * as route from "./route.js";
import { Run } from "./run.js";
import { toggleTheme } from "./theme.js";
import { keptTimeline } from "./timeline/index.js";

/** @import {Listing} from "./run.js" */

const banner = make("div", { role: "alert", hidden: true, title: "Click to close", onclick: () => say("") });

/** An empty message takes the banner away. @param {string} message @param {boolean} isFault */
function say(message, isFault = true) {
  Object.assign(banner, { textContent: message, hidden: !message, className: isFault ? "fault" : "" });
  document.body.prepend(banner);
}

/** @param {Run} run @param {Run | undefined} base @returns {import("./parts.js").Part[]} */
function viewsOf(run, base) {
  const timeline = keptTimeline([run], "");
  const compare = base && compareView(run, base);
  const hasOnlySamples = run.outline.isThreadTrace && !run.tracks.length && !run.outline.plots.length;
  const byCode = Object.entries({ operators: "Operators", modules: "Modules", places: "Sources" }).find(([name]) =>
    run.has(name),
  );
  return [
    { key: "overview", title: "Overview", open: () => overviewView(run) },
    { key: "timeline", title: "Timeline", isOffered: !hasOnlySamples, open: timeline },
    { key: "instructions", title: "Instructions", isOffered: run.outline.isThreadTrace, open: () => kernelView(run) },
    { key: "summary", title: "Summary", open: () => summaryView(run) },
    { key: "operators", title: byCode?.[1] ?? "", isOffered: !!byCode, open: () => operatorsView(run) },
    { key: "collectives", title: "Collectives", isOffered: run.has("collectives"), open: () => collectivesView(run) },
    { key: "memory", title: "Memory", isOffered: run.has("memory"), open: () => memoryView(run) },
    { key: "flame", title: "Flame graph", open: () => flameView(run) },
    { key: "compare", title: "Comparison", isOffered: !!compare, open: async () => compare?.() ?? [] },
    { key: "history", title: "History", isOffered: run.listing.hasHistory, open: () => historyView(run) },
  ].filter((view) => view.isOffered ?? true);
}

/** @param {Listing[]} choices @param {Listing} chosen */
function dispatchChooser(choices, chosen) {
  const options = choices.map((listing) => {
    const name = listing.name.replace(/^.*dispatch_(\d+)$/, (whole, number) =>
      choices.filter((other) => other.name.endsWith(`dispatch_${number}`)).length > 1 ? whole : `Dispatch ${number}`,
    );
    return make(
      "option",
      { value: listing.name, selected: listing === chosen },
      [name, listing.kernel].filter(Boolean).join(": "),
    );
  });
  const select = make(
    "select",
    { ariaLabel: "Dispatch", onchange: () => route.leaveRun({ dispatch: select.value }) },
    ...options,
  );
  return select;
}

/** @param {Listing} listing */
function nameOf({ name, repeats }) {
  return repeats > 1 ? `${name} (the first of ${repeats} repeats)` : name;
}

/** The keys that every view has. @param {KeyboardEvent} event */
function obeyKey(event) {
  if (!isShortcut(event)) return;
  if (event.key === "?") toggleHelp();
  const search = event.key === "/" && document.querySelector("section:not([hidden]) input[type=search]");
  if (search instanceof HTMLInputElement) {
    event.preventDefault();
    search.focus();
    search.select();
  }
}

async function start() {
  /** @type {Listing[]} */
  const listings = await loadJson("site");
  const choices = listings.filter((listing) => listing.role !== "base");
  const wanted = () => choices.find((listing) => listing.name === route.get("dispatch")) ?? choices[0];
  const [run, base] = await Promise.all(
    [wanted(), ...listings.filter((listing) => listing.role === "base")].map(Run.open),
  );
  const views = viewsOf(run, base).map((view) => ({
    ...view,
    tab: button(view.title, () => route.go({ view: view.key })),
    section: make("section", { id: view.key }),
  }));

  let request = 0;
  async function show() {
    if (wanted() !== run.listing) return location.reload();
    if (!route.claim(run.stamp)) say("That link was made in another run, so this one is shown whole.", false);
    hideTooltip();
    const chosen = views.find((view) => view.key === route.get("view")) ?? views[0];
    for (const view of views) {
      view.section.hidden = view !== chosen;
      view.tab.ariaCurrent = view === chosen ? "page" : null;
    }
    const own = ++request;
    // What is there may be of an earlier address, and must not be used meanwhile.
    chosen.section.inert = true;
    const children = await chosen.open().finally(() => (chosen.section.inert = false));
    if (own === request && children.some((child) => child.parentNode !== chosen.section))
      fill(chosen.section, ...children);
  }

  document.title = `${run.listing.name} · spanwise`;
  const names = nameOf(run.listing) + (base ? `, against ${nameOf(base.listing)}` : "");
  const header = make(
    "header",
    "",
    make("b", "", "spanwise"),
    make("nav", "", ...views.map((view) => view.tab)),
    make(
      "span",
      { className: "run", title: names },
      choices.length > 1 ? dispatchChooser(choices, run.listing) : names,
    ),
    make("span", "", button("◐", toggleTheme, "Light or dark"), " ", button("?", toggleHelp, "Keys")),
  );
  fill(document.body, header, make("main", "", ...views.map((view) => view.section)));
  route.onChange(show);
  addEventListener("theme", show);
  addEventListener("keydown", obeyKey);
  await show();
}

addEventListener("unhandledrejection", (event) => say(event.reason?.message ?? String(event.reason)));
addEventListener("connection", () => say(isConnectionLost() ? "The server does not answer. Trying again…" : ""));
start();
