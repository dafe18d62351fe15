// Hands tables and pictures to the browser as files.

/** Pixels of a PNG for each one on the screen. */
const SHARPNESS = 2;

/** @param {string} title @param {string} extension @param {Blob} contents */
function save(title, extension, contents) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(contents);
  link.download = `${title
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .slice(0, 80)}.${extension}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** As in the commands' CSV, the count of the first of `runs` is `runs_0_count`. @param {string} key @param {unknown} value @returns {[string, unknown][]} */
function fieldsOf(key, value) {
  const hasFields =
    ["", "runs", "adjusted"].includes(key) || /^runs_\d+$|interval$|_by_class$|^state_cycles$/.test(key);
  if (!hasFields) return [[key, value]];
  return Object.entries(value ?? {}).flatMap(([inner, own]) => fieldsOf(key ? `${key}_${inner}` : inner, own));
}

/** A spreadsheet would run a name that looks like a formula. @param {unknown} value */
function csvField(value) {
  if (value === null || value === undefined) return "";
  const text = typeof value === "string" ? value.replace(/^[=+\-@\t\r\n]/, "'$&") : JSON.stringify(value);
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** What a row has under `more` is only for showing it. @param {string} title @param {object[]} rows @param {import("./format.js").Unit} unit */
export function saveCsv(title, rows, unit) {
  const records = rows.map((row) => new Map(fieldsOf("", row)));
  const keys = [...new Set(records.flatMap((record) => [...record.keys()]))].filter((key) => key !== "more");
  const heading = keys.map((key) => (unit === "cycles" ? key.replace(/_ns$/, "_cycles") : key));
  const lines = [heading, ...records.map((record) => keys.map((key) => record.get(key)))];
  save(
    title,
    "csv",
    new Blob(
      lines.map((fields) => `${fields.map(csvField).join(",")}\n`),
      { type: "text/csv" },
    ),
  );
}

/** XML cannot hold most control characters, not even escaped. @param {SVGElement} picture */
function textOf(picture) {
  return new XMLSerializer()
    .serializeToString(picture)
    .replace(/\p{Cc}|[\ufffe\uffff]/gu, " ")
    .toWellFormed();
}

/** @param {string} title @param {SVGElement} picture */
export function saveSvg(title, picture) {
  save(title, "svg", new Blob([textOf(picture)], { type: "image/svg+xml" }));
}

/** @param {string} title @param {HTMLCanvasElement} canvas */
export function saveCanvas(title, canvas) {
  canvas.toBlob((contents) => contents && save(title, "png", contents));
}

/** @param {string} title @param {SVGElement} picture */
export async function savePng(title, picture) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(textOf(picture))}`;
  await image.decode();
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [SHARPNESS * image.width, SHARPNESS * image.height];
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  saveCanvas(title, canvas);
}
