// Colours. A name has the same one in every view and every run.

import { isDark } from "./theme.js";

/** @typedef {[number, number, number]} Rgb */

/** @type {Record<string, [number, number]>} hue and saturation */
const MEANINGS = {
  exec: [140, 0.55],
  wait: [45, 0.9],
  stall: [2, 0.75],
  idle: [215, 0.1],
  empty: [215, 0.05],
  work: [212, 0.75],
  launch: [275, 0.55],
  queue: [42, 0.9],
  communication: [165, 0.55],
  runtime: [330, 0.6],
  unexplained: [215, 0.08],
  unrecorded: [0, 0],
  device: [212, 0.75],
  copy: [275, 0.55],
  host: [32, 0.9],
  input: [2, 0.75],
  unknown: [215, 0.08],
};

/** @param {number} hue @param {number} saturation @param {number} lightness @returns {Rgb} */
function rgb(hue, saturation, lightness) {
  const channel = (/** @type {number} */ offset) => {
    const turn = (offset + hue / 30) % 12;
    return Math.round(
      255 *
        (lightness - saturation * Math.min(lightness, 1 - lightness) * Math.max(-1, Math.min(turn - 3, 9 - turn, 1))),
    );
  };
  return [channel(0), channel(8), channel(4)];
}

/** Of a wave state, a reason on the critical path, or a bound. @param {string} meaning */
export function colourOfMeaning(meaning) {
  const [hue, saturation] = MEANINGS[meaning] ?? MEANINGS.idle;
  return rgb(hue, saturation * (isDark() ? 0.8 : 1), isDark() ? 0.4 : 0.64);
}

/** @param {string} text */
export function hashOf(text) {
  let hash = 2166136261;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 16777619) >>> 0;
  return hash;
}

/** For the series of a chart. @param {number} position */
export function colourOfSeries(position) {
  const hues = [212, 28, 150, 335, 270, 52, 188, 2, 95, 240];
  return css(rgb(hues[position % hues.length], 0.68, isDark() ? 0.6 : 0.47));
}

/** @param {import("./run.js").Key} key */
export function colourOf({ name, kind }) {
  if (kind === "overlay" && Object.hasOwn(MEANINGS, name)) return colourOfMeaning(name);
  // Instructions of one operation share a colour.
  const word = kind === "kernel" ? name : name.split(/ [svag][[\d]/)[0];
  const hash = hashOf(word);
  const saturation = ["overlay", "os"].includes(kind) ? 0.14 : isDark() ? 0.38 : 0.58;
  return rgb(((hash >>> 8) % 24) * 15, saturation, (isDark() ? 0.33 : 0.72) + 0.04 * ((hash >>> 20) % 3));
}

/** Red for more time and blue for less. @param {number} share between -1 and 1 */
export function colourOfChange(share) {
  const strength = Math.min(1, Math.abs(share)) ** 0.6;
  return rgb(share > 0 ? 4 : 215, 0.05 + 0.8 * strength, isDark() ? 0.24 + 0.18 * strength : 0.9 - 0.24 * strength);
}

/** @param {Rgb} colour */
export function css(colour) {
  return `rgb(${colour.join(" ")})`;
}
