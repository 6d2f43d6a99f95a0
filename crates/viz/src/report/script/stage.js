// Where the spots of a plane lie on the page, and the axes around them. Lengths are in pixels.

import { colours } from "./facts.js";
import { roundValues, shape, widthOf, words } from "./figure.js";

/** @import {Point} from "./figure.js" */
/** @import {Plane, Spot} from "./plane.js" */

const LONGEST_PITCH = 56;
const PREFERRED_HEIGHT = 470;
/** The room around a floor for its axes. */
const AXIS_ROOM = { left: 62, bottom: 40, top: 22 };

/** Floors stand side by side, and rows go upwards. */
export class Stage {
  /**
   * @param {Plane} plane
   * @param {number} room
   */
  constructor(plane, room) {
    const [floors, rows, columns] = plane.axes;
    this.plane = plane;
    this.rows = rows.cells * plane.lanes;
    this.perLine = Math.max(1, Math.min(floors.cells, 3, Math.floor(room / 300)));
    const width = Math.min(room, 1000) / this.perLine - AXIS_ROOM.left - 16;
    const height = floors.cells > 1 ? 0.55 * PREFERRED_HEIGHT : PREFERRED_HEIGHT;
    const across = Math.min(LONGEST_PITCH, width / columns.cells);
    const up = Math.min(LONGEST_PITCH, Math.max(height / this.rows, plane.hasPoints ? 9 : 0));
    // Cells are not stretched much, so that slopes look as they are.
    this.pitch = { x: Math.min(across, 2 * up), y: Math.min(up, 2 * across) };
    this.floorSize = {
      x: AXIS_ROOM.left + columns.cells * this.pitch.x + 16,
      y: AXIS_ROOM.top + this.rows * this.pitch.y + AXIS_ROOM.bottom,
    };
    this.width = this.perLine * this.floorSize.x;
    this.height = Math.ceil(floors.cells / this.perLine) * this.floorSize.y;
    this.radius = Math.min(4, Math.max(1.2, 0.17 * Math.min(this.pitch.x, this.pitch.y)));
    this.spotAt = new Map(
      plane.spots.map((spot) => [`${spot.floor} ${spot.row} ${spot.column}`, spot]),
    );
  }

  /**
   * The middle of a cell, whose row and column may be fractions.
   * @param {{floor: number, row: number, column: number}} cell
   * @returns {Point}
   */
  centre({ floor, row, column }) {
    const left = (floor % this.perLine) * this.floorSize.x + AXIS_ROOM.left;
    const top = Math.floor(floor / this.perLine) * this.floorSize.y + AXIS_ROOM.top;
    return {
      x: left + (column + 0.5) * this.pitch.x,
      y: top + (this.rows - row - 0.5) * this.pitch.y,
    };
  }

  /** @param {Point} point */
  spotUnder({ x, y }) {
    const place = Math.min(Math.floor(x / this.floorSize.x), this.perLine - 1);
    const floor = Math.floor(y / this.floorSize.y) * this.perLine + place;
    const origin = this.centre({ floor, row: 0, column: 0 });
    const row = Math.round((origin.y - y) / this.pitch.y);
    return this.spotAt.get(`${floor} ${row} ${Math.round((x - origin.x) / this.pitch.x)}`);
  }

  /**
   * @param {Spot} spot
   * @param {number} up
   * @param {number} right
   */
  beside({ floor, row, column }, up, right) {
    return this.spotAt.get(`${floor} ${row + up} ${column + right}`);
  }

  /** @param {number} floor */
  axesOf(floor) {
    const [floors, rows, columns] = this.plane.axes;
    const { lanes } = this.plane;
    const corner = this.centre({ floor, row: -0.5, column: -0.5 });
    const far = this.centre({ floor, row: this.rows - 0.5, column: columns.cells - 0.5 });
    const axes = shape("g", { class: "axes", fill: colours.quiet });
    let lines = `M${corner.x - 3} ${far.y}V${corner.y + 3}H${far.x}`;
    for (const axis of [rows, columns].filter(({ name }) => name !== undefined)) {
      const { values, distance, start } = axis;
      const last = values[values.length - 1];
      const most =
        axis === rows ? (corner.y - far.y) / 26 : (far.x - corner.x) / (widthOf(`${last}`) + 18);
      for (const value of roundValues(values[0], last, most)) {
        const cell = start + (value - values[0]) / distance;
        const { x, y } = this.centre({ floor, row: cell * lanes + (lanes - 1) / 2, column: cell });
        lines += axis === rows ? `M${corner.x - 3} ${y}h-4` : `M${x} ${corner.y + 3}v4`;
        if (axis === rows) axes.append(words(value, corner.x - 10, y, { "text-anchor": "end" }));
        else axes.append(words(value, x, corner.y + 15, { "text-anchor": "middle" }));
      }
    }
    const name = { fill: colours.ink, "font-size": 13 };
    axes.append(
      shape("path", { d: lines, fill: "none", stroke: colours.quiet, "stroke-width": 0.9 }),
      words(rows.name ?? "", corner.x - 10, far.y - 12, { ...name, "text-anchor": "end" }),
      words(columns.name ?? "", (corner.x + far.x) / 2, corner.y + 31, {
        ...name,
        "text-anchor": "middle",
      }),
    );
    if (floors.name !== undefined) {
      const value = floors.values[floor - floors.start];
      const title = value === undefined ? `outside ${floors.name}` : `${floors.name} = ${value}`;
      axes.append(
        words(title, (corner.x + far.x) / 2, far.y - 11, { ...name, "text-anchor": "middle" }),
      );
    }
    return axes;
  }
}
