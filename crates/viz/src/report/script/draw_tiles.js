// The picture of a plane: tiles as areas, instances as marks, and dependences as arrows.

import { arrowOf, pinnedLayer, thinned } from "./draw_arrows.js";
import { colours } from "./facts.js";
import { arrowKey, orderedColour, scaleKeys, shape, swatch, unorderedColour } from "./figure.js";
import { instanceName, tilesName } from "./plane.js";

/** @import {Arrows, Crossing} from "./draw_arrows.js" */
/** @import {Stage} from "./stage.js" */
/** @import {Instance, Subject} from "./facts.js" */
/** @import {Key, Point} from "./figure.js" */
/** @import {Plane, Spot} from "./plane.js" */
/**
 * @typedef {object} Look
 * @property {"tile" | "statement" | "level" | "rank"} colour
 * @property {Arrows} arrows
 * @property {boolean} showsPoints
 * @property {number} step The step that is singled out, or -1.
 * @property {number} ranks
 * @property {Instance | undefined} instance The one that is pinned.
 * @property {((spot: Spot) => "pinned" | "before" | "after" | "apart") | undefined} relationOf
 *   What a spot has to do with the tile or the rank that is pinned.
 */

/** The marks of statements, as paths around a point with a radius of about 1. */
const MARKS = [
  "M1 0A1 1 0 0 0-1 0A1 1 0 0 0 1 0",
  "M-.9-.9h1.8v1.8h-1.8z",
  "M0-1.3L1.2 .8H-1.2z",
  "M0-1.3L1.3 0 0 1.3-1.3 0z",
  "M0 1.3L1.2-.8H-1.2z",
];

/**
 * A colour for each tile that its neighbours do not have, as far as the colours go.
 * @param {Stage} stage
 */
function colouredTiles(stage) {
  /** @type {Map<string, Set<string>>} */
  const touching = new Map(stage.plane.spots.map((spot) => [spot.tiles[0].name, new Set()]));
  for (const spot of stage.plane.spots) {
    for (const other of [stage.beside(spot, 1, 0), stage.beside(spot, 0, 1)]) {
      if (!other) continue;
      touching.get(spot.tiles[0].name)?.add(other.tiles[0].name);
      touching.get(other.tiles[0].name)?.add(spot.tiles[0].name);
    }
  }
  /** @type {Map<string, string>} */
  const colourOf = new Map();
  // The last two colours are close to that of an illegal arrow.
  const palette = colours.areas.slice(0, -2);
  for (const [name, others] of touching) {
    const taken = [...others].map((other) => colourOf.get(other));
    const inTurn = palette.map((_, k) => palette[(k + colourOf.size) % palette.length]);
    colourOf.set(name, inTurn.find((colour) => !taken.includes(colour)) ?? inTurn[0]);
  }
  return colourOf;
}

/**
 * The colour of each spot, and the keys that explain them.
 * @param {Subject} subject
 * @param {Stage} stage
 * @param {Look} look
 * @returns {{colourOf: (spot: Spot) => string, keys: Key[]}}
 */
function colouring(subject, stage, { colour, ranks }) {
  const { spots, steps, stepCount } = stage.plane;
  if (colour === "rank") {
    const keys = scaleKeys("rank", ranks, unorderedColour, (rank) => ({
      "data-pin": `rank ${rank}`,
    }));
    return { colourOf: (spot) => unorderedColour(spot.tiles[0].rank ?? 0, ranks), keys };
  }
  if (colour === "level") {
    const keys = scaleKeys(subject.stepNoun, stepCount, orderedColour);
    if (stepCount === 0) keys.push(swatch(colours.pale, "no level: the tiles form a cycle"));
    const colourOf = (/** @type {Spot} */ { tiles }) =>
      stepCount === 0 ? colours.pale : orderedColour(steps.get(tiles[0].name) ?? 0, stepCount);
    return { colourOf, keys };
  }
  if (colour === "statement") {
    const shown = [...new Set(spots.map((spot) => spot.instance.statement))];
    const of = (/** @type {number} */ statement) =>
      unorderedColour(shown.indexOf(statement), shown.length);
    const keys = shown.map((statement) =>
      swatch(of(statement), subject.statements[statement].name),
    );
    return { colourOf: (spot) => of(spot.instance.statement), keys };
  }
  const ofTiles = colouredTiles(stage);
  const colourOf = (/** @type {Spot} */ spot) => ofTiles.get(spot.tiles[0].name) ?? colours.pale;
  return { colourOf, keys: [swatch(colours.areas[0], "tile")] };
}

/**
 * The outline of some spots of one tile, and their area as runs along the rows.
 * @param {Stage} stage
 * @param {Spot[]} members
 */
function patchOf(stage, members) {
  const inside = new Set(members);
  const name = tilesName(members[0]);
  const round = (/** @type {number} */ length) => Math.round(length * 100) / 100;
  const [width, height] = [stage.pitch.x, stage.pitch.y].map(round);
  let area = "";
  let outline = "";
  for (const spot of members) {
    const corner = stage.centre({
      floor: spot.floor,
      row: spot.row + 0.5,
      column: spot.column - 0.5,
    });
    const [x, y] = [corner.x, corner.y].map(round);
    /** @type {(up: number, right: number) => boolean} */
    const endsAt = (up, right) => tilesName(stage.beside(spot, up, right)) !== name;
    if (endsAt(1, 0)) outline += `M${x} ${y}h${width}`;
    if (endsAt(-1, 0)) outline += `M${x} ${round(y + height)}h${width}`;
    if (endsAt(0, -1)) outline += `M${x} ${y}v${height}`;
    if (endsAt(0, 1)) outline += `M${round(x + width)} ${y}v${height}`;
    const isInside = (/** @type {number} */ right) =>
      inside.has(/** @type {Spot} */ (stage.beside(spot, 0, right)));
    if (isInside(-1)) continue;
    let length = 1;
    while (isInside(length)) length++;
    const run = round(length * stage.pitch.x);
    area += `M${x} ${y}h${run}v${round(height + 0.05)}h${-run}z`;
  }
  return { area, outline };
}

/**
 * How a tile stands out, as its class, its opacity and its outline.
 * @param {Spot} spot
 * @param {Plane} plane
 * @param {Look} look
 */
function emphasis(spot, plane, { step, relationOf }) {
  const plain = { state: "", opacity: 1, stroke: colours.quiet, width: 0.7 };
  const relation = relationOf?.(spot);
  if (step >= 0) {
    const steps = spot.tiles.map((tile) => plane.steps.get(tile.name) ?? 0);
    if (steps.includes(step))
      return { state: "running", opacity: 1, stroke: colours.ink, width: 2 };
    const isDone = steps.some((own) => own < step);
    return { ...plain, state: isDone ? "done" : "waiting", opacity: isDone ? 0.45 : 0.12 };
  }
  if (relation === "pinned")
    return { state: relation, opacity: 1, stroke: colours.ink, width: 2.6 };
  if (relation === "before")
    return { state: relation, opacity: 1, stroke: colours.arrow, width: 1.4 };
  if (relation === "after") return { ...plain, state: relation, opacity: 0.5 };
  return relation === "apart" ? { ...plain, opacity: 0.15 } : plain;
}

/**
 * @param {number} statement
 * @param {Point} centre
 * @param {number} radius
 * @param {boolean} isHollow
 */
function markOf(statement, { x, y }, radius, isHollow) {
  const transform = `translate(${x.toFixed(1)} ${y.toFixed(1)}) scale(${radius.toFixed(2)})`;
  const hollow = isHollow ? { fill: "#FFFFFF", stroke: colours.ink, "stroke-width": 0.4 } : {};
  return shape("path", { d: MARKS[statement % MARKS.length], transform, ...hollow });
}

/**
 * @param {Subject} subject
 * @param {Stage} stage
 * @param {Crossing[]} crossings
 * @param {Look} look
 */
export function drawTiles(subject, stage, crossings, look) {
  const { plane } = stage;
  const { colourOf, keys } = colouring(subject, stage, look);
  const hasPoints = plane.hasPoints && look.showsPoints;
  const body = shape(
    "g",
    { class: "body" },
    ...Array.from({ length: plane.axes[0].cells }, (_, floor) => stage.axesOf(floor)),
  );
  const outlines = shape("g", { fill: "none", "stroke-linecap": "square" });
  const marks = shape("g", {});
  const patches = Map.groupBy(plane.spots, (spot) => `${tilesName(spot)} ${colourOf(spot)}`);
  for (const members of patches.values()) {
    const [first] = members;
    const { state, opacity, stroke, width } = emphasis(first, plane, look);
    const { area, outline } = patchOf(stage, members);
    const named = {
      "data-tile": tilesName(first),
      "data-rank": first.tiles.map((tile) => tile.rank).join(" ") || undefined,
    };
    const fill = first.tiles.length > 1 ? colours.rule : colourOf(first);
    body.append(shape("path", { class: `tile ${state}`.trim(), ...named, d: area, fill, opacity }));
    const rim = shape("path", {
      d: outline,
      stroke,
      "stroke-width": width,
      opacity: Math.max(opacity, 0.3),
    });
    if (width > 1) outlines.append(rim);
    else outlines.prepend(rim);
    const group = shape("g", { ...named, opacity: Math.max(opacity, 0.25) });
    for (const spot of hasPoints ? members : []) {
      const isMoved = subject.movedFrom(spot.instance) !== undefined;
      const mark = markOf(spot.instance.statement, stage.centre(spot), stage.radius, isMoved);
      mark.setAttribute("class", isMoved ? "instance moved" : "instance");
      mark.setAttribute("data-name", instanceName(subject, spot.instance));
      group.append(mark);
    }
    if (hasPoints) marks.append(group);
  }
  const drawn = hasPoints ? thinned(crossings, plane, look.arrows) : [];
  const isFaded = look.step >= 0 || look.instance || look.relationOf;
  const weight = Math.min(1, Math.min(stage.pitch.x, stage.pitch.y) / 16);
  const arrows = drawn.map((crossing) => arrowOf(stage, crossing, "dependence", weight));
  body.append(outlines, shape("g", { opacity: isFaded ? 0.15 : 1 }, ...arrows), marks);
  if (look.instance) body.append(pinnedLayer(subject, stage, look.instance));

  if (plane.spots.some((spot) => spot.tiles.length > 1))
    keys.push(swatch(colours.rule, "computed in several tiles"));
  if (hasPoints) keys.push(...markKeys(subject, plane));
  if (drawn.some((crossing) => !crossing.isIllegal)) {
    const some = drawn.length < crossings.length ? ` (${drawn.length} of ${crossings.length})` : "";
    keys.push(arrowKey(colours.arrow, 1, `dependence that leaves its tile${some}`));
  }
  if (drawn.some((crossing) => crossing.isIllegal))
    keys.push(arrowKey(colours.warning, 1.7, "illegal: into an earlier tile"));
  return { body, keys };
}

/**
 * @param {Subject} subject
 * @param {Plane} plane
 * @returns {Key[]}
 */
function markKeys(subject, { spots }) {
  const origin = { x: 0, y: 0 };
  const keys = [...new Set(spots.map((spot) => spot.instance.statement))].map((statement) => {
    const { name, iterators } = subject.statements[statement];
    return {
      sample: markOf(statement, origin, 3.8, false),
      meaning: `${name}[${iterators.join(", ")}]`,
    };
  });
  if (spots.some((spot) => subject.movedFrom(spot.instance) !== undefined)) {
    keys.push({ sample: markOf(0, origin, 3.8, true), meaning: "moved to another tile" });
  }
  return keys;
}
