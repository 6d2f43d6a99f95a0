// Gives the instances of a view their spots: a floor, a row and a column.
//
// Where all values along the axes fit, each instance has a spot of its own. A statement outside a
// loop stands in the margin of that axis, and one that would cover another gets a *lane* in each
// row. Where they do not fit, every so many values are *sampled*, and a spot shows one statement.

import { compareTuples } from "./sets.js";

/** @import {Bounds, Instance, Range, Statement, Subject, Tile} from "./facts.js" */
/**
 * @typedef {object} Framing What the reader wants to see.
 * @property {number[]} members The statements, by their positions.
 * @property {(string | undefined)[]} axes The iterators of the floors, the rows and the columns.
 * @property {Record<string, Range>} window
 * @property {Record<string, number>} slice
 *
 * @typedef {object} Axis
 * @property {string | undefined} name
 * @property {number[]} values
 * @property {number} distance From one value to the next.
 * @property {number} start The cell of the first value, which is 1 after a margin.
 * @property {number} cells How many values and margins it has.
 *
 * @typedef {{instance: Instance, tiles: Tile[], floor: number, row: number, column: number}} Spot
 *
 * @typedef {object} Plane
 * @property {Axis[]} axes
 * @property {number} lanes
 * @property {boolean} hasPoints Whether every instance of the slice has a spot.
 * @property {Spot[]} spots
 * @property {Map<string, number>} steps For each tile in view that has a step, its number from 0.
 * @property {number} stepCount
 * @property {(statement: number) => Bounds | undefined} boundsOf The instances that are in view.
 */

const MOST_FLOORS = 6;
const MOST_SAMPLES = 144;
/** The most cells along an axis of a floor on which points can be told apart. */
const MOST_POINTS = 96;

/**
 * For each axis, the position of the statement's iterator that runs along it, or -1. It is the one
 * of that name, or else a spare one that is never in a nest with it.
 * @param {Statement} statement
 * @param {Framing["axes"]} axes
 * @param {Statement[]} all
 */
function iteratorsAlong({ iterators }, axes, all) {
  /** @type {number[]} */
  const found = [];
  for (const axis of axes) {
    /** @type {(name: string, position: number) => boolean} */
    const isSpare = (name, position) =>
      !axes.includes(name) &&
      !found.includes(position) &&
      !all.some((other) => other.iterators.includes(name) && other.iterators.includes(axis ?? ""));
    if (axis === undefined) found.push(-1);
    else if (iterators.includes(axis)) found.push(iterators.indexOf(axis));
    else found.push(iterators.findIndex(isSpare));
  }
  return found;
}

/**
 * @param {string | undefined} name
 * @param {Range} range
 * @param {number} most
 * @returns {Axis}
 */
function sampledAxis(name, [first, last], most) {
  // An odd distance meets both colours of a chessboard.
  const distance = (Math.floor((last - first) / most) + 1) | 1;
  const length = Math.floor((last - first) / distance) + 1;
  const values = Array.from({ length }, (_, k) => first + k * distance);
  return { name, values, distance, start: 0, cells: length };
}

/**
 * The spots of one statement, with the margins at -1 and after the last value.
 * @param {Subject} subject
 * @param {number} statement
 * @param {{axes: Axis[], along: number[], bounds: Bounds, margins: number[]}} placing
 */
function spotsOf(subject, statement, { axes, along, bounds, margins }) {
  /** @type {Map<string, Spot>} */
  const spots = new Map();
  const cellsOf = (/** @type {number} */ axis) =>
    along[axis] < 0 ? [margins[axis]] : [...axes[axis].values.keys()];
  const { values, distance } = axes[2];
  for (const floor of cellsOf(0)) {
    for (const row of cellsOf(1)) {
      const inRow = [...bounds];
      for (const [axis, cell] of [floor, row].entries()) {
        const value = axes[axis].values[cell];
        if (along[axis] >= 0) inRow[along[axis]] = [value, value];
      }
      subject.forEachRun(statement, inRow, (low, high, tile) => {
        const across = along[2];
        const first = across < 0 ? margins[2] : Math.ceil((low[across] - values[0]) / distance);
        const last = across < 0 ? margins[2] : Math.floor((high[across] - values[0]) / distance);
        for (let column = first; column <= last; column++) {
          const at = across < 0 ? low : low.with(across, values[column]);
          const key = `${floor} ${row} ${column}`;
          const spot = spots.get(key) ?? {
            instance: { statement, at },
            tiles: [],
            floor,
            row,
            column,
          };
          if (!spot.tiles.some(({ name }) => name === tile.name)) spot.tiles.push(tile);
          spots.set(key, spot);
        }
      });
    }
  }
  return spots;
}

/**
 * The lane of each statement: the latest one, unless it would cover an instance there.
 * @param {Map<string, Spot>[]} ofStatements
 */
function lanesOf(ofStatements) {
  let lane = 0;
  const taken = new Set();
  return ofStatements.map((spots) => {
    if ([...spots.keys()].some((key) => taken.has(key))) {
      lane++;
      taken.clear();
    }
    for (const key of spots.keys()) taken.add(key);
    return lane;
  });
}

/**
 * Numbers the steps of the tiles from 0. The levels of a listed graph have their numbers already.
 * @param {Spot[]} spots
 * @param {Subject} subject
 */
function numberedSteps(spots, subject) {
  const tiles = new Map(spots.flatMap((spot) => spot.tiles).map((tile) => [tile.name, tile.step]));
  const timed = [...tiles].flatMap(([name, step]) => (step ? [{ name, step }] : []));
  timed.sort((one, other) => compareTuples(one.step, other.step));
  /** @type {Map<string, number>} */
  const steps = new Map();
  let number = -1;
  for (const [place, { name, step }] of timed.entries()) {
    if (subject.stepNoun === "level") number = step[0];
    else if (place === 0 || compareTuples(timed[place - 1].step, step) !== 0) number++;
    steps.set(name, number);
  }
  return { steps, stepCount: number + 1 };
}

/**
 * @param {Subject} subject
 * @param {Framing} framing
 * @returns {Plane}
 */
export function planeOf(subject, { members, axes: names, window, slice }) {
  const group = subject.statements[members[0]].group;
  const nest = subject.statements.filter((statement) => statement.group === group);
  const hasFloors = names[0] !== undefined;
  const most = [MOST_FLOORS, ...Array(2).fill(hasFloors ? MOST_SAMPLES / 2 : MOST_SAMPLES)];
  const axes = names.map((name, axis) =>
    sampledAxis(name, window[name ?? ""] ?? [0, 0], most[axis]),
  );
  const isSampled = axes[1].distance > 1 || axes[2].distance > 1;

  const placings = members.map((member) => {
    const statement = subject.statements[member];
    const along = iteratorsAlong(statement, names, nest);
    /** @type {Bounds} */
    const bounds = statement.iterators.map((name, position) => {
      const axis = names[along.indexOf(position)];
      return axis === undefined ? [slice[name] ?? 0, slice[name] ?? 0] : (window[axis] ?? [0, 0]);
    });
    const earlier = nest.slice(0, nest.indexOf(statement));
    const margins = axes.map(({ name, values }, axis) => {
      if (name === undefined) return 0;
      const followsLoop = earlier.some((other) => iteratorsAlong(other, names, nest)[axis] >= 0);
      return followsLoop ? values.length : -1;
    });
    return { member, axes, along, bounds, margins, spanned: along.filter((k) => k >= 0).length };
  });
  // A statement at the edge of its nest is thinner than a sample.
  const widest = Math.max(...placings.map(({ spanned }) => spanned));
  const shown = placings.filter(({ spanned }) => !isSampled || spanned === widest);
  const ofStatements = shown.map((placing) => spotsOf(subject, placing.member, placing));

  const laneOf = lanesOf(ofStatements);
  const wantedLanes = Math.max(0, ...laneOf) + 1;
  const hasPoints =
    !isSampled && Math.max(axes[1].cells * wantedLanes, axes[2].cells) <= MOST_POINTS;
  const lanes = hasPoints ? wantedLanes : 1;
  /** @type {Map<string, Spot>} */
  const byCell = new Map();
  const depthOf = (/** @type {Spot} */ spot) => spot.instance.at.length;
  for (const [place, spots] of ofStatements.entries()) {
    for (const [cell, spot] of spots) {
      const key = hasPoints ? `${cell} ${laneOf[place]}` : cell;
      const known = byCell.get(key);
      if (!known || depthOf(known) < depthOf(spot)) byCell.set(key, spot);
    }
  }
  const spots = [...byCell.values()];
  for (const [axis, side] of /** @type {const} */ (["floor", "row", "column"]).entries()) {
    const start = Number(spots.some((spot) => spot[side] < 0));
    const hasEnd = spots.some((spot) => spot[side] === axes[axis].values.length);
    axes[axis].start = start;
    axes[axis].cells += start + Number(hasEnd);
    for (const spot of spots) spot[side] += start;
  }
  const laneOfStatement = new Map(shown.map(({ member }, place) => [member, laneOf[place]]));
  for (const spot of hasPoints ? spots : []) {
    spot.row = spot.row * lanes + (laneOfStatement.get(spot.instance.statement) ?? 0);
  }
  const boundsOf = (/** @type {number} */ statement) =>
    placings.find(({ member }) => member === statement)?.bounds;
  return { axes, lanes, hasPoints, spots, boundsOf, ...numberedSteps(spots, subject) };
}

/**
 * Such as `S0[1, 3]`.
 * @param {Subject} subject
 * @param {Instance} instance
 */
export function instanceName(subject, { statement, at }) {
  return `${subject.statements[statement].name}[${at.join(", ")}]`;
}

/**
 * The names of all tiles that compute a spot's instance.
 * @param {Spot | undefined} spot
 */
export function tilesName(spot) {
  return spot?.tiles.map((tile) => tile.name).join(" ");
}
