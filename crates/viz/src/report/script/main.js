// Shows the view that the address names, and again whenever that or the window's width changes.

import { choose, chosen, chosenAmong, chosenRegion, followAddress, without } from "./address.js";
import { Choices } from "./choices.js";
import { showExplorer, stopPlaying } from "./explorer.js";
import { facts } from "./facts.js";
import { showListings } from "./listings.js";
import { byId, showControls } from "./page.js";
import { showRanks } from "./ranks.js";

function showPlan() {
  for (const article of byId("plan").querySelectorAll("article")) {
    article.hidden = article.dataset.region !== String(chosenRegion());
    for (const row of article.querySelectorAll("tr")) {
      const isChosen =
        chosen("statement") !== undefined && row.dataset.statement === chosen("statement");
      row.classList.toggle("selected", isChosen);
      if (isChosen && !article.hidden) row.scrollIntoView({ block: "nearest" });
    }
  }
}

/** @type {Record<string, () => void>} */
const VIEWS = {
  overview() {},
  tiles: showExplorer,
  ranks: showRanks,
  plan: showPlan,
  code: showListings,
};

/** @param {string} view */
function showRegions(view) {
  const choices = new Choices();
  /** @type {[string, string][]} */
  const regions = facts.regions.map(({ line }, place) => [
    String(place + 1),
    `${place + 1}, at line ${line}`,
  ]);
  if (["tiles", "ranks", "plan"].includes(view)) choices.among("region", "Region", regions);
  showControls(byId("regions"), choices.controls, (_, region) =>
    choose({ ...without([""]), view, region }),
  );
}

function showView() {
  const view = chosenAmong("view", Object.keys(VIEWS));
  for (const name of Object.keys(VIEWS)) byId(name).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#view=${view}` ? "page" : null;
  }
  if (view !== "tiles") stopPlaying();
  showRegions(view);
  VIEWS[view]();
}

let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth === drawnWidth) return;
  drawnWidth = innerWidth;
  showView();
});
followAddress(showView);
