// The charts that set variants side by side: percentile curves, and each client's share.

import { owner, showLength, showNumber } from "./data.js";
import { box, decades, html, label, onHover, onWidth, path, svg } from "./draw.js";

/** @import { Variant } from "./data.js" */

const COLOURS = 6;
const DASHES = ["", "7 3", "2 3", "10 3 2 3"];
const TIMINGS = /** @type {const} */ ([
  ["wait", "Wait", "from asking to the answer"],
  ["hold", "Hold", "from entry to exit"],
  ["handoff", "Hand-off", "from one holder to the next"],
]);

/**
 * A variant's line, told apart by its dashes as well as its colour.
 * @param {number} index @param {string} outline
 */
export function stroke(index, outline) {
  const line = path(`line series-${index % COLOURS}`, outline);
  line.setAttribute("stroke-dasharray", DASHES[index % DASHES.length]);
  return line;
}

/** @param {number} index */
export function swatch(index) {
  return svg("svg", { class: "sample", "aria-hidden": "true" }, stroke(index, "M0 5H22"));
}

/** @param {number} nines */
function percentile(nines) {
  return `p${Number((100 - 100 * 0.1 ** nines).toFixed(Math.max(0, Math.ceil(nines) - 1)))}`;
}

/** @param {HTMLElement} place @param {Variant[]} variants */
export function drawCurves(place, variants) {
  for (const [timing, title, meaning] of TIMINGS) {
    const curves = variants.map((variant) => variant.curves[timing]);
    const points = curves.flatMap((curve) => curve.points);
    if (points.length === 0) continue;
    const picture = svg("svg", { height: 210, role: "img", "aria-label": `${title} percentiles` });
    const caption = html("figcaption", {}, html("b", {}, title), ` ${meaning}`);
    const figure = place.appendChild(html("figure", {}, caption, picture));
    const most = Math.max(1, ...points.map(([nines]) => nines));
    const [left, bottom] = [54, 186];
    let right = left;
    const x = (/** @type {number} */ nines) => left + ((right - left) * nines) / most;
    const lengths = points.map(([, length]) => length);
    const { y, ticks } = decades(lengths, bottom, 10, 7);
    onWidth(figure, (width) => {
      right = width - 14;
      const stride = Math.ceil((most * 58) / (right - left));
      const marks = Array.from({ length: Math.floor(most / stride) }, (_, n) => (n + 1) * stride);
      if (x(Math.log10(2)) + 34 < x(stride)) marks.push(Math.log10(2));
      picture.replaceChildren(
        ...ticks.flatMap((tick) => [
          path("grid", `M${left} ${y(tick)}H${right}`),
          label(left - 8, y(tick) + 4, showLength(tick), "end"),
        ]),
        ...marks.flatMap((nines) => [
          path("grid", `M${x(nines)} 10V${bottom + 4}`),
          label(x(nines), bottom + 18, percentile(nines), "middle"),
        ]),
        ...curves.flatMap((curve, index) => {
          const corners = curve.points.map(([nines, length]) => `${x(nines)} ${y(length)}`);
          if (corners.length === 0) return [];
          const end = path(`line end-dot series-${index % COLOURS}`, `M${corners.at(-1)}h0`);
          return [stroke(index, `M${corners.join("L")}`), end];
        }),
      );
    });
    onHover(picture, (at) => {
      const nines = ((at - left) / (right - left)) * most;
      if (nines < 0 || nines > most) return [];
      const lines = curves.map(({ points, samples }, index) => {
        const point = points.find(([reached]) => reached >= nines);
        const value = point ? showLength(point[1]) : "too few samples";
        return `${variants[index].name}: ${value} (${showNumber(samples)} samples)`;
      });
      return [percentile(nines), ...lines];
    });
  }
  place.after(html("p", { class: "note" }, "A curve ends where its samples do, at the longest."));
}

/** @param {HTMLElement} place @param {Variant[]} variants */
export function drawClientShares(place, variants) {
  variants.forEach(({ name, shares, timeline }, index) => {
    const { bars, group, total, fewest, most } = shares;
    const even = total / timeline.first_clients[timeline.workers];
    const range = `holds a client: ${[...new Set([fewest, most])].map(showNumber).join(" to ")}`;
    const picture = svg("svg", { height: 84, role: "img", "aria-label": range });
    const caption = html("figcaption", {}, html("bdi", { class: "name" }, name), ` · ${range}`);
    const order = group > 1 ? `Clients ranked, the mean of ${group} to a bar.` : "A bar a client.";
    const note = html("p", { class: "note" }, `${order} Dotted: an even share.`);
    const figure = place.appendChild(html("figure", {}, caption, picture, note));
    const y = (/** @type {number} */ count) => 82 - (78 * count) / Math.max(1e-9, ...bars);
    let pitch = 1;
    onWidth(figure, (width) => {
      pitch = Math.min(72, width / (bars.length - 0.2));
      const outlines = bars.map((count, bar) =>
        box(bar * pitch, (bar + 0.8) * pitch, y(count), 82 - y(count)),
      );
      const end = (bars.length - 0.2) * pitch;
      picture.replaceChildren(
        path("grid", `M0 82.5H${end}`),
        path(`column series-${index % COLOURS}`, outlines.join("")),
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
