"use strict";

// The report's explorer switches between tilings, plays their wavefronts, and describes the
// instance under the pointer. explorer.rs writes its form, with these facts:
//
//   names    the name of each instance; elsewhere an instance is its position in this list
//   ranks    the rank of each instance, or null
//   links    the dependences, each as [source, sink]
//   tilings  for each tiling, the [tile, level] of each instance as `tiles`, and the positions of
//            the links that it breaks as `illegal`

// The most dependences that are named in one list.
const MOST_LISTED = 24;
// The slider's position at which no level is singled out.
const ALL_LEVELS = -1;
const MILLISECONDS_PER_LEVEL = 600;
// How near the pointer must be to an instance, in the picture's units.
const REACH = 160;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function arrow(from, to, className) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const angle = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  // The arrow is drawn along the x axis, clear of both marks, and then moved into place.
  const tip = length - 50;
  const base = length - 140;
  return shape("path", {
    class: className,
    d: `M 70 0 H ${base} V -32 L ${tip} 0 L ${base} 32 V 0`,
    transform: `translate(${from.x} ${from.y}) rotate(${angle})`,
  });
}

function centreOf(mark) {
  const box = mark.getBBox();
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

class Explorer {
  constructor(form) {
    this.form = form;
    this.slider = form.elements.level;
    this.playButton = form.elements.play;
    this.status = form.elements.status;
    this.facts = JSON.parse(form.dataset.facts);
    this.instanceNamed = new Map(this.facts.names.map((name, instance) => [name, instance]));
    this.figures = [...form.querySelectorAll("figure")];
    this.card = form.querySelector("aside");
    this.overlay = shape("g", { class: "overlay" });
    this.listen();
    this.showTiling();
  }

  listen() {
    this.form.querySelector(".switch").addEventListener("change", () => this.showTiling());
    this.playButton.addEventListener("click", () => {
      if (this.timer) this.pause();
      else this.play();
    });
    this.slider.addEventListener("input", () => {
      this.pause();
      this.showLevel();
    });
    for (const figure of this.figures) {
      figure.addEventListener("pointermove", (event) => this.point(event));
      figure.addEventListener("pointerdown", (event) => this.point(event));
    }
  }

  get level() {
    return Number(this.slider.value);
  }

  get isAtLastLevel() {
    return this.level === this.levels - 1;
  }

  showTiling() {
    this.pause();
    const selected = Number(this.form.querySelector(".switch :checked").value);
    for (const [number, figure] of this.figures.entries()) {
      figure.hidden = number !== selected;
    }
    this.tiling = this.facts.tilings[selected];
    this.figure = this.figures[selected];
    this.svg = this.figure.querySelector("svg");
    this.svg.append(this.overlay);
    this.centres = new Map();
    for (const mark of this.svg.querySelectorAll(".instance")) {
      this.centres.set(this.instanceNamed.get(mark.dataset.name), centreOf(mark));
    }
    this.levels = Number(this.figure.dataset.levels ?? 0);
    this.slider.max = this.levels - 1;
    this.slider.value = ALL_LEVELS;
    this.slider.disabled = this.levels === 0;
    this.playButton.disabled = this.levels === 0;
    this.showLevel();
    this.describe(this.chosen);
  }

  showLevel() {
    const level = this.level;
    const isPlaying = level !== ALL_LEVELS;
    const runningTiles = new Set();
    for (const part of this.svg.querySelectorAll("[data-level]")) {
      const partLevel = Number(part.dataset.level);
      part.classList.toggle("done", partLevel < level);
      part.classList.toggle("running", partLevel === level);
      part.classList.toggle("waiting", isPlaying && partLevel > level);
      if (partLevel === level) runningTiles.add(part.dataset.tile);
    }
    this.figure.classList.toggle("playing", isPlaying);
    this.status.value = this.statusText(runningTiles.size);
  }

  statusText(tileCount) {
    if (this.levels === 0) return "no wavefronts: the tiles form a cycle";
    if (this.level === ALL_LEVELS) return "all wavefronts";
    const tiles = tileCount === 1 ? "1 tile" : `${tileCount} tiles`;
    return `level ${this.level} of 0 to ${this.levels - 1}: ${tiles} in view`;
  }

  play() {
    if (this.isAtLastLevel) this.slider.value = ALL_LEVELS;
    this.timer = setInterval(() => this.advance(), MILLISECONDS_PER_LEVEL);
    this.playButton.textContent = "Pause";
    this.advance();
  }

  advance() {
    this.slider.value = this.level + 1;
    this.showLevel();
    if (this.isAtLastLevel) this.pause();
  }

  pause() {
    clearInterval(this.timer);
    this.timer = undefined;
    this.playButton.textContent = "Play";
  }

  // Marks are small, so the nearest one within reach counts.
  point(event) {
    const screenToPicture = this.svg.getScreenCTM().inverse();
    const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(screenToPicture);
    let nearest;
    let leastDistance = REACH;
    for (const [instance, centre] of this.centres) {
      const distance = Math.hypot(centre.x - pointer.x, centre.y - pointer.y);
      if (distance < leastDistance) {
        nearest = instance;
        leastDistance = distance;
      }
    }
    if (nearest !== this.chosen) this.describe(nearest);
  }

  // Fills the card and the overlay for an instance, or for none if it is undefined.
  describe(instance) {
    this.chosen = instance;
    this.overlay.replaceChildren();
    this.figure.classList.toggle("pointing", instance !== undefined);
    if (instance === undefined) {
      const advice = this.centres.size
        ? "Point at an instance to see its tile, rank and dependences."
        : "Points are not drawn. Smaller sizes, given with --param, show them.";
      this.card.replaceChildren(element("p", advice, "advice"));
      return;
    }
    this.card.replaceChildren(element("h3", this.facts.names[instance]), this.properties(instance));
    const { incoming, outgoing } = this.dependencesOf(instance);
    this.showDependences(incoming, "Waits for", "before");
    this.showDependences(outgoing, "Holds up", "after");
    const { x, y } = this.centres.get(instance);
    this.overlay.append(shape("circle", { cx: x, cy: y, r: 80 }));
  }

  properties(instance) {
    const [tile, level] = this.tiling.tiles[instance];
    const [originalTile] = this.facts.tilings[0].tiles[instance];
    const list = element("dl", "");
    const addIfKnown = (term, value) => {
      if (value != null) list.append(element("dt", term), element("dd", value));
    };
    addIfKnown("tile", tile);
    if (originalTile !== tile) addIfKnown("moved from", originalTile);
    addIfKnown("level", level);
    addIfKnown("rank", this.facts.ranks?.[instance]);
    return list;
  }

  // The dependences that end at the instance, and those that start there.
  dependencesOf(instance) {
    const illegal = new Set(this.tiling.illegal);
    const incoming = [];
    const outgoing = [];
    for (const [position, [source, sink]] of this.facts.links.entries()) {
      const isIllegal = illegal.has(position);
      if (sink === instance) incoming.push({ source, sink, neighbour: source, isIllegal });
      if (source === instance) outgoing.push({ source, sink, neighbour: sink, isIllegal });
    }
    return { incoming, outgoing };
  }

  // Lists the dependences on the card, and draws those that have both ends in the picture.
  showDependences(dependences, heading, className) {
    const list = element("ul", "", className);
    for (const { neighbour, isIllegal } of dependences.slice(0, MOST_LISTED)) {
      const name = this.facts.names[neighbour];
      list.append(isIllegal ? element("li", `${name} (illegal)`, "illegal") : element("li", name));
    }
    const unlisted = dependences.length - MOST_LISTED;
    if (unlisted > 0) list.append(element("li", `and ${unlisted} more`));
    this.card.append(element("h4", dependences.length ? heading : `${heading} nothing`), list);

    for (const { source, sink, isIllegal } of dependences) {
      const from = this.centres.get(source);
      const to = this.centres.get(sink);
      if (from && to) this.overlay.append(arrow(from, to, isIllegal ? "illegal" : className));
    }
  }
}

for (const form of document.querySelectorAll(".explorer")) new Explorer(form);

// The source opens a little above its first region.
const listing = document.querySelector(".listing");
listing.scrollTop = (listing.querySelector(".region")?.offsetTop ?? 0) - 60;
