// What the address asks of the explorer, with the controls that change it.

import { chosen, chosenAmong, chosenNumber } from "./address.js";
import { compiledSubject } from "./compiled.js";
import { listOriginal, originalSubject } from "./original.js";
import { lastResult } from "./page.js";

/** @import {Changes} from "./address.js" */
/** @import {NestView, OriginalFacts, Range, RegionFacts, Sizes, Subject} from "./facts.js" */
/** @import {Cut, Listing} from "./original.js" */
/** @import {Control} from "./page.js" */
/** @import {Framing} from "./plane.js" */

const AXIS_LABELS = { across: "Across", up: "Up", floors: "Side by side" };
const GREATEST_SIDE = 64;
const GREATEST_SIZE = 1_000_000;
/** @type {(key: unknown, make: () => Listing) => Listing} */
const lastListing = lastResult();
/** @type {(key: unknown, make: () => Subject) => Subject} */
const lastSubject = lastResult();

/** Reads keys of the address, and keeps a control for each. */
export class Choices {
  /** @type {Control[]} */
  controls = [];

  /**
   * One of the options, of which the first is the default. A single option needs no control.
   * @template {string} T
   * @param {string} name
   * @param {string} label
   * @param {[T, string][]} options
   * @param {T} [fallback]
   */
  among(name, label, options, fallback) {
    const value = chosenAmong(
      name,
      options.map(([option]) => option),
      fallback,
    );
    if (options.length > 1) this.controls.push({ name, label, value, options });
    return value;
  }

  /**
   * @param {string} name
   * @param {string} label
   * @param {Range} range
   * @param {number} fallback
   */
  number(name, label, range, fallback) {
    const value = chosenNumber(name, range, fallback);
    this.controls.push({ name, label, value, range });
    return value;
  }

  /**
   * The changes for a new value of a control. An iterator that is on another axis changes places.
   * @param {string} name
   * @param {string} value
   * @returns {Changes}
   */
  changesFor(name, value) {
    const axes = this.controls.filter((control) => Object.hasOwn(AXIS_LABELS, control.name));
    const old = axes.find((axis) => axis.name === name)?.value;
    if (old === undefined) return { [name]: value };
    const others = axes.map((axis) => [axis.name, axis.value === value ? old : axis.value]);
    return { ...Object.fromEntries(others), [name]: value };
  }

  /**
   * @param {string} iterator
   * @param {NestView} nest
   */
  slice(iterator, { ranges, slice }) {
    const name = `slice.${iterator}`;
    const value = chosenNumber(name, ranges[iterator], slice[iterator]);
    this.controls.push({
      name,
      label: `Slice at ${iterator} = ${value}`,
      value,
      range: ranges[iterator],
      isSlider: true,
    });
    return value;
  }

  /**
   * @param {string} iterator
   * @param {NestView} nest
   * @returns {Range}
   */
  window(iterator, { ranges, window }) {
    const name = `window.${iterator}`;
    const [least, most] = ranges[iterator];
    const typed = /^\s*(-?\d+)\s*\.\.\s*(-?\d+)\s*$/.exec(chosen(name) ?? "");
    const wanted = typed
      ? [Number(typed[1]), Number(typed[2])]
      : (window[iterator] ?? [least, most]);
    const [first, last] = wanted
      .map((end) => Math.min(Math.max(end, least), most))
      .sort((one, other) => one - other);
    this.controls.push({
      name,
      label: `${iterator}, of ${least}..${most}`,
      value: `${first}..${last}`,
    });
    return [first, last];
  }
}

/**
 * @param {OriginalFacts} loops
 * @param {number} region
 * @param {Choices} choices
 */
function chooseCut(loops, region, choices) {
  const sides = loops.sides.map((side, depth) => {
    const names = new Set(loops.statements.flatMap(({ iterators }) => iterators[depth] ?? []));
    return choices.number(
      `side.${depth}`,
      `Tile size, ${[...names].slice(0, 2).join("/")}`,
      [1, GREATEST_SIDE],
      side,
    );
  });
  /** @type {Cut} */
  const cut = {
    sides,
    shape: choices.among("shape", "Shape", [
      ["rectangle", "rectangle"],
      ["from-bound", "from the lower bound"],
      ["parallelogram", "parallelogram"],
    ]),
    repair: choices.among("repair", "Repair", [
      ["none", "none"],
      ["correct", "correct"],
      ["merge", "merge"],
    ]),
  };
  /** @type {Sizes} */
  const sizes = loops.sizes.map(([name, value]) => [
    name,
    choices.number(`size.${name}`, name, [-GREATEST_SIZE, GREATEST_SIZE], value),
  ]);
  const listing = lastListing([region, sizes], () => listOriginal(loops, sizes));
  const key = [region, sizes, cut];
  const subject = lastSubject(key, () => originalSubject(loops, listing, cut));
  const tileSize = sides.length > 0 ? ["--tile-size", sides.join()] : [];
  return {
    key,
    subject,
    isOriginal: true,
    options: ["--repair", cut.repair, "--shape", cut.shape, ...tileSize],
  };
}

/**
 * The subject, a key that tells it from others, and the options of `plot` that choose it.
 * @param {RegionFacts} facts
 * @param {number} region
 * @param {Choices} choices
 * @returns {{key: unknown, subject: Subject, isOriginal: boolean, options: string[]} | string} Or why there is none.
 */
export function chooseSubject({ compiled, original }, region, choices) {
  const wanted = choices.among("tiles", "Tiles", [
    ["compiled", "as compiled"],
    ["original", "your own, on the original loops"],
  ]);
  if (wanted === "original")
    return original.Ok ? chooseCut(original.Ok, region, choices) : original.Err;
  const plan = compiled.Ok;
  if (!plan) return compiled.Err;
  return {
    key: region,
    subject: lastSubject(region, () => compiledSubject(plan)),
    isOriginal: false,
    options: [],
  };
}

/**
 * The iterators of the floors, the rows and the columns. No iterator gets two of them.
 * @param {string[]} iterators
 * @param {NestView} nest
 * @param {Choices} choices
 */
function chooseAxes(iterators, nest, choices) {
  /** @type {(string | undefined)[]} */
  const axes = [];
  const usual = [...nest.axes].reverse().filter((name) => iterators.includes(name));
  for (const [name, label] of Object.entries(AXIS_LABELS)) {
    const free = iterators.filter((iterator) => !axes.includes(iterator));
    const isOptional = name === "floors";
    // An iterator that is wanted side by side is taken for another axis only if there is no other.
    const unclaimed = [...usual, ...free.toReversed()].filter((axis) => free.includes(axis));
    const fallback = unclaimed.find((axis) => axis !== chosen("floors")) ?? unclaimed[0] ?? "-";
    const value = chosenAmong(name, free, isOptional ? "-" : fallback);
    /** @type {[string, string][]} */
    const options = iterators.map((iterator) => [iterator, iterator]);
    if (isOptional) options.unshift(["-", "nothing"]);
    if (free.length > 0 && options.length > 1)
      choices.controls.push({ name, label, value, options });
    axes.unshift(value === "-" ? undefined : value);
  }
  return axes;
}

/**
 * @param {Subject} subject
 * @param {Choices} choices
 * @returns {Framing | undefined} Undefined if the region has no statement.
 */
export function chooseFraming({ statements, nests }, choices) {
  const membersOf = (/** @type {NestView} */ nest) =>
    [...statements.keys()].filter((k) => statements[k].group === nest.group);
  const nameOf = (/** @type {number} */ member) => statements[member].name;
  const weightOf = (/** @type {NestView} */ nest) =>
    membersOf(nest).some((member) => nameOf(member) === chosen("statement"))
      ? Infinity
      : Object.values(nest.ranges).reduce(
          (product, [first, last]) => product * (last - first + 1),
          Object.keys(nest.ranges).length,
        );
  const weights = nests.map(weightOf);
  /** @type {[string, string][]} */
  const nestOptions = nests.map((nest, number) => {
    const names = membersOf(nest).map(nameOf);
    return [
      String(number + 1),
      names.length > 3 ? `${names[0]} to ${names.at(-1)}` : names.join(", "),
    ];
  });
  const nest =
    nests[
      Number(
        choices.among(
          "nest",
          "Nest",
          nestOptions,
          String(weights.indexOf(Math.max(...weights)) + 1),
        ),
      ) - 1
    ];
  if (!nest) return undefined;

  const all = membersOf(nest);
  /** @type {[string, string][]} */
  const singles = all.length > 1 ? all.map((member) => [nameOf(member), nameOf(member)]) : [];
  const wanted = choices.among("statement", "Statement", [["-", "all"], ...singles]);
  const members = all.filter((member) => wanted === "-" || nameOf(member) === wanted);
  const iterators = [...new Set(members.flatMap((member) => statements[member].iterators))].filter(
    (name) => Object.hasOwn(nest.ranges, name),
  );
  /** @type {Framing} */
  const framing = { members, axes: chooseAxes(iterators, nest, choices), window: {}, slice: {} };
  for (const name of iterators) {
    if (framing.axes.includes(name)) framing.window[name] = choices.window(name, nest);
    else framing.slice[name] = choices.slice(name, nest);
  }
  return framing;
}
