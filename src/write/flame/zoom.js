// Hover, zoom and search in an exported flame graph.

{
  const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const frames = [...document.querySelectorAll(".frame")].map((element) => {
    const [start, total, y] = ["data-start", "data-total", "y"].map((key) => Number(element.getAttribute(key)));
    const title = element.firstChild?.textContent ?? "";
    const text = /** @type {Element} */ (element.lastChild);
    const name = title.slice(0, title.lastIndexOf(" ("));
    return { element, start, end: start + total, y, title, name, text, label: [...(text.textContent ?? "")] };
  });
  const [all, caption] = [frames[0], byId("status").textContent];
  const LETTER_PIXELS = 7;
  let [resting, zoomed] = [caption, all];

  const zoom = (/** @type {typeof all} */ target) => {
    const percent = (/** @type {number} */ time) => `${(100 * time) / (target.end - target.start || 1)}%`;
    zoomed = target;
    for (const { element, start, end, y, text, label } of frames) {
      const [from, to] = [Math.max(start, target.start), Math.min(end, target.end)];
      element.setAttribute("display", from < to ? "inline" : "none");
      element.classList.toggle("caller", y < target.y);
      if (from < to) {
        element.setAttribute("x", percent(from - target.start));
        element.setAttribute("width", percent(to - from));
        const pixels = (0.98 * innerWidth * (to - from)) / (target.end - target.start);
        const room = Math.floor((pixels - 6) / LETTER_PIXELS);
        text.textContent =
          label.length <= room ? label.join("") : room < 3 ? "" : `${label.slice(0, room - 1).join("")}…`;
      }
    }
  };

  const search = (/** @type {string} */ text) => {
    // Frames come in order of start, callers first, so what lies below a match is not counted again.
    let [time, countedUntil] = [0, 0];
    for (const { element, start, end, name } of frames.slice(1)) {
      const isFound = text !== "" && name.toLowerCase().includes(text.toLowerCase());
      element.classList.toggle("found", isFound);
      if (isFound && start >= countedUntil) [time, countedUntil] = [time + end - start, end];
    }
    resting = text ? `${((100 * time) / (all.end || 1)).toFixed(1)}% is in or below names with "${text}"` : caption;
    byId("status").textContent = resting;
  };

  for (const frame of frames) {
    frame.element.addEventListener("click", () => zoom(frame));
    frame.element.addEventListener("mouseenter", () => (byId("status").textContent = frame.title));
    frame.element.addEventListener("mouseleave", () => (byId("status").textContent = resting));
  }
  byId("search").addEventListener("click", () => search(prompt("Highlight names that contain:") ?? ""));
  byId("reset").addEventListener("click", () => {
    zoom(all);
    search("");
  });
  byId("controls").style.display = "inline";
  document.documentElement.setAttribute("width", "100%");
  addEventListener("resize", () => zoom(zoomed));
  zoom(all);
}
