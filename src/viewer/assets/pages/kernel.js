// A kernel's instructions, and beside them its source, its top stalls, its classes or its plots.

import { button, fill, link, make } from "../dom.js";
import { count, counted } from "../format.js";
import { showName } from "../jumps.js";
import { chooser, page } from "../parts.js";
import * as route from "../route.js";
import { table } from "../table.js";
import { classTable, costColumns, heat, keyOfInstruction, meanOccupancy, occupancyTable, stallTable } from "./costs.js";
import { SourcePane } from "./source.js";
import { plotCharts } from "./summary.js";

/**
 * @import {Run} from "../run.js"
 * @import {Instruction, Profile} from "./costs.js"
 */

/** A longer listing is shown in pieces, up to the chosen line. */
const FIRST_ROWS = 5000;

class Listing {
  /** By line. @type {Map<number, HTMLElement>} */
  #rows = new Map();
  #place = make("div", "code");
  toTimeline = make("span");

  /** @param {Profile} profile @param {Record<string, string>} texts */
  constructor(profile, texts) {
    this.profile = profile;
    this.instructions = profile.instructions.toSorted((a, b) => a.line - b.line);
    this.waits = new Map(profile.overview.waits.map((wait) => [wait.line, wait]));
    this.loops = new Map(profile.overview.loops.map((loop) => [loop.first_line, loop]));
    this.sources = new SourcePane(this.instructions, texts, (source) => {
      const own = profile.instructions.find((row) => row.source === source || row.source.startsWith(`${source} -> `));
      if (own) this.jumpTo(own.line);
    });
    this.line = Number(route.get("line") || profile.instructions[0]?.line);
    this.element = page("listing", this.#place);
    this.#render();
  }

  #render() {
    const [cost, share, ...others] = costColumns(this.profile.overview);
    const hottest = heat(this.profile.instructions[0] ?? this.profile.overview.totals);
    /** @type {import("../table.js").Column<Instruction>[]} */
    const columns = [
      { ...cost, share: (row) => heat(row) / hottest },
      { ...share, share: undefined },
      ...others,
      { title: "Line", value: (row) => row.line, show: (row) => make("span", "faint", String(row.line)) },
      {
        title: "Instruction",
        look: "wide",
        value: (row) => row.instruction,
        spellings: (row) => [row.instruction, row.class, row.source],
        show: (row) => make("span", { title: row.instruction }, row.instruction, ...this.#remarks(row)),
      },
    ];
    const decorate = (/** @type {HTMLElement} */ element, /** @type {Instruction} */ row) => {
      this.#rows.set(row.line, element);
      element.classList.toggle("cold", !heat(row));
      element.onclick = () => this.choose(row.line);
      this.#mark(element, row.line);
    };
    const first = FIRST_ROWS + this.instructions.findIndex((row) => row.line === this.line);
    fill(this.#place, table({ id: "listing", columns, rows: this.instructions, unit: "cycles", first, decorate }));
  }

  /** @param {Instruction} row */
  #remarks(row) {
    const [wait, loop] = [this.waits.get(row.line), this.loops.get(row.line)];
    const follow = (/** @type {{line: number}} */ { line }) =>
      make(
        "span",
        { onclick: (event) => event.stopPropagation() },
        " ",
        link(String(line), () => this.jumpTo(line), "Go to that access"),
      );
    const turns = loop && count(loop.iterations / Math.max(1, loop.entries));
    return [
      loop && make("span", "faint", `  ; loop to ${loop.last_line}, ${turns} times per entry`),
      wait && make("span", "faint", `  ; ${wait.most_in_flight} in flight, waits on`, ...wait.accesses.map(follow)),
    ];
  }

  /** With a wait, its accesses are marked too. @param {HTMLElement} element @param {number} line */
  #mark(element, line) {
    element.classList.toggle("chosen", line === this.line);
    element.classList.toggle("related", !!this.waits.get(this.line)?.accesses.some((access) => access.line === line));
  }

  /** @param {number} line @param {boolean} scrolls */
  choose(line, scrolls = true) {
    const chosen = this.instructions.find((row) => row.line === line);
    if (!chosen) return;
    this.line = line;
    route.set({ line: String(line) });
    if (scrolls && !this.#rows.get(line)?.isConnected) {
      route.set({ "listing.filter": "", "listing.sort": "" });
      this.#render();
    }
    this.#rows.forEach((element, own) => this.#mark(element, own));
    if (scrolls) this.#rows.get(line)?.scrollIntoView({ block: "nearest" });
    this.sources.show(chosen.source);
    fill(
      this.toTimeline,
      chosen.hits > 0 && button(`Show line ${line} on the timeline`, () => showName(keyOfInstruction(chosen))),
    );
  }

  /** @param {number} line */
  jumpTo(line) {
    route.remember();
    this.choose(line);
  }
}

/** @param {Run} run */
export async function kernelView(run) {
  /** @type {[Profile, Record<string, string>]} */
  const [profile, texts] = await Promise.all([run.json("kernel"), run.json("sources")]);
  const { overview } = profile;
  const listing = new Listing(profile, texts);
  const { buttons, chosen } = chooser("instructions.by", [
    {
      key: "source",
      title: "Source",
      isOffered: listing.sources.costs.size > 0,
      open: async () => [listing.sources.element],
    },
    { key: "stalls", title: "Top stalls", open: async () => [stallTable(profile, (line) => listing.jumpTo(line))] },
    { key: "classes", title: "Cost by class", open: async () => [classTable(profile, "cycles")] },
    {
      key: "plots",
      title: "Occupancy and plots",
      isOffered: run.outline.plots.length > 0,
      open: async () => [make("div", "", occupancyTable(overview), ...(await plotCharts(run)))],
    },
  ]);
  const beside = page(`beside-${chosen.key}`, ...(await chosen.open()));
  const isScrolled = !!route.get("listing.y") || !!route.get("listing.filter") || !!route.get("listing.sort");
  const sizes = new ResizeObserver(() => {
    if (!listing.element.clientHeight) return;
    sizes.disconnect();
    listing.choose(listing.line, !isScrolled);
  });
  sizes.observe(listing.element);
  const facts = [
    overview.is_sampled ? "samples of the program counter" : `cycles over ${counted(overview.waves, "wave")}`,
    meanOccupancy(overview) && `mean occupancy ${meanOccupancy(overview)}`,
    !listing.sources.costs.size && "no source lines without -g",
  ];
  return [
    make(
      "div",
      "toolbar",
      make("b", { title: overview.kernel }, (run.listing.kernel ?? "").slice(0, 50)),
      make("span", "faint", facts.filter(Boolean).join(" · ")),
      listing.toTimeline,
      make("span", "gap"),
      ...buttons,
    ),
    make("div", "beside", listing.element, beside),
  ];
}
