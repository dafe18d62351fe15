// Light or dark: as the system says, until the reader chooses.

const system = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/** @param {boolean} dark */
function apply(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  dispatchEvent(new Event("theme"));
}

export function toggleTheme() {
  apply(!isDark());
}

/** The colours of the style sheet, for a canvas. */
export function themeColours() {
  const style = getComputedStyle(document.documentElement);
  const [back, raised, line, text, faint, accent, path] = [
    "back",
    "raised",
    "line",
    "text",
    "faint",
    "accent",
    "path",
  ].map((name) => style.getPropertyValue(`--${name}`));
  return { back, raised, line, text, faint, accent, path };
}

system.addEventListener("change", () => apply(system.matches));
apply(system.matches);
