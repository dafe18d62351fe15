// Light or dark: as the system says, until the reader chooses.

import * as route from "./route.js";

const system = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

function apply() {
  const chosen = route.get("theme");
  const theme = chosen === "dark" || (chosen !== "light" && system.matches) ? "dark" : "light";
  if (theme === document.documentElement.dataset.theme) return;
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event("theme"));
}

export function toggleTheme() {
  route.set({ theme: isDark() ? "light" : "dark" });
  apply();
}

/** The colours of the style sheet, for a canvas or a picture that can be saved. */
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

system.addEventListener("change", apply);
route.onChange(apply);
apply();
