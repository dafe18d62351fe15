// Steps that compare the page's figures with the JSON of the commands.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { bytes, change, count, percent, signedPercent, time } from "../../src/viewer/assets/format.js";
import { allRowsOf, changed, drag, drawn, eventually, openTab, rowsOf, savedBy, tableCalled, visit } from "./viewer.js";

const output = (spanwise, args) => String(execFileSync(spanwise, [...args, "--quiet"], { maxBuffer: 1 << 28 }));

export function ask({ spanwise, inputs, flags = [] }, command, ...more) {
  return JSON.parse(output(spanwise, [command, ...inputs, ...flags, "--format=json", ...more]));
}

function askDiff({ spanwise, inputs, base }) {
  return JSON.parse(output(spanwise, ["diff", "--base", ...base, "--head", ...inputs, "--format=json"]));
}

const nanoseconds = (value) => (value ? time(value, "nanoseconds") : "");
const sum = (rows, key) => rows.reduce((total, row) => total + row[key], 0);

async function figure(page, title) {
  return page
    .locator(".figures div")
    .filter({ hasText: new RegExp(`^${title}`) })
    .locator("b")
    .textContent();
}

/** As `summarize` defines them: a share is of the row's kind, or of all that waits. */
function bySection(rows) {
  const sectionOf = (row) => (row.is_waiting ? "waiting" : row.kind);
  return rows.map((row) => {
    const whole = sum(
      rows.filter((other) => sectionOf(other) === sectionOf(row)),
      "exclusive_ns",
    );
    const own = row.kind === "instance" ? ["", ""] : [nanoseconds(row.exclusive_ns), percent(row.exclusive_ns / whole)];
    return [sectionOf(row), count(row.count), nanoseconds(row.inclusive_ns), ...own].join();
  });
}

const asShown = (rows) => rows.map((row) => [row.section, row.Count, row.Inclusive, row.Exclusive, row.Share].join());

export async function durationAgreesWithSummarize(page, run) {
  const summary = ask(run, "summarize");
  assert.equal(await figure(page, "Duration"), nanoseconds(summary.duration_ns - summary.start_ns));
  assert.equal(await figure(page, "Duration"), run.duration);
  const tracks = ask(run, "summarize", "--by=track");
  assert.equal(nanoseconds(tracks.window_ns), run.duration);
  await visit(page, "view=summary&summary.by=track");
  const shown = await allRowsOf(tableCalled(page, "tracks"));
  assert.deepEqual(
    shown.map((row) => [row.Track, row.Use]),
    tracks.rows.map((row) => [row.name, percent(row.busy_ns / tracks.window_ns)]),
  );
}

export async function overviewOpensWithExplain(page, run) {
  const { headline, rows } = ask(run, "explain");
  assert.equal(await page.locator("#overview .page > :first-child h1").textContent(), headline);
  assert.ok(rows.length > 0, "the run has no finding to check");
  assert.deepEqual(
    await page.locator(".diagnosis li > b").allTextContents(),
    rows.map((row) => row.message),
  );
  await page.getByRole("button", { name: "Show on the timeline" }).first().click();
  assert.equal(await changed(page, "mark", null), `${rows[0].start_ns},${rows[0].end_ns}`);
  await page.locator(".panel .span h2").waitFor();
}

export async function stepChartAgreesWithSummarize(page, run) {
  const { rows } = ask(run, "summarize", "--by=step");
  const bars = page.getByRole("img", { name: "Step times" }).locator("g");
  await bars.first().waitFor();
  const labels = await bars.evaluateAll((all) => all.map((bar) => bar.getAttribute("aria-label")));
  assert.deepEqual(
    labels.map((label) => label.split(":")[0]),
    rows.map((row) => `Step ${row.index}, ${nanoseconds(row.period_ns)}`),
  );
  rows.forEach((row, position) => assert.match(labels[position], new RegExp(`${row.bound} \\d`)));
  await bars.nth(1).click();
  assert.equal(await changed(page, "mark", null), `${rows[1].end_ns - rows[1].period_ns},${rows[1].end_ns}`);
}

export async function sharesAgreeWithSummarize(page, run) {
  const { rows } = ask(run, "summarize");
  const expected = bySection(rows);
  for (const row of asShown(await rowsOf(tableCalled(page, "top")))) assert.ok(expected.includes(row), row);
  await openTab(page, "Summary");
  const table = tableCalled(page, "summary");
  assert.deepEqual(asShown(await allRowsOf(table)).sort(), expected.toSorted());
  await page.getByRole("searchbox", { name: "Filter" }).fill("^cudaLaunchKernel$");
  assert.deepEqual(asShown(await rowsOf(table)), [expected[rows.findIndex((row) => row.name === "cudaLaunchKernel")]]);
}

export async function csvIsThatOfSummarize(page, { spanwise, inputs }) {
  await openTab(page, "Summary");
  const saved = await savedBy(page, page.getByRole("button", { name: "CSV" }));
  const [own, expected] = [String(saved), output(spanwise, ["summarize", ...inputs, "--format=csv"])].map((text) =>
    text.split("\n"),
  );
  assert.deepEqual([own[0], own.sort()], [expected[0], expected.sort()]);
}

export async function rangeAgreesWithSummarize(page, run) {
  await openTab(page, "Timeline");
  await drawn(page);
  const { y } = await page.locator(".pane canvas").boundingBox();
  await drag(page, [600, y + 10], [1300, y + 10]);
  const [from, to] = (await changed(page, "range", null)).split(",");
  const { rows } = ask(run, "summarize", `--from=${from}ns`, `--to=${to}ns`);
  assert.deepEqual(asShown(await allRowsOf(tableCalled(page, "range"))).sort(), bySection(rows).sort());
}

export async function operatorsAgreeWithSummarize(page, run) {
  const { rows, gpu_ns: whole } = ask(run, "summarize", "--by=op");
  await openTab(page, "Operators");
  assert.deepEqual(
    (await allRowsOf(tableCalled(page, "operators"))).map((row) => [row.GPU, row.Share, parseInt(row["Of peak"])]),
    rows.map((row) => [nanoseconds(row.gpu_ns), percent(row.gpu_ns / whole), Math.round(100 * row.peak_share)]),
  );
  const roofline = page.getByRole("img", { name: "Roofline" });
  assert.match(await roofline.textContent(), /989 TFLOP\/s, 3.35 TB\/s/);
  const dots = await roofline.locator("circle").evaluateAll((all) => all.map((dot) => Number(dot.getAttribute("cx"))));
  assert.ok(dots.length === 2 && dots[0] > dots[1], "the larger product does more for each byte");
  assert.match(String(await savedBy(page, page.getByRole("button", { name: "SVG" }))), /^<svg xmlns=.*<circle/);
  assert.equal(String((await savedBy(page, page.getByRole("button", { name: "PNG" }))).subarray(1, 4)), "PNG");
}

export async function memoryAgreesWithSummarize(page, run) {
  const [memory] = ask(run, "summarize", "--by=memory").rows;
  await openTab(page, "Memory");
  const [row] = await allRowsOf(tableCalled(page, "memory"));
  assert.deepEqual([row.Peak, row.At], [bytes(memory.peak_bytes), nanoseconds(memory.peak_at_ns)]);
  assert.deepEqual(
    (await rowsOf(tableCalled(page, "holders"))).map((row) => row.Bytes),
    memory.holders.map((holder) => bytes(holder.bytes)),
  );
  const { x, y, width } = await page.getByRole("img", { name: "over time" }).boundingBox();
  await page.mouse.move(x + width - 20, y + 120);
  assert.match(await page.getByRole("tooltip").textContent(), /: 6.0 MiB · .*reserved: 8.0 MiB/);
}

export async function collectivesAgreeWithSummarize(page, run) {
  const { rows } = ask(run, "summarize", "--by=collective");
  await openTab(page, "Collectives");
  assert.deepEqual(
    (await allRowsOf(tableCalled(page, "collectives"))).map((row) => [row.Time, row.Waiting, row.Count]),
    rows.map((row) => [nanoseconds(row.time_ns), nanoseconds(row.wait_ns), count(row.count)]),
  );
  const labelsOf = async (name, mark) => {
    const chart = page.getByRole("img", { name });
    await chart.waitFor();
    return chart.locator(`${mark}[aria-label]`).evaluateAll((all) => all.map((own) => own.getAttribute("aria-label")));
  };
  const bars = await labelsOf("rank by rank", "g");
  assert.equal(bars.length, run.rankCount);
  if (run.lastBar) assert.deepEqual([bars[0], bars.at(-1)], [run.firstBar, run.lastBar]);
  const messages = rows
    .filter((row) => row.is_message)
    .map((row) => `${row.ranks.join(" → ")}: ${row.count} messages · ${bytes(row.bytes)}`);
  if (messages.length)
    assert.deepEqual(
      (await labelsOf("in messages", "rect")).map((label) => label.replace(/ · [^·]*$/, "")),
      messages,
    );
}

export async function verdictAgreesWithDiff(page, run) {
  const diff = askDiff(run);
  await openTab(page, "Comparison");
  assert.match(
    await page.getByRole("heading", { name: "Verdict" }).textContent(),
    new RegExp(`^Verdict: ${diff.verdict}`),
  );
  assert.equal(await page.locator("#compare .prose p").first().textContent(), diff.headline);
  const [before, after] = diff.runs.map((side) => side.duration_ns);
  assert.equal((await rowsOf(page.locator("#compare .plain").first()))[1].Change, signedPercent(after / before - 1));
  const renamed = new Set(diff.renames.flatMap(({ from, to }) => [from, to]));
  const shown = (await allRowsOf(tableCalled(page, "diff"))).filter((row) => !/^\((old|new) name/.test(row.Name));
  assert.deepEqual(
    shown.map((row) => row.Change),
    diff.rows.filter((row) => !renamed.has(row.name)).map((row) => change(row.delta_exclusive_ns, "nanoseconds")),
  );
}

export async function renameShowsItsNet(page, run) {
  const { rows, renames } = askDiff(run);
  const [from, to] = [renames[0].from, renames[0].to].map((name) => rows.findIndex((row) => row.name === name));
  const net = change(rows[from].delta_exclusive_ns + rows[to].delta_exclusive_ns, "nanoseconds");
  assert.equal(net, run.net);
  await openTab(page, "Comparison");
  const shown = await allRowsOf(tableCalled(page, "diff"));
  assert.deepEqual([shown[to].Change, shown[from].Change, shown[from].Verdict], [net, "", ""]);
  const before = time(rows[from].runs[0].exclusive_ns, "nanoseconds");
  assert.match(
    shown[to].Name + shown[from].Name,
    new RegExp(`^\\(new name\\) .*was ${before} as .*\\(old name\\) .*is now `),
  );
}

export async function baseHasRepeats(page, run) {
  assert.equal(askDiff(run).runs[0].run_count, run.base.length);
  assert.equal(await figure(page, "Spans"), count(sum(ask(run, "summarize").rows, "count")));
  await openTab(page, "Comparison");
  await page.getByText(`Means of ${run.base.length} runs against 1`).waitFor();
}

export async function flameComparesPerWave(page, run) {
  const [before, after] = askDiff(run).runs;
  assert.notEqual(before.waves, after.waves);
  const expected = signedPercent(after.latency_per_wave_cycles / before.latency_per_wave_cycles - 1);
  assert.equal(expected, run.change);
  await visit(page, "view=compare&compare=flame");
  await page.locator(".flame button").first().hover();
  const sides = [before, after].map((side) => time(side.latency_per_wave_cycles, "cycles")).join(" → ");
  assert.match(await page.getByRole("tooltip").textContent(), new RegExp(`${sides} · .* \\${expected}$`));
}

export async function comparisonShowsOperands(page, run) {
  assert.deepEqual(askDiff(run).code_changes, { added: 0, removed: 0, changed: 1 });
  await openTab(page, "Comparison");
  await page.getByText("0 added, 0 removed, 1 with other operands").waitFor();
  const changed = (await allRowsOf(tableCalled(page, "diff"))).filter((row) => row.Name.includes("other operands"));
  assert.deepEqual(
    changed.map((row) => row.Name),
    ["(other operands) v_mul_f32 v7, v1, v1 line 3was v_mul_f32 v2, v1, v1"],
  );
}

export async function topStallAgreesWithSummarize(page, run) {
  const { hottest, totals, is_sampled: isSampled } = ask(run, "summarize");
  const heat = (cost) => cost.latency_cycles + cost.issued_samples + cost.stalled_samples;
  const expected = [hottest[0].instruction, count(heat(hottest[0])), percent(heat(hottest[0]) / heat(totals))];
  const first = async (name) => {
    await tableCalled(page, name).waitFor();
    const [row] = await rowsOf(tableCalled(page, name));
    return [row.Instruction, isSampled ? row.Samples : row.Latency, row.Share];
  };
  assert.deepEqual(await first("hottest"), expected);
  await openTab(page, "Summary");
  assert.deepEqual(await first("summary"), expected);
  await openTab(page, "Flame graph");
  assert.match(
    await page.locator("#flame .page b").textContent(),
    new RegExp(`^all: ${count(heat(totals))} ${isSampled ? "samples" : "cyc"}`),
  );
  await page.getByRole("button", { name: "Bottom up" }).click();
  await eventually(async () =>
    assert.equal(await page.locator(".flame button").nth(1).getAttribute("aria-label"), expected[0]),
  );
}

export async function historyAgreesWithCommand(page, run) {
  const { rows, points } = ask({ ...run, inputs: run.points }, "history");
  assert.equal(rows[0].index, 4);
  await openTab(page, "History");
  const [row] = await allRowsOf(tableCalled(page, "history"));
  assert.deepEqual([row.Name, row.Change, row.Since], [rows[0].name, signedPercent(rows[0].change), "night4.json"]);
  await eventually(async () =>
    assert.equal(
      await page
        .getByRole("img", { name: `${rows[0].name}: step` })
        .locator("circle")
        .count(),
      points.length,
    ),
  );
}
