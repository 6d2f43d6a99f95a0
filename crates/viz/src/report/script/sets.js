// The points of an integer set, found by narrowing a box and cutting it in halves.
//
// A row such as `5 - x - 2y >= 0` with x in 1..9 tells that y is at most 2. All rows narrow the box
// in this way. If they then hold in all of it, the box is a part of the set. If not, it is cut along
// its shortest open side. So a rectangle of a million points is found in one step.

/** @import {Bounds, IntegerSet} from "./facts.js" */

/** It stands in for a missing bound. Its products with coefficients are still exact. */
const FAR = 2 ** 32;
/** Narrowing may gain one value in each round for ever. Cutting then does better. */
const MOST_ROUNDS = 6;
/** The most boxes that one search looks at, which takes about a second. */
const MOST_BOXES = 400_000;

/** A search that was given up. */
export class TooIntricate extends Error {
  constructor() {
    super("This view has too much to draw. Choose a smaller window, or smaller sizes.");
  }
}

/**
 * Narrows the box in place.
 * @param {number[][]} rows
 * @param {number[]} low
 * @param {number[]} high
 * @returns {boolean} Whether any point may be left.
 */
function narrow(rows, low, high) {
  for (let round = 0, hasChanged = true; hasChanged && round < MOST_ROUNDS; round++) {
    hasChanged = false;
    for (const row of rows) {
      const slack = extreme(row, high, low);
      if (slack < 0) return false;
      for (let k = 0; k < low.length; k++) {
        const factor = row[k + 1];
        if (factor === 0 || Math.abs(factor) * (high[k] - low[k]) <= slack) continue;
        const room = Math.floor(slack / Math.abs(factor));
        if (factor > 0) low[k] = high[k] - room;
        else high[k] = low[k] + room;
        hasChanged = true;
      }
    }
  }
  return rows.every((row) => extreme(row, high, low) >= 0);
}

/**
 * The row's value at the corner with `ifPositive` where a factor is positive, and else `ifNegative`.
 * @param {number[]} row
 * @param {number[]} ifPositive
 * @param {number[]} ifNegative
 */
function extreme(row, ifPositive, ifNegative) {
  let sum = row[0];
  for (let k = 0; k < ifPositive.length; k++) {
    const factor = row[k + 1];
    sum += factor * (factor > 0 ? ifPositive[k] : ifNegative[k]);
  }
  return sum;
}

/**
 * The shortest open side that one of the rows depends on.
 * @param {number[][]} rows
 * @param {number[]} low
 * @param {number[]} high
 */
function sideToCut(rows, low, high) {
  let best = 0;
  let shortest = Infinity;
  for (let k = 0; k < low.length; k++) {
    const length = high[k] - low[k];
    if (length > 0 && length < shortest && rows.some((row) => row[k + 1] !== 0)) {
      best = k;
      shortest = length;
    }
  }
  return best;
}

/**
 * Visits boxes that together are the set's points within `bounds`. They overlap only where the
 * set's pieces do. The search ends when `visit` returns false.
 * @param {IntegerSet} set
 * @param {Bounds} bounds
 * @param {(low: number[], high: number[]) => boolean | void} visit
 */
export function forEachBox(set, bounds, visit) {
  let boxesLeft = MOST_BOXES;
  /** @type {(rows: number[][], low: number[], high: number[]) => boolean} */
  const search = (rows, low, high) => {
    if (--boxesLeft < 0) throw new TooIntricate();
    if (!narrow(rows, low, high)) return true;
    const open = rows.filter((row) => extreme(row, low, high) < 0);
    if (open.length === 0) {
      return visit(low.slice(0, set.coordinates), high.slice(0, set.coordinates)) !== false;
    }
    const side = sideToCut(open, low, high);
    const middle = Math.floor((low[side] + high[side]) / 2);
    return (
      search(open, [...low], high.with(side, middle)) &&
      search(open, low.with(side, middle + 1), high)
    );
  };
  for (const rows of set.pieces) {
    const length = rows.length > 0 ? rows[0].length - 1 : set.coordinates;
    const low = Array.from({ length }, (_, k) => bounds[k]?.[0] ?? -FAR);
    const high = Array.from({ length }, (_, k) => bounds[k]?.[1] ?? FAR);
    if (low.every((least, k) => least <= high[k]) && !search(rows, low, high)) return;
  }
}

/**
 * The points of a box, in lexicographic order.
 * @param {number[]} low
 * @param {number[]} high
 * @returns {Generator<number[]>}
 */
export function* pointsOfBox(low, high) {
  const point = [...low];
  for (;;) {
    yield [...point];
    const open = point.findLastIndex((value, k) => value < high[k]);
    if (open < 0) return;
    point[open]++;
    for (let k = open + 1; k < point.length; k++) point[k] = low[k];
  }
}

/**
 * At most `most` of the set's points within `bounds`, in lexicographic order.
 * @param {IntegerSet} set
 * @param {Bounds} bounds
 * @param {number} most
 */
export function pointsOf(set, bounds, most) {
  /** @type {Map<string, number[]>} */
  const found = new Map();
  forEachBox(set, bounds, (low, high) => {
    for (const point of pointsOfBox(low, high)) {
      if (found.size >= most) return false;
      found.set(point.join(), point);
    }
    return true;
  });
  return [...found.values()].sort(compareTuples);
}

/**
 * @param {number[]} one
 * @param {number[]} other
 */
export function compareTuples(one, other) {
  const place = one.findIndex((value, k) => value !== other[k]);
  return place < 0 ? 0 : one[place] - other[place];
}

/**
 * The bounds that leave just this point.
 * @param {number[]} point
 * @returns {Bounds}
 */
export function exactly(point) {
  return point.map((value) => [value, value]);
}

/**
 * @param {number[]} low
 * @param {number[]} high
 */
export function volumeOf(low, high) {
  return low.reduce((product, least, k) => product * (high[k] - least + 1), 1);
}
