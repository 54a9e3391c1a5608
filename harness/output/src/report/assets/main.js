// Adds the charts to each scenario, and ties its cards, tabs and legend to the reader's choices.

import { Choices } from "./choices.js";
import { drawCurves, swatch } from "./curves.js";
import { all, html } from "./draw.js";
import { drawClientShares } from "./shares.js";
import { TimelineView } from "./timeline.js";
import { listViolations } from "./violations.js";

/** @import { Variant } from "./data.js" */

/** @param {HTMLElement} place @param {Choices} choices */
function drawVariantLegend(place, choices) {
  choices.variants.forEach(({ name }, index) => {
    const attributes = {
      type: "button",
      title: "Hide or show this variant",
      "aria-pressed": "true",
    };
    const button = html("button", attributes, swatch(index), html("bdi", {}, name));
    button.addEventListener("click", () => {
      const { hidden } = choices.now;
      const others = hidden.filter((other) => other !== index);
      choices.change({ hidden: hidden.includes(index) ? others : [...others, index] });
    });
    choices.onChange(() => {
      button.setAttribute("aria-pressed", `${!choices.now.hidden.includes(index)}`);
    });
    place.append(button);
  });
}

/** @param {HTMLElement} section */
function animateScenario(section) {
  const panels = all(section, ".panel");
  if (panels.length === 0) return;
  /** @type {Variant[]} */
  const variants = panels.map((panel) => JSON.parse(all(panel, "script")[0].textContent ?? ""));
  const opened = panels.findIndex((panel) => !panel.hidden);
  const choices = new Choices(section.id, variants, opened);
  const tabs = all(section, ".heading .tabs button");
  const views = panels.map((panel, index) => {
    tabs[index].addEventListener("click", () => choices.change({ variant: index }));
    choices.onChange(() => {
      panel.hidden = index !== choices.now.variant;
      tabs[index].setAttribute("aria-pressed", `${!panel.hidden}`);
    });
    const view = new TimelineView(panel, choices, index);
    for (const list of all(panel, ".violations")) listViolations(list, view);
    return view;
  });
  /** @param {number} index */
  function reveal(index) {
    tabs[index].scrollIntoView();
    if (views[index].chosen) all(panels[index], ".account")[0].scrollIntoView({ block: "nearest" });
  }
  for (const link of all(section, "[data-invariant]")) {
    const index = Number(link.dataset.panel);
    const { violations } = variants[index].timeline;
    link.addEventListener("click", () => {
      const first = violations.find((each) => each.invariant === link.dataset.invariant);
      views[index].choose(first ?? violations[0]);
      reveal(index);
      views[index].picture.focus({ preventScroll: true });
    });
  }
  for (const place of all(section, ".swatch")) place.append(swatch(Number(place.dataset.panel)));
  drawVariantLegend(all(section, ".legend.variants")[0], choices);
  drawCurves(all(section, ".curves")[0], choices);
  for (const place of all(section, ".shares")) drawClientShares(place, choices);

  function followAddress() {
    if (choices.load()) requestAnimationFrame(() => reveal(choices.now.variant));
  }
  window.addEventListener("hashchange", followAddress);
  followAddress();
}

all(document, ".scenario").forEach(animateScenario);

window.addEventListener("beforeprint", () => {
  const closed = all(document, "details:not([open])");
  const toggle = () => {
    for (const details of closed) details.toggleAttribute("open");
  };
  toggle();
  window.addEventListener("afterprint", toggle, { once: true });
});
