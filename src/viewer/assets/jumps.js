// The ways from other views to a place on the timeline.

import { go } from "./route.js";

/** @import {Key, Run, Window} from "./run.js" */

/** What an earlier visit left on the timeline, and would be in the way. */
const CLEARED = Object.fromEntries(
  ["q", "domain", "kind", "args", "list", "filter", "span", "range", "tracks", "mark", "step", "y"].map((key) => [
    key,
    "",
  ]),
);

/** The keys of a search for just one name. @param {Key} key */
export function searchFor({ name, domain, kind }) {
  return { q: `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`, domain, kind, args: "" };
}

/** @param {Key} key @param {number | null} [span] the one to select, if not the first of that name */
export function showName(key, span) {
  go({ view: "timeline", ...CLEARED, ...searchFor(key), t: "", span: String(span ?? "first") });
}

/** The search then stays on that rank. @param {Run} run @param {Key} key @param {number} rank */
export function showNameOnRank(run, key, rank) {
  const filter = run.hasRanks ? `Rank ${rank} ·` : "";
  go({ view: "timeline", ...CLEARED, ...searchFor(key), t: "", span: "first", filter });
}

/** @param {number} span */
export function showSpan(span) {
  go({ view: "timeline", ...CLEARED, t: "", span: String(span) });
}

/** Marks a stretch, with some room around it. @param {Window} stretch @param {Record<string, string>} [more] */
export function showStretch({ from, to }, more) {
  const room = Math.ceil((to - from) / 4);
  go({ view: "timeline", ...CLEARED, t: `${from - room},${to + room}`, mark: `${from},${to}`, ...more });
}
