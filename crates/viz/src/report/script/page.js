// Elements and controls. Words only ever enter the page as text, never as markup.

/** @import {Range} from "./facts.js" */

/**
 * @typedef {object} Control
 * @property {string} name Its key in the address.
 * @property {string} label
 * @property {string | number} value
 * @property {[string | number, string][]} [options] The values and their labels, for a list.
 * @property {Range} [range] For a number.
 * @property {boolean} [isSlider]
 */

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * A link to the address with these keys, or with `keeps` to the present one with them changed.
 * @param {string} text
 * @param {Record<string, string | number>} keys
 * @param {{keeps?: boolean}} how
 */
export function linkTo(text, keys, { keeps = false } = {}) {
  const pairs = Object.entries(keys).map(([key, value]) => [key, String(value)]);
  const link = element("a", { href: `#${new URLSearchParams(pairs)}` }, text);
  link.toggleAttribute("data-keeps", keeps);
  return link;
}

/** @param {string} reason */
export function missing(reason) {
  return element("pre", { class: "missing" }, reason);
}

/**
 * `1 tile`, `12,000 tiles`.
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * The value that `make` gave last, for as long as the key stays the same.
 * @template T
 * @returns {(key: unknown, make: () => T) => T}
 */
export function lastResult() {
  /** @type {{key: string, value: T} | undefined} */
  let last;
  return (key, make) => {
    const text = JSON.stringify(key);
    if (last?.key !== text) last = { key: text, value: make() };
    return last.value;
  };
}

/** @param {Control} control */
function fieldFor({ name, options, range, isSlider }) {
  if (options) {
    const entries = options.map(([value, label]) => element("option", { value }, label));
    return element("select", { name }, ...entries);
  }
  if (!range) return element("input", { name, type: "text" });
  const [min, max] = range;
  return element("input", { name, type: isSlider ? "range" : "number", min, max });
}

/**
 * Shows the controls in a form. A field that is there already stays, so that it keeps the focus and
 * a slider can be dragged on.
 * @param {HTMLElement} form
 * @param {Control[]} controls
 * @param {(name: string, value: string) => void} onChoice
 */
export function showControls(form, controls, onChoice) {
  const focused = form.contains(document.activeElement) ? document.activeElement : null;
  const old = [...form.querySelectorAll("label")];
  const labels = controls.map((control) => {
    const shape = JSON.stringify([control.name, control.options, control.range]);
    const label =
      old.find((known) => known.dataset.shape === shape) ??
      element("label", { "data-shape": shape }, element("span", {}), fieldFor(control));
    const [caption, field] = /** @type {[Element, HTMLInputElement]} */ ([...label.children]);
    caption.textContent = control.label;
    field.value = String(control.value);
    field[control.isSlider ? "oninput" : "onchange"] = () => onChoice(field.name, field.value);
    return label;
  });
  for (const label of old) {
    if (!labels.includes(label)) label.remove();
  }
  for (const [place, label] of labels.entries()) {
    if (form.children[place] !== label) form.insertBefore(label, form.children[place] ?? null);
  }
  form.onsubmit = (event) => event.preventDefault();
  const again = [...form.querySelectorAll("input, select")].find(
    (field) => field.getAttribute("name") === focused?.getAttribute("name"),
  );
  if (again instanceof HTMLElement) again.focus();
}
