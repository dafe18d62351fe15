// The panel of a selected span, and the arrows that belong to it.

import { definitions, link, make } from "../dom.js";
import { bytes, count } from "../format.js";
import { SPAN } from "../reader.js";
import { briefName } from "./names.js";
import { peerEntries } from "./peers.js";

/**
 * @import {Item, Link} from "../reader.js"
 * @import {Run} from "../run.js"
 * @import {Arrow} from "./draw.js"
 */

const MOST_CHILDREN = 50;

/** They follow their parent, up to the first span that starts after it. @param {Run} run @param {Item} span */
async function childrenOf(run, span) {
  const [children, track] = [/** @type {Item[]} */ ([]), run.trackOf(span.row)];
  for (const leaf of run.leaves.slice(run.leafOf(span.id))) {
    for (const item of (await run.items(leaf)).filter((item) => item.sort === SPAN && item.id > span.id)) {
      if (item.start > span.end || children.length > MOST_CHILDREN || run.trackOf(item.row) !== track) return children;
      if (item.parent === span.id) children.push(item);
    }
  }
  return children;
}

/** Large numbers keep all their digits. @param {string} members @returns {[string, string][]} */
function argsOf(members) {
  const exact = members.replace(/"(?:[^"\\]|\\.)*"|-?[\d.][\d.e+-]*/gi, (token) =>
    token[0] !== '"' && token.length > 15 ? `"${token}"` : token,
  );
  return Object.entries(JSON.parse(`{${exact}}`)).map(([key, value]) => [
    key,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
}

/** @param {Run} run @param {Item} span @param {(span: Item) => void} select */
export async function spanPanel(run, span, select) {
  const [details, children, parent] = await Promise.all([
    run.details(span),
    childrenOf(run, span),
    run.span(span.parent),
  ]);
  const arrows = async (/** @type {Link[]} */ links, /** @type {boolean} */ leadHere) => {
    const others = await Promise.all(links.map((link) => run.span(link.id)));
    return links.flatMap((link, position) => {
      const other = others[position];
      return other ? [{ ...link, other, from: leadHere ? other : span, to: leadHere ? span : other }] : [];
    });
  };
  const [waitedFor, released] = await Promise.all([arrows(details.waitedFor, true), arrows(details.released, false)]);
  const instances = await Promise.all(
    details.instances.map(async ([role, id]) => ({ role, span: await run.span(id) })),
  );
  const peers = await peerEntries(run, span, details.exchanges, (id) =>
    run.span(id).then((peer) => peer && select(peer)),
  );

  const entry = (/** @type {Item} */ other, remark = "") =>
    make(
      "li",
      "",
      link(run.title(other.name), () => select(other)),
      make("span", "faint", run.time(other.end - other.start) + remark),
    );
  const linkEntry = (/** @type {Arrow & Link} */ arrow) =>
    entry(arrow.other, ` · ${arrow.kind}${arrow.isInferred ? ", inferred" : ""}`);
  const list = (/** @type {string} */ title, /** @type {HTMLElement[]} */ entries) =>
    entries.length ? [make("h3", "", title), make("ul", { ariaLabel: title }, ...entries)] : [];
  const name = run.outline.names[span.name];
  const isInstant = span.id >= run.outline.spanCount;
  const exactly = (/** @type {number} */ time) => run.time(time, 1);
  /** @type {[string, string][]} */
  const times = isInstant
    ? [["time", exactly(span.start)]]
    : [
        ["duration", exactly(span.end - span.start)],
        ["self time", exactly(span.own)],
        ["start", exactly(span.start)],
        ["end", exactly(span.end)],
        ["kind", name.kind],
      ];
  /** @type {[string, string][]} */
  const facts = [...times, ["domain", name.domain], ["track", run.placeOf(span.row)]];
  details.times.forEach(([key, time]) => facts.push([key, `${run.time(span.start - time)} before its start`]));
  details.facts.forEach(([key, value]) =>
    facts.push([
      key,
      typeof value === "string" || key === "operation" ? String(value) : (key === "bytes" ? bytes : count)(value),
    ]),
  );
  const args = argsOf(details.args);
  const columns = [
    [make("h3", "", isInstant ? "Instant" : "Span"), definitions(facts.filter((fact) => fact[1]))],
    list("Peers", peers),
    args.length ? [make("h3", "", "Args"), definitions(args)] : [],
    [...list("Waited for", waitedFor.map(linkEntry)), ...list("What waited for it", released.map(linkEntry))],
    [
      ...list("Parent", parent ? [entry(parent)] : []),
      ...[...Map.groupBy(instances, ({ role }) => role)].flatMap(([role, own]) =>
        list(
          role,
          own.flatMap(({ span }) => (span ? [entry(span, ` · ${briefName(run.trackOf(span.row).name)}`)] : [])),
        ),
      ),
      ...list(
        children.length > MOST_CHILDREN ? `First ${MOST_CHILDREN} children` : "Children",
        children.slice(0, MOST_CHILDREN).map((child) => entry(child)),
      ),
    ],
  ];
  const body = make(
    "div",
    "columns",
    ...columns.filter((column) => column.length).map((column) => make("div", "", ...column)),
  );
  const title = make("h2", { title: name.name }, run.title(span.name));
  return { children: [title, body], arrows: [...waitedFor, ...released] };
}
