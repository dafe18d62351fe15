// Decodes the binary files that `src/viewer/data/` writes.

const utf8 = new TextDecoder();

export class Reader {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  get hasMore() {
    return this.at < this.bytes.length;
  }

  unsigned() {
    // Bit operators would cut times to 32 bits.
    for (let number = 0, scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++] ?? 0;
      number += (byte & 127) * scale;
      if (byte < 128) return number;
    }
  }

  signed() {
    const number = this.unsigned();
    return number % 2 ? -(number + 1) / 2 : number / 2;
  }

  value() {
    const tag = this.unsigned();
    return tag === 1
      ? new DataView(this.bytes.buffer, this.bytes.byteOffset).getFloat64((this.at += 8) - 8, true)
      : tag / 2;
  }

  text() {
    const length = this.unsigned();
    return utf8.decode(this.bytes.subarray(this.at, (this.at += length)));
  }
}

export const [SPAN, MERGED, WAITING, READY] = [0, 1, 2, 3];

/**
 * A span or an instant, several short ones merged, or a phase of a span's wait. `own` is a span's exclusive time,
 * and `idle` as much of that as its thread stood still.
 * @typedef {{sort: number, name: number, row: number, start: number, end: number, id: number, parent: number, count: number, own: number, idle: number}} Item
 */

/** @param {Uint8Array} bytes @returns {Item[]} */
export function decodeSpans(bytes) {
  const [reader, items] = [new Reader(bytes), /** @type {Item[]} */ ([])];
  for (let row = 0, start = 0, id = 0; reader.hasMore;) {
    const tag = reader.unsigned();
    row += reader.signed();
    start += reader.signed();
    const [sort, end] = [tag % 4, start + reader.unsigned()];
    if (sort === SPAN) id += reader.signed();
    const number = sort <= MERGED ? reader.unsigned() : 0;
    const parent = sort === SPAN && number >= 4 ? id - Math.floor(number / 4) : -1;
    const own = end - start - (sort === SPAN && number & 1 ? reader.unsigned() : 0);
    const idle = sort === SPAN && number & 2 ? reader.unsigned() : 0;
    items.push({
      sort,
      name: (tag - sort) / 4,
      row,
      start,
      end,
      id: sort === MERGED ? -1 : id,
      parent,
      count: sort === MERGED ? number : 1,
      own,
      idle,
    });
  }
  return items;
}

/** @typedef {{time: number, value: number, peak: number}} Sample */

/** @param {Uint8Array} bytes @param {boolean} isCoarse @returns {Sample[]} */
export function decodeSamples(bytes, isCoarse) {
  const [reader, samples] = [new Reader(bytes), /** @type {Sample[]} */ ([])];
  for (let time = 0; reader.hasMore;) {
    time += reader.signed();
    const value = reader.value();
    samples.push({ time, value, peak: isCoarse ? reader.value() : value });
  }
  return samples;
}

/**
 * @typedef {{id: number, kind: string, leaves: number, arrives: number, isInferred: boolean}} Link
 * @typedef {object} Details
 * @property {[string, string | number][]} facts
 * @property {[string, number][]} times
 * @property {string} args the members of a JSON object
 * @property {[string, number][]} instances each with what it is to the span
 * @property {number[]} exchanges
 * @property {Link[]} waitedFor
 * @property {Link[]} released
 */

/** Returns a function that reads the details of one span of the leaf after another. @param {Uint8Array} bytes */
export function decodeDetails(bytes) {
  const reader = new Reader(bytes);
  const texts = Array.from({ length: reader.unsigned() }, () => reader.text());
  return (/** @type {{id: number, start: number}} */ span) => {
    /** @type {Details} */
    const details = { facts: [], times: [], args: "", instances: [], exchanges: [], waitedFor: [], released: [] };
    for (let tag; (tag = reader.unsigned());) {
      const [key, sort] = [texts[tag >> 3], tag & 7];
      if (sort === 1 && key === "exchange") details.exchanges.push(reader.unsigned());
      else if (sort === 1) details.facts.push([key, reader.unsigned()]);
      else if (sort === 2) details.facts.push([key, texts[reader.unsigned()]]);
      else if (sort === 3) details.times.push([key, span.start + reader.signed()]);
      else if (sort === 4) details.args = reader.text();
      else if (sort === 5) details.instances.push([key, span.id + reader.signed()]);
      else {
        const [id, leaves] = [span.id + reader.signed(), span.start + reader.signed()];
        const link = { id, kind: key, leaves, arrives: leaves + reader.signed(), isInferred: reader.unsigned() > 0 };
        (sort === 6 ? details.waitedFor : details.released).push(link);
      }
    }
    return details;
  };
}

/**
 * `id` and `row` are -1 without a span.
 * @typedef {{start: number, end: number, name: number, reason: number, isGap: boolean, isInferred: boolean, id: number, row: number}} Step
 */

/** @param {Uint8Array} bytes @param {number} start @returns {Step[]} */
export function decodeSteps(bytes, start) {
  const [reader, steps] = [new Reader(bytes), /** @type {Step[]} */ ([])];
  for (let id = 0; reader.hasMore;) {
    const [end, name, bits] = [start + reader.unsigned(), reader.unsigned(), reader.unsigned()];
    const step = {
      start,
      end,
      name,
      reason: bits >> 3,
      isGap: !!(bits & 4),
      isInferred: !!(bits & 2),
      id: -1,
      row: -1,
    };
    if (bits & 1) [step.id, step.row] = [(id += reader.signed()), reader.unsigned()];
    steps.push(step);
    start = end;
  }
  return steps;
}

/**
 * By rank, the share of each bin of the run that work fills, and communication.
 * @typedef {Map<number, Float32Array[]>} Activity
 * @param {Uint8Array} bytes @returns {Activity}
 */
export function decodeActivity(bytes) {
  const reader = new Reader(bytes);
  const [length, levels] = [reader.unsigned(), reader.unsigned()];
  const layer = () => Float32Array.from({ length }, () => reader.unsigned() / levels);
  const ranks = new Map();
  while (reader.hasMore) ranks.set(reader.unsigned(), [layer(), layer()]);
  return ranks;
}
