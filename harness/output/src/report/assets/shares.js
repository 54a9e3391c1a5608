// For each variant, the holds that each of its clients got.

import { colourOf } from "./curves.js";
import { owner, showNumber } from "./data.js";
import { box, frameOf, html, onHover, onWidth, path, svg } from "./draw.js";

/** @import { Choices } from "./choices.js" */

/** @param {HTMLElement} place @param {Choices} choices */
export function drawClientShares(place, choices) {
  choices.variants.forEach(({ name, shares, timeline }, index) => {
    const { bars, group, total, fewest, most } = shares;
    const even = total / timeline.first_clients[timeline.workers];
    const range = `holds a client: ${[...new Set([fewest, most])].map(showNumber).join(" to ")}`;
    const picture = svg("svg", { role: "img", "aria-label": range });
    const caption = html("figcaption", {}, html("bdi", { class: "name" }, name), ` · ${range}`);
    const order = group > 1 ? `Clients ranked, the mean of ${group} to a bar.` : "A bar a client.";
    const note = html("p", { class: "note" }, `${order} Dotted: an even share.`);
    const figure = place.appendChild(html("figure", {}, caption, picture, note));
    const y = (/** @type {number} */ count) => 82 - (78 * count) / Math.max(1e-9, ...bars);
    let pitch = 1;
    choices.onChange(() => {
      figure.hidden = choices.now.hidden.includes(index);
    });
    onWidth(figure, 2, (width) => {
      frameOf(picture, width, 0, 84);
      pitch = Math.min(72, width / (bars.length - 0.2));
      const outlines = bars.map((count, bar) =>
        box(bar * pitch, (bar + 0.8) * pitch, y(count), 82 - y(count)),
      );
      const end = (bars.length - 0.2) * pitch;
      picture.replaceChildren(
        path("grid", `M0 82.5H${end}`),
        path(`column ${colourOf(index)}`, outlines.join("")),
        path("even", `M0 ${y(even)}H${end}`),
      );
    });
    onHover(picture, (x) => {
      const bar = Math.floor(x / pitch);
      if (!(bar in bars)) return [];
      const who = group > 1 ? `From rank ${showNumber(bar * group + 1)}` : owner(timeline, bar);
      const share = showNumber((100 * bars[bar]) / Math.max(1, total));
      return [who, `${showNumber(bars[bar])} holds, ${share}% of all`];
    });
  });
}
