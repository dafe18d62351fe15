// Collectives and messages: their table, each rank's time in them, and who sent to whom.

import { barChart } from "../charts/bars.js";
import { matrixChart } from "../charts/matrix.js";
import { bytesColumn, countColumn, rateColumn, spanCell, timeColumn } from "../columns.js";
import { link, make } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { showSpan } from "../jumps.js";
import { colourOfMeaning, css } from "../palette.js";
import { page } from "../parts.js";
import { noteLines } from "../prose.js";
import * as route from "../route.js";
import { table } from "../table.js";

/**
 * @import {Note, Run} from "../run.js"
 * @typedef {[rank: number, device: number | null, time: number, wait: number, lastCount: number]} Member
 * @typedef {Record<"bytes" | "size_bytes" | "wait_ns" | "transfer_ns" | "bytes_per_second" | "bus_bytes_per_second" | "last_rank" | "group_size", number | null>} Figures
 * @typedef {Record<"count" | "time_ns" | "exposed_ns" | "last_count", number> & {name: string, ranks: number[], is_message: boolean, is_among_devices: boolean}} Facts
 * @typedef {Figures & Facts & {more: {members: Member[], longest: number | null}}} Collective
 */

const MOST_RUNS = 4;

/** @param {Collective} row */
const keyOf = (row) => ({ name: row.name, domain: "", kind: "" });

/** Such as `0-3,7`, `0 (group of 8)` or `0 → 1`. @param {Collective} row */
function ranksText({ ranks, is_message: isMessage, group_size: size, is_among_devices: isAmongDevices }) {
  if (isMessage && ranks.length === 2) return ranks.join(" → ");
  const firsts = [...ranks.keys()].filter((at) => ranks[at - 1] !== ranks[at] - 1);
  const runs = firsts.map((at, next) =>
    [...new Set([ranks[at], ranks[(firsts[next + 1] ?? ranks.length) - 1]])].join("-"),
  );
  const listed = runs.slice(0, MOST_RUNS).join(",") + (runs.length > MOST_RUNS ? ",…" : "");
  return `${isAmongDevices ? "devices " : ""}${listed}${Number(size) > ranks.length ? ` (group of ${size})` : ""}`;
}

/** @param {Run} run @param {string} subject @param {Collective[]} rows */
function memberChart(run, subject, rows) {
  const all = rows.flatMap((row) => row.more.members).sort((a, b) => a[0] - b[0] || Number(a[1]) - Number(b[1]));
  const isAmongDevices = rows.every((row) => row.is_among_devices);
  const nameOf = (/** @type {Member} */ [rank, device]) =>
    isAmongDevices ? String(device) : device === null ? String(rank) : `${rank}.${device}`;
  const noun = isAmongDevices ? "Device" : all.some(([, device]) => device !== null) ? "Rank.device" : "Rank";
  const members = [...Map.groupBy(all, nameOf)].map(([name, own]) => {
    const [time, wait, lastCount] = /** @type {const} */ ([2, 3, 4]).map((at) =>
      own.reduce((sum, member) => sum + member[at], 0),
    );
    return { name, time, wait, lastCount };
  });
  const most = members.reduce((largest, member) => Math.max(largest, member.lastCount), 0);
  const latest = members.filter((member) => member.lastCount === most);
  const marked = most > 0 && latest.length === 1 ? latest[0] : undefined;
  const bars = members.map((member) => ({
    name: member.name,
    parts: [member.time - member.wait, member.wait],
    title: `${noun} ${member.name}`,
    detail: `transfer ${run.time(member.time - member.wait)} · waiting ${run.time(member.wait)} · came last ${counted(member.lastCount, "time")}`,
    standsOut: member === marked,
  }));
  return barChart(`Time in ${subject}, ${noun.toLowerCase()} by ${noun.toLowerCase()}`, {
    bars,
    legend: [
      { name: "transfer", colour: css(colourOfMeaning("communication")) },
      { name: "waiting for the last to come", colour: css(colourOfMeaning("wait")) },
    ],
    noun: marked ? `${noun} (▾ came last most often, ${counted(most, "time")})` : noun,
    format: (time, step) => run.time(time, step),
  });
}

/** @param {Run} run @param {Collective[]} messages */
function messageChart(run, messages) {
  const hasSizes = messages.every((row) => row.bytes !== null);
  const pairs = [...Map.groupBy(messages, (row) => row.ranks.join()).values()].map((own) => {
    const sum = (/** @type {"bytes" | "count" | "time_ns"} */ key) =>
      own.reduce((total, row) => total + Number(row[key]), 0);
    const [sender, receiver] = own[0].ranks;
    const { longest } = own[0].more;
    return {
      sender,
      receiver,
      value: sum(hasSizes ? "bytes" : "time_ns"),
      title: `${sender} → ${receiver}`,
      detail: [counted(sum("count"), "message"), hasSizes && bytes(sum("bytes")), run.time(sum("time_ns"))]
        .filter(Boolean)
        .join(" · "),
      onclick: longest === null ? undefined : () => showSpan(longest),
    };
  });
  return matrixChart(
    hasSizes ? "Bytes in messages" : "Time in messages",
    pairs,
    hasSizes ? bytes : (time) => run.time(time),
  );
}

/** @param {Run} run */
export async function collectivesView(run) {
  /** @type {{rows: Collective[], notes: Note[], more: Collective["more"][]}} */
  const answer = await run.json("collectives");
  const rows = answer.rows.map((row, position) => ({ ...row, more: answer.more[position] }));
  const hasPartners = (/** @type {Collective} */ row) => row.more.members.length > 1;
  const chosen = [rows[Number(route.get("collectives.row") || -1)]].filter((row) => row && hasPartners(row))[0];
  const choose = (/** @type {string} */ row) => route.go({ "collectives.row": row, "collectives.y": "" });
  const noun = (/** @type {Collective} */ row) => (row.is_among_devices ? "device " : "");
  /** @type {import("../table.js").Column<Collective>[]} */
  const columns = [
    {
      title: "Name",
      look: "wide",
      value: (row) => run.titleOf(keyOf(row)),
      spellings: (row) => run.spellingsOf(keyOf(row)),
      show: (row) => spanCell(run, keyOf(row), row.more.longest),
    },
    {
      title: "Ranks",
      look: "text",
      value: ranksText,
      show: (row) =>
        hasPartners(row)
          ? link(ranksText(row), () => choose(String(rows.indexOf(row))), "Show it rank by rank")
          : ranksText(row),
    },
    timeColumn(run, "Time", (row) => row.time_ns),
    timeColumn(run, "Waiting", (row) => row.wait_ns),
    timeColumn(run, "Transfer", (row) => row.transfer_ns),
    { ...timeColumn(run, "Exposed", (row) => row.exposed_ns), hint: "While nothing was computed beside it" },
    countColumn("Count", (row) => row.count),
    bytesColumn("Size", (row) => row.size_bytes),
    rateColumn("Bytes/s", (row) => row.bytes_per_second),
    rateColumn("Bus bytes/s", (row) => row.bus_bytes_per_second),
    {
      title: "Last",
      hint: "The member that came last most often",
      value: (row) => (row.last_rank === null ? null : row.last_rank + 1),
      show: (row) => (row.last_rank === null ? "" : `${noun(row)}${row.last_rank} (${count(row.last_count)} ×)`),
    },
  ];
  const [shared, messages] = [rows.filter(hasPartners), rows.filter((row) => row.is_message && row.ranks.length === 2)];
  const subject = chosen
    ? run.titleOf(keyOf(chosen)) + (chosen.size_bytes ? ` of ${bytes(chosen.size_bytes)}` : "")
    : "all collectives";
  const caption = "Times are those of an average member. A name leads to its longest call.";
  return [
    page(
      "collectives",
      ...noteLines(answer.notes),
      rows.some((row) => row.wait_ns === null) &&
        make(
          "p",
          "faint",
          "Rows with one rank lack their partners, so their waits are unknown and lower their bandwidth.",
        ),
      shared.length > 0 && memberChart(run, subject, chosen ? [chosen] : shared),
      chosen && link("Show all collectives", () => choose(""), ""),
      messages.length > 0 && messageChart(run, messages),
      table({ id: "collectives", columns, rows, unit: run.outline.unit, caption }),
    ),
  ];
}
