// Figures as SVG. Each holds its heading, its legend and all its colours, so it can be saved as it
// stands. Lengths are in pixels.

import { colours, facts } from "./facts.js";
import { element } from "./page.js";

/** @import {Sizes} from "./facts.js" */
/**
 * @typedef {Record<string, string | number | undefined>} Attributes
 * @typedef {{x: number, y: number}} Point
 * @typedef {{sample: SVGElement, meaning: string, attributes?: Attributes}} Key
 */

const FONT = "DejaVu Sans, Verdana, sans-serif";
export const LABEL_SIZE = 11;
const TITLE_SIZE = 15;
const LINE_HEIGHT = 17;
const FIGURE_MARGIN = 6;
const ruler = document.createElement("canvas").getContext("2d");

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    const rounded = typeof value === "number" ? Math.round(value * 100) / 100 : value;
    if (rounded !== undefined) made.setAttribute(name, String(rounded));
  }
  made.append(...children);
  return made;
}

/**
 * Words whose middle is at the height `y`.
 * @param {string | number} text
 * @param {number} x
 * @param {number} y
 * @param {Attributes} attributes
 */
export function words(text, x, y, attributes = {}) {
  // XML has no way to write control characters.
  const printable = String(text).replace(/\p{Cc}/gu, "\ufffd");
  return shape("text", { x, y: y + 0.35 * LABEL_SIZE, ...attributes }, printable);
}

/**
 * @param {string} text
 * @param {string} style
 */
export function widthOf(text, style = `${LABEL_SIZE}px`) {
  if (!ruler) return text.length * LABEL_SIZE;
  ruler.font = `${style} ${FONT}`;
  return ruler.measureText(text).width;
}

/**
 * @param {string} text
 * @param {number} width
 * @param {string} [style]
 */
function linesOf(text, width, style) {
  /** @type {string[]} */
  const lines = [];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && widthOf(longer, style) <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

/**
 * A line whose head ends `gap` before `to`. Its middle lies `bend` beside the straight way.
 * @param {Point} from
 * @param {Point} to
 * @param {{colour: string, width: number, gap: number, bend?: number}} style
 * @param {Attributes} attributes
 */
export function arrow(from, to, { colour, width, gap, bend = 0 }, attributes = {}) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const turn = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  const head = Math.min(4 + 2 * width, length / 3);
  const tip = length - gap;
  // It is drawn along the x axis, and then moved into place.
  const headTurn = (Math.atan2(-2 * bend, length / 2) * 180) / Math.PI;
  const fixed = (/** @type {number} */ value) => value.toFixed(1);
  const transform = `translate(${fixed(from.x)} ${fixed(from.y)}) rotate(${fixed(turn)})`;
  const shaft = `M${fixed(gap)} 0Q${fixed(length / 2)} ${fixed(2 * bend)} ${fixed(tip)} 0`;
  return shape(
    "g",
    { ...attributes, transform },
    shape("path", { d: shaft, fill: "none", stroke: colour, "stroke-width": width }),
    shape("path", {
      d: `M1 0l${fixed(-head)} ${fixed(0.38 * head)}v${fixed(-0.76 * head)}z`,
      fill: colour,
      transform: `translate(${fixed(tip)} 0) rotate(${fixed(headTurn)})`,
    }),
  );
}

/**
 * @param {string} colour
 * @param {string} meaning
 * @param {Attributes} [attributes]
 * @returns {Key}
 */
export function swatch(colour, meaning, attributes) {
  const box = { x: -8, y: -6, width: 16, height: 12, fill: colour, stroke: colours.quiet };
  return { sample: shape("rect", { ...box, "stroke-width": 0.6 }), meaning, attributes };
}

/**
 * @param {string} colour
 * @param {number} width
 * @param {string} meaning
 * @returns {Key}
 */
export function arrowKey(colour, width, meaning) {
  return { sample: arrow({ x: -9, y: 0 }, { x: 9, y: 0 }, { colour, width, gap: 0 }), meaning };
}

/**
 * @param {number} number
 * @param {number} count
 */
export function orderedColour(number, count) {
  return colours.ramp[Math.round((number * (colours.ramp.length - 1)) / Math.max(1, count - 1))];
}

/**
 * Unlike colours while there are enough of them.
 * @param {number} number
 * @param {number} count
 */
export function unorderedColour(number, count) {
  return count <= colours.areas.length ? colours.areas[number] : orderedColour(number, count);
}

/**
 * A key for each number from 0, or for a few if they are many.
 * @param {string} noun
 * @param {number} count
 * @param {(number: number, count: number) => string} colourOf
 * @param {(number: number) => Attributes} [attributesOf]
 */
export function scaleKeys(noun, count, colourOf, attributesOf) {
  const shown = count <= colours.areas.length ? count : 5;
  return Array.from({ length: shown }, (_, place) => {
    const number = Math.round((place * (count - 1)) / Math.max(1, shown - 1));
    return swatch(colourOf(number, count), `${noun} ${number}`, attributesOf?.(number));
  });
}

/**
 * At most about `most` round numbers from `first` to `last`.
 * @param {number} first
 * @param {number} last
 * @param {number} most
 */
export function roundValues(first, last, most) {
  const least = Math.max(1, (last - first + 1) / Math.max(1, most));
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const values = [];
  for (let value = Math.ceil(first / step) * step; value <= last; value += step) values.push(value);
  return values.length > 0 ? values : [first];
}

/** @param {Sizes} sizes */
export function sizesText(sizes) {
  return sizes.map(([name, value]) => `${name} = ${value}`).join(", ");
}

/**
 * The heading above a body, and the legend below it.
 * @param {{title: string, notes: string[], keys: Key[]}} labels
 * @param {SVGElement} body It starts at its origin.
 * @param {{width: number, height: number}} size The body's.
 * @param {number} room The width of the figure's place on the page.
 */
export function framed({ title, notes, keys }, body, size, room) {
  const width = Math.max(size.width, Math.min(room - 2 * FIGURE_MARGIN, 620));
  const heading = shape("g", { class: "heading" });
  let y = FIGURE_MARGIN + TITLE_SIZE / 2;
  for (const line of linesOf(title, width, `bold ${TITLE_SIZE}px`)) {
    heading.append(words(line, 0, y, { "font-size": TITLE_SIZE, "font-weight": "bold" }));
    y += LINE_HEIGHT + 3;
  }
  for (const line of linesOf(notes.filter(Boolean).join(" · "), width)) {
    heading.append(words(line, 0, y, { fill: colours.quiet }));
    y += LINE_HEIGHT;
  }
  body.setAttribute("transform", `translate(0 ${y})`);
  y += size.height + LINE_HEIGHT;

  const legend = shape("g", { class: "legend" });
  let x = 0;
  for (const { sample, meaning, attributes } of keys) {
    const keyWidth = 40 + widthOf(meaning);
    if (x > 0 && x + keyWidth > width) {
      x = 0;
      y += LINE_HEIGHT + 2;
    }
    const transform = `translate(${Math.round(x) + 10} ${y})`;
    legend.append(shape("g", { ...attributes, transform }, sample, words(meaning, 14, 0)));
    x += keyWidth;
  }
  const outer = { width: Math.ceil(width) + 2 * FIGURE_MARGIN, height: Math.ceil(y) + LINE_HEIGHT };
  const font = { "font-family": FONT, "font-size": LABEL_SIZE, fill: colours.ink };
  const viewBox = `${-FIGURE_MARGIN} 0 ${outer.width} ${outer.height}`;
  const paper = shape("rect", { x: -FIGURE_MARGIN, ...outer, fill: "#FFFFFF" });
  const attributes = { ...outer, ...font, viewBox, role: "img", "aria-label": title };
  return shape("svg", attributes, paper, heading, body, legend);
}

/**
 * @param {Blob} contents
 * @param {string} name
 */
function download(contents, name) {
  element("a", { href: URL.createObjectURL(contents), download: name }).click();
}

/** @param {Element} svg */
function fileOf(svg) {
  const copy = /** @type {Element} */ (svg.cloneNode(true));
  copy.querySelector(".cursor")?.remove();
  return new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
}

/**
 * @param {Element} svg
 * @param {string} name
 */
async function savePng(svg, name) {
  const image = new Image();
  image.src = URL.createObjectURL(fileOf(svg));
  await image.decode();
  const canvas = element("canvas", { width: 2 * image.width, height: 2 * image.height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((png) => png && download(png, name));
}

/**
 * The buttons that save a figure, and the command that draws it for a paper.
 * @param {Element} svg
 * @param {string[]} plot The kind of picture, and the options of `plot` that choose this view.
 */
export function saving(svg, [kind, ...options]) {
  const name = `${facts.name.replace(/\.[^.]*$/, "")}-${kind}`;
  const svgButton = element("button", { type: "button", name: "svg" }, "Save as SVG");
  const pngButton = element("button", { type: "button", name: "png" }, "Save as PNG");
  svgButton.onclick = () => download(fileOf(svg), `${name}.svg`);
  pngButton.onclick = () => savePng(svg, `${name}.png`);
  const quoted = (/** @type {string} */ word) =>
    /^[\w.,=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  const command = ["tilewright", "plot", kind, facts.name, ...options, "-o", `${name}.pdf`];
  const forPaper = element(
    "details",
    {},
    element("summary", {}, "As PDF or TikZ"),
    element("pre", { class: "command" }, command.map(quoted).join(" ")),
    "Add the compiler's options that made this report. A file that ends in .tex gets TikZ.",
  );
  return element("figcaption", {}, svgButton, pngButton, forPaper);
}

/**
 * The option of `plot` for these sizes.
 * @param {Sizes} sizes
 */
export function atSizes(sizes) {
  return sizes.length > 0 ? ["--at", sizes.map((size) => size.join("=")).join()] : [];
}
