// One run, loaded piece by piece as it is looked at.

import { Store, loadJson } from "./data.js";
import { time } from "./format.js";
import { hashOf } from "./palette.js";
import { SPAN, decodeDetails, decodeSamples, decodeSpans } from "./reader.js";

/**
 * @import {Item, Sample} from "./reader.js"
 * @typedef {{name: string, domain: string, kind: string}} Key
 * @typedef {Key & {title?: string, isHidden?: boolean, isWaiting?: boolean}} Name
 * @typedef {{name: string, firstRow: number, rowCount: number, isStack: boolean, isOfInstants?: boolean}} Track
 * @typedef {{name: string, rank: number, tracks: Track[]}} Group
 * @typedef {{name: string, group: string, rank: number, min: number, max: number, area: number, root: Node}} Plot
 * @typedef {{code: string, message: string, count: number, file: string | null, first: string | null, severity: string}} Note
 * @typedef {{name: string, role: string, kernel: string | null, repeats: number, folder: string, notes: Note[], hasHistory: boolean}} Listing
 * @typedef {{from: number, to: number}} Window
 *
 * @typedef {object} Node A leaf of exact items, or a coarse picture of its children.
 * @property {number} first
 * @property {number} count
 * @property {number} start
 * @property {number} lastStart
 * @property {number} end
 * @property {number} firstRow
 * @property {number} lastRow
 * @property {number} grain
 * @property {string | null} file
 * @property {Node[]} [children]
 *
 * @typedef {object} Outline
 * @property {import("./format.js").Unit} unit
 * @property {number} start
 * @property {number} end
 * @property {boolean} isThreadTrace
 * @property {string[]} kindOrder
 * @property {string[]} answers the files of answers that have any rows
 * @property {Name[]} names
 * @property {Group[]} groups
 * @property {number} rowCount
 * @property {number} spanCount higher numbers are those of instants
 * @property {Node[]} nodes
 * @property {Plot[]} plots
 */

/** A picture serves while its grain is at most this many pixels. */
const COARSEST = 1.5;

/** @param {Node} node @returns {Node[]} */
const leavesOf = (node) => node.children?.flatMap(leavesOf) ?? [node];

/** @param {Key} key */
export const textOf = (key) => JSON.stringify([key.name, key.domain, key.kind]);

export class Run {
  /** Called when a tile has arrived. @type {Set<() => void>} */
  listeners = new Set();
  #notify = () => this.listeners.forEach((listener) => listener());
  /** @type {Store<Item[]>} */
  #spans = new Store(400, this.#notify);
  /** @type {Store<Sample[]>} */
  #samples = new Store(400, this.#notify);
  /** @type {Store<Uint8Array>} */
  #bytes = new Store(20);
  /** @type {Map<string, Promise<any>>} */
  #documents = new Map();

  /** @param {Listing} listing */
  static async open(listing) {
    return new Run(listing, await loadJson(`${listing.folder}/run`));
  }

  /** @param {Listing} listing @param {Outline} outline */
  constructor(listing, outline) {
    this.listing = listing;
    this.outline = outline;
    this.leaves = outline.nodes.flatMap(leavesOf);
    this.numbers = new Map(outline.names.map((name, number) => [textOf(name), number]));
    /** For rows that tell no kind. */
    this.byName = new Map(outline.names.filter((name) => !name.isHidden).map((name) => [name.name, name]));
    this.tracks = outline.groups.flatMap((group) => group.tracks.map((track) => ({ ...track, group })));
    this.tracks.sort((a, b) => a.firstRow - b.firstRow);
    this.hasRanks = outline.groups.some((group) => group.rank !== outline.groups[0].rank);
  }

  /** Tells this run's links from those of others, whatever release wrote the site. */
  get stamp() {
    const { start, end, spanCount } = this.outline;
    return hashOf([start, end, spanCount].join()).toString(36);
  }

  /** @param {string} answer */
  has(answer) {
    return this.outline.answers.includes(answer);
  }

  /** @param {string} name */
  hasName(name) {
    return this.byName.has(name);
  }

  /** Every way in which the page or a command shows a name. @param {Key & {title?: string}} key */
  spellingsOf(key) {
    const names = [...new Set([key.name, key.title ?? this.titleOf(key)])];
    const withDomain = key.domain ? names.flatMap((name) => [`${name} ${key.domain}`, `${name} [${key.domain}]`]) : [];
    return [...names, ...withDomain];
  }

  get isLoading() {
    return this.#spans.pending + this.#samples.pending > 0;
  }

  /** @param {number} value @param {number} [step] */
  time(value, step) {
    return time(value, this.outline.unit, step);
  }

  /** @param {Key} key */
  titleOf(key) {
    const known = this.outline.names[this.numbers.get(textOf(key)) ?? -1] ?? this.byName.get(key.name);
    return known?.title ?? (key.name || "(no name)");
  }

  /** @param {number} name */
  title(name) {
    const found = this.outline.names[name];
    return found.title ?? (found.name || "(no name)");
  }

  /** @param {number} row */
  trackOf(row) {
    return this.tracks[countWhile(this.tracks, (track) => track.firstRow <= row) - 1];
  }

  /** @param {string} name @returns {Promise<any>} */
  json(name) {
    const document = this.#documents.get(name) ?? loadJson(`${this.listing.folder}/${name}`);
    this.#documents.set(name, document);
    document.catch(() => this.#documents.delete(name));
    return document;
  }

  /** @param {string} name */
  bytes(name) {
    return this.#bytes.load(`${this.listing.folder}/${name}`, (bytes) => bytes);
  }

  /** @param {Node} node */
  items(node) {
    return this.#spans.load(`${this.listing.folder}/${node.file}`, decodeSpans);
  }

  /** @param {number} id */
  leafOf(id) {
    return countWhile(this.leaves, (leaf) => leaf.first <= id) - 1;
  }

  /** Undefined if there is none of that number. @param {number} id */
  async span(id) {
    const leaf = this.leaves[this.leafOf(id)];
    return leaf && (await this.items(leaf)).find((item) => item.id === id && item.sort === SPAN);
  }

  /** @param {Item} span */
  async details(span) {
    const { first } = this.leaves[this.leafOf(span.id)];
    const next = decodeDetails(await this.bytes(`details/${first}`));
    for (let skipped = first; skipped < span.id; skipped++) next(span);
    return next(span);
  }

  /** All of a plot, as coarsely as its root has it. @param {Plot} plot */
  samples({ root }) {
    return this.#samples.load(`${this.listing.folder}/${root.file}`, (bytes) => decodeSamples(bytes, root.grain > 0));
  }

  /** Such as `rank 1 · GPU 0 · stream 7`. @param {number} row */
  placeOf(row) {
    const { group, name } = this.trackOf(row);
    return [this.hasRanks && `rank ${group.rank}`, group.name, name].filter(Boolean).join(" · ");
  }

  /**
   * The tiles that are there of what is in view. Missing ones are asked for.
   * @param {Window} window @param {number} pixel its length in time @param {(node: Node) => boolean} isInRows
   */
  visibleSpans(window, pixel, isInRows) {
    return this.outline.nodes.flatMap(
      (node) => this.#visible(this.#spans, node, window, pixel, isInRows, decodeSpans).tiles,
    );
  }

  /** @param {Plot} plot @param {Window} window @param {number} pixel */
  visibleSamples(plot, window, pixel) {
    // The last value holds to the end of the run.
    const reach = { from: Math.min(window.from, plot.root.end), to: window.to };
    return this.#visible(
      this.#samples,
      plot.root,
      reach,
      pixel,
      () => true,
      (bytes, node) => decodeSamples(bytes, node.grain > 0),
    ).tiles;
  }

  /**
   * @template T
   * @param {Store<T>} store @param {Node} node @param {Window} window @param {number} pixel
   * @param {(node: Node) => boolean} isInRows @param {(bytes: Uint8Array, node: Node) => T} decode
   * @returns {{tiles: T[], isWhole: boolean}}
   */
  #visible(store, node, window, pixel, isInRows, decode) {
    if (node.end < window.from || node.start > window.to || !isInRows(node)) return { tiles: [], isWhole: true };
    const name = `${this.listing.folder}/${node.file}`;
    const own = store.peek(name);
    // Past its last start a picture has only long spans, and those are exact.
    const serves = node.file && (node.grain <= COARSEST * pixel || node.lastStart + 2 * node.grain < window.from);
    if (serves) store.load(name, (bytes) => decode(bytes, node));
    if (serves || !node.children) return { tiles: own ? [own] : [], isWhole: !!own };
    const parts = node.children.map((child) => this.#visible(store, child, window, pixel, isInRows, decode));
    const isWhole = parts.every((part) => part.isWhole);
    // A coarser picture stands in until the finer ones are there.
    return !isWhole && own ? { tiles: [own], isWhole: true } : { tiles: parts.flatMap((part) => part.tiles), isWhole };
  }
}

/**
 * How many items pass a test that holds only for the first ones.
 * @template T
 * @param {T[]} items @param {(item: T) => boolean} test
 */
export function countWhile(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}
