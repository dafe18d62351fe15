// Loads the site's gzipped files, from beside the page or from inside it.

const [FIRST_PAUSE, LONGEST_PAUSE] = [250, 3000];

/** The files that are waiting for another try. @type {Set<string>} */
const overdue = new Set();

/** Listeners of the event `connection` hear when this may have changed. */
export function isConnectionLost() {
  return overdue.size > 0;
}

/** Null if it is worth another try. @param {string} name */
async function fetched(name) {
  let response;
  try {
    // Only this file can change under its name. It says which folders the others are in.
    response = await fetch(`${name}.bin`, { cache: name === "site" ? "no-store" : "default" });
    if (response.ok) return await response.blob();
  } catch {
    return null;
  }
  if (response.status >= 500 || [408, 429].includes(response.status)) return null;
  throw new Error(`${name}.bin cannot be loaded (${response.status}). If the site was written again, reload the page.`);
}

/** @param {string} name */
async function compressed(name) {
  const embedded = document.getElementById(`${name}.bin`);
  if (embedded) return new Blob([Uint8Array.from(atob(embedded.textContent ?? ""), (letter) => letter.charCodeAt(0))]);
  try {
    for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      const contents = await fetched(name);
      if (contents) return contents;
      overdue.add(name);
      dispatchEvent(new Event("connection"));
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  } finally {
    if (overdue.delete(name)) dispatchEvent(new Event("connection"));
  }
}

/** @param {string} name */
export async function loadBytes(name) {
  const inflated = (await compressed(name)).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(inflated).arrayBuffer());
}

/** @param {string} name @returns {Promise<any>} */
export async function loadJson(name) {
  return JSON.parse(new TextDecoder().decode(await loadBytes(name)));
}

/**
 * Keeps the files that were used last, decoded.
 * @template T
 */
export class Store {
  /** @type {Map<string, {promise: Promise<T>, value?: T}>} */
  #entries = new Map();
  pending = 0;

  /** @param {number} capacity @param {() => void} onload */
  constructor(capacity, onload = () => {}) {
    this.capacity = capacity;
    this.onload = onload;
  }

  /** @param {string} name @param {(bytes: Uint8Array) => T} decode */
  load(name, decode) {
    let entry = this.#entries.get(name);
    if (!entry) {
      this.pending++;
      const promise = loadBytes(name).then((bytes) => (started.value = decode(bytes)));
      /** @type {{promise: Promise<T>, value?: T}} */
      const started = { promise };
      promise.finally(() => (this.pending--, this.onload()));
      // Not at once, or every frame would ask for it again.
      promise.catch(() => setTimeout(() => this.#entries.delete(name), LONGEST_PAUSE));
      entry = started;
    }
    this.#entries.delete(name);
    this.#entries.set(name, entry);
    for (const oldest of this.#entries.keys()) {
      if (this.#entries.size <= this.capacity) break;
      this.#entries.delete(oldest);
    }
    return entry.promise;
  }

  /** Undefined unless it has arrived. @param {string} name */
  peek(name) {
    return this.#entries.get(name)?.value;
  }
}
