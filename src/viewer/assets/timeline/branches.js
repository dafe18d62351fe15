// The tree of a run's ranks, their groups, and the plots and tracks of those.

/**
 * @import {Plot, Run, Track} from "../run.js"
 * @typedef {object} Branch
 * @property {string} id names it in the address
 * @property {string} title
 * @property {string} foldKey empty if nothing folds it. One in capitals is folded at first
 * @property {Branch[]} children
 * @property {Branch} [parent]
 * @property {number} [rank] for a rank's heading
 * @property {Track} [track]
 * @property {Plot} [plot]
 */

/** Of a few ranks the first four are open at first, and of more only one. */
const [FEW_RANKS, OPEN_RANKS] = [8, 4];
/** More plots under one heading are folded at first. */
const OPEN_PLOTS = 8;

/** @param {string} id @param {string} title @param {Branch[]} children @param {boolean} isOpen @returns {Branch} */
function heading(id, title, children, isOpen = true) {
  const branch = { id, title, children, foldKey: isOpen ? id : id[0].toUpperCase() + id.slice(1) };
  children.forEach((child) => (child.parent = branch));
  return branch;
}

/** @param {Track} track @returns {Branch} */
function ofTrack(track) {
  const id = `t${track.firstRow}`;
  return { id, title: track.name, foldKey: track.rowCount > 1 ? id : "", children: [], track };
}

/** @param {Run} run @returns {Branch[]} */
export function branchesOf(run) {
  const { groups, plots, isThreadTrace } = run.outline;
  const ranks = [...new Set([...groups, ...plots].map((owner) => owner.rank))].sort((a, b) => a - b);
  const groupsByRank = Map.groupBy(groups.entries(), ([, group]) => group.rank);
  const plotsByRank = Map.groupBy(plots.entries(), ([, plot]) => plot.rank);
  const isOnlyMemory = plots.every((plot) => plot.group === "Memory");

  const contentsOf = (/** @type {number} */ rank) => {
    const ofPlots = [...Map.groupBy(plotsByRank.get(rank) ?? [], ([, plot]) => plot.group)].map(([title, own]) => {
      const children = own.map(([number, plot]) => ({
        id: `c${number}`,
        title: plot.name,
        foldKey: "",
        children: [],
        plot,
      }));
      // Where the run has other plots, they show its memory too.
      const isOpen =
        title === "Memory"
          ? isOnlyMemory && own.length <= OPEN_PLOTS
          : title !== "Counters" || own.length <= OPEN_PLOTS;
      return heading(`p${rank}${title[0]}`, title, children, isOpen);
    });
    const ofTracks = (groupsByRank.get(rank) ?? []).map(([number, { name, tracks }]) =>
      heading(`g${number}`, name || "process", tracks.filter((track) => track.rowCount > 0).map(ofTrack)),
    );
    // Counters and stray instants would push the spans out of sight.
    const leads = (/** @type {Branch} */ branch) => isThreadTrace || branch.title === "Utilization";
    const hasSpans = (/** @type {Branch} */ branch) => branch.children.some((child) => !child.track?.isOfInstants);
    const all = [
      ...ofPlots.filter(leads),
      ...ofTracks.filter(hasSpans),
      ...ofPlots.filter((branch) => !leads(branch)),
      ...ofTracks.filter((branch) => !hasSpans(branch)),
    ];
    return all.filter((branch) => branch.children.length);
  };
  if (!run.hasRanks) return ranks.flatMap(contentsOf);
  const open = ranks.length <= FEW_RANKS ? OPEN_RANKS : 1;
  return ranks.map((rank, position) =>
    Object.assign(heading(`r${rank}`, `Rank ${rank}`, contentsOf(rank), position < open), { rank }),
  );
}

/** From the top to itself. @param {Branch} branch @returns {Branch[]} */
export function lineageOf(branch) {
  return [...(branch.parent ? lineageOf(branch.parent) : []), branch];
}

/** @param {Branch} branch */
export function fullTitle(branch) {
  return lineageOf(branch)
    .map((own) => own.title)
    .join(" · ");
}

/** Each with all below it. @param {Branch[]} branches @returns {Branch[]} */
export function flattened(branches) {
  return branches.flatMap((branch) => [branch, ...flattened(branch.children)]);
}
