// All that the reader has chosen stands in the page's address, as in `#view=tiles&step=3`. A view is
// drawn from that alone, so any address restores its view. A value that makes no sense is ignored.

import { facts } from "./facts.js";

/** @import {Range} from "./facts.js" */
/** @typedef {Record<string, string | number | undefined>} Changes A key without a value is removed. */

let address = new URLSearchParams();
/** @type {() => void} */
let onChange = () => {};

/**
 * Calls `show` now, and whenever the address changes.
 * @param {() => void} show
 */
export function followAddress(show) {
  const read = () => {
    address = new URLSearchParams(location.hash.slice(1));
    show();
  };
  onChange = show;
  addEventListener("popstate", read);
  document.addEventListener("click", followLink);
  read();
}

/**
 * A link with `data-keeps` changes only its own keys. Any other replaces the address.
 * @param {MouseEvent} event
 */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a[href^='#']") : null;
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const wanted = new URLSearchParams(link.getAttribute("href")?.slice(1));
  if (!link.hasAttribute("data-keeps")) address = new URLSearchParams();
  const isOtherView = wanted.has("view") && !link.closest("#code");
  choose(Object.fromEntries(wanted), { isNewEntry: true });
  if (isOtherView && !wanted.has("statement")) scrollTo(0, 0);
}

/**
 * @param {Changes} changes
 * @param {{isNewEntry?: boolean}} how Whether the browser's Back button returns to the old view.
 */
export function choose(changes, { isNewEntry = false } = {}) {
  for (const [key, value] of Object.entries(changes)) {
    if (value === undefined || value === "") address.delete(key);
    else address.set(key, String(value));
  }
  // A page that a notebook has pasted into a frame has no address of its own.
  if (!["about:", "data:"].includes(location.protocol)) {
    const hash = `#${address}`.replace(/%2C|%5B|%5D/g, decodeURIComponent);
    if (isNewEntry) history.pushState(null, "", hash);
    else history.replaceState(null, "", hash);
  }
  onChange();
}

/**
 * The changes that remove all keys with one of these starts.
 * @param {string[]} starts
 * @returns {Changes}
 */
export function without(starts) {
  const keys = [...address.keys()].filter((key) => starts.some((start) => key.startsWith(start)));
  return Object.fromEntries(keys.map((key) => [key, undefined]));
}

/** @param {string} key */
export function chosen(key) {
  return address.get(key) ?? (Object.hasOwn(facts.start, key) ? facts.start[key] : undefined);
}

/**
 * @template {string} T
 * @param {string} key
 * @param {readonly T[]} allowed
 * @param {T} fallback
 */
export function chosenAmong(key, allowed, fallback = allowed[0]) {
  return allowed.find((value) => value === chosen(key)) ?? fallback;
}

/**
 * @param {string} key
 * @param {Range} range
 * @param {number} fallback
 */
export function chosenNumber(key, [least, most], fallback) {
  const value = Number.parseInt(chosen(key) ?? "", 10);
  return Math.min(Math.max(Number.isNaN(value) ? fallback : value, least), most);
}

/** The number of the region that is shown, from 1. */
export function chosenRegion() {
  return chosenNumber("region", [1, Math.max(1, facts.regions.length)], 1);
}
