// The user's loops in tiles that the reader chooses, as `tilewright tiles` cuts and repairs them.
//
// The instances and dependences are listed once, at small sizes. Each choice of sides, shape and
// repair then only deals them to other tiles.

import { claimed, graphOf, successorsOf } from "./graph.js";
import { TooIntricate, compareTuples, exactly, pointsOf } from "./sets.js";

/** @import {Bounds, Instance, NestView, OriginalFacts, Range, Sizes, Subject} from "./facts.js" */
/**
 * @typedef {object} Listing
 * @property {(Instance & {place: number[]})[]} instances A place is an id in tiles of side 1.
 * @property {{ends: [number, number], kind: string}[]} edges
 * @property {Sizes} sizes
 * @property {number | undefined} length How many values of each loop are listed, unless all are.
 *
 * @typedef {object} Cut
 * @property {number[]} sides
 * @property {"rectangle" | "from-bound" | "parallelogram"} shape
 * @property {"none" | "correct" | "merge"} repair
 */

const MOST_INSTANCES = 6000;
const MOST_EDGES = 150_000;
/** Loops that give too many instances are cut short, to the first of these lengths that will do. */
const LENGTHS = [undefined, 64, 32, 16, 12, 8, 6, 4, 3, 2];

/** @param {Instance} instance */
function keyOf({ statement, at }) {
  return `${statement} ${at}`;
}

/**
 * @param {OriginalFacts} loops
 * @param {Sizes} sizes
 * @param {number | undefined} length
 * @returns {Listing | undefined} Undefined if there is too much.
 */
function listUpTo(loops, sizes, length) {
  const fixed = exactly(sizes.map(([, value]) => value));
  const bounds = loops.statements.map(({ iterators, group }) => {
    const ranges = loops.nests.find((nest) => nest.group === group)?.ranges;
    return iterators.map((name) => {
      const first = ranges?.[name]?.[0] ?? 0;
      return length ? /** @type {Range} */ ([first, first + length - 1]) : undefined;
    });
  });
  /** @type {Listing} */
  const listing = { instances: [], edges: [], sizes, length };
  const { instances, edges } = listing;
  for (const [statement, places] of loops.places.entries()) {
    const own = [...fixed, ...bounds[statement]];
    for (const point of pointsOf(places, own, MOST_INSTANCES + 1)) {
      const at = point.slice(fixed.length, own.length);
      instances.push({ statement, at, place: point.slice(own.length) });
    }
    if (instances.length > MOST_INSTANCES) return undefined;
  }
  const numbers = new Map(instances.map((instance, number) => [keyOf(instance), number]));
  for (const { source, sink, kind, pairs } of loops.links) {
    const own = [...fixed, ...bounds[source]];
    for (const pair of pointsOf(pairs, [...own, ...bounds[sink]], MOST_EDGES + 1)) {
      const from = numbers.get(
        keyOf({ statement: source, at: pair.slice(fixed.length, own.length) }),
      );
      const to = numbers.get(keyOf({ statement: sink, at: pair.slice(own.length) }));
      if (from !== undefined && to !== undefined) edges.push({ ends: [from, to], kind });
    }
    if (edges.length > MOST_EDGES) return undefined;
  }
  return listing;
}

/**
 * @param {OriginalFacts} loops
 * @param {Sizes} sizes
 */
export function listOriginal(loops, sizes) {
  for (const length of LENGTHS) {
    try {
      const listing = listUpTo(loops, sizes, length);
      if (listing) return listing;
    } catch (error) {
      if (!(error instanceof TooIntricate)) throw error;
    }
  }
  throw new TooIntricate();
}

/**
 * The id of each instance's tile, before any repair.
 * @param {OriginalFacts} loops
 * @param {Listing} listing
 * @param {Cut} cut
 */
function cutIds({ isLoop, depths }, { instances }, { sides, shape }) {
  const loopsAt = [...isLoop.keys()].filter((k) => isLoop[k]);
  const ids = instances.map(({ place }) => [...place]);
  for (const [depth, k] of loopsAt.entries()) {
    const inLoop = [...instances.entries()].filter(
      ([, { statement }]) => depth < depths[statement],
    );
    // The start of a place tells the loop, and the iteration of the loops around it.
    /** @type {Map<string, number>} */
    const firsts = new Map();
    for (const [, { place }] of inLoop) {
      const run = place.slice(0, k).join();
      firsts.set(run, Math.min(place[k], firsts.get(run) ?? Infinity));
    }
    for (const [number, { place }] of inLoop) {
      let counter = place[k];
      if (shape === "from-bound") counter -= firsts.get(place.slice(0, k).join()) ?? 0;
      if (shape === "parallelogram" && depth > 0) {
        const row = place[loopsAt[0]];
        counter += sides[depth] - 1 - (row - sides[0] * Math.floor(row / sides[0]));
      }
      ids[number][k] = Math.floor(counter / sides[depth]);
    }
  }
  return ids;
}

/**
 * The graph of the tiles with these ids, and the position of each instance's tile in it.
 * @param {number[][]} ids
 * @param {Listing} listing
 * @param {boolean} runsById
 */
function tiled(ids, { edges }, runsById) {
  const distinct = [...new Map(ids.map((id) => [id.join(), id])).values()].sort(compareTuples);
  const positions = new Map(distinct.map((id, position) => [id.join(), position]));
  const tileOf = ids.map((id) => positions.get(id.join()) ?? 0);
  /** @type {Map<number, [number, number]>} */
  const between = new Map();
  for (const { ends } of edges) {
    const [from, to] = [tileOf[ends[0]], tileOf[ends[1]]];
    if (from !== to) between.set(from * distinct.length + to, [from, to]);
  }
  const graph = graphOf([...positions.keys()], [...between.values()].sort(compareTuples), runsById);
  return { distinct, positions, tileOf, graph };
}

/**
 * Correction moves each instance to the last tile from which a path of dependences reaches it.
 * Merging makes one tile of each cycle.
 * @param {number[][]} ids
 * @param {Listing} listing
 * @param {Cut["repair"]} repair
 */
function repaired(ids, listing, repair) {
  const asCut = tiled(ids, listing, true);
  if (repair === "merge") {
    const merged = asCut.tileOf.map((tile) => asCut.distinct[asCut.graph.components[tile]]);
    return tiled(merged, listing, false);
  }
  if (repair === "none") return asCut;
  const pairs = listing.edges.map((edge) => edge.ends);
  const latestFirst = [...ids.keys()].sort((one, other) => asCut.tileOf[other] - asCut.tileOf[one]);
  const corrected = claimed(successorsOf(ids.length, pairs), latestFirst).map(
    (start) => ids[start],
  );
  return tiled(corrected, listing, true);
}

/**
 * The nest with the ranges of the listed instances, sliced where most of them are.
 * @param {NestView} nest
 * @param {OriginalFacts} loops
 * @param {Listing} listing
 * @returns {NestView}
 */
function listedNest(nest, { statements }, { instances }) {
  /** @type {Map<string, Map<number, number>>} */
  const counts = new Map();
  for (const { statement, at } of instances) {
    if (statements[statement].group !== nest.group) continue;
    for (const [k, name] of statements[statement].iterators.entries()) {
      const ofName = counts.get(name) ?? new Map();
      counts.set(name, ofName.set(at[k], (ofName.get(at[k]) ?? 0) + 1));
    }
  }
  /** @type {NestView} */
  const listed = { ...nest, ranges: {}, window: {}, slice: {} };
  for (const [name, ofName] of counts) {
    listed.ranges[name] = [Math.min(...ofName.keys()), Math.max(...ofName.keys())];
    listed.slice[name] = [...ofName].sort(
      (one, other) => other[1] - one[1] || one[0] - other[0],
    )[0][0];
  }
  return listed;
}

/**
 * @param {number[]} at
 * @param {Bounds | undefined} bounds
 */
function isWithin(at, bounds) {
  return bounds?.every((range, k) => !range || (range[0] <= at[k] && at[k] <= range[1])) ?? false;
}

/**
 * @param {OriginalFacts} loops
 * @param {Listing} listing
 * @param {Cut} cut
 * @returns {Subject}
 */
export function originalSubject(loops, listing, cut) {
  const { instances, edges } = listing;
  const ids = cutIds(loops, listing, cut);
  const { positions, tileOf, graph } = repaired(ids, listing, cut.repair);
  const numbers = new Map(instances.map((instance, number) => [keyOf(instance), number]));
  const tiles = graph.names.map((name, tile) => ({
    name,
    step: graph.hasCycle ? undefined : [graph.levels[tile]],
  }));
  const edgesAt = (/** @type {number} */ end) =>
    successorsOf(
      instances.length,
      edges.map((edge, number) => [edge.ends[end], number]),
    );
  const touching = { before: edgesAt(1), after: edgesAt(0) };
  const moved = ids.filter((id, number) => id.join() !== graph.names[tileOf[number]]).length;
  return {
    statements: loops.statements,
    nests: loops.nests.map((nest) => listedNest(nest, loops, listing)),
    sizes: listing.sizes,
    notes: [
      `${cut.shape} tiles of ${cut.sides.join(" × ")} on the original loops, not as compiled`,
      listing.length ? `only the first ${listing.length} values of each loop` : "",
      cut.repair === "none" ? "" : `${moved} of ${instances.length} instances moved`,
    ],
    stepNoun: "level",
    graph: { Ok: graph },
    lacksDependences: undefined,
    isIllegal: (from, to) =>
      graph.runsById && (positions.get(to) ?? 0) < (positions.get(from) ?? 0),

    movedFrom(instance) {
      const number = numbers.get(keyOf(instance));
      if (number === undefined) return undefined;
      const asCut = ids[number].join();
      return asCut === graph.names[tileOf[number]] ? undefined : asCut;
    },

    forEachRun(statement, bounds, visit) {
      for (const [number, instance] of instances.entries()) {
        if (instance.statement === statement && isWithin(instance.at, bounds)) {
          visit(instance.at, instance.at, tiles[tileOf[number]]);
        }
      }
    },

    neighbours(instance, side, _most, within = () => []) {
      const all = (touching[side][numbers.get(keyOf(instance)) ?? -1] ?? []).map((edge) => ({
        instance: instances[edges[edge].ends[side === "before" ? 0 : 1]],
        kind: edges[edge].kind,
      }));
      return all.filter(({ instance: other }) => isWithin(other.at, within(other.statement)));
    },
  };
}
