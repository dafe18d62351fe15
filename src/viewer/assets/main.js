// The frame of the page, and which view it shows.

import { compareView } from "./compare.js";
import { loadJson } from "./data.js";
import { button, fill, hideTooltip, make } from "./dom.js";
import { flameGraph } from "./flame.js";
import { isShortcut, toggleHelp } from "./help.js";
import { kernelView } from "./kernel.js";
import { overviewView } from "./overview.js";
import * as route from "./route.js";
import { Run } from "./run.js";
import { summaryView } from "./summary.js";
import { toggleTheme } from "./theme.js";
import { timelineView } from "./timeline/index.js";

const alert = make("div", { role: "alert", hidden: true });
addEventListener("unhandledrejection", (event) => {
  [alert.textContent, alert.hidden] = [
    event.reason instanceof TypeError ? `${event.reason.message}. Is the server still running?` : String(event.reason),
    false,
  ];
  document.body.prepend(alert);
});

async function start() {
  /** @type {import("./run.js").Listing[]} */
  const listings = await loadJson("site");
  const [run, base] = await Promise.all(listings.map(Run.open));
  const chosen = () => (offered.some((view) => view.key === route.get("view")) ? route.get("view") : "overview");
  const views = [
    { key: "overview", title: "Overview", isOffered: true, open: () => overviewView(run) },
    {
      key: "timeline",
      title: "Timeline",
      isOffered: true,
      open: () => timelineView([run], "", () => chosen() === "timeline"),
    },
    { key: "instructions", title: "Instructions", isOffered: run.outline.isThreadTrace, open: () => kernelView(run) },
    { key: "summary", title: "Summary", isOffered: true, open: () => summaryView(run) },
    { key: "flame", title: "Flame graph", isOffered: true, open: () => flameGraph(run) },
    {
      key: "compare",
      title: "Comparison",
      isOffered: !!base,
      open: () => compareView(run, base, () => chosen() === "compare"),
    },
  ];
  /** @type {{key: string, open: () => Promise<HTMLElement[]>, tab: HTMLElement, section: HTMLElement, isOpen: boolean}[]} */
  const offered = views
    .filter((view) => view.isOffered)
    .map(({ key, title, open }) => ({
      key,
      open,
      tab: button(title, () => route.go({ view: key })),
      section: make("section", { id: key }),
      isOpen: false,
    }));

  function show() {
    hideTooltip();
    for (const view of offered) {
      view.section.hidden = view.key !== chosen();
      view.tab.ariaCurrent = view.section.hidden ? null : "page";
      if (view.section.hidden || view.isOpen) continue;
      view.isOpen = true;
      view.open().then((children) => fill(view.section, ...children));
    }
  }

  document.title = `${run.listing.name} · spanwise`;
  const name = make("span", "run", run.listing.name + (base ? `, against ${base.listing.name}` : ""));
  const tools = [button("◐", toggleTheme, "Light or dark"), button("?", toggleHelp, "Keys")];
  const header = make(
    "header",
    "",
    make("b", "", "spanwise"),
    make("nav", "", ...offered.map((view) => view.tab)),
    name,
    make("span", "", tools[0], " ", tools[1]),
  );
  fill(document.body, header, make("main", "", ...offered.map((view) => view.section)));
  route.onChange(show);
  addEventListener("theme", () => ((offered[0].isOpen = false), show()));
  addEventListener("keydown", (event) => void (event.key === "?" && isShortcut(event) && toggleHelp()));
  show();
}

start();
