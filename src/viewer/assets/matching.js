// What a search or a filter finds. Names are full of brackets, so the text is first tried as it stands.

/** @param {string} text */
const plain = (text) => text.toLowerCase().replace(/\s+/g, " ");

/** Whether a text holds what was typed. @param {string} typed */
export function literalTest(typed) {
  const wanted = plain(typed.trim());
  return (/** @type {string} */ text) => plain(text).includes(wanted);
}

/** Whether a text fits what was typed as a regular expression. Nothing fits a broken one. @param {string} typed */
export function patternTest(typed) {
  try {
    const pattern = new RegExp(typed, "i");
    return (/** @type {string} */ text) => pattern.test(text);
  } catch {
    return () => false;
  }
}

/**
 * Those that hold the text, or if none does, those that fit it as a regular expression. Case is ignored.
 * @template T
 * @param {T[]} items @param {string} typed @param {(item: T) => string[]} spellingsOf
 */
export function matching(items, typed, spellingsOf) {
  if (!typed) return items;
  const passing = (/** @type {(text: string) => boolean} */ test) =>
    items.filter((item) => spellingsOf(item).some(test));
  const found = passing(literalTest(typed));
  return found.length ? found : passing(patternTest(typed));
}
