// The picture of R_TILE. Each level is a row, in which a tile stands near those that it waits for.

import { colours } from "./facts.js";
import { arrow, arrowKey, roundValues, shape, swatch, widthOf, words } from "./figure.js";
import { closesCycle, successorsOf } from "./graph.js";
import { counted } from "./page.js";

/** @import {Graph} from "./facts.js" */
/** @import {Point} from "./figure.js" */

/** With more tiles or edges, only the pinned tile's own edges are drawn. */
const MOST_GRAPH_TILES = 2500;
const MOST_GRAPH_EDGES = 1500;
const LEVEL_AXIS_ROOM = 44;
const CYCLE_FILL = "#F9E1DD";

/**
 * The tiles of each level, sorted by the mean place of their predecessors.
 * @param {Graph} graph
 */
function rowsOf({ names, edges, levels }) {
  const downwards = edges.filter(([from, to]) => levels[from] < levels[to]);
  const predecessors = successorsOf(
    names.length,
    downwards.map(([from, to]) => [to, from]),
  );
  const rows = successorsOf(
    Math.max(...levels) + 1,
    levels.map((level, tile) => [level, tile]),
  );
  const places = names.map(() => 0);
  for (const row of rows) {
    const meanOf = (/** @type {number} */ tile) =>
      predecessors[tile].reduce((sum, from) => sum + places[from] / predecessors[tile].length, 0);
    row.sort((one, other) => meanOf(one) - meanOf(other));
    for (const [place, tile] of row.entries()) places[tile] = place - row.length / 2;
  }
  return rows;
}

/**
 * What there is to count in a graph, in words.
 * @param {Graph} graph
 */
export function graphNotes({ names, edges, components, levels, hasCycle, runsById }) {
  const backward = edges.filter(([from, to]) => runsById && to < from).length;
  const onCycle = edges.filter((edge) => closesCycle(components, edge)).length;
  return [
    counted(names.length, "tile"),
    `${counted(edges.length, "edge")} in R_TILE`,
    hasCycle
      ? `${counted(onCycle, "pair")} in R_CYCLE`
      : counted(Math.max(-1, ...levels) + 1, "level"),
    backward > 0 ? counted(backward, "illegal edge") : "legal",
  ];
}

/**
 * @param {Graph} graph
 * @param {number} room
 * @param {{pinned: string | undefined, running: Set<string>}} emphasis
 * @returns {{body: SVGElement, keys: import("./figure.js").Key[], size: {width: number, height: number}} | undefined}
 *   Undefined if the graph is too large or empty.
 */
export function drawGraph(graph, room, { pinned, running }) {
  const { names, edges, components, levels } = graph;
  if (names.length === 0 || names.length > MOST_GRAPH_TILES) return undefined;
  const rows = rowsOf(graph);
  const width = Math.min(room, 1000) - LEVEL_AXIS_ROOM - 12;
  const longest = Math.max(...rows.map((row) => row.length));
  const labelWidth = Math.max(...names.map((name) => widthOf(name))) + 12;
  const hasLabels = longest * (labelWidth + 4) <= width && rows.length <= 40;
  const pitch = Math.min(width / longest, 130);
  const rise = hasLabels ? 48 : Math.max(5, Math.min(36, 640 / rows.length));
  const half = hasLabels
    ? { x: labelWidth / 2, y: 9 }
    : { x: Math.min(5, pitch / 2.2), y: Math.min(5, rise / 2.5) };
  /** @type {Point[]} */
  const centres = [];
  for (const [level, row] of rows.entries()) {
    for (const [place, tile] of row.entries()) {
      const x = LEVEL_AXIS_ROOM + pitch * (place + 0.5 + (longest - row.length) / 2);
      centres[tile] = { x, y: 30 + level * rise };
    }
  }

  const body = shape("g", {}, words("level", 0, 8));
  for (const level of roundValues(0, rows.length - 1, (rows.length * rise) / 24)) {
    body.append(words(level, 24, 30 + level * rise, { fill: colours.quiet, "text-anchor": "end" }));
  }
  const isCrowded = edges.length > MOST_GRAPH_EDGES;
  const isIllegal = (/** @type {number[]} */ [from, to]) => graph.runsById && to < from;
  for (const edge of edges.toSorted(
    (one, other) => Number(isIllegal(one)) - Number(isIllegal(other)),
  )) {
    const [from, to] = edge;
    const isOwn = names[from] === pinned || names[to] === pinned;
    if (isCrowded && !isOwn) continue;
    const isCycle = closesCycle(components, edge);
    const span = Math.abs(levels[from] - levels[to]);
    const style = {
      colour: isIllegal(edge) ? colours.warning : colours.arrow,
      width: (isOwn || isIllegal(edge) ? 1.7 : 0.9) * (hasLabels ? 1 : 0.6),
      gap: half.y + 3,
      bend: isCycle || span > 1 ? half.x + 2 * Math.min(span, 10) : 0,
    };
    const attributes = {
      class: isCycle ? "edge cycle" : "edge",
      "data-from": names[from],
      "data-to": names[to],
      opacity: pinned === undefined || isOwn ? undefined : 0.15,
    };
    body.append(arrow(centres[from], centres[to], style, attributes));
  }
  const onCycle = new Set(
    components.flatMap((first, tile) => (first === tile ? [] : [first, tile])),
  );
  for (const [tile, name] of names.entries()) {
    const { x, y } = centres[tile];
    const standsOut = name === pinned || running.has(name);
    const box = shape("rect", {
      ...{ x: x - half.x, y: y - half.y, width: 2 * half.x, height: 2 * half.y, rx: half.y },
      fill: onCycle.has(tile) ? CYCLE_FILL : colours.areas[standsOut ? 1 : 0],
      stroke: onCycle.has(tile) ? colours.warning : colours.quiet,
      "stroke-width": standsOut ? 2.2 : 0.8,
    });
    const label = hasLabels
      ? words(name, x, y, { "text-anchor": "middle" })
      : shape("title", {}, name);
    const attributes = {
      "data-tile": name,
      "data-level": levels[tile],
      "data-pin": `tile ${name}`,
    };
    body.append(
      shape("g", { class: onCycle.has(tile) ? "node cycle" : "node", ...attributes }, box, label),
    );
  }

  const keys = [swatch(colours.areas[0], "tile")];
  if (edges.length > 0)
    keys.push(arrowKey(colours.arrow, 1, isCrowded ? "an edge of the pinned tile" : "R_TILE"));
  if (graph.hasCycle) keys.push(swatch(CYCLE_FILL, "tile on a cycle"));
  if (edges.some(isIllegal))
    keys.push(arrowKey(colours.warning, 1.7, "illegal: into an earlier tile"));
  const size = { width: LEVEL_AXIS_ROOM + longest * pitch, height: 44 + (rows.length - 1) * rise };
  return { body, keys, size };
}
