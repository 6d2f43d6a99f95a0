// The view of the tiles: the picture, the graph and the card, with the pointer, the keys and the
// player that act on them.

import { choose, chosen, chosenNumber, chosenRegion, without } from "./address.js";
import { cardOf, ranksAround, readPin } from "./card.js";
import { Choices, chooseFraming, chooseSubject } from "./choices.js";
import { crossingsOf } from "./draw_arrows.js";
import { drawGraph, graphNotes } from "./draw_graph.js";
import { drawTiles } from "./draw_tiles.js";
import { colours, facts } from "./facts.js";
import { atSizes, framed, saving, shape, sizesText } from "./figure.js";
import { tilesAround } from "./graph.js";
import { byId, counted, element, lastResult, linkTo, missing, showControls } from "./page.js";
import { instanceName, planeOf } from "./plane.js";
import { TooIntricate } from "./sets.js";
import { Stage } from "./stage.js";

/** @import {Context, Pin} from "./card.js" */
/** @import {Crossing} from "./draw_arrows.js" */
/** @import {Look} from "./draw_tiles.js" */
/** @import {Framing, Plane, Spot} from "./plane.js" */

const MILLISECONDS_PER_STEP = 600;
/** A long run is played faster, so that it takes about this long. */
const LONGEST_PLAY = 15_000;
/** The keys of the address that make sense only for one nest of one subject. */
const KEYS_OF_A_NEST = ["across", "up", "floors", "slice.", "window.", "pin", "step"];
/** @type {Record<string, string[]>} For a control, the keys that a change of it outdates. */
const OUTDATES = {
  tiles: ["nest", "colour", ...KEYS_OF_A_NEST],
  nest: ["statement", ...KEYS_OF_A_NEST],
};
/** @type {Record<string, [number, number]>} */
const ARROW_KEYS = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** @type {(key: unknown, make: () => {plane: Plane, crossings: Crossing[]}) => {plane: Plane, crossings: Crossing[]}} */
const lastPlane = lastResult();
/** @type {number | undefined} */
let playTimer;

/**
 * How the spots stand to a pinned tile or rank.
 * @param {Pin} pin
 * @param {Context} context
 * @returns {Look["relationOf"]}
 */
function relationTo({ tile, rank }, { subject, ranks }) {
  /** @type {<T>(own: T, around: {before: T[], after: T[]} | undefined, found: T[]) => "pinned" | "before" | "after" | "apart"} */
  const relation = (own, around, found) => {
    if (found.includes(own)) return "pinned";
    if (found.some((one) => around?.before.includes(one))) return "before";
    return found.some((one) => around?.after.includes(one)) ? "after" : "apart";
  };
  if (tile !== undefined) {
    const around = subject.graph.Ok && tilesAround(subject.graph.Ok, tile);
    return (spot) =>
      relation(
        tile,
        around,
        spot.tiles.map(({ name }) => name),
      );
  }
  if (rank === undefined) return undefined;
  const around = { before: ranksAround(ranks, rank).before.map(([peer]) => peer), after: [] };
  return (spot) =>
    relation(
      rank,
      around,
      spot.tiles.map((own) => own.rank ?? 0),
    );
}

/**
 * @param {Context} context
 * @param {Pin} pin
 * @param {Choices} choices
 * @returns {Look}
 */
function chooseLook(context, pin, choices) {
  const { subject, plane, ranks } = context;
  /** @type {[Look["colour"], string][]} */
  const meanings = [
    ["tile", "tile"],
    ["level", subject.stepNoun],
    ["statement", "statement"],
  ];
  if (ranks) meanings.unshift(["rank", "rank"]);
  /** @type {[Look["arrows"], string][]} */
  const arrows = [
    ["auto", "some"],
    ["all", "all"],
    ["illegal", "illegal"],
    ["none", "none"],
  ];
  return {
    colour: choices.among("colour", "Colour by", meanings),
    arrows: plane.hasPoints ? choices.among("arrows", "Arrows", arrows) : "none",
    showsPoints:
      plane.hasPoints &&
      choices.among("points", "Points", [
        ["yes", "shown"],
        ["no", "hidden"],
      ]) === "yes",
    step: chosenNumber("step", [-1, plane.stepCount - 1], -1),
    ranks: ranks?.count ?? 1,
    instance: pin.instance,
    relationOf: relationTo(pin, context),
  };
}

export function stopPlaying() {
  clearInterval(playTimer);
  playTimer = undefined;
  playerField("play").textContent = "Play";
}

/** @param {string} name */
function playerField(name) {
  return /** @type {HTMLInputElement} */ (byId("player").querySelector(`[name=${name}]`));
}

/**
 * @param {Context} context
 * @param {number} step
 * @param {number} running How many tiles in view have that step.
 */
function showPlayer({ subject, plane }, step, running) {
  const last = plane.stepCount - 1;
  const slider = playerField("step");
  const goTo = (/** @type {number} */ wanted) =>
    choose({ step: wanted < 0 ? undefined : Math.min(wanted, last) });
  const byHand = (/** @type {number} */ wanted) => {
    stopPlaying();
    goTo(wanted);
  };
  slider.max = String(last);
  slider.value = String(step);
  slider.oninput = () => byHand(Number(slider.value));
  playerField("back").onclick = () => byHand(step - 1);
  playerField("forward").onclick = () => byHand(step + 1);
  playerField("play").onclick = () => {
    if (playTimer !== undefined) return stopPlaying();
    playerField("play").textContent = "Pause";
    playTimer = setInterval(
      () => goTo(Number(slider.value) + 1),
      Math.min(MILLISECONDS_PER_STEP, LONGEST_PLAY / (last + 1)),
    );
    return goTo(step === last ? 0 : step + 1);
  };
  if (step === last) stopPlaying();
  for (const name of ["step", "back", "play", "forward"]) playerField(name).disabled = last < 0;
  const noun = subject.stepNoun;
  let status = `${noun} ${step} of 0 to ${last}: ${counted(running, "tile")} at once`;
  if (step < 0) status = `${counted(plane.stepCount, noun)} in view`;
  if (last < 0)
    status = plane.spots.length > 0 ? "no order: the tiles form a cycle" : "nothing in view";
  playerField("status").value = status;
}

/**
 * The nearest spot in a direction, even if there is a gap or the row is shorter.
 * @param {Stage} stage
 * @param {Spot} from
 * @param {[number, number]} direction
 */
function nextSpot(stage, from, [up, right]) {
  const start = stage.centre(from);
  let best = from;
  let least = Infinity;
  for (const spot of stage.plane.spots) {
    const { x, y } = stage.centre(spot);
    const ahead = (x - start.x) * right + (start.y - y) * up;
    const cost = ahead + 4 * Math.abs((x - start.x) * up + (y - start.y) * right);
    if (ahead > 0.01 && cost < least) [best, least] = [spot, cost];
  }
  return best;
}

/**
 * Lets the pointer and the keys look at instances, and pin them.
 * @param {SVGElement} svg
 * @param {Stage} stage
 * @param {Context} context
 * @param {Pin} pin
 */
function listenToPicture(svg, stage, context, pin) {
  const body = /** @type {SVGGraphicsElement} */ (svg.querySelector(".body"));
  const ring = {
    class: "cursor",
    r: stage.radius + 5,
    fill: "none",
    stroke: colours.arrow,
    "stroke-width": 1.5,
  };
  const cursor = shape("circle", ring);
  const isPinned = Object.keys(pin).length > 0;
  const nameOf = (/** @type {Spot} */ spot) => instanceName(context.subject, spot.instance);
  let current = stage.plane.spots.find((spot) => nameOf(spot) === chosen("pin"));
  const showCard = (/** @type {Pin} */ shown) => {
    const release =
      shown === pin && isPinned
        ? [element("p", { class: "actions" }, linkTo("Let go", { pin: "" }, { keeps: true }))]
        : [];
    byId("card").replaceChildren(...cardOf(shown, context), ...release);
  };
  /** @type {(spot: Spot | undefined, takesCard: boolean) => void} */
  const lookAt = (spot, takesCard) => {
    if (spot === current) return;
    current = spot;
    cursor.remove();
    if (spot) {
      const { x, y } = stage.centre(spot);
      cursor.setAttribute("transform", `translate(${x} ${y})`);
      body.append(cursor);
    }
    if (takesCard) showCard(spot ? { instance: spot.instance } : pin);
  };
  const under = (/** @type {MouseEvent} */ event) =>
    stage.spotUnder(
      new DOMPoint(event.clientX, event.clientY).matrixTransform(body.getScreenCTM()?.inverse()),
    );
  const toggle = (/** @type {Spot | undefined} */ spot) =>
    choose({ pin: spot && nameOf(spot) !== chosen("pin") ? nameOf(spot) : undefined });

  svg.onpointermove = (event) => lookAt(under(event), !isPinned);
  svg.onclick = (event) => pinByClick(event) || toggle(under(event));
  svg.tabIndex = 0;
  svg.onkeydown = (event) => {
    const { spots } = stage.plane;
    if (Object.hasOwn(ARROW_KEYS, event.key))
      lookAt(current ? nextSpot(stage, current, ARROW_KEYS[event.key]) : spots[0], true);
    else if (event.key === "Enter" || event.key === " ") toggle(current);
    else if (event.key === "Escape") toggle(undefined);
    else return;
    event.preventDefault();
  };
  showCard(pin);
}

/**
 * Pins the node or the key of the legend that was clicked, if one was.
 * @param {MouseEvent} event
 */
function pinByClick({ target }) {
  const pin =
    target instanceof Element ? target.closest("[data-pin]")?.getAttribute("data-pin") : undefined;
  if (pin) choose({ pin: pin === chosen("pin") ? undefined : pin });
  return Boolean(pin);
}

/**
 * The notes that say which part of the subject is in view, and the options of `plot` for that part.
 * @param {Context} context
 * @param {Framing} framing
 * @param {boolean} isOriginal
 */
function describeFraming({ subject, plane }, { members, axes, window, slice }, isOriginal) {
  const names = axes.filter((name) => name !== undefined);
  const distances = plane.axes
    .slice(1)
    .filter(({ name }) => name !== undefined)
    .map(({ distance }) => distance);
  const sliced = Object.entries(slice);
  const notes = [
    sliced.length > 0 ? `slice at ${sizesText(sliced)}` : "",
    distances.some((distance) => distance > 1)
      ? `one sample for each ${distances.join(" × ")} iterations`
      : "",
  ];
  const options = names.length > 0 ? ["--axes", names.join()] : [];
  if (sliced.length > 0) options.push("--slice", sliced.map((pair) => pair.join("=")).join());
  if (names.length > 0 && !isOriginal)
    options.push("--window", names.map((name) => `${name}=${window[name].join("..")}`).join());
  if (members.length < subject.statements.length && !isOriginal) {
    options.push("--statement", members.map((member) => subject.statements[member].name).join());
  }
  return { notes, options };
}

/**
 * @param {Context} context
 * @param {{pinned: string | undefined, running: Set<string>}} emphasis
 * @param {string[]} options
 */
function showGraph({ subject }, emphasis, options) {
  const figure = byId("graph");
  const graph = subject.graph.Ok;
  if (!graph)
    return figure.replaceChildren(missing(`There is no tile graph: ${subject.graph.Err}`));
  const notes = graphNotes(graph);
  const drawn = drawGraph(graph, figure.clientWidth, emphasis);
  if (!drawn)
    return figure.replaceChildren(missing(`The tile graph is not drawn: ${notes.join(", ")}.`));
  const labels = {
    title: `Tile graph of ${facts.name}`,
    notes: [sizesText(subject.sizes), ...notes],
    keys: drawn.keys,
  };
  const svg = framed(labels, drawn.body, drawn.size, figure.clientWidth);
  svg.onclick = (event) => void pinByClick(event);
  return figure.replaceChildren(svg, saving(svg, ["graph", ...options]));
}

/**
 * @param {Choices} choices
 * @returns {string | undefined} Why there is nothing to show, if there is not.
 */
function drawExplorer(choices) {
  const region = chosenRegion();
  const regionFacts = facts.regions[region - 1];
  if (!regionFacts) return "No region was compiled.";
  const wanted = chooseSubject(regionFacts, region, choices);
  if (typeof wanted === "string") return wanted;
  const { subject, isOriginal } = wanted;
  const framing = chooseFraming(subject, choices);
  if (!framing) return "The region has no statement.";
  const { plane, crossings } = lastPlane([wanted.key, framing], () => {
    const made = planeOf(subject, framing);
    return { plane: made, crossings: crossingsOf(subject, made) };
  });
  const context = { subject, plane, region, ranks: isOriginal ? undefined : regionFacts.ranks?.Ok };
  const pin = readPin(chosen("pin"), context);
  const look = chooseLook(context, pin, choices);

  const figure = byId("space");
  const stage = new Stage(plane, figure.clientWidth);
  const { body, keys } = drawTiles(subject, stage, crossings, look);
  const part = describeFraming(context, framing, isOriginal);
  const step = look.step < 0 ? "" : `${subject.stepNoun} ${look.step}`;
  const notes = [
    sizesText(subject.sizes),
    subject.notes[0],
    ...part.notes,
    ...subject.notes.slice(1),
    step,
  ];
  const svg = framed(
    { title: `Tiles of ${facts.name}`, notes, keys },
    body,
    stage,
    figure.clientWidth,
  );
  const common = [
    "--region",
    String(regionFacts.number),
    ...atSizes(subject.sizes),
    ...wanted.options,
  ];
  const hadFocus = document.activeElement?.closest("#space > svg, #card");
  figure.replaceChildren(
    svg,
    saving(svg, ["tiles", ...common, ...part.options, "--colour", look.colour]),
  );
  listenToPicture(svg, stage, context, pin);
  if (hadFocus) svg.focus({ preventScroll: true });

  const running = new Set(
    [...plane.steps].filter(([, own]) => own === look.step).map(([name]) => name),
  );
  showPlayer(context, look.step, running.size);
  showGraph(context, { pinned: pin.tile, running }, common);
  const about = byId("about");
  about.textContent = isOriginal
    ? `What such tiles would do, not what was compiled: ${subject.graph.Ok ? graphNotes(subject.graph.Ok).join(", ") : ""}.`
    : "These are the tiles of the generated program, at their real size. ";
  const zoomed = Object.keys(without(["window."]));
  if (zoomed.length > 0)
    about.append(
      " ",
      linkTo("Zoom out", Object.fromEntries(zoomed.map((key) => [key, ""])), { keeps: true }),
    );
  return undefined;
}

export function showExplorer() {
  const choices = new Choices();
  const parts = [byId("player"), byId("card"), byId("graph"), byId("about")];
  for (const part of parts) part.hidden = false;
  let reason;
  try {
    reason = drawExplorer(choices);
  } catch (error) {
    if (!(error instanceof TooIntricate)) throw error;
    reason = error.message;
  }
  if (reason !== undefined) {
    byId("space").replaceChildren(missing(reason));
    for (const part of parts) part.hidden = true;
  }
  showControls(byId("tile-choices"), choices.controls, (name, value) => {
    stopPlaying();
    const outdated = Object.hasOwn(OUTDATES, name) ? OUTDATES[name] : [];
    choose({ ...without(outdated), ...choices.changesFor(name, value) });
  });
}
