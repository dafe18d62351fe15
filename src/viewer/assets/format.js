// Numbers as people like to read them.

/** @typedef {"nanoseconds" | "cycles"} Unit */

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} number */
export function count(number) {
  return grouped.format(number);
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : /(ch|s)$/.test(noun) ? "es" : "s"}`;
}

/** @param {number} number */
export function amount(number) {
  return Math.abs(number) >= 1000 || Number.isInteger(number) ? count(number) : String(Number(number.toPrecision(3)));
}

/**
 * Four significant digits, or as many as tell times `step` apart.
 * @param {number} value @param {Unit} unit @param {number} [step]
 */
export function time(value, unit, step) {
  if (unit === "cycles") return `${count(value)} cyc`;
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.abs(value) || step || 1) / 3)));
  const scaled = value / 1000 ** power;
  const wanted = step
    ? -Math.floor(Math.log10(step / 1000 ** power) + 1e-9)
    : 3 - Math.floor(Math.log10(Math.abs(Number(scaled.toPrecision(4))) || 1));
  return `${scaled.toFixed(Math.max(0, Math.min(3 * power, wanted)))} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {number} value @param {Unit} unit */
export function change(value, unit) {
  return (value > 0 ? "+" : "") + time(value, unit);
}

/** @param {number} share */
export function percent(share) {
  return Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "";
}

/** @param {number | null | undefined} share */
export function signedPercent(share) {
  if (typeof share !== "number" || !Number.isFinite(share)) return "";
  return (share >= 0 ? "+" : "") + (share >= 10 ? `${Math.round(100 * share)}%` : percent(share));
}

/** @param {{low: number | null, high: number | null} | null | undefined} interval */
export function intervalText(interval) {
  if (typeof interval?.low !== "number" || typeof interval.high !== "number") return "";
  return `${signedPercent(interval.low)} to ${signedPercent(interval.high)}`;
}

/** Three significant digits and a prefix that counts in thousands, such as `611 T`. @param {number} value */
export function metric(value) {
  const power = Math.max(0, Math.min(6, Math.floor(Math.log10(Math.abs(value) / 0.9995 || 1) / 3)));
  return `${Number((value / 1000 ** power).toPrecision(3))} ${["", "k", "M", "G", "T", "P", "E"][power]}`.trim();
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, Math.abs(size))) / 10));
  return `${(size / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
