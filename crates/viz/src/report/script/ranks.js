// The view of the ranks. For one rank and one execution of a phase: what it owns, what it receives
// from whom and what it sends to whom, on the array and as counts, beside the sets' formulas.

import { choose, chosenNumber, chosenRegion, without } from "./address.js";
import { Choices } from "./choices.js";
import { drawArrays, ownedBlocks } from "./draw_arrays.js";
import { colours, facts } from "./facts.js";
import {
  atSizes,
  framed,
  saving,
  scaleKeys,
  sizesText,
  swatch,
  unorderedColour,
} from "./figure.js";
import { byId, counted, element, missing, showControls } from "./page.js";
import { TooIntricate, exactly, forEachBox, pointsOf, volumeOf } from "./sets.js";

/** @import {Block, Panel} from "./draw_arrays.js" */
/** @import {Exchange, RankFacts, Transfer} from "./facts.js" */
/** @typedef {{rank: number, phase: number | null, iteration: number[]}} Focus */

/** The most executions of a phase that the slider reaches. */
const MOST_EXECUTIONS = 2000;

/**
 * @param {RankFacts} ranks
 * @param {number} rank
 */
function gridPosition({ shape, strides }, rank) {
  return shape.map((length, axis) => Math.floor(rank / strides[axis]) % length);
}

/**
 * The elements that travel between the rank in focus and each peer.
 * @param {RankFacts} ranks
 * @param {Exchange} exchange
 * @param {"send" | "receive"} way
 * @param {Focus} focus
 */
function travelling(ranks, exchange, way, { rank, iteration }) {
  /** @type {Block[]} */
  const blocks = [];
  for (let peer = 0; peer < ranks.count; peer++) {
    if (exchange.skipsRankZero && (way === "send" ? peer : rank) === 0) continue;
    const fixed = [...gridPosition(ranks, rank), ...iteration, ...gridPosition(ranks, peer)];
    forEachBox(exchange[way].set, exactly(fixed), (low, high) => {
      blocks.push({ low: low.slice(fixed.length), high: high.slice(fixed.length), rank: peer });
    });
  }
  return blocks;
}

/** @param {Block[]} blocks */
function elementsIn(blocks) {
  return blocks.reduce((sum, { low, high }) => sum + volumeOf(low, high), 0);
}

/**
 * The counts for each peer, and below them the formula and the loops of the set.
 * @param {"send" | "receive"} way
 * @param {Block[]} blocks
 * @param {Transfer} transfer
 */
function transferColumn(way, blocks, { formula, loops }) {
  const rows = [...Map.groupBy(blocks, (block) => block.rank)].map(([peer, own]) => {
    const spans = own[0].low.map((_, k) => {
      const first = own.reduce((least, { low }) => Math.min(least, low[k]), Infinity);
      const last = own.reduce((most, { high }) => Math.max(most, high[k]), -Infinity);
      return first === last ? `${first}` : `${first}..${last}`;
    });
    const cells = [`rank ${peer}`, elementsIn(own).toLocaleString("en"), `[${spans.join(", ")}]`];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  });
  const [verb, nothing] =
    way === "send" ? ["Sends to", "Sends nothing."] : ["Receives from", "Receives nothing."];
  const headings = element(
    "tr",
    {},
    ...[verb, "Elements", "Within"].map((heading) => element("th", {}, heading)),
  );
  const counts =
    rows.length > 0
      ? element("table", {}, element("thead", {}, headings), element("tbody", {}, ...rows))
      : element("p", {}, nothing);
  const column = element("div", { class: way }, counts, element("pre", { class: "set" }, formula));
  if (loops)
    column.append(
      element("details", {}, element("summary", {}, "Its loops"), element("pre", {}, loops)),
    );
  return column;
}

/**
 * @param {RankFacts} ranks
 * @param {{title: string, notes: string[], panels: Panel[], options: string[]}} contents
 * @param {number} room
 */
function arraysFigure(ranks, { title, notes, panels, options }, room) {
  const { body, size } = drawArrays(panels, ranks.count, room);
  const keys = scaleKeys("rank", ranks.count, unorderedColour, (rank) => ({
    "data-rank-choice": rank,
  }));
  if (body.querySelector("[data-rank*=' ']")) keys.push(swatch(colours.rule, "several ranks"));
  const labels = {
    title,
    notes: [sizesText(ranks.sizes), counted(ranks.count, "rank"), ...notes],
    keys,
  };
  const svg = framed(labels, body, size, room);
  svg.onclick = ({ target }) => {
    const rank =
      target instanceof Element &&
      target.closest("[data-rank-choice]")?.getAttribute("data-rank-choice");
    if (rank) choose({ rank });
  };
  const region = String(facts.regions[chosenRegion() - 1].number);
  return [svg, saving(svg, ["owners", "--region", region, ...atSizes(ranks.sizes), ...options])];
}

/**
 * @param {RankFacts} ranks
 * @param {Exchange} exchange
 * @param {Focus} focus
 */
function exchangeSection(ranks, exchange, focus) {
  const { rank, phase, iteration } = focus;
  const received = travelling(ranks, exchange, "receive", focus);
  const sent = travelling(ranks, exchange, "send", focus);
  const section = element("section", { class: "exchange", "data-array": exchange.array });
  const title = `Rank ${rank}'s share of ${exchange.array}, ${exchange.when}`;
  const array = ranks.arrays.find(({ name }) => name === exchange.array);
  if (array) {
    const owned = ownedBlocks(array).filter((block) => block.rank === rank);
    /** @type {(kind: string, blocks: Block[]) => Panel} */
    const panel = (kind, blocks) => ({
      array,
      kind,
      blocks,
      title: kind,
      fact: counted(elementsIn(blocks), "element"),
    });
    const panels = [panel("owns", owned), panel("receives", received), panel("sends", sent)];
    if (!array.owners) panels[0].fact = "a copy of all";
    const options = ["--rank", String(rank)];
    if (phase !== null) options.push("--phase", String(phase));
    if (iteration.length > 0) options.push(`--iteration=${iteration}`);
    const notes = [
      array.distribution,
      iteration.length > 0 ? `iteration ${iteration.join(", ")}` : "",
    ];
    section.append(
      element(
        "figure",
        {},
        ...arraysFigure(ranks, { title, notes, panels, options }, byId("exchanges").clientWidth),
      ),
    );
  } else {
    section.append(element("h3", {}, title));
  }
  const columns = [
    transferColumn("receive", received, exchange.receive),
    transferColumn("send", sent, exchange.send),
  ];
  section.append(element("div", { class: "columns" }, ...columns));
  if (exchange.skipsRankZero) {
    section.append(
      element(
        "p",
        { class: "advice" },
        "Rank 0 is not sent its part of these sets: it has the initial values in your own arrays.",
      ),
    );
  }
  return section;
}

/**
 * @param {RankFacts} ranks
 * @param {Exchange[]} exchanges
 * @param {Choices} choices
 * @returns {Focus}
 */
function chooseFocus(ranks, exchanges, choices) {
  /** @type {[string, string][]} */
  const numbers = Array.from({ length: ranks.count }, (_, rank) => [String(rank), String(rank)]);
  const rank = Number(
    choices.among("rank", "Rank", numbers, String(Math.floor((ranks.count - 1) / 2))),
  );
  /** @type {[string, string][]} */
  const phases = ranks.phases.map(({ statements }, number) => [
    String(number),
    `${number}: ${statements}`,
  ]);
  const busy = exchanges.find(({ phase }) => phase !== null)?.phase ?? "start";
  const wanted = choices.among(
    "phase",
    "Phase",
    [["start", "before the loops"], ...phases],
    String(busy),
  );
  if (wanted === "start") return { rank, phase: null, iteration: [] };

  const phase = Number(wanted);
  const executions = pointsOf(ranks.phases[phase].executions, [], MOST_EXECUTIONS);
  const last = Math.max(0, executions.length - 1);
  const value = chosenNumber("execution", [0, last], Math.floor(last / 2));
  const iteration = executions[value] ?? Array(ranks.phases[phase].executions.coordinates).fill(0);
  if (last > 0) {
    choices.controls.push({
      name: "execution",
      label: `Iteration ${iteration.join(", ")}`,
      value,
      range: [0, last],
      isSlider: true,
    });
  }
  return { rank, phase, iteration };
}

/**
 * @param {RankFacts} ranks
 * @param {Choices} choices
 */
function followedData(ranks, choices) {
  if (!ranks.exchanges.Ok) return [missing(ranks.exchanges.Err)];
  const focus = chooseFocus(ranks, ranks.exchanges.Ok, choices);
  const exchanges = ranks.exchanges.Ok.filter(({ phase }) => phase === focus.phase);
  const summary =
    focus.phase === null
      ? "Before the loops, ranks get the initial values that they read and do not own. The scatter from rank 0 comes before this."
      : `Phase ${focus.phase}: ${ranks.phases[focus.phase].summary}.`;
  const legend =
    `In the sets, r is this rank, at [${gridPosition(ranks, focus.rank).join(", ")}] on a grid of ${ranks.shape.join(" × ")}. ` +
    "t is the iteration, p the peer, and i the element.";
  return [
    element(
      "p",
      {},
      summary,
      " ",
      element(
        "span",
        { class: "advice" },
        exchanges.length > 0 ? legend : "Nothing travels at this point.",
      ),
    ),
    ...exchanges.map((exchange) => exchangeSection(ranks, exchange, focus)),
  ];
}

/** @param {RankFacts} ranks */
function ownersFigure(ranks) {
  const panels = ranks.arrays.map((array) => ({
    array,
    kind: "owners",
    title: `${array.name}[${array.subscripts.join(", ")}]`,
    fact: array.distribution,
    blocks: ownedBlocks(array),
  }));
  return arraysFigure(
    ranks,
    { title: `Owners of ${facts.name}`, notes: [], panels, options: [] },
    byId("owners").clientWidth,
  );
}

export function showRanks() {
  if (!document.getElementById("exchanges")) return;
  const part = facts.regions[chosenRegion() - 1].ranks ?? {
    Err: "This region runs on rank 0 alone, which holds all of its arrays.",
  };
  const choices = new Choices();
  /** @type {(id: string, draw: (ranks: RankFacts) => Element[]) => void} */
  const fill = (id, draw) => {
    try {
      byId(id).replaceChildren(...(part.Ok ? draw(part.Ok) : [missing(part.Err)]));
    } catch (error) {
      if (!(error instanceof TooIntricate)) throw error;
      byId(id).replaceChildren(missing(error.message));
    }
  };
  fill("exchanges", (ranks) => followedData(ranks, choices));
  fill("owners", ownersFigure);
  showControls(byId("rank-choices"), choices.controls, (name, value) =>
    choose({ ...without(name === "phase" ? ["execution"] : []), [name]: value }),
  );
  const messages = document.querySelector("#messages > svg:only-child");
  if (messages) messages.after(saving(messages, ["messages", ...atSizes(part.Ok?.sizes ?? [])]));
}
