// R_TILE: its cycles, and the level of each tile when it runs as early as it can.

/** @import {Graph} from "./facts.js" */

/**
 * For each node, those that an edge leads to.
 * @param {number} count
 * @param {Iterable<number[]>} edges
 */
export function successorsOf(count, edges) {
  const successors = Array.from({ length: count }, () => /** @type {number[]} */ ([]));
  for (const [from, to] of edges) successors[from].push(to);
  return successors;
}

/**
 * The nodes in the order in which a depth-first search finishes them.
 * @param {number[][]} successors
 */
function finishingOrder(successors) {
  const order = [];
  const visits = successors.map(() => -1);
  for (const root of successors.keys()) {
    const path = visits[root] < 0 ? [root] : [];
    while (path.length > 0) {
      const node = path[path.length - 1];
      const next = successors[node][++visits[node]];
      if (next === undefined) order.push(...path.splice(-1));
      else if (visits[next] < 0) path.push(next);
    }
  }
  return order;
}

/**
 * Each of `starts` in turn claims all that it reaches and that is not claimed yet.
 * @param {number[][]} successors
 * @param {number[]} starts
 * @returns {number[]} For each node, the start that has claimed it.
 */
export function claimed(successors, starts) {
  const claims = successors.map(() => -1);
  for (const start of starts) {
    const waiting = [start];
    for (let node = waiting.pop(); node !== undefined; node = waiting.pop()) {
      if (claims[node] >= 0) continue;
      claims[node] = start;
      waiting.push(...successors[node]);
    }
  }
  return claims;
}

/**
 * For each node, the first node of its strongly connected component, by Kosaraju's method.
 * @param {number} count
 * @param {[number, number][]} edges
 */
function componentsOf(count, edges) {
  const order = finishingOrder(successorsOf(count, edges)).reverse();
  const reversed = edges.map(([from, to]) => [to, from]);
  const roots = claimed(successorsOf(count, reversed), order);
  return roots.map((root) => roots.indexOf(root));
}

/**
 * Whether the edge is `b -> a` for some `a -> b` in R_CYCLE.
 * @param {number[]} components
 * @param {[number, number]} edge
 */
export function closesCycle(components, [from, to]) {
  return to < from && components[from] === components[to];
}

/**
 * @param {string[]} names
 * @param {[number, number][]} edges
 * @param {boolean} runsById
 * @returns {Graph}
 */
export function graphOf(names, edges, runsById) {
  const components = componentsOf(names.length, edges);
  const forward = edges.filter((edge) => !closesCycle(components, edge));
  const successors = successorsOf(names.length, forward);
  const levels = names.map(() => 0);
  for (const tile of finishingOrder(successors).reverse()) {
    for (const next of successors[tile]) levels[next] = Math.max(levels[next], levels[tile] + 1);
  }
  return { names, edges, components, levels, hasCycle: forward.length < edges.length, runsById };
}

/**
 * The tiles that one waits for, and those that wait for it. Undefined if the graph lacks it.
 * @param {Graph} graph
 * @param {string} name
 */
export function tilesAround({ names, edges }, name) {
  const tile = names.indexOf(name);
  if (tile < 0) return undefined;
  return {
    before: edges.filter(([, to]) => to === tile).map(([from]) => names[from]),
    after: edges.filter(([from]) => from === tile).map(([, to]) => names[to]),
  };
}
