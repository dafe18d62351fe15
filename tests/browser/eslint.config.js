import js from "@eslint/js";
import globals from "globals";

// ESLint runs in the root of the repository, so the paths start there.
export default [
  js.configs.recommended,
  { files: ["src/**/*.js"], languageOptions: { globals: globals.browser } },
  // Parts of these run inside the page.
  { files: ["tests/browser/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
