// The plan that was compiled, as a subject of the explorer. Its instances are never listed: each
// question about them is put to the plan's own sets.

import { graphOf } from "./graph.js";
import { exactly, forEachBox, pointsOf, pointsOfBox } from "./sets.js";

/** @import {Bounds, CompiledFacts, Neighbour, Subject, Tile, Timing} from "./facts.js" */

/**
 * The tile of this id. Its step leaves out the coordinates that threads or ranks share.
 * @param {number[]} id
 * @param {Timing} timing
 * @param {number | null} rankAt
 * @returns {Tile}
 */
function plannedTile(id, { isParallel, delays, delayed }, rankAt) {
  const step = id.map((value, k) => (isParallel[k] ? 0 : value));
  const rank = rankAt === null ? undefined : id[rankAt];
  if (rank !== undefined && delays.length > 0) step[delayed] += delays[rank];
  return { name: id.join(), step, rank };
}

/**
 * @param {CompiledFacts} plan
 * @returns {Subject}
 */
export function compiledSubject(plan) {
  const { statements, graph, links } = plan;
  /** @type {(statement: number, bounds: Bounds) => Bounds} */
  const padded = (statement, bounds) => statements[statement].iterators.map((_, k) => bounds[k]);
  const names = graph.Ok?.ids.map((id) => id.join()) ?? [];
  return {
    statements,
    nests: plan.nests,
    sizes: plan.sizes,
    notes: [plan.description, ...plan.remarks],
    stepNoun: "step",
    graph: graph.Ok ? { Ok: graphOf(names, graph.Ok.edges, false) } : graph,
    lacksDependences: links.Err,
    movedFrom: () => undefined,
    isIllegal: () => false,

    forEachRun(statement, bounds, visit) {
      const depth = statements[statement].iterators.length;
      for (const part of plan.parts.filter((part) => part.statement === statement)) {
        forEachBox(part.tiles, bounds, (low, high) => {
          for (const id of pointsOfBox(low.slice(depth), high.slice(depth))) {
            const tile = plannedTile(id, part.timing, plan.rankAt);
            visit(low.slice(0, depth), high.slice(0, depth), tile);
          }
        });
      }
    },

    neighbours({ statement, at }, side, most, within = () => []) {
      /** @type {Neighbour[]} */
      const found = [];
      const isSink = side === "before";
      for (const { source, sink, kind, pairs } of links.Ok ?? []) {
        const [own, other] = isSink ? [sink, source] : [source, sink];
        const wanted = own === statement ? within(other) : undefined;
        if (!wanted) continue;
        const ends = [exactly(at), padded(other, wanted)];
        for (const pair of pointsOf(pairs, (isSink ? ends.reverse() : ends).flat(), most)) {
          const end = isSink ? pair.slice(0, pair.length - at.length) : pair.slice(at.length);
          found.push({ instance: { statement: other, at: end }, kind });
        }
      }
      return found;
    },
  };
}
