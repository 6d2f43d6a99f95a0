"use strict";

// The most dependences that are named in one list.
const MOST_LISTED = 24;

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
  const [tip, base] = [length - 50, length - 140];
  return shape("path", {
    class: className,
    d: `M 70 0 H ${base} V -32 L ${tip} 0 L ${base} 32 V 0`,
    transform: `translate(${from.x} ${from.y}) rotate(${angle})`,
  });
}

class Explorer {
  constructor(form) {
    this.form = form;
    this.controls = form.elements;
    this.facts = JSON.parse(form.dataset.facts);
    this.numbers = new Map(this.facts.names.map((name, number) => [name, number]));
    this.figures = [...form.querySelectorAll("figure")];
    this.card = form.querySelector("aside");
    this.overlay = shape("g", { class: "overlay" });
    form.querySelector(".switch").addEventListener("change", () => this.showTiling());
    this.controls.play.addEventListener("click", () => (this.timer ? this.pause() : this.play()));
    this.controls.level.addEventListener("input", () => {
      this.pause();
      this.showLevel();
    });
    for (const figure of this.figures) {
      figure.addEventListener("pointermove", (event) => this.point(event));
      figure.addEventListener("pointerdown", (event) => this.point(event));
    }
    this.showTiling();
  }

  showTiling() {
    this.pause();
    this.tiling = Number(this.form.querySelector(".switch :checked").value);
    this.figures.forEach((figure, number) => (figure.hidden = number !== this.tiling));
    this.figure = this.figures[this.tiling];
    this.svg = this.figure.querySelector("svg");
    this.svg.append(this.overlay);
    this.centres = new Map();
    for (const mark of this.svg.querySelectorAll(".instance")) {
      const box = mark.getBBox();
      this.centres.set(this.numbers.get(mark.dataset.name), { x: box.x + box.width / 2, y: box.y + box.height / 2 });
    }
    this.levels = Number(this.figure.dataset.levels ?? 0);
    const { level, play } = this.controls;
    level.max = this.levels - 1;
    level.value = -1;
    level.disabled = play.disabled = this.levels === 0;
    this.showLevel();
    this.describe(this.chosen);
  }

  showLevel() {
    const level = Number(this.controls.level.value);
    const running = new Set();
    for (const part of this.svg.querySelectorAll("[data-level]")) {
      const own = Number(part.dataset.level);
      part.classList.toggle("done", own < level);
      part.classList.toggle("running", own === level);
      part.classList.toggle("waiting", level >= 0 && own > level);
      if (own === level) running.add(part.dataset.tile);
    }
    this.figure.classList.toggle("playing", level >= 0);
    const tiles = running.size === 1 ? "1 tile" : `${running.size} tiles`;
    let status = `level ${level} of 0 to ${this.levels - 1}: ${tiles} in view`;
    if (level < 0) status = this.levels ? "all wavefronts" : "no wavefronts: the tiles form a cycle";
    this.controls.status.value = status;
  }

  play() {
    const slider = this.controls.level;
    const step = () => {
      slider.value = Number(slider.value) + 1;
      this.showLevel();
      if (Number(slider.value) === this.levels - 1) this.pause();
    };
    if (Number(slider.value) === this.levels - 1) slider.value = -1;
    this.timer = setInterval(step, 600);
    this.controls.play.textContent = "Pause";
    step();
  }

  pause() {
    clearInterval(this.timer);
    this.timer = undefined;
    this.controls.play.textContent = "Play";
  }

  // Marks are small, so the nearest one within reach counts.
  point(event) {
    const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    let [nearest, reach] = [undefined, 160];
    for (const [number, centre] of this.centres) {
      const distance = Math.hypot(centre.x - pointer.x, centre.y - pointer.y);
      if (distance < reach) [nearest, reach] = [number, distance];
    }
    if (nearest !== this.chosen) this.describe(nearest);
  }

  describe(number) {
    this.chosen = number;
    this.overlay.replaceChildren();
    this.figure.classList.toggle("pointing", number !== undefined);
    if (number === undefined) {
      const advice = this.centres.size
        ? "Point at an instance to see its tile, rank and dependences."
        : "Points are not drawn. Smaller sizes, given with --param, show them.";
      this.card.replaceChildren(element("p", advice, "advice"));
      return;
    }
    const { names, ranks, tilings } = this.facts;
    const [[tile, level], [original]] = [tilings[this.tiling].tiles[number], tilings[0].tiles[number]];
    const list = element("dl", "");
    const rows = { tile, "moved from": original === tile ? null : original, level, rank: ranks?.[number] };
    for (const [term, value] of Object.entries(rows)) {
      if (value != null) list.append(element("dt", term), element("dd", value));
    }
    this.card.replaceChildren(element("h3", names[number]), list);
    this.neighbours(number, 1, "Waits for", "before");
    this.neighbours(number, 0, "Holds up", "after");
    const { x, y } = this.centres.get(number);
    this.overlay.append(shape("circle", { cx: x, cy: y, r: 80 }));
  }

  // Lists and draws the dependences that have the instance at this end.
  neighbours(number, end, heading, className) {
    const illegal = new Set(this.facts.tilings[this.tiling].illegal);
    const items = [];
    this.facts.links.forEach((link, position) => {
      if (link[end] !== number) return;
      const [name, isIllegal] = [this.facts.names[link[1 - end]], illegal.has(position)];
      items.push(isIllegal ? element("li", `${name} (illegal)`, "illegal") : element("li", name));
      const [from, to] = link.map((instance) => this.centres.get(instance));
      if (from && to) this.overlay.append(arrow(from, to, isIllegal ? "illegal" : className));
    });
    const list = element("ul", "", className);
    list.append(...items.slice(0, MOST_LISTED));
    if (items.length > MOST_LISTED) list.append(element("li", `and ${items.length - MOST_LISTED} more`));
    this.card.append(element("h4", items.length ? heading : `${heading} nothing`), list);
  }
}

for (const form of document.querySelectorAll(".explorer")) new Explorer(form);

const listing = document.querySelector(".listing");
listing.scrollTop = (listing.querySelector(".region")?.offsetTop ?? 0) - 60;
