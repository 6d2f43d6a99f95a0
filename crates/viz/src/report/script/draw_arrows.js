// Dependences as arrows: those that leave a tile, and all those of the pinned instance.

import { colours } from "./facts.js";
import { arrow, shape } from "./figure.js";
import { instanceName, tilesName } from "./plane.js";

/** @import {Instance, Subject} from "./facts.js" */
/** @import {Plane, Spot} from "./plane.js" */
/** @import {Stage} from "./stage.js" */
/**
 * @typedef {{from: Spot, to: Spot, isIllegal: boolean}} Crossing
 * @typedef {"auto" | "all" | "illegal" | "none"} Arrows
 */

const MOST_ARROWS = 3000;

/**
 * The dependences that leave a tile and have both ends in view.
 * @param {Subject} subject
 * @param {Plane} plane
 */
export function crossingsOf(subject, plane) {
  const spotNamed = new Map(
    plane.spots.map((spot) => [instanceName(subject, spot.instance), spot]),
  );
  /** @type {Crossing[]} */
  const crossings = [];
  for (const to of plane.hasPoints ? plane.spots : []) {
    const sources = subject.neighbours(to.instance, "before", MOST_ARROWS, plane.boundsOf);
    for (const from of new Set(
      sources.map(({ instance }) => spotNamed.get(instanceName(subject, instance))),
    )) {
      const sinks = to.tiles.filter(({ name }) => !from?.tiles.some((tile) => tile.name === name));
      if (!from || sinks.length === 0) continue;
      crossings.push({ from, to, isIllegal: subject.isIllegal(from.tiles[0].name, sinks[0].name) });
    }
  }
  return crossings;
}

/**
 * The crossings to draw. Where all would hide the tiles, that is a short one for each pair of tiles.
 * @param {Crossing[]} all
 * @param {Plane} plane
 * @param {Arrows} wanted
 */
export function thinned(all, plane, wanted) {
  const lengthOf = (/** @type {Crossing} */ { from, to }) =>
    Math.hypot(from.row - to.row, from.column - to.column, 20 * (from.floor - to.floor));
  if (wanted === "none") return [];
  let kept = all.filter((crossing) => wanted !== "illegal" || crossing.isIllegal);
  const total = kept.reduce((sum, crossing) => sum + lengthOf(crossing), 0);
  if (wanted === "auto" && total > 1.6 * Math.max(40, plane.spots.length)) {
    const onOneFloor = kept.filter(({ from, to }) => from.floor === to.floor);
    const longestFirst = onOneFloor.sort((one, other) => lengthOf(other) - lengthOf(one));
    kept = [
      ...new Map(
        longestFirst.map((one) => [`${tilesName(one.from)} to ${tilesName(one.to)}`, one]),
      ).values(),
    ];
  }
  return kept
    .sort((one, other) => Number(one.isIllegal) - Number(other.isIllegal))
    .slice(-MOST_ARROWS);
}

/**
 * @param {Stage} stage
 * @param {Crossing} crossing
 * @param {string} kind
 * @param {number} weight
 */
export function arrowOf(stage, { from, to, isIllegal }, kind, weight) {
  const [start, end] = [stage.centre(from), stage.centre(to)];
  // An arrow along a row or a column goes around the points on its way.
  const cells = Math.abs(from.row - to.row) + Math.abs(from.column - to.column);
  const passesPoints = cells > 1 && (from.row === to.row || from.column === to.column);
  const style = {
    colour: isIllegal ? colours.warning : colours.arrow,
    width: weight * (isIllegal ? 1.7 : 1),
    gap: stage.radius + 1,
    bend: passesPoints ? 0.3 * Math.min(stage.pitch.x, stage.pitch.y) : 0,
  };
  return arrow(start, end, style, { class: isIllegal ? `${kind} illegal` : kind });
}

/**
 * All dependences of the pinned instance that are in view, and a ring around it.
 * @param {Subject} subject
 * @param {Stage} stage
 * @param {Instance} instance
 */
export function pinnedLayer(subject, stage, instance) {
  const layer = shape("g", { class: "overlay" });
  const { spots, boundsOf, hasPoints } = stage.plane;
  const spotNamed = new Map(spots.map((spot) => [instanceName(subject, spot.instance), spot]));
  const own = spotNamed.get(instanceName(subject, instance));
  if (!own) return layer;
  for (const side of hasPoints ? /** @type {const} */ (["before", "after"]) : []) {
    const neighbours = subject.neighbours(instance, side, MOST_ARROWS, boundsOf);
    for (const other of new Set(
      neighbours.map((one) => spotNamed.get(instanceName(subject, one.instance))),
    )) {
      if (!other) continue;
      const [from, to] = side === "before" ? [other, own] : [own, other];
      const isIllegal = subject.isIllegal(from.tiles[0].name, to.tiles[0].name);
      layer.append(arrowOf(stage, { from, to, isIllegal }, side, side === "before" ? 1.8 : 1));
    }
  }
  const { x, y } = stage.centre(own);
  const ring = {
    cx: x,
    cy: y,
    r: stage.radius + 4,
    fill: "none",
    stroke: colours.ink,
    "stroke-width": 2,
  };
  layer.append(shape("circle", ring));
  return layer;
}
