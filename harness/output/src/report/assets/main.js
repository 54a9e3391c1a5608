// Adds the charts to each scenario, and ties its cards, tabs and violations to its timelines.

import { drawClientShares, drawCurves, swatch } from "./comparison.js";
import { all, html } from "./draw.js";
import { TimelineView } from "./timeline.js";
import { listViolations } from "./violations.js";

/** @import { Variant, Violation } from "./data.js" */

/**
 * Returns the function that zooms to one of the panel's violations.
 * @param {HTMLElement} panel @param {Variant} variant
 */
function animatePanel(panel, { timeline }) {
  const [place] = all(panel, ".timeline");
  const view = new TimelineView(place, timeline, pick);
  const lists = all(panel, ".violations").map((list) => listViolations(list, timeline, pick));

  /** @param {Violation} violation */
  function pick(violation) {
    view.choose(violation);
    for (const choose of lists) choose(violation);
  }
  return pick;
}

/** @param {HTMLElement} section */
function animateScenario(section) {
  const panels = all(section, ".panel");
  if (panels.length === 0) return;
  /** @type {Variant[]} */
  const variants = panels.map((panel) => JSON.parse(all(panel, "script")[0].textContent ?? ""));
  const picks = panels.map((panel, index) => animatePanel(panel, variants[index]));
  const tabs = all(section, ".heading .tabs button");

  /** @param {number} opened */
  function open(opened) {
    panels.forEach((panel, index) => {
      panel.hidden = index !== opened;
      tabs[index].setAttribute("aria-pressed", `${index === opened}`);
    });
  }
  tabs.forEach((tab, index) => {
    tab.addEventListener("click", () => open(index));
  });
  for (const link of all(section, "[data-invariant]")) {
    const index = Number(link.dataset.panel);
    const { violations } = variants[index].timeline;
    link.addEventListener("click", () => {
      open(index);
      picks[index](
        violations.find((each) => each.invariant === link.dataset.invariant) ?? violations[0],
      );
      tabs[index].scrollIntoView();
      all(panels[index], ".timeline svg")[0].focus({ preventScroll: true });
    });
  }
  for (const place of all(section, ".swatch")) place.append(swatch(Number(place.dataset.panel)));
  all(section, ".legend.variants")[0].append(
    ...variants.map(({ name }, index) => html("span", {}, swatch(index), html("bdi", {}, name))),
  );
  drawCurves(all(section, ".curves")[0], variants);
  drawClientShares(all(section, ".shares")[0], variants);
}

all(document, ".scenario").forEach(animateScenario);
