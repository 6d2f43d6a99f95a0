// The two listings. A line of either leads to its statements, and those to their lines in the other.
//
// The address has `line` for a row of the source or `codeline` for one of the generated code. A line
// of a function that is called twice has two statements, of which `statement` may name one.

import { choose, chosen, chosenNumber, chosenRegion } from "./address.js";
import { facts } from "./facts.js";
import { byId, counted, element, linkTo } from "./page.js";

/** @import {ListedStatement} from "./facts.js" */

/** The most places in the generated code that are linked for one statement. */
const MOST_PLACES = 12;

/** One listing, with its outline and its search. Rows count from 1. */
class TextListing {
  /**
   * @param {string} id
   * @param {string} key Its key in the address.
   */
  constructor(id, key) {
    this.key = key;
    this.searchKey = `find.${id}`;
    this.pre = document.getElementById(id) ?? element("pre", {});
    this.lines = /** @type {HTMLElement[]} */ ([...this.pre.children]);
    this.tools = /** @type {HTMLFormElement | null} */ (
      document.querySelector(`[data-listing=${id}]`)
    );
    /** @type {number | undefined} The row that it has last been scrolled to. */
    this.shownRow = undefined;
    this.pre.onclick = ({ target }) => getSelection()?.isCollapsed && this.pick(target);
    this.pre.onkeydown = ({ key: pressed, target }) =>
      void (pressed === "Enter" && this.pick(target));
    if (this.tools) this.listenToTools(this.tools);
  }

  /** @param {EventTarget | null} target */
  pick(target) {
    const row = this.lines.indexOf(/** @type {HTMLElement} */ (target)) + 1;
    if (row === 0) return;
    // The line is in view already, and must not jump away from under the pointer.
    this.shownRow = row;
    this.goTo(row);
  }

  /** @param {number | string} row */
  goTo(row) {
    choose({ line: undefined, codeline: undefined, statement: undefined, [this.key]: row });
  }

  /** @param {HTMLFormElement} tools */
  listenToTools(tools) {
    tools.outline.onchange = () => this.goTo(tools.outline.value);
    tools.find.oninput = () => choose({ [this.searchKey]: tools.find.value });
    tools.onsubmit = (event) => {
      event.preventDefault();
      const matches = this.matches();
      const next = matches.find((row) => row > this.chosenRow()) ?? matches[0];
      if (next) this.goTo(next);
    };
  }

  chosenRow() {
    return chosenNumber(this.key, [0, this.lines.length], 0);
  }

  matches() {
    const wanted = chosen(this.searchKey)?.toLowerCase();
    if (!wanted) return [];
    return this.lines.flatMap((line, place) =>
      line.textContent?.toLowerCase().includes(wanted) ? [place + 1] : [],
    );
  }

  /**
   * Marks the statements with their loops, and the matches of the search.
   * @param {ListedStatement[]} statements
   * @param {number | undefined} firstRow What is in view if nothing is chosen.
   */
  show(statements, firstRow) {
    const own = this.chosenRow();
    const matches = this.matches();
    const marked = {
      selected: statements.flatMap(({ rows: [first, last] }) =>
        Array.from({ length: last - first + 1 }, (_, k) => first + k),
      ),
      around: statements.flatMap(({ loops }) => loops),
      match: matches,
      current: [own],
    };
    for (const [name, rows] of Object.entries(marked)) {
      for (const line of this.pre.querySelectorAll(`.${name}`)) line.classList.remove(name);
      for (const row of rows) this.lines[row - 1]?.classList.add(name);
    }
    const row = own || statements[0]?.rows[0] || this.shownRow || firstRow;
    if (row && row !== this.shownRow)
      this.pre.scrollTop = (this.lines[row - 1]?.offsetTop ?? 0) - this.pre.clientHeight / 3;
    this.shownRow = row;
    if (!this.tools) return;
    const wanted = chosen(this.searchKey) ?? "";
    if (this.tools.find.value !== wanted) this.tools.find.value = wanted;
    const place = matches.includes(own) ? `${matches.indexOf(own) + 1} of ` : "";
    this.tools.found.value = wanted ? place + counted(matches.length, "line") : "";
  }
}

const sourceListing = new TextListing("source", "line");
const codeListing = new TextListing("generated", "codeline");

/**
 * @param {ListedStatement} statement
 * @param {number} row
 */
function hasRow({ rows: [first, last], loops }, row) {
  return (first <= row && row <= last) || loops.includes(row);
}

/**
 * @param {ListedStatement} one
 * @param {ListedStatement} other
 */
function isSameStatement(one, other) {
  return one.region === other.region && one.name === other.name;
}

/** The statements of the source that the address leads to. */
function chosenStatements() {
  const inCode = facts.code.filter((place) => hasRow(place, codeListing.chosenRow()));
  const found = facts.statements.filter(
    (statement) =>
      hasRow(statement, sourceListing.chosenRow()) ||
      inCode.some((place) => isSameStatement(place, statement)),
  );
  const named = found.filter(
    ({ region, name }) => region === chosenRegion() && name === chosen("statement"),
  );
  return named.length > 0 ? named : found;
}

/** @param {ListedStatement} statement */
function statementLinks(statement) {
  const { region, name, rows } = statement;
  const keys = { region, statement: name };
  const places = facts.code.filter((place) => isSameStatement(place, statement));
  const line = element(
    "p",
    {},
    element("strong", {}, facts.regions.length > 1 ? `${name} of region ${region}` : name),
    ": ",
    linkTo(`line ${sourceListing.lines[rows[0] - 1]?.dataset.number}`, {
      view: "code",
      line: rows[0],
      ...keys,
    }),
    " · ",
    linkTo("its instances and dependences", { view: "plan", ...keys }),
    " · ",
    linkTo("its tiles", { view: "tiles", ...keys }),
    places.length > 0 ? " · generated at" : "",
  );
  for (const {
    rows: [row],
  } of places.slice(0, MOST_PLACES)) {
    line.append(" ", linkTo(String(row), { view: "code", codeline: row, ...keys }));
  }
  if (places.length > MOST_PLACES) line.append(` and ${places.length - MOST_PLACES} more`);
  return line;
}

export function showListings() {
  const statements = chosenStatements();
  const places = facts.code.filter((place) =>
    statements.some((statement) => isSameStatement(place, statement)),
  );
  sourceListing.show(statements, facts.statements[0]?.rows[0]);
  codeListing.show(places, facts.code[0]?.rows[0]);

  const fate = sourceListing.lines[sourceListing.chosenRow() - 1]?.dataset.fate;
  const lines = statements.map(statementLinks);
  if (fate) lines.unshift(element("p", {}, `This loop is ${fate}.`));
  const advice =
    "Choose a tinted line of either listing, to see its statement, its tiles and its lines in the other.";
  byId("selection").replaceChildren(
    ...(lines.length > 0 ? lines : [element("p", { class: "advice" }, advice)]),
  );
}
