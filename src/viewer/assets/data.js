// Loads the site's gzipped files, from beside the page or from inside it.

/** @param {string} name */
async function compressed(name) {
  const embedded = document.getElementById(`${name}.bin`);
  if (embedded)
    return new Response(Uint8Array.from(atob(embedded.textContent ?? ""), (letter) => letter.charCodeAt(0)));
  // Only this file can change under its name. It says which folders the others are in.
  const response = await fetch(`${name}.bin`, { cache: name === "site" ? "no-store" : "default" });
  if (!response.ok)
    throw new Error(
      `${name}.bin cannot be loaded (${response.status}). If the site was written again, reload the page.`,
    );
  return response;
}

/** @param {string} name */
export async function loadBytes(name) {
  const inflated = (await compressed(name)).body?.pipeThrough(new DecompressionStream("gzip"));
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
