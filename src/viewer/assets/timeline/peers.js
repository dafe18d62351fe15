// The other members of a span's collective, or the other end of its message.

import { link, make } from "../dom.js";
import { count } from "../format.js";

/**
 * @import {Item} from "../reader.js"
 * @import {Run} from "../run.js"
 * @typedef {[posts: number, completes: number, rank: number, device: number | null, came: number, waited: number]} Member
 * @typedef {{isMessage: boolean, total: number, members: Member[]}} Exchange
 */

/** As in `src/viewer/data/peers.rs`. */
const EXCHANGES_IN_A_FILE = 128;

/** @param {Run} run @param {Item} span @param {Exchange} exchange @param {(id: number) => unknown} select */
function entriesOf(run, span, { isMessage, total, members }, select) {
  const isOwn = (/** @type {Member} */ [posts, completes]) => posts === span.id || completes === span.id;
  const first = Math.min(...members.map((member) => member[4]));
  // The member that came last is what the others waited for.
  const listed = isMessage ? members.filter((member) => !isOwn(member)) : members.toSorted((a, b) => b[4] - a[4]);
  const entries = listed.map((member, position) => {
    const [posts, completes, rank, device, came, waited] = member;
    const isSender = isMessage && member === members[0];
    const name = `${isMessage ? (isSender ? "from " : "to ") : ""}rank ${rank}${device === null ? "" : `, device ${device}`}`;
    const arrival =
      came > first ? `came ${position ? "" : "last, "}${run.time(came - first)} after the first` : "came first";
    const remarks = [!isMessage && arrival, waited > 0 && `waited ${run.time(waited)}`].filter(Boolean).join(" · ");
    const way = isOwn(member)
      ? make("b", "", name)
      : link(name, () => select(isMessage && !isSender ? completes : posts), "Go to that peer");
    return make("li", "", way, make("span", "faint", remarks));
  });
  const absent = total - members.length;
  return absent ? [...entries, make("li", "faint", `${count(absent)} more outside the selection`)] : entries;
}

/** @param {Run} run @param {Item} span @param {number[]} numbers of its exchanges @param {(id: number) => unknown} select */
export async function peerEntries(run, span, numbers, select) {
  /** @type {Exchange[]} */
  const exchanges = await Promise.all(
    numbers.map(
      async (number) =>
        (await run.json(`peers/${Math.floor(number / EXCHANGES_IN_A_FILE)}`))[number % EXCHANGES_IN_A_FILE],
    ),
  );
  return exchanges.flatMap((exchange) => entriesOf(run, span, exchange, select));
}
