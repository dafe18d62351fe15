// A timeline's keys in the address.

import * as route from "../route.js";

export class Address {
  /** These set one timeline's keys apart from another's, and one pane's from the other's. @param {string} prefix @param {string} suffix */
  constructor(prefix, suffix = "") {
    this.prefix = prefix;
    this.suffix = suffix;
  }

  /** @param {string} key */
  #whole(key) {
    return this.prefix + key + this.suffix;
  }

  /** @param {string} key */
  get(key) {
    return route.get(this.#whole(key));
  }

  /** @param {string} key */
  getWindow(key) {
    return route.getWindow(this.#whole(key));
  }

  /** @param {string} key */
  getList(key) {
    return route.getList(this.#whole(key));
  }

  /** @param {Record<string, string>} changes */
  set(changes) {
    route.set(Object.fromEntries(Object.entries(changes).map(([key, value]) => [this.#whole(key), value])));
  }

  /** @param {string} key @param {Iterable<string>} items */
  setList(key, items) {
    this.set({ [key]: route.listText(items) });
  }

  /** @param {string} key @param {string} item */
  toggle(key, item) {
    const items = new Set(this.getList(key));
    if (!items.delete(item)) items.add(item);
    this.setList(key, items);
  }
}
