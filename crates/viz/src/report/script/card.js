// What is pinned, and the card that says what it depends on.
//
// The address names a pin as `S0[1, 3]`, `tile 0,1` or `rank 2`.

import { facts } from "./facts.js";
import { tilesAround } from "./graph.js";
import { counted, element, linkTo } from "./page.js";
import { instanceName } from "./plane.js";
import { exactly } from "./sets.js";

/** @import {Instance, RankFacts, Subject, Tile} from "./facts.js" */
/** @import {Plane} from "./plane.js" */
/**
 * @typedef {{instance?: Instance, tile?: string, rank?: number}} Pin
 * @typedef {{subject: Subject, plane: Plane, region: number, ranks: RankFacts | undefined}} Context
 */

/** The most neighbours that a list names. */
const MOST_LISTED = 24;
/** How many values to each side of an instance are seen after zooming in on it. */
const ZOOM_REACH = 8;

/**
 * @param {Subject} subject
 * @param {Instance} instance
 */
function tilesOf(subject, { statement, at }) {
  /** @type {Map<string, Tile>} */
  const tiles = new Map();
  subject.forEachRun(statement, exactly(at), (_low, _high, tile) => tiles.set(tile.name, tile));
  return [...tiles.values()];
}

/**
 * @param {string | undefined} text
 * @param {Context} context
 * @returns {Pin} It is empty if the subject has no such thing.
 */
export function readPin(text, { subject, plane, ranks }) {
  const [, kind, name] = /^(tile|rank) ?(.*)$/.exec(text ?? "") ?? [];
  const isInView = plane.spots.some((spot) => spot.tiles.some((tile) => tile.name === name));
  if (kind === "tile" && (isInView || subject.graph.Ok?.names.includes(name)))
    return { tile: name };
  if (kind === "rank" && /^\d+$/.test(name) && Number(name) < (ranks?.count ?? 0))
    return { rank: Number(name) };

  const [, statementName, list] = /^(.*)\[([-\d, ]*)\]$/.exec(text ?? "") ?? [];
  const statement = subject.statements.findIndex((known) => known.name === statementName);
  const at = list ? list.split(",").map(Number) : [];
  const isWellFormed =
    at.length === subject.statements[statement]?.iterators.length && at.every(Number.isSafeInteger);
  return isWellFormed && tilesOf(subject, { statement, at }).length > 0
    ? { instance: { statement, at } }
    : {};
}

/**
 * The ranks that send to one, and those that it sends to, with the number of elements.
 * @param {RankFacts | undefined} ranks
 * @param {number} rank
 */
export function ranksAround(ranks, rank) {
  const sent = ranks?.sent.Ok ?? [];
  const peers = (/** @type {number[]} */ counts) =>
    [...counts.entries()].filter(([, count]) => count > 0);
  return { before: peers(sent.map((row) => row[rank])), after: peers(sent[rank] ?? []) };
}

/**
 * @param {string} text
 * @param {string} pin
 */
function pinLink(text, pin = text) {
  return linkTo(text, { pin }, { keeps: true });
}

/** @param {[string, (Node | string)[]][]} entries Those without a value are left out. */
function properties(entries) {
  const list = element("dl", {});
  for (const [term, values] of entries.filter(([, values]) => values.length > 0)) {
    list.append(
      element("dt", {}, term),
      element("dd", {}, ...values.flatMap((value) => [" ", value]).slice(1)),
    );
  }
  return list;
}

/**
 * @param {"before" | "after"} side
 * @param {HTMLElement[]} items
 * @param {string[]} verbs
 */
function neighbourList(side, items, verbs = ["Waits for", "Holds up"]) {
  const verb = verbs[side === "before" ? 0 : 1];
  const list = element("ul", { class: side }, ...items.slice(0, MOST_LISTED));
  if (items.length > MOST_LISTED) list.append(element("li", {}, "and more"));
  return [element("h4", {}, items.length > 0 ? verb : `${verb} nothing`), list];
}

/**
 * @param {Instance} instance
 * @param {"before" | "after"} side
 * @param {Subject} subject
 */
function dependenceItems(instance, side, subject) {
  const own = tilesOf(subject, instance)[0].name;
  const byName = Map.groupBy(subject.neighbours(instance, side, MOST_LISTED + 1), (neighbour) =>
    instanceName(subject, neighbour.instance),
  );
  return [...byName].slice(0, MOST_LISTED + 1).map(([name, neighbours]) => {
    const other = tilesOf(subject, neighbours[0].instance)[0]?.name ?? own;
    const isIllegal =
      side === "before" ? subject.isIllegal(other, own) : subject.isIllegal(own, other);
    const kinds = [...new Set(neighbours.map(({ kind }) => kind))].join(", ");
    const remark = element(
      "span",
      { class: isIllegal ? "illegal" : "advice" },
      isIllegal ? `${kinds}, illegal` : kinds,
    );
    return element("li", {}, pinLink(name), " ", remark);
  });
}

/**
 * @param {Instance} instance
 * @param {Context} context
 */
function instanceCard(instance, { subject, plane, region }) {
  const name = instanceName(subject, instance);
  const statement = subject.statements[instance.statement];
  const tiles = tilesOf(subject, instance);
  const ranks = new Set(tiles.flatMap((tile) => tile.rank ?? []));
  const steps = new Set(tiles.flatMap((tile) => plane.steps.get(tile.name) ?? []));
  const actions = element("p", { class: "actions" });
  const listed = facts.statements.find(
    (known) => known.region === region && known.name === statement.name,
  );
  if (listed)
    actions.append(
      linkTo("Source and code", {
        view: "code",
        line: listed.rows[0],
        region,
        statement: listed.name,
      }),
    );
  if (!plane.hasPoints) {
    /** @type {Record<string, string>} */
    const closer = { pin: name };
    for (const [k, iterator] of statement.iterators.entries()) {
      closer[`window.${iterator}`] =
        `${instance.at[k] - ZOOM_REACH}..${instance.at[k] + ZOOM_REACH}`;
      closer[`slice.${iterator}`] = String(instance.at[k]);
    }
    actions.append(linkTo("Zoom in here", closer, { keeps: true }));
  }
  const dependences = subject.lacksDependences
    ? [element("p", { class: "advice" }, subject.lacksDependences)]
    : /** @type {const} */ (["before", "after"]).flatMap((side) =>
        neighbourList(side, dependenceItems(instance, side, subject)),
      );
  return [
    element("h3", {}, name),
    properties([
      ["tile", tiles.map((tile) => pinLink(tile.name || "the only one", `tile ${tile.name}`))],
      ["moved from", [subject.movedFrom(instance) ?? []].flat()],
      [subject.stepNoun, [...steps].map(String)],
      ["rank", [...ranks].map((rank) => pinLink(String(rank), `rank ${rank}`))],
    ]),
    actions,
    ...dependences,
  ];
}

/**
 * @param {string} name
 * @param {Context} context
 */
function tileCard(name, { subject, plane }) {
  const spots = plane.spots.filter((spot) => spot.tiles.some((tile) => tile.name === name));
  const rank = spots[0]?.tiles.find((tile) => tile.name === name)?.rank;
  const statements = new Set(
    spots.map(({ instance }) => subject.statements[instance.statement].name),
  );
  const around = subject.graph.Ok && tilesAround(subject.graph.Ok, name);
  const lists = /** @type {const} */ (["before", "after"]).flatMap((side) => {
    const items = (around?.[side] ?? []).map((other) => {
      const isIllegal =
        side === "before" ? subject.isIllegal(other, name) : subject.isIllegal(name, other);
      const remark = isIllegal ? [element("span", { class: "illegal" }, " illegal")] : [];
      return element("li", {}, pinLink(`tile ${other}`), ...remark);
    });
    return neighbourList(side, items);
  });
  const lack =
    subject.graph.Err ?? "The tile graph covers only the first window, and lacks this tile.";
  return [
    element("h3", {}, `tile ${name}`),
    properties([
      [subject.stepNoun, [plane.steps.get(name) ?? []].flat().map(String)],
      ["rank", rank === undefined ? [] : [pinLink(String(rank), `rank ${rank}`)]],
      ["in view", statements.size > 0 ? [...statements] : ["none of it"]],
    ]),
    ...(around ? lists : [element("p", { class: "advice" }, lack)]),
  ];
}

/**
 * @param {number} rank
 * @param {Context} context
 */
function rankCard(rank, { region, ranks }) {
  const around = ranksAround(ranks, rank);
  const lists = /** @type {const} */ (["before", "after"]).flatMap((side) => {
    const items = around[side].map(([peer, count]) =>
      element("li", {}, pinLink(`rank ${peer}`), ` ${counted(count, "element")}`),
    );
    return neighbourList(side, items, ["Receives", "Sends"]);
  });
  return [
    element("h3", {}, `rank ${rank}`),
    element("p", { class: "actions" }, linkTo("Follow its data", { view: "ranks", region, rank })),
    ...(ranks?.sent.Err ? [element("p", { class: "advice" }, ranks.sent.Err)] : lists),
  ];
}

/**
 * @param {Pin} pin
 * @param {Context} context
 * @returns {HTMLElement[]}
 */
export function cardOf({ instance, tile, rank }, context) {
  if (instance) return instanceCard(instance, context);
  if (tile !== undefined) return tileCard(tile, context);
  if (rank !== undefined) return rankCard(rank, context);
  const advice =
    "Point at the picture to see an instance, and click to pin it. Its tile and its rank can then be " +
    "pinned too. With the keyboard: Tab to the picture, move with the arrows, pin with Enter, and let go with Escape.";
  return [element("p", { class: "advice" }, advice)];
}
