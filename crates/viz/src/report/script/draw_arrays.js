// Arrays as tables of rows and columns, with boxes of elements in the colours of ranks.

import { colours } from "./facts.js";
import { roundValues, shape, unorderedColour, widthOf, words } from "./figure.js";
import { forEachBox } from "./sets.js";

/** @import {ArrayFacts} from "./facts.js" */
/**
 * @typedef {{low: number[], high: number[], rank: number}} Block Some elements, and whose they are.
 * @typedef {object} Panel
 * @property {ArrayFacts} array
 * @property {string} kind
 * @property {string} title
 * @property {string} fact
 * @property {Block[]} blocks
 */

const LONGEST_TABLE = 250;
/** The room around a table for its caption and its axes. */
const TABLE_ROOM = { left: 52, top: 42, bottom: 44, right: 14 };
/** A halo of one element in a long array is drawn this thick, so that it can be seen. */
const THINNEST_BLOCK = 2.5;

/**
 * The elements of each rank. An array of which every rank has a copy has no blocks.
 * @param {ArrayFacts} array
 */
export function ownedBlocks({ owners }) {
  /** @type {Block[]} */
  const blocks = [];
  if (!owners) return blocks;
  forEachBox(owners, [], (low, high) => {
    for (let rank = low[low.length - 1]; rank <= high[high.length - 1]; rank++) {
      blocks.push({ low: low.slice(0, -1), high: high.slice(0, -1), rank });
    }
  });
  return blocks;
}

/**
 * One array, seen along the dimensions that are not drawn.
 * @param {Panel} panel
 * @param {number} length The longer side of the table.
 * @param {number} ranks
 */
function drawPanel({ array, kind, title, fact, blocks }, length, ranks) {
  const [rows, columns] = [array.drawn.at(-2), array.drawn[array.drawn.length - 1]];
  const countAlong = (/** @type {number} */ k) => array.bounds[k][1] - array.bounds[k][0] + 1;
  const longest = Math.max(...array.drawn.map(countAlong));
  const sideOf = (/** @type {number} */ k) => Math.max((length * countAlong(k)) / longest, 48);
  const [width, height] = [sideOf(columns), rows === undefined ? 24 : sideOf(rows)];
  /** @type {(k: number, subscript: number) => number} */
  const offsetOf = (k, subscript) => ((subscript - array.bounds[k][0]) * sideOf(k)) / countAlong(k);
  const boxOf = (/** @type {Block} */ { low, high }) => {
    const [x, right] = [offsetOf(columns, low[columns]), offsetOf(columns, high[columns] + 1)];
    const [y, bottom] =
      rows === undefined
        ? [0, height]
        : [offsetOf(rows, low[rows]), offsetOf(rows, high[rows] + 1)];
    return {
      x,
      y,
      width: Math.max(right - x, THINNEST_BLOCK),
      height: Math.max(bottom - y, THINNEST_BLOCK),
    };
  };
  const cellsOf = (/** @type {Block} */ { low, high }) =>
    array.drawn.map((k) => `${low[k]}..${high[k]}`).join(" ");

  const panel = shape(
    "g",
    { class: kind, "data-array": array.name },
    words(title, 0, -32, { "font-weight": "bold", "font-size": 12 }),
    words(fact, 0, -15, { fill: colours.quiet }),
    shape("rect", { width, height, fill: colours.pale, stroke: colours.rule }),
  );
  for (const [block] of Map.groupBy(ownedBlocks(array), cellsOf).values()) {
    panel.append(
      shape("rect", { ...boxOf(block), fill: "none", stroke: colours.rule, "stroke-width": 0.6 }),
    );
  }
  for (const [cells, alike] of Map.groupBy(blocks, cellsOf)) {
    const box = boxOf(alike[0]);
    const holders = [...new Set(alike.map(({ rank }) => rank))];
    const fill = holders.length > 1 ? colours.rule : unorderedColour(holders[0], ranks);
    const named = {
      class: "block",
      "data-cells": cells,
      "data-rank": holders.join(" "),
      "data-rank-choice": holders[0],
    };
    const group = shape(
      "g",
      named,
      shape("rect", { ...box, fill, stroke: colours.quiet, "stroke-width": 0.5 }),
    );
    const label = holders.join(", ");
    if (box.width >= widthOf(label) + 3 && box.height >= 11) {
      group.append(
        words(label, box.x + box.width / 2, box.y + box.height / 2, { "text-anchor": "middle" }),
      );
    }
    panel.append(group);
  }
  const quiet = { fill: colours.quiet };
  for (const value of roundValues(...array.bounds[columns], width / 44)) {
    panel.append(
      words(value, offsetOf(columns, value + 0.5), height + 11, {
        ...quiet,
        "text-anchor": "middle",
      }),
    );
  }
  panel.append(
    words(array.subscripts[columns], width / 2, height + 27, { "text-anchor": "middle" }),
  );
  if (rows !== undefined) {
    for (const value of roundValues(...array.bounds[rows], height / 28)) {
      panel.append(
        words(value, -5, offsetOf(rows, value + 0.5), { ...quiet, "text-anchor": "end" }),
      );
    }
    const transform = `translate(${8 - TABLE_ROOM.left} ${height / 2}) rotate(-90)`;
    panel.append(words(array.subscripts[rows], 0, 0, { transform, "text-anchor": "middle" }));
  }
  return { panel, height, width: Math.max(width, widthOf(fact), widthOf(title, "bold 12px")) };
}

/**
 * The panels from left to right, in as many lines as `room` calls for.
 * @param {Panel[]} panels
 * @param {number} ranks
 * @param {number} room
 */
export function drawArrays(panels, ranks, room) {
  const { left, top, bottom, right } = TABLE_ROOM;
  const body = shape("g", {});
  const size = { width: 0, height: 0 };
  let [x, y] = [0, 0];
  for (const wanted of panels) {
    const { panel, width, height } = drawPanel(
      wanted,
      Math.min(LONGEST_TABLE, room - left - right - 16),
      ranks,
    );
    if (x > 0 && x + left + width + right > room - 16) [x, y] = [0, size.height];
    panel.setAttribute("transform", `translate(${x + left} ${y + top})`);
    body.append(panel);
    x += left + width + right;
    size.width = Math.max(size.width, x);
    size.height = Math.max(size.height, y + top + height + bottom);
  }
  return { body, size };
}
